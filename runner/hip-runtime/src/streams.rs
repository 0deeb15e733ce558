//! Streams, events, and capture into graphs. Outside a capture a stream is always idle.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::thread::{self, ThreadId};
use std::time::Instant;

use crate::graph::Graph;
use crate::handles::{Handle, Handles};
use crate::runtime::Runtime;
use crate::status::{Result, Status, require};
use crate::work::Work;

pub const NULL_STREAM: Handle = 0;
const LEGACY_STREAM: Handle = 1;
pub const PER_THREAD_STREAM: Handle = 2;
pub const NON_BLOCKING: u32 = 1;

/// `hipStreamCaptureMode`.
const GLOBAL_CAPTURE: u32 = 0;
pub const RELAXED_CAPTURE: u32 = 2;

thread_local!(pub static CAPTURE_MODE: Cell<u32> = const { Cell::new(GLOBAL_CAPTURE) });

#[derive(Default)]
pub struct Stream {
    pub flags: u32,
    pub priority: i32,
    pub frontier: Option<Frontier>,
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
    pub time: Option<Instant>,
    pub frontier: Option<Frontier>,
}

struct Capture {
    origin: Handle,
    mode: u32,
    thread: ThreadId,
    is_invalid: bool,
}

pub struct Streams {
    pub streams: Handles<Stream>,
    pub events: Handles<Event>,
    /// By the graph that each is building.
    captures: BTreeMap<Handle, Capture>,
}

impl Streams {
    pub fn new() -> Self {
        let mut streams = Handles::new(Status::InvalidHandle);
        streams.all.extend([NULL_STREAM, LEGACY_STREAM, PER_THREAD_STREAM].map(|it| (it, Stream::default())));
        Self { streams, events: Handles::new(Status::InvalidHandle), captures: BTreeMap::new() }
    }

    pub fn stamp(&mut self, event: Handle) -> Result {
        let event = self.events.get(event)?;
        (event.time, event.frontier) = (Some(Instant::now()), None);
        Ok(())
    }

    pub fn is_invalid(&self, graph: Handle) -> bool {
        self.captures.get(&graph).is_some_and(|capture| capture.is_invalid)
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

    /// Waiting for a stream does nothing, but is an error during its capture.
    pub fn synchronize(&mut self, stream: Handle) -> Result {
        let captured = self.streams.get(stream)?.frontier.as_ref().map(|frontier| frontier.graph);
        self.forbid(Status::StreamCaptureUnsupported, |graph, _| Some(graph) == captured)
    }

    pub fn wait(&mut self, stream: Handle, event: Handle) -> Result {
        let awaited = self.events.get(event)?.frontier.clone();
        let stream = self.streams.get(stream)?;
        let Some(Frontier { graph, nodes }) = awaited else { return Ok(()) };
        let frontier = stream.frontier.get_or_insert(Frontier { graph, nodes: Vec::new() });
        require(frontier.graph == graph, Status::StreamCaptureMerge)?;
        frontier.nodes.extend(nodes);
        frontier.nodes.sort_unstable();
        frontier.nodes.dedup();
        Ok(())
    }
}

impl Runtime {
    pub fn begin_capture(&mut self, origin: Handle, mode: u32) -> Result {
        require(origin > LEGACY_STREAM, Status::StreamCaptureUnsupported)?;
        require(mode <= RELAXED_CAPTURE, Status::InvalidValue)?;
        let stream = self.streams.streams.get(origin)?;
        require(stream.frontier.is_none(), Status::IllegalState)?;
        let graph = self.graphs.templates.add(Graph::default());
        stream.frontier = Some(Frontier { graph, nodes: Vec::new() });
        let capture = Capture { origin, mode, thread: thread::current().id(), is_invalid: false };
        self.streams.captures.insert(graph, capture);
        Ok(())
    }

    /// Gives the work back unless `stream` is capturing.
    pub fn capture(&mut self, stream: Handle, work: Work) -> Result<Option<Work>> {
        let Some(Frontier { graph, nodes }) = self.streams.streams.get(stream)?.frontier.clone() else {
            if stream <= LEGACY_STREAM {
                let blocking = self.streams.streams.all.values().filter(|it| it.flags & NON_BLOCKING == 0);
                let graphs: Vec<_> = blocking.filter_map(|it| Some(it.frontier.as_ref()?.graph)).collect();
                self.streams.forbid(Status::StreamCaptureImplicit, |graph, _| graphs.contains(&graph))?;
            }
            return Ok(Some(work));
        };
        require(!self.streams.is_invalid(graph), Status::StreamCaptureInvalidated)?;
        match work {
            Work::Nothing => {}
            Work::Record(event) => self.streams.events.get(event)?.frontier = Some(Frontier { graph, nodes }),
            work => {
                let nodes = vec![self.graphs.templates.get(graph)?.add(work, nodes)?];
                self.streams.streams.get(stream)?.frontier = Some(Frontier { graph, nodes });
            }
        }
        Ok(None)
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let Streams { streams, events, captures } = &mut self.streams;
        let Frontier { graph, nodes } = streams.get(stream)?.frontier.clone().ok_or(Status::IllegalState)?;
        require(captures.get(&graph).is_some_and(|it| it.origin == stream), Status::StreamCaptureUnmatched)?;
        let is_invalid = captures.remove(&graph).is_some_and(|capture| capture.is_invalid);
        let frontiers = streams.all.values_mut().map(|stream| &mut stream.frontier);
        for frontier in frontiers.chain(events.all.values_mut().map(|event| &mut event.frontier)) {
            frontier.take_if(|frontier| frontier.graph == graph);
        }
        let is_joined = self.graphs.templates.get(graph)?.leaves().all(|leaf| nodes.contains(&leaf));
        if is_invalid || !is_joined {
            self.graphs.templates.remove(graph)?;
            return Err(if is_invalid {
                Status::StreamCaptureInvalidated
            } else {
                Status::StreamCaptureUnjoined
            });
        }
        Ok(graph)
    }
}
