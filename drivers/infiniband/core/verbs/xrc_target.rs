// SPDX-License-Identifier: GPL-2.0

//! The receiving QPs of an XRC domain.
//!
//! One belongs to no process. It lasts for as long as any has it open, and each of those gets its
//! events.

use super::{Qp, Xrcd};
use crate::{
    device::Device,
    keys::Domain,
    provider::UserData,
    reasons::{refuse, Because, Limit, VerbResult, Why},
    restrack::QpRequest,
    types::{Events, IdEntry, Listener, QpCapacity, QpEvent, QpType, UseCount, UseRef},
};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNode},
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh};

/// Keeps the handle of an opening apart from those of the other QPs.
const OPENING: u32 = 1 << 31;

/// Each event of a target goes to all of its openings, in a softirq.
const MAX_OPENINGS: u32 = 4096;

/// Those who have a target open, by their handles.
#[pin_data]
struct Openers {
    #[pin]
    events: SpinLockBh<RBTree<u32, Events<QpEvent>>>,
}

impl Listener<QpEvent> for Openers {
    fn notify(&self, event: QpEvent) {
        self.events.lock().values().for_each(|to| to.raise(event));
    }
}

struct Target {
    qp: Qp,
    openers: Arc<Openers>,
    openings: u32,
}

/// What the openings of one XRC domain share.
#[pin_data]
pub(super) struct Targets {
    /// By QP number.
    #[pin]
    live: Mutex<RBTree<u32, Target>>,
    entry: IdEntry<()>,
}

impl Targets {
    pub(super) fn new(device: &Device) -> VerbResult<Arc<Self>> {
        let entry = device.restrack.xrc_domains.insert(()).or_system()?;
        let this = pin_init!(Self { live <- new_mutex!(RBTree::new()), entry });
        Arc::pin_init(this, GFP_KERNEL_ACCOUNT).or_system()
    }

    pub(super) fn domain_number(&self) -> u32 {
        self.entry.id()
    }
}

/// A process's hold on a target.
pub(crate) struct TargetOpening {
    targets: Arc<Targets>,
    home: Arc<Domain>,
    /// That of the QP, once it has one.
    number: Option<u32>,
    entry: IdEntry<()>,
    _xrcd: UseRef<UseCount>,
}

impl TargetOpening {
    /// Makes one that has no target yet.
    pub(crate) fn new(device: &Device, xrcd: &Xrcd) -> VerbResult<Self> {
        Ok(Self {
            targets: xrcd.targets.clone(),
            home: xrcd.home.clone(),
            number: None,
            entry: device.admit(Limit::Qps, &device.restrack.xrc_targets, ())?,
            _xrcd: xrcd.use_ref(),
        })
    }

    fn handle(&self) -> u32 {
        self.entry.id() | OPENING
    }

    /// Makes a target, and opens it.
    pub(crate) fn create(
        &mut self,
        device: &Arc<Device>,
        events: Events<QpEvent>,
        user: &mut UserData<'_>,
    ) -> VerbResult<Qp> {
        let request = QpRequest {
            kind: QpType::XrcTarget,
            port: 0,
            pd: UseRef::new(&self.home, 0),
            cqs: None,
            xrcd: Some(self.targets.domain_number()),
            srq: None,
            capacity: QpCapacity {
                sends: 0,
                receives: 0,
                send_sges: 0,
                receive_sges: 0,
                inline_bytes: 0,
            },
            signal_all: false,
        };
        let mut first = RBTree::new();
        first
            .try_create_and_insert(self.handle(), events, GFP_KERNEL_ACCOUNT)
            .or_system()?;
        let openers = pin_init!(Openers { events <- new_spinlock_bh!(first) });
        let openers = Arc::pin_init(openers, GFP_KERNEL_ACCOUNT).or_system()?;
        let qp = Qp::new(device, request, Events(openers.clone()), Some(user))?;
        let (number, alias) = (qp.number().get(), qp.alias(self.handle()));
        let node = RBTreeNode::new(
            number,
            Target {
                qp,
                openers,
                openings: 1,
            },
            GFP_KERNEL_ACCOUNT,
        )
        .or_system()?;
        self.targets.live.lock().insert(node);
        self.number = Some(number);
        Ok(alias)
    }

    /// Opens the target that has this QP number.
    pub(crate) fn open(&mut self, number: u32, events: Events<QpEvent>) -> VerbResult<Qp> {
        let node = RBTreeNode::new(self.handle(), events, GFP_KERNEL_ACCOUNT).or_system()?;
        let mut live = self.targets.live.lock();
        let target = live
            .get_mut(&number)
            .ok_or(EINVAL)
            .because(Why::UnknownXrcTarget { qp: number })?;
        if target.openings == MAX_OPENINGS {
            return refuse(
                ENOMEM,
                Why::XrcTargetFull {
                    qp: number,
                    most: MAX_OPENINGS,
                },
            );
        }
        target.openings = target.openings.saturating_add(1);
        target.openers.events.lock().insert(node);
        self.number = Some(number);
        Ok(target.qp.alias(self.handle()))
    }
}

impl Drop for TargetOpening {
    fn drop(&mut self) {
        let mut live = self.targets.live.lock();
        let Some((number, target)) =
            (self.number).and_then(|number| Some((number, live.get_mut(&number)?)))
        else {
            return;
        };
        let _events = target.openers.events.lock().remove_node(&self.handle());
        target.openings = target.openings.saturating_sub(1);
        let ended = (target.openings == 0).then(|| live.remove(&number));
        drop(live);
        drop(ended);
    }
}
