//! The AMD GPUs that the kernel driver lists in its KFD topology.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gfxmatrix_device::Vendor;
use itertools::Itertools;
use rustix::fs::Access;
use rustix::io::Errno;

use super::visibility::begins;

const NODES: &str = "sys/class/kfd/kfd/topology/nodes";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct GpuNode {
    /// Its PCI address. The partitions of one card differ in the function, or in a suffix.
    pub id: String,
    /// With no features: only the runtime knows those.
    pub processor: String,
    /// As `ROCR_VISIBLE_DEVICES` spells it. Partitions share one.
    pub uuid: String,
    /// Relative to the root.
    pub render_node: String,
}

/// Holds the host's `sys`, `dev` and `opt`.
pub(super) fn root() -> PathBuf {
    env::var_os("GFXMATRIX_HOST_ROOT").filter(|root| !root.is_empty()).map_or("/".into(), PathBuf::from)
}

/// In the order of their node numbers, which is the runtime's. A node that a cgroup denies cannot be read.
pub(super) fn gpu_nodes() -> Vec<GpuNode> {
    let entries = fs::read_dir(root().join(NODES)).into_iter().flatten().flatten();
    let nodes = entries.filter_map(|it| Some((it.file_name().to_str()?.parse::<u32>().ok()?, it.path())));
    let properties = nodes.sorted().flat_map(|(_, node)| fs::read_to_string(node.join("properties")));
    properties.filter_map(|text| GpuNode::parse(&text)).collect()
}

pub(super) fn driver_version(vendor: Vendor) -> String {
    let module = if vendor == Vendor::Amd { "amdgpu" } else { "nvidia" };
    match fs::read_to_string(root().join("sys/module").join(module).join("version")) {
        Ok(version) => format!("{module} {}", version.trim()),
        // The driver that comes with the kernel has no version of its own.
        Err(_) => format!("{module} of Linux {}", rustix::system::uname().release().to_string_lossy()),
    }
}

impl GpuNode {
    /// `None` for a CPU.
    fn parse(properties: &str) -> Option<Self> {
        let pairs = properties.lines().filter_map(|line| line.split_once(' '));
        let values: HashMap<_, u64> =
            pairs.filter_map(|(key, value)| Some((key, value.trim().parse().ok()?))).collect();
        let value = |key| values.get(key).copied().unwrap_or(0);
        let (version, location) = (value("gfx_target_version"), value("location_id"));
        let (bus, device, function) = (location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
        let partition = if location >> 28 > 0 { format!("-{}", location >> 28) } else { String::new() };
        (value("simd_count") > 0).then(|| Self {
            id: format!("{:04x}:{bus:02x}:{device:02x}.{function}{partition}", value("domain")),
            processor: format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100),
            uuid: format!("GPU-{:016x}", value("unique_id")),
            render_node: format!("dev/dri/renderD{}", value("drm_render_minor")),
        })
    }
}

/// The runtime skips a device whose render node it cannot open, as in a container that was given others.
pub(super) fn access(file: &str) -> Result<(), (Errno, String)> {
    rustix::fs::access(root().join(file), Access::READ_OK | Access::WRITE_OK)
        .map_err(|cause| (cause, format!("cannot use {}: {cause}", Path::new("/").join(file).display())))
}

/// What keeps ROCr from starting at all. It skips a render node only if that is absent or a cgroup denies it.
pub(super) fn obstacle(nodes: &[GpuNode]) -> Option<String> {
    let mut refused = nodes.iter().filter_map(|node| access(&node.render_node).err());
    let fatal = refused.find(|(error, _)| ![Errno::NOENT, Errno::PERM].contains(error));
    let (_, cause) = access("dev/kfd").err().or(fatal)?;
    Some(format!("{cause}, which keeps ROCm from every GPU"))
}

/// The nodes that a mask names. As in ROCr, it ends at an entry that names none, or more than one card.
pub(super) fn named_by<'n>(entries: &[String], nodes: &[&'n GpuNode]) -> Vec<&'n GpuNode> {
    let named = |entry: &String| match entry.parse::<usize>() {
        Ok(index) => nodes.get(index),
        Err(_) => {
            nodes.iter().filter(|it| begins(&it.uuid, entry)).unique_by(|it| &it.uuid).exactly_one().ok()
        }
    };
    entries.iter().map_while(named).copied().collect()
}

/// Runtimes differ in the function that they give a partition, so that part does not count.
pub fn is_same_card(address: &str, other: &str) -> bool {
    let card = |address: &str| address.split('.').next().map(str::to_ascii_lowercase);
    card(address) == card(other)
}
