// SPDX-License-Identifier: GPL-2.0

//! What a [`Pager`](super::Pager)'s thread does to a region's pages. Any of it can take for ever.

use crate::keys::Backing;
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{mm::OnDemandMemory, process::cond_resched};

/// How many bytes are written back at a time.
const WRITE_BACK_STEP: usize = 64 << 10;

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

impl Prefetch {
    pub(super) fn run(self, memory: &OnDemandMemory, bytes: &Range<usize>) -> Result {
        match self {
            Self::Resident => memory.take_resident(bytes.start, bytes.len()),
            _ => memory.fault_in(bytes.start, bytes.len(), self == Self::ForWriting),
        }
    }
}

pub(super) enum PageWork {
    Fault(Arc<OnDemandMemory>, PageRequest),
    Prefetch(Prefetch, KVVec<(Arc<OnDemandMemory>, Range<usize>)>),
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
            Self::Prefetch(kind, ranges) => {
                for (memory, bytes) in &ranges {
                    let _only_advice = kind.run(memory, bytes);
                }
            }
            Self::WriteBack(memory, bytes) => {
                for start in bytes.clone().step_by(WRITE_BACK_STEP) {
                    write_back(
                        &memory,
                        start,
                        bytes.end.saturating_sub(start).min(WRITE_BACK_STEP),
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// A page that is absent now may have been written before it went, so it is brought in again.
fn write_back(memory: &Backing, start: usize, len: usize) -> Result {
    loop {
        cond_resched();
        let outcome = memory.pages().write_back(start, len);
        match memory.on_demand() {
            Some(memory) if outcome == Err(EAGAIN) => memory.fault_in(start, len, false)?,
            _ => return outcome,
        }
    }
}
