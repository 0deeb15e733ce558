//! Streams, events and host functions.

use super::export::api;
use crate::c::{Array, Out};
use crate::devices;
use crate::graph::Attribute;
use crate::handles::Handle;
use crate::queue::{query, submit, wait, with_destructors};
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::streams::{Event, NON_BLOCKING, PER_THREAD_STREAM, Stream};
use crate::work::{HostCall, Work};

const LEAST_PRIORITY: i32 = 1;
const GREATEST_PRIORITY: i32 = -1;
const DISABLE_TIMING: u32 = 2;
/// Asks a capture for a node that records or awaits the event, where otherwise it only makes an edge.
const EXTERNAL: u32 = 1;
/// `hipStreamAttrID`.
const POLICY: u32 = 3;
const PRIORITY: u32 = 8;
/// `hipSynchronizationPolicy`. The first is the default.
const POLICIES: std::ops::RangeInclusive<i32> = 1..=4;

/// `hipHostNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode {
    pub function: Option<extern "C" fn(usize)>,
    pub data: usize,
}

impl HostNode {
    pub fn work(self) -> Result<Work> {
        let function = self.function.ok_or(Status::InvalidValue)?;
        Ok(Work::Host(HostCall { function, data: self.data }))
    }
}

fn read<T>(stream: Handle, field: impl FnOnce(&Stream) -> T) -> Result<T> {
    with(|runtime| runtime.streams.get(stream).map(|stream| field(stream)))
}

api!(
    fn hipStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
        require(flags <= NON_BLOCKING, Status::InvalidValue)?;
        let priority = priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY);
        stream.create(|| with(|runtime| Ok(runtime.streams.create(flags, priority))))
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
    /// ROCm waits for the stream's work.
    fn hipStreamDestroy(stream: Handle) -> Result {
        require(stream > PER_THREAD_STREAM, Status::InvalidHandle)?;
        wait(|it| Ok(it.streams.get(stream)?.clock.clone()))?;
        with_destructors(|it| it.streams.destroy(&mut it.graphs, stream))
    }
    fn hipStreamSynchronize(stream: Handle) -> Result {
        wait(|runtime| runtime.streams.stream_clock(stream))
    }
    fn hipStreamQuery(stream: Handle) -> Result {
        query(|runtime| runtime.streams.stream_clock(stream))
    }
    fn hipStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
        flags.set(read(stream, |stream| stream.flags)?)
    }
    fn hipStreamGetPriority(stream: Handle, priority: Out<i32>) -> Result {
        priority.set(read(stream, |stream| stream.priority)?)
    }
    fn hipStreamGetId(stream: Handle, id: Out<u64>) -> Result {
        id.set(with(|runtime| runtime.streams.resolve(stream))?)
    }
    fn hipStreamGetAttribute(stream: Handle, which: u32, value: Out<i32>) -> Result {
        value.set(read(stream, |stream| match which {
            POLICY => Ok(stream.policy.unwrap_or(*POLICIES.start())),
            PRIORITY => Ok(stream.priority),
            _ => Err(Status::InvalidValue),
        })??)
    }
    fn hipStreamSetAttribute(stream: Handle, which: u32, value: Array<Attribute>) -> Result {
        let policy = value.get(0)?[0] as i32;
        with(|runtime| {
            let stream = runtime.streams.get(stream)?;
            require(stream.frontier.is_none(), Status::StreamCaptureUnsupported)?;
            require(which == POLICY && POLICIES.contains(&policy), Status::InvalidValue)?;
            stream.policy = Some(policy);
            Ok(())
        })
    }
    fn hipStreamCopyAttributes(to: Handle, from: Handle) -> Result {
        let policy = read(from, |stream| stream.policy)?;
        with(|runtime| runtime.streams.get(to).map(|stream| stream.policy = policy))
    }
    fn hipStreamGetDevice(stream: Handle, device: Out<i32>) -> Result {
        device.set(read(stream, |stream| stream.name.device as i32)?)
    }
    fn hipGetStreamDeviceId(stream: Handle) -> i32 {
        read(stream, |stream| stream.name.device as i32).unwrap_or(-1)
    }
    fn hipDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        least.offer(LEAST_PRIORITY);
        greatest.offer(GREATEST_PRIORITY);
        Ok(())
    }
    fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Result {
        if flags == EXTERNAL {
            return submit(stream, |runtime| runtime.streams.events.get(event).map(|_| Work::Wait(event)));
        }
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
        let function = callback.filter(|_| flags == 0).ok_or(Status::InvalidValue)?;
        submit(stream, |_| Ok(Work::Callback { function, stream, data }))
    }
    fn hipEventCreateWithFlags(event: Out<Handle>, flags: u32) -> Result {
        let new = Event { flags, device: devices::current(), ..Event::default() };
        event.create(|| with(|runtime| Ok(runtime.streams.events.add(new))))
    }
    fn hipEventCreate(event: Out<Handle>) -> Result {
        hipEventCreateWithFlags(event, 0)
    }
    fn hipEventDestroy(event: Handle) -> Result {
        with(|runtime| runtime.streams.events.remove(event).map(drop))
    }
    fn hipEventRecord(event: Handle, stream: Handle) -> Result {
        hipEventRecordWithFlags(event, stream, 0)
    }
    fn hipEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Result {
        if flags != EXTERNAL && with(|runtime| runtime.streams.mark(stream, event))? {
            return Ok(());
        }
        submit(stream, |runtime| {
            let is_on_device = runtime.streams.events.get(event)?.device == devices::current();
            require(is_on_device, Status::InvalidHandle).map(|()| Work::Record(event))
        })
    }
    fn hipEventSynchronize(event: Handle) -> Result {
        wait(|runtime| runtime.streams.event_clock(event, true))
    }
    fn hipEventQuery(event: Handle) -> Result {
        query(|runtime| runtime.streams.event_clock(event, false))
    }
    /// The time is the host's, so it says how long the emulation took.
    fn hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) -> Result {
        query(|runtime| {
            let [start, stop] = [start, stop].map(|event| {
                let Event { flags, record, clock, .. } = runtime.streams.events.get(event)?;
                require(record.is_some() && *flags & DISABLE_TIMING == 0, Status::InvalidHandle)
                    .map(|()| clock.clone())
            });
            Ok([start?, stop?].iter().collect())
        })?;
        let time = |event| with(|runtime| runtime.streams.events.get(event)?.time.ok_or(Status::NotReady));
        let (start, stop) = (time(start)?, time(stop)?);
        milliseconds.set(1000.0 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
    }
);
