//! Learns how processes ended whose parents do not tell us.
//!
//! Each such process connects to a socket, and the connection waits there until the command has ended. From 6.16
//! on, Linux keeps the exit status of a socket's peer. Unlike a tracer, this is in no debugger's or sanitizer's way.

use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

use gfxmatrix_exec_protocol::{Event, REPORT_VARIABLE};

use crate::Report;

/// `shims/unwatched.h` names the socket after so much of the end of the report's variable.
const NAME_BYTES: usize = 106;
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
pub struct Unwatched(Option<UnixListener>);

impl Unwatched {
    pub fn listen(report: &Path) -> Self {
        let variable = [REPORT_VARIABLE.as_bytes(), b"=", report.as_os_str().as_bytes()].concat();
        let address = SocketAddr::from_abstract_name(&variable[variable.len().saturating_sub(NAME_BYTES)..]);
        let listener = address.and_then(|address| UnixListener::bind_addr(&address));
        Self(listener.ok().filter(|listener| listener.set_nonblocking(true).is_ok()))
    }

    /// Adds the deaths by signal of which neither `report` nor any of the `others` has heard.
    pub fn add_deaths(self, report: &mut Report, others: &[&Report]) {
        for mut peer in self.0.iter().flat_map(|listener| listener.incoming().map_while(Result::ok)) {
            let mut id = [0; 4];
            let status = exit_status(&peer)
                .filter(|_| peer.set_nonblocking(true).and_then(|()| peer.read_exact(&mut id)).is_ok());
            let process = i32::from_ne_bytes(id);
            let knows = |report: &Report| report.endings.has_ended(process.unsigned_abs());
            let is_news = !knows(report) && !others.iter().copied().any(knows);
            if let Some(event) = status.filter(|_| is_news).and_then(|it| Event::of_orphan(process, it)) {
                report.add(event);
            }
        }
    }
}

/// `None` if the peer still runs or is another user's, and on an older Linux.
#[expect(unsafe_code)]
fn exit_status(peer: &UnixStream) -> Option<i32> {
    let option = |name, words: &mut [i32]| {
        let mut bytes = size_of_val(words) as libc::socklen_t;
        let value = words.as_mut_ptr().cast();
        // SAFETY: Linux writes at most `bytes` to `value`, and any bits make an integer.
        (unsafe { libc::getsockopt(peer.as_raw_fd(), libc::SOL_SOCKET, name, value, &mut bytes) } == 0)
            .then_some(())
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
    (is_known && info.mask & PIDFD_INFO_EXIT != 0).then_some(info.exit_status)
}
