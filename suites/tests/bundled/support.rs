//! Compiles a bundled library and runs cases on the emulator, without the runner.

use std::path::{Path, PathBuf};
use std::process::Command;

use gfxmatrix_device::{Device, DeviceError, Emulated, Finding, Options};
use gfxmatrix_isa::Target;
use gfxmatrix_suite::{Case, Failure, Parameters};

pub const BUILDERS: [&str; 3] = ["lbvh", "lbvh-unpaired", "ploc"];

pub fn folder_of(suite: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(suite)
}

pub fn manifest_of(suite: &str) -> toml::Table {
    std::fs::read_to_string(folder_of(suite).join("suite.toml")).unwrap().parse().unwrap()
}

pub fn case(suite: &str, parameters: &Parameters) -> Box<dyn Case> {
    let driver = gfxmatrix_suites::DRIVERS.iter().find(|driver| driver.kind() == suite).unwrap();
    driver.case(parameters, &folder_of(suite)).unwrap()
}

pub fn surfels(builder: &str, count: u32, seed: u32) -> Parameters {
    Parameters::default()
        .with("builder", builder)
        .with("scene", "surfels")
        .with("count", count)
        .with("seed", seed)
}

/// The output of clang for `library`, such as `bvh@fixed`. It must compile without a warning.
pub fn compile(library: &str, flags: &[&str]) -> Vec<u8> {
    let (suite, version) = library.split_once('@').unwrap();
    let manifest = manifest_of(suite);
    let includes = [&manifest["versions"][version]["include"], &manifest["include"]];
    let includes = includes.into_iter().flat_map(|list| list.as_array().unwrap());
    let output = tempfile::NamedTempFile::new().unwrap();
    let status = Command::new("clang-22")
        .current_dir(folder_of(suite))
        .args(["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror"])
        .args(flags)
        .args(includes.map(|folder| format!("-I{}", folder.as_str().unwrap())))
        .args([manifest["source"].as_str().unwrap(), "-o"])
        .arg(output.path())
        .status();
    assert!(status.expect("clang-22 is installed").success(), "{library} does not compile with {flags:?}");
    std::fs::read(output.path()).unwrap()
}

/// One library, built for one target.
pub struct Build {
    suite: &'static str,
    target: Target,
    code: Vec<u8>,
}

#[derive(Debug)]
pub struct Outcome {
    pub result: Result<(), Failure>,
    pub findings: Vec<Finding>,
}

impl Build {
    pub fn new(library: &'static str, target: &str, flags: &[&str]) -> Self {
        let target: Target = target.parse().unwrap();
        let target_flags = target.compiler_flags();
        let mut all =
            vec!["-xhip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"];
        all.push("-gline-tables-only");
        all.extend(target_flags.iter().map(String::as_str).chain(flags.iter().copied()));
        Self { suite: library.split_once('@').unwrap().0, code: compile(library, &all), target }
    }

    pub fn run(&self, parameters: &Parameters, options: Options) -> Outcome {
        let mut device = Emulated::new(&self.target, options).unwrap();
        let module = device.load(&self.code).unwrap();
        let result = case(self.suite, parameters).run(&mut device, module);
        Outcome { result, findings: device.take_findings() }
    }
}

impl Outcome {
    pub fn hung(&self) -> bool {
        matches!(self.result, Err(Failure::Device(DeviceError::Hang(_))))
    }

    /// Every kernel ended, whatever the oracle then said.
    pub fn ended(&self) -> bool {
        matches!(self.result, Ok(()) | Err(Failure::Wrong(_)))
    }

    pub fn is_clean(&self) -> bool {
        self.result.is_ok() && self.findings.is_empty()
    }
}
