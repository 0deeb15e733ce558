//! The one device and its settings.

use std::sync::atomic::{AtomicU32, Ordering};

use super::export::api;
use crate::c::{Array, Out, Pointer, Text};
use crate::memory::DEVICE_BYTES;
use crate::properties::{Layout, Properties};
use crate::report;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::streams::Streams;

const BUS_ID: &str = "0000:00:00.0";
const STACK_LIMIT: i32 = 0;
const HEAP_LIMIT: i32 = 2;

static DEVICE_FLAGS: AtomicU32 = AtomicU32::new(0);

/// `hipChannelFormatDesc`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ChannelFormat(pub [i32; 5]);

/// `hipMemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Location {
    pub kind: i32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: Self = Self { kind: 1, id: 0 };

    /// `wrong_id` is the answer if it names a device that is not there.
    pub fn check(self, wrong_id: Status) -> Result {
        require(self.kind == Self::DEVICE.kind, Status::InvalidValue).and(require(self.id == 0, wrong_id))
    }

    /// The device's number, or -1 for the host.
    pub fn ordinal(self) -> Result<i32> {
        require((1..=4).contains(&self.kind), Status::InvalidValue)?;
        Ok(if self.kind == Self::DEVICE.kind { self.id } else { -1 })
    }
}

pub fn check_device(device: i32) -> Result {
    with(|_| require(device == 0, Status::InvalidDevice))
}

fn describe<T>(device: i32, read: impl FnOnce(Properties) -> T) -> Result<T> {
    check_device(device)?;
    with(|runtime| Ok(read(Properties { target: &runtime.target, model: runtime.emulator.model() })))
}

fn write_text(text: &str, to: Pointer, room: i32) -> Result {
    let room = usize::try_from(room).ok().and_then(|room| room.checked_sub(1)).ok_or(Status::InvalidValue)?;
    to.write(&[&text.as_bytes()[..text.len().min(room)], &[0]].concat())
}

fn limit(which: i32) -> Result<usize> {
    match which {
        STACK_LIMIT => with(|runtime| Ok(runtime.emulator.stack_bytes() as usize)),
        HEAP_LIMIT => Ok(DEVICE_BYTES),
        _ => Err(Status::UnsupportedLimit),
    }
}

api!(
    fn hipInit(flags: u32) -> Result {
        with(|_| require(flags == 0, Status::InvalidValue))
    }
    fn hipGetDeviceCount(count: Out<i32>) -> Result {
        let found = check_device(0);
        count.set(found.is_ok().into()).and(found)
    }
    fn hipGetDevice(device: Out<i32>) -> Result {
        hipDeviceGet(device, 0)
    }
    fn hipSetDevice(device: i32) -> Result {
        check_device(device)
    }
    fn hipSetValidDevices(devices: Array<i32>, count: i32) -> Result {
        require(count == 0 || count == 1, Status::InvalidValue)?;
        devices.first(count as usize)?.into_iter().try_for_each(check_device)
    }
    fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Result {
        check_device(ordinal).and_then(|()| device.set(0))
    }
    fn hipChooseDevice(device: Out<i32>, _wanted: Pointer) -> Result {
        hipGetDevice(device)
    }
    fn hipChooseDeviceR0000(device: Out<i32>, _wanted: Pointer) -> Result {
        hipGetDevice(device)
    }
    fn hipChooseDeviceR0600(device: Out<i32>, _wanted: Pointer) -> Result {
        hipGetDevice(device)
    }
    fn hipGetDeviceProperties(properties: Pointer, device: i32) -> Result {
        properties.write(&describe(device, |it| it.to_bytes(Layout::Legacy))?)
    }
    fn hipGetDevicePropertiesR0000(properties: Pointer, device: i32) -> Result {
        hipGetDeviceProperties(properties, device)
    }
    fn hipGetDevicePropertiesR0600(properties: Pointer, device: i32) -> Result {
        properties.write(&describe(device, |it| it.to_bytes(Layout::R0600))?)
    }
    fn hipDeviceGetAttribute(value: Out<i32>, attribute: i32, device: i32) -> Result {
        value.set(describe(device, |it| it.attribute(attribute))?.ok_or(Status::InvalidValue)?)
    }
    fn hipDeviceGetName(name: Pointer, room: i32, device: i32) -> Result {
        write_text(&describe(device, |it| it.name())?, name, room)
    }
    fn hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Result {
        uuid.set(describe(device, |it| it.uuid())?)
    }
    fn hipDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) -> Result {
        let version = describe(device, |it| it.version())?;
        major.set(version[0] as i32).and(minor.set(version[1] as i32))
    }
    fn hipDeviceTotalMem(bytes: Out<usize>, device: i32) -> Result {
        check_device(device).and_then(|()| bytes.set(DEVICE_BYTES))
    }
    fn hipDeviceGetPCIBusId(id: Pointer, room: i32, device: i32) -> Result {
        check_device(device).and_then(|()| write_text(BUS_ID, id, room))
    }
    fn hipDeviceGetByPCIBusId(device: Out<i32>, id: Text) -> Result {
        require(id.text()? == BUS_ID, Status::InvalidValue).and_then(|()| hipGetDevice(device))
    }
    fn hipDeviceSynchronize() -> Result {
        with(|runtime| runtime.streams.forbid_unsafe_call())
    }
    fn hipDeviceReset() -> Result {
        with(|runtime| {
            runtime.streams = Streams::new();
            runtime.images.free_all(&mut runtime.emulator, &mut runtime.allocations)?;
            runtime.allocations.free_all(&mut runtime.emulator)
        })
    }
    fn hipSetDeviceFlags(flags: u32) -> Result {
        DEVICE_FLAGS.store(flags, Ordering::Relaxed);
        Ok(())
    }
    fn hipGetDeviceFlags(flags: Out<u32>) -> Result {
        flags.set(DEVICE_FLAGS.load(Ordering::Relaxed))
    }
    fn hipDeviceGetLimit(bytes: Out<usize>, which: i32) -> Result {
        bytes.set(limit(which)?)
    }
    /// The heap's limit is fixed, so only a request that it already meets is granted.
    fn hipDeviceSetLimit(which: i32, bytes: usize) -> Result {
        if which == STACK_LIMIT {
            return with(|runtime| require(runtime.emulator.set_stack_bytes(bytes), Status::InvalidValue));
        }
        let most = limit(which)?;
        if bytes <= most {
            Ok(())
        } else {
            Err(report::unsupported(&format!("hipDeviceSetLimit above {most} bytes")))
        }
    }
    fn hipDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Result {
        check_device(device).and(check_device(peer)).and_then(|()| can.set(0))
    }
    fn hipDeviceEnablePeerAccess(_peer: i32, _flags: u32) -> Result {
        Err(Status::InvalidDevice)
    }
    fn hipDeviceDisablePeerAccess(_peer: i32) -> Result {
        Err(Status::InvalidDevice)
    }
    /// AMD GPUs have no such choices, so these hints do nothing under ROCm either.
    fn hipDeviceSetCacheConfig(_choice: i32) -> Result {
        Ok(())
    }
    fn hipDeviceGetCacheConfig(choice: Out<i32>) -> Result {
        choice.set(0)
    }
    fn hipDeviceSetSharedMemConfig(_choice: i32) -> Result {
        Ok(())
    }
    fn hipDeviceGetSharedMemConfig(four_byte_banks: Out<i32>) -> Result {
        four_byte_banks.set(1)
    }
    fn hipCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> ChannelFormat {
        ChannelFormat([x, y, z, w, kind])
    }
    /// Host code from old compilers finds its half-precision conversions in libamdhip64.
    fn __gnu_f2h_ieee(value: f32) -> u16 {
        half::f16::from_f32(value).to_bits()
    }
    fn __gnu_h2f_ieee(bits: u16) -> f32 {
        half::f16::from_bits(bits).to_f32()
    }
);
