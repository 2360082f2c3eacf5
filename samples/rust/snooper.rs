// SPDX-License-Identifier: GPL-2.0

//! A MAD snooper: it counts the MADs on every port that exists when it is loaded, and reports when
//! it is unloaded. It also logs each port's first MAD, with a snooper that then removes itself.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        new_spinlock, Arc, SpinLock,
    },
};
use rrdma_core::{
    device::{Device, DeviceName},
    mad::{Direction, Directions, Qp, Snoop, Snooped, Snooper},
};
use rrdma_wire::mad::Header;

module! {
    type: Sample,
    name: "rrdma_sample_snooper",
    authors: ["The rrdma developers"],
    description: "A MAD snooper on the public API of rrdma",
    license: "GPL",
    params: {
        snoopers: u32 {
            default: 1,
            description: "How many counting snoopers each QP gets",
        },
    },
}

/// Which queue pair a snooper is on.
#[derive(Clone)]
struct Place {
    device: DeviceName,
    port: u8,
    qp: Qp,
}

impl kernel::fmt::Display for Place {
    fn fmt(&self, f: &mut kernel::fmt::Formatter<'_>) -> kernel::fmt::Result {
        let qp = if self.qp == Qp::Smi { "smi" } else { "gsi" };
        write!(f, "{}/{} {qp}", self.device.as_str(), self.port)
    }
}

struct Counter {
    place: Place,
    sent: Atomic<u64>,
    received: Atomic<u64>,
}

impl Snooper for Counter {
    fn snoop(&self, mad: &Snooped<'_>) {
        match mad.record.direction {
            Direction::Send => self.sent.add(1, Relaxed),
            Direction::Receive => self.received.add(1, Relaxed),
        }
    }
}

/// Runs when its registration is dropped, after which no call can change the counts.
impl Drop for Counter {
    fn drop(&mut self) {
        let (sent, received) = (self.sent.load(Relaxed), self.received.load(Relaxed));
        pr_info!("{}: {sent} sent, {received} received\n", self.place);
    }
}

#[pin_data]
struct First {
    place: Place,
    #[pin]
    registration: SpinLock<Option<Snoop>>,
}

impl First {
    fn stop(&self) {
        // Taken out first: dropping it waits for a call, which may be waiting for this lock.
        let registration = self.registration.lock().take();
        drop(registration);
    }
}

impl Snooper for First {
    fn snoop(&self, snooped: &Snooped<'_>) {
        // A received MAD has not been checked.
        if let Ok(Header { class, attr_id, .. }) = Header::parse(snooped.mad) {
            pr_info!(
                "{}: first MAD: class {:#04x}, attribute {attr_id:#06x}\n",
                self.place,
                class.0
            );
            self.stop();
        }
    }
}

#[derive(Default)]
struct Sample {
    counters: KVec<Snoop>,
    firsts: KVec<Arc<First>>,
}

impl Sample {
    fn watch(&mut self, device: &Device, port: u8, qp: Qp) -> Result {
        let place = Place {
            device: device.name(),
            port,
            qp,
        };
        let both: Directions = Direction::Send | Direction::Receive;
        for _ in 0..module_parameters::snoopers.value() {
            let (sent, received) = (Atomic::new(0), Atomic::new(0));
            let counter = Arc::new(
                Counter {
                    place: place.clone(),
                    sent,
                    received,
                },
                GFP_KERNEL,
            )?;
            self.counters
                .push(Snoop::new(device, port, qp, both, counter)?, GFP_KERNEL)?;
        }

        let first = Arc::pin_init(
            pin_init!(First { place, registration <- new_spinlock!(None) }),
            GFP_KERNEL,
        )?;
        self.firsts.push(first.clone(), GFP_KERNEL)?;
        let registration = Snoop::new(device, port, qp, both, first.clone())?;
        *first.registration.lock() = Some(registration);
        Ok(())
    }
}

impl kernel::Module for Sample {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let mut this = Self::default();
        for device in Device::all()? {
            for port in device.ports() {
                this.watch(&device, port.number(), Qp::Smi)?;
                this.watch(&device, port.number(), Qp::Gsi)?;
            }
        }
        Ok(this)
    }
}

/// A snooper that holds its own registration keeps itself alive until it is stopped.
impl Drop for Sample {
    fn drop(&mut self) {
        self.firsts.iter().for_each(|first| first.stop());
    }
}
