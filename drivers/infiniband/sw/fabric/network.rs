// SPDX-License-Identifier: GPL-2.0

//! A subnet under its lock, and its two ways of reaching an attached port: packets and changes.

use crate::{
    batch::{Batch, Envelope},
    inbox::Inbox,
    losses::{self, Lost},
    memory::Memory,
    status,
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Full, Relaxed},
        new_mutex, Arc, Mutex,
    },
};
use rrdma_abstractions::{
    deferred::{now, Deferred, Work},
    new_deferred, new_spinlock_bh,
    reserve::Reserve,
    sync::{SpinLockBh, Table},
};
use rrdma_core::{device::Port, mad::GSI_QKEY};
use rrdma_mgmt::Instant;
use rrdma_subnet::{plan::PortId, Datagram, Host, PortStatus};
use rrdma_wire::{mad::Mad, Bth, Deth, Headers, Opcode, Psn, Qpn};

pub(crate) type Subnet = rrdma_subnet::Subnet<Memory>;

/// How many packets can be on their way with no memory, and room for the longest.
const SPARES: usize = 32;
const SPARE_SIZE: usize = 8 << 10;

/// A port that a device has.
pub(crate) struct AttachedPort {
    pub(crate) id: PortId,
    pub(crate) core: Arc<Port>,
    /// What the core has yet to be told.
    has_changed: Atomic<bool>,
    must_reregister: Atomic<bool>,
    losses: [Atomic<u64>; losses::NAMES.len()],
}

impl AttachedPort {
    fn new(subnet: &Subnet, id: PortId) -> Result<Self> {
        Ok(Self {
            id,
            core: Port::new(id.port, status::for_core(&subnet.status(id).ok_or(EINVAL)?))?,
            has_changed: Atomic::new(false),
            must_reregister: Atomic::new(false),
            losses: core::array::from_fn(|_| Atomic::new(0)),
        })
    }

    pub(crate) fn count(&self, lost: Lost, packets: usize) {
        if let Some(count) = self.losses.get(lost as usize) {
            count.add(packets as u64, Relaxed);
        }
    }

    /// Reads the counter with this index in [`losses::NAMES`].
    pub(crate) fn losses(&self, index: usize) -> u64 {
        self.losses
            .get(index)
            .map_or(0, |count| count.load(Relaxed))
    }
}

struct Locked {
    subnet: Subnet,
    /// What the timer is set for.
    deadline: Option<Instant>,
}

/// Its work repeats traps, and publishes the changes that were made where nobody can sleep.
#[pin_data]
pub(crate) struct Network {
    #[pin]
    locked: SpinLockBh<Locked>,
    /// In order of their IDs.
    ports: KVVec<AttachedPort>,
    /// By [`inbox_key`].
    pub(crate) inboxes: Arc<Table<Deferred<Inbox>>>,
    /// A full packet needs two pages in a row, and writeback must not wait for those.
    pub(crate) reserve: Arc<Reserve>,
    has_changes: Atomic<bool>,
    /// Keeps an older status from being published over a newer one.
    #[pin]
    publishing: Mutex<()>,
}

/// A subnet has fewer than 2²⁴ nodes.
pub(crate) fn inbox_key(port: PortId) -> u32 {
    (port.node.0 << 8) | u32::from(port.port)
}

impl Network {
    /// `attached` is in order.
    pub(crate) fn new(
        subnet: Subnet,
        attached: impl Iterator<Item = PortId>,
    ) -> Result<Arc<Deferred<Self>>> {
        let mut ports = KVVec::new();
        for id in attached {
            ports.push(AttachedPort::new(&subnet, id)?, GFP_KERNEL)?;
        }
        let network = try_pin_init!(Self {
            locked <- new_spinlock_bh!(Locked { subnet, deadline: None }),
            ports,
            inboxes: Table::new()?,
            reserve: Reserve::new(SPARES, SPARE_SIZE)?,
            has_changes: Atomic::new(false),
            publishing <- new_mutex!(()),
        });
        Arc::pin_init(new_deferred!(network), GFP_KERNEL)
    }

    pub(crate) fn port(&self, id: PortId) -> Option<&AttachedPort> {
        let index = self.ports.binary_search_by_key(&id, |port| port.id);
        self.ports.get(index.ok()?)
    }

    pub(crate) fn read<R>(&self, read: impl FnOnce(&Subnet) -> R) -> R {
        read(&self.locked.lock().subnet)
    }

    pub(crate) fn status(&self, port: PortId) -> Option<PortStatus> {
        self.read(|subnet| subnet.status(port))
    }

    /// Works on the subnet, from any context short of a hard interrupt.
    pub(crate) fn with<R>(
        this: &Deferred<Self>,
        work: impl FnOnce(&mut Subnet, Instant, &mut Courier<'_>) -> R,
    ) -> R {
        let mut courier = Courier {
            network: this,
            sent: None,
            has_dropped: false,
        };
        let mut locked = this.locked.lock();
        let result = work(&mut locked.subnet, Instant(now()), &mut courier);
        let deadline = locked.subnet.next_deadline();
        if let Some(new) = deadline.filter(|_| locked.deadline != deadline) {
            this.schedule_at(new.0);
        }
        locked.deadline = deadline;
        result
    }

    /// Likewise in a thread, which has the core told of all changes before it returns.
    pub(crate) fn change<R>(
        this: &Deferred<Self>,
        work: impl FnOnce(&mut Subnet, Instant, &mut Courier<'_>) -> R,
    ) -> R {
        let result = Self::with(this, work);
        this.publish();
        result
    }

    fn publish(&self) {
        let _publishing = self.publishing.lock();
        if !self.has_changes.xchg(false, Full) {
            return;
        }
        for port in (self.ports.iter()).filter(|port| port.has_changed.xchg(false, Full)) {
            if let Some(status) = self.status(port.id) {
                port.core.set_status(status::for_core(&status));
            }
            if port.must_reregister.xchg(false, Full) {
                port.core.reregister();
            }
        }
    }

    /// Hands a batch to a port. It has no inbox only while its device comes or goes.
    pub(crate) fn deliver(&self, to: PortId, batch: Arc<Batch>) -> Result {
        Inbox::push(&*self.inboxes.get(inbox_key(to)).ok_or(ENODEV)?, batch)
    }
}

impl Work for Network {
    fn run(this: &Deferred<Self>) {
        this.locked.lock().deadline = None;
        Self::change(this, |subnet, now, courier| subnet.on_timer(now, courier));
    }
}

/// Takes what the subnet has for attached ports.
pub(crate) struct Courier<'a> {
    network: &'a Deferred<Network>,
    /// The envelope of the MAD that is being sent, which has more than the subnet carries.
    pub(crate) sent: Option<Envelope>,
    /// Whether a MAD has found no room.
    pub(crate) has_dropped: bool,
}

impl Courier<'_> {
    fn wrap(&self, datagram: &Datagram, mad: &Mad) -> Result<Arc<Batch>> {
        let flags = GFP_ATOMIC | __GFP_NOWARN;
        let (from, to) = (Qpn::new(datagram.src_qp), Qpn::new(datagram.dst_qp));
        let bth = Bth::new(Opcode::datagram(false), datagram.pkey, to, Psn::default());
        let mut headers = Headers::new(&bth);
        headers.deth(Deth {
            qkey: if to.get() == 0 { 0 } else { GSI_QKEY },
            source_qp: from,
        });
        let mut packet =
            KVec::with_capacity(headers.as_bytes().len().wrapping_add(mad.len()), flags)?;
        packet.extend_from_slice(headers.as_bytes(), flags)?;
        packet.extend_from_slice(mad, flags)?;
        let mut packets = KVec::new();
        packets.push(packet.into(), flags)?;

        let is_it = |sent: &Envelope| (sent.slid, sent.dlid) == (datagram.slid, datagram.dlid);
        let envelope = Envelope {
            slid: datagram.slid,
            dlid: datagram.dlid,
            service_level: datagram.sl,
            pkey: datagram.pkey,
            ..self.sent.filter(is_it).unwrap_or_default()
        };
        let credit = None;
        Ok(Arc::new(
            Batch {
                envelope,
                packets,
                credit,
            },
            flags,
        )?)
    }
}

impl Host for Courier<'_> {
    fn deliver(&mut self, to: PortId, datagram: &Datagram, mad: &Mad) {
        let batch = self.wrap(datagram, mad);
        self.has_dropped |= (batch.and_then(|batch| self.network.deliver(to, batch))).is_err();
    }

    fn changed(&mut self, port: PortId, reregister: bool) {
        if let Some(port) = self.network.port(port) {
            if reregister {
                port.must_reregister.xchg(true, Full);
            }
            port.has_changed.xchg(true, Full);
            self.network.has_changes.xchg(true, Full);
            self.network.schedule();
        }
    }
}
