//! Device code that ROCm's build has split off from its host binary, into a `.kpack` archive for each processor.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};
use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::code_object::Elf;
use crate::{Processor, Target};

/// With the format's version.
const MAGIC: &[u8; 8] = b"KPAK\x01\0\0\0";
const HOST_SECTION: &str = ".rocm_kpack_ref";
/// In the path of an archive, it stands for a target id.
const PLACEHOLDER: &str = "@GFXARCH@";
/// Lists of archives that ROCm tries in place of a binary's own, and before them.
const PATH_VARIABLE: &str = "ROCM_KPACK_PATH";
const PREFIX_VARIABLE: &str = "ROCM_KPACK_PATH_PREFIX";
const DEEPEST_NESTING: usize = 16;
const MOST_CODE_BYTES: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum KpackError {
    #[error("its reference to a .kpack archive is damaged: {0}")]
    Reference(io::Error),
    #[error("cannot read the .kpack archive {0:?}: {1}")]
    Archive(PathBuf, io::Error),
    #[error("no .kpack archive holds the device code of {0}; it looks in: {1}")]
    Absent(String, String),
}

/// What a binary holds in place of its device code.
#[derive(Debug, Deserialize)]
pub struct SplitCode {
    /// The binary's name in the archives.
    #[serde(rename = "kernel_name")]
    name: String,
    #[serde(rename = "kpack_search_paths")]
    pub paths: Vec<String>,
}

/// One code object in an archive.
pub struct PackedCode {
    pub archive: PathBuf,
    pub target_id: String,
    /// Which of the binary's bundles it comes from.
    pub index: u64,
    bytes: u64,
    storage: Storage,
}

enum Storage {
    Plain {
        offset: u64,
    },
    /// At `frames` is a count, and then each zstd frame after its length.
    Compressed {
        frames: u64,
        ordinal: usize,
    },
}

#[derive(Deserialize)]
struct Contents {
    compression_scheme: String,
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: u64,
    /// By `NAME#INDEX`, and then by target id.
    toc: BTreeMap<String, BTreeMap<String, Entry>>,
}

#[derive(Deserialize)]
struct Blob {
    offset: u64,
}

#[derive(Deserialize)]
struct Entry {
    ordinal: usize,
    original_size: u64,
}

fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(DEEPEST_NESTING);
    T::deserialize(&mut reader).map_err(io::Error::other)
}

fn read<const BYTES: usize>(file: &mut File) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    file.read_exact(&mut bytes).map(|()| bytes)
}

/// Every spelling that an archive's name may have.
fn target_ids() -> impl Iterator<Item = String> {
    Processor::all().iter().flat_map(|processor| {
        ["sramecc", "xnack"].iter().filter(|feature| processor.features.contains(feature)).fold(
            vec![processor.name.to_owned()],
            |ids, feature| {
                let settings = [String::new(), format!(":{feature}+"), format!(":{feature}-")];
                ids.iter()
                    .flat_map(|id| settings.iter().map(move |setting| format!("{id}{setting}")))
                    .collect()
            },
        )
    })
}

impl SplitCode {
    /// The bytes may go on after the reference.
    pub fn parse(bytes: &[u8]) -> Result<Self, KpackError> {
        unpack(bytes).map_err(KpackError::Reference)
    }

    /// The binary's code in the archives that are installed. With a target, archives for others are not opened.
    pub fn list(&self, binary: &Path, target: Option<&Target>) -> Result<Vec<PackedCode>, KpackError> {
        let listed = |name| std::env::var_os(name).filter(|list| !list.is_empty());
        let mut archives: Vec<_> = listed(PATH_VARIABLE)
            .or(listed(PREFIX_VARIABLE))
            .iter()
            .flat_map(std::env::split_paths)
            .collect();
        for pattern in self.paths.iter().filter(|_| listed(PATH_VARIABLE).is_none()) {
            let ids = target_ids().filter(|id| target.is_none_or(|target| target.distance_to(id).is_some()));
            archives.extend(ids.map(|id| binary.with_file_name("").join(pattern.replace(PLACEHOLDER, &id))));
        }
        archives.dedup();
        let mut all = Vec::new();
        for archive in archives.into_iter().filter(|archive| archive.is_file()) {
            all.extend(self.list_in(&archive).map_err(|cause| KpackError::Archive(archive, cause))?);
        }
        Ok(all)
    }

    fn list_in(&self, archive: &Path) -> io::Result<Vec<PackedCode>> {
        let (mut file, mut table, mut all) = (File::open(archive)?, Vec::new(), Vec::new());
        if read(&mut file)? != *MAGIC {
            return Err(io::Error::other("it is not an archive of version 1"));
        }
        let table_at = u64::from_le_bytes(read(&mut file)?);
        file.seek(SeekFrom::Start(table_at)).and_then(|_| file.read_to_end(&mut table))?;
        let Contents { compression_scheme, blobs, zstd_offset, toc } = unpack(&table)?;
        for (key, entries) in toc {
            let index = key.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('#')?.parse().ok());
            let Some(index) = index else { continue };
            for (target_id, Entry { ordinal, original_size }) in entries {
                let storage = match (compression_scheme.as_str(), blobs.get(ordinal)) {
                    ("none", Some(Blob { offset })) => Storage::Plain { offset: *offset },
                    ("zstd-per-kernel", _) => Storage::Compressed { frames: zstd_offset, ordinal },
                    (scheme, _) => {
                        return Err(io::Error::other(format!(
                            "it has no entry {ordinal} that `{scheme}` can unpack"
                        )));
                    }
                };
                all.push(PackedCode {
                    archive: archive.to_owned(),
                    target_id,
                    index,
                    bytes: original_size,
                    storage,
                });
            }
        }
        Ok(all)
    }
}

impl PackedCode {
    /// The code of the host binary that is at `path`. `None` if it has not been split off.
    pub fn all_of(file: &[u8], path: &Path) -> Result<Option<Vec<Self>>, KpackError> {
        let section = Elf::parse(file).ok().and_then(|elf| elf.section_by_name(HOST_SECTION)?.data().ok());
        let Some(split) = section.map(SplitCode::parse).transpose()? else { return Ok(None) };
        let all = split.list(&path.canonicalize().unwrap_or(path.to_owned()), None)?;
        if all.is_empty() {
            Err(KpackError::Absent(split.name, split.paths.join(", ")))
        } else {
            Ok(Some(all))
        }
    }

    pub fn read(&self) -> Result<Vec<u8>, KpackError> {
        self.unpack().map_err(|cause| KpackError::Archive(self.archive.clone(), cause))
    }

    fn unpack(&self) -> io::Result<Vec<u8>> {
        let mut file = File::open(&self.archive)?;
        let stream: Box<dyn Read> = match self.storage {
            Storage::Plain { offset } => file.seek(SeekFrom::Start(offset)).map(|_| Box::new(file))?,
            Storage::Compressed { frames, ordinal } => {
                file.seek(SeekFrom::Start(frames.saturating_add(4)))?;
                for _ in 0..ordinal {
                    let length = u32::from_le_bytes(read(&mut file)?);
                    file.seek_relative(length.into())?;
                }
                file.seek_relative(4)?;
                Box::new(StreamingDecoder::new(io::BufReader::new(file)).map_err(io::Error::other)?)
            }
        };
        let mut code = Vec::new();
        if stream.take(self.bytes.min(MOST_CODE_BYTES)).read_to_end(&mut code)? as u64 != self.bytes {
            return Err(io::Error::other("an entry does not unpack to the size that it states"));
        }
        Ok(code)
    }
}
