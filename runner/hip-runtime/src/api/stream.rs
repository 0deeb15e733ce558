//! Streams, events and host functions.

use std::sync::Arc;

use crate::c::{Array, Out, api};
use crate::handles::Handle;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::streams::{Event, NON_BLOCKING, PER_THREAD_STREAM, Stream};
use crate::work::{Work, submit};

const LEAST_PRIORITY: i32 = 1;
const GREATEST_PRIORITY: i32 = -1;
const DISABLE_TIMING: u32 = 2;

/// `hipHostNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode {
    function: Option<extern "C" fn(usize)>,
    data: usize,
}

impl HostNode {
    pub fn work(self) -> Result<Work> {
        let function = self.function.ok_or(Status::InvalidValue)?;
        Ok(Work::Host(Arc::new(move || function(self.data))))
    }
}

fn read<T>(stream: Handle, field: impl FnOnce(&Stream) -> T) -> Result<T> {
    with(|runtime| runtime.streams.streams.get(stream).map(|stream| field(stream)))
}

api!(
    fn hipStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
        require(flags <= NON_BLOCKING, Status::InvalidValue)?;
        let new =
            Stream { flags, priority: priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY), frontier: None };
        stream.create(|| with(|runtime| Ok(runtime.streams.streams.add(new))))
    }
    fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) -> Result {
        hipStreamCreateWithPriority(stream, flags, 0)
    }
    fn hipStreamCreate(stream: Out<Handle>) -> Result {
        hipStreamCreateWithPriority(stream, 0, 0)
    }
    /// A mask changes only where workgroups run.
    fn hipExtStreamCreateWithCUMask(stream: Out<Handle>, words: u32, mask: Array<u32>) -> Result {
        require(words != 0 && !mask.is_null(), Status::InvalidValue).and_then(|()| hipStreamCreate(stream))
    }
    fn hipStreamDestroy(stream: Handle) -> Result {
        require(stream > PER_THREAD_STREAM, Status::InvalidHandle)?;
        with(|runtime| {
            // A capture that began here would otherwise never end.
            let _ = runtime.end_capture(stream).and_then(|graph| runtime.graphs.templates.remove(graph));
            runtime.streams.streams.remove(stream).map(drop)
        })
    }
    fn hipStreamSynchronize(stream: Handle) -> Result {
        with(|runtime| runtime.streams.synchronize(stream))
    }
    fn hipStreamQuery(stream: Handle) -> Result {
        hipStreamSynchronize(stream)
    }
    fn hipStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
        flags.set(read(stream, |stream| stream.flags)?)
    }
    fn hipStreamGetPriority(stream: Handle, priority: Out<i32>) -> Result {
        priority.set(read(stream, |stream| stream.priority)?)
    }
    fn hipStreamGetDevice(stream: Handle, device: Out<i32>) -> Result {
        device.set(read(stream, |_| 0)?)
    }
    fn hipGetStreamDeviceId(stream: Handle) -> i32 {
        read(stream, |_| 0).unwrap_or(-1)
    }
    fn hipDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        least.offer(LEAST_PRIORITY);
        greatest.offer(GREATEST_PRIORITY);
        Ok(())
    }
    fn hipStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) -> Result {
        with(|runtime| runtime.streams.wait(stream, event))
    }
    fn hipLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) -> Result {
        submit(stream, |_| HostNode { function, data }.work())
    }
    fn hipStreamAddCallback(
        stream: Handle,
        callback: Option<extern "C" fn(Handle, i32, usize)>,
        data: usize,
        flags: u32,
    ) -> Result {
        let callback = callback.filter(|_| flags == 0).ok_or(Status::InvalidValue)?;
        submit(stream, |_| Ok(Work::Host(Arc::new(move || callback(stream, 0, data)))))
    }
    fn hipEventCreateWithFlags(event: Out<Handle>, flags: u32) -> Result {
        event.create(|| with(|runtime| Ok(runtime.streams.events.add(Event { flags, ..Event::default() }))))
    }
    fn hipEventCreate(event: Out<Handle>) -> Result {
        hipEventCreateWithFlags(event, 0)
    }
    fn hipEventDestroy(event: Handle) -> Result {
        with(|runtime| runtime.streams.events.remove(event).map(drop))
    }
    fn hipEventRecord(event: Handle, stream: Handle) -> Result {
        submit(stream, |_| Ok(Work::Record(event)))
    }
    fn hipEventRecordWithFlags(event: Handle, stream: Handle, _flags: u32) -> Result {
        hipEventRecord(event, stream)
    }
    fn hipEventSynchronize(event: Handle) -> Result {
        with(|runtime| require(runtime.streams.events.get(event)?.frontier.is_none(), Status::CapturedEvent))
    }
    fn hipEventQuery(event: Handle) -> Result {
        hipEventSynchronize(event)
    }
    /// The time is the host's, so it says how long the emulation took.
    fn hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) -> Result {
        let time = |event| {
            with(|runtime| {
                let Event { flags, time, .. } = *runtime.streams.events.get(event)?;
                time.filter(|_| flags & DISABLE_TIMING == 0).ok_or(Status::InvalidHandle)
            })
        };
        let (start, stop) = (time(start)?, time(stop)?);
        milliseconds.set(1000.0 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
    }
);
