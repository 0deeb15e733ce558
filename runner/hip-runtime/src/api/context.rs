//! Contexts. As under ROCm, each is only another name for its device.

use std::cell::RefCell;

use super::device::{check_device, hipDeviceSynchronize, hipGetDevice, hipGetDeviceFlags, hipSetDeviceFlags};
use super::export::api;
use crate::c::Out;
use crate::devices;
use crate::handles::Handle;
use crate::status::{Result, Status, require};

const API_VERSION: u32 = 4;

thread_local! {
    /// The top one stands for the current device, whichever that was when it was pushed.
    static STACK: RefCell<Vec<usize>> = RefCell::new(vec![0]);
}

pub fn context_of(device: usize) -> Handle {
    0x100 + 0x10 * device as u64
}

fn device_of(context: Handle, unknown: Status) -> Result<usize> {
    (0..devices::count()).find(|device| context_of(*device) == context).ok_or(unknown)
}

/// Gives the context that was current.
fn pop() -> Option<Handle> {
    with_stack(|stack| {
        let top = stack.pop().map(|_| context_of(devices::current()));
        stack.last().into_iter().for_each(|device| devices::choose(*device));
        top
    })
}

/// A thread's storage is gone by the time that static destructors destroy their contexts.
fn with_stack<T: Default>(act: impl FnOnce(&mut Vec<usize>) -> T) -> T {
    STACK.try_with(|stack| act(&mut stack.borrow_mut())).unwrap_or_default()
}

api!(
    fn hipCtxCreate(context: Out<Handle>, _flags: u32, device: i32) -> Result {
        hipDevicePrimaryCtxRetain(context, device).and_then(|()| hipCtxPushCurrent(context.get()?))
    }
    fn hipCtxDestroy(context: Handle) -> Result {
        device_of(context, Status::InvalidValue)?;
        if with_stack(|stack| stack.len() > 1) {
            pop();
        }
        Ok(())
    }
    fn hipCtxPushCurrent(context: Handle) -> Result {
        let device = device_of(context, Status::InvalidContext)?;
        with_stack(|stack| {
            stack.last_mut().into_iter().for_each(|top| *top = devices::current());
            stack.push(device);
        });
        devices::choose(device);
        Ok(())
    }
    fn hipCtxPopCurrent(context: Out<Handle>) -> Result {
        pop().map(|top| context.offer(top)).ok_or(Status::InvalidContext)
    }
    fn hipCtxSetCurrent(context: Handle) -> Result {
        require(context == 0, Status::InvalidContext)
            .or(device_of(context, Status::InvalidContext).map(drop))?;
        pop();
        if context == 0 { Ok(()) } else { hipCtxPushCurrent(context) }
    }
    fn hipCtxGetCurrent(context: Out<Handle>) -> Result {
        context.set(with_stack(|stack| stack.last().map_or(0, |_| context_of(devices::current()))))
    }
    fn hipCtxGetDevice(device: Out<i32>) -> Result {
        hipGetDevice(device)
    }
    fn hipCtxGetApiVersion(_context: Handle, version: Out<u32>) -> Result {
        version.set(API_VERSION)
    }
    fn hipCtxGetFlags(flags: Out<u32>) -> Result {
        hipGetDeviceFlags(flags)
    }
    fn hipCtxSynchronize() -> Result {
        hipDeviceSynchronize()
    }
    fn hipDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Result {
        context.set(context_of(check_device(device)?))
    }
    fn hipDevicePrimaryCtxRelease(device: i32) -> Result {
        check_device(device).map(drop)
    }
    fn hipDevicePrimaryCtxReset(device: i32) -> Result {
        check_device(device).map(drop)
    }
    fn hipDevicePrimaryCtxSetFlags(device: i32, flags: u32) -> Result {
        check_device(device).and_then(|_| hipSetDeviceFlags(flags))
    }
    fn hipDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Result {
        check_device(device).and_then(|_| hipGetDeviceFlags(flags)).and_then(|()| active.set(1))
    }
);
