//! Image descriptors, as ROCr fills them in, for images of one level whose rows lie one after the other.

use gfxmatrix_isa::{Capabilities, ImageLayout};

use super::formats::Format;
use crate::execute::{Lowered, Unsupported};
use crate::lanes::low_bits;

/// The values of the `type` field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Geometry {
    Line = 8,
    Plane = 9,
    Volume = 10,
    LayeredLine = 12,
    LayeredPlane = 13,
}

#[derive(Clone, Copy)]
pub struct Image {
    /// A multiple of 256.
    pub base: u64,
    pub format: Format,
    pub geometry: Geometry,
    /// The width, the height, and the depth or the number of layers.
    pub size: [u32; 3],
    /// The texels from one row to the next.
    pub pitch: u32,
}

/// A lowest bit and a width. No field reaches into both halves of a descriptor.
#[derive(Clone, Copy)]
struct Field(u32, u32);

const BASE: Field = Field(0, 40);
const SELECTORS: Field = Field(96, 12);
const TYPE: Field = Field(124, 4);
const BASE_SHIFT: u32 = 8;

struct Fields {
    /// gfx9 has a format's two halves apart.
    format: [Field; 2],
    size: [Field; 3],
    /// From gfx10 on it shares its bits with the depth.
    pitch: Option<Field>,
    /// A bit that must be set.
    resource_level: Field,
    /// The levels, the tiling and the first layer, which are all zero in the images that we model.
    extras: [Field; 3],
    row_alignment: u32,
}

impl Fields {
    fn of(layout: ImageLayout) -> Self {
        let gfx1010 = Self {
            format: [Field(52, 9), Field(0, 0)],
            size: [Field(62, 14), Field(78, 14), Field(128, 13)],
            pitch: None,
            resource_level: Field(95, 1),
            extras: [Field(108, 13), Field(144, 13), Field(0, 0)],
            row_alignment: 256,
        };
        let (pitch, none) = (Some(Field(128, 14)), Field(0, 0));
        match layout {
            ImageLayout::Gfx9 => Self {
                format: [Field(52, 6), Field(58, 4)],
                size: [Field(64, 14), Field(78, 14), Field(128, 13)],
                pitch: Some(Field(141, 16)),
                resource_level: none,
                extras: [Field(108, 13), Field(160, 13), Field(56, 2)],
                ..gfx1010
            },
            ImageLayout::Gfx1010 => gfx1010,
            ImageLayout::Gfx1030 => Self { pitch, ..gfx1010 },
            ImageLayout::Gfx11 => {
                Self { format: [Field(52, 8), none], pitch, resource_level: none, ..gfx1010 }
            }
            ImageLayout::Gfx12 => Self {
                format: [Field(49, 8), none],
                size: [Field(62, 16), Field(78, 16), Field(128, 14)],
                pitch: Some(Field(128, 16)),
                resource_level: none,
                extras: [Field(108, 13), Field(144, 14), Field(57, 5)],
                row_alignment: 128,
            },
        }
    }

    fn pitch_of(&self, geometry: Geometry) -> Option<Field> {
        self.pitch.filter(|pitch| !geometry.has_depth() || pitch.0 != self.size[2].0)
    }
}

impl Field {
    fn get(self, halves: [u128; 2]) -> u64 {
        (halves[self.0 as usize / 128] >> (self.0 % 128)) as u64 & low_bits(self.1)
    }

    /// Fails if the value does not fit.
    fn put(self, halves: &mut [u128; 2], value: u64) -> Option<()> {
        (value >> self.1 == 0).then(|| halves[self.0 as usize / 128] |= u128::from(value) << (self.0 % 128))
    }
}

impl Geometry {
    pub(super) const ALL: [Self; 5] =
        [Self::Line, Self::Plane, Self::Volume, Self::LayeredLine, Self::LayeredPlane];

    /// How many coordinates a filter runs along.
    pub(super) fn axes(self) -> usize {
        match self {
            Self::Line | Self::LayeredLine => 1,
            Self::Plane | Self::LayeredPlane => 2,
            Self::Volume => 3,
        }
    }

    pub(super) fn is_layered(self) -> bool {
        matches!(self, Self::LayeredLine | Self::LayeredPlane)
    }

    fn has_depth(self) -> bool {
        !matches!(self, Self::Line | Self::Plane)
    }
}

/// The channels in order. Those that the format lacks read as 0, but the fourth as 1.
fn plain_selectors(format: Format) -> u64 {
    let count = format.channels().count() as u64;
    (0..4).map(|at| if at < count { 4 + at } else { u64::from(at == 3) } << (3 * at)).sum()
}

impl Image {
    /// What the hardware takes if a descriptor names none. `None` if the processor has no images.
    pub fn natural_pitch(has: &Capabilities, format: Format, width: u32) -> Option<u32> {
        Some(width.next_multiple_of(Fields::of(has.images?).row_alignment / format.bytes() as u32))
    }

    /// `None` if the processor's descriptors cannot say this.
    pub fn descriptor(&self, has: &Capabilities) -> Option<[u8; 32]> {
        let (fields, mut halves) = (Fields::of(has.images?), [0; 2]);
        let code = u64::from(self.format.encode(has.buffer_layout)?);
        let format = if fields.format[1].1 == 0 { [code, 0] } else { [code & 15, code >> 4] };
        let size = self.size.map(|extent| u64::from(extent).wrapping_sub(1));
        let others = [
            (BASE, self.base >> BASE_SHIFT),
            (SELECTORS, plain_selectors(self.format)),
            (TYPE, self.geometry as u64),
            (fields.resource_level, fields.resource_level.1.into()),
        ];
        let all =
            fields.format.into_iter().zip(format).chain(fields.size.into_iter().zip(size)).chain(others);
        all.into_iter().try_for_each(|(field, value)| field.put(&mut halves, value))?;
        match fields.pitch_of(self.geometry) {
            Some(field) => field.put(&mut halves, u64::from(self.pitch).wrapping_sub(1))?,
            None => Self::natural_pitch(has, self.format, self.size[0])
                .filter(|it| *it == self.pitch)
                .map(drop)?,
        }
        halves.map(u128::to_le_bytes).as_flattened().try_into().ok()
    }

    /// The buffer descriptor through which a kernel fetches from a plain run of texels. ROCr states their bytes as
    /// the number of records, so the hardware's range check lets through more than is there.
    pub fn buffer_descriptor(has: &Capabilities, base: u64, format: Format, bytes: u32) -> Option<[u8; 16]> {
        let (code, layout) = (u64::from(format.encode(has.buffer_layout)?), has.images?);
        let (code, mut halves) =
            (if layout == ImageLayout::Gfx9 { (code & 15) << 3 | code >> 4 } else { code }, [0; 2]);
        let all = [
            (Field(0, 48), base),
            (Field(48, 14), format.bytes() as u64),
            (Field(64, 32), bytes.into()),
            (SELECTORS, plain_selectors(format)),
            (Field(108, 7), code),
            (Field(120, 1), Fields::of(layout).resource_level.1.into()),
        ];
        all.into_iter().try_for_each(|(field, value)| field.put(&mut halves, value))?;
        Some(halves[0].to_le_bytes())
    }

    /// With each component's selector: 0 and 1 are those numbers, and 4 to 7 are channels.
    pub(super) fn read(halves: [u128; 2], has: &Capabilities) -> Lowered<(Self, [u8; 4])> {
        let refuse = |what: &str| Unsupported(format!("an image descriptor with {what}"));
        let fields = Fields::of(has.images.ok_or_else(|| refuse("no texture unit"))?);
        let geometry = Geometry::ALL.into_iter().find(|geometry| *geometry as u64 == TYPE.get(halves));
        let geometry = geometry.ok_or_else(|| refuse("no type, a cube or several samples"))?;
        let code = (fields.format[0].get(halves) | fields.format[1].get(halves) << 4) as u32;
        let format =
            Format::decode(code, has.buffer_layout).filter(|format| format.bytes().is_power_of_two());
        let format = format.ok_or_else(|| refuse(&format!("format {code}")))?;
        let selectors = [0, 3, 6, 9].map(|low| (SELECTORS.get(halves) >> low & 7) as u8);
        if fields.extras.iter().any(|field| field.get(halves) != 0) {
            return Err(refuse("mipmaps, tiles or a first layer"));
        } else if selectors.iter().any(|selector| matches!(selector, 2 | 3)) {
            return Err(refuse("a reserved `dst_sel`"));
        }
        let [width, height, depth] = fields.size.map(|field| field.get(halves) as u32 + 1);
        let size = [
            width,
            if geometry.axes() > 1 { height } else { 1 },
            if geometry.has_depth() { depth } else { 1 },
        ];
        let stated =
            fields.pitch_of(geometry).map(|field| field.get(halves) as u32 + 1).filter(|it| *it >= width);
        let pitch = stated.or(Self::natural_pitch(has, format, width)).unwrap_or(width);
        Ok((Self { base: BASE.get(halves) << BASE_SHIFT, format, geometry, size, pitch }, selectors))
    }

    /// `None` outside the image.
    pub(super) fn address_of(&self, texel: [i64; 3]) -> Option<u64> {
        let is_inside = texel.iter().zip(self.size).all(|(at, extent)| (0..extent.into()).contains(at));
        let [x, y, z] = texel.map(|at| at as u64);
        let number = || (z * u64::from(self.size[1]) + y) * u64::from(self.pitch) + x;
        is_inside.then(|| self.base + number() * self.format.bytes() as u64)
    }
}
