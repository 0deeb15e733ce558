//! Decodes a whole code object, function by function.

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::{DecodeError, decode};
use crate::code_object::Elf;
use crate::{CodeObjectError, Instruction, Isa};

pub struct Function<'a> {
    pub name: &'a str,
    pub address: u64,
    code: &'a [u8],
}

/// The kernels and other functions that a code object's symbols name, by address.
pub fn functions(file: &[u8]) -> Result<Vec<Function<'_>>, CodeObjectError> {
    let elf = Elf::parse(file)?;
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    let mut functions: Vec<_> = symbols
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
        .filter_map(|symbol| {
            let section = elf.section_by_index(symbol.section_index()?).ok()?;
            let code = section.data_range(symbol.address(), symbol.size()).ok()??;
            Some(Function { name: symbol.name().ok()?, address: symbol.address(), code })
        })
        .collect();
    functions.sort_by_key(|function| function.address);
    functions.dedup_by_key(|function| function.address);
    Ok(functions)
}

impl Function<'_> {
    /// Each instruction and its address. An error comes last, since it hides where the next one starts.
    pub fn instructions(
        &self,
        isa: Isa,
        wave_size: u32,
    ) -> impl Iterator<Item = (u64, Result<Instruction, DecodeError>)> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let code = self.code.get(offset..).filter(|code| !code.is_empty())?;
            let (address, decoded) = (self.address.wrapping_add(offset as u64), decode(isa, wave_size, code));
            offset += decoded.as_ref().map_or(code.len(), |instruction| instruction.bytes.into());
            Some((address, decoded))
        })
    }
}
