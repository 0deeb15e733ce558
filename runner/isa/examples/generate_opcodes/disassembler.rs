//! Asks `llvm-objdump` about many encodings at once. It rejects one far faster than `llvm-mc` does.

use std::fs::File;
use std::process::Command;

use gfxmatrix_isa::{Generation, Isa};
use gfxmatrix_testing::{llvm_tool, run};

/// An instruction, and whatever follows it.
pub type Encoding = [u32; 4];

/// Zeros after each encoding keep a rejected one from swallowing the next. They are not listed.
const SLOT_BYTES: usize = 64;

/// One of LLVM's tools, set to an instruction set.
pub fn tool_for(name: &str, isa: Isa, wave_size: u32) -> Command {
    // gfx1011 is gfx1010 and the dot products, so its table serves both.
    let processor = if isa == Isa::Gfx1010 { "gfx1011" } else { isa.name() };
    let halves = if isa.generation() >= Generation::Gfx11 { ",+real-true16" } else { "" };
    let mut tool = llvm_tool(name);
    tool.args(["--triple=amdgcn-amd-amdhsa", &format!("--mcpu={processor}")]);
    tool.arg(format!("--mattr=+wavefrontsize{wave_size}{halves}"));
    tool
}

/// The text of each encoding that LLVM accepts.
pub fn disassemble(isa: Isa, wave_size: u32, encodings: &[Encoding]) -> Vec<Option<String>> {
    let folder = tempfile::tempdir().unwrap();
    let mut code = vec![0; SLOT_BYTES * encodings.len()];
    for (slot, encoding) in code.chunks_mut(SLOT_BYTES).zip(encodings) {
        slot[..size_of::<Encoding>()].copy_from_slice(encoding.map(u32::to_le_bytes).as_flattened());
    }
    std::fs::write(folder.path().join("code"), code).unwrap();
    std::fs::write(folder.path().join("code.s"), ".text\n.incbin \"code\"\n").unwrap();
    run(tool_for("llvm-mc", isa, wave_size).current_dir(&folder).args([
        "--filetype=obj",
        "code.s",
        "-o=code.o",
    ]));
    let (mut texts, mut start) = (vec![None; encodings.len()], 0);
    while start < encodings.len() {
        // It writes line by line, which is slow through a pipe.
        let path = folder.path().join("listing");
        let mut objdump = tool_for("llvm-objdump", isa, wave_size);
        objdump.current_dir(&folder).args([
            "-d",
            "code.o",
            &format!("--start-address={}", start * SLOT_BYTES),
        ]);
        objdump.env("LLVM_DISABLE_SYMBOLIZATION", "1").stdout(File::create(&path).unwrap());
        let output = objdump.output().unwrap();
        for (address, text) in instructions(&String::from_utf8_lossy(&std::fs::read(path).unwrap())) {
            start = address / SLOT_BYTES;
            if address % SLOT_BYTES == 0 && !text.starts_with('.') && !text.to_lowercase().contains("invalid")
            {
                texts[start] = Some(text.to_owned());
            }
        }
        // Version 22 crashes on a few illegal encodings, which then count as rejected.
        match output.status.code() {
            None => start += 1,
            Some(0) => break,
            Some(_) => panic!("{}", String::from_utf8_lossy(&output.stderr)),
        }
    }
    texts
}

/// The address and text of each instruction in a listing.
pub fn instructions(listing: &str) -> impl Iterator<Item = (usize, &str)> {
    listing.lines().filter_map(|line| {
        let (text, comment) = line.split_once("// ")?;
        Some((usize::from_str_radix(comment.split_once(':')?.0, 16).ok()?, text.trim()))
    })
}
