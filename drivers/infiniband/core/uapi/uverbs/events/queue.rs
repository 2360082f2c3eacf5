// SPDX-License-Identifier: GPL-2.0

//! The queue behind an event file.
//!
//! Raising an event allocates nothing, so none is ever lost for want of memory. Each source
//! records what it has pending, and the queue orders the sources that have something.

use core::mem;
use kernel::{
    fs::File,
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{
        poll::{PollCondVarBox, PollTable},
        Arc,
    },
};
use rrdma_abstractions::{
    fs::{poll, Fasync},
    new_spinlock_bh,
    sync::SpinLockBh,
    uapi,
};

/// `enum ibv_event_type`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Async {
    CqError = 0,
    QpFatal = 1,
    QpRequestError = 2,
    QpAccessError = 3,
    Established = 4,
    SendQueueDrained = 5,
    DeviceFatal = 8,
    PortActive = 9,
    PortError = 10,
    LidChange = 11,
    PkeyChange = 12,
    SmChange = 13,
    SrqLimitReached = 15,
    LastReceive = 16,
    Reregister = 17,
    GidChange = 18,
}

/// No source has more kinds of event than this.
const MAX_KINDS: usize = 7;

/// What a source has not had read yet.
enum Pending {
    /// Completion events are all alike.
    Completions(u32),
    /// Oldest first. A kind that comes again moves to the back, so the last word is the true one.
    Async([Option<Async>; MAX_KINDS]),
}

impl Pending {
    fn push(&mut self, event: Option<Async>) {
        match self {
            Self::Completions(count) => *count = count.saturating_add(1),
            Self::Async(kinds) => {
                let old = mem::take(kinds).into_iter().filter(|&kind| kind != event);
                for (slot, kind) in kinds
                    .iter_mut()
                    .zip(Iterator::chain(old, [event]).flatten())
                {
                    *slot = Some(kind);
                }
            }
        }
    }

    fn pop(&mut self) -> Option<Async> {
        match self {
            Self::Completions(count) => {
                *count = count.saturating_sub(1);
                None
            }
            Self::Async(kinds) => {
                kinds.rotate_left(1);
                kinds.last_mut()?.take()
            }
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Completions(0) | Self::Async([None, ..]))
    }
}

/// Where a source is: in the queue, or holding the node with which it will queue.
enum Place {
    Queued { position: u64 },
    Idle(RBTreeNodeReservation<u64, u64>),
}

struct SourceState {
    /// What user space knows the object by.
    handle: u64,
    pending: Pending,
    place: Place,
    /// The library waits, when it destroys the object, until it has seen this many acknowledged.
    read: u32,
}

#[derive(Default)]
struct Inner {
    sources: RBTree<u64, SourceState>,
    /// The sources with something pending, by position.
    ready: RBTree<u64, u64>,
    /// Gives both the sources' numbers and their positions.
    serial: u64,
    hung_up: bool,
}

impl Inner {
    fn next_serial(&mut self) -> u64 {
        self.serial = self.serial.wrapping_add(1);
        self.serial
    }

    /// Puts a source at the back of the queue, unless it is in it or has nothing pending.
    fn enqueue(&mut self, id: u64) {
        let position = self.next_serial();
        let Some(source) = self.sources.get_mut(&id) else {
            return;
        };
        if matches!(source.place, Place::Idle(_)) && !source.pending.is_empty() {
            if let Place::Idle(node) = mem::replace(&mut source.place, Place::Queued { position }) {
                self.ready.insert(node.into_node(position, id));
            }
        }
    }

    fn pop(&mut self) -> Option<uapi::ib_uverbs_async_event_desc> {
        let front = self.ready.cursor_front_mut()?;
        let (_, &id) = front.current();
        let (_, node) = front.remove_current();
        let source = self.sources.get_mut(&id)?;
        source.place = Place::Idle(node.into_reservation());
        source.read = source.read.wrapping_add(1);
        let event = uapi::ib_uverbs_async_event_desc {
            element: source.handle,
            event_type: source.pending.pop().map_or(0, |kind| kind as u32),
            reserved: 0,
        };
        self.enqueue(id);
        Some(event)
    }
}

/// Which of the two kinds of event file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Async,
    Completion,
}

#[pin_data]
pub(in crate::uapi::uverbs) struct EventQueue {
    pub(super) kind: Kind,
    #[pin]
    inner: SpinLockBh<Inner>,
    readers: PollCondVarBox,
    pub(super) fasync: Arc<Fasync>,
}

impl EventQueue {
    pub(super) fn new(kind: Kind) -> Result<Arc<Self>> {
        let queue = try_pin_init!(Self {
            kind,
            inner <- new_spinlock_bh!(Inner::default()),
            readers: PollCondVarBox::new(c"EventQueue::readers", kernel::static_lock_class!())?,
            fasync: Arc::new(Fasync::default(), GFP_KERNEL_ACCOUNT)?,
        });
        Arc::pin_init(queue, GFP_KERNEL_ACCOUNT)
    }

    /// Adds a source whose events carry `handle`.
    pub(in crate::uapi::uverbs) fn source(self: &Arc<Self>, handle: u64) -> Result<EventSource> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let state = SourceState {
            handle,
            pending: match self.kind {
                Kind::Async => Pending::Async([None; MAX_KINDS]),
                Kind::Completion => Pending::Completions(0),
            },
            place: Place::Idle(RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?),
            read: 0,
        };
        let mut inner = self.inner.lock();
        let id = inner.next_serial();
        inner.sources.insert(node.into_node(id, state));
        let queue = self.clone();
        Ok(EventSource { queue, id })
    }

    /// Takes the next event, waiting for one if `block` is set.
    pub(super) fn next(&self, block: bool) -> Result<uapi::ib_uverbs_async_event_desc> {
        let mut inner = self.inner.lock();
        loop {
            match inner.pop() {
                Some(event) => return Ok(event),
                None if inner.hung_up => return Err(EIO),
                None if !block => return Err(EAGAIN),
                None if self.readers.wait_interruptible(&mut inner) => return Err(ERESTARTSYS),
                None => {}
            }
        }
    }

    pub(super) fn poll(&self, file: &File, table: PollTable<'_>) -> u32 {
        table.register_wait(file, &self.readers);
        let inner = self.inner.lock();
        match (inner.ready.is_empty(), inner.hung_up) {
            (false, _) => poll::READABLE,
            (true, true) => poll::HUNG_UP,
            (true, false) => 0,
        }
    }

    fn wake(&self) {
        self.readers.notify_all();
        self.fasync.notify();
    }

    pub(super) fn hang_up(&self) {
        self.inner.lock().hung_up = true;
        self.wake();
    }
}

/// One object's events in one queue.
pub(in crate::uapi::uverbs) struct EventSource {
    queue: Arc<EventQueue>,
    id: u64,
}

impl EventSource {
    pub(super) fn raise(&self, event: Option<Async>) {
        let mut inner = self.queue.inner.lock();
        if let Some(source) = inner.sources.get_mut(&self.id) {
            source.pending.push(event);
            inner.enqueue(self.id);
        }
        drop(inner);
        self.queue.wake();
    }

    /// Withdraws the unread events, whose handle is about to dangle. Returns how many were read.
    pub(in crate::uapi::uverbs) fn close(&self) -> u32 {
        let mut inner = self.queue.inner.lock();
        let Some(source) = inner.sources.remove(&self.id) else {
            return 0;
        };
        if let Place::Queued { position } = source.place {
            inner.ready.remove(&position);
        }
        source.read
    }
}

impl Drop for EventSource {
    fn drop(&mut self) {
        self.close();
    }
}
