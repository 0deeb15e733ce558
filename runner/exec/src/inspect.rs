//! Says, without running it, what a binary holds and what of that we lack.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use gfxmatrix_emulator::{MissingInstruction, missing_instructions};
use gfxmatrix_isa::{Bundle, CodeObject, PackedCode, Target};
use object::{Object, ObjectSymbol};

use crate::Error;
use crate::exports::export_for;
use crate::runtime::IMPLEMENTATION;

#[derive(Debug, Default)]
pub struct Inspection {
    /// By target id.
    pub targets: BTreeMap<String, TargetCode>,
    /// The wanted targets that it has no code for, and the target ids that it has.
    pub absent: Vec<String>,
    pub offered: BTreeSet<String>,
    /// The HIP and hiprtc calls that it imports. Those that it finds with `dlsym` cannot be seen.
    pub calls: BTreeSet<String>,
    pub missing_calls: BTreeSet<String>,
}

/// All code objects for one target id.
#[derive(Debug, Default)]
pub struct TargetCode {
    pub kernels: usize,
    /// Whether the emulator has a model of this target. If not, no instruction is listed.
    pub emulated: bool,
    pub missing_instructions: Vec<MissingInstruction>,
    /// Why some of its code could not be read.
    pub unreadable: BTreeSet<String>,
}

impl Inspection {
    /// Takes a host program, library or object file, an offload bundle or a bare code object.
    /// With `wanted`, it looks only at what those targets would load. `progress` hears what share has been read.
    pub fn of(path: &Path, wanted: &[Target], mut progress: impl FnMut(f64)) -> Result<Self, Error> {
        let file = fs::read(path).map_err(Error::io(path))?;
        let unreadable = |cause| Error::Unreadable { path: path.to_owned(), cause };
        let mut found = Self::default();
        if let Some(packed) = PackedCode::all_of(&file, path)? {
            for (index, code) in packed.iter().enumerate() {
                found.offered.insert(code.target_id.clone());
                if wanted.is_empty() || wanted.iter().any(|it| it.distance_to(&code.target_id).is_some()) {
                    found.add(&code.target_id, &code.read()?);
                }
                progress((index + 1) as f64 / packed.len() as f64);
            }
        } else {
            let mut read_bytes = 0;
            for bundle in Bundle::all_in(&file).map_err(unreadable)? {
                let bundle = bundle.map_err(unreadable)?;
                let is_wanted = |id| wanted.iter().any(|it| bundle.select(it).is_some_and(|it| it.0 == id));
                for (id, code) in bundle.entries() {
                    found.offered.insert(id.to_owned());
                    if wanted.is_empty() || is_wanted(id) {
                        found.add(id, code);
                    }
                }
                read_bytes += bundle.stored_bytes();
                progress(read_bytes as f64 / file.len() as f64);
            }
        }
        let is_absent = |target: &&Target| found.offered.iter().all(|id| target.distance_to(id).is_none());
        let absent = wanted.iter().filter(is_absent).map(Target::to_string).collect();
        let calls: BTreeSet<_> = symbols(&file, true).into_iter().filter(|name| is_call(name)).collect();
        let provided = symbols(IMPLEMENTATION, false);
        let lacks = |call: &&String| !provided.contains(&export_for(call));
        Ok(Self { absent, missing_calls: calls.iter().filter(lacks).cloned().collect(), calls, ..found })
    }

    fn add(&mut self, id: &str, code: &[u8]) {
        let target = self.targets.entry(id.to_owned()).or_default();
        target.emulated = id.parse::<Target>().is_ok_and(|target| target.model().is_some());
        if let Err(error) = target.add(code) {
            target.unreadable.insert(error.to_string());
        }
    }
}

impl TargetCode {
    fn add(&mut self, code: &[u8]) -> Result<(), gfxmatrix_emulator::Error> {
        self.kernels += CodeObject::parse(code)?.kernels().len();
        for missing in if self.emulated { missing_instructions(code)? } else { Vec::new() } {
            match self.missing_instructions.iter_mut().find(|known| known.what == missing.what) {
                Some(known) => known.count += missing.count,
                None => self.missing_instructions.push(missing),
            }
        }
        Ok(())
    }
}

/// The runtime's names go on with a capital, unlike those of libraries such as hipblas and hiprand.
fn is_call(name: &str) -> bool {
    let rests = ["hip", "__hip", "hiprtc", "_Z24hip"].map(|prefix| name.strip_prefix(prefix));
    rests.into_iter().flatten().any(|rest| rest.starts_with(|letter: char| letter.is_ascii_uppercase()))
}

fn symbols(file: &[u8], undefined: bool) -> BTreeSet<String> {
    let Ok(file) = object::File::parse(file) else { return BTreeSet::new() };
    let chosen = file.dynamic_symbols().chain(file.symbols()).filter(|it| it.is_undefined() == undefined);
    chosen.filter_map(|symbol| Some(symbol.name().ok()?.split('@').next()?.to_owned())).collect()
}
