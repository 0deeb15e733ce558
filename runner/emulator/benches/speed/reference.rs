//! Builds `reference.c` as scalar code, and calls it in this process.

use gfxmatrix_testing::{llvm_tool, run};
use libloading::Library;

use crate::workloads::Workload;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/reference.c");
const SCALAR_CODE: [&str; 5] = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-shared", "-fPIC"];

type Function = unsafe extern "C" fn(a: *const u32, b: *const u32, output: *mut u32, items: u32, size: u32);

pub struct Reference(Library);

#[expect(unsafe_code)]
impl Reference {
    pub fn build() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("reference.so");
        let fma = cfg!(target_arch = "x86_64").then_some("-mfma");
        run(llvm_tool("clang").args(SCALAR_CODE).args(fma).args([SOURCE, "-lm", "-o"]).arg(&library));
        // SAFETY: the library is our own, and runs no code when it is loaded.
        Self(unsafe { Library::new(&library) }.unwrap())
    }

    /// The output must be zeros.
    pub fn run(&self, workload: &Workload, output: &mut [u32]) {
        assert_eq!(output.len(), workload.output_words);
        let [a, b] = [0, 1].map(|at| workload.inputs.get(at).map_or(std::ptr::null(), Vec::as_ptr));
        // SAFETY: every function of the library has this type, and each workload's buffers fit its function.
        unsafe {
            let function = self.0.get::<Function>(workload.name.as_bytes()).unwrap();
            function(a, b, output.as_mut_ptr(), workload.items(), workload.size.unwrap_or(0));
        }
    }
}
