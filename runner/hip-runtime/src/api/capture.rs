//! Capturing a stream's work as a graph.

use super::export::api;
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::queue::with_destructors;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::streams::{CAPTURE_MODE, Frontier, RELAXED_CAPTURE};

api!(
    fn hipStreamBeginCapture(stream: Handle, mode: u32) -> Result {
        with(|runtime| runtime.streams.begin_capture(&mut runtime.graphs, stream, mode, None))
    }
    /// ROCm refuses data on edges too.
    fn hipStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        after: Array<Handle>,
        edges: Pointer,
        count: usize,
        mode: u32,
    ) -> Result {
        require(edges.is_null(), Status::NotSupported)?;
        let start = Frontier { graph, nodes: after.first(count)? };
        with(|it| it.streams.begin_capture(&mut it.graphs, stream, mode, Some(start)))
    }
    fn hipStreamUpdateCaptureDependencies(
        stream: Handle,
        nodes: Array<Handle>,
        count: usize,
        replaces: u32,
    ) -> Result {
        require(replaces <= 1, Status::InvalidValue)?;
        with(|it| it.streams.depend(&mut it.graphs, stream, nodes.first(count)?, replaces == 1))
    }
    fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
        graph
            .set(0)
            .and_then(|()| graph.set(with_destructors(|it| it.streams.end_capture(&mut it.graphs, stream))?))
    }
    /// The status is 0 outside a capture, 1 within, and 2 once that is spoilt.
    fn hipStreamGetCaptureInfo_v2(
        stream: Handle,
        status: Out<i32>,
        id: Out<u64>,
        graph: Out<Handle>,
        nodes: Out<*const Handle>,
        count: Out<usize>,
    ) -> Result {
        with(|runtime| {
            let Some(frontier) = &runtime.streams.get(stream)?.frontier else { return status.set(0) };
            let building = frontier.graph;
            graph.offer(building);
            nodes.offer(frontier.nodes.as_ptr());
            count.offer(frontier.nodes.len());
            id.offer(runtime.streams.capture_id(building));
            status.set(1 + i32::from(runtime.streams.is_invalid(building)))
        })
    }
    fn hipStreamGetCaptureInfo(stream: Handle, status: Out<i32>, id: Out<u64>) -> Result {
        hipStreamGetCaptureInfo_v2(stream, status, id, Out::NULL, Out::NULL, Out::NULL)
    }
    fn hipStreamIsCapturing(stream: Handle, status: Out<i32>) -> Result {
        hipStreamGetCaptureInfo(stream, status, Out::NULL)
    }
    fn hipThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
        require(mode.get()? <= RELAXED_CAPTURE, Status::InvalidValue)?;
        mode.set(CAPTURE_MODE.replace(mode.get()?))
    }
);
