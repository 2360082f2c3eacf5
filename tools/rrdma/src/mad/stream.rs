// SPDX-License-Identifier: GPL-2.0

//! Reading the kernel's snoop stream until a signal comes or the device goes.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{poll, PollFd, PollFlags, PollTimeout};
use nix::sys::signal::Signal;

use super::Dump;
use crate::abi::{Attach, Record, NAME_LEN, SNOOP_PATH};
use crate::args::Place;
use crate::error::{note, Error, Result};
use crate::sys;
use crate::value::Escaped;

const RECORDS_PER_READ: usize = 256;

/// Signals this close together are one request: timeout(1) signals its child, then the group.
const SIGNAL_ECHO: Duration = Duration::from_secs(1);

pub enum Event {
    /// What one read() gave.
    Records(Vec<Record>),
    /// A signal came, and all that was buffered then has been read.
    Stopped,
    /// The device has gone, and everything has been read.
    Gone,
    /// Nobody reads standard output any more.
    OutputClosed,
}

pub struct Stream {
    node: File,
    buffer: Vec<u8>,
    /// Becomes readable when a signal asks for the end.
    stop: UnixStream,
    /// How many records the kernel buffers.
    capacity: usize,
    /// How many MADs have been read since the signal, if it has come.
    drained: Option<usize>,
}

impl Stream {
    pub fn attach(place: &Place, dump: &Dump) -> Result<Self> {
        let node = open()?;
        let mut request = Attach {
            device: [0; NAME_LEN],
            port: place.port_or_first(),
            qps: dump.filter.qps(),
            directions: dump.filter.directions(),
            reserved: 0,
            records: dump.buffer,
        };
        let device = &place.device;
        request.device[..device.len()].copy_from_slice(device);
        sys::attach(&node, &request).map_err(|error| refused(place, dump, &error))?;
        Ok(Self {
            node,
            buffer: vec![0; RECORDS_PER_READ * Record::LEN],
            stop: watch_signals()
                .map_err(|error| Error::Failed(format!("cannot watch for signals: {error}")))?,
            capacity: dump.buffer as usize,
            drained: None,
        })
    }

    /// Waits for the next event. It watches `stdout` because on a quiet port no write would
    /// notice that `| head` has left.
    pub fn next(&mut self, stdout: Option<BorrowedFd<'_>>) -> Result<Event> {
        self.read(stdout)
            .map_err(|error| Error::reading(SNOOP_PATH, &error))
    }

    fn read(&mut self, stdout: Option<BorrowedFd<'_>>) -> io::Result<Event> {
        loop {
            match self.drained {
                None => {
                    let inputs = [self.node.as_fd(), self.stop.as_fd()];
                    let mut fds = Vec::from(inputs.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
                    fds.extend(stdout.map(|fd| PollFd::new(fd, PollFlags::empty())));
                    match poll(&mut fds, PollTimeout::NONE) {
                        Err(Errno::EINTR) => continue,
                        result => result?,
                    };
                    let ready = |at| fds.get(at).and_then(PollFd::any) == Some(true);
                    if ready(2) {
                        return Ok(Event::OutputClosed);
                    }
                    self.drained = ready(1).then_some(0);
                }
                // A busy port may never let the buffer run dry. A MAD beyond its capacity came
                // after the signal, and so after any loss record that is owed.
                Some(drained) if drained > self.capacity => return Ok(Event::Stopped),
                Some(_) => {}
            }
            match self.node.read(&mut self.buffer) {
                Ok(0) => return Ok(Event::Gone),
                Ok(len) => return self.records(len).map(Event::Records),
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock if self.drained.is_some() => return Ok(Event::Stopped),
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => {}
                    _ => return Err(error),
                },
            }
        }
    }

    fn records(&mut self, len: usize) -> io::Result<Vec<Record>> {
        if len % Record::LEN != 0 {
            return Err(io::Error::other(
                "its records have another size; use the rrdma that came with the modules",
            ));
        }
        let records = self.buffer[..len].chunks(Record::LEN);
        let records: Vec<Record> = records.map(bytemuck::pod_read_unaligned).collect();
        if let Some(drained) = &mut self.drained {
            *drained += records.iter().filter(|record| record.lost == 0).count();
        }
        Ok(records)
    }
}

fn open() -> Result<File> {
    let mut options = File::options();
    let node = options.read(true).custom_flags(libc::O_NONBLOCK);
    node.open(SNOOP_PATH)
        .map_err(|error| match error.raw_os_error() {
            // The last two come from a node that has outlived its driver.
            Some(libc::ENOENT | libc::ENODEV | libc::ENXIO) => Error::not_loaded(SNOOP_PATH),
            Some(libc::EPERM | libc::EACCES) => Error::Failed(format!(
                "watching MADs needs CAP_NET_ADMIN and access to {SNOOP_PATH}; try as root"
            )),
            _ => Error::Failed(format!("cannot open {SNOOP_PATH}: {error}")),
        })
}

fn refused(place: &Place, dump: &Dump, error: &io::Error) -> Error {
    let (device, port) = (Escaped(&place.device), place.port_or_first());
    Error::Failed(match error.raw_os_error() {
        Some(libc::ENODEV) => return Error::no_device(device),
        // The rest of the request was checked with the command line.
        Some(libc::EINVAL) => format!("{device} has no port {port}; `ibstat` lists its ports"),
        Some(libc::ENOMEM) => format!(
            "the kernel has no memory for {} records; try a smaller --buffer",
            dump.buffer
        ),
        _ => format!("cannot watch {device}/{port}: {error}"),
    })
}

/// Returns a socket that becomes readable on SIGINT or SIGTERM.
///
/// A thread takes the signals so that a later one can still end the process while the main thread
/// is stuck writing to a reader that has stalled.
fn watch_signals() -> io::Result<UnixStream> {
    let (stop, trigger) = UnixStream::pair()?;
    let signals = Signal::SIGINT | Signal::SIGTERM;
    signals.thread_block()?;
    std::thread::Builder::new().spawn(move || {
        // Waiting fails only on an invalid set.
        let _ = signals.wait();
        drop(trigger);
        let first = Instant::now();
        while first.elapsed() < SIGNAL_ECHO {
            let _ = signals.wait();
        }
        note("rrdma: stopped before all the output was written");
        std::process::exit(1);
    })?;
    Ok(stop)
}
