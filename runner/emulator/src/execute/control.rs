//! Branches, barriers, waits, cache maintenance and the mode register.

mod branch_stack;
pub mod hardware_registers;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Capabilities, DEVICE_SCOPE, Instruction, Opcode, Value, sgpr};

use super::indexing::{BANKS, INDEX_MODE, SKIP_MODE, banks_to_mode};
use super::operand::{Uniform, scalar_destination};
use super::{Footprint, Lowered, Setting};
use crate::lanes::low_bits;
use crate::semantics::Type;
use crate::wave::{DISCARD, MODE, SCC, WAVE_NUMBER, Wave};
use hardware_registers::{get_field, set_field, set_mode_bits};

/// Hints about timing, waits on counters that no supported instruction raises, tokens for a tracer, and
/// branches that only a debugger enables.
const WITHOUT_EFFECT: &[Opcode] = &[
    DS_NOP,
    S_ATC_PROBE,
    S_ATC_PROBE_BUFFER,
    S_BUFFER_PREFETCH_DATA,
    PREFETCH_B8,
    S_CBRANCH_CDBGSYS,
    S_CBRANCH_CDBGSYS_AND_USER,
    S_CBRANCH_CDBGSYS_OR_USER,
    S_CBRANCH_CDBGUSER,
    S_CLAUSE,
    // Scalar stores reach memory at once, so no line is left to discard or to write back.
    S_DCACHE_DISCARD,
    S_DCACHE_DISCARD_X2,
    S_DCACHE_WB,
    S_DCACHE_WB_VOL,
    S_DECPERFLEVEL,
    S_DELAY_ALU,
    S_ICACHE_INV,
    S_INCPERFLEVEL,
    S_INST_PREFETCH,
    S_NOP,
    S_PREFETCH_DATA,
    S_PREFETCH_DATA_PC_REL,
    S_PREFETCH_INST,
    S_PREFETCH_INST_PC_REL,
    S_SET_INST_PREFETCH_DISTANCE,
    S_SETPRIO,
    S_SETPRIO_INC_WG,
    S_TTRACEDATA,
    S_TTRACEDATA_IMM,
    S_VERSION,
    S_WAIT_ALU,
    S_WAIT_EXPCNT,
    S_WAIT_XCNT,
    S_WAITCNT_DEPCTR,
    S_WAITCNT_EXPCNT,
    S_WAKEUP,
    S_WAKEUP_BARRIER,
    V_NOP,
    V_PIPEFLUSH,
];

const DEBUG_TRAP: i32 = 3;
const DEALLOCATE_VGPRS: i32 = 3;
const WORKGROUP_BARRIER: i32 = -1;

#[derive(Clone, Copy)]
pub enum Control {
    Nothing,
    /// Taken if `condition` is zero, or unless it is.
    Branch {
        condition: Uniform,
        if_zero: bool,
        target: u64,
    },
    /// Saves `link`, then jumps if there is a target. Both are device addresses.
    Link {
        dst: u8,
        link: u64,
        target: Option<Uniform>,
        image_base: u64,
    },
    /// Copies a bit field between scalar registers. Each `low` is the field's lowest bit.
    MoveField {
        source: Uniform,
        source_low: u32,
        dst: u8,
        dst_low: u32,
        mask: u32,
        keeps_the_rest: bool,
    },
    StartIndexing {
        index: Uniform,
        operands: u32,
    },
    /// One bit of `bits` says whether vector instructions are skipped from now on.
    SetSkipping {
        bits: Uniform,
        bit: Uniform,
    },
    Fork {
        condition: Uniform,
        target: Uniform,
        image_base: u64,
    },
    Join {
        depth: Uniform,
        image_base: u64,
    },
    Clock {
        dst: u8,
        bits: u32,
    },
    Wait(Wait),
    Maintain(Maintenance),
    Barrier {
        signal: bool,
        wait: bool,
    },
    Sleep,
    Trap,
    Illegal,
    End,
}

/// How many operations of each kind may still be outstanding.
#[derive(Clone, Copy, Default)]
pub struct Wait {
    pub loads: Option<u32>,
    pub stores: Option<u32>,
    pub lds: Option<u32>,
    pub scalar: Option<u32>,
    pub rays: Option<u32>,
    pub samples: Option<u32>,
    /// gfx1250's copies between global memory and LDS.
    pub copies: Option<u32>,
    pub tensors: Option<u32>,
}

/// The near cache belongs to a compute unit. The far one is shared by some, but not all, of them.
#[derive(Clone, Copy, Default)]
pub struct Maintenance {
    pub invalidates_scalar: bool,
    pub invalidates_near: bool,
    pub invalidates_far: bool,
    pub writes_back: bool,
}

pub fn lower(
    instruction: &Instruction,
    address: u64,
    setting: &Setting,
    footprint: &mut Footprint,
) -> Lowered<Option<Control>> {
    let (opcode, immediate) = (instruction.opcode, instruction.immediate);
    let next = address + u64::from(instruction.bytes);
    let target = next.wrapping_add_signed(4 * i64::from(immediate));
    let (dst, image_base) = (scalar_destination(instruction.dst), setting.image_base);
    let link = |target| Control::Link { dst, link: image_base.wrapping_add(next), target, image_base };
    let source = || Uniform::bits(instruction, instruction.src[0]);
    let mut branch = |register: u8, words: u8, if_zero| {
        footprint.reads.add_scalars(register, words);
        let condition = if words == 2 { Uniform::Pair(register) } else { Uniform::Word(register) };
        Control::Branch { condition, if_zero, target }
    };
    let names_workgroup = instruction.src[0].value == Value::InlineInteger(WORKGROUP_BARRIER as i8);
    Ok(Some(match opcode {
        S_BRANCH => Control::Branch { condition: Uniform::ZERO, if_zero: true, target },
        S_CBRANCH_SCC0 | S_CBRANCH_SCC1 => branch(SCC, 1, opcode == S_CBRANCH_SCC0),
        S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ => branch(sgpr::VCC, setting.mask_words(), opcode == S_CBRANCH_VCCZ),
        S_CBRANCH_EXECZ | S_CBRANCH_EXECNZ => {
            branch(sgpr::EXEC, setting.mask_words(), opcode == S_CBRANCH_EXECZ)
        }
        S_GETPC_B64 => link(None),
        S_SETPC_B64 | S_SWAPPC_B64 => link(Some(source()?)),
        S_CALL_B64 => link(Some(Uniform::Constant(image_base.wrapping_add(target)))),
        S_ADD_PC_I64 => match Uniform::lower(instruction, instruction.src[0], Type::I64)? {
            Uniform::Constant(offset) => {
                Control::Branch { condition: Uniform::ZERO, if_zero: true, target: next.wrapping_add(offset) }
            }
            offset => Control::Link { dst, link: 0, target: Some(offset), image_base: next.wrapping_neg() },
        },
        S_ENDPGM => Control::End,
        S_TRAP if immediate == DEBUG_TRAP => Control::Nothing,
        S_TRAP => Control::Trap,
        V_ILLEGAL | S_CODE_END => Control::Illegal,
        S_SLEEP | S_SLEEP_VAR | S_MONITOR_SLEEP => Control::Sleep,
        S_BARRIER => Control::Barrier { signal: true, wait: true },
        S_BARRIER_SIGNAL if names_workgroup => Control::Barrier { signal: true, wait: false },
        S_BARRIER_WAIT if immediate == WORKGROUP_BARRIER => Control::Barrier { signal: false, wait: true },
        S_SENDMSG if immediate == DEALLOCATE_VGPRS && setting.has().deallocation_message => Control::Nothing,
        S_MEMTIME | S_MEMREALTIME | S_GET_SHADER_CYCLES_U64 => Control::Clock { dst, bits: 64 },
        // No register shows the exceptions.
        V_CLREXCP => Control::Nothing,
        S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 => hardware_registers::lower_query(instruction, setting)?,
        S_GETREG_B32 | S_SETREG_B32 | S_SETREG_IMM32_B32 => hardware_registers::lower(instruction, setting)?,
        S_GET_WAVEID_IN_WORKGROUP => get_field(Uniform::Word(WAVE_NUMBER), 0, 32, dst),
        S_SET_VGPR_MSB => set_mode_bits(banks_to_mode(immediate as u8), BANKS),
        S_ROUND_MODE => set_field(MODE, 0, 4, Uniform::Constant(immediate as u64)),
        S_DENORM_MODE => set_field(MODE, 4, 4, Uniform::Constant(immediate as u64)),
        S_SETVSKIP => {
            Control::SetSkipping { bits: source()?, bit: Uniform::bits(instruction, instruction.src[1])? }
        }
        S_CBRANCH_I_FORK | S_CBRANCH_G_FORK | S_CBRANCH_JOIN => {
            footprint.reads.add_scalars(sgpr::EXEC, 2);
            footprint.writes.add_scalars(sgpr::EXEC, 2);
            let target = match opcode {
                S_CBRANCH_JOIN => return Ok(Some(Control::Join { depth: source()?, image_base })),
                S_CBRANCH_I_FORK => Uniform::Constant(image_base.wrapping_add(target)),
                _ => Uniform::bits(instruction, instruction.src[1])?,
            };
            Control::Fork { condition: source()?, target, image_base }
        }
        S_SET_GPR_IDX_IDX => {
            footprint.writes.add_scalars(sgpr::M0, 1);
            set_field(sgpr::M0, 0, 8, source()?)
        }
        S_SET_GPR_IDX_MODE => set_field(sgpr::M0, 12, 4, Uniform::Constant(immediate as u64)),
        S_SET_GPR_IDX_ON => {
            footprint.writes.add_scalars(sgpr::M0, 1);
            Control::StartIndexing { index: source()?, operands: immediate as u32 & 15 }
        }
        V_PERMLANE64_B32 if setting.wave_size == 32 => Control::Nothing,
        S_SET_GPR_IDX_OFF => set_field(MODE, INDEX_MODE.trailing_zeros(), 1, Uniform::ZERO),
        _ if WITHOUT_EFFECT.contains(&opcode) => Control::Nothing,
        _ => {
            let wait = wait(instruction, setting.has()).map(Control::Wait);
            return Ok(wait.or_else(|| maintenance(instruction).map(Control::Maintain)));
        }
    }))
}

fn wait(instruction: &Instruction, has: &Capabilities) -> Option<Wait> {
    let field = |low: u32, bits: u32| Some(instruction.immediate as u32 >> low & low_bits(bits) as u32);
    let (none, count, upper) = (Wait::default(), field(0, 6), field(8, 6));
    let joined = |parts: &[(u32, u32)]| {
        parts.iter().try_rfold(0, |high, &(low, bits)| Some(high << bits | field(low, bits)?))
    };
    Some(match instruction.opcode {
        S_WAITCNT => {
            let (loads, lds) = (joined(has.vmcnt_fields), joined(has.lgkmcnt_fields));
            Wait { loads, stores: loads.filter(|_| !has.store_counter), lds, scalar: lds, ..none }
        }
        S_WAITCNT_VMCNT | S_WAIT_LOADCNT => Wait { loads: count, ..none },
        S_WAITCNT_VSCNT | S_WAIT_STORECNT => Wait { stores: count, ..none },
        S_WAITCNT_LGKMCNT => Wait { lds: count, scalar: count, ..none },
        S_WAIT_DSCNT => Wait { lds: count, ..none },
        S_WAIT_SAMPLECNT => Wait { samples: count, ..none },
        S_WAIT_BVHCNT => Wait { rays: count, ..none },
        S_WAIT_ASYNCCNT => Wait { copies: count, ..none },
        S_WAIT_TENSORCNT => Wait { tensors: count, ..none },
        S_WAIT_KMCNT => Wait { scalar: count, ..none },
        S_WAIT_LOADCNT_DSCNT => Wait { loads: upper, lds: count, ..none },
        S_WAIT_STORECNT_DSCNT => Wait { stores: upper, lds: count, ..none },
        S_WAIT_IDLE => {
            let all = Some(0);
            Wait {
                loads: all,
                stores: all,
                lds: all,
                scalar: all,
                rays: all,
                samples: all,
                copies: all,
                tensors: all,
            }
        }
        _ => return None,
    })
}

fn maintenance(instruction: &Instruction) -> Option<Maintenance> {
    let (none, bits) = (Maintenance::default(), instruction.memory.cache);
    Some(match instruction.opcode {
        S_DCACHE_INV | S_DCACHE_INV_VOL => Maintenance { invalidates_scalar: true, ..none },
        BUFFER_WBINVL1 | BUFFER_WBINVL1_VOL | BUFFER_GL0_INV => {
            Maintenance { invalidates_near: true, ..none }
        }
        BUFFER_GL1_INV | S_GL1_INV | BUFFER_INVL2 => Maintenance { invalidates_far: true, ..none },
        BUFFER_INV => Maintenance { invalidates_near: bits.scc, invalidates_far: bits.scc, ..none },
        BUFFER_WBL2 => Maintenance { writes_back: bits.scc, ..none },
        GLOBAL_INV | GLOBAL_WB | GLOBAL_WBINV => {
            let (invalidates, reaches_far) = (instruction.opcode != GLOBAL_WB, bits.scope >= DEVICE_SCOPE);
            Maintenance {
                invalidates_near: invalidates && bits.scope > 0,
                invalidates_far: invalidates && reaches_far,
                writes_back: instruction.opcode != GLOBAL_INV && reaches_far,
                ..none
            }
        }
        _ => return None,
    })
}

impl Control {
    /// Does the part that concerns only this wave's registers. `clock` counts instructions.
    #[inline(always)]
    pub fn run(self, wave: &mut Wave, clock: u64) {
        match self {
            Self::Branch { condition, if_zero, target } if (condition.read(wave) == 0) == if_zero => {
                wave.pc = target
            }
            Self::Link { dst, link, target, image_base } => {
                if let Some(target) = target {
                    wave.pc = target.read(wave).wrapping_sub(image_base);
                }
                wave.set_pair(dst, link);
            }
            Self::MoveField { source, source_low, dst, dst_low, mask, keeps_the_rest } => {
                let rest = if keeps_the_rest { wave.scalar(dst) & !(mask << dst_low) } else { 0 };
                wave.set_scalar(dst, rest | (source.read(wave) as u32 >> source_low & mask) << dst_low);
            }
            Self::StartIndexing { index, operands } => {
                let m0 = wave.scalar(sgpr::M0) & !0xf0ff | operands << 12 | index.read(wave) as u32 & 0xff;
                wave.set_scalar(sgpr::M0, m0);
                wave.set_scalar(MODE, wave.scalar(MODE) | INDEX_MODE);
            }
            Self::SetSkipping { bits, bit } => {
                let skips = bits.read(wave) as u32 >> (bit.read(wave) % 32) & 1;
                wave.set_scalar(MODE, wave.scalar(MODE) & !SKIP_MODE | (skips * SKIP_MODE));
            }
            Self::Fork { condition, target, image_base } => {
                branch_stack::fork(wave, condition.read(wave), target.read(wave), image_base)
            }
            Self::Join { depth, image_base } => branch_stack::join(wave, depth.read(wave) as u32, image_base),
            Self::Clock { dst, bits } => {
                wave.set_scalar(dst, (clock & low_bits(bits)) as u32);
                wave.set_scalar(if bits > 32 { dst + 1 } else { DISCARD }, (clock >> 32) as u32);
            }
            _ => {}
        }
    }
}
