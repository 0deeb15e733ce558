//! What the device says of itself: one table for both layouts of `hipDeviceProp_t` and for the attributes.

use gfxmatrix_isa::{Model, Target};

use crate::images::LARGEST_IMAGE;
use crate::kernels::MOST_WORKGROUP_SIZE;
use crate::memory::DEVICE_BYTES;

/// Nominal, like the memory's speed and width and the size of the L2: the emulator has no notion of time.
const CLOCK_KHZ: u64 = 1_000_000;
const REGISTERS: u64 = 65536;
/// Every feature bit of `hipDeviceArch_t` but funnel shifts, extended barriers, surfaces and child launches.
const ARCH_BITS: u64 = 0x97ff;
/// The numbers of `hipDeviceAttribute_t`. One that the table lacks is zero: the device does not offer it.
const ATTRIBUTES: [std::ops::RangeInclusive<i32>; 2] = [0..=92, 10_000..=10_020];

#[derive(Clone, Copy)]
pub enum Layout {
    /// Up to HIP 5.
    Legacy,
    R0600,
}

/// In a column of the table: the property is absent there.
const NO: i32 = -1;

/// Its attribute number, its offset in each layout, its width in bytes, and its value.
struct Property(i32, [i32; 2], usize, u64);

pub struct Properties<'a> {
    pub target: &'a Target,
    pub model: Model,
    pub device: usize,
}

impl Properties<'_> {
    /// Libraries key their kernel caches on it, so no two targets share one.
    pub fn name(&self) -> String {
        format!("gfxmatrix emulated {}", self.target.to_string().replace(':', " "))
    }

    pub fn uuid(&self) -> [u8; 16] {
        let hash = blake3::hash(self.name().as_bytes());
        std::array::from_fn(|index| hash.as_bytes()[index] ^ self.device as u8)
    }

    /// The processor's name without `gfx`, split before its last two digits: gfx90a is 9, 0.
    pub fn version(&self) -> [u64; 2] {
        let number = &self.model.isa.name()["gfx".len()..];
        let own = self.target.processor_name().get("gfx".len()..).filter(|own| own.len() == number.len());
        let (major, rest) = own.unwrap_or(number).split_at(number.len() - 2);
        [major, &rest[..1]].map(|digits| digits.parse().unwrap_or(0))
    }

    #[rustfmt::skip]
    fn table(&self) -> impl Iterator<Item = Property> {
        let model = self.model;
        let waves = model.waves_per_compute_unit * model.units_per_multiprocessor();
        let [units, waves, lds, lanes, threads] =
            [model.multiprocessors(), waves, model.lds_bytes, model.native_wave_size(), MOST_WORKGROUP_SIZE].map(u64::from);
        let vgprs = if model.isa.has_unified_registers() { 512 } else { 256 };
        let images = u64::from(model.isa.capabilities().images.is_some());
        let [side, _, depth] = LARGEST_IMAGE.map(|extent| images * extent as u64);
        let ([major, minor], most) = (self.version(), i32::MAX as u64);
        [
            Property(84,    [256,  288], 8, DEVICE_BYTES as u64), // totalGlobalMem
            Property(74,    [264,  296], 8, lds),                 // sharedMemPerBlock
            Property(71,    [272,  304], 4, REGISTERS),           // regsPerBlock
            Property(87,    [276,  308], 4, lanes),               // warpSize
            Property(58,    [712,  312], 8, most),                // memPitch
            Property(56,    [280,  320], 4, threads),             // maxThreadsPerBlock
            Property(26,    [284,  324], 4, threads),             // maxThreadsDim
            Property(27,    [288,  328], 4, threads),
            Property(28,    [292,  332], 4, threads),
            Property(29,    [296,  336], 4, most),                // maxGridSize
            Property(30,    [300,  340], 4, 65536),
            Property(31,    [304,  344], 4, 65536),
            Property(5,     [308,  348], 4, CLOCK_KHZ),           // clockRate
            Property(83,    [320,  352], 8, most),                // totalConstMem
            Property(23,    [328,  360], 4, major),
            Property(61,    [332,  364], 4, minor),
            Property(81,    [720,  368], 8, 256),                 // textureAlignment
            Property(82,    [728,  376], 8, 256),                 // texturePitchAlignment
            Property(63,    [336,  388], 4, units),               // multiProcessorCount
            Property(3,     [388,  400], 4, 1),                   // canMapHostMemory
            Property(41,    [664,  416], 4, images * most),       // maxTexture1DLinear
            Property(39,    [668,  408], 4, side),                // maxTexture1D
            Property(43,    [672,  420], 4, side),                // maxTexture2D
            Property(44,    [676,  424], 4, side),
            Property(49,    [680,  456], 4, side),                // maxTexture3D
            Property(50,    [684,  460], 4, side),
            Property(51,    [688,  464], 4, depth),
            Property(40,    [NO,   484], 4, side),                // maxTexture1DLayered
            Property(NO,    [NO,   488], 4, depth),
            Property(46,    [NO,   492], 4, side),                // maxTexture2DLayered
            Property(NO,    [NO,   496], 4, side),
            Property(NO,    [NO,   500], 4, depth),
            Property(32,    [NO,   512], 4, side),                // maxSurface1D
            Property(34,    [NO,   516], 4, side),                // maxSurface2D
            Property(NO,    [NO,   520], 4, side),
            Property(36,    [NO,   524], 4, side),                // maxSurface3D
            Property(NO,    [NO,   528], 4, side),
            Property(NO,    [NO,   532], 4, depth),
            Property(8,     [360,  576], 4, 1),                   // concurrentKernels
            Property(67,    [368,  584], 4, self.device as u64),  // pciBusID
            Property(85,    [NO,   604], 4, 1),                   // unifiedAddressing
            Property(60,    [312,  608], 4, CLOCK_KHZ),           // memoryClockRate
            Property(59,    [316,  612], 4, 256),                 // memoryBusWidth
            Property(19,    [340,  616], 4, 4 << 20),             // l2CacheSize
            Property(57,    [344,  624], 4, waves * lanes),       // maxThreadsPerMultiProcessor
            Property(76,    [NO,   640], 8, lds),                 // sharedMemPerMultiprocessor
            Property(72,    [NO,   648], 4, REGISTERS),           // regsPerMultiprocessor
            Property(24,    [772,  652], 4, 1),                   // managedMemory
            Property(4,     [NO,   684], 4, 1),                   // canUseHostPointerForRegisteredMem
            Property(10,    [656,  688], 4, 1),                   // cooperativeLaunch
            Property(75,    [NO,   696], 8, lds),                 // sharedMemPerBlockOptin
            Property(25,    [NO,   712], 4, waves * lanes / threads), // maxBlocksPerMultiProcessor
            Property(90,    [NO,   728], 4, 1),                   // hostRegisterSupported
            Property(88,    [NO,   744], 4, 1),                   // memoryPoolsSupported
            Property(89,    [NO,    NO], 4, 1),                   // virtual memory management
            Property(10002, [376, 1416], 8, lds),                 // maxSharedMemoryPerMultiProcessor
            Property(10000, [352, 1424], 4, CLOCK_KHZ),           // clockInstructionRate
            Property(NO,    [356, 1428], 4, ARCH_BITS),           // arch
            Property(10013, [NO,    NO], 4, 1),                   // streams can wait for values
            Property(10014, [NO,    NO], 4, images),              // image support
            Property(10015, [NO,    NO], 4, units),               // physical multiprocessors
            Property(10017, [NO,    NO], 4, CLOCK_KHZ),           // wall clock rate
            Property(10018, [NO,    NO], 4, model.l2_count.into()), // XCCs, which have an L2 each
            Property(10019, [NO,    NO], 4, vgprs),               // vector registers for each lane
        ]
        .into_iter()
    }

    pub fn attribute(&self, number: i32) -> Option<i32> {
        let value = self.table().find(|property| property.0 == number).map_or(0, |property| property.3);
        ATTRIBUTES.iter().any(|known| known.contains(&number)).then_some(value.min(i32::MAX as u64) as i32)
    }

    pub fn to_bytes(&self, layout: Layout) -> Vec<u8> {
        let (size, arch_name_at) = [(792, 396), (1472, 1160)][layout as usize];
        let mut bytes = vec![0; size];
        let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
        put(0, self.name().as_bytes());
        put(arch_name_at, self.target.device_id().as_bytes());
        if let Layout::R0600 = layout {
            put(256, &self.uuid());
        }
        for Property(_, offsets, width, value) in self.table() {
            if let Ok(at) = usize::try_from(offsets[layout as usize]) {
                put(at, &value.to_le_bytes()[..width]);
            }
        }
        bytes
    }
}
