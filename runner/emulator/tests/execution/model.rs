//! Holds single expressions against models in Rust, for what the host's C++ cannot say.

use gfxmatrix_emulator::Launch;
use gfxmatrix_instruction_tests::Random;
use gfxmatrix_isa::{Generation, Target, mnemonics};
use gfxmatrix_testing::{Gpu, campaign, compile, disassemble, families, target};

use crate::twin::assert_none;
use gfxmatrix_instruction_tests::inputs::{self, Kind};

/// The operands are there as 64-bit `A`, `B` and `C`, as 32-bit `a`, `b` and `c`, and as floats
/// `x`, `y`, `z`, `X`, `Y` and `Z`. `U` and `u` are uniform.
const PRELUDE: &str = r#"
#include "operations.h"
#define AMD(name) __builtin_amdgcn_##name
#define VECTOR(text) ({ u32 d = c; asm(text : "+v"(d) : "v"(a), "v"(b), "v"(c)); d; })
#define CASE(name, ...) KERNEL name(const u64 *__restrict in, const u64 *__restrict masks, u64 *out) { \
    u32 lane = THREAD, at = GROUP * GROUP_SIZE + lane; \
    u64 A = in[3 * at], B = in[3 * at + 1], C = in[3 * at + 2], U = in[3 * (at - lane) + 2]; \
    u32 a = A, b = B, c = C, u = AMD(readfirstlane)(c); \
    asm volatile("" : "+v"(a), "+v"(b)); \
    f32 x = from_bits<f32>(a), y = from_bits<f32>(b), z = from_bits<f32>(c); \
    f64 X = from_bits<f64>(A), Y = from_bits<f64>(B), Z = from_bits<f64>(C); \
    if (masks[GROUP] >> lane & 1) out[at] = to_bits(__VA_ARGS__); }
"#;

/// One lane, and the wave around it.
pub struct Lane<'a> {
    pub number: usize,
    pub active: u64,
    pub generation: Generation,
    pub wave: &'a [[u64; 3]],
}

impl Lane<'_> {
    pub fn wide(&self) -> [u64; 3] {
        self.wave[self.number]
    }

    pub fn words(&self) -> [u32; 3] {
        self.wide().map(|word| word as u32)
    }

    pub fn is_active(&self, lane: usize) -> bool {
        self.active >> lane & 1 != 0
    }
}

/// Says whether a lane may give this result.
type Judge = dyn Fn(&Lane, u64) -> bool;

pub struct Case {
    /// A target runs the case if it has this instruction, and must then use it. Empty for all targets.
    instruction: &'static str,
    expression: String,
    pub kind: Kind,
    pub applies: fn(&Target) -> bool,
    accepts: Box<Judge>,
}

impl Case {
    pub fn new(
        instruction: &'static str,
        expression: impl Into<String>,
        accepts: impl Fn(&Lane, u64) -> bool + 'static,
    ) -> Self {
        let (expression, accepts) = (expression.into(), Box::new(accepts));
        Self { instruction, expression, kind: Kind::Integer, applies: |_| true, accepts }
    }

    pub fn exact<T: Into<u64>>(
        instruction: &'static str,
        expression: impl Into<String>,
        model: impl Fn(&Lane) -> T + 'static,
    ) -> Self {
        Self::new(instruction, expression, move |lane, actual| model(lane).into() == actual)
    }

    pub fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn only(self, applies: fn(&Target) -> bool) -> Self {
        Self { applies, ..self }
    }

    fn check(&self, gpu: &mut Gpu, kernel: &str, waves: usize, random: &mut Random) -> Result<(), String> {
        let (size, generation) = (gpu.target.wave_size() as usize, gpu.emulator.model().isa.generation());
        let input =
            Vec::from_iter((0..waves * size).map(|_| [(); 3].map(|()| inputs::word(self.kind, random))));
        let mask = |wave| if wave % 2 == 0 { u64::MAX } else { random.bits() } >> (64 - size);
        let masks = Vec::from_iter((0..waves).map(mask));
        let buffers = [
            gpu.upload("in", &input),
            gpu.upload("masks", &masks),
            gpu.upload("out", &vec![0u64; input.len()]),
        ];
        gpu.run(kernel, Launch::new(waves as u32, size as u32), &buffers);
        for (at, actual) in gpu.download::<u64>(buffers[2], input.len()).into_iter().enumerate() {
            let lane = Lane {
                number: at % size,
                active: masks[at / size],
                generation,
                wave: &input[at / size * size..][..size],
            };
            if !if lane.is_active(lane.number) { (self.accepts)(&lane, actual) } else { actual == 0 } {
                let (number, active, operands) = (lane.number, lane.active, lane.wide());
                return Err(format!("lane {number} of {active:#x} gave {actual:#x} from {operands:x?}"));
            }
        }
        Ok(())
    }
}

/// Runs each case on `waves` waves, every other one with random lanes inactive.
pub fn check(cases: &[Case], flags: &[&str], waves: usize) {
    let (mut failures, mut unused) = (Vec::new(), Vec::from_iter(cases.iter().map(|case| &case.expression)));
    let common = [
        "-w",
        "-ffp-contract=off",
        concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../instruction-tests/kernels"),
    ];
    // gfx1012 has the dot products that gfx1010 lacks.
    for target in families().map(|family| target(&family.to_string().replace("1010", "1012"))) {
        let known = Vec::from_iter(mnemonics(target.model().unwrap().isa).chain([""]));
        let cases = Vec::from_iter(
            cases.iter().filter(|case| known.contains(&case.instruction) && (case.applies)(&target)),
        );
        if cases.is_empty() {
            continue;
        }
        let kernels =
            cases.iter().enumerate().map(|(index, case)| format!("CASE(case{index}, {})\n", case.expression));
        let code = compile(
            &(PRELUDE.to_owned() + &kernels.collect::<String>()),
            &target,
            &[&common, flags].concat(),
        );
        let (mut gpu, listing) = (Gpu::for_values(&target, &code), disassemble(&code, &target));
        for (index, case) in cases.iter().enumerate() {
            unused.retain(|expression| **expression != case.expression);
            let own = listing
                .split(&format!("<case{index}>:"))
                .nth(1)
                .and_then(|rest| rest.split("s_endpgm").next());
            let outcome = match own.is_some_and(|own| own.contains(case.instruction)) {
                true => campaign(1).try_for_each(|seed| {
                    case.check(
                        &mut gpu,
                        &format!("case{index}"),
                        waves,
                        &mut Random(seed << 16 | index as u64),
                    )
                }),
                false => Err(format!("compiled without {}", case.instruction)),
            };
            failures.extend(outcome.err().map(|what| format!("{target} {}: {what}", case.expression)));
        }
    }
    assert_none(&failures);
    assert!(unused.is_empty(), "no target ran {unused:?}");
}
