//! The rungs of the ladder that run: what the ray unit answers, against the f64 oracle.

mod answers;
mod forms;
mod nodes;
mod problems;
mod tracing;

use std::path::Path;

use bytemuck::Pod;
use gfxmatrix_device::{Arguments, Buffer, Device, DeviceError, Launch, Module};
use gfxmatrix_suite::{Case, Failure, ParameterError, Parameters};
use gfxmatrix_suites_common::{Kernels, Ray, Selection, all_right, counted};

use crate::WORKGROUP_SIZE;
use forms::{Form, Format};
use nodes::Question;
use problems::Problem;
use tracing::TracingCase;

/// `rung` and `step` only label a case in reports.
const COMMON_KEYS: &[&str] = &["test", "form", "rung", "step"];
const MOST_RAYS: u32 = 1_000_000;
const DEFAULT_RAYS: u32 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rung {
    Box,
    Triangle,
    Random,
    Traversal,
}

impl Rung {
    pub fn case(self, parameters: &Parameters, folder: &Path) -> Result<Box<dyn Case>, ParameterError> {
        let (own_keys, total): (&[&str], _) = match self {
            Self::Traversal => return Ok(Box::new(TracingCase::new(parameters, folder)?)),
            Self::Box => (&[], problems::for_boxes().len() as u32),
            Self::Triangle => (&[], problems::for_triangles().len() as u32),
            Self::Random => (
                &["rays", "seed"],
                parameters.optional_integer("rays", 1..=MOST_RAYS)?.unwrap_or(DEFAULT_RAYS),
            ),
        };
        parameters.allow_only(&[COMMON_KEYS, &["keep"], own_keys].concat())?;
        // The other forms differ from these only in their operands. f16 directions would blur random rays.
        let is_tried = |form: &Form| self != Self::Random || form.traces || form.format == Format::Dual;
        Ok(Box::new(NodeCase {
            parameters: parameters.clone(),
            rung: self,
            forms: Form::chosen(parameters, is_tried)?,
            seed: parameters.optional_integer("seed", 0..=u32::MAX)?.unwrap_or(0),
            total,
            kept: Selection::from_parameters(parameters, total)?,
        }))
    }
}

/// Each ray against nodes of its own, which the host writes.
struct NodeCase {
    parameters: Parameters,
    rung: Rung,
    forms: Vec<Form>,
    seed: u32,
    total: u32,
    kept: Selection,
}

impl NodeCase {
    fn questions(&self, format: Format) -> &'static [Question] {
        match (self.rung, format) {
            (Rung::Box, Format::EightWide) => &[Question::Boxes],
            (Rung::Box, _) => &[Question::Boxes, Question::HalfBoxes],
            (Rung::Triangle, Format::EightWide) => &[Question::Weights],
            (Rung::Triangle, _) => &[Question::Weights, Question::HitFlags],
            _ => &[Question::Boxes, Question::Weights],
        }
    }

    fn ask(
        &self,
        kernels: &mut Kernels,
        form: Form,
        question: Question,
        problems: &[Problem],
    ) -> Result<(), Failure> {
        let (words, pointers) = nodes::write(problems, form.format, question);
        let rays: Vec<_> = problems.iter().map(|problem| problem.ray).collect();
        let tree = UnitTree {
            nodes: kernels.upload("nodes", &words)?,
            bytes: size_of_val(&*words) as u32,
            gives_weights: question != Question::HitFlags,
        };
        let answers =
            tree.cast(kernels, &format!("query_{}", form.name.replace('-', "_")), &rays, &pointers)?;
        let results = self.kept.items().zip(problems).zip(answers).map(|((number, problem), answer)| {
            answers::check(problem, form.format, question, answer)
                .map_err(|cause| format!("ray {number}: {cause}"))
        });
        all_right("ray", results)
            .map_err(|cause| Failure::Wrong(format!("{}, {question}: {cause}", form.name)))
    }
}

impl Case for NodeCase {
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure> {
        let forms = Form::available(&self.forms, &mut Kernels::new(device, module))?;
        let problems = self.kept.pick(&match self.rung {
            Rung::Box => problems::for_boxes(),
            Rung::Triangle => problems::for_triangles(),
            _ => problems::random(self.total, self.seed),
        });
        for form in forms {
            for question in self.questions(form.format) {
                self.ask(&mut Kernels::new(device, module), form, *question, &problems)?;
            }
        }
        Ok(())
    }

    fn size(&self) -> String {
        counted(self.kept.count(), "ray")
    }

    fn smaller(&self) -> Vec<Parameters> {
        self.kept.smaller(&self.parameters)
    }
}

/// As in `library/intersection/ray_unit.h`.
struct UnitTree {
    nodes: Buffer,
    bytes: u32,
    gives_weights: bool,
}

impl UnitTree {
    /// Runs one of the kernels of `kernels/ladder.h`.
    fn cast<T: Pod>(
        &self,
        kernels: &mut Kernels,
        kernel: &str,
        rays: &[Ray],
        pointers: &[[u32; 2]],
    ) -> Result<Vec<T>, DeviceError> {
        let count = rays.len() as u32;
        let results = kernels.output::<T>("results", count)?;
        let arguments = (Arguments::new().buffer(kernels.upload("rays", rays)?).value(count))
            .buffer(self.nodes)
            .value([self.bytes, self.gives_weights.into()])
            .buffer(kernels.upload("node pointers", pointers)?)
            .buffer(results);
        kernels.launch(kernel, Launch::covering(count, WORKGROUP_SIZE), arguments)?;
        kernels.download(results, count)
    }
}
