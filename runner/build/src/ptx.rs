//! What a build can tell of PTX.

use gfxmatrix_results::KernelResources;

/// The kernels of a PTX file, and `None` for any other code. PTX says nothing of their resources.
pub fn ptx_kernels(code: &[u8]) -> Option<Vec<KernelResources>> {
    let kernel = |name: &str| KernelResources { name: name.to_owned(), ..KernelResources::default() };
    Some(gfxmatrix_device::Ptx::parse(code)?.kernels().map(kernel).collect())
}

/// Whether prebuilt PTX is for this target. The error says what it is for instead.
pub fn check_ptx_target(code: &[u8], target: &gfxmatrix_isa::Target) -> Result<(), String> {
    match gfxmatrix_device::Ptx::parse(code).map(|ptx| ptx.target) {
        Some(built) if built.trim_end_matches(['a', 'f']) != target.base_processor() => Err(built.to_owned()),
        _ => Ok(()),
    }
}
