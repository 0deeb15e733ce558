//! The ray unit's reads. No check sees which bytes they take, so their buffers must not change during the launch.

use super::doubt::Doubt;
use super::guard::Records;
use crate::execute::Stop;
use crate::execute::ray_tracing::Nodes;

impl Nodes for Records<'_> {
    fn read(&mut self, lane: usize, address: u64, words: &mut [u32]) -> Result<(), Stop> {
        let (layout, bytes) = (self.memory.layout, size_of_val(words));
        let place = layout.locate(address, bytes).map_err(|_| Stop::wild(address, lane))?;
        let unwritten = &layout.buffer(place.buffer).unwritten;
        if unwritten.is_pending(place.offset) || unwritten.is_pending(place.offset + bytes - 1) {
            self.note(Err(Doubt::Final));
        }
        self.global.note_nodes(place.buffer);
        self.memory.cells(place.buffer).copy_to(place.offset, bytemuck::cast_slice_mut(words));
        Ok(())
    }

    fn bad_descriptor(&mut self, _: usize, _: &dyn Fn() -> String) {
        self.note(Err(Doubt::Final));
    }
}
