//! Pairs of instructions that hardware does not keep apart, so that software must. `docs/hazards.md` lists them.
//!
//! Each instruction is searched once, when it is lowered, for a later one that may come too soon. Only a wave that
//! executes such an instruction is then followed, along the path that it takes.

mod mfma;
mod rules;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Class, CodeObject, Instruction, Isa, decode, functions};

use crate::Error;
use crate::execute::Setting;
use mfma::Mfma;
use rules::Need;

/// RDNA counts only vector instructions, so its searches need another end.
const LONGEST_PATH: u32 = 24;

/// The time since an instruction that others must wait for.
#[derive(Clone, Copy)]
pub struct Timer {
    waited: u32,
    /// No rule asks for more.
    longest: u32,
    /// When the matrix unit can take another product.
    unit_free: u32,
    /// Another product has come since.
    is_behind_product: bool,
    steps: u32,
}

/// An instruction that comes too soon.
pub struct Violation {
    need: Need,
    waited: u32,
}

impl Timer {
    /// `None` if nothing has to wait for `first`.
    pub fn start(first: &Instruction, isa: Isa) -> Option<Self> {
        let longest = rules::longest_wait(first, isa);
        let unit_free = || Mfma::of(first, isa).map_or(0, |product| product.passes - 1);
        (longest > 0).then(|| Self {
            waited: 0,
            longest,
            unit_free: unit_free(),
            is_behind_product: false,
            steps: 0,
        })
    }

    /// Gives the time after `next`, or `None` if nothing can come too soon any more.
    pub fn advance(
        mut self,
        first: &Instruction,
        next: &Instruction,
        isa: Isa,
    ) -> Result<Option<Self>, Violation> {
        // Hand-written kernels count on one product holding up the next.
        let product = Mfma::of(next, isa);
        let issued = if product.is_some() { self.waited.max(self.unit_free) } else { self.waited };
        let waited = if self.is_behind_product { issued } else { self.waited };
        if let Some(need) = rules::need(first, next, isa).filter(|need| need.count > waited) {
            return Err(Violation { need, waited });
        }
        if let Some(product) = product {
            (self.unit_free, self.is_behind_product) = (issued + product.passes, true);
        }
        self.waited = issued + rules::wait_states(first, next, isa);
        self.steps += 1;
        let goes_on =
            self.waited < self.longest && self.steps < LONGEST_PATH && !rules::supersedes(next, first);
        Ok(goes_on.then_some(self))
    }
}

impl Violation {
    /// `place` says where `first` is.
    pub fn describe(&self, first: &Instruction, place: &str, next: &Instruction, isa: Isa) -> String {
        let (Need { count, register }, waited) = (self.need, self.waited);
        let deed = register.map_or("comes".to_owned(), |it| format!("uses {}", rules::name(it, isa)));
        let remedy = match (rules::counts_every_instruction(isa), count) {
            (false, _) => "a vector instruction, such as `v_nop`, must lie between them".to_owned(),
            (true, 1) => "1 wait state must lie between them, and the code has 0".to_owned(),
            (true, _) => format!("{count} wait states must lie between them, and the code has {waited}"),
        };
        format!("`{}` {deed} too soon after `{}` at {place}: {remedy}", next.mnemonic, first.mnemonic)
    }
}

/// An instruction that comes too soon after `first` on some path, and its address. `first` ends at `after`,
/// where `banks` are the register banks in force.
pub fn search(
    first: &Instruction,
    after: u64,
    banks: u8,
    isa: Isa,
    fetch: impl Fn(u64) -> Option<Instruction>,
) -> Option<(u64, Instruction, Violation)> {
    let mut paths = vec![(after, banks, Timer::start(first, isa)?)];
    // Branches could multiply the paths without end.
    for _ in 0..8 * LONGEST_PATH {
        let (pc, banks, timer) = paths.pop()?;
        let Some(mut next) = fetch(pc) else { continue };
        let banks = follow_banks(&mut next, banks);
        let timer = match timer.advance(first, &next, isa) {
            Ok(Some(timer)) => timer,
            Ok(None) => continue,
            Err(violation) => return Some((pc, next, violation)),
        };
        let after = pc.wrapping_add(next.bytes.into());
        if next.opcode.class() == Class::Branch {
            paths.push((after.wrapping_add_signed(4 * i64::from(next.immediate)), banks, timer));
        }
        if !matches!(next.opcode, S_BRANCH | S_ENDPGM | S_SETPC_B64 | S_SWAPPC_B64 | S_CALL_B64 | S_TRAP) {
            paths.push((after, banks, timer));
        }
    }
    None
}

/// Moves an instruction's registers to their banks, and gives the banks of the next one.
fn follow_banks(instruction: &mut Instruction, banks: u8) -> u8 {
    instruction.select_banks(banks);
    if instruction.opcode == S_SET_VGPR_MSB { instruction.immediate as u8 } else { banks }
}

/// Describes each hazard in a code object, whether or not a wave can reach it.
pub fn possible_hazards(code: &[u8]) -> Result<Vec<String>, Error> {
    let object = CodeObject::parse(code)?;
    let Setting { isa, wave_size, .. } = Setting::for_reading(&object)?;
    let fetch = |pc| decode(isa, wave_size, object.code_from(pc)?).ok();
    let mut found = Vec::new();
    for function in functions(code)? {
        let mut banks = 0;
        found.extend(function.instructions(isa, wave_size).filter_map(|(address, first)| {
            let mut first = first.ok()?;
            banks = follow_banks(&mut first, banks);
            let (pc, next, violation) =
                search(&first, address.wrapping_add(first.bytes.into()), banks, isa, fetch)?;
            let message = violation.describe(&first, &format!("{address:#x}"), &next, isa);
            Some(format!("{pc:#x} in `{}`: {message}", function.name))
        }));
    }
    Ok(found)
}
