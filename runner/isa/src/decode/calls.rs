//! Follows a kernel's calls, to find the instructions that it may execute.

use std::collections::{BTreeMap, BTreeSet};

use super::Function;
use crate::{Instruction, Isa, Kernel, Value};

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
    /// Those that it forms from the program counter, or jumps to.
    addresses: Vec<u64>,
    /// It jumps to an address that is none of those.
    uses_pointer: bool,
}

/// A scalar register, or a lane of a vector register to which one was spilled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Scalar(u8),
    Lane(u16, Option<i64>),
}

/// Those that surely hold an address that the function has formed, or its lower half, each with that address if
/// every path gives the same.
type Formed = BTreeMap<Holder, Option<u64>>;

impl Body {
    fn of(function: &Function, caller: &Kernel, isa: Isa) -> Result<Self, String> {
        let (mut body, mut code, mut origin) = (Self::default(), BTreeMap::new(), None);
        for (address, decoded) in function.instructions(isa, caller.descriptor.wave_size()) {
            let instruction = decoded.map_err(|error| format!("cannot be decoded: {error}"))?;
            body.mnemonics.insert(instruction.mnemonic);
            body.mnemonics.extend(instruction.paired.iter().map(|paired| paired.mnemonic));
            let formed = match (instruction.mnemonic, number(instruction.src[1].value)) {
                ("s_getpc_b64" | "s_get_pc_i64", _) => {
                    origin = Some(address.wrapping_add(instruction.bytes.into()));
                    None
                }
                ("s_add_u32" | "s_add_co_u32" | "s_add_nc_u64", Some(offset)) => {
                    origin.take().map(|from| from.wrapping_add_signed(offset))
                }
                _ => None,
            };
            body.addresses.extend(formed.or(relative_goal(address, &instruction)));
            code.insert(address, (instruction, formed));
        }
        Ok(Self { uses_pointer: uses_pointer(&code, function.address), ..body })
    }
}

/// Follows every path from `start`. Each instruction comes with the address that it forms.
fn uses_pointer(code: &BTreeMap<u64, (Instruction, Option<u64>)>, start: u64) -> bool {
    let (mut known, mut due) = (BTreeMap::from([(start, Formed::new())]), BTreeSet::from([start]));
    while let Some(address) = due.pop_first() {
        let Some((instruction, new)) = code.get(&address) else { continue };
        let (name, first, mut formed) =
            (instruction.mnemonic, instruction.src[0].value, known[&address].clone());
        let lane = |register| match register {
            Value::Vgpr(register) => Some(Holder::Lane(register, number(instruction.src[1].value))),
            _ => None,
        };
        let holder = if let Value::Sgpr(it) = first { Some(Holder::Scalar(it)) } else { lane(first) };
        let read = holder.and_then(|it| formed.get(&it).copied());
        let next = address.wrapping_add(instruction.bytes.into());
        let successors = match (name, read) {
            ("s_setpc_b64" | "s_set_pc_i64", None) if first == RETURN_ADDRESS => [None, None],
            // A far branch, or a call at the function's end.
            ("s_setpc_b64" | "s_set_pc_i64", Some(Some(goal))) => [Some(goal), None],
            ("s_setpc_b64" | "s_set_pc_i64", _) | ("s_swappc_b64" | "s_swap_pc_i64", None) => return true,
            ("s_add_pc_i64", _) if number(first).is_none() => return true,
            ("s_endpgm", _) => [None, None],
            ("s_branch" | "s_add_pc_i64", _) => [relative_goal(address, instruction), None],
            _ => [Some(next), relative_goal(address, instruction)],
        };
        let is_copy = matches!(name, "s_mov_b32" | "s_mov_b64" | "v_readlane_b32" | "v_writelane_b32");
        let value = if is_copy { read } else { new.map(Some) };
        let written = match instruction.dst.value {
            Value::Sgpr(first) => {
                Vec::from_iter((first..first.saturating_add(instruction.dst.words)).map(Holder::Scalar))
            }
            register => Vec::from_iter(lane(register).filter(|_| is_copy)),
        };
        formed.retain(|it, _| !written.contains(it));
        formed.extend(written.first().copied().zip(value));
        for successor in successors.into_iter().flatten() {
            let common =
                known.get(&successor).map_or_else(|| formed.clone(), |before| common(before, &formed));
            if known.insert(successor, common.clone()) != Some(common) {
                due.insert(successor);
            }
        }
    }
    false
}

fn relative_goal(address: u64, instruction: &Instruction) -> Option<u64> {
    let is_short = ["s_branch", "s_cbranch", "s_call"].iter().any(|it| instruction.mnemonic.starts_with(it));
    let offset = match instruction.mnemonic {
        "s_add_pc_i64" => number(instruction.src[0].value)?,
        _ => is_short.then(|| 4 * i64::from(instruction.immediate as i16))?,
    };
    Some(address.wrapping_add(instruction.bytes.into()).wrapping_add_signed(offset))
}

fn common(one: &Formed, other: &Formed) -> Formed {
    let shared = |(holder, own): (&Holder, &Option<u64>)| {
        other.get(holder).map(|theirs| (*holder, own.filter(|_| own == theirs)))
    };
    one.iter().filter_map(shared).collect()
}

fn number(value: Value) -> Option<i64> {
    match value {
        Value::InlineInteger(number) => Some(number.into()),
        Value::Literal(number) => Some((number as i32).into()),
        Value::WideLiteral(number) => Some(number as i64),
        _ => None,
    }
}
