//! A project on a host with make-believe GPUs. `fixture/gpu/runtime.c` says what they can suffer from.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;

use gfxmatrix_testing::run;
use serde_json::Value;

use crate::project::{Project, Run, finish};

pub const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixture/gpu");
pub const MI300: &str = "gfx942:sramecc+:xnack-";
const KERNELS: &str = r#"extern "C" __global__ void seven(int* out) { *out = 7; }
extern "C" __global__ void overflow(int* out) { out[0] = out[1] = 7; }
"#;

/// Holds the two runtimes, `program`, and the ROCm folder `old`.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("mock-gpu");
    fs::create_dir_all(folder.join("old/lib")).unwrap();
    let compile = |source: &str, flags: &str| {
        run(Command::new("cc").current_dir(&folder).arg(format!("{FIXTURE}/{source}")).args(flags.split(' ')))
    };
    for (name, vendor) in [("libamdhip64.so.7", "HIP"), ("libcuda.so.1", "CUDA")] {
        compile("runtime.c", &format!("-w -shared -fPIC -D{vendor} -Wl,-Bsymbolic,-soname,{name} -o {name}"));
    }
    let name = "libamdhip64.so.7";
    compile("runtime.c", &format!("-w -shared -fPIC -DOLD -Wl,-Bsymbolic,-soname,{name} -o old/lib/{name}"));
    compile("program.c", "libamdhip64.so.7 -ldl -o program");
    folder
});

pub static GTESTS: LazyLock<PathBuf> = LazyLock::new(|| {
    let flags = ["libamdhip64.so.7", "-lgtest_main", "-lgtest", "-pthread", "-o", "tests"];
    run(Command::new("g++").current_dir(&*BUILT).arg(format!("{FIXTURE}/tests.cpp")).args(flags));
    BUILT.join("tests")
});

/// A case of a command suite that runs the fixture's program in this way.
pub fn program(name: &str, way: &str) -> String {
    format!("[[case]]\nname = '{name}'\nrun = [{:?}, '{way}']\n", BUILT.join("program"))
}

/// The id of the AMD device with this index.
pub fn address(index: usize) -> String {
    format!("0000:{:02x}:00.0", 0xa0 + index)
}

pub struct Host {
    project: Project,
    pub environment: Vec<(&'static str, String)>,
}

impl Deref for Host {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Host {
    pub fn new(project: Project, gpus: &[&str]) -> Self {
        project.write("gpus/devices", &gpus.join("\n"));
        project.write("gpus/log", "");
        project.write("host/dev/kfd", "");
        project.write("host/sys/module/amdgpu/version", "6.12.12\n");
        let path = |name| project.path(name).display().to_string();
        let environment = vec![
            ("MOCK_GPUS", path("gpus")),
            ("GFXMATRIX_HOST_ROOT", path("host")),
            ("GFXMATRIX_DEVICE_STATE", path("state")),
            ("LD_LIBRARY_PATH", BUILT.display().to_string()),
        ];
        let host = Self { project: project.with_quick_clang(), environment };
        host.add_node(0, "cpu_cores_count 16\nsimd_count 0\n");
        for (index, gpu) in gpus.iter().enumerate().filter(|(_, gpu)| gpu.starts_with("gfx")) {
            let number = u32::from_str_radix(&gpu.split(':').next().unwrap()["gfx".len()..], 16).unwrap();
            let version = format!("{:x}{:02}{:02}", number >> 8, number >> 4 & 15, number & 15);
            let (location, minor) = ((0xa0 + index) << 8, 128 + index);
            let properties = format!(
                "simd_count 4\ngfx_target_version {version}\nlocation_id {location}\ndrm_render_minor {minor}\nunique_id {minor}\n"
            );
            // Node 10 comes after node 9.
            host.add_node(index + 9, &properties);
        }
        host
    }

    /// One kernel suite, with a case of each name. `overflow` runs that kernel, and the others a sound one.
    pub fn kernels(gpus: &[&str], targets: &[&str], matrix: &str, cases: &[&str]) -> Self {
        let project = Project::empty();
        let case = |name: &&str| {
            let kernel = if *name == "overflow" { name } else { "seven" };
            format!(
                "[[case]]\nname = '{name}'\nbuffers.out = {{ type = 'i32', count = 1, expect = 7 }}\n\
                 launch = [{{ kernel = '{kernel}', grid = 1, block = 1, arguments = ['out'] }}]\n"
            )
        };
        let cases: String = cases.iter().map(case).collect();
        project.write("matrix.toml", &format!("targets = {targets:?}\nsuites = 'demo'\n{matrix}\n"));
        project.write(
            "demo/suite.toml",
            &format!("name = 'demo'\nkind = 'kernel'\nsource = 'kernels.hip'\n{cases}"),
        );
        project.write("demo/kernels.hip", KERNELS);
        Self::new(project, gpus)
    }

    /// One command suite for gfx942, on this many of those.
    pub fn commands(gpus: usize, matrix: &str, suite: &str) -> Self {
        Self::new(Project::commands(&["gfx942"], matrix, suite), &vec![MI300; gpus])
    }

    pub fn add_node(&self, number: usize, properties: &str) {
        self.write(&format!("host/sys/class/kfd/kfd/topology/nodes/{number}/properties"), properties);
        let minor = properties.lines().find_map(|line| line.strip_prefix("drm_render_minor "));
        minor.into_iter().for_each(|minor| self.write(&format!("host/dev/dri/renderD{minor}"), ""));
    }

    pub fn afflict(&self, gpu: usize, ailments: &str) {
        self.write(&format!("gpus/{gpu}"), ailments);
    }

    /// The device and the process of each event of this kind.
    pub fn log(&self, kind: &str) -> Vec<(usize, u32)> {
        let event = |line: &str| {
            let (gpu, process) = line.strip_prefix(kind)?.trim().split_once(' ')?;
            Some((gpu.parse().ok()?, process.parse().ok()?))
        };
        self.read("gpus/log").lines().filter_map(event).collect()
    }

    pub fn start(&self, line: &str) -> Child {
        let mut command = self.command(line);
        for variable in [
            "ROCR_VISIBLE_DEVICES",
            "HIP_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES",
            "GPU_DEVICE_ORDINAL",
            "HSA_XNACK",
            "ROCM_PATH",
        ] {
            command.env_remove(variable);
        }
        command.envs(self.environment.clone()).spawn().unwrap()
    }

    #[track_caller]
    pub fn call(&self, line: &str, code: i32) -> String {
        finish(self.start(line), code)
    }

    /// Into `out`, in place of any earlier run.
    #[track_caller]
    pub fn run(&self, flags: &str, code: i32) -> Run {
        let _ = fs::remove_dir_all(self.path("out"));
        let printed = self.call(&format!("run --out out {flags}"), code);
        Run { printed, ..self.stored("out") }
    }

    /// Some text fields of each device that `devices` lists, joined by spaces.
    #[track_caller]
    pub fn devices(&self, fields: &[&str], code: i32) -> Vec<String> {
        let json: Value = serde_json::from_str(&self.call("devices --json", code)).unwrap();
        let row = |device: &Value| {
            fields.iter().map(|field| device[field].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        json["devices"].as_array().unwrap().iter().map(row).collect()
    }
}

/// A result's attempts, each as `verdict on device`.
pub fn attempts(result: &Value) -> Vec<String> {
    let text =
        |it: &Value| format!("{} on {}", it["verdict"].as_str().unwrap(), it["device"].as_str().unwrap());
    result["attempts"].as_array().unwrap().iter().map(text).collect()
}
