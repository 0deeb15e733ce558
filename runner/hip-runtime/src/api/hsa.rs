//! The HSA calls with which programs identify the GPU. HSA's queues and memory are not provided.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering};

use super::export::{Answer, api};
use crate::c::{Out, Pointer, Text};
use crate::properties::Properties;
use crate::status::Status;
use crate::{devices, report, settings};

/// `hsa_status_t`.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Other = 0x1000,
    InvalidArgument = 0x1001,
    InvalidAgent = 0x1004,
    NotInitialized = 0x100b,
    InvalidIsa = 0x100f,
}

type Result<T = ()> = std::result::Result<T, Failure>;
type Visitor = Option<extern "C" fn(u64, Pointer) -> i32>;

/// Handles. As under ROCm, the host is the first agent.
const HOST: u64 = 1;
const ISA: u64 = 2;
const FIRST_GPU: u64 = 3;
const NAME_BYTES: usize = 63;

static USERS: AtomicU32 = AtomicU32::new(0);

impl From<Status> for Failure {
    fn from(_: Status) -> Self {
        Self::InvalidArgument
    }
}

impl Answer for Result {
    type C = i32;

    fn into_c(self, _: &str) -> i32 {
        code_of(self.map(|()| 0))
    }

    fn for_trace(&self) -> String {
        crate::trace::outcome(self)
    }

    fn after_panic() -> Self {
        Err(Failure::Other)
    }
}

fn code_of(result: Result<i32>) -> i32 {
    result.unwrap_or_else(|failure| failure as i32)
}

fn check_started() -> Result {
    if USERS.load(Ordering::Relaxed) == 0 { Err(Failure::NotInitialized) } else { Ok(()) }
}

/// `None` without a device.
pub fn describe<T>(device: usize, read: impl FnOnce(Properties) -> T) -> Option<T> {
    let target = settings::target().ok()?;
    Some(read(Properties { target: &target, model: target.model()?, device }))
}

fn gpus() -> std::ops::Range<u64> {
    FIRST_GPU..FIRST_GPU + devices::count() as u64
}

/// A visitor that returns anything but 0 ends the walk, and decides its status.
fn visit(handles: &[u64], visitor: Visitor, data: Pointer) -> Result<i32> {
    check_started()?;
    let visitor = visitor.ok_or(Failure::InvalidArgument)?;
    Ok(handles.iter().map(|handle| visitor(*handle, data)).find(|status| *status != 0).unwrap_or(0))
}

fn answer(
    what: &str,
    attribute: u32,
    value: Pointer,
    find: impl FnOnce(Properties) -> Option<Vec<u8>>,
) -> Result {
    check_started()?;
    let Some(bytes) = describe(0, find).ok_or(Failure::Other)? else {
        report::unsupported(&format!("attribute {attribute:#x} of an HSA {what}"));
        return Err(Failure::InvalidArgument);
    };
    Ok(value.write(&bytes)?)
}

fn word(value: u32) -> Vec<u8> {
    value.to_le_bytes().into()
}

fn name(text: &str) -> Vec<u8> {
    text.bytes().take(NAME_BYTES - 1).chain(std::iter::repeat(0)).take(NAME_BYTES).collect()
}

#[rustfmt::skip]
fn host_attribute(attribute: u32) -> Option<Vec<u8>> {
    Some(match attribute {
        0 | 1 | 0xa009 => name("CPU"),            // name, vendor, product
        2 => word(2),                             // feature: agent dispatch
        6 | 16 | 17 | 0xa004 => word(0),          // wave size, node, type of device, the driver's node
        19 => vec![0; 8],                         // ISA
        0xa006 | 0xa00f => word(0),               // place on the PCI bus, PCI domain
        0xa011 => b"CPU-XX\0".into(),             // UUID
        _ => return None,
    })
}

#[rustfmt::skip]
fn gpu_attribute(attribute: u32, device: Properties) -> Option<Vec<u8>> {
    let model = device.model;
    let uuid = || device.uuid()[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    Some(match attribute {
        0 => name(device.target.processor_name()),
        1 => name("AMD"),
        2 | 3 => word(1),                         // feature: kernel dispatch; the large machine model
        4 => word(0),                             // the base profile
        6 => word(model.native_wave_size()),
        7 => 1024u16.to_le_bytes().repeat(3),     // a workgroup's largest extents
        8 => word(1024),                          // and its largest size
        9 => word(u32::MAX).repeat(3),            // the same for a grid
        10 => word(u32::MAX),
        16 | 0xa004 => word(1 + device.device as u32), // node, the driver's node
        17 => word(1),                            // type of device
        19 => ISA.to_le_bytes().into(),
        21 | 22 => 1u16.to_le_bytes().into(),     // HSA's version
        24 => vec![1],                            // fast half precision
        0xa002 => word(model.compute_units),
        0xa006 => word((device.device as u32) << 8), // place on the PCI bus
        0xa00f => word(0),                        // PCI domain
        0xa009 => name(&device.name()),
        0xa00a => word(model.waves_per_compute_unit),
        0xa00b => word(4 / model.units_per_multiprocessor()), // SIMDs of a compute unit
        0xa011 => format!("GPU-{}\0", uuid()).into(),
        0xa111 => word(model.l2_count),           // XCCs
        _ => return None,
    })
}

fn isa_attribute(attribute: u32, device: Properties) -> Option<Vec<u8>> {
    let name = format!("amdgcn-amd-amdhsa--{}\0", device.target.device_id());
    match attribute {
        0 => Some(word(name.len() as u32)),
        1 => Some(name.into()),
        _ => None,
    }
}

fn text_of(status: i32) -> Option<&'static CStr> {
    Some(match status {
        0 => c"HSA_STATUS_SUCCESS",
        1 => c"HSA_STATUS_INFO_BREAK",
        0x1000 => c"HSA_STATUS_ERROR",
        0x1001 => c"HSA_STATUS_ERROR_INVALID_ARGUMENT",
        0x1004 => c"HSA_STATUS_ERROR_INVALID_AGENT",
        0x100b => c"HSA_STATUS_ERROR_NOT_INITIALIZED",
        0x100f => c"HSA_STATUS_ERROR_INVALID_ISA",
        _ => return None,
    })
}

api!(
    fn hsa_init() -> Result {
        describe(0, |_| _ = USERS.fetch_add(1, Ordering::Relaxed)).ok_or(Failure::Other)
    }
    fn hsa_shut_down() -> Result {
        let left = USERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |users| users.checked_sub(1));
        left.map(drop).or(Err(Failure::NotInitialized))
    }
    fn hsa_status_string(status: i32, text: Out<*const c_char>) -> Result {
        Ok(text.set(text_of(status).ok_or(Failure::InvalidArgument)?.as_ptr())?)
    }
    fn hsa_system_get_info(attribute: u32, value: Pointer) -> Result {
        answer("system", attribute, value, |_| match attribute {
            0 | 1 => Some(1u16.to_le_bytes().into()), // HSA's version
            5 => Some(word(0)),                       // little-endian
            6 => Some(word(1)),                       // the large machine model
            _ => None,
        })
    }
    fn hsa_iterate_agents(visitor: Visitor, data: Pointer) -> i32 {
        code_of(visit(&Vec::from_iter([HOST].into_iter().chain(gpus())), visitor, data))
    }
    fn hsa_agent_get_info(agent: u64, attribute: u32, value: Pointer) -> Result {
        match agent {
            HOST => answer("host agent", attribute, value, |_| host_attribute(attribute)),
            _ if gpus().contains(&agent) => answer("GPU agent", attribute, value, |first| {
                gpu_attribute(attribute, Properties { device: (agent - FIRST_GPU) as usize, ..first })
            }),
            _ => Err(Failure::InvalidAgent),
        }
    }
    fn hsa_agent_iterate_isas(agent: u64, visitor: Visitor, data: Pointer) -> i32 {
        code_of(match agent {
            HOST => visit(&[], visitor, data),
            _ if gpus().contains(&agent) => visit(&[ISA], visitor, data),
            _ => Err(Failure::InvalidAgent),
        })
    }
    fn hsa_isa_get_info_alt(isa: u64, attribute: u32, value: Pointer) -> Result {
        if isa != ISA {
            return Err(Failure::InvalidIsa);
        }
        answer("ISA", attribute, value, |device| isa_attribute(attribute, device))
    }
    fn hsa_isa_get_info(isa: u64, attribute: u32, _index: u32, value: Pointer) -> Result {
        hsa_isa_get_info_alt(isa, attribute, value)
    }
    /// The shim calls this for each name that has no export here.
    fn hsa_lacks(name: Text) -> Result {
        report::unsupported(&name.text()?);
        Err(Failure::Other)
    }
);
