// SPDX-License-Identifier: GPL-2.0

//! The MAD layer's thread, which makes every call of a snooper or a handler, on every port.
//!
//! A callback may use the MAD layer, so whatever would wait for a callback must know whether it is
//! inside one. That is told by the thread. A stale read of a thread's number cannot mislead: a
//! thread writes only its own number, and always sees its own later write.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, Arc, Mutex,
    },
};
use rrdma_abstractions::{
    deferred::WorkQueue,
    module::{UnloadBarrier, UnloadNotifier},
    new_spinlock_bh,
    process::current_thread,
    sync::SpinLockBh,
};

const NOBODY: usize = 0;

pub(super) struct Thread {
    pub(super) queue: Arc<WorkQueue>,
    pub(super) callbacks: Arc<Callbacks>,
    _unloading: UnloadNotifier<Callbacks>,
}

impl Thread {
    pub(super) fn new() -> Result<Self> {
        let callbacks = pin_init!(Callbacks {
            running <- new_mutex!(()),
            runner: Atomic::new(NOBODY),
            snooping: Atomic::new(NOBODY),
            postponed <- new_spinlock_bh!(None),
        });
        let callbacks = Arc::pin_init(callbacks, GFP_KERNEL)?;
        Ok(Self {
            queue: WorkQueue::ordered(c"rrdma_mad")?,
            _unloading: UnloadNotifier::new(callbacks.clone())?,
            callbacks,
        })
    }
}

/// Who is running clients' code. Dropping it never sleeps.
#[pin_data]
pub(super) struct Callbacks {
    /// Held across every callback.
    #[pin]
    running: Mutex<()>,
    /// The thread that holds `running`.
    runner: Atomic<usize>,
    /// The thread that is inside a snooper.
    snooping: Atomic<usize>,
    #[pin]
    postponed: SpinLockBh<Option<KBox<Postponed>>>,
}

/// A link in the list of what snoopers have dropped. It is allocated beforehand.
#[derive(Default)]
struct Postponed {
    registration: Option<Arc<dyn Send + Sync>>,
    next: Option<KBox<Self>>,
}

/// The memory for one [`Callbacks::drop_later`].
pub(super) struct DropReservation(Option<KBox<Postponed>>);

impl DropReservation {
    pub(super) fn new() -> Result<Self> {
        let link = KBox::new(Postponed::default(), GFP_KERNEL_ACCOUNT)?;
        Ok(Self(Some(link)))
    }
}

impl Callbacks {
    /// Runs `work` while no other thread is in a callback. A callback may call this too.
    pub(super) fn exclusively(&self, work: impl FnOnce()) {
        if self.runner.load(Relaxed) == current_thread() {
            return work();
        }
        let _running = self.running.lock();
        self.runner.store(current_thread(), Relaxed);
        work();
        self.runner.store(NOBODY, Relaxed);
    }

    /// Waits for any callback that another thread is in.
    pub(super) fn wait(&self) {
        self.exclusively(|| ());
    }

    /// Marks a call of a snooper. Softirqs must be off, or one could pass for the snooper.
    #[inline]
    pub(super) fn snooping(&self, call: impl FnOnce()) {
        self.snooping.store(current_thread(), Relaxed);
        call();
        self.snooping.store(NOBODY, Relaxed);
    }

    /// Whether the caller is a snooper, and so holds its QP's lock and a spinlock.
    #[inline]
    pub(super) fn is_in_snooper(&self) -> bool {
        self.snooping.load(Relaxed) == current_thread()
    }

    /// Refuses a snooper what would have to sleep.
    #[inline]
    pub(super) fn check_may_sleep(&self) -> Result {
        match self.is_in_snooper() {
            true => Err(EDEADLK),
            false => Ok(()),
        }
    }

    /// Keeps a registration that a snooper has dropped, until [`Callbacks::drop_postponed`].
    pub(super) fn drop_later(&self, room: &mut DropReservation, it: Arc<dyn Send + Sync>) {
        if let Some(mut link) = room.0.take() {
            let mut first = self.postponed.lock();
            (link.registration, link.next) = (Some(it), first.take());
            *first = Some(link);
        }
    }

    /// Runs clients' destructors, so no lock may be held but that of [`Callbacks::exclusively`].
    pub(super) fn drop_postponed(&self) {
        let mut next = self.postponed.lock().take();
        while let Some(mut link) = next {
            next = link.next.take();
        }
    }
}

/// A callback that drops its own registration leaves its module's exit function nothing to wait
/// for. The rest of that call, and the destructor, must still be over before their code is freed.
impl UnloadBarrier for Callbacks {
    fn wait_for_callbacks(&self) {
        self.wait();
    }
}
