// SPDX-License-Identifier: GPL-2.0

//! Work that runs soon, or at a deadline, and never after its owner is gone.

use core::{ops::Deref, ptr::NonNull};
use kernel::{
    container_of,
    cpu::CpuId,
    prelude::*,
    sync::Arc,
    types::Opaque,
    workqueue::{Queue, RawWorkItem},
};
use rrdma_sys as sys;

/// The monotonic clock, in nanoseconds.
#[inline]
pub fn now() -> u64 {
    // SAFETY: Can be called in any context.
    unsafe { sys::ktime_get_ns() }
}

/// The time of day, in nanoseconds since 1970.
pub fn real_time() -> u64 {
    // SAFETY: Can be called in any context.
    unsafe { sys::ktime_get_real_ns() }
}

/// Whether a CPU runs work. That holds for as long as the caller cannot be preempted.
#[inline]
pub fn is_online(cpu: CpuId) -> bool {
    // SAFETY: A `CpuId` is below `nr_cpu_ids`.
    unsafe { sys::cpu_online(cpu.as_u32()) }
}

/// Tells whoever waits for something to look again.
pub trait Wake: Send + Sync {
    /// Called in any context, a hard interrupt included.
    fn wake(&self);
}

/// A workqueue of one's own, so that work which blocks holds up nobody else's. Dropping it sleeps.
///
/// # Invariants
///
/// Owns the workqueue.
pub struct WorkQueue(NonNull<sys::workqueue_struct>);

// SAFETY: A workqueue does its own locking.
unsafe impl Send for WorkQueue {}
// SAFETY: As above.
unsafe impl Sync for WorkQueue {}

impl WorkQueue {
    /// Makes one that runs an item at a time. Its worker shows `name` meanwhile.
    pub fn ordered(name: &CStr) -> Result<Arc<Self>> {
        // SAFETY: `name` is a C string, which is copied and not used as a format.
        let queue = unsafe { sys::alloc_ordered_workqueue(name.as_char_ptr()) };
        Self(NonNull::new(queue).ok_or(ENOMEM)?).share()
    }

    /// Makes one that runs each item on whichever CPU has time for it.
    pub fn unbound(name: &CStr) -> Result<Arc<Self>> {
        // SAFETY: As above.
        let queue = unsafe { sys::alloc_unbound_workqueue(name.as_char_ptr()) };
        Self(NonNull::new(queue).ok_or(ENOMEM)?).share()
    }

    /// Likewise, with a thread in reserve, so that it goes on when none can be made. That is for
    /// work that writeback waits for.
    pub fn for_reclaim(name: &CStr) -> Result<Arc<Self>> {
        // SAFETY: As above.
        let queue = unsafe { sys::alloc_reclaim_workqueue(name.as_char_ptr()) };
        Self(NonNull::new(queue).ok_or(ENOMEM)?).share()
    }

    /// Makes one that runs each item in a softirq of the CPU that it was queued for, and so ahead
    /// of any thread there. Its items must not sleep.
    pub fn softirq(name: &CStr) -> Result<Arc<Self>> {
        // SAFETY: As above.
        let queue = unsafe { sys::alloc_bh_workqueue(name.as_char_ptr()) };
        Self(NonNull::new(queue).ok_or(ENOMEM)?).share()
    }

    /// Queues an item that keeps itself alive. Dropping the queue waits for it.
    pub fn enqueue<W: RawWorkItem<0> + Send + 'static>(&self, item: W) -> W::EnqueueOutput {
        // SAFETY: The workqueue is alive during the call.
        unsafe { Queue::from_raw(self.0.as_ptr()) }.enqueue(item)
    }

    fn share(self) -> Result<Arc<Self>> {
        Ok(Arc::new(self, GFP_KERNEL)?)
    }
}

impl Drop for WorkQueue {
    fn drop(&mut self) {
        // SAFETY: The workqueue is ours. Nothing can queue more, since each `Deferred` holds a
        // reference, and the callee waits for what is left.
        unsafe { sys::destroy_workqueue(self.0.as_ptr()) }
    }
}

/// What a [`Deferred`] does.
pub trait Work: Send + Sync + Sized + 'static {
    /// Runs in the context that its queue gives, and never concurrently with itself.
    fn run(this: &Deferred<Self>);
}

/// A value with a work item and a timer that queues it.
///
/// Neither holds a reference: dropping the value cancels both, and sleeps until a run in progress
/// has ended.
///
/// # Invariants
///
/// `work` and `timer` are initialised with this type's callbacks.
#[pin_data(PinnedDrop)]
pub struct Deferred<T: Work> {
    #[pin]
    value: T,
    #[pin]
    work: Opaque<sys::work_struct>,
    #[pin]
    timer: Opaque<sys::hrtimer>,
    queue: Option<Arc<WorkQueue>>,
}

// SAFETY: Work items and timers can be used from any thread, and `T` is `Send`.
unsafe impl<T: Work> Send for Deferred<T> {}
// SAFETY: Work items and timers do their own locking, and `T` is `Sync`.
unsafe impl<T: Work> Sync for Deferred<T> {}

impl<T: Work> Deferred<T> {
    /// Wraps a value, whose work runs on `queue` or else in a thread on any CPU. Nothing is
    /// scheduled yet.
    pub fn new(
        value: impl PinInit<T, Error>,
        queue: Option<Arc<WorkQueue>>,
        class: WorkClass,
    ) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            value <- value,
            queue,
            // SAFETY: `slot` is pinned memory for a work item; the name and key are static.
            work <- Opaque::ffi_init(|slot| unsafe {
                let (name, key) = (class.0.as_char_ptr(), class.1.as_ptr());
                sys::init_work_with_key(slot, Some(Self::run), false, name, key)
            }),
            // SAFETY: `slot` is pinned memory for a timer.
            timer <- Opaque::ffi_init(|slot| unsafe {
                sys::hrtimer_setup(slot, Some(Self::expire), CLOCK, ABSOLUTE)
            }),
        })
    }

    #[inline]
    fn queue(&self) -> *mut sys::workqueue_struct {
        // SAFETY: The system's queue is set at boot, and never again.
        (self.queue.as_ref()).map_or(unsafe { sys::system_dfl_wq }, |queue| queue.0.as_ptr())
    }

    /// Runs the work soon. Callable from any context.
    #[inline]
    pub fn schedule(&self) {
        // SAFETY: The work item is initialised and pinned, and `drop` cancels it.
        unsafe { sys::queue_work(self.queue(), self.work.get()) };
    }

    /// Likewise, on the given CPU if its queue is a [`WorkQueue::softirq`] and it is not queued yet.
    #[inline]
    pub fn schedule_on(&self, cpu: CpuId) {
        if !is_online(cpu) {
            return self.schedule();
        }
        // SAFETY: As in `schedule`, and a CPU that has been online has its worker pools.
        unsafe { sys::queue_work_on(cpu.into(), self.queue(), self.work.get()) };
    }

    /// Runs the work when [`now`] reaches `deadline`, in place of any earlier deadline.
    #[inline]
    pub fn schedule_at(&self, deadline: u64) {
        let deadline = deadline.try_into().unwrap_or(i64::MAX);
        // SAFETY: The timer is initialised and pinned, and `drop` cancels it.
        unsafe { sys::hrtimer_start(self.timer.get(), deadline, ABSOLUTE) }
    }

    /// Withdraws the deadline. If that has come already, the work may still run.
    #[inline]
    pub fn cancel_deadline(&self) {
        // SAFETY: The timer is initialised. This waits for no callback, so suits any context.
        unsafe { sys::hrtimer_try_to_cancel(self.timer.get()) };
    }

    /// # Safety
    ///
    /// `work` must be the field of a live `Self`.
    unsafe extern "C" fn run(work: *mut sys::work_struct) {
        // SAFETY: By the caller's guarantee; `drop` waits for this callback.
        T::run(unsafe { &*container_of!(Opaque::cast_from(work), Self, work) })
    }

    /// # Safety
    ///
    /// `timer` must be the field of a live `Self`.
    unsafe extern "C" fn expire(timer: *mut sys::hrtimer) -> sys::hrtimer_restart {
        // SAFETY: By the caller's guarantee; `drop` waits for this callback.
        unsafe { &*container_of!(Opaque::cast_from(timer), Self, timer) }.schedule();
        sys::hrtimer_restart::HRTIMER_NORESTART
    }
}

const CLOCK: sys::clockid_t = sys::CLOCK_MONOTONIC as sys::clockid_t;
const ABSOLUTE: sys::hrtimer_mode = sys::hrtimer_mode_HRTIMER_MODE_ABS;

/// The lockdep class of a work item. [`new_deferred!`] makes one.
///
/// [`new_deferred!`]: crate::new_deferred
pub struct WorkClass(
    pub &'static CStr,
    pub Pin<&'static kernel::sync::LockClassKey>,
);

/// Creates a [`Deferred`] initialiser with a lockdep class of its own.
#[macro_export]
macro_rules! new_deferred {
    ($value:expr) => {
        $crate::new_deferred!($value, None)
    };
    ($value:expr, $queue:expr) => {
        $crate::deferred::Deferred::new(
            $value,
            $queue,
            $crate::deferred::WorkClass($crate::lock_name!(), ::kernel::static_lock_class!()),
        )
    };
}

impl<T: Work> Deref for Deferred<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

#[pinned_drop]
impl<T: Work> PinnedDrop for Deferred<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: Both are initialised. The work goes first: once it is disabled the timer cannot
        // queue it, and once it has ended nothing can start the timer.
        unsafe {
            sys::disable_work_sync(self.work.get());
            sys::hrtimer_cancel(self.timer.get());
        }
    }
}
