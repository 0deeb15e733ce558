//! The `stream-k` suite: a GEMM whose K-iterations are split evenly over workgroups.

mod product;

use std::path::Path;

use gfxmatrix_device::{Arguments, Device, Launch, Module};
use gfxmatrix_suite::{Case, Driver, Failure, ParameterError, Parameters};
use gfxmatrix_suites_common::{Kernels, counted};

use crate::product::{Input, Product, Shape};

/// As in `library/stream_k/tile.h`.
const WORKGROUP_SIZE: u32 = 128;
/// So few fit on a compute unit of any GPU. More might wait for one that never becomes resident.
const WORKGROUPS_PER_COMPUTE_UNIT: u32 = 4;
const LONGEST_SIDE: u32 = 4096;
const MOST_WORKGROUPS: u32 = 4096;

#[derive(Clone, Copy)]
struct Reduction {
    kernel: &'static str,
    adds_into_output: bool,
}

const REDUCTIONS: [(&str, Reduction); 3] = [
    ("atomic", Reduction { kernel: "gemm_atomic", adds_into_output: true }),
    ("linear", Reduction { kernel: "gemm_linear", adds_into_output: false }),
    ("tree", Reduction { kernel: "gemm_tree", adds_into_output: false }),
];

const INPUTS: [(&str, Input); 2] = [("f32", Input::F32), ("f16", Input::F16)];

pub struct StreamK;

impl Driver for StreamK {
    fn kind(&self) -> &'static str {
        "stream-k"
    }

    fn case(&self, parameters: &Parameters, _folder: &Path) -> Result<Box<dyn Case>, ParameterError> {
        parameters.allow_only(&["reduction", "type", "m", "n", "k", "workgroups", "seed"])?;
        let side = |key| parameters.integer(key, 1..=LONGEST_SIDE);
        Ok(Box::new(GemmCase {
            parameters: parameters.clone(),
            reduction: parameters.choice("reduction", &REDUCTIONS)?,
            input: if parameters.0.contains_key("type") {
                parameters.choice("type", &INPUTS)?
            } else {
                Input::F32
            },
            shape: Shape { m: side("m")?, n: side("n")?, k: side("k")? },
            workgroups: parameters.integer("workgroups", 1..=MOST_WORKGROUPS)?,
            seed: parameters.optional_integer("seed", 0..=u32::MAX)?.unwrap_or(0),
        }))
    }
}

struct GemmCase {
    parameters: Parameters,
    reduction: Reduction,
    input: Input,
    shape: Shape,
    workgroups: u32,
    seed: u32,
}

fn has_matrix_unit(kernels: &mut Kernels) -> Result<bool, Failure> {
    let answer = kernels.output::<u32>("answer", 1)?;
    kernels.launch("has_matrix_unit", Launch::new(1, 1), Arguments::new().buffer(answer))?;
    Ok(kernels.read::<u32>(answer)? != 0)
}

impl Case for GemmCase {
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure> {
        let resident = device.properties().compute_units * WORKGROUPS_PER_COMPUTE_UNIT;
        if self.workgroups > resident && !self.reduction.adds_into_output {
            return Err(Failure::Skip(format!(
                "{} workgroups must run at once, and this device is sure to hold only {resident}",
                self.workgroups
            )));
        }
        let kernels = &mut Kernels::new(device, module);
        if self.input == Input::F16 && !has_matrix_unit(kernels)? {
            return Err(Failure::Skip(
                "this target has no MFMA or WMMA unit that the suite can use".to_owned(),
            ));
        }
        let size = kernels.allocate::<u32>("workspace size", 1)?;
        kernels.launch(
            "measure_workspace",
            Launch::new(1, 1),
            Arguments::new().value(self.workgroups).buffer(size),
        )?;
        let workspace_bytes: u32 = kernels.read(size)?;
        let workspace = kernels.upload("workspace", &vec![0_u8; workspace_bytes as usize])?;

        let Shape { m, n, k } = self.shape;
        let product = Product::random(self.shape, self.input, self.seed);
        let (a, b) = (
            kernels.upload("A", &self.input.bytes(&product.a))?,
            kernels.upload("B", &self.input.bytes(&product.b))?,
        );
        let start = if self.reduction.adds_into_output { 0.0 } else { f32::NAN };
        let c = kernels.upload("C", &vec![start; (m * n) as usize])?;
        let matrices = Arguments::new().buffer(a).buffer(b).buffer(c).value([m, n, k]);
        let arguments = matrices.value(self.workgroups).buffer(workspace);
        let kernel = self.reduction.kernel.to_owned() + if self.input == Input::F16 { "_f16" } else { "" };
        kernels.launch(&kernel, Launch::new(self.workgroups, WORKGROUP_SIZE), arguments)?;
        product.check(&kernels.download(c, m * n)?).map_err(Failure::Wrong)
    }

    fn size(&self) -> String {
        let Shape { m, n, k } = self.shape;
        format!("{m}x{n}x{k} on {}", counted(self.workgroups as usize, "workgroup"))
    }

    /// Takes a half off each number, then a quarter, and so on down to 1.
    fn smaller(&self) -> Vec<Parameters> {
        let Shape { m, n, k } = self.shape;
        let numbers = [("workgroups", self.workgroups), ("m", m), ("n", n), ("k", k)];
        let cuts = (1..u32::BITS)
            .flat_map(|halvings| numbers.map(|(key, number)| (key, number, number >> halvings)));
        cuts.filter(|(.., cut)| *cut > 0)
            .map(|(key, number, cut)| self.parameters.with(key, number - cut))
            .collect()
    }
}
