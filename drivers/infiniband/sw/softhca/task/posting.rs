// SPDX-License-Identifier: GPL-2.0

//! Posting by the kernel, which can happen in a hard interrupt.
//!
//! The task's lock cannot be taken there. So the posting ends of the queues have a lock of their
//! own, with what they must know of the QP's state. It is taken under the task's.

use super::{State, Task};
use crate::{
    link_layer::LinkLayer,
    work_queues::{RecvProducer, SendProducer},
};
use kernel::{prelude::*, static_lock_class, sync::SpinLockIrq};
use rrdma_abstractions::{deferred::Deferred, lock_name, process::has_stack, sync::can_lock_bh};
use rrdma_core::verbs::{QpState, SendWork, Sge};

/// A run takes 3 KiB, and the network stack more for each tunnel or bond on the way. A caller may be
/// deep in a file system or the CM, and then a softirq sends for it.
const STACK_TO_SEND: usize = 9 << 10;

pub(super) struct Posting {
    sends: SendProducer,
    receives: Option<RecvProducer>,
    /// The state that it was last moved to, or else the error state if it has failed since.
    state: QpState,
}

impl Posting {
    pub(super) fn new<L: LinkLayer>(state: &mut State<L>) -> Result<Pin<KBox<SpinLockIrq<Self>>>> {
        let posting = Self {
            sends: SendProducer::new(&mut state.queues.sends),
            receives: state.queues.receives.own().map(RecvProducer::new),
            state: QpState::Reset,
        };
        let posting = SpinLockIrq::new(posting, lock_name!(), static_lock_class!());
        KBox::pin_init(posting, GFP_KERNEL_ACCOUNT)
    }
}

impl<L: LinkLayer> Task<L> {
    pub(crate) fn post_sends<'a>(
        this: &Deferred<Self>,
        mut chain: impl Iterator<Item = Result<SendWork<'a>>>,
    ) -> Result {
        let mut posting = this.posting.as_ref().ok_or(EINVAL)?.lock();
        if posting.state < QpState::ReadyToSend {
            return Err(EINVAL);
        }
        let posted = chain.try_for_each(|work| posting.sends.post(&work?));
        drop(posting);
        match can_lock_bh() && has_stack(STACK_TO_SEND) {
            // It fails only if the QP has been reset meanwhile, which has discarded the work.
            true => _ = Self::on_doorbell(this),
            false => this.softirq.schedule(),
        }
        posted
    }

    pub(crate) fn post_receive(this: &Deferred<Self>, id: u64, sges: &[Sge]) -> Result {
        let mut posting = this.posting.as_ref().ok_or(EINVAL)?.lock();
        // C10-97.2.1
        if posting.state == QpState::Reset {
            return Err(EINVAL);
        }
        posting.receives.as_mut().ok_or(EINVAL)?.post(id, sges)?;
        if posting.state == QpState::Error {
            this.schedule();
        }
        Ok(())
    }

    /// Tells those who post of a new state. The caller holds the task's lock.
    pub(crate) fn announce(this: &Deferred<Self>, state: QpState) {
        if let Some(posting) = &this.posting {
            posting.lock().state = state;
            // A receive may have been posted after the flush, and before this.
            if state == QpState::Error {
                this.schedule();
            }
        }
    }
}
