// SPDX-License-Identifier: GPL-2.0

//! Completion queues that poll themselves, and call a handler.

use super::{wait_until, Cq, CqEvent, Events, Listener, Notify, WorkCompletion};
use crate::restrack::CqRecord;
use kernel::{
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{Acquire, Atomic, Full, Release},
        Arc, SetOnce,
    },
};
use rrdma_abstractions::{
    deferred::{Deferred, Work, WorkClass, WorkQueue},
    sync::{Publication, Published, SleepableRevocable},
};

/// How many completions are handled before other work gets a turn.
const BUDGET: u32 = 256;

static QUEUES: Published<PollingQueues> = Published::new();

/// Where the handlers of all CQs run.
pub(crate) struct PollingQueues {
    softirqs: Arc<WorkQueue>,
    threads: Arc<WorkQueue>,
}

impl PollingQueues {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let queues = Self {
            softirqs: WorkQueue::softirq(c"rrdma_cq_bh")?,
            threads: WorkQueue::for_reclaim(c"rrdma_cq")?,
        };
        QUEUES.publish(Arc::new(queues, GFP_KERNEL)?)
    }
}

/// Where a [`CompletionHandler`] is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PollContext {
    /// In a softirq, one call at a time. It must not sleep.
    Softirq,
    /// In a thread that needs no memory to start, one call at a time. It may sleep.
    Thread,
    /// Only within [`PolledCq::process`] and [`Qp::drain_to`](super::Qp::drain_to).
    Direct,
}

/// Takes the completions of a [`PolledCq`].
pub trait CompletionHandler: Send + Sync {
    /// A request has ended. It may post more, but must not drain or drop the CQ that called it.
    fn complete(&self, completion: &WorkCompletion);

    /// A completion was lost, and its QP has failed. The rules of [`Listener::notify`] apply.
    fn overflow(&self) {}
}

struct Poller {
    cq: SetOnce<Arc<CqRecord>>,
    handler: Arc<dyn CompletionHandler>,
    /// How often somebody has asked it to catch up, and the last of those that it has done.
    asked: Atomic<u64>,
    answered: Atomic<u64>,
}

impl Poller {
    fn backlog(&self) -> u32 {
        let backlog = || Some(self.cq.as_ref()?.queue().ok()?.backlog());
        backlog().unwrap_or(0)
    }

    fn process(&self, budget: u32) -> u32 {
        let Some(Ok(queue)) = self.cq.as_ref().map(|cq| cq.queue()) else {
            return 0;
        };
        let completions = (0..budget).map_while(|_| queue.poll());
        completions
            .map(|completion| self.handler.complete(&completion))
            .count() as u32
    }

    /// Returns whether a completion came too early to raise the event.
    fn arm(&self) -> bool {
        let queue = self.cq.as_ref().and_then(|cq| cq.queue().ok());
        queue.is_some_and(|queue| {
            queue.arm(Notify::All);
            queue.backlog() != 0
        })
    }
}

impl Work for Poller {
    fn run(this: &Deferred<Self>) {
        let asked = this.asked.load(Acquire);
        let budget = match asked == this.answered.load(Acquire) {
            true => BUDGET,
            false => this.backlog().max(BUDGET),
        };
        let is_exhausted = this.process(budget) == budget;
        this.answered.store(asked, Release);
        if is_exhausted || this.arm() {
            this.schedule();
        }
    }
}

/// The queue's listener. Revoking the poller breaks the cycle through the queue.
#[pin_data]
struct Trigger {
    #[pin]
    poller: SleepableRevocable<Deferred<Poller>>,
    context: PollContext,
}

impl Listener<CqEvent> for Trigger {
    fn notify(&self, event: CqEvent) {
        match (self.poller.try_access(), event) {
            (Some(poller), CqEvent::Completion) if self.context != PollContext::Direct => {
                poller.schedule()
            }
            (Some(poller), CqEvent::Overflow) => poller.handler.overflow(),
            _ => {}
        }
    }
}

/// A completion queue with a handler. Dropping it waits for a call of that which is running.
pub struct PolledCq {
    trigger: Arc<Trigger>,
    cq: Cq,
}

impl PolledCq {
    pub(super) fn new(
        context: PollContext,
        handler: Arc<dyn CompletionHandler>,
        create: impl FnOnce(Events<CqEvent>) -> Result<Cq>,
    ) -> Result<Self> {
        let queues = QUEUES.get().ok_or(ENODEV)?;
        // A lockdep class for each, since only one runs in softirqs.
        let (queue, class) = match context {
            PollContext::Softirq => (
                &queues.softirqs,
                WorkClass(c"PolledCq::softirq", static_lock_class!()),
            ),
            PollContext::Thread | PollContext::Direct => (
                &queues.threads,
                WorkClass(c"PolledCq::thread", static_lock_class!()),
            ),
        };
        let poller = Poller {
            cq: SetOnce::new(),
            handler,
            asked: Atomic::new(0),
            answered: Atomic::new(0),
        };
        let poller = Deferred::new(Ok::<_, Error>(poller), Some(queue.clone()), class);
        let trigger = try_pin_init!(Trigger { poller <- SleepableRevocable::new(poller), context });
        let trigger = Arc::pin_init(trigger, GFP_KERNEL)?;
        let this = Self {
            cq: create(Events(trigger.clone()))?,
            trigger,
        };
        if let Some(poller) = this.trigger.poller.try_access() {
            poller.cq.populate(this.cq.record().clone());
            poller.arm();
        }
        Ok(this)
    }

    /// The queue, to make QPs with. Polling or arming that would keep completions from the handler.
    pub fn cq(&self) -> &Cq {
        &self.cq
    }

    /// Hands at most `budget` completions of a [`PollContext::Direct`] queue to the handler, and
    /// returns how many there were. It can be called in any context that the handler can.
    pub fn process(&self, budget: u32) -> u32 {
        let poller = self.trigger.poller.try_access();
        let poller = poller.filter(|_| self.trigger.context == PollContext::Direct);
        poller.map_or(0, |poller| poller.process(budget))
    }

    /// Returns when the handler has had all the completions that are in the queue now.
    pub(super) fn catch_up(&self) {
        let Some(poller) = self.trigger.poller.try_access() else {
            return;
        };
        if self.trigger.context == PollContext::Direct {
            poller.process(poller.backlog());
            return;
        }
        let earlier = poller.asked.fetch_add(1, Full);
        poller.schedule();
        wait_until(|| poller.answered.load(Acquire) > earlier);
    }
}

impl Drop for PolledCq {
    fn drop(&mut self) {
        self.trigger.poller.revoke();
    }
}
