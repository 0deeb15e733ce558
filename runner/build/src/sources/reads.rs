//! Notices which files are read before they are written. Whoever wrote such a file, what runs now depends on it.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

#[derive(Default)]
pub struct Reads(Mutex<State>);

#[derive(Default)]
struct State {
    queue: Option<OwnedFd>,
    /// Links to one file share a watch.
    watched: HashMap<i32, Vec<String>>,
    names: BTreeSet<String>,
    read: BTreeSet<String>,
}

impl Reads {
    /// A file that cannot be watched counts as read.
    pub fn watch(&self, name: &str, file: &Path) {
        let State { queue, watched, names, read } = &mut *self.0.lock();
        names.insert(name.to_owned());
        *queue = queue.take().or_else(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok());
        // Only its closing tells of a file that was mapped into memory.
        let first = WatchFlags::ACCESS | WatchFlags::CLOSE_NOWRITE | WatchFlags::MODIFY | WatchFlags::ONESHOT;
        match queue.as_ref().and_then(|queue| inotify::add_watch(queue, file, first).ok()) {
            Some(watch) => watched.entry(watch).or_default().push(name.to_owned()),
            None => read.extend([name.to_owned()]),
        }
    }

    /// We must not open such a file ourselves.
    pub fn is_watched(&self, name: &str) -> bool {
        self.0.lock().names.contains(name)
    }

    pub fn so_far(&self) -> BTreeSet<String> {
        let (State { queue, watched, read, .. }, mut room) =
            (&mut *self.0.lock(), [MaybeUninit::uninit(); 4096]);
        let mut events = queue.as_ref().map(|queue| Reader::new(queue, &mut room));
        while let Some(Ok(event)) = events.as_mut().map(Reader::next) {
            let names = watched.remove(&event.wd()).unwrap_or_default();
            if event.events().intersects(ReadFlags::ACCESS | ReadFlags::CLOSE_NOWRITE) {
                read.extend(names);
            } else if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                read.extend(watched.drain().flat_map(|(_, names)| names));
            }
        }
        read.clone()
    }

    pub fn stop(&self) {
        self.so_far();
        self.0.lock().queue = None;
    }
}
