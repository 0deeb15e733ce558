//! Arrays, and the texture and surface objects through which kernels reach images.

use std::any::Any;
use std::collections::BTreeMap;

use gfxmatrix_emulator::{Emulator, Geometry, Image, Number, Sampler, TexelFormat};
use gfxmatrix_isa::Capabilities;

use crate::handles::{Handle, Handles};
use crate::memory::Allocations;
use crate::report;
use crate::status::{Result, Status, require};
use crate::transfers::{Extent, Place, Region};

/// The width, the height, and the depth or the layers.
pub const LARGEST_IMAGE: [usize; 3] = [16384, 16384, 8192];

/// `hipArrayLayered`, `hipArraySurfaceLoadStore` and `hipArrayTextureGather`. ROCm has no cubes.
const LAYERED: u32 = 1;
pub const SURFACE: u32 = 2;
const GATHER: u32 = 8;

/// An object starts with the descriptor of its image. Then come three words for ROCm's device library, and a sampler.
const DETAILS_AT: usize = 32;
const SAMPLER_AT: usize = 48;
const OBJECT_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub struct ImageArray {
    pub image: Image,
    /// As the program gave it, with 0 for an axis that the array lacks.
    pub extent: [usize; 3],
    pub flags: u32,
}

#[derive(Clone, Copy)]
pub enum Texels {
    Image(Image),
    Linear { base: u64, format: TexelFormat, bytes: u32 },
}

/// The structures by which the program described a texture, to be given back as they came.
pub type Descriptions = Box<dyn Any + Send>;

pub struct Images {
    pub arrays: Handles<ImageArray>,
    /// By their addresses. A surface has no descriptions.
    pub objects: BTreeMap<u64, Option<Descriptions>>,
}

/// ROCm gives the same answer on a processor with no texture unit.
pub fn texture_unit(emulator: &Emulator) -> Result<&'static Capabilities> {
    Some(emulator.model().isa.capabilities()).filter(|has| has.images.is_some()).ok_or(Status::NotSupported)
}

impl ImageArray {
    /// The position and the extent count bytes along a row.
    pub fn region(&self, [x, y, z]: [usize; 3], Extent(extent): Extent) -> Result<Region> {
        let Image { base, format, geometry, size, pitch } = self.image;
        let ([width, mut height, mut depth], row) =
            (size.map(|it| it as usize), pitch as usize * format.bytes());
        let slice = row * height;
        // Programs count the layers of lines along either axis.
        if geometry == Geometry::LayeredLine && z == 0 && extent[2] <= 1 {
            (height, depth) = (depth, 1);
        }
        let ends = [x, y, z].into_iter().zip(extent).map(|(start, length)| start.saturating_add(length));
        let fits = ends.zip([width * format.bytes(), height, depth]).all(|(end, most)| end <= most);
        require(fits, Status::InvalidValue)?;
        Ok(Region { start: Place::Device(base + (x + y * row + z * slice) as u64), strides: [row, slice] })
    }
}

impl Images {
    pub fn new() -> Self {
        Self { arrays: Handles::new(Status::InvalidHandle), objects: BTreeMap::new() }
    }

    pub fn create_array(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        format: TexelFormat,
        extent: [usize; 3],
        flags: u32,
    ) -> Result<Handle> {
        let has = texture_unit(emulator)?;
        let geometry = match (extent.map(|length| length.min(1)), flags & LAYERED != 0) {
            ([1, 0, 0], false) => Geometry::Line,
            ([1, 1, 0], false) => Geometry::Plane,
            ([1, 1, 1], false) => Geometry::Volume,
            ([1, 0, 1], true) => Geometry::LayeredLine,
            ([1, 1, 1], true) => Geometry::LayeredPlane,
            _ => return Err(Status::InvalidValue),
        };
        let known = LAYERED | SURFACE | if geometry == Geometry::Plane { GATHER } else { 0 };
        let fits = extent.iter().zip(LARGEST_IMAGE).all(|(length, most)| *length <= most);
        require(fits && flags & !known == 0, Status::InvalidValue)?;
        let size @ [width, height, depth] = extent.map(|length| length.max(1) as u32);
        let pitch = Image::natural_pitch(has, format, width).ok_or(Status::NotSupported)?;
        let bytes = pitch as usize * height as usize * depth as usize * format.bytes();
        let base = allocations.allocate_for_image(emulator, "hipMallocArray", bytes)?;
        Ok(self.arrays.add(ImageArray {
            image: Image { base, format, geometry, size, pitch },
            extent,
            flags,
        }))
    }

    pub fn free_array(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        array: Handle,
    ) -> Result {
        let ImageArray { image, .. } = self.arrays.remove(array).or(Err(Status::InvalidValue))?;
        allocations.free_for_image(emulator, image.base)
    }

    /// Gives the object's address, which is its handle. A surface has no sampler.
    pub fn create_object(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        texels: Texels,
        texture: Option<(Sampler, Descriptions)>,
    ) -> Result<u64> {
        let (has, mut object) = (texture_unit(emulator)?, [0; OBJECT_BYTES]);
        let (descriptor, format, width) = match texels {
            Texels::Image(image) => (image.descriptor(has).map(Vec::from), image.format, image.size[0]),
            Texels::Linear { base, format, bytes } => {
                let descriptor = Image::buffer_descriptor(has, base, format, bytes);
                (descriptor.map(Vec::from), format, bytes / format.bytes() as u32)
            }
        };
        let descriptor =
            descriptor.ok_or_else(|| report::unsupported("a texture with this pitch on this processor"))?;
        let mut put = |at: usize, bytes: &[u8]| object[at..][..bytes.len()].copy_from_slice(bytes);
        put(0, &descriptor);
        put(
            DETAILS_AT,
            [channel_type(format), channel_order(format), width].map(u32::to_le_bytes).as_flattened(),
        );
        texture.iter().for_each(|(sampler, _)| put(SAMPLER_AT, &sampler.descriptor()));
        let call = if texture.is_some() { "hipCreateTextureObject" } else { "hipCreateSurfaceObject" };
        let address = allocations.allocate_for_image(emulator, call, OBJECT_BYTES)?;
        self.objects.insert(address, texture.map(|(_, descriptions)| descriptions));
        Ok(emulator.write(address, &object).map(|()| address)?)
    }

    pub fn destroy_object(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        address: u64,
    ) -> Result {
        if address == 0 {
            return Ok(());
        }
        self.objects.remove(&address).ok_or(Status::InvalidValue)?;
        allocations.free_for_image(emulator, address)
    }

    pub fn free_all(
        &mut self,
        emulator: &mut Emulator,
        allocations: &mut Allocations,
        device: usize,
    ) -> Result {
        let is_own = |address| allocations.device_of_image(address) == Some(device);
        let arrays = self.arrays.all.extract_if(.., |_, array| is_own(array.image.base));
        let mut all: Vec<_> = arrays.map(|(_, array)| array.image.base).collect();
        all.extend(self.objects.keys().copied().filter(|address| is_own(*address)));
        self.objects.retain(|address, _| !is_own(*address));
        all.into_iter().try_for_each(|address| allocations.free_for_image(emulator, address))
    }
}

/// How many channels it has, and the bits of each.
pub fn shape_of(format: TexelFormat) -> (usize, u32) {
    let count = format.channels().count();
    (count, (8 * format.bytes() / count) as u32)
}

/// `hsa_ext_image_channel_type_t`, in which the widths of one kind of number follow each other.
fn channel_type(format: TexelFormat) -> u32 {
    let for_bytes = match format.number() {
        Number::Snorm => 0,
        Number::Unorm => 2,
        Number::Sint | Number::Sscaled => 8,
        Number::Uint | Number::Uscaled => 11,
        Number::Float => 13,
    };
    for_bytes + (shape_of(format).1 / 8).ilog2()
}

/// `hsa_ext_image_channel_order_t`: R, RG or RGBA.
fn channel_order(format: TexelFormat) -> u32 {
    [1, 3, 8][shape_of(format).0.ilog2() as usize]
}
