//! One launch as it is written, and what that comes to for one target's code.

use gfxmatrix_device::{Arguments, Launch, Ptx};
use gfxmatrix_isa::{CodeObject, Kernel, Target};
use gfxmatrix_results::gate::Glob;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Buffer;

const MOST_LISTED_KERNELS: usize = 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// A symbol, or a glob that matches one.
    pub kernel: String,
    pub grid: ByTarget<[u32; 3]>,
    pub block: ByTarget<Block>,
    pub lds_bytes: Option<ByTarget<u32>>,
    pub arguments: Vec<Argument>,
}

/// The first entry whose glob matches the target applies.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ByTarget<T>(pub Vec<(String, T)>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Block {
    Items([u32; 3]),
    Waves(u32),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    /// An index into the buffers.
    Buffer(usize),
    Value(Vec<u8>),
}

pub struct Call {
    pub kernel: String,
    pub launch: Launch,
}

fn matches(glob: &str, name: &str) -> bool {
    Glob::from(glob.to_owned()).matches(name)
}

impl<T> From<T> for ByTarget<T> {
    fn from(for_all: T) -> Self {
        Self(vec![("*".to_owned(), for_all)])
    }
}

impl<T: Copy> ByTarget<T> {
    fn get(&self, key: &str, target: &Target) -> Result<T, String> {
        let entry = self.0.iter().find(|(glob, _)| matches(glob, &target.to_string()));
        entry.map(|(_, value)| *value).ok_or_else(|| format!("`{key}` has no entry for {target}"))
    }
}

impl Step {
    /// The error says why the step does not fit this code.
    pub fn resolve(&self, buffers: &[Buffer], target: &Target, code: &[u8]) -> Result<Call, String> {
        let object = CodeObject::parse(code).ok();
        let kernels = object.as_ref().map_or(&[][..], |object| object.kernels());
        let in_ptx = Ptx::parse(code).map(|ptx| ptx.kernels().collect_vec()).unwrap_or_default();
        let name = self.choose(&kernels.iter().map(|kernel| &*kernel.name).chain(in_ptx).collect_vec())?;
        if let Some(kernel) = kernels.iter().find(|kernel| kernel.name == name) {
            self.check_arguments(buffers, kernel)?;
        }
        let block = match self.block.get("block", target)? {
            Block::Items(extent) => extent,
            Block::Waves(count) => [count * target.wave_size(), 1, 1],
        };
        let dynamic_lds_bytes = self.lds_bytes.as_ref().map_or(Ok(0), |bytes| bytes.get("lds", target))?;
        let launch = Launch { grid: self.grid.get("grid", target)?, block, dynamic_lds_bytes };
        Ok(Call { kernel: name, launch })
    }

    fn choose(&self, names: &[&str]) -> Result<String, String> {
        let wanted = &self.kernel;
        match &names.iter().copied().filter(|name| matches(wanted, name)).collect_vec()[..] {
            _ if names.contains(&wanted.as_str()) => Ok(wanted.clone()),
            [only] => Ok((*only).to_owned()),
            [] => Err(format!("the code object has no kernel `{wanted}`; it has {}", listed(names))),
            several => Err(format!("`{wanted}` matches more than one kernel: {}", listed(several))),
        }
    }

    /// Only the sum must fit, since several values may stand for one structure.
    fn check_arguments(&self, buffers: &[Buffer], kernel: &Kernel) -> Result<(), String> {
        let explicit = || kernel.arguments.iter().filter(|argument| !argument.is_hidden());
        let needed = explicit().map(|argument| (argument.offset + argument.size) as usize).max().unwrap_or(0);
        if (needed..=needed.next_multiple_of(16)).contains(&self.pack(|_| 0).bytes().len()) {
            return Ok(());
        }
        let sized = |bytes: usize| format!("{}-bit value", 8 * bytes);
        let mut takes = explicit().map(|argument| match &*argument.kind {
            "global_buffer" => "pointer".to_owned(),
            _ => sized(argument.size as usize),
        });
        let mut gives = self.arguments.iter().map(|argument| match argument {
            Argument::Buffer(index) => format!("`{}`", buffers[*index].name),
            Argument::Value(bytes) => sized(bytes.len()),
        });
        let (takes, gives) = (takes.join(", "), gives.join(", "));
        Err(format!("`{}` takes ({takes}), but the launch gives ({gives})", kernel.name))
    }

    pub(crate) fn pack(&self, address_of: impl Fn(usize) -> u64) -> Arguments {
        self.arguments.iter().fold(Arguments::new(), |packed, argument| match argument {
            Argument::Buffer(index) => packed.value(address_of(*index)),
            Argument::Value(bytes) => match bytes[..] {
                [a] => packed.value(a),
                [a, b] => packed.value(u16::from_le_bytes([a, b])),
                [a, b, c, d] => packed.value(u32::from_le_bytes([a, b, c, d])),
                _ => packed.value(u64::from_le_bytes(bytes[..].try_into().unwrap_or_default())),
            },
        })
    }
}

fn listed(names: &[&str]) -> String {
    let shown = names.iter().take(MOST_LISTED_KERNELS).map(|name| format!("`{name}`")).join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=MOST_LISTED_KERNELS => shown,
        count => format!("{shown} and {} more", count - MOST_LISTED_KERNELS),
    }
}
