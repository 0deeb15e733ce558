//! Sorts the files around a matrix into sources and what its runs wrote.
//!
//! Steps and cases may write beside their sources. So each run leaves its survey in the cache, and keeps that
//! file's date fresh while it lives. A file that the survey lacks, and that was written in that time, is an output.
//! So is an older one that two runs in a row have rewritten. What git tracks never is.
//!
//! The user may have written it all the same. So runs also note which of those files they read without writing them first.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gfxmatrix_config::{Kind, Matrix, Source, Template, Values};
use serde::{Deserialize, Serialize};

use super::edits::{self, Tracked};
use super::listing::{Listing, Stamp, Stamps, name_of, now, stamps_of, stamps_under};
use super::logs::own_logs;
use super::reads::Reads;
use super::{Named, digest, kinds};
use crate::cache::Cache;

const HEARTBEAT: Duration = Duration::from_millis(200);
/// In nanoseconds: how long after its last heartbeat a killed run's programs may have written.
const SLACK: i64 = 2_000_000_000;
/// In nanoseconds: a run that has been silent for this long is dead.
const SILENCE: i64 = 300 * SLACK;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    started: i64,
    pub sources: Listing,
    pub outputs: BTreeMap<String, Stamp>,
    /// What the shell has sent a run's own output to.
    pub logs: BTreeSet<String>,
    /// Sources that changed during the last run. That may have been a user's edit.
    rewritten: BTreeSet<String>,
    /// Outputs that a run has read and left alone. They are sources again once they change.
    inputs: BTreeSet<String>,
    /// Untracked files of the repository that nothing names, and that no run has read.
    #[serde(skip)]
    pub unread: BTreeMap<String, Stamp>,
    /// Those that a run has read, which makes them sources.
    pub discovered: BTreeSet<String>,
    #[serde(skip)]
    pub reads: Arc<Reads>,
    #[serde(skip)]
    pub tracked: Tracked,
    /// Earlier surveys, which this one makes needless.
    #[serde(skip)]
    outdated: Vec<PathBuf>,
}

/// The survey of an earlier run, or of one that is still going.
struct Earlier {
    path: PathBuf,
    survey: Survey,
    last_alive: i64,
    has_ended: bool,
    /// What it read before writing it.
    read: BTreeSet<String>,
}

/// Follows a survey in its file, one to a line.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Addition {
    /// Once more at the end, since a `tee` may have started late.
    Logs(Vec<String>),
    Reads {
        read: BTreeSet<String>,
    },
}

impl Earlier {
    fn read(path: PathBuf) -> Option<Self> {
        let (text, last_alive) = (fs::read(&path).ok()?, Stamp::of(&path)?.modified);
        let (mut lines, mut read) = (text.split(|byte| *byte == b'\n'), BTreeSet::new());
        let mut survey: Survey = serde_json::from_slice(lines.next()?).ok()?;
        for addition in lines.flat_map(serde_json::from_slice) {
            match addition {
                Addition::Logs(logs) => survey.logs.extend(logs),
                Addition::Reads { read: more } => read.extend(more),
            }
        }
        Some(Self { survey, has_ended: text.ends_with(b"\n"), last_alive, path, read })
    }

    fn saw(&self, stamp: Stamp) -> bool {
        stamp.changed <= self.last_alive.saturating_add(if self.has_ended { 0 } else { SLACK })
    }

    fn wrote(&self, file: &Path, name: &str, stamp: Stamp) -> bool {
        let born = || file.metadata().and_then(|it| it.created()).ok()?.duration_since(UNIX_EPOCH).ok();
        // Code that is new since the last heartbeat is a source.
        let is_old = || {
            stamp.changed <= self.last_alive
                || born().is_some_and(|it| it.as_nanos() as i64 <= self.last_alive)
        };
        let is_edited_input =
            self.survey.inputs.contains(name) && self.survey.outputs.get(name) != Some(&stamp);
        !is_edited_input
            && self.survey.is_output(name, stamp)
            && self.saw(stamp)
            && (!kinds::is_code(file) || is_old())
    }

    /// In how many runs in a row one of its sources has been written, up to two.
    fn rewrites(&self, name: &str, stamp: Stamp) -> u8 {
        let Some(then) = self.survey.sources.0.get(name) else { return 0 };
        // A file that it read first is no mere output, so the count starts again.
        let before = u8::from(self.survey.rewritten.contains(name) && !self.read.contains(name));
        if then.stamp == stamp { before } else { u8::from(self.saw(stamp)) * (before + 1) }
    }
}

fn home(matrix: &Matrix) -> PathBuf {
    let name = digest(matrix.path.as_os_str().as_encoded_bytes());
    Cache::place(&matrix.root).join("surveys").join(&name[..16])
}

impl Survey {
    pub fn take(matrix: &Matrix) -> Self {
        let mut survey = Self { started: now(), tracked: Tracked::of(matrix), ..Self::default() };
        let paths = home(matrix).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let earlier: Vec<_> = paths.filter_map(Earlier::read).collect();
        let (own_logs, (mut stamps, named, unnamed)) = (own_logs(), candidates(matrix));
        for Earlier { survey: then, read, .. } in &earlier {
            let is_new =
                |name: &&String| !then.outputs.contains_key(*name) && !then.rewritten.contains(*name);
            survey.discovered.extend(then.discovered.iter().chain(read.iter().filter(is_new)).cloned());
        }
        stamps.retain(|file, stamp| {
            let name = name_of(file, &matrix.root);
            if survey.tracked.files.contains_key(&matrix.root.join(&name)) {
                return true;
            }
            let is_code = kinds::is_code(file);
            if !is_code
                && (own_logs.contains(file) || earlier.iter().any(|it| it.survey.logs.contains(&name)))
            {
                survey.logs.insert(name);
                return false;
            }
            // A run that is still going may span any number of a user's edits.
            let over = earlier.iter().filter(|it| it.has_ended || it.last_alive < survey.started - SLACK);
            let rewrites = over.max_by_key(|it| it.survey.started).map_or(0, |it| it.rewrites(&name, *stamp));
            let is_rewritten = rewrites > 1 && !is_code && !kinds::is_archive(file);
            if is_rewritten || earlier.iter().any(|it| it.wrote(file, &name, *stamp)) {
                let has_read = |it: &Earlier| it.read.contains(&name) || it.survey.inputs.contains(&name);
                if earlier.iter().any(|it| has_read(it) && it.survey.outputs.get(&name) == Some(stamp)) {
                    survey.inputs.insert(name.clone());
                }
                survey.outputs.insert(name, *stamp);
                return false;
            }
            if unnamed.contains(file) && !survey.discovered.contains(&name) {
                survey.unread.insert(name, *stamp);
                return false;
            }
            survey.rewritten.extend((rewrites > 0).then_some(name));
            // An empty file that is not code is a marker or a lock.
            is_code || (stamp.size > 0 && (named.contains(file) || !kinds::is_report(file, stamp.size)))
        });
        let known: Vec<_> = earlier.iter().map(|it| &it.survey.sources).collect();
        survey.sources = Listing::new(stamps, &matrix.root, &known);
        let over = earlier.into_iter().filter(|it| it.has_ended || it.last_alive < survey.started - SILENCE);
        survey.outdated = over.map(|it| it.path).collect();
        survey
    }

    /// Whether an earlier run, or the one that took this survey, has left the file as it is.
    pub fn is_output(&self, name: &str, stamp: Stamp) -> bool {
        self.outputs.get(name) == Some(&stamp)
            || self.logs.contains(name)
            || (stamp.changed >= self.started && !self.sources.0.contains_key(name))
    }

    /// Whether a tracked file has been written since the survey, or the run may have used one of the `leftovers`
    /// that it has not written again, and that is unknown to git. Those are the outputs from when the run began.
    pub fn was_edited(&self, root: &Path, leftovers: &BTreeMap<String, Stamp>) -> bool {
        let read = self.reads.so_far();
        let is_used = |name: &String, file: &Path| {
            kinds::is_code(file)
                || kinds::is_archive(file)
                || read.contains(name)
                || self.inputs.contains(name)
        };
        let files = leftovers.iter().map(|(name, then)| (name, root.join(name), *then));
        let is_reread = |name: &String| self.inputs.contains(name) && read.contains(name);
        let stayed = files.filter(|(name, file, then)| {
            is_reread(name) || is_used(name, file) && Stamp::of(file) == Some(*then)
        });
        let new = read.iter().filter_map(|name| Some((root.join(name), self.unread.get(name)?.size)));
        let new = new.filter(|(file, size)| *size > 0 && !kinds::is_report(file, *size)).map(|it| it.0);
        self.tracked.was_edited() || self.tracked.lacks_any(&Vec::from_iter(stayed.map(|it| it.1).chain(new)))
    }

    /// Watches the outputs, the unread files, and the sources that might be taken for outputs next time.
    pub fn watch_reads(&self, root: &Path) {
        for name in self.outputs.keys().chain(self.unread.keys()).chain(&self.rewritten) {
            let file = root.join(name);
            // Builds read what they made last time, and other rules keep that fresh.
            if !kinds::is_built(&file) {
                self.reads.watch(name, &file);
            }
        }
    }

    /// Until the result is dropped, new files count as this run's. If this fails, they count as sources.
    pub fn publish(&self, matrix: &Matrix) -> io::Result<Heartbeat> {
        let home = home(matrix);
        fs::create_dir_all(&home)?;
        let (mut file, _) = tempfile::Builder::new().make_in(&home, |path| File::create_new(path))?.keep()?;
        file.write_all(&serde_json::to_vec(self)?)?;
        // Another run may have removed them already.
        self.outdated.iter().for_each(|path| _ = fs::remove_file(path));
        let ((sender, end), root) = (mpsc::channel(), matrix.root.clone());
        let (reads, mut noted) = (self.reads.clone(), BTreeSet::new());
        let thread = thread::Builder::new().spawn(move || {
            let mut is_alive = true;
            while is_alive {
                is_alive = end.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout);
                let read = &reads.so_far() - &noted;
                if !read.is_empty() {
                    noted.extend(read.clone());
                    let _ = file
                        .write_all(format!("\n{}", serde_json::json!(Addition::Reads { read })).as_bytes());
                }
                let _ = file.set_modified(SystemTime::now());
            }
            let logs: Vec<_> = own_logs().iter().map(|log| name_of(log, &root)).collect();
            let _ = file.write_all(format!("\n{}\n", serde_json::json!(logs)).as_bytes());
        })?;
        Ok(Heartbeat(sender, Some(thread)))
    }
}

pub struct Heartbeat(Sender<()>, Option<JoinHandle<()>>);

impl Drop for Heartbeat {
    fn drop(&mut self) {
        _ = (self.0.send(()), self.1.take().map(JoinHandle::join));
    }
}

/// All that commands may read, and whatever else differs from the repository's commit.
/// The compiler lists the sources of other suites exactly. With them come the files that are named one by one,
/// and those that are there only because git neither tracks nor ignores them.
fn candidates(matrix: &Matrix) -> (Stamps, BTreeSet<PathBuf>, BTreeSet<PathBuf>) {
    let (root, cache) = (&matrix.root, Cache::place(&matrix.root));
    let (mut tops, mut named) = (vec![matrix.path.clone()], Named::default());
    let mut left_out = super::installed_folders(matrix);
    for suite in &matrix.suites {
        let mut values = Values::default();
        values.set("root", root.display());
        values.set("suite", suite.folder.display());
        // The other placeholders stand for folders of the cache, or for those of a library.
        let mut add = |words: Vec<&Template>, folder: &Path| {
            named.add(words.into_iter().map(|word| values.partial_text(word)), folder, root, &cache);
        };
        tops.extend(suite.files.iter().cloned());
        for version in &suite.versions {
            let steps = version.build.commands.iter().flatten().collect();
            match &version.source {
                Source::Git(url, _) => {
                    left_out.extend((!root.starts_with(url)).then(|| url.into()));
                    add(steps, &cache);
                }
                Source::Folder(folder) => {
                    tops.push(folder.clone());
                    add(steps, folder);
                }
                Source::Listed if matches!(suite.kind, Kind::Command(_)) => {
                    tops.extend(super::listed_folders(version).filter(|it| !super::is_installed(it, root)));
                }
                Source::Listed | Source::Prefix(_) => {}
            }
        }
        if let Kind::Command(commands) = &suite.kind {
            tops.extend([&suite.folder].into_iter().chain(&suite.include).chain(&commands.inputs).cloned());
            let cases =
                suite.commands().flat_map(|case| &case.words).chain(commands.env.iter().map(|it| &it.1));
            add(commands.build.commands.iter().flatten().chain(cases).collect(), &suite.folder);
        }
        let files = suite.cases.iter().flat_map(|case| super::possible_files(suite, case));
        named.files.extend(files.filter(|it| it.is_file()));
    }
    left_out.push(cache);
    let (edited, others) = edits::possible_sources(root);
    tops.extend(edited.into_iter().filter(|file| !super::is_under(file, &left_out)));
    let mut stamps = named.stamps(&left_out);
    stamps.extend(stamps_under(&tops, &left_out));
    // Git itself reads its `.gitignore` and `.gitattributes`.
    let is_gits = |file: &Path| file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".git"));
    let is_new =
        |file: &PathBuf| !stamps.contains_key(file) && !super::is_under(file, &left_out) && !is_gits(file);
    let unnamed = BTreeSet::from_iter(others.into_iter().filter(is_new));
    stamps.extend(stamps_of(&unnamed));
    (stamps, named.files.into_iter().chain(tops).collect(), unnamed)
}
