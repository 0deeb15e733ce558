//! What one device hands on to the next: its address space, and what it has made of its code object.
//!
//! Only what follows from the code is kept, so a seed gives the same results with the cache as without.

use std::sync::Arc;

use gfxmatrix_isa::Target;

use super::Emulator;
use crate::checks::KnownLoads;
use crate::independent::Lowered;
use crate::memory::Arena;
use crate::module::Module;
use crate::program::Programs;
use crate::{BackEnd, Checks, Error};

/// Cases come build by build, with a diagnosis in between. More entries would only crowd the host's caches.
const MOST_ENTRIES: usize = 2;
/// Lowered code takes about a hundred times the room of machine code.
const MOST_CODE_BYTES: usize = 4 << 20;

/// All that the lowered code depends on.
#[derive(PartialEq)]
pub(super) struct Key {
    options: (Checks, BackEnd),
    target: Target,
    code: Vec<u8>,
}

struct Entry {
    key: Key,
    module: Arc<Module>,
    programs: Programs,
    loads: KnownLoads,
    lowered: Lowered,
}

#[derive(Default)]
pub struct DeviceCache {
    /// The one that was used last comes first. Each holds for an image at the start of this arena.
    entries: Vec<Entry>,
    arena: Option<Arena>,
}

impl DeviceCache {
    pub(super) fn take_arena(&mut self) -> Option<Arena> {
        self.arena.take()
    }
}

impl Emulator {
    /// Adds the code of a device that has loaded one module. With several, their calls lead into each other.
    pub fn into_cache(mut self) -> DeviceCache {
        let mut entries = self.cache.take().unwrap_or_default().entries;
        if let ([Some(module)], Some(key), Some(programs)) =
            (&self.modules[..], self.cache_key.take(), self.programs.pop())
        {
            let (loads, lowered) = (self.checks.take_known_loads(), self.attempts.take_lowered());
            entries.insert(0, Entry { key, module: module.clone(), programs, loads, lowered });
        }
        entries.truncate(MOST_ENTRIES);
        DeviceCache { entries, arena: Some(self.memory.into_arena()) }
    }

    /// Says whether it has loaded the code from the cache. Only a device's first buffer has a fixed address.
    pub(super) fn recall(&mut self, code: &[u8]) -> Result<bool, Error> {
        let is_cached = self.memory.is_unused() && code.len() <= MOST_CODE_BYTES;
        let Some(DeviceCache { entries, .. }) = self.cache.as_mut().filter(|_| is_cached) else {
            return Ok(false);
        };
        let options = (self.options.checks, self.options.back_end);
        let key = self.cache_key.insert(Key { options, target: self.target.clone(), code: code.to_vec() });
        let Some(at) = entries.iter().position(|entry| entry.key == *key) else { return Ok(false) };
        let Entry { module, programs, loads, lowered, .. } = entries.remove(at);
        assert_eq!(self.place_image(&module.object)?, module.base);
        (self.modules, self.programs) = (Arc::new(vec![Some(module)]), vec![programs]);
        self.checks.set_known_loads(loads);
        self.attempts.set_lowered(lowered);
        Ok(true)
    }
}
