//! The calls of ROCm SMI with which programs identify the GPU. An emulated device has no clocks or sensors.

use std::ffi::c_char;

use super::export::{Answer, api};
use super::hsa;
use crate::c::{Out, Pointer, Text};
use crate::memory::DEVICE_BYTES;
use crate::properties::Properties;
use crate::status::Status;
use crate::{devices, report};

/// `rsmi_status_t`.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    InvalidArguments = 1,
    NotSupported = 2,
    Internal = 6,
    NotInitialized = 8,
    InsufficientSize = 11,
}

type Result<T = ()> = std::result::Result<T, Failure>;

const AMD: u16 = 0x1002;
/// `rsmi_memory_type_t`.
const VRAM: u32 = 0;

impl From<Status> for Failure {
    fn from(_: Status) -> Self {
        Self::InvalidArguments
    }
}

impl Answer for Result {
    type C = i32;

    fn into_c(self, _: &str) -> i32 {
        self.map_or_else(|failure| failure as i32, |()| 0)
    }

    fn for_trace(&self) -> String {
        crate::trace::outcome(self)
    }

    fn after_panic() -> Self {
        Err(Failure::Internal)
    }
}

fn describe<T>(device: u32, read: impl FnOnce(Properties) -> T) -> Result<T> {
    let found = hsa::describe(device as usize, read).ok_or(Failure::NotInitialized)?;
    if (device as usize) < devices::count() { Ok(found) } else { Err(Failure::InvalidArguments) }
}

fn write_text(text: &str, to: Pointer, room: usize) -> Result {
    let room = room.checked_sub(1).ok_or(Failure::InvalidArguments)?;
    to.write(&[&text.as_bytes()[..text.len().min(room)], &[0]].concat())?;
    if text.len() <= room { Ok(()) } else { Err(Failure::InsufficientSize) }
}

fn unsupported(what: &str) -> Failure {
    report::unsupported(what);
    Failure::NotSupported
}

api!(
    fn rsmi_init(_flags: u64) -> Result {
        describe(0, |_| ())
    }
    fn rsmi_shut_down() -> Result {
        Ok(())
    }
    fn rsmi_status_string(status: i32, text: Out<*const c_char>) -> Result {
        let name = match status {
            0 => c"RSMI_STATUS_SUCCESS",
            1 => c"RSMI_STATUS_INVALID_ARGS",
            2 => c"RSMI_STATUS_NOT_SUPPORTED",
            6 => c"RSMI_STATUS_INTERNAL_EXCEPTION",
            8 => c"RSMI_STATUS_INIT_ERROR",
            11 => c"RSMI_STATUS_INSUFFICIENT_SIZE",
            _ => c"RSMI_STATUS_UNKNOWN_ERROR",
        };
        Ok(text.set(name.as_ptr())?)
    }
    fn rsmi_num_monitor_devices(count: Out<u32>) -> Result {
        Ok(count.set(describe(0, |_| devices::count() as u32)?)?)
    }
    /// Programs match this against the address that HIP gives.
    fn rsmi_dev_pci_id_get(device: u32, address: Out<u64>) -> Result {
        Ok(address.set(describe(device, |_| u64::from(device) << 8)?)?)
    }
    fn rsmi_dev_vendor_id_get(device: u32, vendor: Out<u16>) -> Result {
        Ok(vendor.set(describe(device, |_| AMD)?)?)
    }
    fn rsmi_dev_vendor_name_get(device: u32, name: Pointer, room: usize) -> Result {
        write_text(describe(device, |_| "AMD")?, name, room)
    }
    fn rsmi_dev_name_get(device: u32, name: Pointer, room: usize) -> Result {
        write_text(&describe(device, |it| it.name())?, name, room)
    }
    fn rsmi_dev_brand_get(device: u32, name: Pointer, room: u32) -> Result {
        rsmi_dev_name_get(device, name, room as usize)
    }
    fn rsmi_dev_market_name_get(device: u32, name: Pointer, room: u32) -> Result {
        rsmi_dev_name_get(device, name, room as usize)
    }
    /// In hexadecimal, it is the UUID that HSA gives.
    fn rsmi_dev_unique_id_get(device: u32, id: Out<u64>) -> Result {
        Ok(id.set(describe(device, |it| (u128::from_be_bytes(it.uuid()) >> 64) as u64)?)?)
    }
    fn rsmi_dev_node_id_get(device: u32, node: Out<u32>) -> Result {
        Ok(node.set(describe(device, |_| 1 + device)?)?)
    }
    fn rsmi_dev_memory_total_get(device: u32, kind: u32, bytes: Out<u64>) -> Result {
        if kind != VRAM {
            return Err(unsupported(&format!("rsmi_dev_memory_total_get for memory of type {kind}")));
        }
        Ok(bytes.set(describe(device, |_| DEVICE_BYTES as u64)?)?)
    }
    fn rsmi_dev_metrics_xcd_counter_get(device: u32, count: Out<u16>) -> Result {
        Ok(count.set(describe(device, |it| it.model.l2_count as u16)?)?)
    }
    /// The shim calls this for each name that has no export here.
    fn rsmi_lacks(name: Text) -> Result {
        Err(unsupported(&name.text()?))
    }
);
