// SPDX-License-Identifier: GPL-2.0

//! Fast regions: keys that work requests give to lists of memory, and take away again.
//!
//! The list names pieces of another region of the domain, and each access is checked against that
//! as well. So a fast region reaches nothing that its owner could not reach already.

use super::{split, Domain, Region};
use crate::types::{Access, AccessFlag};
use core::ops::Range;
use kernel::{
    prelude::*,
    sync::{new_spinlock_irq, SpinLockIrq},
};
use rrdma_abstractions::alloc::MAY_FAIL;
use rrdma_transport::{Origin, Register};

/// Bytes that are adjacent in the source region.
#[derive(Clone, Copy)]
struct Segment {
    /// The address there of the first.
    address: u64,
    /// The offset here of the first, and of the one after the last.
    start: u64,
    end: u64,
}

/// What a registration has granted.
#[derive(Clone, Copy)]
struct Grant {
    iova: u64,
    access: Access,
}

struct State {
    /// The low byte of its key.
    variant: u8,
    /// Whether it has been registered, and not invalidated since.
    is_valid: bool,
    /// It is also lost when the list changes, which a user may do before the invalidation.
    grant: Option<Grant>,
    /// The key of the region that the segments are of.
    source: u32,
    segments: KVVec<Segment>,
    most_segments: usize,
}

/// How much of a list a fast region has taken.
#[derive(Clone, Copy, Default)]
pub struct Mapped {
    /// The number of elements, from the first.
    pub elements: usize,
    /// Their bytes.
    pub len: u64,
}

/// A fast region, as a provider finds it by its key.
///
/// Its lock is held during each access, so none is under way once it has been invalidated.
#[pin_data]
pub struct FastRegion {
    #[pin]
    state: SpinLockIrq<State>,
}

impl FastRegion {
    pub(crate) fn new(variant: u8, most_segments: usize) -> Result<impl PinInit<Self>> {
        let state = State {
            variant,
            is_valid: false,
            grant: None,
            source: 0,
            segments: KVVec::with_capacity(most_segments, GFP_KERNEL | MAY_FAIL)?,
            most_segments,
        };
        Ok(pin_init!(Self { state <- new_spinlock_irq!(state) }))
    }

    pub(crate) fn map(&self, source: u32, list: impl Iterator<Item = (u64, u32)>) -> Mapped {
        let mut state = self.state.lock();
        (state.grant, state.source) = (None, source);
        state.segments.clear();
        let mut mapped = Mapped::default();
        for (address, len) in list {
            let (start, end) = (mapped.len, mapped.len.saturating_add(len.into()));
            let has_room = state.segments.len() < state.most_segments;
            match state.segments.last_mut() {
                Some(last) if last.address_of(start) == address => last.end = end,
                _ if has_room => {
                    let _ = state.segments.push_within_capacity(Segment {
                        address,
                        start,
                        end,
                    });
                }
                _ => break,
            }
            mapped = Mapped {
                elements: mapped.elements.saturating_add(1),
                len: end,
            };
        }
        mapped
    }

    /// Makes it valid, unless it is that already. Never sleeps.
    pub fn register(&self, register: &Register) -> Option<()> {
        let access = Access::of_fast_region(register.access)?;
        let mut state = self.state.lock();
        (!state.is_valid).then(|| {
            (state.variant, state.is_valid) = (split(register.key).1, true);
            state.grant = Some(Grant {
                iova: register.iova,
                access,
            });
        })
    }

    /// Its owner may do this twice. A peer may do it only to a region that it could use.
    pub(super) fn invalidate(&self, key: u32, origin: Origin) -> Option<()> {
        let mut state = self.state.lock();
        let may = origin == Origin::Local || state.grant?.access.is_remote();
        (may && state.variant == split(key).1)
            .then(|| (state.is_valid, state.grant) = (false, None))
    }

    /// Checks an access. Then calls `access`, which must not sleep, for each piece of it: with the
    /// region that has the piece, the offset there, and which of the `len` bytes those are.
    pub fn access(
        &self,
        domain: &Domain,
        key: u32,
        (iova, len): (u64, u64),
        right: Option<AccessFlag>,
        mut access: impl FnMut(&Region, usize, Range<usize>) -> Option<()>,
    ) -> Option<()> {
        let state = self.state.lock();
        let grant = state.grant.filter(|_| state.variant == split(key).1)?;
        let start = iova.checked_sub(grant.iova)?;
        let end = start.checked_add(len)?;
        if end > state.segments.last()?.end
            || right.is_some_and(|right| !grant.access.contains(right))
        {
            return None;
        }
        let region = domain.region(state.source)?;
        let writes = right.is_some_and(|right| right != AccessFlag::RemoteRead);
        let first = state
            .segments
            .partition_point(|segment| segment.end <= start);
        let segments = state.segments.get(first..)?.iter();
        segments
            .take_while(|segment| segment.start < end)
            .try_for_each(|segment| {
                let (from, to) = (segment.start.max(start), segment.end.min(end));
                let offset = region.locate(
                    segment.address_of(from),
                    to.wrapping_sub(from),
                    writes.then_some(AccessFlag::LocalWrite),
                )?;
                access(
                    &region,
                    offset,
                    from.wrapping_sub(start) as usize..to.wrapping_sub(start) as usize,
                )
            })
    }
}

impl Segment {
    /// The address in the source of the byte at an offset.
    fn address_of(&self, offset: u64) -> u64 {
        self.address.wrapping_add(offset.wrapping_sub(self.start))
    }
}
