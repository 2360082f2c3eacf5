// SPDX-License-Identifier: GPL-2.0

//! Bringing in pages of on-demand regions.
//!
//! A page fault takes as long as the process's file system or userfaultfd likes, which may be for
//! ever. So it runs in a thread that borrows nothing of a device or a provider, and that nobody
//! waits for.

use crate::keys::Domain;
use core::ops::Range;
use kernel::{
    prelude::*,
    rbtree::RBTree,
    sync::{new_mutex, Arc, Mutex},
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rrdma_abstractions::{
    deferred::{Wake, WorkQueue},
    mm::OnDemandMemory,
    new_spinlock_bh,
    process::ModuleRef,
    sync::{Publication, Published, SpinLockBh},
};

/// How many threads one user can keep waiting. The workqueue has 2,048 for all of them.
const THREADS_PER_USER: u32 = 128;

static FAULTS: Published<Faults> = Published::new();

/// Pages that a provider has found absent.
#[derive(Clone)]
pub struct PageRequest {
    /// The key of their region.
    pub key: u32,
    /// The offsets that are needed.
    pub bytes: Range<usize>,
    /// Up to which offset more are worth having. It does not matter if those cannot be had.
    pub read_ahead: usize,
    /// Whether they are to be written.
    pub writes: bool,
}

struct Fault {
    memory: Arc<OnDemandMemory>,
    request: PageRequest,
}

impl Fault {
    fn serve(self) -> Result {
        let PageRequest { bytes, writes, .. } = &self.request;
        self.memory.fault_in(bytes.start, bytes.len(), *writes)?;
        let more = self.request.read_ahead.saturating_sub(bytes.end);
        let _ahead = self.memory.fault_in(bytes.end, more, *writes);
        Ok(())
    }
}

struct State {
    /// What no thread has taken on yet.
    fault: Option<Fault>,
    outcome: Option<Result>,
    /// The user who has passed it the thread of a fault that has ended.
    admitted: Option<u32>,
    /// It is the provider's code, and goes with the [`Pager`].
    waker: Option<Arc<dyn Wake>>,
}

#[pin_data]
struct Job {
    #[pin]
    work: Work<Job>,
    #[pin]
    state: SpinLockBh<State>,
}

impl_has_work! {
    impl HasWork<Self> for Job { self.work }
}

impl Job {
    fn finish(&self, outcome: Result) {
        let mut state = self.state.lock();
        state.outcome = Some(outcome);
        if let Some(waker) = &state.waker {
            waker.wake();
        }
    }

    fn serve(&self) {
        let fault = self.state.lock().fault.take();
        if let Some(fault) = fault {
            self.finish(fault.serve());
        }
    }
}

impl WorkItem for Job {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        // It goes last, so that `FAULTS` is not dropped from its own workqueue.
        let Some(_module) = ModuleRef::get(crate::THIS_MODULE) else {
            return;
        };
        if let Some(faults) = FAULTS.get() {
            faults.serve(&this);
        }
    }
}

#[derive(Default)]
struct User {
    threads: u32,
    /// Those that came while all of the user's threads were busy, the oldest first.
    waiting: KVec<Arc<Job>>,
}

/// The page faults that are under way.
#[pin_data]
pub(crate) struct Faults {
    threads: Arc<WorkQueue>,
    /// By user ID.
    #[pin]
    users: Mutex<RBTree<u32, User>>,
}

impl Faults {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let faults = try_pin_init!(Self {
            threads: WorkQueue::unbound(c"rrdma_fault")?,
            users <- new_mutex!(RBTree::new()),
        });
        FAULTS.publish(Arc::pin_init(faults, GFP_KERNEL)?)
    }

    fn serve(&self, job: &Arc<Job>) {
        let mut state = job.state.lock();
        let owner = state.fault.as_ref().map(|fault| fault.memory.user());
        let admitted = state.admitted.take();
        drop(state);
        let Some(user) = admitted.or(owner) else {
            return;
        };
        match admitted.map_or_else(|| self.admit(user, job), |_| Ok(true)) {
            Ok(false) => {}
            Ok(true) => {
                job.serve();
                self.pass_on(user);
            }
            // With no memory to wait in, the access just misses again.
            Err(_) => {
                let _unserved = job.state.lock().fault.take();
                job.finish(Ok(()));
            }
        }
    }

    /// Returns whether the job may go ahead. If not, it is queued again when it may.
    fn admit(&self, id: u32, job: &Arc<Job>) -> Result<bool> {
        let mut users = self.users.lock();
        if users.get(&id).is_none() {
            users.try_create_and_insert(id, User::default(), GFP_KERNEL)?;
        }
        let user = users.get_mut(&id).ok_or(ENOMEM)?;
        if user.threads == THREADS_PER_USER {
            user.waiting.retain(|job| job.state.lock().fault.is_some());
            user.waiting.push(job.clone(), GFP_KERNEL)?;
            return Ok(false);
        }
        user.threads = user.threads.saturating_add(1);
        Ok(true)
    }

    fn pass_on(&self, id: u32) {
        let mut users = self.users.lock();
        let Some(user) = users.get_mut(&id) else {
            return;
        };
        match (user.waiting.remove(0), user.threads) {
            (Ok(next), _) => {
                next.state.lock().admitted = Some(id);
                let _is_queued = self.threads.enqueue(next);
            }
            (Err(_), 1) => drop(users.remove(&id)),
            (Err(_), threads) => user.threads = threads.saturating_sub(1),
        }
    }
}

/// Serves one queue pair's page faults, one at a time.
///
/// Dropping it may sleep, but does not wait for a fault. Afterwards it wakes nobody.
pub struct Pager {
    job: Arc<Job>,
    threads: Arc<WorkQueue>,
}

impl Pager {
    /// `waker` is told each time that there is an [`outcome`](Self::outcome).
    pub fn new(waker: Arc<dyn Wake>) -> Result<Self> {
        let job = pin_init!(Job {
            work <- new_work!(),
            state <- new_spinlock_bh!(State { fault: None, outcome: None, admitted: None, waker: Some(waker) }),
        });
        Ok(Self {
            job: Arc::pin_init(job, GFP_KERNEL_ACCOUNT)?,
            threads: FAULTS.get().ok_or(ENODEV)?.threads.clone(),
        })
    }

    /// Starts a fault, once the outcome of the last has been taken. Never sleeps.
    pub fn start(&self, domain: &Domain, request: PageRequest) {
        let region = domain.region(request.key);
        let Some(memory) = region.as_ref().and_then(|region| region.on_demand()) else {
            return self.job.finish(Err(EFAULT));
        };
        (self.job.state.lock().fault).get_or_insert_with(|| Fault {
            memory: memory.clone(),
            request,
        });
        let _is_queued = self.threads.enqueue(self.job.clone());
    }

    /// Takes the outcome of the fault, if it has ended. It has failed if the pages' owner could not
    /// access them. Pages that have come in can go again at any moment.
    pub fn outcome(&self) -> Option<Result> {
        self.job.state.lock().outcome.take()
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        let mut state = self.job.state.lock();
        let _taken = (state.fault.take(), state.waker.take());
        drop(state);
    }
}
