//! Builds the small C libraries that stand in front of the runtime, with the compiler that links Rust.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[path = "src/exports.rs"]
mod exports;

use exports::export_for;

const SYMBOLS: &str = include_str!("shims/symbols.txt");
const RUNTIME: &str = "libgfxmatrix_hip.so";

fn main() {
    println!("cargo::rerun-if-changed=shims");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let mut versions: Vec<(&str, Vec<&str>)> = Vec::new();
    for word in words(SYMBOLS) {
        match versions.last_mut() {
            Some((_, names)) if !word.starts_with("hip_") => names.push(word),
            _ => versions.push((word, Vec::new())),
        }
    }
    let names: Vec<_> = versions.iter().flat_map(|(_, names)| names.iter().copied()).collect();
    let rtc_names: Vec<_> = names.iter().copied().filter(|name| name.starts_with("hiprtc")).collect();
    let node = |(version, names): &(&str, Vec<&str>)| {
        format!("{version} {{ {} }};\n", names.iter().map(|name| format!("{name};")).collect::<String>())
    };
    fs::write(out.join("versions.map"), versions.iter().map(node).collect::<String>()).unwrap();

    let headers = format!("-I{}/shims", env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it"));
    for (name, source) in [
        ("libgfxmatrix_observe.so", include_str!("shims/observe.c")),
        ("libgfxmatrix_redirect.so", include_str!("shims/redirect.c")),
        ("libgfxmatrix_trace.so", include_str!("shims/trace.c")),
    ] {
        let own_name = format!("-DOWN_NAME=\"{name}\"");
        let flags =
            [&headers, &own_name, "-D_GNU_SOURCE", "-fno-strict-aliasing", "-Wl,--no-undefined", "-lgcc"];
        link(&out, name, source, &flags);
    }

    // The shims only need the runtime's name at link time.
    link(&out, RUNTIME, "", &[]);
    let versioned = ["-Wl,--version-script=versions.map"];
    for major in ["5", "6", "7", "any"] {
        shim(&out, &format!("libamdhip64.so.{major}"), &names, "gfxmatrix_hip_lacks", &versioned);
        shim(&out, &format!("libhiprtc.so.{major}"), &rtc_names, "gfxmatrix_hip_lacks", &[]);
    }
    fs::write(out.join("hsa.map"), "ROCR_1 { hsa_*; };").unwrap();
    let (hsa, smi) = (words(include_str!("shims/hsa.txt")), words(include_str!("shims/smi.txt")));
    shim(&out, "libhsa-runtime64.so.1", &hsa, "emulated_hsa_lacks", &["-Wl,--version-script=hsa.map"]);
    shim(&out, "librocm_smi64.so.1", &smi, "emulated_rsmi_lacks", &[]);
}

fn words(list: &str) -> Vec<&str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
}

/// `lacks` answers for the names that the runtime does not export.
fn shim(out: &Path, soname: &str, names: &[&str], lacks: &str, flags: &[&str]) {
    let forward = |name: &&str| format!("FORWARD({name}, {})\n", export_for(name));
    let source = include_str!("shims/shim.h").to_owned() + &names.iter().map(forward).collect::<String>();
    let lacks = format!("-DLACKS=\"{lacks}\"");
    // `nodelete` keeps the device alive for a program that closes the library and opens it again.
    let own = [&lacks, "-Wl,-z,nodelete,--no-as-needed", RUNTIME, "-Wl,-rpath,$ORIGIN:$ORIGIN/.."];
    link(out, soname, &source, &[&own, flags].concat());
}

fn link(out: &Path, soname: &str, source: &str, flags: &[&str]) {
    fs::write(out.join("source.c"), source).unwrap();
    let mut compiler = Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()));
    compiler.current_dir(out).args(["source.c", "-o", soname, &format!("-Wl,-soname,{soname}")]);
    compiler.args(["-shared", "-fPIC", "-O1", "-s", "-ffreestanding", "-fno-stack-protector", "-nostdlib"]);
    let status = compiler.args(flags).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{compiler:?} failed: {status:?}");
}
