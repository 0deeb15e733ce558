//! Writes `opcodes/*.txt` by asking LLVM's disassembler about every opcode of every encoding.
//!
//!     cargo run -p gfxmatrix-isa --example generate_opcodes

mod disassembler;
mod probes;
mod tables;

use gfxmatrix_isa::Isa;

fn main() -> std::io::Result<()> {
    let surveys = Isa::ALL.map(tables::survey);
    tables::files(&surveys).into_iter().try_for_each(|(path, text)| std::fs::write(path, text))
}
