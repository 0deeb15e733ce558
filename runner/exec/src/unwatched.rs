//! Learns how processes ended whose parents do not tell us.
//!
//! A pidfd for each child comes in over a socket. From 6.16 on, Linux keeps the exit status there. Unlike a
//! tracer, this is in no debugger's or sanitizer's way.

use std::cell::OnceCell;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gfxmatrix_exec_protocol::{Event, REPORT_VARIABLE};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use crate::Report;

/// `shims/unwatched.h` names the socket after so much of the end of the report's variable.
const NAME_BYTES: usize = 106;
/// A process sends its id as soon as it has connected.
const PATIENCE: Duration = Duration::from_secs(5);
/// Each costs a file descriptor, of which we may have only 1,024.
const MOST_ALIVE: usize = 512;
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

    fn finish(&mut self) -> Vec<Event> {
        let Some(listener) = self.listener.take() else { return Vec::new() };
        // From now on, `accept` fails once no connection is left.
        let _ = net::shutdown(&listener, net::Shutdown::Read);
        self.thread.take().flatten().map_or_else(|| deaths(&listener), |it| it.join().unwrap_or_default())
    }
}

impl Drop for Unwatched {
    fn drop(&mut self) {
        self.finish();
    }
}

/// Keeps each descriptor until its process has ended.
fn deaths(listener: &UnixListener) -> Vec<Event> {
    let (mut children, mut deaths) = (Vec::new(), Vec::new());
    let mut is_alive = |(process, handle): &(i32, OwnedFd)| match exit_status(handle) {
        Ok(None) => true,
        status => {
            deaths.extend(status.ok().flatten().and_then(|status| Event::of_orphan(*process, status)));
            false
        }
    };
    for (peer, count) in listener.incoming().map_while(Result::ok).zip(1..) {
        children.extend(receive(&peer));
        if count % 64 == 0 {
            children.retain(&mut is_alive);
            children.truncate(MOST_ALIVE);
        }
    }
    children.retain(is_alive);
    deaths
}

/// Any user can reach the socket, and only our own counts.
fn receive(peer: &UnixStream) -> Option<(i32, OwnedFd)> {
    net::sockopt::socket_peercred(peer).ok().filter(|it| it.uid == rustix::process::geteuid())?;
    peer.set_read_timeout(Some(PATIENCE)).ok()?;
    let (mut id, mut room) = ([0; 4], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut rights = RecvAncillaryBuffer::new(&mut room);
    net::recvmsg(peer, &mut [IoSliceMut::new(&mut id)], &mut rights, RecvFlags::CMSG_CLOEXEC).ok()?;
    let RecvAncillaryMessage::ScmRights(mut handles) = rights.drain().next()? else { return None };
    Some((i32::from_ne_bytes(id), handles.next()?))
}

/// `None` while the process runs. It fails on an older Linux.
#[expect(unsafe_code)]
fn exit_status(handle: &OwnedFd) -> Result<Option<i32>, ()> {
    let mut info = Info { mask: PIDFD_INFO_EXIT, ..Info::default() };
    // SAFETY: the request's number holds the size of `Info`, and any bits make one.
    let is_known = unsafe { libc::ioctl(handle.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) } == 0;
    is_known.then_some((info.mask & PIDFD_INFO_EXIT != 0).then_some(info.exit_status)).ok_or(())
}
