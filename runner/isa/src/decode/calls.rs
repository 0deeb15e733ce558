//! Follows a kernel's calls, to find the instructions that it may execute.

use std::collections::{BTreeMap, BTreeSet};

use super::Function;
use crate::{Isa, Kernel, Value};

const RETURN_ADDRESS: Value = Value::Sgpr(30);

#[derive(Default)]
pub struct Mnemonics {
    /// Those of a kernel, and of every function whose address it forms.
    pub held: BTreeSet<&'static str>,
    /// Those of all other functions, if it calls through a pointer.
    pub possible: BTreeSet<&'static str>,
}

impl Mnemonics {
    /// `functions` go by their addresses. The error completes a sentence that starts with the kernel's name.
    pub fn of(
        functions: &BTreeMap<u64, Function>,
        kernels: &[Kernel],
        kernel: &Kernel,
        isa: Isa,
    ) -> Result<Self, String> {
        let (mut mnemonics, mut seen, mut uses_pointer) =
            (Self::default(), BTreeSet::from([kernel.entry]), false);
        let mut pending = vec![functions.get(&kernel.entry).ok_or("has no symbol that marks its code")?];
        while let Some(function) = pending.pop() {
            let body = Body::of(function, kernel, isa)?;
            pending.extend(
                body.addresses.iter().filter(|it| seen.insert(**it)).filter_map(|it| functions.get(it)),
            );
            mnemonics.held.extend(body.mnemonics);
            uses_pointer |= body.uses_pointer;
        }
        if uses_pointer {
            seen.extend(kernels.iter().map(|kernel| kernel.entry));
            for function in functions.values().filter(|function| !seen.contains(&function.address)) {
                mnemonics.possible.extend(Body::of(function, kernel, isa)?.mnemonics);
            }
        }
        Ok(mnemonics)
    }
}

#[derive(Default)]
struct Body {
    mnemonics: BTreeSet<&'static str>,
    /// Those that it forms from the program counter.
    addresses: Vec<u64>,
    /// It jumps to an address that is none of those.
    uses_pointer: bool,
}

impl Body {
    fn of(function: &Function, caller: &Kernel, isa: Isa) -> Result<Self, String> {
        // `formed` has the scalar registers that hold such an address, or its lower half.
        let (mut body, mut origin, mut formed) = (Self::default(), None, BTreeSet::new());
        for (address, decoded) in function.instructions(isa, caller.descriptor.wave_size()) {
            let instruction = decoded.map_err(|error| format!("cannot be decoded: {error}"))?;
            body.mnemonics.insert(instruction.mnemonic);
            body.mnemonics.extend(instruction.paired.iter().map(|paired| paired.mnemonic));
            let (first, name) = (instruction.src[0].value, instruction.mnemonic);
            let is_formed = matches!(first, Value::Sgpr(number) if formed.contains(&number));
            let offset = match instruction.src[1].value {
                Value::Literal(offset) => Some(i64::from(offset as i32)),
                Value::WideLiteral(offset) => Some(offset as i64),
                _ => None,
            };
            let forms = match name {
                "s_getpc_b64" | "s_get_pc_i64" => {
                    origin = Some(address + u64::from(instruction.bytes));
                    false
                }
                "s_add_u32" | "s_add_co_u32" | "s_add_nc_u64"
                    if let Some((from, offset)) = origin.zip(offset) =>
                {
                    body.addresses.push(from.wrapping_add_signed(offset));
                    origin = None;
                    true
                }
                "s_mov_b32" | "s_mov_b64" => is_formed,
                // Compilers spill scalar registers into lanes.
                "v_readlane_b32" => !body.addresses.is_empty(),
                "s_swappc_b64" | "s_swap_pc_i64" | "s_setpc_b64" | "s_set_pc_i64" => {
                    let returns = name.starts_with("s_set") && first == RETURN_ADDRESS;
                    body.uses_pointer |= !is_formed && !returns;
                    false
                }
                _ => false,
            };
            if let Value::Sgpr(written) = instruction.dst.value {
                formed.retain(|it| !(written..written.saturating_add(instruction.dst.words)).contains(it));
                formed.extend(forms.then_some(written));
            }
        }
        Ok(body)
    }
}
