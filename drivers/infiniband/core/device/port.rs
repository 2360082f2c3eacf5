// SPDX-License-Identifier: GPL-2.0

//! Ports: their state and their tables, and telling the device's users when those change.

use super::{
    events::Handlers,
    gids::{GidEntry, GidTable, GID_TABLE_LEN},
    Event, Fabric, PortEvent, PortState, PortStatus,
};
use core::mem;
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    deferred::{Deferred, Work},
    net::NamespaceTag,
    new_deferred,
};
use rrdma_wire::Gid;

/// The events that have not been announced yet.
#[derive(Default, PartialEq)]
struct PendingEvents {
    active: bool,
    down: bool,
    gids: bool,
    lid: bool,
    pkeys: bool,
    manager: bool,
    reregister: bool,
    netdev_name: bool,
}

struct Inner {
    status: PortStatus,
    gids: GidTable,
    link_downs: u64,
    default_traffic_class: u8,
    pending: PendingEvents,
}

#[pin_data]
struct State {
    number: u8,
    #[pin]
    inner: Mutex<Inner>,
    /// Locked for as long as an announcement takes.
    #[pin]
    handlers: Mutex<Option<Arc<Handlers>>>,
}

/// Announces from a work item, so that a port can be changed under any sleeping lock.
impl Work for State {
    fn run(this: &Deferred<Self>) {
        let mut inner = this.inner.lock();
        let (pending, is_active) = (
            mem::take(&mut inner.pending),
            inner.status.state == PortState::Active,
        );
        drop(inner);

        // If both happened, the one that is still true comes last.
        let events = [
            (PortEvent::LidChange, pending.lid),
            (PortEvent::PkeyChange, pending.pkeys),
            (PortEvent::SmChange, pending.manager),
            (PortEvent::Reregister, pending.reregister),
            (PortEvent::Active, pending.active && !is_active),
            (PortEvent::Down, pending.down),
            (PortEvent::Active, pending.active && is_active),
            (PortEvent::GidChange, pending.gids),
            (PortEvent::NetdevRenamed, pending.netdev_name),
        ];
        if let Some(handlers) = &*this.handlers.lock() {
            for (event, _) in events.into_iter().filter(|&(_, happened)| happened) {
                handlers.for_each(|handler| handler.event(Event::Port(this.number, event)));
            }
        }
    }
}

/// One port of a device. Its methods may sleep.
#[pin_data]
pub struct Port {
    #[pin]
    state: Deferred<State>,
    is_roce: bool,
    /// That of its network device, if it is a link's.
    pub(crate) namespace: Option<NamespaceTag>,
}

impl Port {
    /// Makes a port. The GID table of a RoCE port starts empty.
    pub fn new(number: u8, status: PortStatus) -> Result<Arc<Self>> {
        Self::in_namespace(number, status, None)
    }

    pub(crate) fn in_namespace(
        number: u8,
        status: PortStatus,
        namespace: Option<NamespaceTag>,
    ) -> Result<Arc<Self>> {
        let inner = Inner {
            status,
            gids: GidTable::new()?,
            link_downs: 0,
            default_traffic_class: 0,
            pending: PendingEvents::default(),
        };
        let port = try_pin_init!(Self {
            state <- new_deferred!(try_pin_init!(State {
                number,
                inner <- new_mutex!(inner),
                handlers <- new_mutex!(None),
            })),
            namespace,
            is_roce: matches!(status.fabric, Fabric::Ethernet { .. }),
        });
        Arc::pin_init(port, GFP_KERNEL)
    }

    /// Its number, from 1.
    pub fn number(&self) -> u8 {
        self.state.number
    }

    /// The traffic class of a RoCE connection whose owner has chosen none.
    pub fn default_traffic_class(&self) -> u8 {
        self.state.inner.lock().default_traffic_class
    }

    /// Sets that, for the routes that are resolved from now on.
    pub fn set_default_traffic_class(&self, class: u8) {
        self.state.inner.lock().default_traffic_class = class;
    }

    /// Whether it is on Ethernet.
    pub fn is_roce(&self) -> bool {
        self.is_roce
    }

    /// Its properties at this moment.
    pub fn status(&self) -> PortStatus {
        self.state.inner.lock().status
    }

    /// How often it has lost its link.
    pub fn link_downs(&self) -> u64 {
        self.state.inner.lock().link_downs
    }

    /// How many slots its GID table has.
    pub fn gid_table_len(&self) -> usize {
        if self.is_roce {
            GID_TABLE_LEN
        } else {
            1
        }
    }

    /// An entry of its GID table. `ENODATA` for an empty slot, `EINVAL` beyond the last.
    pub fn gid(&self, index: usize) -> Result<GidEntry> {
        let inner = self.state.inner.lock();
        match (&inner.status.fabric, index) {
            (Fabric::Ethernet { .. }, _) => inner.gids.get(index),
            (Fabric::InfiniBand(subnet), 0) => Ok(GidEntry {
                gid: subnet.gid,
                ..GidEntry::default()
            }),
            (Fabric::InfiniBand(_), _) => Err(EINVAL),
        }
    }

    /// The index of `gid` in its table, if it is one of its own.
    pub fn find_gid(&self, gid: &Gid) -> Option<u8> {
        let inner = self.state.inner.lock();
        match &inner.status.fabric {
            Fabric::Ethernet { .. } => inner.gids.find(gid),
            Fabric::InfiniBand(subnet) => (subnet.gid == *gid).then_some(0),
        }
    }

    /// An entry of a RoCE port's GID table that is `wanted`, and its index.
    pub(crate) fn find_entry(&self, wanted: impl Fn(&GidEntry) -> bool) -> Option<(u8, GidEntry)> {
        self.state.inner.lock().gids.find_entry(wanted)
    }

    /// Changes its properties. The device's users hear of that soon afterwards.
    pub fn set_status(&self, new: PortStatus) {
        let mut inner = self.state.inner.lock();
        let old = mem::replace(&mut inner.status, new);
        let (was_active, is_active) = (
            old.state == PortState::Active,
            new.state == PortState::Active,
        );
        inner.pending.active |= is_active && !was_active;
        inner.pending.down |= was_active && !is_active;
        let (was, is) = (old.subnet(), new.subnet());
        inner.pending.gids |= was.gid != is.gid;
        inner.pending.lid |= (was.lid, was.lmc) != (is.lid, is.lmc);
        inner.pending.pkeys |= was.pkeys != is.pkeys;
        inner.pending.manager |= (was.sm_lid, was.sm_sl) != (is.sm_lid, is.sm_sl);
        inner.pending.netdev_name |= matches!(
            (old.fabric, new.fabric),
            (Fabric::Ethernet { name: old, .. }, Fabric::Ethernet { name, .. }) if name != old
        );
        if old.state.has_link() && !new.state.has_link() {
            inner.link_downs = inner.link_downs.saturating_add(1);
        }
        if inner.pending != PendingEvents::default() {
            self.state.schedule();
        }
    }

    /// Passes on a subnet manager's request that the port's users join their groups again.
    pub fn reregister(&self) {
        self.state.inner.lock().pending.reregister = true;
        self.state.schedule();
    }

    /// Fills the GID table of a RoCE port. Returns whether that changed it.
    pub(crate) fn set_addresses(&self, addresses: &[GidEntry], awaits_link_local: bool) -> bool {
        let mut inner = self.state.inner.lock();
        let Fabric::Ethernet { interface, .. } = inner.status.fabric else {
            return false;
        };
        let changed = inner.gids.update(interface, addresses, awaits_link_local);
        if changed {
            inner.pending.gids = true;
            self.state.schedule();
        }
        changed
    }

    /// Announces its state and its GID table again, for a handler that may have missed a change.
    pub(crate) fn repeat_events(&self) {
        let mut inner = self.state.inner.lock();
        let is_active = inner.status.state == PortState::Active;
        inner.pending.active |= is_active;
        inner.pending.down |= !is_active;
        inner.pending.gids = true;
        self.state.schedule();
    }

    /// Sets who hears of changes from now on. Those before hear nothing more.
    pub(super) fn set_handlers(&self, new: Option<Arc<Handlers>>) {
        let mut handlers = self.state.handlers.lock();
        self.state.inner.lock().pending = PendingEvents::default();
        *handlers = new;
    }
}
