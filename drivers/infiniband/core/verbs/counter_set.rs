// SPDX-License-Identifier: GPL-2.0

//! Counter sets: numbered values, to which sampling points add what flows have counted.
//!
//! A point is either attached to one flow, or *static*: it then samples each flow that is made
//! with the set. What a flow has counted stays in the set after the flow has gone.

use super::flow::{Flow, Meter};
use crate::{
    device::Device,
    types::{IdEntry, Traffic},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{process::cond_resched, uapi};

const INDICES: usize = uapi::RRDMA_COUNTERS_INDICES as usize;
const MAX_POINTS: usize = uapi::RRDMA_COUNTERS_MAX_POINTS as usize;

/// What a point samples.
#[derive(Clone, Copy)]
pub(crate) enum Quantity {
    Packets,
    Bytes,
}

/// What to sample, and which value to add it to.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub(crate) quantity: Quantity,
    pub(crate) index: usize,
}

impl Point {
    fn sample(self, traffic: Traffic) -> u64 {
        match self.quantity {
            Quantity::Packets => traffic.packets,
            Quantity::Bytes => traffic.bytes,
        }
    }

    fn add(self, values: &mut [u64], amount: u64) {
        if let Some(value) = values.get_mut(self.index) {
            *value = value.wrapping_add(amount);
        }
    }
}

/// A point on one flow.
struct Attached {
    point: Point,
    meter: Arc<Meter>,
    /// What the flow had counted before the point came.
    start: u64,
}

impl Attached {
    fn add(&self, values: &mut [u64], traffic: Traffic) {
        let amount = self.point.sample(traffic).wrapping_sub(self.start);
        self.point.add(values, amount);
    }
}

fn add_all(points: &[Point], values: &mut [u64], traffic: Traffic) {
    for point in points {
        point.add(values, point.sample(traffic));
    }
}

pub(crate) struct CounterSet {
    /// These cannot change while there is a flow that they sample.
    statics: KVVec<Point>,
    /// The flows that were made with the set.
    meters: KVVec<Arc<Meter>>,
    attached: KVVec<Attached>,
    /// What flows that are gone have left, for every index that has had a point.
    settled: KVVec<u64>,
    entry: IdEntry<()>,
}

impl CounterSet {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            statics: KVVec::new(),
            meters: KVVec::new(),
            attached: KVVec::new(),
            settled: KVVec::new(),
            entry: device.restrack.counter_sets.insert(())?,
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.entry.id()
    }

    /// Forgets the flows that have been destroyed, and keeps what they counted.
    fn settle(&mut self) {
        let (settled, mut ended) = (&mut self.settled, Traffic::default());
        self.meters
            .retain(|meter| meter.total().map(|total| ended.add(total)).is_none());
        add_all(&self.statics, settled, ended);
        self.attached.retain(|attached| {
            let total = attached.meter.total();
            total.map(|total| attached.add(settled, total)).is_none()
        });
    }

    /// Whether any flow adds to it.
    pub(crate) fn is_bound(&mut self) -> bool {
        self.settle();
        !self.meters.is_empty() || !self.attached.is_empty()
    }

    /// Has the static points sample a new flow.
    pub(crate) fn bind(&mut self, flow: &Flow) -> Result {
        if self.meters.len() == self.meters.capacity() {
            self.settle();
        }
        Ok(self.meters.push(flow.meter.clone(), GFP_KERNEL_ACCOUNT)?)
    }

    /// Adds a point that samples `flow` from now on, or else a static one. Changes no value if it
    /// fails.
    pub(crate) fn attach(&mut self, point: Point, flow: Option<&Flow>) -> Result {
        if point.index >= INDICES {
            return Err(EINVAL);
        }
        if self.is_bound() && flow.is_none() {
            return Err(EBUSY);
        }
        if self.statics.len().saturating_add(self.attached.len()) >= MAX_POINTS {
            return Err(ENOMEM);
        }
        let len = self.settled.len().max(point.index.saturating_add(1));
        self.settled.resize(len, 0, GFP_KERNEL_ACCOUNT)?;
        let Some(Flow { meter, .. }) = flow else {
            return Ok(self.statics.push(point, GFP_KERNEL_ACCOUNT)?);
        };
        let attached = Attached {
            point,
            start: point.sample(meter.read()),
            meter: meter.clone(),
        };
        Ok(self.attached.push(attached, GFP_KERNEL_ACCOUNT)?)
    }

    /// The values, up to the last that has had a point.
    pub(crate) fn read(&self) -> Result<KVVec<u64>> {
        let mut values = KVVec::new();
        values.extend_from_slice(&self.settled, GFP_KERNEL_ACCOUNT)?;
        let mut traffic = Traffic::default();
        for meter in &self.meters {
            traffic.add(meter.read());
            cond_resched();
        }
        add_all(&self.statics, &mut values, traffic);
        // Neighbours on one flow share a reading, so its packets and bytes belong together.
        for run in (self.attached).chunk_by(|one, next| Arc::ptr_eq(&one.meter, &next.meter)) {
            let mut reading = None;
            for attached in run {
                let traffic = *reading.get_or_insert_with(|| attached.meter.read());
                attached.add(&mut values, traffic);
            }
        }
        Ok(values)
    }
}
