//! Contexts. As under ROCm, each is only another name for its device.

use std::cell::RefCell;

use super::device::{check_device, hipDeviceSynchronize, hipGetDevice, hipGetDeviceFlags, hipSetDeviceFlags};
use super::export::api;
use crate::c::Out;
use crate::handles::Handle;
use crate::status::{Result, Status, require};

pub const CONTEXT: Handle = 0x100;
const API_VERSION: u32 = 4;

thread_local!(static STACK: RefCell<Vec<Handle>> = RefCell::new(vec![CONTEXT]));

/// A thread's storage is gone by the time that static destructors destroy their contexts.
fn with_stack<T: Default>(act: impl FnOnce(&mut Vec<Handle>) -> T) -> T {
    STACK.try_with(|stack| act(&mut stack.borrow_mut())).unwrap_or_default()
}

api!(
    fn hipCtxCreate(context: Out<Handle>, _flags: u32, device: i32) -> Result {
        hipDevicePrimaryCtxRetain(context, device).and_then(|()| hipCtxPushCurrent(CONTEXT))
    }
    fn hipCtxDestroy(context: Handle) -> Result {
        require(context == CONTEXT, Status::InvalidValue)?;
        with_stack(|stack| stack.truncate(stack.len().saturating_sub(1).max(1)));
        Ok(())
    }
    fn hipCtxPushCurrent(context: Handle) -> Result {
        require(context == CONTEXT, Status::InvalidContext).map(|()| with_stack(|stack| stack.push(context)))
    }
    fn hipCtxPopCurrent(context: Out<Handle>) -> Result {
        with_stack(Vec::pop).map(|top| context.offer(top)).ok_or(Status::InvalidContext)
    }
    fn hipCtxSetCurrent(context: Handle) -> Result {
        require(context == 0 || context == CONTEXT, Status::InvalidContext)?;
        with_stack(Vec::pop);
        if context == 0 { Ok(()) } else { hipCtxPushCurrent(context) }
    }
    fn hipCtxGetCurrent(context: Out<Handle>) -> Result {
        context.set(with_stack(|stack| stack.last().copied().unwrap_or(0)))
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
        check_device(device).and_then(|()| context.set(CONTEXT))
    }
    fn hipDevicePrimaryCtxRelease(device: i32) -> Result {
        check_device(device)
    }
    fn hipDevicePrimaryCtxReset(device: i32) -> Result {
        check_device(device)
    }
    fn hipDevicePrimaryCtxSetFlags(device: i32, flags: u32) -> Result {
        check_device(device).and_then(|()| hipSetDeviceFlags(flags))
    }
    fn hipDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Result {
        check_device(device).and_then(|()| hipGetDeviceFlags(flags)).and_then(|()| active.set(1))
    }
);
