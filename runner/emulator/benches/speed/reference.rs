//! Builds `reference.c` as scalar code, and calls it in this process.

use gfxmatrix_testing::{llvm_tool, run};
use libloading::Library;

use crate::workloads::Workload;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/reference.c");
const SCALAR_CODE: [&str; 5] = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-shared", "-fPIC"];

type Function = unsafe extern "C" fn(input: *const u32, output: *mut u32, items: u32, rounds: u32);

pub struct Reference(Library);

#[expect(unsafe_code)]
impl Reference {
    pub fn build() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("reference.so");
        let fma = cfg!(target_arch = "x86_64").then_some("-mfma");
        run(llvm_tool("clang").args(SCALAR_CODE).args(fma).args([SOURCE, "-o"]).arg(&library));
        // SAFETY: the library is our own, and runs no code when it is loaded.
        Self(unsafe { Library::new(&library) }.unwrap())
    }

    pub fn run(&self, workload: &Workload) -> Vec<u32> {
        let (mut output, input) = (vec![0; workload.output_words], workload.input.as_ptr());
        // SAFETY: every function of the library has this type, and each workload's buffers fit its function.
        unsafe {
            let function = self.0.get::<Function>(workload.name.as_bytes()).unwrap();
            function(input, output.as_mut_ptr(), workload.items(), workload.rounds);
        }
        output
    }
}
