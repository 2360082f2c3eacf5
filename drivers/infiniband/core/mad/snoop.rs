// SPDX-License-Identifier: GPL-2.0

//! Snooping: every MAD that crosses a queue pair, shown to any number of clients.
//!
//! The protocol by which snoopers come and go is `rrdma_mgmt::snoop`. These are its primitives.

use super::{
    port,
    thread::{Callbacks, DropReservation},
    Address, Qp, GSI_QKEY,
};
use crate::{
    device::{Device, Port},
    verbs::Status,
};
use kernel::{
    impl_flags,
    prelude::*,
    rbtree::{RBTree, RBTreeNode, RBTreeNodeReservation},
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, UniqueArc,
    },
};
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh, uapi};
use rrdma_mgmt::snoop::{self as protocol, Entry, Registration};
use rrdma_wire::{
    mad::{RmppHeader, PERMISSIVE_LID},
    Gid, Qpn,
};

impl_flags!(
    /// Which MADs a snooper is shown.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Directions(u8);

    /// Which way a MAD crossed its queue pair.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Direction {
        /// It was sent.
        Send = uapi::RRDMA_SNOOP_SEND as u8,
        /// It was received.
        Receive = uapi::RRDMA_SNOOP_RECV as u8,
    }
);

/// One end of a MAD's way.
#[derive(Clone, Copy)]
pub struct Endpoint {
    /// The queue pair.
    pub qp: Qpn,
    /// The LID, which is 0 on RoCE.
    pub lid: u16,
    /// The GID, if the MAD has a global route header.
    pub gid: Option<Gid>,
}

/// What became of a MAD at its queue pair.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct SnoopRecord {
    /// Which way it went.
    pub direction: Direction,
    /// The final status of a send. A receive is always a success.
    pub status: Status,
    /// Whether it was handled within the port, and never on the link.
    pub is_local: bool,
    /// Whether it is a send that repeats an earlier one.
    pub is_retransmission: bool,
}

/// A MAD, as a snooper is shown it.
#[non_exhaustive]
pub struct Snooped<'a> {
    /// Its bytes. A received one has not been checked, so it may have any length.
    pub mad: &'a [u8],
    /// The queue pair that it crossed.
    pub qp: Qp,
    /// How it did that.
    pub record: SnoopRecord,
    /// Where it came from.
    pub source: Endpoint,
    /// Where it went.
    pub destination: Endpoint,
    /// Its partition.
    pub pkey: u16,
    /// Its Q_Key.
    pub qkey: u32,
    /// Its task level.
    pub service_level: u8,
}

impl Snooped<'_> {
    /// Whether it is part of an RMPP transfer: a segment, an ACK, a STOP or an ABORT.
    pub fn is_rmpp(&self) -> bool {
        RmppHeader::if_active(self.mad).is_some()
    }
}

/// Watches MADs.
pub trait Snooper: Send + Sync {
    /// Called on the MAD layer's thread, under a spinlock, so it must not block. No two calls
    /// overlap, on any port.
    ///
    /// It may drop any [`Snoop`], its own included, or any [`Agent`](super::Agent). That one's
    /// callback is not called again, and is dropped later by the same thread, which may then sleep.
    /// The other calls of the MAD layer would have to sleep, and refuse a snooper.
    fn snoop(&self, mad: &Snooped<'_>);
}

/// Keeps a snooper registered. Dropping it never sleeps, unless the snooper's own `drop` does, so
/// a softirq may do that.
///
/// Once it has been dropped, no call of the snooper is running, other than one that dropped it,
/// and none will start. It may outlive its device.
///
/// # Examples
///
/// ```
/// use kernel::{prelude::*, sync::Arc};
/// use rrdma_core::{device::Device, mad::{Direction, Qp, Snoop, Snooped, Snooper}};
///
/// struct Log;
///
/// impl Snooper for Log {
///     fn snoop(&self, snooped: &Snooped<'_>) {
///         pr_info!("{} bytes from LID {}\n", snooped.mad.len(), snooped.source.lid);
///     }
/// }
///
/// let device = Device::find(c"ibloop0").ok_or(ENODEV)?;
/// let _snoop = Snoop::new(&device, 1, Qp::Smi, Direction::Receive.into(), Arc::new(Log, GFP_KERNEL)?)?;
/// # Ok::<(), Error>(())
/// ```
pub struct Snoop {
    registration: Arc<Registration<Primitives, Arc<List>>>,
    callbacks: Arc<Callbacks>,
    later: DropReservation,
}

impl Snoop {
    /// Shows `snooper` each MAD whose completion is handled from now on. A snooper gets `EDEADLK`.
    pub fn new(
        device: &Device,
        port: u8,
        qp: Qp,
        directions: Directions,
        snooper: Arc<dyn Snooper>,
    ) -> Result<Self> {
        let task = port::task(device, port, qp)?;
        let entry = Arc::new(Entry::new((directions, snooper)), GFP_KERNEL_ACCOUNT)?;
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let later = DropReservation::new()?;
        // Everything is allocated first, so that a snooper that is refused has been shown nothing.
        let room = UniqueArc::new_uninit(GFP_KERNEL_ACCOUNT)?;
        let list = task.snoopers.0.clone();
        Ok(Self {
            registration: room.write(Registration::new(list, node, entry)).into(),
            callbacks: task.callbacks.clone(),
            later,
        })
    }
}

impl Drop for Snoop {
    fn drop(&mut self) {
        // A snooper holds its list's lock, and so can take neither that nor another list's. Nor need
        // it wait, since no other snooper is running.
        if self.callbacks.is_in_snooper() {
            self.registration.mute();
            self.callbacks
                .drop_later(&mut self.later, self.registration.clone());
        }
    }
}

/// The snoopers of one queue pair.
pub(super) struct Snoopers(Arc<List>);

impl Snoopers {
    pub(super) fn new() -> Result<Self> {
        let lock = KBox::pin_init(new_spinlock_bh!(Entries(RBTree::new())), GFP_KERNEL)?;
        Ok(Self(Arc::new(List::new(Lock(lock)), GFP_KERNEL)?))
    }

    /// Shows a MAD that went to `peer`, or came from it.
    pub(super) fn show(
        &self,
        callbacks: &Callbacks,
        port: &Port,
        qp: Qp,
        mad: &[u8],
        peer: &Address,
        record: SnoopRecord,
    ) {
        if self.0.is_empty() {
            return;
        }
        let (status, route) = (port.status(), &peer.route);
        let own_gid = || port.gid(route.source_index.into()).unwrap_or_default().gid;
        let here = Endpoint {
            qp: Qpn::new((qp == Qp::Gsi).into()),
            lid: match route.lid {
                PERMISSIVE_LID => PERMISSIVE_LID,
                _ => status.subnet().lid | u16::from(route.path_bits),
            },
            gid: route.is_global.then(own_gid),
        };
        let there = Endpoint {
            qp: peer.qp,
            lid: route.lid,
            gid: route.is_global.then_some(route.destination),
        };
        let (source, destination) = match record.direction {
            Direction::Send => (here, there),
            Direction::Receive => (there, here),
        };
        let snooped = Snooped {
            mad,
            qp,
            record,
            source,
            destination,
            pkey: (status.pkeys().get(usize::from(route.pkey_index)).copied()).unwrap_or_default(),
            qkey: if qp == Qp::Gsi { GSI_QKEY } else { 0 },
            service_level: route.service_level,
        };
        self.0.dispatch(|(directions, snooper)| {
            if directions.contains(record.direction) {
                callbacks.snooping(|| snooper.snoop(&snooped));
            }
        });
    }
}

type List = protocol::Snoopers<Primitives>;
type Shared = Arc<Entry<Primitives>>;

struct Primitives;

impl protocol::Primitives for Primitives {
    type Snooper = (Directions, Arc<dyn Snooper>);
    type Word = Word;
    type Shared = Shared;
    type Entries = Entries;
    type Lock = Lock;
}

struct Word(Atomic<usize>);

impl protocol::Word for Word {
    fn new(value: usize) -> Self {
        Self(Atomic::new(value))
    }

    fn load(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn store(&self, value: usize) {
        self.0.store(value, Relaxed);
    }
}

struct Lock(Pin<KBox<SpinLockBh<Entries>>>);

impl protocol::Lock<Entries> for Lock {
    fn with<R>(&self, locked: impl FnOnce(&mut Entries) -> R) -> R {
        locked(&mut self.0.lock())
    }
}

struct Entries(RBTree<usize, Shared>);

impl protocol::Entries<Shared> for Entries {
    type Node = RBTreeNodeReservation<usize, Shared>;
    type Removed = RBTreeNode<usize, Shared>;

    fn insert(&mut self, node: Self::Node, key: usize, value: Shared) {
        self.0.insert(node.into_node(key, value));
    }

    fn remove(&mut self, key: usize) -> Option<Self::Removed> {
        self.0.remove_node(&key)
    }

    fn visit(&self, visitor: impl FnMut(&Shared)) {
        self.0.values().for_each(visitor);
    }
}
