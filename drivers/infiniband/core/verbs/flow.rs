// SPDX-License-Identifier: GPL-2.0

//! Flows: the packets of one queue pair that match a filter. They count, and steer nothing.
//!
//! A provider keeps just two totals for each flow. [`CounterSet`](super::CounterSet)s work their
//! values out from those when they are read, so a packet costs the same however many there are.

use crate::{
    device::Device,
    restrack::QpRecord,
    types::{Filter, IdEntry, Traffic, UseRef},
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};

enum Progress {
    Counting(UseRef<QpRecord>),
    Ended(Traffic),
}

/// What a flow has counted. It outlives the flow, and then holds nothing else.
#[pin_data]
pub(super) struct Meter {
    id: u32,
    #[pin]
    progress: Mutex<Progress>,
}

impl Meter {
    /// Zero if the device has gone, when nobody can ask any more.
    pub(super) fn read(&self) -> Traffic {
        match &*self.progress.lock() {
            Progress::Counting(qp) => qp
                .queues()
                .map_or_else(|_| Traffic::default(), |queues| queues.read_flow(self.id)),
            Progress::Ended(total) => *total,
        }
    }

    /// The last word, once the flow has been destroyed.
    pub(super) fn total(&self) -> Option<Traffic> {
        match &*self.progress.lock() {
            Progress::Counting(_) => None,
            Progress::Ended(total) => Some(*total),
        }
    }
}

/// A flow. Its queue pair is in use for as long as it lives.
pub(crate) struct Flow {
    pub(super) meter: Arc<Meter>,
    _entry: IdEntry<()>,
}

impl Flow {
    pub(crate) fn new(device: &Device, qp: UseRef<QpRecord>, filter: &Filter) -> Result<Self> {
        let entry = device.restrack.flows.insert(())?;
        let (id, record) = (entry.id(), Arc::clone(&qp));
        let meter = pin_init!(Meter { id, progress <- new_mutex!(Progress::Counting(qp)) });
        let meter = Arc::pin_init(meter, GFP_KERNEL_ACCOUNT)?;
        record.queues()?.add_flow(id, filter)?;
        Ok(Self {
            meter,
            _entry: entry,
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.meter.id
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        let mut progress = self.meter.progress.lock();
        if let Progress::Counting(qp) = &*progress {
            let total = qp.queues().map(|queues| queues.remove_flow(self.id()));
            *progress = Progress::Ended(total.unwrap_or_default());
        }
    }
}
