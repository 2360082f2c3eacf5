// SPDX-License-Identifier: GPL-2.0

//! What a [`Pager`](super::Pager)'s thread does to a region's pages. Any of it can take for ever.

use crate::keys::{Backing, Domain};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    mm::OnDemandMemory,
    process::{cond_resched, is_killed},
};

/// How many bytes are written back at a time.
const WRITE_BACK_STEP: usize = 64 << 10;

/// How many are prefetched between two looks at whether their region still exists.
const PREFETCH_STEP: usize = 2 << 20;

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

/// What `ibv_advise_mr` can ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prefetch {
    ForReading,
    ForWriting,
    /// Only what needs no page fault.
    Resident,
}

/// Advice that has been checked. It holds no region up, and ends with the one that it is about.
pub(super) struct Prefetches {
    pub(super) kind: Prefetch,
    pub(super) pd: Arc<Domain>,
    /// Keys, each with some offsets of its region.
    pub(super) ranges: KVVec<(u32, Range<usize>)>,
}

impl Prefetches {
    /// If a range fails, gives its index too.
    pub(super) fn run(&self) -> Result<(), (usize, Error)> {
        for (index, (key, bytes)) in self.ranges.iter().enumerate() {
            for (start, len) in steps(bytes, PREFETCH_STEP) {
                self.step(*key, start, len)
                    .map_err(|error| (index, error))?;
            }
        }
        Ok(())
    }

    fn step(&self, key: u32, start: usize, len: usize) -> Result {
        let memory =
            (self.pd.region(key)).and_then(|region| region.layout.memory.on_demand().cloned());
        let memory = memory.filter(|_| !is_killed()).ok_or(EFAULT)?;
        match self.kind {
            Prefetch::Resident => memory.take_resident(start, len),
            kind => memory.fault_in(start, len, kind == Prefetch::ForWriting),
        }
    }
}

/// Cuts a range into starts and lengths.
fn steps(bytes: &Range<usize>, step: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
    (bytes.clone().step_by(step))
        .map(move |start| (start, bytes.end.saturating_sub(start).min(step)))
}

pub(super) enum PageWork {
    Fault(Arc<OnDemandMemory>, PageRequest),
    Prefetch(Prefetches),
    WriteBack(Backing, Range<usize>),
}

impl PageWork {
    pub(super) fn run(self) -> Result {
        match self {
            Self::Fault(
                memory,
                PageRequest {
                    bytes,
                    read_ahead,
                    writes,
                    ..
                },
            ) => {
                memory.fault_in(bytes.start, bytes.len(), writes)?;
                let _ahead =
                    memory.fault_in(bytes.end, read_ahead.saturating_sub(bytes.end), writes);
            }
            Self::Prefetch(list) => list.run().map_err(|(_, error)| error)?,
            Self::WriteBack(Backing::OnDemand(memory), bytes) => {
                memory.write_back(bytes.start, bytes.len())?
            }
            Self::WriteBack(memory, bytes) => {
                for (start, len) in steps(&bytes, WRITE_BACK_STEP) {
                    memory.pages().write_back(start, len)?;
                    cond_resched();
                }
            }
        }
        Ok(())
    }
}
