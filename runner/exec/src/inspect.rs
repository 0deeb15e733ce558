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
    pub fn of(path: &Path) -> Result<Self, Error> {
        let file = fs::read(path).map_err(Error::io(path))?;
        let unreadable = |cause| Error::Unreadable { path: path.to_owned(), cause };
        let mut targets = BTreeMap::<_, TargetCode>::new();
        let mut add = |id: &str, code: &[u8]| {
            let target = targets.entry(id.to_owned()).or_default();
            target.emulated = id.parse::<Target>().is_ok_and(|target| target.model().is_some());
            if let Err(error) = target.add(code) {
                target.unreadable.insert(error.to_string());
            }
        };
        if let Some(packed) = PackedCode::all_of(&file, path)? {
            packed.iter().try_for_each(|code| code.read().map(|bytes| add(&code.target_id, &bytes)))?;
        } else {
            for bundle in Bundle::all_in(&file).map_err(unreadable)? {
                bundle.map_err(unreadable)?.entries().for_each(|(id, code)| add(id, code));
            }
        }
        let calls: BTreeSet<_> = symbols(&file, true).into_iter().filter(|name| is_call(name)).collect();
        let provided = symbols(IMPLEMENTATION, false);
        let lacks = |call: &&String| !provided.contains(&export_for(call));
        Ok(Self { targets, missing_calls: calls.iter().filter(lacks).cloned().collect(), calls })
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
