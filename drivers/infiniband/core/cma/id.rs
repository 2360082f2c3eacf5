// SPDX-License-Identifier: GPL-2.0

//! A connection identifier: its state, and the keys that follow from it.

use super::{
    events::{Channel, Events},
    index::{Key, Slots, KEYS},
    ports::LocalAddress,
    resolve::NeighbourProbe,
};
use crate::{
    cm::{PathKey, PathRecord},
    reasons::{Event, Why},
    sa::SaClient,
    verbs::{QpHandle, QpType},
};
use core::net::SocketAddr;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{crypto::random, mm::MemoryCgroup, net::NamespaceRef, process::ProcessId};
use rrdma_mgmt::cm::{Connection, Exchange};
use rrdma_wire::{
    mad::cm::{PortSpace, ServiceId},
    Psn,
};

/// What user space knows an ID by, or a join.
pub(crate) type Handle = u32;

/// Who made an ID, or the listener that it came from.
pub(crate) struct Creator {
    pub(super) namespace: NamespaceRef,
    pub(super) cgroup: MemoryCgroup,
    pub(crate) user: User,
}

/// Whom `rdma resource` shows as the owner.
pub(crate) enum User {
    Process(ProcessId),
    Kernel(&'static CStr),
}

impl Creator {
    /// The calling task's memory cgroup pays.
    pub(super) fn new(namespace: NamespaceRef, user: User) -> Result<Arc<Self>> {
        let cgroup = MemoryCgroup::current();
        Ok(Arc::new(
            Self {
                namespace,
                cgroup,
                user,
            },
            GFP_KERNEL_ACCOUNT,
        )?)
    }

    /// Adds to its events in `rrdma events`.
    #[cold]
    pub(super) fn explain(&self, source: Option<&LocalAddress>, why: Why) {
        let process = match &self.user {
            User::Process(process) => Some(process),
            User::Kernel(_) => None,
        };
        Event::new(process, source.map(|source| source.device().index()), why).record();
    }

    pub(crate) fn current() -> Result<Arc<Self>> {
        Self::new(
            NamespaceRef::current()?,
            User::Process(ProcessId::current()),
        )
    }
}

/// What an ID has until its owner destroys it.
pub(super) struct Owner {
    pub(super) creator: Arc<Creator>,
    pub(super) channel: Arc<Channel>,
    pub(super) events: Events,
    /// Whose backlog it is in. Until it is read from there, the owner does not know of it.
    pub(super) listener: Option<Handle>,
    pub(super) holds_port: bool,
    pub(super) joins: KVVec<Handle>,
    /// The QP that it moves, if the kernel has attached one.
    pub(super) qp: Option<QpHandle>,
}

impl Owner {
    pub(super) fn new(
        creator: Arc<Creator>,
        channel: Arc<Channel>,
        uid: Option<u64>,
    ) -> Result<Self> {
        Ok(Self {
            creator,
            channel,
            events: Events::new(uid)?,
            listener: None,
            holds_port: false,
            joins: KVVec::new(),
            qp: None,
        })
    }
}

/// What `rdma_set_option` sets.
#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub(super) traffic_class: Option<u8>,
    pub(super) ack_timeout: Option<u8>,
    pub(super) min_rnr_timer: Option<u8>,
    pub(super) reuses_address: bool,
    /// Whether it keeps to the family of its address. Binding fills in the default.
    pub(super) one_family: Option<bool>,
}

/// How far an ID has come.
pub(crate) enum IdState {
    Idle,
    Bound,
    Listening {
        /// How many more requests the backlog takes.
        room: u32,
    },
    /// Waiting for the neighbour's link address.
    Probing(NeighbourProbe),
    AddressResolved,
    /// Waiting for the subnet administrator.
    AskingForPath,
    RouteResolved,
    Exchanging(KBox<Exchange>),
    /// Its device is gone. It can only be destroyed.
    Removed,
}

pub(crate) struct Id {
    pub(crate) space: PortSpace,
    pub(crate) kind: QpType,
    pub(crate) state: IdState,
    /// Its own address and port.
    pub(crate) local: Option<SocketAddr>,
    pub(crate) remote: Option<SocketAddr>,
    /// The device and GID that it is bound to.
    pub(crate) source: Option<LocalAddress>,
    /// Set along with `remote`.
    pub(crate) path: Option<PathRecord>,
    /// If its addresses are GIDs of InfiniBand ports, the partition that they are in.
    pub(crate) native: Option<u16>,
    /// What it listens for or connects to, if its port does not say that.
    pub(crate) service: Option<ServiceId>,
    /// The first PSN that its QP expects.
    pub(super) psn: Psn,
    pub(super) options: Options,
    /// Without one, it stays only to take leave of the peer.
    pub(super) owner: Option<Owner>,
    pub(super) slots: Slots,
}

impl Id {
    pub(super) fn new(owner: Owner, space: PortSpace, kind: QpType) -> Result<KBox<Self>> {
        let id = Self {
            space,
            kind,
            state: IdState::Idle,
            local: None,
            remote: None,
            source: None,
            path: None,
            native: None,
            service: None,
            psn: Psn::new(random() as u32),
            options: Options::default(),
            owner: Some(owner),
            slots: Slots::new()?,
        };
        Ok(KBox::new(id, GFP_KERNEL_ACCOUNT)?)
    }

    pub(super) fn owner(&self) -> Result<&Owner> {
        self.owner.as_ref().ok_or(ENOENT)
    }

    pub(super) fn owner_mut(&mut self) -> Result<&mut Owner> {
        self.owner.as_mut().ok_or(ENOENT)
    }

    pub(crate) fn creator(&self) -> Result<&Arc<Creator>> {
        Ok(&self.owner()?.creator)
    }

    /// Its way to its port's subnet administrator. RoCE has none.
    pub(super) fn administrator(&self) -> Option<SaClient> {
        let client = self.source.as_ref()?.cm.sa.clone()?;
        Some(match self.creator().ok()?.user {
            User::Process(_) => client.for_users(),
            User::Kernel(_) => client,
        })
    }

    pub(super) fn exchange(&self) -> Option<&Exchange> {
        match &self.state {
            IdState::Exchanging(exchange) => Some(exchange),
            _ => None,
        }
    }

    pub(crate) fn connection(&self) -> Option<&Connection> {
        match self.exchange()? {
            Exchange::Connection(connection) => Some(connection),
            Exchange::Lookup(_) => None,
        }
    }

    /// Whether it has no owner, and nothing left to say to a peer.
    pub(super) fn is_finished(&self) -> bool {
        self.owner.is_none() && self.exchange().is_none_or(Exchange::is_closed)
    }

    pub(super) fn path_key(&self) -> Option<PathKey> {
        Some(self.path?.key(self.source.as_ref()?.device()))
    }

    fn deadline(&self) -> Option<u64> {
        match &self.state {
            IdState::Probing(probe) => Some(probe.next),
            _ => Some(self.exchange()?.deadline()?.0),
        }
    }

    pub(super) fn keys(&self) -> [Option<Key>; KEYS] {
        if self.is_finished() {
            return [None; KEYS];
        }
        let owner = self.owner.as_ref();
        let namespace = owner.map(|owner| owner.creator.namespace.id());
        let channel = owner.map(|owner| owner.channel.number());
        let since = owner.and_then(|owner| owner.events.oldest());
        let port = self
            .local
            .filter(|_| owner.is_some_and(|owner| owner.holds_port));
        let place = match (&self.source, &self.state) {
            (Some(source), _) => Some(Key::Device(source.device().index())),
            (None, IdState::Listening { .. }) => namespace.map(Key::Wildcard),
            (None, _) => None,
        };
        let wire = self.exchange().map(Exchange::keys).unwrap_or_default();
        let [local, request, qp] = wire.map(|key| Some(Key::Wire(self.path_key()?, key?)));
        [
            self.deadline().map(Key::Deadline),
            channel.map(Key::Channel),
            channel
                .zip(since)
                .map(|(channel, since)| Key::Unread { channel, since }),
            owner.and_then(|owner| owner.listener).map(Key::Backlog),
            place,
            match (&self.state, &self.source, self.service) {
                (IdState::Listening { .. }, Some(source), Some(service)) => {
                    owner.map(|_| Key::Service(source.device().index(), service.0))
                }
                _ => (namespace.zip(port))
                    .map(|(namespace, local)| Key::Port(self.space, local.port(), namespace)),
            },
            local,
            request,
            qp,
        ]
    }
}
