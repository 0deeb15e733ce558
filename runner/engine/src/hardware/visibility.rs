//! The variables that decide which devices a process sees, and as what.

use std::env;

use gfxmatrix_device::Vendor;
use gfxmatrix_process::Environment;
use itertools::Itertools;

const ROCR: &str = "ROCR_VISIBLE_DEVICES";
const CUDA: &str = "CUDA_VISIBLE_DEVICES";
/// HIP applies the first of these that is set, on top of `ROCR`.
const HIP_MASKS: [&str; 2] = ["HIP_VISIBLE_DEVICES", CUDA];
/// HIP ignores it, but it would hide a leased device from OpenCL.
const OPENCL_MASK: &str = "GPU_DEVICE_ORDINAL";
/// With a suffix, it applies to one node.
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The devices that a scheduler or a user has confined this process to, as indices or UUIDs.
pub(super) fn allocation(vendor: Vendor) -> Option<Vec<String>> {
    let read = |name: &str| env::var(name).ok();
    match vendor {
        Vendor::Amd => combine(read(ROCR), HIP_MASKS.into_iter().find_map(read)),
        Vendor::Nvidia => read(CUDA).map(|mask| entries(&mask)),
    }
}

/// Runtimes stop at the first entry that names no device, such as -1.
fn entries(mask: &str) -> Vec<String> {
    let is_device =
        |entry: &&str| entry.parse::<u32>().is_ok() || begins(entry, "GPU-") || entry.starts_with("MIG-");
    mask.split(',').map(str::trim).take_while(is_device).unique().map(str::to_owned).collect()
}

/// ROCr ignores the letter case of a UUID, and takes the start of one for the whole.
pub(super) fn begins(uuid: &str, start: &str) -> bool {
    uuid.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start))
}

fn combine(rocr: Option<String>, hip: Option<String>) -> Option<Vec<String>> {
    let (Some(rocr), Some(hip)) = (&rocr, &hip) else { return rocr.or(hip).map(|mask| entries(&mask)) };
    let (outer, inner) = (entries(rocr), entries(hip));
    // Slurm states one allocation in all of them. Applied twice, it would hide every device.
    if outer == inner {
        return Some(outer);
    }
    let within = |entry: &String| {
        let is_it = |it: &&String| begins(it, entry) || begins(entry, it);
        entry.parse().map_or(outer.iter().find(is_it), |at: usize| outer.get(at))
    };
    Some(inner.iter().map_while(within).cloned().collect())
}

/// Shows a process these devices alone, each as what it is. Without `devices`, it sees all.
pub(super) fn showing(vendor: Vendor, devices: Option<&[String]>) -> Environment {
    let mask = devices.map(|devices| devices.join(","));
    if vendor == Vendor::Nvidia {
        return vec![(CUDA.to_owned(), mask)];
    }
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let overrides = names.filter(|name| name.starts_with(OVERRIDE));
    let cleared = HIP_MASKS.into_iter().chain([OPENCL_MASK, OVERRIDE]).map(str::to_owned).chain(overrides);
    cleared.map(|name| (name, None)).chain([(ROCR.to_owned(), mask)]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn two_masks_never_lead_outside_the_outer_one() {
        let combined =
            |rocr: &str, hip: &str| super::combine(Some(rocr.into()), Some(hip.into())).unwrap().join(",");
        assert_eq!(combined("2,3", "2,3"), "2,3");
        assert_eq!(combined("2,3", "1"), "3");
        assert_eq!(combined("2,3", "0,5,1"), "2");
        assert_eq!(combined("GPU-a,GPU-b", "GPU-b,GPU-c"), "GPU-b");
        assert_eq!(combined("GPU-ab12,GPU-cd", "gpu-CD34,GPU-a"), "GPU-cd,GPU-ab12");
        assert_eq!(combined("0,1", "-1"), "");
    }
}
