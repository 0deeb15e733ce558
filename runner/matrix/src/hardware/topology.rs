//! The AMD GPUs that the kernel driver lists in its KFD topology.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gfxmatrix_device::Vendor;
use rustix::fs::Access;

const NODES: &str = "sys/class/kfd/kfd/topology/nodes";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct GpuNode {
    /// Its PCI address. The partitions of one card differ in the function, or in a suffix.
    pub id: String,
    /// With no features: only the runtime knows those.
    pub processor: String,
    /// As `ROCR_VISIBLE_DEVICES` spells it. Partitions share one.
    pub uuid: String,
    pub render_minor: u64,
}

/// Holds the host's `sys` and `dev`.
fn root() -> PathBuf {
    env::var_os("GFXMATRIX_HOST_ROOT").filter(|root| !root.is_empty()).map_or("/".into(), PathBuf::from)
}

/// In the order of their node numbers, which is the runtime's. A node that a cgroup denies cannot be read.
pub(super) fn gpu_nodes() -> Vec<GpuNode> {
    let entries = fs::read_dir(root().join(NODES)).into_iter().flatten().flatten();
    let mut nodes: Vec<(u32, _)> =
        entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()))).collect();
    nodes.sort();
    nodes
        .iter()
        .filter_map(|(_, node)| GpuNode::parse(&fs::read_to_string(node.join("properties")).ok()?))
        .collect()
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
        let partition =
            Some(location >> 28).filter(|it| *it > 0).map(|it| format!("-{it}")).unwrap_or_default();
        (value("simd_count") > 0).then(|| Self {
            id: format!("{:04x}:{bus:02x}:{device:02x}.{function}{partition}", value("domain")),
            processor: format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100),
            uuid: format!("GPU-{:016x}", value("unique_id")),
            render_minor: value("drm_render_minor"),
        })
    }

    /// The runtime skips a device whose render node it cannot open, as in a container that was given others.
    pub fn access(&self) -> Result<(), String> {
        let node = format!("dev/dri/renderD{}", self.render_minor);
        rustix::fs::access(root().join(&node), Access::READ_OK | Access::WRITE_OK)
            .map_err(|cause| format!("cannot use {}: {cause}", Path::new("/").join(node).display()))
    }
}

/// Runtimes differ in the function that they give a partition, so that part does not count.
pub(crate) fn is_same_card(address: &str, other: &str) -> bool {
    let card = |address: &str| address.split('.').next().map(str::to_ascii_lowercase);
    card(address) == card(other)
}
