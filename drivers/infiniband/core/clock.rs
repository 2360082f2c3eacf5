// SPDX-License-Identifier: GPL-2.0

//! The clock that a device stamps completions with.
//!
//! It is the provider's: the core knows only its [`Period`], and sees a count that never wraps.

pub use rrdma_clock::Period;

use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, Arc, SpinLockIrq},
};
use rrdma_abstractions::{
    deferred::{now, real_time, Deferred, Work},
    new_deferred,
};
use rrdma_clock::Widener;

/// A device's clock. Its methods must not sleep.
pub trait Clock: Send + Sync + 'static {
    /// The exact length of a tick.
    fn period(&self) -> Period;

    /// The time. It never decreases.
    fn ticks(&self) -> u64;

    /// The time, and the time of day.
    #[inline]
    fn stamp(&self) -> Timestamp {
        Timestamp {
            ticks: self.ticks(),
            wall_ns: real_time(),
        }
    }
}

/// A moment, by two clocks.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Timestamp {
    /// By the device's.
    pub ticks: u64,
    /// By `CLOCK_REALTIME`, in nanoseconds since 1970.
    pub wall_ns: u64,
}

/// `CLOCK_MONOTONIC`, for a device that has no clock of its own.
pub struct SystemClock;

impl Clock for SystemClock {
    fn period(&self) -> Period {
        Period::NANOSECOND
    }

    #[inline]
    fn ticks(&self) -> u64 {
        now()
    }
}

/// A counter that wraps.
pub trait NarrowCounter: Send + Sync + 'static {
    /// How many bits it has.
    fn bits(&self) -> u32;

    /// The exact length of a tick.
    fn period(&self) -> Period;

    /// Reads it. Must not sleep.
    fn read(&self) -> u64;
}

#[pin_data]
struct Watched {
    counter: KBox<dyn NarrowCounter>,
    #[pin]
    widener: SpinLockIrq<Widener>,
}

impl Watched {
    /// Returns the time, and when to look again.
    fn read(&self) -> (u64, u64) {
        let mut widener = self.widener.lock();
        let now = now();
        (widener.widen(self.counter.read(), now), widener.deadline())
    }
}

impl Work for Watched {
    fn run(this: &Deferred<Self>) {
        this.schedule_at(this.read().1);
    }
}

/// The [`Clock`] that a [`NarrowCounter`] makes. Dropping it sleeps.
#[pin_data]
pub struct WideClock {
    #[pin]
    watched: Deferred<Watched>,
}

impl WideClock {
    /// Starts to count the wraps. `EINVAL` unless the counter has 1 to 64 bits.
    pub fn new(counter: KBox<dyn NarrowCounter>) -> Result<Arc<Self>> {
        let widener = Widener::new(counter.period(), counter.bits(), counter.read(), now());
        let widener = widener.ok_or(EINVAL)?;
        let watched = try_pin_init!(Watched { counter, widener <- new_spinlock_irq!(widener) });
        let this = try_pin_init!(Self { watched <- new_deferred!(watched) });
        let this = Arc::pin_init(this, GFP_KERNEL)?;
        this.watched.schedule();
        Ok(this)
    }
}

impl Clock for WideClock {
    fn period(&self) -> Period {
        self.watched.counter.period()
    }

    fn ticks(&self) -> u64 {
        self.watched.read().0
    }
}
