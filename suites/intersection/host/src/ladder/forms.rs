//! The ray unit's instructions, and which of them a target has.

use gfxmatrix_device::{Arguments, Launch};
use gfxmatrix_suite::{Failure, ParameterError, Parameters};
use gfxmatrix_suites_common::Kernels;

/// What one query reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    FourWide,
    /// Two four-wide nodes.
    Dual,
    EightWide,
}

impl Format {
    pub fn children(self) -> usize {
        if self == Self::FourWide { 4 } else { 8 }
    }
}

#[derive(Clone, Copy)]
pub struct Form {
    pub name: &'static str,
    pub format: Format,
    /// Whether a kernel traverses whole trees with it.
    pub traces: bool,
}

const FORMS: [Form; 6] = [
    Form { name: "bvh64", format: Format::FourWide, traces: true },
    Form { name: "bvh64-a16", format: Format::FourWide, traces: false },
    Form { name: "bvh", format: Format::FourWide, traces: false },
    Form { name: "bvh-a16", format: Format::FourWide, traces: false },
    Form { name: "dual", format: Format::Dual, traces: false },
    Form { name: "bvh8", format: Format::EightWide, traces: true },
];

impl Form {
    /// The one that `form` names, or else all that a test tries.
    pub fn chosen(
        parameters: &Parameters,
        is_tried: impl Fn(&Self) -> bool,
    ) -> Result<Vec<Self>, ParameterError> {
        let tried = FORMS.into_iter().filter(is_tried);
        if !parameters.0.contains_key("form") {
            return Ok(tried.collect());
        }
        Ok(vec![parameters.choice("form", &tried.map(|form| (form.name, form)).collect::<Vec<_>>())?])
    }

    /// Those of `forms` that the kernels were built with. If there are none, the case is skipped.
    pub fn available(forms: &[Self], kernels: &mut Kernels) -> Result<Vec<Self>, Failure> {
        let answer = kernels.output::<u32>("ray unit width", 1)?;
        kernels.launch("measure_ray_unit", Launch::new(1, 1), Arguments::new().buffer(answer))?;
        let width = kernels.read::<u32>(answer)? as usize;
        let available: Vec<_> =
            forms.iter().copied().filter(|form| form.format.children() <= width).collect();
        match (width, &available[..]) {
            (0, _) => Err(Failure::Skip("this target has no AMD ray-tracing unit".to_owned())),
            (_, []) => {
                Err(Failure::Skip("only the ray-tracing unit of gfx12 has this instruction".to_owned()))
            }
            _ => Ok(available),
        }
    }
}
