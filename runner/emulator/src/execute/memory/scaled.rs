//! gfx1250's addresses: signed offsets that may count elements, and flat pointers that name a lane's private memory.

use gfxmatrix_isa::{Format, Instruction, Value};

use super::Space;
use super::routes::{Addresses, Routes};
use crate::execute::operand::{Uniform, vector_register};
use crate::execute::{Lowered, PRIVATE_APERTURE, SHARED_APERTURE, Unsupported};
use crate::lanes::{self, Row, low_bits};
use crate::wave::{SCRATCH_BASE, Wave, row_of};

/// Compilers add the lane's number to the scratch base at this bit.
const LANE_AT: u32 = 52;
/// The bits from here up tell a private address from any other.
const APERTURE_AT: u32 = 58;

/// Waves get different bases, so that a pointer to another wave's memory is not taken for one's own.
pub fn scratch_base(wave_number: u32) -> u64 {
    PRIVATE_APERTURE | (u64::from(wave_number) << 1 | 1) << 32 & low_bits(LANE_AT)
}

pub struct Scaled {
    /// `None` for a flat access.
    space: Option<Space>,
    register: i32,
    /// The bytes that one step of the register counts, unless it holds a whole address.
    scale: Option<i64>,
    base: Uniform,
    offset: u64,
}

impl Scaled {
    /// `None` if the address is the plain sum that other families have.
    pub fn lower(instruction: &Instruction, bytes: usize) -> Lowered<Option<Self>> {
        let [address, _, base, _] = instruction.src;
        let scales = instruction.memory.scales_offset;
        let space = match instruction.format {
            Format::Flat => None,
            Format::Global if base.is_some() && address.is_some() => Some(Space::Global),
            Format::Scratch if scales && address.value != Value::None => Some(Space::Scratch),
            _ => return Ok(None),
        };
        Ok(Some(Self {
            space,
            register: vector_register(instruction, address)?,
            scale: (address.words == 1).then_some(if scales { bytes as i64 } else { 1 }),
            base: Uniform::bits(instruction, base)?,
            offset: i64::from(instruction.immediate) as u64,
        }))
    }

    #[inline(never)]
    pub fn resolve(
        &self,
        wave: &Wave,
        addresses: &mut Addresses,
        routes: &mut Routes,
    ) -> Result<(), Unsupported> {
        let row = |word: i32| wave.rows[row_of(self.register + word, wave.halves)];
        addresses.base = self.base.read(wave).wrapping_add(self.offset);
        (addresses.low[0], addresses.high[0]) = match self.scale {
            Some(scale) => {
                let offsets = row(0).0.map(|count| i64::from(count as i32) * scale);
                (Row(offsets.map(|offset| offset as u32)), Row(offsets.map(|offset| (offset >> 32) as u32)))
            }
            None => (row(0), row(1)),
        };
        if let Some(space) = self.space {
            routes.lanes[space as usize] = wave.exec();
            return Ok(());
        }
        for lane in lanes::each(wave.exec()) {
            let address = addresses.of(lane);
            let space = if address.wrapping_sub(self.offset) & !low_bits(32) == SHARED_APERTURE {
                Space::Lds
            } else if (address ^ PRIVATE_APERTURE) >> APERTURE_AT != 0 {
                Space::Global
            } else {
                let own = wave.pair(SCRATCH_BASE) + ((lane as u64) << LANE_AT);
                i32::try_from(address.wrapping_sub(own) as i64)
                    .map_err(|_| Unsupported("a pointer to another lane's private memory".to_owned()))?;
                Space::Scratch
            };
            routes.lanes[space as usize] |= 1 << lane;
        }
        Ok(())
    }
}
