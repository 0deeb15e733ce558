//! Streams, events, and capture into graphs. A stream is only the clock of the work that it was last given.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::thread::{self, ThreadId};
use std::time::Instant;

use crate::clock::{Clock, Stamp};
use crate::devices;
use crate::graph::{Graph, Graphs};
use crate::handles::{self, Handle, Handles};
use crate::scheduler::Operation;
use crate::status::{Result, Status, require};
use crate::stream_name::{Role, StreamName};
use crate::work::Work;

pub const NULL_STREAM: Handle = 0;
const LEGACY_STREAM: Handle = 1;
pub const PER_THREAD_STREAM: Handle = 2;
/// Stands for the null stream in the calls that take no stream, such as `hipMemcpy`.
pub const SYNCHRONOUS: Handle = 0x80;
pub const NON_BLOCKING: u32 = 1;

/// `hipStreamCaptureMode`.
const GLOBAL_CAPTURE: u32 = 0;
pub const RELAXED_CAPTURE: u32 = 2;

thread_local! {
    pub static CAPTURE_MODE: Cell<u32> = const { Cell::new(GLOBAL_CAPTURE) };
    /// The present call's name ends in `_spt`, so its default stream is the thread's own.
    pub static IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub struct Stream {
    pub name: StreamName,
    pub flags: u32,
    pub priority: i32,
    /// A `hipSynchronizationPolicy`, if the program has chosen one.
    pub policy: Option<i32>,
    pub frontier: Option<Frontier>,
    pub clock: Clock,
}

/// A point in a capture: what comes next waits for these nodes.
#[derive(Clone)]
pub struct Frontier {
    pub graph: Handle,
    pub nodes: Vec<Handle>,
}

#[derive(Default)]
pub struct Event {
    pub flags: u32,
    pub device: usize,
    /// Its last record, which stands for all in `clock`, and when that ran.
    pub record: Option<(Stamp, StreamName)>,
    pub clock: Clock,
    pub time: Option<Instant>,
    pub frontier: Option<Frontier>,
}

struct Capture {
    id: u64,
    origin: Handle,
    mode: u32,
    thread: ThreadId,
    is_invalid: bool,
    /// The program has not brought the graph.
    owns_graph: bool,
    /// The captured nodes that the origin has to wait for.
    to_join: BTreeSet<Handle>,
}

pub struct Streams {
    streams: Handles<Stream>,
    /// The null streams and those of threads, which are made when first used.
    implicit: Vec<(StreamName, Handle)>,
    created: u64,
    pub events: Handles<Event>,
    /// By the graph that each is building.
    captures: BTreeMap<Handle, Capture>,
}

impl Streams {
    pub fn new() -> Self {
        let (streams, events) = (Handles::new(Status::InvalidHandle), Handles::new(Status::InvalidHandle));
        Self { streams, implicit: Vec::new(), created: 0, events, captures: BTreeMap::new() }
    }

    fn add(&mut self, name: StreamName, flags: u32, priority: i32) -> Handle {
        self.streams.add(Stream {
            name,
            flags,
            priority,
            policy: None,
            frontier: None,
            clock: Clock::default(),
        })
    }

    pub fn create(&mut self, flags: u32, priority: i32) -> Handle {
        self.created += 1;
        self.add(
            StreamName { device: devices::current(), role: Role::Created(self.created) },
            flags,
            priority,
        )
    }

    /// HIP's special handles mean another stream on each device, and in each thread.
    pub fn resolve(&mut self, stream: Handle) -> Result<Handle> {
        let role = match stream {
            NULL_STREAM | LEGACY_STREAM if !IS_PER_THREAD.get() => Role::Null,
            NULL_STREAM | LEGACY_STREAM | PER_THREAD_STREAM => Role::PerThread(thread::current().id()),
            _ => return self.streams.get(stream).map(|_| stream),
        };
        let name = StreamName { device: devices::current(), role };
        if let Some((_, known)) = self.implicit.iter().find(|(own, _)| *own == name) {
            return Ok(*known);
        }
        let new = self.add(name, 0, 0);
        self.implicit.push((name, new));
        Ok(new)
    }

    pub fn get(&mut self, stream: Handle) -> Result<&mut Stream> {
        let stream = self.resolve(stream)?;
        self.streams.get(stream)
    }

    pub fn has_only_one(&self) -> bool {
        self.created == 0 && self.implicit.len() <= 1 && devices::count() == 1
    }

    fn on_device(&self, device: usize) -> impl Iterator<Item = &Stream> {
        self.streams.all.values().filter(move |stream| stream.name.device == device)
    }

    pub fn device_clock(&self, device: usize) -> Clock {
        self.on_device(device).map(|stream| &stream.clock).collect()
    }

    /// What the stream's next work waits for. The null stream and the blocking streams of its device take turns.
    pub fn next_clock(&mut self, stream: Handle) -> Result<Clock> {
        let &mut Stream { name, flags, .. } = self.get(stream)?;
        let takes_turns = |other: &Stream| {
            (flags | other.flags) & NON_BLOCKING == 0 && [name.role, other.name.role].contains(&Role::Null)
        };
        let before = self.on_device(name.device).filter(|other| other.name == name || takes_turns(other));
        Ok(before.map(|stream| &stream.clock).collect())
    }

    pub fn record(&mut self, event: Handle, operation: &Operation) {
        if let Ok(event) = self.events.get(event) {
            (event.record, event.clock) =
                (Some((operation.stamp, operation.caller.stream)), operation.clock.clone());
            (event.time, event.frontier) = (None, None);
        }
    }

    /// The event may have been destroyed or recorded again since this record was queued.
    pub fn stamp(&mut self, event: Handle, record: Stamp) {
        let event =
            self.events.get(event).ok().filter(|it| it.record.is_some_and(|(last, _)| last == record));
        event.into_iter().for_each(|event| event.time = Some(Instant::now()));
    }

    pub fn reset(&mut self, device: usize) {
        self.streams.all.retain(|_, stream| stream.name.device != device);
        self.implicit.retain(|(name, _)| name.device != device);
        self.events.all.retain(|_, event| event.device != device);
        self.captures.retain(|_, capture| self.streams.all.contains_key(&capture.origin));
    }

    pub fn is_invalid(&self, graph: Handle) -> bool {
        self.captures.get(&graph).is_some_and(|capture| capture.is_invalid)
    }

    pub fn capture_id(&self, graph: Handle) -> u64 {
        self.captures.get(&graph).map_or(0, |capture| capture.id)
    }

    pub fn is_capturing(&mut self, stream: Handle) -> Result<bool> {
        Ok(self.get(stream)?.frontier.is_some())
    }

    /// Fails with `status`, and spoils the captures, if any meets the condition.
    fn forbid(&mut self, status: Status, condition: impl Fn(Handle, &Capture) -> bool) -> Result {
        let hit = self.captures.iter_mut().filter(|(graph, capture)| condition(**graph, capture));
        let spoilt = hit.map(|(_, capture)| capture.is_invalid = true).count();
        require(spoilt == 0, status)
    }

    /// For calls such as `hipMalloc`, whose effect a graph could not repeat.
    pub fn forbid_unsafe_call(&mut self) -> Result {
        let own_mode = CAPTURE_MODE.get();
        self.forbid(Status::StreamCaptureUnsupported, |_, capture| {
            let is_own = capture.thread == thread::current().id();
            let reaches = is_own || (own_mode, capture.mode) == (GLOBAL_CAPTURE, GLOBAL_CAPTURE);
            reaches && own_mode != RELAXED_CAPTURE && capture.mode != RELAXED_CAPTURE
        })
    }

    /// ROCm refuses its synchronous copies and fills, and waiting for the device, in every mode of capture.
    pub fn forbid_during_any_capture(&mut self, status: Status) -> Result {
        self.forbid(status, |_, _| true)
    }

    /// What a wait for the stream, or a query, is about. A capture allows neither.
    pub fn stream_clock(&mut self, stream: Handle) -> Result<Clock> {
        let Stream { name, frontier, clock, .. } = self.get(stream)?;
        if name.role == Role::Null {
            return self.next_clock(stream);
        }
        let (captured, clock) = (frontier.as_ref().map(|frontier| frontier.graph), clock.clone());
        self.forbid(Status::StreamCaptureUnsupported, |graph, _| Some(graph) == captured)?;
        self.forbid_unsafe_call().map(|()| clock)
    }

    /// The same for an event.
    pub fn event_clock(&mut self, event: Handle, waits: bool) -> Result<Clock> {
        let Event { frontier, clock, record, .. } = self.events.get(event)?;
        let (captured, clock) = (frontier.as_ref().map(|frontier| frontier.graph), clock.clone());
        let is_unsafe = waits && record.is_some_and(|(_, stream)| stream.role != Role::Null);
        self.forbid(Status::CapturedEvent, |graph, _| Some(graph) == captured)?;
        if is_unsafe { self.forbid_unsafe_call().map(|()| clock) } else { Ok(clock) }
    }

    pub fn wait(&mut self, stream: Handle, event: Handle) -> Result {
        let mut clock = self.next_clock(stream)?;
        let event = self.events.get(event)?;
        clock.join(&event.clock);
        let awaited = event.frontier.clone();
        let stream = self.get(stream)?;
        let Some(Frontier { graph, nodes }) = awaited else {
            stream.clock = clock;
            return Ok(());
        };
        let frontier = stream.frontier.get_or_insert(Frontier { graph, nodes: Vec::new() });
        require(frontier.graph == graph, Status::StreamCaptureMerge)?;
        frontier.extend(nodes);
        Ok(())
    }

    /// In a capture, an event only stands for the nodes so far. Says whether the stream is in one.
    pub fn mark(&mut self, stream: Handle, event: Handle) -> Result<bool> {
        let Some(frontier) = self.get(stream)?.frontier.clone() else { return Ok(false) };
        require(!self.is_invalid(frontier.graph), Status::StreamCaptureInvalidated)?;
        self.events.get(event)?.frontier = Some(frontier);
        Ok(true)
    }

    /// Without `start`, the capture gets a new graph.
    pub fn begin_capture(
        &mut self,
        graphs: &mut Graphs,
        origin: Handle,
        mode: u32,
        start: Option<Frontier>,
    ) -> Result {
        let origin = self.resolve(origin)?;
        require(self.get(origin)?.name.role != Role::Null, Status::StreamCaptureUnsupported)?;
        require(mode <= RELAXED_CAPTURE, Status::InvalidValue)?;
        let (stream, owns_graph) = (self.streams.get(origin)?, start.is_none());
        require(stream.frontier.is_none(), Status::IllegalState)?;
        let start =
            start.unwrap_or_else(|| Frontier { graph: graphs.all.add(Graph::default()), nodes: Vec::new() });
        graphs.template(start.graph)?.check_nodes(&start.nodes)?;
        require(!self.captures.contains_key(&start.graph), Status::IllegalState)?;
        let (id, thread, to_join) = (handles::fresh(), thread::current().id(), BTreeSet::new());
        let capture = Capture { id, origin, mode, thread, is_invalid: false, owns_graph, to_join };
        self.captures.insert(start.graph, capture);
        stream.frontier = Some(start);
        Ok(())
    }

    /// Gives the work back unless `stream` is capturing.
    pub fn capture(&mut self, graphs: &mut Graphs, stream: Handle, work: Work) -> Result<Option<Work>> {
        let (stream, name) = (self.resolve(stream)?, self.get(stream)?.name);
        let Some(frontier) = &mut self.streams.get(stream)?.frontier else {
            if name.role == Role::Null {
                let blocking = self.on_device(name.device).filter(|it| it.flags & NON_BLOCKING == 0);
                let graphs: Vec<_> = blocking.filter_map(|it| Some(it.frontier.as_ref()?.graph)).collect();
                self.forbid(Status::StreamCaptureImplicit, |graph, _| graphs.contains(&graph))?;
            }
            return Ok(Some(work));
        };
        let capture = self.captures.get_mut(&frontier.graph).filter(|capture| !capture.is_invalid);
        let capture = capture.ok_or(Status::StreamCaptureInvalidated)?;
        if !matches!(work, Work::Nothing) {
            let node = graphs.template(frontier.graph)?.add(work, frontier.nodes.clone())?;
            capture.to_join.insert(node);
            frontier.nodes = vec![node];
        }
        Ok(None)
    }

    /// Makes what the stream captures next wait for `nodes`, too or alone.
    pub fn depend(&mut self, graphs: &mut Graphs, stream: Handle, nodes: Vec<Handle>, alone: bool) -> Result {
        let stream = self.resolve(stream)?;
        let frontier = self.streams.get(stream)?.frontier.as_mut().ok_or(Status::IllegalState)?;
        graphs.template(frontier.graph)?.check_nodes(&nodes)?;
        if let Some(capture) = self.captures.get_mut(&frontier.graph).filter(|_| alone) {
            frontier.nodes.drain(..).for_each(|dropped| _ = capture.to_join.remove(&dropped));
        }
        frontier.extend(nodes);
        Ok(())
    }

    pub fn end_capture(&mut self, graphs: &mut Graphs, stream: Handle) -> Result<Handle> {
        let stream = self.resolve(stream)?;
        let graph = self.streams.get(stream)?.frontier.as_ref().ok_or(Status::IllegalState)?.graph;
        let capture = self.captures.get(&graph).filter(|capture| capture.origin == stream);
        let Capture { mode, thread, .. } = *capture.ok_or(Status::StreamCaptureUnmatched)?;
        require(
            mode == RELAXED_CAPTURE || thread == thread::current().id(),
            Status::StreamCaptureWrongThread,
        )?;
        self.close(graphs, stream)
    }

    /// A capture that began on the stream would otherwise never end.
    pub fn destroy(&mut self, graphs: &mut Graphs, stream: Handle) -> Result {
        if let Some(capture) = self.captures.values_mut().find(|capture| capture.origin == stream) {
            capture.is_invalid = true;
            let _ = self.close(graphs, stream);
        }
        self.streams.remove(stream).map(drop)
    }

    fn close(&mut self, graphs: &mut Graphs, origin: Handle) -> Result<Handle> {
        let Self { streams, events, captures, .. } = self;
        let Frontier { graph, nodes } = streams.get(origin)?.frontier.take().ok_or(Status::IllegalState)?;
        let capture = captures.remove(&graph).ok_or(Status::IllegalState)?;
        let frontiers = streams.all.values_mut().map(|stream| &mut stream.frontier);
        for frontier in frontiers.chain(events.all.values_mut().map(|event| &mut event.frontier)) {
            frontier.take_if(|frontier| frontier.graph == graph);
        }
        let is_loose = |leaf| capture.to_join.contains(&leaf) && !nodes.contains(&leaf);
        let failure = match graphs.template(graph)?.leaves().any(is_loose) {
            _ if capture.is_invalid => Status::StreamCaptureInvalidated,
            true => Status::StreamCaptureUnjoined,
            false => return Ok(graph),
        };
        if capture.owns_graph {
            graphs.destroy(graph)?;
        }
        Err(failure)
    }
}

impl Frontier {
    fn extend(&mut self, nodes: Vec<Handle>) {
        self.nodes.extend(nodes);
        self.nodes.sort_unstable();
        self.nodes.dedup();
    }
}
