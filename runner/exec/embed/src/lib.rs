//! Stands in for Cargo's unstable artifact dependencies.
//!
//! A nested build would compile the emulator a second time. Instead the runtime is an ordinary dependency
//! that is both an rlib and a cdylib. Cargo finishes it first, rebuilds its dependents when it changes, and
//! names the rlib on the compiler's command line; the shared library lies beside that.

use std::path::Path;

use proc_macro::TokenStream;

/// `shared_library!(some_crate)` gives the bytes of that dependency's cdylib, as a reference to an array.
/// It is empty where only metadata was built, as for `cargo check`.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let prefix = format!("{name}=");
    let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
    // Cargo moves a very long command line into a file, one argument to a line.
    let expanded =
        arguments.flat_map(|argument| match argument.strip_prefix('@').map(std::fs::read_to_string) {
            Some(Ok(lines)) => lines.lines().map(str::to_owned).collect(),
            _ => vec![argument],
        });
    let mut rlibs = expanded.filter(|argument| argument.starts_with(&prefix) && argument.ends_with(".rlib"));
    let expansion = match rlibs.next() {
        Some(rlib) => format!("include_bytes!({:?})", Path::new(&rlib[prefix.len()..]).with_extension("so")),
        None => "b\"\"".to_owned(),
    };
    expansion.parse().expect("both expansions are valid Rust")
}
