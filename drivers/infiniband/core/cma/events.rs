// SPDX-License-Identifier: GPL-2.0

//! Events, and the channels that they are read from.
//!
//! Each ID keeps its own, and has room in advance for all that can happen to it unasked, so none
//! is lost for want of memory. A channel gives out those of its IDs in order of time.

use super::{index::Key, Handle, Manager, Table};
use crate::{cm::ConnParam, verbs::AddressRequest};
use kernel::{
    fs::File,
    prelude::*,
    sync::{
        poll::{PollCondVarBox, PollTable},
        Arc,
    },
};
use rrdma_abstractions::deferred::{now, Wake};
use rrdma_wire::{mad::cm::padded, Qpn};

/// Those of an exchange, and the device's removal.
const UNASKED: usize = rrdma_mgmt::cm::MAX_EVENTS + 1;
/// An ID with this many unread events takes no command that would cause another.
const MAX_UNREAD: usize = 1024;
/// The longest private data is that of a REP.
const MAX_PRIVATE: usize = 196;

/// What has happened to an ID. The numbers are those of `enum rdma_cm_event_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// It has a device, and the peer's neighbour has answered.
    AddressResolved = 0,
    /// It has not.
    AddressError = 1,
    /// It has a path, and can connect.
    RouteResolved = 2,
    /// The subnet administrator has given it none.
    RouteError = 3,
    /// It is new, and a peer wants to connect to it.
    ConnectRequest = 4,
    /// The peer accepts. The QP is now made ready, and the connection confirmed. An ID that has a QP
    /// [attached](super::IdRef::attach_qp) does that itself, and gets `Established` instead.
    ConnectResponse = 5,
    /// The peer accepts, but the ID's QP cannot be made ready.
    ConnectError = 6,
    /// The peer does not answer.
    Unreachable = 7,
    /// The peer refuses.
    Rejected = 8,
    /// The peer has confirmed the connection, or has answered a datagram ID.
    Established = 9,
    /// The connection has ended.
    Disconnected = 10,
    /// Its device is going. No event follows.
    DeviceRemoval = 11,
    /// It has joined a group.
    MulticastJoin = 12,
    /// It cannot join a group, or is no longer in it.
    MulticastError = 13,
    /// No packet of the connection is on its way any more, so its QP can be used again.
    TimeWaitExit = 15,
}

/// What an event says of the peer.
#[derive(Clone, Copy)]
pub enum Detail {
    /// Nothing.
    None,
    /// What it asks for or accepts.
    Connection(ConnParam),
    /// Where to send datagrams.
    Datagram {
        /// Its QP.
        qpn: Qpn,
        /// That one's Q_Key.
        qkey: u32,
        /// The way there.
        address: AddressRequest,
    },
}

/// An event of an ID.
pub struct Event {
    time: u64,
    /// What has happened.
    pub kind: EventKind,
    /// Zero, a negative errno, or the peer's reason for refusing.
    pub status: i32,
    /// What is known of the peer.
    pub detail: Detail,
    pub(super) join: Option<Handle>,
    private: [u8; MAX_PRIVATE],
    private_len: usize,
}

impl Event {
    pub(super) fn new(kind: EventKind, status: i32) -> Self {
        Self {
            time: now(),
            kind,
            status,
            detail: Detail::None,
            join: None,
            private: [0; MAX_PRIVATE],
            private_len: 0,
        }
    }

    pub(super) fn with(mut self, detail: Detail, private: &[u8]) -> Self {
        self.detail = detail;
        if let Some(bytes) = padded(private) {
            (self.private, self.private_len) = (bytes, private.len());
        }
        self
    }

    /// The peer's private data, padded with zeros to the size of its message.
    pub fn private(&self) -> &[u8] {
        self.private.get(..self.private_len).unwrap_or_default()
    }
}

/// One ID's events.
pub(super) struct Events {
    /// What user space wants to see in them. A request has none until it is accepted.
    pub(super) uid: Option<u64>,
    is_silent: bool,
    unread: KVVec<Event>,
    /// The library waits, when it destroys the ID, until it has seen this many acknowledged.
    pub(super) read: u32,
}

impl Events {
    pub(super) fn new(uid: Option<u64>) -> Result<Self> {
        Ok(Self {
            uid,
            is_silent: false,
            unread: KVVec::with_capacity(UNASKED + 1, GFP_KERNEL_ACCOUNT)?,
            read: 0,
        })
    }

    /// Makes room for the one event that a command causes.
    pub(super) fn reserve(&mut self) -> Result {
        if self.unread.len() >= MAX_UNREAD {
            return Err(ENOBUFS);
        }
        Ok(self.unread.reserve(UNASKED + 1, GFP_KERNEL_ACCOUNT)?)
    }

    pub(super) fn push(&mut self, event: Event) {
        let has_reader = self.uid.is_some() || matches!(event.kind, EventKind::ConnectRequest);
        if has_reader && !self.is_silent {
            let _ = self.unread.push_within_capacity(event);
        }
    }

    /// No event follows.
    pub(super) fn fall_silent(&mut self) {
        self.is_silent = true;
    }

    pub(super) fn withdraw(&mut self, join: Handle) {
        self.unread.retain(|event| event.join != Some(join));
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.unread.first().map(|event| event.time)
    }

    /// Counts an event as read, and returns the value for it to carry.
    fn count(&mut self) -> u64 {
        self.read = self.read.wrapping_add(1);
        self.uid.unwrap_or(0)
    }
}

/// Where the events of some IDs are read: an open `rdma_cm` file, or a kernel ID's work item.
pub(crate) struct Channel {
    readers: PollCondVarBox,
    waker: Option<KBox<dyn Wake>>,
}

impl Channel {
    /// `waker` is told whenever there is an event to read.
    pub(crate) fn new(waker: Option<KBox<dyn Wake>>) -> Result<Arc<Self>> {
        let readers = PollCondVarBox::new(c"Channel::readers", kernel::static_lock_class!())?;
        Ok(Arc::new(Self { readers, waker }, GFP_KERNEL_ACCOUNT)?)
    }

    /// A number that no other channel has while any ID refers to this one.
    pub(super) fn number(&self) -> u64 {
        core::ptr::from_ref(self).addr() as u64
    }

    pub(super) fn wake(&self) {
        self.readers.notify_all();
        self.waker.iter().for_each(|waker| waker.wake());
    }
}

/// An event as its reader gets it.
pub(crate) struct Delivery {
    pub(crate) handle: Handle,
    pub(crate) uid: u64,
    pub(crate) is_datagram: bool,
    pub(crate) event: Event,
}

impl Table {
    pub(super) fn first_unread(&self, channel: &Channel) -> Option<Handle> {
        let channel = channel.number();
        match self
            .index
            .at_or_after(Key::Unread { channel, since: 0 }, 0)?
        {
            (Key::Unread { channel: found, .. }, handle) if found == channel => Some(handle),
            _ => None,
        }
    }

    pub(super) fn take_event(&mut self, handle: Handle) -> Result<Delivery> {
        let (event, listener, kind) = self.change(handle, |id| {
            let owner = id.owner_mut()?;
            let event = owner.events.unread.remove(0).map_err(|_| ENOENT)?;
            Ok((event, owner.listener.take(), id.kind))
        })?;
        // A request is an event of its listener, though it names the new ID.
        if let Some(listener) = listener {
            self.make_room(listener);
        }
        let mut uid = self.change(listener.unwrap_or(handle), |id| {
            Ok(id.owner_mut()?.events.count())
        })?;
        if let Some(join) = event.join.and_then(|join| self.joins.get_mut(&join)) {
            (uid, join.read) = (join.uid, join.read.wrapping_add(1));
        }
        Ok(Delivery {
            handle,
            uid,
            is_datagram: kind == crate::verbs::QpType::Ud,
            event,
        })
    }

    /// Moves an ID to another channel, with its unread events. Returns how many were read.
    pub(crate) fn migrate(&mut self, handle: Handle, to: &Arc<Channel>) -> Result<u32> {
        let mut from = 0;
        loop {
            let request = self.index.next(Key::Backlog(handle), from);
            let read = self.change(request.unwrap_or(handle), |id| {
                let owner = id.owner_mut()?;
                owner.channel = to.clone();
                Ok(owner.events.read)
            })?;
            match request {
                Some(request) => from = request.saturating_add(1),
                None => return Ok(read),
            }
        }
    }
}

impl Manager {
    /// Takes a channel's next event, waiting for one if `block` is set.
    pub(crate) fn next_event(&self, channel: &Channel, block: bool) -> Result<Delivery> {
        let mut table = self.0.table.lock();
        loop {
            match table.first_unread(channel) {
                Some(handle) => return table.take_event(handle),
                None if !block => return Err(EAGAIN),
                None if channel.readers.wait_interruptible(&mut table) => return Err(ERESTARTSYS),
                None => {}
            }
        }
    }

    pub(crate) fn has_event(&self, channel: &Channel, file: &File, poll: PollTable<'_>) -> bool {
        poll.register_wait(file, &channel.readers);
        self.0.table.lock().first_unread(channel).is_some()
    }
}
