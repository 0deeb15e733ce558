//! The libraries that travel inside this program, and the environment that makes a command load them.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gfxmatrix_exec_protocol::{HIP_VERSIONS, REPORT_VARIABLE, SETTINGS_VARIABLE};
use gfxmatrix_isa::Target;
use gfxmatrix_results::publish;

use crate::{Error, Settings, allocators};

pub(crate) static IMPLEMENTATION: &[u8] = gfxmatrix_exec_embed::shared_library!(gfxmatrix_hip_runtime);
const FOLDER_VARIABLE: &str = "GFXMATRIX_HIP_FOLDER";
const REDIRECTOR: &str = "libgfxmatrix_redirect.so";
const OBSERVER: &str = "libgfxmatrix_observe.so";
const TRACER: &str = "libgfxmatrix_trace.so";

macro_rules! built {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

static SHIMS: [(&str, &[u8]); 13] = [
    built!("libamdhip64.so.5"),
    built!("libamdhip64.so.6"),
    built!("libamdhip64.so.7"),
    built!("libamdhip64.so.any"),
    built!("libhiprtc.so.5"),
    built!("libhiprtc.so.6"),
    built!("libhiprtc.so.7"),
    built!("libhiprtc.so.any"),
    built!("libhsa-runtime64.so.1"),
    built!("librocm_smi64.so.1"),
    built!("libgfxmatrix_redirect.so"),
    built!("libgfxmatrix_observe.so"),
    built!("libgfxmatrix_trace.so"),
];

/// A search path with `first` in front of what this process has.
pub(crate) fn leading(name: &'static str, first: &Path) -> (&'static str, OsString) {
    let mut list = first.as_os_str().to_owned();
    if let Some(rest) = env::var_os(name).filter(|rest| !rest.is_empty()) {
        list.extend([":".into(), rest]);
    }
    (name, list)
}

fn link_folder(major: u8) -> Option<PathBuf> {
    HIP_VERSIONS.contains(&major).then(|| format!("hip-{major}").into())
}

/// Reads piece by piece, since every run asks this of the whole runtime, and fresh memory is slow.
fn holds(path: &Path, bytes: &[u8]) -> bool {
    let (Ok(mut file), mut piece) = (File::open(path), [0; 64 << 10]) else { return false };
    let mut is_next = |wanted: &[u8]| {
        let found = &mut piece[..wanted.len()];
        file.read_exact(found).is_ok() && found == wanted
    };
    path.metadata().is_ok_and(|it| it.len() == bytes.len() as u64) && bytes.chunks(64 << 10).all(&mut is_next)
}

/// The drop-in libraries, on disk.
#[derive(Clone, Debug)]
pub struct Runtime {
    folder: PathBuf,
}

impl Runtime {
    /// Unpacks into a folder under `cache` that is named after the contents, and mends what is damaged there.
    pub fn unpack(cache: &Path) -> Result<Self, Error> {
        if IMPLEMENTATION.is_empty() {
            return Err(Error::NotEmbedded);
        }
        // The names without a version are for linkers. The loader is led to the files that end in `.any`.
        let plain = |name: &'static str| name.strip_suffix(".6").or(name.strip_suffix(".1"));
        let plain = SHIMS.iter().filter_map(|(name, bytes)| Some((plain(name)?, *bytes)));
        let files = SHIMS.into_iter().chain(plain).chain([("libgfxmatrix_hip.so", IMPLEMENTATION)]);
        let by_version = SHIMS.iter().filter_map(|(name, bytes)| {
            let (plain, major) = name.rsplit_once('.')?;
            Some((link_folder(major.parse().ok()?)?.join(plain), *bytes))
        });
        let files = files.map(|(name, bytes)| (PathBuf::from(name), bytes)).chain(by_version);
        let mut hasher = blake3::Hasher::new();
        for (_, bytes) in files.clone() {
            hasher.update(bytes);
        }
        let folder = cache.join(format!("hip-runtime-{}", &hasher.finalize().to_hex()[..16]));
        let folder = std::path::absolute(&folder).map_err(Error::io(&folder))?;
        if folder.as_os_str().as_bytes().iter().any(|byte| b":;$".contains(byte)) {
            return Err(Error::UnusableFolder(folder));
        }
        for (name, bytes) in files {
            let path = folder.join(name);
            if !holds(&path, bytes) {
                publish(&path, bytes).map_err(Error::io(&path))?;
            }
        }
        Ok(Self { folder })
    }

    /// Holds `libamdhip64.so` and `libhiprtc.so`, so it also serves a linker's `-L`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder in which `-lamdhip64` and `-lhiprtc` mean this major version. In `folder` they mean HIP 6.
    pub(crate) fn folder_for(&self, major: Option<u8>) -> PathBuf {
        major.and_then(link_folder).map_or_else(|| self.folder.clone(), |name| self.folder.join(name))
    }

    /// For a command on a real GPU: the variables that make it append its launches to `report`.
    /// `LD_AUDIT` goes in front of what that holds.
    pub fn observing(&self, report: &Path) -> [(&'static str, PathBuf); 3] {
        [
            ("LD_AUDIT", self.folder.join(OBSERVER)),
            (REPORT_VARIABLE, report.to_owned()),
            (FOLDER_VARIABLE, self.folder.clone()),
        ]
    }

    /// For a build step: the variables that make it append what it opens and runs to `list`, if that exists.
    pub fn tracing(&self, list: &Path) -> [(&'static str, PathBuf); 2] {
        [("LD_AUDIT", self.folder.join(TRACER)), ("GFXMATRIX_BUILD_TRACE", list.to_owned())]
    }

    /// The variables to set for a command. Its children inherit them, and append to the same report.
    /// Search paths start with ours and go on as in this process. `is_set` tells which variables the user has set.
    pub fn environment(
        &self,
        settings: &Settings,
        is_set: impl Fn(&str) -> bool,
    ) -> Result<Vec<(&'static str, OsString)>, Error> {
        if !settings.target.parse::<Target>().is_ok_and(|target| target.model().is_some()) {
            return Err(Error::UnsupportedTarget(settings.target.clone()));
        }
        let mut variables = vec![
            (SETTINGS_VARIABLE, serde_json::to_string(settings).map_err(|_| Error::NotText)?.into()),
            (REPORT_VARIABLE, settings.report.clone().into()),
            (FOLDER_VARIABLE, self.folder.clone().into()),
            leading("LD_AUDIT", &self.folder.join(REDIRECTOR)),
            leading("LD_LIBRARY_PATH", &self.folder),
        ];
        if !settings.checks.is_empty() {
            let switches = allocators::uncached(is_set);
            variables.extend(switches.map(|(name, value)| (name, value.into())));
        }
        Ok(variables)
    }
}
