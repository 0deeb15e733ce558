//! Cases of `kernel` suites: buffers and launches, with no host code.

mod element;
pub mod file;
mod launch;

use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_device::{Device, DeviceError, Module};
use gfxmatrix_suite::Failure;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use element::{Element, Number};
pub use launch::{Argument, Block, ByTarget, Call, Step};

type Checked = Result<(), Failure>;

/// Bytes that make two values far apart, in every type.
const MARKERS: [u8; 2] = [0x55, 0xaa];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub buffers: Vec<Buffer>,
    pub steps: Vec<Step>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    pub count: usize,
    /// Without any, the buffer starts out undefined.
    pub data: Option<Data>,
    pub oracle: Option<Oracle>,
    pub tolerance: f64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Data {
    /// These bytes, as often as they fit.
    Repeated(Vec<u8>),
    File(PathBuf),
    Index,
    Random(u32),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Oracle {
    Data(Data),
    Agreement,
}

/// What to do with the buffers on which the targets must agree. Each has a file, named by its index.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Record(PathBuf),
    /// Holds each other target with the folder that it recorded.
    Compare(Vec<(String, PathBuf)>),
}

impl Script {
    pub fn needs_peers(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.oracle == Some(Oracle::Agreement))
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let expected = |buffer: &Buffer| match &buffer.oracle {
            Some(Oracle::Data(data)) => Some(data.clone()),
            _ => None,
        };
        let data = self.buffers.iter().flat_map(move |buffer| [buffer.data.clone(), expected(buffer)]);
        data.filter_map(|data| if let Some(Data::File(path)) = data { Some(path) } else { None })
    }

    /// `calls` holds what each step comes to on this target.
    pub fn run(&self, device: &mut dyn Device, module: Module, calls: &[Call], role: &Role) -> Checked {
        let mut places = Vec::new();
        for buffer in &self.buffers {
            let place = device.allocate(&buffer.name, buffer.count * buffer.element.bytes())?;
            if let Some(data) = &buffer.data {
                device.write(place.address, &buffer.values(data)?)?;
            } else if let Some(oracle) = buffer.oracle.as_ref().filter(|_| !device.tracks_writes()) {
                device.write(place.address, &buffer.wrong_values(oracle, role)?)?;
            }
            places.push(place);
        }
        for (step, Call { kernel, launch }) in self.steps.iter().zip(calls) {
            device.launch(module, kernel, *launch, &step.pack(|index| places[index].address))?;
        }
        for (index, (buffer, place)) in self.buffers.iter().zip(places).enumerate() {
            let Some(oracle) = &buffer.oracle else { continue };
            let (found, name) = (device.download::<u8>(place)?, index.to_string());
            if buffer.data.is_none() {
                buffer.check_written(&device.unwritten(place)?)?;
            }
            match (oracle, role) {
                (Oracle::Data(_), Role::Record(_)) => {}
                (Oracle::Data(data), _) => buffer.check(&found, &buffer.values(data)?)?,
                (_, Role::Record(folder)) => fs::write(folder.join(name), found).map_err(broken(folder))?,
                (_, Role::Compare(peers)) => buffer.compare(&found, peers, &name)?,
            }
        }
        if self.needs_peers() && *role == Role::Compare(Vec::new()) {
            return Err(Failure::Skip("no other target gave output to compare with".to_owned()));
        }
        Ok(())
    }
}

fn broken<Cause: std::fmt::Display>(path: &Path) -> impl Fn(Cause) -> DeviceError {
    move |cause| DeviceError::Infrastructure(format!("{}: {cause}", path.display()))
}

impl Buffer {
    fn values(&self, data: &Data) -> Result<Vec<u8>, DeviceError> {
        let (element, size) = (self.element, self.count * self.element.bytes());
        Ok(match data {
            Data::Repeated(bytes) => bytes.repeat(size / bytes.len()),
            Data::File(path) => match file::read(path, Some(element)).map_err(broken(path))? {
                (_, bytes) if bytes.len() == size => bytes,
                _ => return Err(broken(path)("it changed during the run")),
            },
            Data::Index => (0..self.count as i128).flat_map(|at| element.wrap(Number::Whole(at))).collect(),
            Data::Random(seed) => {
                let mut bytes = vec![0; self.count * 8];
                let key = format!("{seed} {}", self.name);
                blake3::Hasher::new().update(key.as_bytes()).finalize_xof().fill(&mut bytes);
                let number = |bits: u64| match element.is_integer() {
                    true => Number::Whole(bits.into()),
                    false => Number::Real(bits as i64 as f64 / i64::MAX as f64),
                };
                let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
                words.flat_map(|bits| element.wrap(number(bits))).collect()
            }
        })
    }

    /// Values that fail the oracle if a kernel leaves them, for a device that cannot tell what was written.
    fn wrong_values(&self, oracle: &Oracle, role: &Role) -> Result<Vec<u8>, DeviceError> {
        let [first, second] = MARKERS.map(|byte| vec![byte; self.count * self.element.bytes()]);
        Ok(match (oracle, role) {
            (_, Role::Record(_)) => second,
            (Oracle::Agreement, _) => first,
            (Oracle::Data(data), _) => {
                let wanted = self.values(data)?;
                let wrong = |index| if self.differ(&first, &wanted, index) { &first } else { &second };
                (0..self.count).flat_map(|index| self.at(wrong(index), index)).copied().collect()
            }
        })
    }

    fn check_written(&self, unwritten: &[bool]) -> Checked {
        let mut missed = unwritten.chunks(self.element.bytes()).positions(|bytes| bytes.contains(&true));
        let Some(first) = missed.next() else { return Ok(()) };
        let (Self { name, count, .. }, missed) = (self, missed.count() + 1);
        let message = format!("{missed} of {count} values were never written; the first is {name}[{first}]");
        Err(Failure::Wrong(message))
    }

    fn at<'a>(&self, values: &'a [u8], index: usize) -> &'a [u8] {
        &values[index * self.element.bytes()..][..self.element.bytes()]
    }

    fn differ(&self, found: &[u8], wanted: &[u8], index: usize) -> bool {
        let [found, wanted] = [found, wanted].map(|values| self.element.decode(self.at(values, index)));
        !found.is_close(wanted, self.tolerance)
    }

    fn check(&self, found: &[u8], wanted: &[u8]) -> Checked {
        let mut wrong = (0..self.count).filter(|index| self.differ(found, wanted, *index));
        let Some(first) = wrong.next() else { return Ok(()) };
        let [is, wanted] = [found, wanted].map(|values| self.element.show(self.at(values, first)));
        let (Self { name, count, .. }, wrong) = (self, wrong.count() + 1);
        Err(Failure::Wrong(format!("{wrong} of {count} values wrong; {name}[{first}] is {is}, not {wanted}")))
    }

    /// Nothing says which side is right, so a disagreement fails on every target.
    fn compare(&self, found: &[u8], peers: &[(String, PathBuf)], file: &str) -> Checked {
        let read = |(_, folder): &(_, PathBuf)| fs::read(folder.join(file)).map_err(broken(folder));
        let theirs: Vec<_> = peers.iter().map(read).try_collect()?;
        let differs = |index: &usize| theirs.iter().any(|values| self.differ(found, values, *index));
        let Some(first) = (0..self.count).find(differs) else { return Ok(()) };
        let show = |values: &[u8]| self.element.show(self.at(values, first));
        let sides = std::iter::once((show(found), "this target"))
            .chain(theirs.iter().zip(peers).map(|(values, (target, _))| (show(values), target.as_str())))
            .collect_vec();
        let on = |value| sides.iter().filter(|side| side.0 == value).map(|side| side.1).join(", ");
        let values = sides.iter().map(|side| side.0.as_str()).unique();
        let sides = values.map(|value| format!("{value} on {}", on(value))).join("; ");
        Err(Failure::Wrong(format!("the targets disagree: {}[{first}] is {sides}", self.name)))
    }
}
