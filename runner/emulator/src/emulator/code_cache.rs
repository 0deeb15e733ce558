//! Keeps what devices have made of their code objects, for later devices that load the same ones.
//!
//! Only what follows from the code is kept, so a seed gives the same results with the cache as without.

use std::sync::Arc;

use gfxmatrix_isa::Target;

use super::Emulator;
use crate::checks::KnownLoads;
use crate::independent::Lowered;
use crate::module::Module;
use crate::program::Programs;
use crate::{BackEnd, Checks};

/// Enough for a run that goes back and forth between the builds of two suites for a dozen targets.
const MOST_ENTRIES: usize = 24;
/// Lowered code takes about a hundred times the room of machine code.
const MOST_CODE_BYTES: usize = 4 << 20;

/// All that the lowered code depends on.
#[derive(PartialEq)]
pub(super) struct Key {
    base: u64,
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

/// The entry that was used last comes first.
#[derive(Default)]
pub struct CodeCache(Vec<Entry>);

impl Emulator {
    /// Lets `load` take code from this cache, which `into_code_cache` gives back.
    pub fn with_code_cache(self, cache: CodeCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Adds the code of a device that has loaded one module. With several, their calls lead into each other.
    pub fn into_code_cache(mut self) -> CodeCache {
        let CodeCache(mut entries) = self.cache.take().unwrap_or_default();
        if let ([Some(module)], Some(key), Some(programs)) =
            (&self.modules[..], self.cache_key.take(), self.programs.pop())
        {
            let (loads, lowered) = (self.checks.take_known_loads(), self.attempts.take_lowered());
            entries.insert(0, Entry { key, module: module.clone(), programs, loads, lowered });
        }
        let mut bytes = 0;
        entries.truncate(MOST_ENTRIES);
        entries.retain(|entry| {
            bytes += entry.key.code.len();
            bytes <= MOST_CODE_BYTES
        });
        CodeCache(entries)
    }

    /// For the module that has just been loaded.
    pub(super) fn recall(&mut self, code: &[u8], base: u64) {
        let Some(CodeCache(entries)) = self.cache.as_mut().filter(|_| self.modules.len() == 1) else {
            return;
        };
        let options = (self.options.checks, self.options.back_end);
        let key = Key { base, options, target: self.target.clone(), code: code.to_vec() };
        if let Some(at) = entries.iter().position(|entry| entry.key == key) {
            let Entry { module, programs, loads, lowered, .. } = entries.remove(at);
            (self.modules, self.programs) = (Arc::new(vec![Some(module)]), vec![programs]);
            self.checks.set_known_loads(loads);
            self.attempts.set_lowered(lowered);
        }
        self.cache_key = Some(key);
    }
}
