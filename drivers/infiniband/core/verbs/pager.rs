// SPDX-License-Identifier: GPL-2.0

//! The threads that bring in pages of on-demand regions, and write persistent ones back.
//!
//! A page fault takes as long as the process's file system or userfaultfd likes, which may be for
//! ever. So it runs in a thread that borrows nothing of a device or a provider, and that nobody
//! waits for.

use super::page_work::{PageRequest, PageWork};
use crate::keys::{Domain, Region};
use core::ops::Range;
use kernel::{
    prelude::*,
    rbtree::RBTree,
    sync::{new_mutex, Arc, Mutex},
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rrdma_abstractions::{
    deferred::{Wake, WorkQueue},
    new_spinlock_bh,
    process::{ModuleRef, UserId},
    sync::{Publication, Published, SpinLockBh},
};

/// How many threads one user can keep waiting. The workqueue has 2,048 for all of them.
const THREADS_PER_USER: u32 = 128;

/// With this many of a user's jobs waiting for a thread, further advice is let go.
const ADVICE_BACKLOG: usize = 1024;

static FAULTS: Published<Faults> = Published::new();

struct State {
    /// What no thread has taken on yet.
    fault: Option<(UserId, PageWork)>,
    outcome: Option<Result>,
    /// The user who has passed it the thread of a fault that has ended.
    admitted: Option<UserId>,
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
    fn new(fault: Option<(UserId, PageWork)>, waker: Option<Arc<dyn Wake>>) -> Result<Arc<Self>> {
        let job = pin_init!(Self {
            work <- new_work!(),
            state <- new_spinlock_bh!(State { fault, outcome: None, admitted: None, waker }),
        });
        Arc::pin_init(job, GFP_KERNEL_ACCOUNT)
    }

    fn finish(&self, outcome: Result) {
        let mut state = self.state.lock();
        state.outcome = Some(outcome);
        if let Some(waker) = &state.waker {
            waker.wake();
        }
    }

    fn serve(&self) {
        let fault = self.state.lock().fault.take();
        if let Some((_, work)) = fault {
            self.finish(work.run());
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
    #[pin]
    users: Mutex<RBTree<UserId, User>>,
}

impl Faults {
    pub(crate) fn publish() -> Result<Publication<Self>> {
        let faults = try_pin_init!(Self {
            threads: WorkQueue::unbound(c"rrdma_fault")?,
            users <- new_mutex!(RBTree::new()),
        });
        FAULTS.publish(Arc::pin_init(faults, GFP_KERNEL)?)
    }

    /// Has work done for `user`, which nobody hears the outcome of.
    pub(super) fn detach(user: UserId, work: PageWork) -> Result {
        let faults = FAULTS.get().ok_or(ENODEV)?;
        let _is_queued = faults.threads.enqueue(Job::new(Some((user, work)), None)?);
        Ok(())
    }

    fn serve(&self, job: &Arc<Job>) {
        let mut state = job.state.lock();
        let owner = state.fault.as_ref().map(|(user, _)| *user);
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
            // With no room to wait in, the access is just tried again.
            Err(_) => {
                let _unserved = job.state.lock().fault.take();
                job.finish(Err(EAGAIN));
            }
        }
    }

    /// Returns whether the job may go ahead. If not, it is queued again when it may.
    fn admit(&self, id: UserId, job: &Arc<Job>) -> Result<bool> {
        let mut users = self.users.lock();
        if users.get(&id).is_none() {
            users.try_create_and_insert(id, User::default(), GFP_KERNEL)?;
        }
        let user = users.get_mut(&id).ok_or(ENOMEM)?;
        if user.threads == THREADS_PER_USER {
            if user.waiting.len() >= ADVICE_BACKLOG && job.state.lock().waker.is_none() {
                return Err(ENOMEM);
            }
            user.waiting.retain(|job| job.state.lock().fault.is_some());
            user.waiting.push(job.clone(), GFP_KERNEL)?;
            return Ok(false);
        }
        user.threads = user.threads.saturating_add(1);
        Ok(true)
    }

    fn pass_on(&self, id: UserId) {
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
        Ok(Self {
            job: Job::new(None, Some(waker))?,
            threads: FAULTS.get().ok_or(ENODEV)?.threads.clone(),
        })
    }

    /// Starts a fault, once the outcome of the last has been taken. Never sleeps.
    pub fn start(&self, domain: &Domain, request: PageRequest) {
        self.begin(domain, request.key, |region| {
            Some(PageWork::Fault(
                region.layout.memory.on_demand()?.clone(),
                request,
            ))
        });
    }

    /// Likewise starts to write some bytes of a region back to persistent memory.
    pub fn write_back(&self, domain: &Domain, key: u32, bytes: Range<usize>) {
        self.begin(domain, key, |region| {
            Some(PageWork::WriteBack(region.layout.memory.clone(), bytes))
        });
    }

    fn begin(&self, domain: &Domain, key: u32, work: impl FnOnce(&Region) -> Option<PageWork>) {
        let Some(process) = domain.owner.process() else {
            return self.job.finish(Err(EFAULT));
        };
        // The guard keeps work that is dropped here from being the last to hold the memory.
        let region = domain.region(key);
        let Some(work) = region.as_deref().and_then(work) else {
            // The region has gone or changed, which the next try will find.
            return self.job.finish(Err(EAGAIN));
        };
        self.job
            .state
            .lock()
            .fault
            .get_or_insert((process.user(), work));
        let _is_queued = self.threads.enqueue(self.job.clone());
    }

    /// Takes the outcome of the work, if it has ended. `EAGAIN` if it was not done, and any other error
    /// if the pages' owner could not access them. Pages that have come in can go again at any moment.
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
