//! From the names that programs import to the runtime's exports. The build script uses this too.

/// Two calls also have C++ names.
pub fn export_for(name: &str) -> String {
    let is_extended_launch =
        name.contains("hipExtModuleLaunchKernel") || name.contains("hipHccModuleLaunchKernel");
    format!("emulated_{}", if is_extended_launch { "hipExtModuleLaunchKernel" } else { name })
}
