//! The devices, their settings, and their access to each other.

use std::sync::atomic::{AtomicU32, Ordering};

use super::export::api;
use crate::c::{Array, Out, Pointer, Text};
use crate::memory::{DEVICE_BYTES, Kind};
use crate::properties::{Layout, Properties};
use crate::queue::{settle_kernels, wait_for_device};
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::{devices, report};

const STACK_LIMIT: i32 = 0;
const HEAP_LIMIT: i32 = 2;

static DEVICE_FLAGS: AtomicU32 = AtomicU32::new(0);

/// `hipChannelFormatDesc`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ChannelFormat(pub [i32; 5]);

/// `hipMemLocation`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub kind: i32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: Self = Self { kind: 1, id: 0 };

    /// Gives the device. `wrong_id` is the answer if that is not there.
    pub fn check(self, wrong_id: Status) -> Result<usize> {
        require(self.kind == Self::DEVICE.kind, Status::InvalidValue)?;
        devices::checked(self.id).or(Err(wrong_id))
    }

    /// The device's number, or -1 for the host.
    pub fn ordinal(self) -> Result<i32> {
        require((1..=4).contains(&self.kind), Status::InvalidValue)?;
        Ok(if self.kind == Self::DEVICE.kind { self.id } else { -1 })
    }
}

pub fn check_device(device: i32) -> Result<usize> {
    with(|_| devices::checked(device))
}

fn describe<T>(device: i32, read: impl FnOnce(Properties) -> T) -> Result<T> {
    let device = check_device(device)?;
    with(|runtime| Ok(read(Properties { target: &runtime.target, model: runtime.emulator.model(), device })))
}

fn bus_id(device: usize) -> String {
    format!("0000:{device:02x}:00.0")
}

fn peer_of_current(peer: i32) -> Result<[usize; 2]> {
    let pair @ [own, peer] = [devices::current(), check_device(peer)?];
    require(own != peer, Status::InvalidDevice).map(|()| pair)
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
        count.set(devices::count() as i32).and(check_device(0).map(drop))
    }
    fn hipGetDevice(device: Out<i32>) -> Result {
        hipDeviceGet(device, devices::current() as i32)
    }
    fn hipSetDevice(device: i32) -> Result {
        check_device(device).map(devices::choose)
    }
    fn hipSetValidDevices(list: Array<i32>, count: i32) -> Result {
        require((0..=devices::count() as i32).contains(&count), Status::InvalidValue)?;
        list.first(count as usize)?.into_iter().try_for_each(|device| check_device(device).map(drop))
    }
    fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Result {
        device.set(check_device(ordinal)? as i32)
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
        check_device(device).and_then(|_| bytes.set(DEVICE_BYTES))
    }
    fn hipDeviceGetPCIBusId(id: Pointer, room: i32, device: i32) -> Result {
        write_text(&bus_id(check_device(device)?), id, room)
    }
    fn hipDeviceGetByPCIBusId(device: Out<i32>, id: Text) -> Result {
        let id = id.text()?;
        device.set((0..devices::count()).find(|own| bus_id(*own) == id).ok_or(Status::InvalidValue)? as i32)
    }
    fn hipDeviceSynchronize() -> Result {
        with(|runtime| runtime.streams.forbid_during_any_capture(Status::StreamCaptureUnsupported))?;
        wait_for_device(devices::current())
    }
    fn hipDeviceReset() -> Result {
        let device = devices::current();
        wait_for_device(device)?;
        with(|it| {
            it.streams.reset(device);
            it.images.free_all(&mut it.emulator, &mut it.allocations, device)?;
            let all = it.allocations.live().chain(it.allocations.registered());
            for own in all.filter(|own| own.device == device).collect::<Vec<_>>() {
                if let Kind::Registered { .. } = own.kind {
                    it.unregister(own.start)
                } else {
                    it.free(own.start)
                }?;
            }
            it.allocations.pools.reset(device);
            Ok(())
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
            settle_kernels(|it| it.modules.functions.all.values().map(|function| function.module).collect())?;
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
        can.set((check_device(device)? != check_device(peer)?).into())
    }
    fn hipDeviceEnablePeerAccess(peer: i32, flags: u32) -> Result {
        let pair = require(flags == 0, Status::InvalidValue).and(peer_of_current(peer))?;
        with(|it| require(it.allocations.peers.insert(pair), Status::PeerAccessAlreadyEnabled))
    }
    /// Kernels that are already queued keep their access.
    fn hipDeviceDisablePeerAccess(peer: i32) -> Result {
        let pair = peer_of_current(peer)?;
        wait_for_device(devices::current())?;
        with(|it| require(it.allocations.peers.remove(&pair), Status::PeerAccessNotEnabled))
    }
    /// `which` is a `hipDeviceP2PAttr`. Every pair has access and atomics, and none is nearer than another.
    fn hipDeviceGetP2PAttribute(value: Out<i32>, which: u32, device: i32, peer: i32) -> Result {
        require(check_device(device)? != check_device(peer)?, Status::InvalidDevice)?;
        value.set(*[0, 1, 1, 0].get(which as usize).ok_or(Status::InvalidValue)?)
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
