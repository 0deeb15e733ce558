//! What build steps were seen to open and to run. `trace.c` among the runtime's shims writes the list.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::listing::LARGEST_DIGESTED;
use super::{Stamp, is_under, kinds};

/// Their files describe the machine, and differ from job to job.
const MACHINES: [&str; 6] = ["/proc", "/sys", "/dev", "/run", "/etc", "/var"];

#[derive(Default)]
pub struct Trace {
    /// Also those that were looked for in vain.
    pub files: BTreeSet<PathBuf>,
    /// Programs, and files too large to read, outside the project.
    pub tools: BTreeSet<PathBuf>,
    /// Such as `/data/*.txt`, if the steps listed that folder and read such a file in it.
    pub globs: BTreeSet<PathBuf>,
}

/// Whether git keeps the current commit or a tag there. A build may put those into its programs.
pub fn is_revision(file: &Path) -> bool {
    let mut inner = file.iter().skip_while(|name| *name != ".git");
    inner.any(|name| ["HEAD", "refs", "packed-refs"].iter().any(|it| name == *it))
}

/// Whether a file is a record that tools keep for themselves, and not an input.
fn is_record(file: &Path, root: &Path) -> bool {
    if is_revision(file) {
        return false;
    }
    let is_cache = |it: &Path| kinds::is_clutter(it) || it.to_string_lossy().ends_with("ccache");
    let mut own_folders = file.ancestors().take_while(|it| !root.starts_with(it));
    own_folders.any(|it| is_cache(it) || MACHINES.iter().any(|top| it == Path::new(top)))
}

impl Trace {
    /// The steps `started` then, in the project at `root`. Nothing counts under the folders that are `left_out`.
    pub fn read(list: &[u8], started: i64, root: &Path, left_out: &[PathBuf]) -> Self {
        let entries = BTreeSet::from_iter(list.split(|byte| *byte == 0).filter_map(<[u8]>::split_first));
        let mut trace = Self::default();
        let listed = entries.iter().filter(|(kind, _)| **kind == b'l');
        let listed = BTreeSet::from_iter(listed.map(|(_, name)| Path::new(OsStr::from_bytes(name))));
        for (kind, name) in entries.iter().filter(|(_, name)| !entries.contains(&(&b'w', *name))) {
            let file = Path::new(OsStr::from_bytes(name));
            let is_code = kinds::is_code(file) || kinds::is_linked(file) || kinds::is_shared_library(file);
            // A path may begin in the build folder, and leave it.
            let is_left_out =
                file.canonicalize().map_or(is_under(file, left_out), |it| is_under(&it, left_out));
            if is_left_out || file.to_str().is_none() || (!is_code && **kind != b'x' && is_record(file, root))
            {
                continue;
            }
            match Stamp::of(file) {
                // The steps may have renamed it into place.
                Some(stamp) if stamp.changed >= started && !kinds::is_compiled(file) => {}
                Some(stamp)
                    if (**kind == b'x' || stamp.size > LARGEST_DIGESTED) && !file.starts_with(root) =>
                {
                    trace.tools.extend((!file.starts_with("/proc")).then(|| file.into()));
                }
                Some(_) => {
                    let is_found = file.parent().is_some_and(|it| listed.contains(it)) && !is_revision(file);
                    let glob = file.extension().map(|it| file.with_file_name("*").with_extension(it));
                    trace.globs.extend(glob.filter(|_| is_found));
                    trace.files.insert(file.into());
                }
                None => trace.files.extend((!file.exists()).then(|| file.into())),
            }
        }
        trace
    }
}
