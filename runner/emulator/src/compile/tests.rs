//! Compiled code against the interpreter, on random instructions with awkward values.

use std::collections::{BTreeMap, BTreeSet};

use gfxmatrix_isa::{Instruction, Isa, Opcode, Value, decode, mnemonics, sgpr};
use gfxmatrix_testing::{Random, target};

use super::graph::{Graph, Node};
use super::{Compiler, floats, integers};
use crate::execute::{Action, Op, Setting, lower};
use crate::wave::{DISCARD, MODE, SCC, Wave, row_of};

/// The first bits of the long encodings, which random words would seldom have.
const PREFIXES: [u32; 14] =
    [0xd8, 0xda, 0xdb, 0xd0, 0xd1, 0xd2, 0xd3, 0xd4, 0xd5, 0xd6, 0xd7, 0xcc, 0xbe, 0x7e];
/// Few, so that instructions depend on each other, and yet more than the host has.
const REGISTERS: u16 = 24;

fn lowered(instruction: Instruction, setting: &Setting) -> Option<Op> {
    lower(instruction, 0, setting).ok().filter(|op| matches!(op.action, Action::Alu(_)))
}

fn renumber(instruction: &mut Instruction) {
    for operand in instruction.src.iter_mut().chain([&mut instruction.dst, &mut instruction.mask_dst]) {
        operand.value = match operand.value {
            Value::Vgpr(register) => Value::Vgpr(register % REGISTERS),
            Value::Sgpr(register @ ..sgpr::VCC) => Value::Sgpr((register % 8) & !(operand.words - 1)),
            other => other,
        }
    }
    instruction.paired.as_deref_mut().into_iter().for_each(renumber);
}

/// Some forms of each operation that the compiler takes.
fn compilable(setting: &Setting, random: &mut Random) -> BTreeMap<Opcode, Vec<Op>> {
    let mut forms = BTreeMap::<_, Vec<_>>::new();
    for _ in 0..400_000 {
        let mut words = [(); 3].map(|()| random.bits() as u32);
        if !random.one_in(4) {
            words[0] =
                random.pick(&PREFIXES) << 24 | words[0] & 0xff_ffff & !(0xff00 * random.below(2) as u32);
            words[1] &= !(0xf800_0000 * random.below(2) as u32);
        }
        let Ok(mut instruction) = decode(setting.isa, setting.wave_size, bytemuck::bytes_of(&words)) else {
            continue;
        };
        renumber(&mut instruction);
        let known = forms.entry(instruction.opcode).or_default();
        if known.len() < 24 {
            known.extend(
                lowered(instruction, setting)
                    .filter(|op| Compiler::<()>::new(setting.halves()).unwrap().add(op)),
            );
        }
    }
    forms.retain(|_, forms| !forms.is_empty());
    forms
}

fn awkward_word(random: &mut Random) -> u32 {
    let exponent =
        random.pick(&[0, 1, 24, 25, 31, 32, 103, 126, 127, 128, 158, 159, 222, 223, 252, 253, 254, 255]);
    let noise = random.bits() as u32;
    match random.below(6) {
        0 => noise,
        1 => (noise % 300).wrapping_sub(150),
        2 => noise & 0x807f_ffff | exponent << 23,
        3 => (noise & 0x8040_0000 | exponent << 23).wrapping_add(noise % 3).wrapping_sub(1),
        4 => {
            random.pick(&[0x7ff0_0000, 0x7ff8_0001, 0x7c00_7c00, 0x7d01_7e02, 0x0400_0001])
                | noise & 0x8000_8000
        }
        _ => (noise as i32 as f32 / 65536.0).to_bits(),
    }
}

fn random_wave(setting: &Setting, random: &mut Random) -> Wave {
    let mut wave = Wave::new(0, setting.wave_size);
    wave.provide_registers(512);
    let used = row_of(0, wave.halves)..row_of(i32::from(REGISTERS) + 2, wave.halves);
    let words = wave.rows[used].iter_mut().flat_map(|row| &mut row.0).chain(&mut wave.scalars[..SCC.into()]);
    // One awkward lane would send all its neighbours to the interpreter.
    let share = random.pick(&[1, 16]);
    words.for_each(|word| {
        *word = if random.one_in(share) {
            awkward_word(random)
        } else {
            0x3e00_0000 + random.below(1 << 26) as u32
        }
    });
    wave.set_scalar(SCC, random.below(2) as u32);
    wave.set_scalar(MODE, 0xf0);
    wave.set_mask(sgpr::EXEC, if random.one_in(2) { u64::MAX } else { random.bits() });
    wave
}

fn compare(ops: &[&Op], setting: &Setting, random: &mut Random) {
    let mut compiler = Compiler::<()>::new(setting.halves()).unwrap();
    ops.iter().for_each(|op| assert!(compiler.add(op)));
    let code = compiler.finish().unwrap();
    for _ in 0..6 {
        let start = random_wave(setting, random);
        let (mut expected, mut actual) = (start.clone(), start.clone());
        for op in ops {
            let Action::Alu(alu) = &op.action else { unreachable!() };
            alu.run(&mut expected).unwrap();
        }
        assert_eq!(code.run(&mut actual, &mut ()).exit, 0);
        let shown =
            || format!("{:?}, {:#?}", setting.isa, Vec::from_iter(ops.iter().map(|op| &op.instruction)));
        assert_eq!(actual.scalars[..DISCARD.into()], expected.scalars[..DISCARD.into()], "{}", shown());
        for row in row_of(0, start.halves)..start.rows.len() {
            assert!(
                actual.rows[row] == expected.rows[row],
                "{:x?}\n{:x?}\n{}",
                actual.rows[row],
                expected.rows[row],
                shown()
            );
        }
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only x86-64 has a compiler")]
fn compiled_code_gives_the_interpreters_bits() {
    let (mut random, mut opcodes, mut tried) = (Random(1), BTreeSet::new(), BTreeSet::new());
    for (name, wave_size) in
        [("gfx906", 64), ("gfx950", 64), ("gfx1100", 64), ("gfx1201", 32), ("gfx1250", 32)]
    {
        let isa: Isa = target(name).model().unwrap().isa;
        let setting = Setting { isa, wave_size, sramecc: false, image_base: 0 };
        let forms = compilable(&setting, &mut random);
        opcodes.extend(mnemonics(isa).filter_map(|name| Some(Opcode::of_mnemonic(name)?.0)));
        tried.extend(forms.keys().copied());
        let all = Vec::from_iter(forms.values().flatten());
        all.iter().for_each(|op| compare(&[op], &setting, &mut random));
        let vectors =
            Vec::from_iter(all.iter().copied().filter(|op| op.footprint.writes.vector_count() != 0));
        for round in 0..400 {
            let pool = if round % 2 == 0 { &all } else { &vectors };
            let ops = Vec::from_iter((0..2 + random.below(60)).map(|_| random.pick(pool)));
            compare(&ops, &setting, &mut random);
        }
    }
    let graph = Graph::default();
    let sources = [[graph.node(Node::Row(0)); 2]; 4];
    let has_template = |opcode: &Opcode| {
        integers::build(&graph, *opcode, sources).or(floats::build(&graph, *opcode, sources, 0)).is_some()
    };
    let untried = Vec::from_iter(opcodes.difference(&tried).copied().filter(has_template));
    assert!(untried.is_empty() && tried.contains(&Opcode::DS_BPERMUTE_B32), "{untried:?}");
}
