//! Writes `opcodes/*.txt` by asking LLVM's disassembler about every opcode of every encoding.
//!
//!     cargo run -p gfxmatrix-isa --example generate_opcodes [-- PATH_OF_LLVM_MC]

mod probes;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write as _;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use gfxmatrix_isa::{Generation, Isa};
use probes::{MARKERS, Probe};

/// Follows each candidate. It is an instruction too, so it shows as a line of its own unless consumed.
const LITERAL: u32 = 0xb064_1234;
const SEPARATOR: u32 = 0xb065_7777;
const SEPARATOR_TEXT: &str = "s_movk_i32 s101, 0x7777";

const HEADER: &str = "\
# Written by examples/generate_opcodes; do not edit.
# encoding, opcode, mnemonic, operands as field:class+words, instruction sets (* for all)
";

fn main() -> Result<(), Box<dyn Error>> {
    let llvm_mc = std::env::args().nth(1).unwrap_or_else(|| "llvm-mc-22".to_owned());
    for generation in [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
        let name = format!("{generation:?}.txt").to_lowercase();
        std::fs::write(
            format!("{}/opcodes/{name}", env!("CARGO_MANIFEST_DIR")),
            table(&llvm_mc, generation)?,
        )?;
    }
    Ok(())
}

fn table(llvm_mc: &str, generation: Generation) -> Result<String, Box<dyn Error>> {
    let probes = probes::for_generation(generation);
    let isas: Vec<_> = Isa::ALL.into_iter().filter(|isa| isa.generation() == generation).collect();
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for &isa in &isas {
        let listing = disassemble(llvm_mc, isa, &probes)?;
        let mut answers = listing.split(SEPARATOR_TEXT).skip(1);
        for probe in &probes {
            let described = answers.by_ref().take(probe.candidates.len()).filter_map(describe);
            // The candidate that shows most operands; among equals, the first.
            if let Some(best) = described.min_by_key(|(_, operands)| usize::MAX - operands.len()) {
                rows.entry((probe.encoding, probe.opcode, best)).or_default().push(isa.name());
            }
        }
    }
    let mut text = HEADER.to_owned();
    for ((encoding, opcode, (mnemonic, operands)), names) in rows {
        let operands = if operands.is_empty() { "-".to_owned() } else { operands.join(",") };
        let names = if names.len() == isas.len() { "*".to_owned() } else { names.join(",") };
        writeln!(text, "{encoding} {opcode} {mnemonic} {operands} {names}")?;
    }
    Ok(text)
}

fn disassemble(llvm_mc: &str, isa: Isa, probes: &[Probe]) -> Result<String, Box<dyn Error>> {
    let mut text = String::new();
    for candidate in probes.iter().flat_map(|probe| &probe.candidates) {
        // Brackets keep an invalid encoding from swallowing the next one.
        for block in [&[SEPARATOR][..], &[candidate, &[LITERAL][..]].concat()] {
            let bytes: Vec<_> = block.iter().flat_map(|word| word.to_le_bytes()).collect();
            writeln!(text, "{bytes:?}")?;
        }
    }
    let mut input = tempfile::tempfile()?;
    input.write_all(text.as_bytes())?;
    input.rewind()?;
    let mut command = Command::new(llvm_mc);
    command.args(["--disassemble", "--triple=amdgcn-amd-amdhsa"]).arg(format!("--mcpu={}", isa.name()));
    if isa.generation() >= Generation::Gfx11 {
        command.arg("--mattr=+real-true16");
    }
    let output = command.stdin(input).stderr(Stdio::null()).output()?;
    // It exits 1 after any invalid encoding, so only a signal counts as failure.
    output.status.code().ok_or_else(|| format!("{llvm_mc} crashed on {}", isa.name()))?;
    Ok(String::from_utf8(output.stdout)?)
}

/// The mnemonic and operands of one candidate, if LLVM accepted it.
fn describe(answer: &str) -> Option<(String, Vec<String>)> {
    let line = answer.trim().lines().next().filter(|line| !line.to_lowercase().contains("invalid"))?;
    let mut words = line.rsplit("::").next()?.split([' ', ',']).filter(|word| !word.is_empty());
    let mnemonic = words.next()?.trim_end_matches("_e32").trim_end_matches("_e64");
    Some((mnemonic.to_owned(), words.filter_map(describe_operand).collect()))
}

fn describe_operand(text: &str) -> Option<String> {
    if text == "vcc" || text == "vcc_lo" {
        return Some("vcc".to_owned());
    }
    if [LITERAL, LITERAL & 0xffff].iter().any(|literal| text == format!("{literal:#x}")) {
        return Some("literal".to_owned());
    }
    let (class, numbers) = text.split_at_checked(1).filter(|(class, _)| "vsa".contains(class))?;
    let (class, numbers) = numbers.strip_suffix(".l").map_or((class, numbers), |numbers| ("h", numbers));
    let (first, last) = numbers.trim_matches(['[', ']']).split_once(':').unwrap_or((numbers, numbers));
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    let (field, _) = MARKERS.iter().find(|(_, marker)| *marker == first)?;
    Some(format!("{field}:{class}{}", last - first + 1))
}
