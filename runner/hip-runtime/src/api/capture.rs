//! Capturing a stream's work as a graph.

use crate::c::{Out, api};
use crate::handles::Handle;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::streams::{CAPTURE_MODE, RELAXED_CAPTURE};

api!(
    fn hipStreamBeginCapture(stream: Handle, mode: u32) -> Result {
        with(|runtime| runtime.begin_capture(stream, mode))
    }
    fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
        graph.set(0).and_then(|()| graph.set(with(|runtime| runtime.end_capture(stream))?))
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
            let Some(frontier) = &runtime.streams.streams.get(stream)?.frontier else { return status.set(0) };
            let building = frontier.graph;
            id.offer(building);
            graph.offer(building);
            nodes.offer(frontier.nodes.as_ptr());
            count.offer(frontier.nodes.len());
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
