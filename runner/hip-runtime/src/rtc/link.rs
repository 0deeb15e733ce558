//! Links bitcode into a code object.

use gfxmatrix_exec_protocol::ProblemKind;
use gfxmatrix_isa::{Bundle, BundleError};

use super::Failure;
use super::toolchain::{Logged, Toolchain};
use crate::{report, settings};

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

#[derive(Default)]
pub struct Link {
    inputs: Vec<Vec<u8>>,
    code: Vec<u8>,
}

impl Link {
    /// Takes bitcode, IR text, or a bundle of either.
    pub fn add(&mut self, input: &[u8]) -> Result<(), Failure> {
        let target = settings::target()?;
        let missing = || {
            report::problem(ProblemKind::NoCode, format!("a bundle to be linked has no code for {target}"));
            Failure::Linking
        };
        self.inputs.push(match Bundle::parse(input) {
            Err(BundleError::OtherFormat) if !input.is_empty() => input.to_vec(),
            Err(_) => return Err(Failure::InvalidInput),
            Ok(bundle) => bundle.select(&target).ok_or_else(missing)?.1.to_vec(),
        });
        Ok(())
    }

    /// hiprtc has no log for a link, so the cause goes to the report.
    pub fn complete(&mut self) -> Result<&[u8], Failure> {
        self.code = self.link().map_err(|log| {
            report::problem(ProblemKind::Refused, format!("hiprtc cannot link: {}", log.trim_end()));
            Failure::Linking
        })?;
        Ok(&self.code)
    }

    fn link(&self) -> Logged<Vec<u8>> {
        let toolchain = Toolchain::new()?;
        let processor = format!("-mcpu={}", toolchain.target.target_id());
        let flags = ["--target=amdgcn-amd-amdhsa", &processor, "-nogpulib", "-O3", "-flto"];
        let mut arguments = flags.map(Into::into).to_vec();
        for (index, input) in self.inputs.iter().enumerate() {
            let extension = if input.starts_with(BITCODE_MAGIC) { "bc" } else { "ll" };
            arguments.push(toolchain.write(format!("input{index}.{extension}"), input)?.into());
        }
        let inputs = flags.map(str::as_bytes).into_iter().chain(self.inputs.iter().map(Vec::as_slice));
        toolchain.run_cached(&inputs.collect::<Vec<_>>(), &arguments, |code, _| code)
    }
}
