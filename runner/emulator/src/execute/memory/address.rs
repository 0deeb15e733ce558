//! Works out each lane's address, and which address space it falls in.

use gfxmatrix_isa::{BufferLayout, Capabilities, Form, Format, Instruction, Operand, Value, sgpr};

use super::Space;
use super::descriptor::{Descriptor, Element};
use super::routes::{Addresses, Range, Routes};
use super::scaled::Scaled;
use crate::execute::operand::{Uniform, Words, scalar_destination};
use crate::execute::{Lowered, PRIVATE_APERTURE, SHARED_APERTURE, Unsupported};
use crate::lanes::{self, ROW_LANES, Row, low_bits};
use crate::wave::{Wave, row_of};

pub enum Addressing {
    /// A sum of a vector part, a scalar part and a constant. No space means flat: the sum picks it.
    Sum {
        space: Option<Space>,
        vector: VectorPart,
        base: Uniform,
        offset: u64,
    },
    /// Each lane is a word past the one before. Only `base_bits` of the base count.
    ByLane {
        space: Space,
        base: Uniform,
        base_bits: u32,
        offset: u64,
    },
    Buffer(Buffer),
    Scalar {
        base: ScalarBase,
        scalar_offset: Uniform,
        offset: u64,
        scale: u64,
        /// One for an atomic of any size.
        words: u32,
    },
    Scaled(Scaled),
}

#[derive(Clone, Copy)]
pub enum ScalarBase {
    Address(Uniform),
    Descriptor(u8, BufferLayout),
}

#[derive(Clone, Copy)]
pub struct Buffer {
    index: Option<i32>,
    vector: VectorPart,
    descriptor: u8,
    pub layout: BufferLayout,
    is_formatted: bool,
    scalar_offset: Uniform,
    offset: u64,
}

#[derive(Clone, Copy)]
pub struct VectorPart {
    pub register: i32,
    pub words: u8,
}

/// An address that is the sum of a lane's own part and one for the whole wave.
#[derive(Clone, Copy)]
pub struct Linear {
    /// A flat address counts as global.
    pub space: Space,
    pub vector: VectorPart,
    /// Of a scalar access.
    pub words: usize,
    base: Words,
    scalar_offset: Words,
    offset: u64,
    buffer: Option<(u8, BufferLayout)>,
}

impl Linear {
    /// The wave's part, and where the range of its descriptor ends. `None` if that is not linear.
    #[inline(always)]
    pub fn base(&self, wave: &Wave) -> Option<(u64, u64)> {
        let Some((register, layout)) = self.buffer else {
            return Some((self.base.read(wave).wrapping_add(self.offset), u64::MAX));
        };
        let descriptor = Descriptor::read(wave, register, layout);
        let (start, origin) = start_of(&descriptor, u64::from(self.scalar_offset.read(wave) as u32));
        let end = descriptor.room(origin).map_or(u64::MAX, |room| start + room);
        (!descriptor.is_scratch() && descriptor.is_linear()).then_some((start.wrapping_add(self.offset), end))
    }

    /// What the wave's part is the sum of, unless it has a descriptor.
    pub fn terms(&self) -> Option<([Words; 2], u64)> {
        self.buffer.is_none().then_some(([self.base, self.scalar_offset], self.offset))
    }

    /// As `base`, for an access to scratch. `None` if its descriptor is of another kind.
    #[inline(always)]
    pub fn scratch_base(&self, wave: &Wave) -> Option<u64> {
        let Some((register, layout)) = self.buffer else { return Some(self.base(wave)?.0) };
        let descriptor = Descriptor::read(wave, register, layout);
        let (start, _) = start_of(&descriptor, u64::from(self.scalar_offset.read(wave) as u32));
        descriptor.is_scratch().then(|| within_lane(start, wave).wrapping_add(self.offset))
    }

    #[inline(always)]
    pub fn scalar_address(&self, wave: &Wave) -> u64 {
        self.base.read(wave).wrapping_add(self.scalar_offset.read(wave)).wrapping_add(self.offset) & !3
    }
}

#[inline(always)]
fn start_of(descriptor: &Descriptor, scalar_offset: u64) -> (u64, Element) {
    (descriptor.base() + scalar_offset, Element { index: None, lane: 0, offset: 0, scalar_offset })
}

/// In scratch, the scalar parts count bytes of the whole wave, and the lanes interleave within them.
#[inline(always)]
fn within_lane(start: u64, wave: &Wave) -> u64 {
    u64::from(start as u32) >> wave.size().trailing_zeros()
}

impl Addressing {
    pub fn linear(&self) -> Option<Linear> {
        let (zero, vector) = (Uniform::ZERO.words(), VectorPart::of(Operand::NONE));
        let plain = Linear {
            space: Space::Global,
            vector,
            words: 0,
            base: zero,
            scalar_offset: zero,
            offset: 0,
            buffer: None,
        };
        Some(match *self {
            Self::Sum { space, vector, base, offset } => {
                Linear { space: space.unwrap_or(Space::Global), vector, base: base.words(), offset, ..plain }
            }
            Self::Buffer(Buffer {
                index: None, vector, descriptor, layout, scalar_offset, offset, ..
            }) => Linear {
                vector,
                scalar_offset: scalar_offset.words(),
                offset,
                buffer: Some((descriptor, layout)),
                ..plain
            },
            Self::Scalar { base: ScalarBase::Address(base), scalar_offset, offset, scale: 1, words } => {
                Linear {
                    words: words as usize,
                    base: base.words(),
                    scalar_offset: scalar_offset.words(),
                    offset,
                    ..plain
                }
            }
            _ => return None,
        })
    }

    pub fn lower(instruction: &Instruction, has: &Capabilities, bytes: usize) -> Lowered<Self> {
        if has.scaled_offsets
            && let Some(scaled) = Scaled::lower(instruction, bytes)?
        {
            return Ok(Self::Scaled(scaled));
        }
        let [address, data, base, _] = instruction.src;
        let vector = VectorPart::of(address);
        let offset = i64::from(instruction.immediate) as u64;
        let uniform = |operand| Uniform::bits(instruction, operand);
        Ok(match instruction.format {
            Format::Lds if instruction.form == Form::ByLane => {
                let (base, base_bits) = (Uniform::Word(sgpr::M0), has.lds_address_bits);
                Self::ByLane { space: Space::Lds, base, base_bits, offset: 0 }
            }
            Format::Global if instruction.form == Form::ByLane => {
                Self::ByLane { space: Space::Global, base: uniform(base)?, base_bits: 64, offset }
            }
            Format::Lds => Self::Sum { space: Some(Space::Lds), vector, base: Uniform::ZERO, offset: 0 },
            Format::Global => Self::Sum { space: Some(Space::Global), vector, base: uniform(base)?, offset },
            Format::Scratch => {
                Self::Sum { space: Some(Space::Scratch), vector, base: uniform(base)?, offset }
            }
            Format::Buffer => Self::Buffer(Buffer::lower(instruction, has, false)?),
            Format::ScalarMemory => Self::Scalar {
                base: match instruction.form {
                    Form::ScalarBuffer => {
                        ScalarBase::Descriptor(scalar_destination(address), has.buffer_layout)
                    }
                    _ => ScalarBase::Address(uniform(address)?),
                },
                scalar_offset: uniform(base)?,
                offset,
                scale: if instruction.memory.scales_offset { bytes as u64 } else { 1 },
                words: if instruction.opcode.is_atomic() {
                    1
                } else {
                    data.words.max(instruction.dst.words).into()
                },
            },
            _ => Self::Sum { space: None, vector, base: Uniform::ZERO, offset },
        })
    }

    #[inline(always)]
    pub fn resolve(
        &self,
        wave: &Wave,
        addresses: &mut Addresses,
        bytes: usize,
    ) -> Result<Routes, Unsupported> {
        let mut routes = Routes::default();
        match *self {
            Self::Sum { space, vector, base, offset } => {
                vector.add_to(wave, base.read(wave).wrapping_add(offset), addresses);
                match space {
                    Some(space) => routes.lanes[space as usize] = wave.exec(),
                    None => route_flat(wave.exec(), addresses, offset, &mut routes),
                }
            }
            Self::ByLane { space, base, base_bits, offset } => {
                step_by_words(addresses, (base.read(wave) & low_bits(base_bits)).wrapping_add(offset));
                routes.lanes[space as usize] = wave.exec();
            }
            Self::Buffer(ref buffer) => buffer.resolve(wave, addresses, bytes, &mut routes)?,
            Self::Scaled(ref scaled) => scaled.resolve(wave, addresses, &mut routes)?,
            Self::Scalar { base, scalar_offset, offset, scale, words } => {
                let base = match base {
                    ScalarBase::Address(address) => address.read(wave),
                    ScalarBase::Descriptor(register, layout) => {
                        let descriptor = Descriptor::read(wave, register, layout);
                        routes.range = Range::End(descriptor.scalar_end());
                        descriptor.base()
                    }
                };
                let start = base.wrapping_add(scalar_offset.read(wave) * scale).wrapping_add(offset);
                step_by_words(addresses, start & !(bytes.min(4) as u64 - 1));
                routes.lanes[Space::Global as usize] = low_bits(words);
            }
        }
        Ok(routes)
    }
}

#[inline(always)]
fn step_by_words(addresses: &mut Addresses, start: u64) {
    addresses.low = [0, ROW_LANES].map(|first| Row(std::array::from_fn(|lane| 4 * (first + lane) as u32)));
    (addresses.high, addresses.base) = ([Row::ZERO; 2], start);
}

impl Buffer {
    pub fn lower(instruction: &Instruction, has: &Capabilities, is_formatted: bool) -> Lowered<Self> {
        let [address, _, descriptor, scalar_offset] = instruction.src;
        let (VectorPart { register, words }, has_index) =
            (VectorPart::of(address), instruction.memory.has_index);
        Ok(Self {
            index: has_index.then_some(register),
            vector: VectorPart {
                register: register + i32::from(has_index),
                words: words - u8::from(has_index),
            },
            descriptor: scalar_destination(descriptor),
            layout: has.buffer_layout,
            is_formatted,
            scalar_offset: Uniform::bits(instruction, scalar_offset)?,
            offset: i64::from(instruction.immediate) as u64,
        })
    }

    #[inline(always)]
    pub fn descriptor(&self, wave: &Wave) -> Descriptor {
        Descriptor::read(wave, self.descriptor, self.layout)
    }

    #[inline(always)]
    fn resolve(
        &self,
        wave: &Wave,
        addresses: &mut Addresses,
        bytes: usize,
        routes: &mut Routes,
    ) -> Lowered<()> {
        let descriptor = self.descriptor(wave);
        let (start, origin) = start_of(&descriptor, u64::from(self.scalar_offset.read(wave) as u32));
        if descriptor.is_scratch() && self.index.is_none() {
            self.vector.add_to(wave, within_lane(start, wave).wrapping_add(self.offset), addresses);
            routes.lanes[Space::Scratch as usize] = wave.exec();
            return Ok(());
        }
        routes.lanes[Space::Global as usize] = wave.exec();
        if descriptor.is_linear() && self.index.is_none() {
            self.vector.add_to(wave, start.wrapping_add(self.offset), addresses);
            routes.range = descriptor.room(origin).map_or(Range::Unlimited, |room| Range::End(start + room));
            return Ok(());
        }
        routes.range = Range::ByLane;
        self.resolve_by_lane(wave, addresses, bytes, origin)
    }

    #[inline(never)]
    fn resolve_by_lane(
        &self,
        wave: &Wave,
        addresses: &mut Addresses,
        bytes: usize,
        origin: Element,
    ) -> Lowered<()> {
        let descriptor = self.descriptor(wave);
        if self.layout == BufferLayout::Wide {
            return Err(Unsupported("an indexed or swizzled buffer on this processor".to_owned()));
        } else if descriptor.swizzle().is_some_and(|size| size < bytes as u64) {
            return Err(Unsupported("an access that is wider than a swizzled buffer's elements".to_owned()));
        }
        self.vector.add_to(wave, self.offset, addresses);
        for lane in lanes::each(wave.exec()) {
            let index = self.index.map(|register| wave.vector(register, lane));
            let element = Element { index, lane: lane as u32, offset: addresses.of(lane), ..origin };
            addresses.set(lane, descriptor.address(element, self.is_formatted));
            let room = descriptor.room(element).and_then(|room| u32::try_from(room).ok());
            addresses.room[lane / ROW_LANES].0[lane % ROW_LANES] = room.unwrap_or(u32::MAX);
        }
        addresses.base = 0;
        Ok(())
    }
}

/// Hardware picks the space before it adds the instruction's offset.
#[inline(always)]
fn route_flat(exec: u64, addresses: &Addresses, offset: u64, routes: &mut Routes) {
    for lane in lanes::each(exec) {
        let space = match addresses.of(lane).wrapping_sub(offset) & !low_bits(32) {
            SHARED_APERTURE => Space::Lds,
            PRIVATE_APERTURE => Space::Scratch,
            _ => Space::Global,
        };
        routes.lanes[space as usize] |= 1 << lane;
    }
}

impl VectorPart {
    fn of(operand: Operand) -> Self {
        match operand.value {
            Value::Vgpr(register) => Self { register: register.into(), words: operand.words },
            _ => Self { register: 0, words: 0 },
        }
    }

    /// The low or the high word of each lane's part.
    #[inline(always)]
    pub fn row(self, wave: &Wave, word: u8, half: usize) -> &Row {
        match word < self.words {
            true => &wave.rows[row_of(self.register + i32::from(word), wave.halves) + half],
            false => &Row::ZERO,
        }
    }

    #[inline(always)]
    fn add_to(self, wave: &Wave, base: u64, addresses: &mut Addresses) {
        addresses.base = base;
        for half in 0..wave.halves.min(2) {
            addresses.low[half] = *self.row(wave, 0, half);
            addresses.high[half] = *self.row(wave, 1, half);
        }
    }
}
