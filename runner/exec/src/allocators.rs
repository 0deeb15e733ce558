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

/// The variables that switch caching allocators off. A framework for which the user has set one is left alone.
pub fn uncached(is_set: impl Fn(&str) -> bool) -> impl Iterator<Item = (&'static str, &'static str)> {
    SWITCHES.into_iter().filter(move |names| !names.iter().any(|(name, _)| is_set(name))).flatten().copied()
}

/// CuPy has no such variable. Python finds this file on its search path, unless the user has set `KEEP_CUPY_POOL`.
pub const PYTHON_HOOK: (&str, &[u8]) =
    ("python/sitecustomize.py", include_bytes!("../shims/sitecustomize.py"));
pub const KEEP_CUPY_POOL: &str = "GFXMATRIX_KEEP_CUPY_POOL";
