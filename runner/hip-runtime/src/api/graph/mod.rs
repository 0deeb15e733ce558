//! Graphs, their edges and their user objects.

mod copies;
mod instances;
mod kernels;
mod nodes;
mod slots;

use std::fmt::Write;

use super::export::api;
use crate::c::{Array, Out, Text};
use crate::graph::{Graph, Role};
use crate::handles::Handle;
use crate::queue::with_destructors;
use crate::runtime::with;
use crate::status::{Result, Status, require};
use crate::work::{HostCall, Work};

/// `hipUserObjectNoDestructorSync` and `hipGraphUserObjectMove`.
const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

fn template<T>(graph: Handle, act: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
    with(|runtime| act(runtime.graphs.template(graph)?))
}

/// Without an array, HIP gives the count; with one, it fills as much as fits.
fn list(handles: &[Handle], array: Out<Handle>, count: Out<usize>) -> Result {
    if array.is_null() {
        return count.set(handles.len());
    }
    let room = count.get()?;
    (0..room).try_for_each(|index| array.at(index).set(handles.get(index).copied().unwrap_or(0)))?;
    count.set(room.min(handles.len()))
}

fn references(count: u32) -> Result<u64> {
    require(count.cast_signed() > 0, Status::InvalidValue).map(|()| count.into())
}

api!(
    fn hipGraphCreate(graph: Out<Handle>, flags: u32) -> Result {
        require(flags == 0, Status::InvalidValue)?;
        graph.create(|| with(|runtime| Ok(runtime.graphs.all.add(Graph::default()))))
    }
    fn hipGraphClone(clone: Out<Handle>, graph: Handle) -> Result {
        template(graph, |graph| require(!graph.manages_memory(), Status::NotSupported))?;
        clone.create(|| with(|runtime| runtime.graphs.duplicate(graph, Role::Template)))
    }
    fn hipGraphNodeFindInClone(copy: Out<Handle>, original: Handle, clone: Handle) -> Result {
        copy.set(with(|runtime| runtime.graphs.copy_of(clone, original).ok_or(Status::InvalidValue))?)
    }
    fn hipGraphDestroy(graph: Handle) -> Result {
        template(graph, |graph| require(graph.role == Role::Template, Status::InvalidValue))?;
        with_destructors(|runtime| runtime.graphs.destroy(graph))
    }
    fn hipGraphDestroyNode(node: Handle) -> Result {
        with_destructors(|runtime| {
            let graph = runtime.graphs.owner_of(node)?;
            require(
                !matches!(graph.node(node)?.work, Work::Allocate(_) | Work::Free(_)),
                Status::NotSupported,
            )?;
            let work = graph.remove(node)?.work;
            runtime.graphs.discard(work)
        })
    }
    fn hipGraphAddDependencies(
        graph: Handle,
        earlier: Array<Handle>,
        later: Array<Handle>,
        count: usize,
    ) -> Result {
        template(graph, |graph| {
            earlier.first(count)?.into_iter().zip(later.first(count)?).try_for_each(|(earlier, later)| {
                graph.check_nodes(&[earlier, later])?;
                let after = &mut graph.node(later)?.after;
                require(!after.contains(&earlier), Status::InvalidValue).map(|()| after.push(earlier))
            })
        })
    }
    fn hipGraphRemoveDependencies(
        graph: Handle,
        earlier: Array<Handle>,
        later: Array<Handle>,
        count: usize,
    ) -> Result {
        template(graph, |graph| {
            earlier.first(count)?.into_iter().zip(later.first(count)?).try_for_each(|(earlier, later)| {
                let after = &mut graph.node(later)?.after;
                require(after.contains(&earlier), Status::InvalidValue)
                    .map(|()| after.retain(|it| *it != earlier))
            })
        })
    }
    fn hipGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        list(&template(graph, |graph| graph.sorted())?, nodes, count)
    }
    fn hipGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        template(graph, |graph| {
            let roots = graph.nodes.iter().filter(|(_, node)| node.after.is_empty());
            list(&roots.map(|(handle, _)| *handle).collect::<Vec<_>>(), nodes, count)
        })
    }
    fn hipGraphGetEdges(
        graph: Handle,
        earlier: Out<Handle>,
        later: Out<Handle>,
        count: Out<usize>,
    ) -> Result {
        require(earlier.is_null() == later.is_null(), Status::InvalidValue)?;
        let (from, to): (Vec<_>, Vec<_>) = template(graph, |graph| Ok(graph.edges().unzip()))?;
        let room = count.get()?;
        list(&from, earlier, count).and_then(|()| count.set(room)).and_then(|()| list(&to, later, count))
    }
    fn hipGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        with(|runtime| list(&runtime.graphs.node(node)?.after, nodes, count))
    }
    fn hipGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        with(|runtime| {
            let edges = runtime.graphs.owner_of(node)?.edges().filter(|(earlier, _)| *earlier == node);
            list(&edges.map(|(_, later)| later).collect::<Vec<_>>(), nodes, count)
        })
    }
    /// The flags ask for more detail in the labels.
    fn hipGraphDebugDotPrint(graph: Handle, path: Text, _flags: u32) -> Result {
        let mut text = "digraph dot {\n".to_owned();
        template(graph, |graph| {
            for (handle, node) in &graph.nodes {
                let (_, label) = nodes::type_of(&node.work);
                let _ = writeln!(text, "  {handle} [label=\"{label}\"];");
            }
            graph.edges().for_each(|(earlier, later)| _ = writeln!(text, "  {earlier} -> {later};"));
            Ok(())
        })?;
        std::fs::write(path.path()?, text + "}\n").or(Err(Status::OperatingSystem))
    }
    fn hipUserObjectCreate(
        object: Out<Handle>,
        data: usize,
        destroy: Option<extern "C" fn(usize)>,
        count: u32,
        flags: u32,
    ) -> Result {
        let function = destroy.filter(|_| flags == NO_DESTRUCTOR_SYNC).ok_or(Status::InvalidValue)?;
        object.create(|| {
            with(|it| Ok(it.graphs.objects.create(HostCall { function, data }, references(count)?)))
        })
    }
    fn hipUserObjectRetain(object: Handle, count: u32) -> Result {
        require(object != 0, Status::InvalidValue)?;
        with(|it| references(count).map(|count| it.graphs.objects.retain(object, count)))
    }
    fn hipUserObjectRelease(object: Handle, count: u32) -> Result {
        require(object != 0, Status::InvalidValue)?;
        with_destructors(|it| references(count).map(|count| it.graphs.objects.release(object, count)))
    }
    fn hipGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32) -> Result {
        require(object != 0 && flags <= MOVE, Status::InvalidValue)?;
        template(graph, |graph| {
            references(count).map(|count| *graph.objects.entry(object).or_default() += count)
        })?;
        if flags == MOVE { Ok(()) } else { hipUserObjectRetain(object, count) }
    }
    fn hipGraphReleaseUserObject(graph: Handle, object: Handle, count: u32) -> Result {
        require(object != 0, Status::InvalidValue)?;
        with_destructors(|it| {
            let held = it.graphs.template(graph)?.objects.entry(object).or_default();
            let count = references(count)?.min(*held);
            *held -= count;
            it.graphs.objects.release(object, count);
            Ok(())
        })
    }
);
