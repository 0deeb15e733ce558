//! Loads, stores, samples and gathers of texels. Each texel is an ordinary access, which the checks see.

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Capabilities, Instruction, Opcode, Operand, TexelOperands, Value};

use super::super::{Observer, Space};
use super::image::{Geometry, Image};
use super::sampler::{Edge, Neighbours, Sampler};
use super::stage::{Span, Stage, Words};
use crate::execute::operand::{scalar_destination, vector_register};
use crate::execute::{Lowered, Stop, Unsupported};
use crate::lanes::{self, low_bits};
use crate::registers::RegisterSet;
use crate::wave::Wave;

const MOST_LANES: usize = 64;
const FIRST_CHANNEL: u8 = 4;
/// A gather goes anticlockwise from the lower left. Bit 0 is the right neighbour, and bit 1 the lower.
const GATHERED_CORNERS: [usize; 4] = [0b10, 0b11, 0b01, 0b00];

pub struct Texels {
    opcode: Opcode,
    operands: TexelOperands,
    has: &'static Capabilities,
    /// What the instruction states, from gfx10 on.
    geometry: Option<Geometry>,
    data: i32,
    count: usize,
    image: u8,
    pub sampler: Option<u8>,
}

/// One texel's four components, and whether each is undefined.
type Texel = [(u32, bool); 4];

/// The image as one execution sees it.
struct View {
    image: Image,
    selectors: [u8; 4],
    /// The registers of the coordinates along the three axes, of which the last may count layers.
    coordinates: [Option<i32>; 3],
    level: Option<i32>,
    filters_volumes: bool,
}

fn bits_at(wave: &Wave, register: u8) -> u128 {
    u128::from(wave.pair(register)) | u128::from(wave.pair(register + 2)) << 64
}

fn joined(words: impl DoubleEndedIterator<Item = (u32, bool)>) -> [u128; 2] {
    words.rfold([0; 2], |[values, undefined], (value, is_undefined)| {
        [
            values << 32 | u128::from(value),
            undefined << 32 | u128::from(if is_undefined { u32::MAX } else { 0 }),
        ]
    })
}

impl Texels {
    pub fn lower(
        instruction: &Instruction,
        operands: &TexelOperands,
        has: &'static Capabilities,
    ) -> Lowered<Self> {
        let (opcode, [_, stored, image, sampler]) = (instruction.opcode, instruction.src);
        let data = if stored.is_some() { stored } else { instruction.dst };
        let named = |dimension: u8| {
            Geometry::ALL.into_iter().find(|it| *it as u8 - Geometry::Line as u8 == dimension)
        };
        let geometry = operands.dimension.and_then(named);
        let is_scalar = |it: Operand| matches!(it.value, Value::Sgpr(first) if first + it.words <= 124);
        if operands.has_options || operands.dimension.is_some() && geometry.is_none() {
            return Err(Unsupported::form(
                instruction,
                "a cube, several samples or an option that HIP never uses",
            ));
        } else if operands.mask == 0 || opcode == IMAGE_GATHER4_LZ && !operands.mask.is_power_of_two() {
            return Err(Unsupported::form(instruction, "this `dmask`"));
        } else if !is_scalar(image) || sampler.is_some() && !is_scalar(sampler) {
            return Err(Unsupported::form(instruction, "a descriptor outside the scalar registers"));
        }
        Ok(Self {
            opcode,
            operands: operands.clone(),
            has,
            geometry,
            data: vector_register(instruction, data)?,
            count: data.words.into(),
            image: scalar_destination(image),
            sampler: sampler.is_some().then(|| scalar_destination(sampler)),
        })
    }

    /// The registers of the coordinates, and those after them. Gradients come first, and only choose a level.
    fn address(&self, geometry: Geometry) -> &[u16] {
        &self.operands.address[if self.opcode == IMAGE_SAMPLE_D { 2 * geometry.axes() } else { 0 }..]
    }

    /// On gfx9 only the first is known before the image is.
    pub fn coordinates(&self) -> RegisterSet {
        let registers = match self.geometry {
            Some(it) => &self.address(it)[..it.axes() + usize::from(it.is_layered())],
            None => &self.operands.address[..1],
        };
        let operands: Vec<_> =
            registers.iter().map(|it| Operand { value: Value::Vgpr(*it), words: 1 }).collect();
        RegisterSet::of(&operands)
    }

    fn view(&self, wave: &mut Wave, sampler: Option<Sampler>) -> Lowered<View> {
        let (image, selectors) = Image::read([0, 4].map(|word| bits_at(wave, self.image + word)), self.has)?;
        let geometry = self.geometry.unwrap_or(image.geometry);
        let has_layer = self.geometry.map_or(self.operands.has_layer, Geometry::is_layered);
        // A single row that is sampled has the same value at any height, but for its border.
        let is_row = image.size[1..] == [1, 1]
            && geometry.axes().max(image.geometry.axes()) < 3
            && !has_layer
            && sampler.is_some_and(|sampler| sampler.edges[1] != Edge::Border);
        if !is_row && (geometry != image.geometry || has_layer != geometry.is_layered()) {
            return Err(Unsupported("an access to an image of another dimension".to_owned()));
        }
        let mut registers = self.address(geometry).iter();
        let mut next = |is_used: bool| {
            let register = is_used.then(|| registers.next()).flatten()?;
            wave.provide_registers(register + 1);
            Some(i32::from(*register))
        };
        let coordinates = [true, geometry.axes() > 1, geometry.axes() > 2 || has_layer].map(&mut next);
        let level = next(matches!(self.opcode, IMAGE_LOAD_MIP | IMAGE_STORE_MIP));
        Ok(View { image, selectors, coordinates, level, filters_volumes: self.has.filters_volumes })
    }

    pub fn run<O: Observer>(&self, stage: &mut Stage<O>) -> Result<(), Stop> {
        let wave = &mut *stage.execution.wave;
        let exec = wave.exec();
        if exec == 0 {
            return Ok(());
        }
        let sampler = self.sampler.map(|at| Sampler::read(bits_at(wave, at), self.operands.is_unnormalized));
        let sampler = sampler.transpose()?;
        let view = self.view(wave, sampler)?;
        if view.level.is_some_and(|level| lanes::each(exec).any(|lane| wave.vector(level, lane) != 0)) {
            return Err(Stop::Unsupported("an access to a level that the image lacks".to_owned()));
        }
        let whole = |wave: &Wave, lane| Some(view.words(wave, lane).map(i64::from));
        let results = match (self.opcode, sampler) {
            (IMAGE_STORE | IMAGE_STORE_MIP, _) => {
                let (words, span) = (stage.read(self.data, self.count, exec), view.aim(stage, whole));
                return stage.store(span, &self.packed(&view, words, span.lanes));
            }
            (IMAGE_GATHER4_LZ, Some(sampler)) => self.gather(stage, &view, sampler)?,
            (_, Some(sampler)) => view.sample(stage, sampler)?,
            (_, None) => view.fetch(stage, whole)?,
        };
        let mask = if self.opcode == IMAGE_GATHER4_LZ { 0xf } else { self.operands.mask };
        let mut words = Words::ZERO;
        for lane in lanes::each(exec) {
            words.set_lane(lane, joined((0..4).filter(|at| mask >> at & 1 != 0).map(|at| results[lane][at])));
        }
        stage.write(self.data, self.count, exec, &words);
        Ok(())
    }

    /// One component of the four texels that a linear filter would take.
    fn gather<O: Observer>(
        &self,
        stage: &mut Stage<O>,
        view: &View,
        sampler: Sampler,
    ) -> Result<Vec<Texel>, Stop> {
        if view.image.geometry.axes() != 2 {
            return Err(Stop::Unsupported("a gather from an image that is not a plane".to_owned()));
        }
        let all = view.neighbours(stage.wave(), Sampler { is_linear: true, ..sampler });
        let mut results = vec![Texel::default(); MOST_LANES];
        for (at, corner) in GATHERED_CORNERS.into_iter().enumerate() {
            let texels = view.fetch(stage, |_, lane| Some(corner_of(all[lane], corner).0))?;
            for (result, texel) in results.iter_mut().zip(texels) {
                result[at] = texel[self.operands.mask.trailing_zeros() as usize];
            }
        }
        Ok(results)
    }

    /// From registers to texels. A component that the mask leaves out is stored as zero.
    fn packed(&self, view: &View, mut words: Words, lanes: u64) -> Words {
        let (format, mask) = (view.image.format, self.operands.mask);
        for lane in lanes::each(lanes) {
            let (registers, mut texel) = (words.lane(lane), [0; 2]);
            for (channel, (low, width)) in (FIRST_CHANNEL..).zip(format.channels()) {
                let component = view.selectors.iter().position(|selector| *selector == channel);
                let Some(component) = component.filter(|at| mask >> at & 1 != 0) else { continue };
                let register = (mask & ((1 << component) - 1)).count_ones();
                let [value, undefined] = registers.map(|bits| (bits >> (32 * register)) as u32);
                texel[0] |= u128::from(format.pack(value, width)) << low;
                texel[1] |= u128::from(if undefined == 0 { 0 } else { low_bits(width) }) << low;
            }
            words.set_lane(lane, texel);
        }
        words
    }
}

/// The texel that takes the second neighbour along each axis whose bit is set in `corner`, and its weight.
fn corner_of(axes: [Neighbours; 3], corner: usize) -> ([i64; 3], f64) {
    let side = |axis: usize| corner >> axis & 1;
    let weights = (0..3).map(|axis| [1.0 - axes[axis].weight, axes[axis].weight][side(axis)]);
    (std::array::from_fn(|axis| axes[axis].texels[side(axis)]), weights.product())
}

impl View {
    fn words(&self, wave: &Wave, lane: usize) -> [u32; 3] {
        self.coordinates.map(|register| register.map_or(0, |register| wave.vector(register, lane)))
    }

    /// For each lane. A layer is the nearest one that exists.
    fn neighbours(&self, wave: &Wave, sampler: Sampler) -> Vec<[Neighbours; 3]> {
        let (Image { geometry, size, .. }, mut all) = (self.image, vec![Default::default(); MOST_LANES]);
        for lane in lanes::each(wave.exec()) {
            let position = self.words(wave, lane).map(f32::from_bits);
            all[lane] = std::array::from_fn(|axis| {
                if axis < geometry.axes() {
                    return sampler.neighbours(axis, position[axis], size[axis]);
                }
                let layer = (position[axis].round_ties_even() as i64).clamp(0, i64::from(size[axis]) - 1);
                Neighbours { texels: [layer; 2], weight: 0.0 }
            });
        }
        all
    }

    /// Leaves out the lanes that want no texel, or one outside the image.
    fn aim<O: Observer>(
        &self,
        stage: &mut Stage<O>,
        texel: impl Fn(&Wave, usize) -> Option<[i64; 3]>,
    ) -> Span {
        let (wave, mut addresses, mut lanes) = (stage.wave(), [0; MOST_LANES], 0);
        for lane in lanes::each(wave.exec()) {
            if let Some(address) = texel(wave, lane).and_then(|texel| self.image.address_of(texel)) {
                (addresses[lane], lanes) = (address, lanes | 1 << lane);
            }
        }
        let span = Span { is_whole: true, ..Span::new(Space::Global, lanes, self.image.format.bytes()) };
        stage.aim_at(span, |_, lane| addresses[lane])
    }

    /// For each lane. The channels of a texel outside the image are zero.
    fn fetch<O: Observer>(
        &self,
        stage: &mut Stage<O>,
        texel: impl Fn(&Wave, usize) -> Option<[i64; 3]>,
    ) -> Result<Vec<Texel>, Stop> {
        let (span, format) = (self.aim(stage, texel), self.image.format);
        let words = stage.load(span)?;
        let unpacked = |lane| {
            let [bits, undefined] = words.lane(lane);
            self.selectors.map(|selector| {
                match selector.checked_sub(FIRST_CHANNEL).and_then(|at| format.channels().nth(at.into())) {
                    Some((low, width)) => {
                        let field = |bits: u128| (bits >> low) as u32 & low_bits(width) as u32;
                        (format.unpack(field(bits), width), field(undefined) != 0)
                    }
                    None => (if selector == 1 { format.one() } else { 0 }, false),
                }
            })
        };
        Ok((0..stage.wave().size()).map(unpacked).collect())
    }

    /// A texel with no weight is not read.
    fn sample<O: Observer>(&self, stage: &mut Stage<O>, sampler: Sampler) -> Result<Vec<Texel>, Stop> {
        let (all, Image { format, geometry, .. }) = (self.neighbours(stage.wave(), sampler), self.image);
        let repeats =
            sampler.edges[..geometry.axes()].iter().any(|edge| matches!(edge, Edge::Wrap | Edge::Mirror));
        if repeats && !sampler.is_normalized {
            return Err(Stop::Unsupported(
                "a sampler that repeats without normalized coordinates".to_owned(),
            ));
        } else if !sampler.is_linear {
            return self.fetch(stage, |_, lane| Some(corner_of(all[lane], 0).0));
        } else if format.is_integer() || geometry == Geometry::Volume && !self.filters_volumes {
            return Err(Stop::Unsupported(
                "a linear filter on integers, or on this processor's volumes".to_owned(),
            ));
        }
        let mut sums = vec![[(-0.0, false); 4]; MOST_LANES];
        for corner in 0..1 << geometry.axes() {
            let weighted =
                |lane: usize| Some(corner_of(all[lane], corner)).filter(|(_, weight)| *weight != 0.0);
            let texels = self.fetch(stage, |_, lane| weighted(lane).map(|(texel, _)| texel))?;
            for (lane, texel) in texels.into_iter().enumerate() {
                let Some((_, weight)) = weighted(lane) else { continue };
                for (sum, (value, is_undefined)) in sums[lane].iter_mut().zip(texel) {
                    *sum = (sum.0 + weight * f64::from(f32::from_bits(value)), sum.1 || is_undefined);
                }
            }
        }
        Ok(sums
            .into_iter()
            .map(|sums| sums.map(|(sum, is_undefined)| ((sum as f32).to_bits(), is_undefined)))
            .collect())
    }
}
