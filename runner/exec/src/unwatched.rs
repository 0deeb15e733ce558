//! Learns how processes ended whose parents do not tell us.
//!
//! Each such process connects to a socket. From 6.16 on, Linux keeps the exit status of a socket's peer. Unlike a
//! tracer, this is in no debugger's or sanitizer's way.

use std::cell::OnceCell;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gfxmatrix_exec_protocol::{Event, REPORT_VARIABLE};

use crate::Report;

/// `shims/unwatched.h` names the socket after so much of the end of the report's variable.
const NAME_BYTES: usize = 106;
/// A process sends its id as soon as it has connected.
const PATIENCE: Duration = Duration::from_secs(5);
/// Each costs a file descriptor, of which we may have only 1,024.
const MOST_ALIVE: usize = 512;
const SO_PEERPIDFD: i32 = 77;
const PIDFD_GET_INFO: u32 = 0xc040_ff0b;
const PIDFD_INFO_EXIT: u64 = 8;

/// The first version of `struct pidfd_info`.
#[repr(C)]
#[derive(Default)]
struct Info {
    mask: u64,
    ids: [u32; 13],
    exit_status: i32,
}

/// Without the socket, such processes still have their signal handlers.
#[derive(Default)]
pub struct Unwatched {
    listener: Option<Arc<UnixListener>>,
    thread: OnceCell<Option<JoinHandle<Vec<Event>>>>,
}

impl Unwatched {
    pub fn listen(report: &Path) -> Self {
        let variable = [REPORT_VARIABLE.as_bytes(), b"=", report.as_os_str().as_bytes()].concat();
        let address = SocketAddr::from_abstract_name(&variable[variable.len().saturating_sub(NAME_BYTES)..]);
        let listener = address.and_then(|it| UnixListener::bind_addr(&it)).ok().map(Arc::new);
        Self { listener, thread: OnceCell::new() }
    }

    /// Only a few thousand connections can wait, so a command that lasts needs a thread that takes them as they come.
    /// For one that ends at once, that thread would cost a fifth of its time.
    pub fn keep_up(&self) {
        let Some(listener) = self.listener.clone() else { return };
        self.thread.get_or_init(|| thread::Builder::new().spawn(move || deaths(&listener)).ok());
    }

    /// Adds the deaths by signal of which neither `report` nor any of the `others` has heard.
    pub fn add_deaths(mut self, report: &mut Report, others: &[&Report]) {
        for event in self.finish() {
            let knows =
                |it: &Report| matches!(&event, Event::Ended(end) if it.endings.has_ended(end.process));
            if !knows(report) && !others.iter().copied().any(knows) {
                report.add(event);
            }
        }
    }

    #[expect(unsafe_code)]
    fn finish(&mut self) -> Vec<Event> {
        let Some(listener) = self.listener.take() else { return Vec::new() };
        // SAFETY: the call takes no pointer. After it, `accept` fails once no connection is left.
        unsafe { libc::shutdown(listener.as_raw_fd(), libc::SHUT_RD) };
        self.thread.take().flatten().map_or_else(|| deaths(&listener), |it| it.join().unwrap_or_default())
    }
}

impl Drop for Unwatched {
    fn drop(&mut self) {
        self.finish();
    }
}

/// Keeps each connection until its peer has ended.
fn deaths(listener: &UnixListener) -> Vec<Event> {
    let (mut peers, mut deaths) = (Vec::new(), Vec::new());
    let mut is_alive = |(process, peer): &(i32, UnixStream)| match exit_status(peer) {
        Ok(None) => true,
        status => {
            deaths.extend(status.ok().flatten().and_then(|status| Event::of_orphan(*process, status)));
            false
        }
    };
    for (mut peer, count) in listener.incoming().map_while(Result::ok).zip(1..) {
        let mut id = [0; 4];
        if peer.set_read_timeout(Some(PATIENCE)).and_then(|()| peer.read_exact(&mut id)).is_ok() {
            peers.push((i32::from_ne_bytes(id), peer));
        }
        if count % 64 == 0 {
            peers.retain(&mut is_alive);
            peers.truncate(MOST_ALIVE);
        }
    }
    peers.retain(is_alive);
    deaths
}

/// `None` while the peer runs. It fails if that is another user's, and on an older Linux.
#[expect(unsafe_code)]
fn exit_status(peer: &UnixStream) -> Result<Option<i32>, ()> {
    let option = |name, words: &mut [i32]| {
        let mut bytes = size_of_val(words) as libc::socklen_t;
        let value = words.as_mut_ptr().cast();
        // SAFETY: Linux writes at most `bytes` to `value`, and any bits make an integer.
        (unsafe { libc::getsockopt(peer.as_raw_fd(), libc::SOL_SOCKET, name, value, &mut bytes) } == 0)
            .then_some(())
            .ok_or(())
    };
    let (mut credentials, mut process) = ([0; 3], [0]);
    option(libc::SO_PEERCRED, &mut credentials)?;
    option(SO_PEERPIDFD, &mut process)?;
    let mut info = Info { mask: PIDFD_INFO_EXIT, ..Info::default() };
    // SAFETY: the descriptor is new and ours alone, and the request's number holds the size of `Info`.
    let is_known = unsafe {
        let process = OwnedFd::from_raw_fd(process[0]);
        credentials[1].cast_unsigned() == libc::geteuid()
            && libc::ioctl(process.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) == 0
    };
    is_known.then_some((info.mask & PIDFD_INFO_EXIT != 0).then_some(info.exit_status)).ok_or(())
}
