//! Branches, barriers, waits, cache maintenance and the mode register.

use gfxmatrix_isa::{Generation, Instruction, Value, sgpr};

use super::indexing::INDEX_MODE;
use super::operand::{Uniform, scalar_destination};
use super::{Footprint, Lowered, PRIVATE_APERTURE, SHARED_APERTURE, Setting, Unsupported};
use crate::lanes::low_bits;
use crate::wave::{DISCARD, MODE, SCC, Wave};

/// Hints about timing, and waits on counters that no supported instruction raises.
const WITHOUT_EFFECT: &[&str] = &[
    "ds_nop",
    "s_clause",
    "s_dcache_wb",
    "s_dcache_wb_vol",
    "s_decperflevel",
    "s_delay_alu",
    "s_icache_inv",
    "s_incperflevel",
    "s_inst_prefetch",
    "s_nop",
    "s_prefetch_data",
    "s_prefetch_data_pc_rel",
    "s_prefetch_inst",
    "s_prefetch_inst_pc_rel",
    "s_set_inst_prefetch_distance",
    "s_setprio",
    "s_version",
    "s_wait_alu",
    "s_wait_expcnt",
    "s_wait_samplecnt",
    "s_waitcnt_depctr",
    "s_waitcnt_expcnt",
    "s_wakeup",
    "v_nop",
    "v_pipeflush",
];

const DEBUG_TRAP: i32 = 3;
const DEALLOCATE_VGPRS: i32 = 3;
const GET_REALTIME: i32 = 0x83;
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
    let (mnemonic, immediate) = (instruction.mnemonic, instruction.immediate);
    let next = address + u64::from(instruction.bytes);
    let target = next.wrapping_add_signed(4 * i64::from(immediate));
    let (dst, image_base) = (scalar_destination(instruction.dst), setting.image_base);
    let link = |target| Control::Link { dst, link: image_base + next, target, image_base };
    let source = || Uniform::bits(instruction, instruction.src[0]);
    let mut branch = |register: u8, words: u8, if_zero| {
        footprint.reads.add_scalars(register, words);
        let condition = if words == 2 { Uniform::Pair(register) } else { Uniform::Word(register) };
        Control::Branch { condition, if_zero, target }
    };
    let names_workgroup = instruction.src[0].value == Value::InlineInteger(WORKGROUP_BARRIER as i8);
    Ok(Some(match mnemonic {
        "s_branch" => Control::Branch { condition: Uniform::ZERO, if_zero: true, target },
        "s_cbranch_scc0" | "s_cbranch_scc1" => branch(SCC, 1, mnemonic.ends_with('0')),
        "s_cbranch_vccz" | "s_cbranch_vccnz" => {
            branch(sgpr::VCC, setting.mask_words(), !mnemonic.ends_with("nz"))
        }
        "s_cbranch_execz" | "s_cbranch_execnz" => {
            branch(sgpr::EXEC, setting.mask_words(), !mnemonic.ends_with("nz"))
        }
        "s_getpc_b64" => link(None),
        "s_setpc_b64" | "s_swappc_b64" => link(Some(source()?)),
        "s_call_b64" => link(Some(Uniform::Constant(image_base.wrapping_add(target)))),
        "s_endpgm" => Control::End,
        "s_trap" if immediate == DEBUG_TRAP => Control::Nothing,
        "s_trap" => Control::Trap,
        "v_illegal" | "s_code_end" => Control::Illegal,
        "s_sleep" | "s_sleep_var" => Control::Sleep,
        "s_barrier" => Control::Barrier { signal: true, wait: true },
        "s_barrier_signal" if names_workgroup => Control::Barrier { signal: true, wait: false },
        "s_barrier_wait" if immediate == WORKGROUP_BARRIER => Control::Barrier { signal: false, wait: true },
        "s_sendmsg" if immediate == DEALLOCATE_VGPRS && setting.isa.generation() >= Generation::Gfx11 => {
            Control::Nothing
        }
        "s_memtime" | "s_memrealtime" => Control::Clock { dst, bits: 64 },
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" if immediate == GET_REALTIME => {
            Control::Clock { dst, bits: 32 * u32::from(instruction.dst.words) }
        }
        "s_getreg_b32" | "s_setreg_b32" | "s_setreg_imm32_b32" => hardware_register(instruction, setting)?,
        "s_round_mode" => set_mode(Uniform::Constant(immediate as u64), 0, 4),
        "s_denorm_mode" => set_mode(Uniform::Constant(immediate as u64), 4, 4),
        "s_set_gpr_idx_on" => {
            footprint.writes.add_scalars(sgpr::M0, 1);
            Control::StartIndexing { index: source()?, operands: immediate as u32 & 15 }
        }
        "v_permlane64_b32" if setting.wave_size == 32 => Control::Nothing,
        "s_set_gpr_idx_off" => set_mode(Uniform::ZERO, INDEX_MODE.trailing_zeros(), 1),
        _ if WITHOUT_EFFECT.contains(&mnemonic) => Control::Nothing,
        _ => {
            let wait = wait(instruction, setting.isa.generation()).map(Control::Wait);
            return Ok(wait.or_else(|| maintenance(instruction).map(Control::Maintain)));
        }
    }))
}

fn set_mode(source: Uniform, low: u32, bits: u32) -> Control {
    Control::MoveField {
        source,
        source_low: 0,
        dst: MODE,
        dst_low: low,
        mask: low_bits(bits) as u32,
        keeps_the_rest: true,
    }
}

fn hardware_register(instruction: &Instruction, setting: &Setting) -> Lowered<Control> {
    let field = instruction.immediate as u32;
    let (number, low, bits) = (field & 63, field >> 6 & 31, (field >> 11 & 31) + 1);
    let (dst, generation) = (scalar_destination(instruction.dst), setting.isa.generation());
    let mask = low_bits(bits) as u32;
    let get =
        |source| Control::MoveField { source, source_low: low, dst, dst_low: 0, mask, keeps_the_rest: false };
    Ok(match (number, instruction.dst.is_some()) {
        (1, true) => get(Uniform::Word(MODE)),
        (1, false) => set_mode(Uniform::bits(instruction, instruction.src[0])?, low, bits),
        (15, true) if generation < Generation::Gfx12 => {
            get(Uniform::Constant(SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48))
        }
        // The scratch base. Each wave's private memory is found without it.
        (20 | 21, false) if generation == Generation::Gfx10 => Control::Nothing,
        (29, true) if generation >= Generation::Gfx10 && low == 0 => Control::Clock { dst, bits },
        (30, true) if generation == Generation::Gfx12 => get(Uniform::ZERO),
        _ => return Err(Unsupported::form(instruction, &format!("hardware register {number}"))),
    })
}

fn wait(instruction: &Instruction, generation: Generation) -> Option<Wait> {
    let field = |low: u32, bits: u32| Some(instruction.immediate as u32 >> low & low_bits(bits) as u32);
    let (none, count, upper) = (Wait::default(), field(0, 6), field(8, 6));
    Some(match (instruction.mnemonic, generation) {
        ("s_waitcnt", Generation::Gfx9 | Generation::Gfx10) => {
            let loads = Some(field(0, 4)? | field(14, 2)? << 4);
            let (stores, lds) =
                if generation == Generation::Gfx9 { (loads, field(8, 4)) } else { (None, upper) };
            Wait { loads, stores, lds, scalar: lds, ..none }
        }
        ("s_waitcnt", _) => Wait { loads: field(10, 6), lds: field(4, 6), scalar: field(4, 6), ..none },
        ("s_waitcnt_vmcnt" | "s_wait_loadcnt", _) => Wait { loads: count, ..none },
        ("s_waitcnt_vscnt" | "s_wait_storecnt", _) => Wait { stores: count, ..none },
        ("s_waitcnt_lgkmcnt", _) => Wait { lds: count, scalar: count, ..none },
        ("s_wait_dscnt", _) => Wait { lds: count, ..none },
        ("s_wait_bvhcnt", _) => Wait { rays: count, ..none },
        ("s_wait_kmcnt", _) => Wait { scalar: count, ..none },
        ("s_wait_loadcnt_dscnt", _) => Wait { loads: upper, lds: count, ..none },
        ("s_wait_storecnt_dscnt", _) => Wait { stores: upper, lds: count, ..none },
        ("s_wait_idle", _) => {
            Wait { loads: Some(0), stores: Some(0), lds: Some(0), scalar: Some(0), rays: Some(0) }
        }
        _ => return None,
    })
}

fn maintenance(instruction: &Instruction) -> Option<Maintenance> {
    let (none, bits) = (Maintenance::default(), instruction.memory.cache);
    Some(match instruction.mnemonic {
        "s_dcache_inv" | "s_dcache_inv_vol" => Maintenance { invalidates_scalar: true, ..none },
        "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_gl0_inv" => {
            Maintenance { invalidates_near: true, ..none }
        }
        "buffer_gl1_inv" | "s_gl1_inv" | "buffer_invl2" => Maintenance { invalidates_far: true, ..none },
        "buffer_inv" => Maintenance { invalidates_near: bits.scc, invalidates_far: bits.scc, ..none },
        "buffer_wbl2" | "global_wb" => Maintenance { writes_back: bits.scc, ..none },
        "global_inv" | "global_wbinv" => Maintenance { invalidates_near: bits.scope > 0, ..none },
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
            Self::Clock { dst, bits } => {
                wave.set_scalar(dst, (clock & low_bits(bits)) as u32);
                wave.set_scalar(if bits > 32 { dst + 1 } else { DISCARD }, (clock >> 32) as u32);
            }
            _ => {}
        }
    }
}
