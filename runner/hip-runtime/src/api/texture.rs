//! Texture and surface objects.

use gfxmatrix_emulator::{Edge, Geometry, Image, Number, Sampler, TexelFormat};

use super::array::{self, DriverFormat, texel_format};
use super::device::{ChannelFormat, check_device};
use super::export::api;
use super::memory::wait_for_image;
use crate::c::{Array, Out, Pointer};
use crate::images::{LARGEST_IMAGE, SURFACE, Texels, shape_of, texture_unit};
use crate::report;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::transfers::{Extent, Place, Region};
use crate::version::major_version;

/// `hipResourceType`.
pub const ARRAY: u32 = 0;
const MIPMAPS: u32 = 1;
pub const LINEAR: u32 = 2;
pub const PITCHED: u32 = 3;
/// Of the start and the pitch of a texture's memory.
const ALIGNMENT: usize = 256;
/// In the order of `hipTextureAddressMode`.
const EDGES: [Edge; 4] = [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border];
/// `hipResourceViewFormat` has each of these with 1, 2 and 4 channels.
const VIEW_NUMBERS: [(Number, u32); 8] = {
    use Number::*;
    [(Uint, 8), (Sint, 8), (Uint, 16), (Sint, 16), (Uint, 32), (Sint, 32), (Float, 16), (Float, 32)]
};
/// The bits of `HIP_TRSF_READ_AS_INTEGER`, `HIP_TRSF_NORMALIZED_COORDINATES` and `HIP_TRSF_SRGB`.
const DRIVER_FLAGS: [u32; 3] = [0, 1, 4];

/// `hipResourceDesc`, or the start of `HIP_RESOURCE_DESC`. An array has only the first two.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Resource<Format = ChannelFormat> {
    pub kind: u32,
    pub start: Pointer,
    pub format: Format,
    /// The bytes of linear memory, or a width, a height and a pitch.
    pub sizes: [usize; 3],
}

/// What both forms of a texture's description say about its levels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Levels {
    anisotropy: u32,
    filter: u32,
    bias: f32,
    limits: [f32; 2],
}

/// `hipTextureDesc`. ROCm ignores the border's colour.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sampling {
    pub edges: [u32; 3],
    pub is_linear: u32,
    pub reads_normalized: u32,
    pub is_srgb: u32,
    pub border: [f32; 4],
    pub is_normalized: u32,
    pub levels: Levels,
}

/// The start of `HIP_TEXTURE_DESC`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DriverSampling {
    edges: [u32; 3],
    is_linear: u32,
    flags: u32,
    levels: Levels,
    border: [f32; 4],
}

/// `hipResourceViewDesc`, or the start of the driver's. ROCm heeds only the format.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct View {
    format: u32,
    rest: [u64; 5],
}

#[derive(Clone, Copy)]
pub struct Texture {
    pub resource: Resource,
    pub sampling: Sampling,
    pub view: Option<View>,
}

impl View {
    fn format(self) -> Result<Option<TexelFormat>> {
        let Some(code) = (self.format as usize).checked_sub(1) else { return Ok(None) };
        let (number, bits) =
            VIEW_NUMBERS.get(code / 3).ok_or_else(|| report::unsupported("compressed textures"))?;
        texel_format(*number, 1 << (code % 3), *bits).map(Some)
    }
}

impl<Format> Resource<Format> {
    /// An array's format is left as `unset`.
    fn converted<T>(self, unset: T, convert: impl FnOnce(Format) -> Result<T>) -> Result<Resource<T>> {
        let Self { kind, start, format, sizes } = self;
        Ok(Resource { kind, start, format: if kind < LINEAR { unset } else { convert(format)? }, sizes })
    }
}

impl Texture {
    /// `stored` is the format of an array's texels, if the program reads them as others of the same size.
    pub fn create(self, stored: Option<TexelFormat>) -> Result<u64> {
        let has = with(|runtime| texture_unit(&runtime.emulator))?;
        let (texels, sampler) = (self.texels(stored)?, self.sampler()?);
        let is_volume = matches!(texels, Texels::Image(Image { geometry: Geometry::Volume, .. }));
        // ROCm refuses these too.
        let Levels { anisotropy, bias, .. } = self.sampling.levels;
        require(has.filters_volumes || !is_volume || !sampler.is_linear, Status::NotSupported)?;
        require(anisotropy == 0 && bias == 0.0, Status::NotSupported)?;
        let texture = Some((sampler, Box::new(self) as _));
        with(|it| it.images.create_object(&mut it.emulator, &mut it.allocations, texels, texture))
    }

    fn read_as(self, format: TexelFormat) -> Result<TexelFormat> {
        let (channels, bits) = shape_of(format);
        if self.sampling.is_srgb == 1 && channels == 4 {
            return Err(report::unsupported("sRGB textures"));
        }
        match format.number() {
            _ if self.sampling.reads_normalized == 0 || bits == 32 => Ok(format),
            Number::Uint => texel_format(Number::Unorm, channels, bits),
            Number::Sint => texel_format(Number::Snorm, channels, bits),
            _ => Ok(format),
        }
    }

    fn texels(self, stored: Option<TexelFormat>) -> Result<Texels> {
        let Resource { kind, start, format, sizes: [width, height, pitch] } = self.resource;
        if kind == MIPMAPS {
            return Err(report::unsupported("mipmaps"));
        } else if kind == ARRAY {
            let image = array::find(start.address()).or(Err(Status::InvalidValue))?.image;
            let format = self.view.map_or(Ok(stored), View::format)?.unwrap_or(image.format);
            require(format.bytes() == image.format.bytes(), Status::InvalidValue)?;
            return Ok(Texels::Image(Image { format: self.read_as(format)?, ..image }));
        }
        let (base, format) = (start.address(), self.read_as(format.format()?)?);
        require(self.view.is_none() && base.is_multiple_of(ALIGNMENT as u64), Status::InvalidValue)?;
        let (texels, extent) = match kind {
            LINEAR if width >= format.bytes() => {
                let bytes = u32::try_from(width - width % format.bytes()).or(Err(Status::InvalidValue))?;
                (Texels::Linear { base, format, bytes }, Extent::line(width))
            }
            PITCHED if pitch.is_multiple_of(ALIGNMENT) && pitch >= width.saturating_mul(format.bytes()) => {
                let fits = [width, height]
                    .iter()
                    .zip(LARGEST_IMAGE)
                    .all(|(length, most)| (1..most).contains(length));
                let pitch = u32::try_from(pitch / format.bytes())
                    .ok()
                    .filter(|_| fits)
                    .ok_or(Status::InvalidValue)?;
                let image = Image {
                    base,
                    format,
                    geometry: Geometry::Plane,
                    size: [width as u32, height as u32, 1],
                    pitch,
                };
                (Texels::Image(image), Extent([width * format.bytes(), height, 1]))
            }
            _ => return Err(Status::InvalidValue),
        };
        with(|it| {
            let region = Region { start: it.place(start), strides: [pitch, 0] };
            let is_visible =
                matches!(region.start, Place::Device(_)) || it.allocations.containing(base).is_some();
            require(is_visible, Status::InvalidValue).and(region.check(extent, &it.emulator, &it.allocations))
        })?;
        Ok(texels)
    }

    /// Coordinates that are not normalized cannot repeat. HIP 5 takes the first axis's mode for all.
    fn sampler(self) -> Result<Sampler> {
        let Sampling { edges, is_linear, is_normalized, .. } = self.sampling;
        let edges = if major_version() < 6 { [edges[0]; 3] } else { edges };
        let [x, y, z] = edges.map(|edge| match EDGES.get(edge as usize) {
            Some(Edge::Wrap | Edge::Mirror) if is_normalized == 0 => Ok(Edge::Clamp),
            edge => edge.copied().ok_or(Status::InvalidValue),
        });
        Ok(Sampler { edges: [x?, y?, z?], is_normalized: is_normalized != 0, is_linear: is_linear != 0 })
    }
}

fn described(object: u64) -> Result<Texture> {
    with(|runtime| {
        let descriptions = runtime.images.objects.get(&object).and_then(Option::as_ref);
        descriptions.and_then(|it| it.downcast_ref().copied()).ok_or(Status::InvalidValue)
    })
}

api!(
    fn hipCreateTextureObject(
        object: Out<u64>,
        resource: Array<Resource>,
        sampling: Array<Sampling>,
        view: Array<View>,
    ) -> Result {
        let texture =
            Texture { resource: resource.get(0)?, sampling: sampling.get(0)?, view: view.get(0).ok() };
        object.create(|| texture.create(None))
    }
    fn hipTexObjectCreate(
        object: Out<u64>,
        resource: Array<Resource<DriverFormat>>,
        sampling: Array<DriverSampling>,
        view: Array<View>,
    ) -> Result {
        let resource =
            resource.get(0)?.converted(ChannelFormat::default(), |it| it.format().map(ChannelFormat::of))?;
        let DriverSampling { edges, is_linear, flags, levels, border } = sampling.get(0)?;
        let [reads_integers, is_normalized, is_srgb] = DRIVER_FLAGS.map(|bit| flags >> bit & 1);
        let sampling = Sampling {
            edges,
            is_linear,
            reads_normalized: 1 - reads_integers,
            is_srgb,
            border,
            is_normalized,
            levels,
        };
        object.create(|| Texture { resource, sampling, view: view.get(0).ok() }.create(None))
    }
    fn hipCreateSurfaceObject(object: Out<u64>, resource: Array<Resource>) -> Result {
        with(|runtime| texture_unit(&runtime.emulator))?;
        let Resource { kind, start, .. } = resource.get(0)?;
        let array = array::find(start.address()).or(Err(Status::InvalidValue))?;
        require(kind == ARRAY && (array.flags == 0 || array.flags & SURFACE != 0), Status::InvalidValue)?;
        let texels = Texels::Image(array.image);
        object.create(|| {
            with(|it| it.images.create_object(&mut it.emulator, &mut it.allocations, texels, None))
        })
    }
    fn hipDestroyTextureObject(object: u64) -> Result {
        wait_for_image(object)?;
        with(|it| it.images.destroy_object(&mut it.emulator, &mut it.allocations, object))
    }
    fn hipTexObjectDestroy(object: u64) -> Result {
        hipDestroyTextureObject(object)
    }
    fn hipDestroySurfaceObject(object: u64) -> Result {
        hipDestroyTextureObject(object)
    }
    fn hipGetTextureObjectResourceDesc(resource: Out<Resource>, object: u64) -> Result {
        resource.set(described(object)?.resource)
    }
    fn hipGetTextureObjectTextureDesc(sampling: Out<Sampling>, object: u64) -> Result {
        sampling.set(described(object)?.sampling)
    }
    fn hipGetTextureObjectResourceViewDesc(view: Out<View>, object: u64) -> Result {
        view.set(described(object)?.view.unwrap_or_default())
    }
    fn hipTexObjectGetResourceDesc(resource: Out<Resource<DriverFormat>>, object: u64) -> Result {
        resource.set(
            described(object)?
                .resource
                .converted(DriverFormat::default(), |it| it.format().map(DriverFormat::of))?,
        )
    }
    fn hipTexObjectGetTextureDesc(sampling: Out<DriverSampling>, object: u64) -> Result {
        let Sampling { edges, is_linear, reads_normalized, is_srgb, border, is_normalized, levels } =
            described(object)?.sampling;
        let each = [reads_normalized == 0, is_normalized != 0, is_srgb != 0].into_iter().zip(DRIVER_FLAGS);
        let flags = each.map(|(is_set, bit)| u32::from(is_set) << bit).sum();
        sampling.set(DriverSampling { edges, is_linear, flags, levels, border })
    }
    fn hipTexObjectGetResourceViewDesc(view: Out<View>, object: u64) -> Result {
        hipGetTextureObjectResourceViewDesc(view, object)
    }
    fn hipDeviceGetTexture1DLinearMaxWidth(
        width: Out<usize>,
        format: Array<ChannelFormat>,
        device: i32,
    ) -> Result {
        check_device(device).and(with(|runtime| texture_unit(&runtime.emulator)))?;
        width.set(i32::MAX as usize / format.get(0)?.format()?.bytes())
    }
);
