//! Frameworks cut their buffers out of a few large allocations. An overrun then stays inside one of those,
//! and the checks cannot see it.

/// For each framework, the variables that make it allocate every buffer on its own.
const SWITCHES: [&[(&str, &str)]; 4] = [
    // PyTorch reads one or the other, depending on its version.
    &[("PYTORCH_NO_HIP_MEMORY_CACHING", "1"), ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")],
    &[("MODULAR_DEVICE_CONTEXT_MEMORY_MANAGER_SIZE", "0")],
    &[("XLA_PYTHON_CLIENT_ALLOCATOR", "platform")],
    // Its workspace, which is otherwise one block for all calls.
    &[("ROCBLAS_STREAM_ORDER_ALLOC", "1")],
];

/// CuPy has no such variable. `shims/cupy.h` reads ours, which is left unset if the user has set the other.
const NO_CUPY_POOL: &str = "GFXMATRIX_NO_CUPY_POOL";
const KEEP_CUPY_POOL: &str = "GFXMATRIX_KEEP_CUPY_POOL";

/// The variables that switch caching allocators off. A framework for which the user has set one is left alone.
pub fn uncached(is_set: impl Fn(&str) -> bool) -> impl Iterator<Item = (&'static str, &'static str)> {
    let cupy = (!is_set(KEEP_CUPY_POOL)).then_some((NO_CUPY_POOL, "1"));
    let unset = SWITCHES.into_iter().filter(move |names| !names.iter().any(|(name, _)| is_set(name)));
    unset.flatten().copied().chain(cupy)
}
