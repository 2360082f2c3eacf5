// SPDX-License-Identifier: GPL-2.0

//! Event files: a context's asynchronous events, and completion channels.

mod queue;

pub(super) use queue::{EventQueue, EventSource};

use super::Files;
use crate::{
    device::{Device, Event, EventHandler, PortEvent, Subscription},
    verbs::{CqEvent, Listener, QpEvent, SrqEvent},
};
use core::any::Any;
use kernel::{
    fs::File,
    prelude::*,
    sync::{poll::PollTable, Arc},
    uaccess::UserSliceWriter,
};
use queue::{Async, Kind};
use rrdma_abstractions::{
    fs::{may_block, with_file, Fasync, FileOps, PendingFd},
    uapi,
};

impl Listener<QpEvent> for EventSource {
    fn notify(&self, event: QpEvent) {
        self.raise(Some(match event {
            QpEvent::Fatal => Async::QpFatal,
            QpEvent::RequestError => Async::QpRequestError,
            QpEvent::AccessError => Async::QpAccessError,
            QpEvent::Established => Async::Established,
            QpEvent::SendQueueDrained => Async::SendQueueDrained,
            QpEvent::LastReceive => Async::LastReceive,
        }));
    }
}

impl Listener<SrqEvent> for EventSource {
    fn notify(&self, SrqEvent::LimitReached: SrqEvent) {
        self.raise(Some(Async::SrqLimitReached));
    }
}

/// A completion queue's events, which go to two files.
pub(super) struct CqSources {
    pub(super) errors: EventSource,
    pub(super) completions: Option<EventSource>,
}

impl Listener<CqEvent> for CqSources {
    fn notify(&self, event: CqEvent) {
        match (event, &self.completions) {
            (CqEvent::Overflow, _) => self.errors.raise(Some(Async::CqError)),
            (CqEvent::Completion, Some(channel)) => channel.raise(None),
            (CqEvent::Completion, None) => {}
        }
    }
}

/// Passes a device's own events on to a queue.
struct DeviceSources {
    queue: Arc<EventQueue>,
    /// By port number; 0 is the device. A completion channel has none.
    sources: KVec<EventSource>,
}

impl DeviceSources {
    fn raise(&self, port: u8, event: Async) {
        if let Some(source) = self.sources.get(usize::from(port)) {
            source.raise(Some(event));
        }
    }
}

impl EventHandler for DeviceSources {
    fn event(&self, event: Event) {
        match event {
            Event::Port(port, PortEvent::Active) => self.raise(port, Async::PortActive),
            Event::Port(port, PortEvent::Down) => self.raise(port, Async::PortError),
            Event::Port(port, PortEvent::GidChange) => self.raise(port, Async::GidChange),
            Event::Port(port, PortEvent::LidChange) => self.raise(port, Async::LidChange),
            Event::Port(port, PortEvent::PkeyChange) => self.raise(port, Async::PkeyChange),
            Event::Port(port, PortEvent::SmChange) => self.raise(port, Async::SmChange),
            Event::Port(port, PortEvent::Reregister) => self.raise(port, Async::Reregister),
            Event::Moved | Event::Removed => {
                self.raise(0, Async::DeviceFatal);
                self.queue.hang_up();
            }
            Event::Port(_, PortEvent::NetdevRenamed) | Event::Renamed | Event::Moving => {}
        }
    }
}

pub(super) struct EventFile {
    queue: Arc<EventQueue>,
    _subscription: Subscription,
}

impl EventFile {
    /// Makes the file of a context's asynchronous events.
    pub(super) fn for_context(device: &Device) -> Result<(PendingFd, Arc<EventQueue>)> {
        let queue = EventQueue::new(Kind::Async)?;
        let mut sources = KVec::new();
        for port in 0..=device.ports().len() {
            sources.push(queue.source(port as u64)?, GFP_KERNEL_ACCOUNT)?;
        }
        Ok((Self::open(device, queue.clone(), sources)?, queue))
    }

    /// Makes a completion channel.
    pub(super) fn channel(device: &Device) -> Result<PendingFd> {
        Self::open(device, EventQueue::new(Kind::Completion)?, KVec::new())
    }

    /// The queue of the caller's completion channel `fd`.
    pub(super) fn find_channel(fd: u32) -> Result<Arc<EventQueue>> {
        let queue = with_file(fd, |file: &Self| file.queue.clone())?;
        (queue.kind == Kind::Completion)
            .then_some(queue)
            .ok_or(EBADF)
    }

    fn open(
        device: &Device,
        queue: Arc<EventQueue>,
        sources: KVec<EventSource>,
    ) -> Result<PendingFd> {
        let handler = DeviceSources {
            queue: queue.clone(),
            sources,
        };
        let file = Self {
            _subscription: device.subscribe(Arc::new(handler, GFP_KERNEL_ACCOUNT)?)?,
            queue,
        };
        PendingFd::new::<Files>(c"[infinibandevent]", KBox::new(file, GFP_KERNEL_ACCOUNT)?)
    }
}

impl FileOps for EventFile {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn read(&self, file: &File, mut to: UserSliceWriter) -> Result<usize> {
        // A completion event is the first field of an asynchronous one.
        let len = match self.queue.kind {
            Kind::Async => size_of::<uapi::ib_uverbs_async_event_desc>(),
            Kind::Completion => size_of::<uapi::ib_uverbs_comp_event_desc>(),
        };
        if to.len() < len {
            return Err(EINVAL);
        }
        let event = self.queue.next(may_block(file))?;
        to.write_slice(event.as_bytes().get(..len).ok_or(EINVAL)?)?;
        Ok(len)
    }

    fn poll(&self, file: &File, table: PollTable<'_>) -> u32 {
        self.queue.poll(file, table)
    }

    fn fasync(&self) -> Option<Arc<Fasync>> {
        Some(self.queue.fasync.clone())
    }
}
