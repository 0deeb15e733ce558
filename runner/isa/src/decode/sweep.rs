//! Decodes a whole code object, function by function.

use std::collections::HashSet;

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
/// One whose symbol has no size, as is usual in assembly, lasts until the next.
pub fn functions(file: &[u8]) -> Result<Vec<Function<'_>>, CodeObjectError> {
    let elf = Elf::parse(file)?;
    let all = || elf.symbols().chain(elf.dynamic_symbols());
    let kernels: HashSet<_> = all().filter_map(|symbol| symbol.name().ok()?.strip_suffix(".kd")).collect();
    let mut symbols: Vec<_> = all()
        .filter(|it| it.kind() == SymbolKind::Text || it.name().is_ok_and(|name| kernels.contains(name)))
        .filter(|symbol| symbol.section_index().is_some())
        .collect();
    symbols.sort_by_key(|symbol| (symbol.address(), symbol.size() == 0));
    symbols.dedup_by_key(|symbol| symbol.address());
    let functions = symbols.iter().enumerate().filter_map(|(index, symbol)| {
        let (section, address) = (elf.section_by_index(symbol.section_index()?).ok()?, symbol.address());
        let range = |bytes| section.data_range(address, bytes).ok()?;
        let code = match symbol.size() {
            0 => {
                let next = symbols.get(index + 1).map_or(u64::MAX, |next| next.address());
                let end = next.min(section.address().checked_add(section.size())?);
                without_padding(range(end.checked_sub(address)?)?)
            }
            bytes => range(bytes)?,
        };
        Some(Function { name: symbol.name().ok()?, address, code })
    });
    Ok(functions.collect())
}

/// Linkers fill the gaps between their inputs with zeros.
fn without_padding(mut code: &[u8]) -> &[u8] {
    while let Some(shorter) = code.strip_suffix(&[0; 4]) {
        code = shorter;
    }
    code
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
