//! The decoders and their tables, against LLVM's assembler and disassembler.

mod compare;
#[path = "../../examples/generate_opcodes/disassembler.rs"]
mod disassembler;
mod modifiers;
#[path = "../../examples/generate_opcodes/probes.rs"]
mod probes;
#[path = "../../examples/generate_opcodes/tables.rs"]
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use disassembler::{Encoding, disassemble, instructions, tool_for};
use gfxmatrix_isa::{Generation, Isa, Processor, Value, decode, functions, mnemonics};
use gfxmatrix_testing::{Random, campaign, compile_file, families, llvm_tool};
use tables::Survey;

static SURVEYS: LazyLock<[Survey; Isa::ALL.len()]> = LazyLock::new(|| Isa::ALL.map(tables::survey));

/// For each opcode, in each of two rounds. The second round varies what the first found valid.
const VARIANTS: usize = 6;
const SDWA: u32 = 249;
/// Source codes that select DPP8, SDWA, DPP16 and literals.
const SPECIAL_SOURCES: [u128; 6] = [233, 234, SDWA as u128, 250, 254, 255];

/// Legal forms that varying the generator's probes seldom reaches. Each family assembles some of them.
const HARD_TO_FIND: &str = "\
image_bvh_intersect_ray v[1:4], v[9:19], s[4:7]
image_bvh_intersect_ray v[1:4], v[9:16], s[8:11] a16
image_bvh64_intersect_ray v[1:4], v[9:20], s[4:7]
image_bvh64_intersect_ray v[1:4], v[9:17], s[8:11] a16
image_bvh_intersect_ray v[1:4], [v9, v7, v30, v12, v200, v5, v6, v40, v41, v8, v99], s[12:15]
image_bvh_intersect_ray v[1:4], [v9, v7, v30, v12, v200, v5, v6, v40], s[12:15] a16
image_bvh64_intersect_ray v[1:4], [v9, v7, v30, v12, v200, v5, v6, v40, v41, v8, v99, v77], s[12:15]
image_bvh64_intersect_ray v[1:4], [v9, v7, v30, v12, v200, v5, v6, v40, v77], s[12:15] a16
image_bvh_intersect_ray v[5:8], [v9, v7, v[30:32], v[200:202], v[12:14]], s[96:99]
image_bvh_intersect_ray v[5:8], [v9, v7, v[30:32], v[200:202]], s[96:99] a16
image_bvh64_intersect_ray v[5:8], [v[9:10], v7, v[30:32], v[200:202], v[12:14]], s[16:19]
image_bvh64_intersect_ray v[5:8], [v[9:10], v7, v[30:32], v[200:202]], s[16:19] a16
image_bvh8_intersect_ray v[40:49], [v[9:10], v[6:7], v[30:32], v[200:202], v133], s[16:19]
image_bvh_dual_intersect_ray v[40:49], [v[9:10], v[6:7], v[30:32], v[200:202], v[133:134]], s[16:19]
s_barrier_init m0
s_barrier_join m0
s_barrier_signal_isfirst -1
s_waitcnt_expcnt null, 1
s_waitcnt_lgkmcnt null, 2
s_waitcnt_vmcnt null, 3
s_waitcnt_vscnt null, 4
v_cndmask_b16 v1.h, v2.l, v3.h, s4
v_dot2_f32_bf16 v1, v2, v3, v4
v_dot2_f32_f16 v1, v2, v3, v4 neg_lo:[1,0,0]
v_dot2_i32_i16 v1, v2, s3, v4
v_dot2_u32_u16 v1, s2, v3, v4 clamp
v_fmaak_f16 v1, v2, v3, 0x1234
v_fmamk_f16 v1, v2, 0x1234, v3
v_illegal
v_madak_f16 v1, v2, v3, 0x1234
v_madmk_f16 v1, v2, 0x1234, v3
v_writelane_b32 v1, s2, 3
s_get_barrier_state s4, m0";

/// Keeps one example of each kind of disagreement.
#[derive(Default)]
struct Disagreements(BTreeMap<String, String>);

impl Disagreements {
    fn check(&mut self, isa: Isa, wave_size: u32, code: &[u8], text: &str) {
        if let Err(what) = compare::check(isa, decode(isa, wave_size, code), code.len(), text) {
            let example = || format!("{} wave{wave_size} {code:02x?} {text}", isa.name());
            self.0.entry(what).or_insert_with(example);
        }
    }

    fn assert_none(self) {
        let lines: Vec<_> = self.0.iter().map(|(what, example)| format!("{what}: {example}")).collect();
        assert!(lines.is_empty(), "{}", lines.join("\n"));
    }
}

#[test]
fn the_tables_are_what_the_generator_writes() {
    for (path, text) in tables::files(&*SURVEYS) {
        assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date");
    }
}

#[test]
fn compiled_code_decodes_as_llvm_lists_it() {
    let mut disagreements = Disagreements::default();
    for (target, level) in families().flat_map(|target| [(target.clone(), "-O0"), (target, "-O3")]) {
        let (isa, wave_size) = (target.model().unwrap().isa, target.wave_size());
        let file = compile_file("../instruction-tests/kernels/memory.hip", &target, &[level]);
        let (object, listing) = (
            gfxmatrix_isa::CodeObject::parse(&file).unwrap(),
            gfxmatrix_testing::disassemble(&file, &target),
        );
        let texts: BTreeMap<_, _> = instructions(&listing).collect();
        let functions = functions(&file).unwrap();
        assert!(functions.len() >= object.kernels().len());
        for (address, _) in functions.iter().flat_map(|function| function.instructions(isa, wave_size)) {
            let start = address as usize;
            let length = texts.range(start + 1..).next().map_or(4, |(next, _)| next - start);
            disagreements.check(isa, wave_size, &object.code_from(address).unwrap()[..length], texts[&start]);
        }
    }
    disagreements.assert_none();
}

#[test]
fn random_encodings_of_every_opcode_decode_as_llvm_assembles_them() {
    let (mut disagreements, mut count) = (Disagreements::default(), 0);
    for (seed, Survey { isa, opcodes }) in
        campaign(1).flat_map(|seed| SURVEYS.iter().map(move |survey| (seed, survey)))
    {
        let mut random = Random(seed << 8 | *isa as u64);
        let mut encodings: Vec<_> = opcodes.iter().map(|(_, encoding)| *encoding).collect();
        let mut unseen: BTreeSet<_> = mnemonics(*isa).collect();
        let widths = [
            if isa.capabilities().wave32 { 32 } else { 64 },
            if isa.capabilities().wave64 { 64 } else { 32 },
        ];
        for wave_size in widths {
            let mut variants = encodings.repeat(VARIANTS);
            // The first copy stays as it is.
            for encoding in &mut variants[opcodes.len()..] {
                vary(encoding, &mut random);
                avoid_crashes(encoding, *isa);
            }
            let texts = disassemble(*isa, wave_size, &variants);
            for (index, variant) in variants.iter().enumerate().filter(|(index, _)| texts[*index].is_some()) {
                encodings[index % opcodes.len()] = *variant;
            }
            for (text, code) in assemble(
                *isa,
                wave_size,
                texts.into_iter().flatten().chain(HARD_TO_FIND.lines().map(str::to_owned)),
            ) {
                disagreements.check(*isa, wave_size, &code, &text);
                if let Ok(instruction) = decode(*isa, wave_size, &code) {
                    unseen.remove(instruction.mnemonic);
                    unseen.remove(instruction.paired.map_or("", |paired| paired.mnemonic));
                }
                count += 1;
            }
        }
        unseen.retain(|mnemonic| !compare::only_names(mnemonic));
        disagreements
            .0
            .extend(unseen.iter().map(|name| (format!("{name} was never compared"), isa.name().to_owned())));
    }
    eprintln!("compared {count} encodings");
    disagreements.assert_none();
}

/// After `s_set_vgpr_msb`, LLVM's listing gives each vector register's whole number in a comment.
#[test]
fn register_banks_reach_the_operands_that_llvm_names() {
    const BANKS: u8 = 0b00_11_10_01;
    let Survey { isa, opcodes } = &SURVEYS[Isa::Gfx1250 as usize];
    for banks in [BANKS, !BANKS] {
        let encodings =
            opcodes.iter().flat_map(|(_, encoding)| [[0xbf86_0000 | u32::from(banks), 0, 0, 0], *encoding]);
        let texts = disassemble(*isa, 32, &Vec::from_iter(encodings));
        for ((_, encoding), text) in opcodes.iter().zip(texts.iter().skip(1).step_by(2)) {
            let text = text.as_deref().unwrap();
            let mut instruction = decode(*isa, 32, encoding.map(u32::to_le_bytes).as_flattened()).unwrap();
            if instruction.mnemonic.contains("addtid") {
                continue;
            }
            instruction.select_banks(banks);
            let halves = std::iter::once(&instruction).chain(instruction.paired.as_deref());
            let operands = halves.flat_map(|half| half.src.into_iter().chain([half.dst]));
            let ours: BTreeSet<_> =
                operands
                    .filter_map(|operand| {
                        if let Value::Vgpr(number @ 256..) = operand.value { Some(number) } else { None }
                    })
                    .collect();
            let number =
                |rest: &str| rest.trim_start_matches('[').split([':', '*', '.']).next()?.parse().ok();
            assert_eq!(ours, text.split("/*v").skip(1).filter_map(number).collect(), "{text}");
        }
    }
}

fn vary(encoding: &mut Encoding, random: &mut Random) {
    let mut bits = encoding.iter().rfold(0, |bits, word| bits << 32 | u128::from(*word));
    let mut replace = |low: usize, count: usize, value: u128| {
        bits ^= (bits ^ value << low) & ((1 << count) - 1) << low;
    };
    if random.one_in(3) {
        let low = if encoding[0] >> 31 == 0 { 0 } else { 32 };
        replace(low, 9, random.pick(&SPECIAL_SOURCES));
        // Most bits of an extension word must be clear.
        replace(low + 32, 32, (random.bits() & random.bits()).into());
    }
    for _ in 0..=random.below(3) {
        let reach = random.pick(&[18, 64, 64, 96]);
        replace(random.below(reach), 1 + random.below(8), random.bits().into());
    }
    *encoding = std::array::from_fn(|word| (bits >> (32 * word)) as u32);
}

/// Saves restarting llvm-objdump for the commonest encodings that crash it: SDWA selectors that mean nothing, and literals
/// where gfx9 has none. It may take any word for the start of an instruction.
fn avoid_crashes(encoding: &mut Encoding, isa: Isa) {
    for word in 1..encoding.len() {
        let fields: &[u32] = match (encoding[word - 1] >> 26, encoding[word - 1] & 0x1ff) {
            (..0x20, SDWA) => &[0xff, 7 << 8, 3 << 11, 7 << 16, 7 << 24],
            (0x34, _) if isa.generation() == Generation::Gfx9 => &[0xff, 0xff << 9, 0xff << 18],
            (0x38 | 0x3a, _) => &[0xff << 24],
            _ => &[],
        };
        for field in fields {
            encoding[word] &= if encoding[word] & field == *field { !field } else { u32::MAX };
        }
    }
}

/// The disassembler ignores stray bits and shows illegal operands. Assembling its text again leaves
/// only legal instructions, each with exactly the bits that its text means.
fn assemble(isa: Isa, wave_size: u32, texts: impl Iterator<Item = String>) -> Vec<(String, Vec<u8>)> {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, Vec::from_iter(texts.collect::<BTreeSet<_>>()).join("\n")).unwrap();
    let mut assembler = tool_for("llvm-mc", isa, wave_size);
    assembler.arg("--show-encoding").arg(source.path()).stderr(std::process::Stdio::null());
    let output = assembler.output().unwrap();
    // It exits 1 after any illegal instruction.
    assert!(output.status.code().is_some(), "llvm-mc crashed on {isa:?}");
    let parse = |line: &str| {
        let (text, bytes) = line.split_once("; encoding: [")?;
        let bytes =
            bytes.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok());
        Some((text.trim().to_owned(), bytes.collect::<Option<_>>()?))
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect()
}

#[test]
fn each_processor_lacks_what_llvm_refuses_for_it() {
    let mut wrong = BTreeSet::new();
    for Survey { isa, opcodes } in &*SURVEYS {
        let wave_size = if isa.capabilities().wave32 { 32 } else { 64 };
        let encodings = Vec::from_iter(opcodes.iter().map(|(_, encoding)| *encoding));
        let texts = disassemble(*isa, wave_size, &encodings).into_iter().map(Option::unwrap);
        let source = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&source, Vec::from_iter(texts).join("\n")).unwrap();
        let siblings = Processor::all().iter().filter(|it| it.model.is_some_and(|model| model.isa == *isa));
        for processor in siblings {
            let mut assembler = llvm_tool("llvm-mc");
            assembler.args(["--triple=amdgcn", &format!("--mcpu={}", processor.name)]).arg(source.path());
            assembler.args((isa.generation() >= Generation::Gfx11).then_some("--mattr=+real-true16"));
            let errors = String::from_utf8(assembler.output().unwrap().stderr).unwrap();
            if errors.contains("not a recognized processor") {
                continue;
            }
            let refusals = errors.lines().filter(|line| line.contains("instruction not supported"));
            let refused: BTreeSet<usize> =
                refusals.map(|line| line.split(':').nth(1).unwrap().parse().unwrap()).collect();
            for (line, encoding) in (1..).zip(&encodings) {
                let instruction =
                    decode(*isa, wave_size, encoding.map(u32::to_le_bytes).as_flattened()).unwrap();
                if processor.lacks(&instruction) != refused.contains(&line) {
                    wrong.insert((processor.name, instruction.mnemonic));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
