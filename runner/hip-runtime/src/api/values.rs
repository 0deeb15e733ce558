//! Streams that write a word, or wait for one.

use super::export::api;
use crate::c::{Array, Pointer};
use crate::handles::Handle;
use crate::queue::submit;
use crate::runtime::Runtime;
use crate::status::{Result, Status, require};
use crate::transfers::{Extent, Place, Region};
use crate::work::{Test, ValueOperation, Work};

pub const MOST_IN_A_BATCH: u32 = 256;

/// `hipStreamBatchMemOpParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Parameters {
    operation: u32,
    address: Pointer,
    value: u64,
    flags: u32,
    rest: [u32; 5],
}

/// `wait` is a test's number and a mask.
fn operation(
    runtime: &Runtime,
    at: Pointer,
    bytes: usize,
    value: u64,
    wait: Option<(u32, u64)>,
) -> Result<ValueOperation> {
    let (place, all) = (runtime.place(at), u64::MAX >> (64 - 8 * bytes));
    let is_visible =
        matches!(place, Place::Device(_)) || runtime.allocations.containing(at.address()).is_some();
    require(is_visible, Status::InvalidValue)?;
    Region::line(place).check(Extent::line(bytes), &runtime.emulator, &runtime.allocations)?;
    let tests = [Test::AtLeast, Test::Equal, Test::And, Test::Nor];
    let wait = wait.map(|(test, mask)| {
        tests.get(test as usize).map(|test| (*test, mask & all)).ok_or(Status::InvalidValue)
    });
    Ok(ValueOperation { place, bytes, value: value & all, wait: wait.transpose()? })
}

fn single(stream: Handle, at: Pointer, bytes: usize, value: u64, wait: Option<(u32, u64)>) -> Result {
    submit(stream, |runtime| Ok(Work::Values(vec![operation(runtime, at, bytes, value, wait)?])))
}

/// ROCm has no barriers and flushes either.
pub fn batch(runtime: &Runtime, list: Array<Parameters>, count: u32, flags: u32) -> Result<Work> {
    require(flags == 0 && (1..=MOST_IN_A_BATCH).contains(&count), Status::InvalidValue)?;
    let each = list.first(count as usize)?.into_iter().map(|it| match it.operation {
        1 => operation(runtime, it.address, 4, it.value, Some((it.flags, u64::MAX))),
        2 => operation(runtime, it.address, 4, it.value, None),
        4 => operation(runtime, it.address, 8, it.value, Some((it.flags, u64::MAX))),
        5 => operation(runtime, it.address, 8, it.value, None),
        _ => Err(Status::InvalidValue),
    });
    each.collect::<Result<_>>().map(Work::Values)
}

api!(
    fn hipStreamWriteValue32(stream: Handle, at: Pointer, value: u32, _flags: u32) -> Result {
        single(stream, at, 4, value.into(), None)
    }
    fn hipStreamWriteValue64(stream: Handle, at: Pointer, value: u64, _flags: u32) -> Result {
        single(stream, at, 8, value, None)
    }
    fn hipStreamWaitValue32(stream: Handle, at: Pointer, value: u32, test: u32, mask: u32) -> Result {
        single(stream, at, 4, value.into(), Some((test, mask.into())))
    }
    fn hipStreamWaitValue64(stream: Handle, at: Pointer, value: u64, test: u32, mask: u64) -> Result {
        single(stream, at, 8, value, Some((test, mask)))
    }
    fn hipStreamBatchMemOp(stream: Handle, count: u32, list: Array<Parameters>, flags: u32) -> Result {
        submit(stream, |runtime| batch(runtime, list, count, flags))
    }
);
