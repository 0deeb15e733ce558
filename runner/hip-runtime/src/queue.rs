//! Carries out work.

use gfxmatrix_emulator::Emulator;

use crate::handles::Handle;
use crate::runtime::{Runtime, with};
use crate::status::Result;
use crate::work::{HostCall, ValueOperation, Work};
use crate::{report, transfers};

/// Runs the work now, or adds it to the graph that `stream` is capturing.
pub fn submit(stream: Handle, make: impl FnOnce(&mut Runtime) -> Result<Work>) -> Result {
    let work = with(|it| make(it).and_then(|work| it.streams.capture(&mut it.graphs, stream, work)))?;
    work.as_ref().map_or(Ok(()), perform)
}

/// For a call that may release the last reference to a user object.
pub fn with_destructors<T>(act: impl FnOnce(&mut Runtime) -> Result<T>) -> Result<T> {
    let (outcome, due) = with(|runtime| Ok((act(runtime), runtime.graphs.objects.take_due())))?;
    due.into_iter().for_each(|HostCall { function, data }| function(data));
    outcome
}

/// A host function runs without the lock, so that it holds up no other thread.
fn perform(work: &Work) -> Result {
    match *work {
        // Whatever an event stands for has already run.
        Work::Nothing | Work::Wait(_) => Ok(()),
        Work::Kernel(ref call) => with(|it| call.run(&mut it.emulator, &it.allocations)),
        Work::Copy { to, from, extent, .. } => with(|Runtime { emulator, .. }| {
            let copied = transfers::copy(emulator, to, from, extent);
            emulator.take_findings().into_iter().for_each(report::finding);
            copied
        }),
        Work::Fill { to, ref pattern, extent } => {
            with(|it| transfers::fill(&mut it.emulator, to, pattern, extent))
        }
        Work::Values(ref all) => with(|it| all.iter().try_for_each(|each| apply(&mut it.emulator, *each))),
        Work::Host(HostCall { function, data }) => {
            function(data);
            Ok(())
        }
        Work::Callback { function, stream, data } => {
            function(stream, 0, data);
            Ok(())
        }
        Work::Record(event) => with(|it| it.streams.stamp(event)),
        Work::Allocate(address) => with(|it| it.allocations.realize(&mut it.emulator, address)),
        Work::Free(address) => with(|it| it.allocations.free(&mut it.emulator, address)),
        Work::Child(graph) => perform(&with(|it| it.graphs.sequence(graph))?),
        Work::Sequence(ref steps) => steps.iter().try_for_each(perform),
    }
}

fn apply(emulator: &mut Emulator, operation: ValueOperation) -> Result {
    let ValueOperation { place, bytes, value, wait } = operation;
    if wait.is_none() {
        return place.write(emulator, &value.to_le_bytes()[..bytes]);
    }
    let mut word = [0; 8];
    place.read(emulator, &mut word[..bytes])?;
    if operation.is_met_by(u64::from_le_bytes(word)) {
        Ok(())
    } else {
        Err(report::unsupported("a stream that waits for a value that is written later"))
    }
}
