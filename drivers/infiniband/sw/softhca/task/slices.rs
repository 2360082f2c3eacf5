// SPDX-License-Identifier: GPL-2.0

//! Putting the slices of a large segment together.
//!
//! They must arrive in order, with no other packet between them. Those that arrive in the same
//! batch as the last are not copied.

use super::{chain::Chain, input::Input};
use crate::{
    counters::Counter,
    link_layer::{Header, LinkLayer},
    out_of_order::Bounded,
};
use core::iter::{self, Peekable};
use rrdma_wire::{Psn, SegmentForm, Slice, MAX_SLICES};

/// The slices that have come in earlier batches.
pub(super) struct Reassembly<H> {
    /// That of a marked one, if there is any.
    header: H,
    psn: Psn,
    /// There is a place for each slice of the segment.
    bodies: Bounded<Option<Bounded<u8>>>,
    received: usize,
}

impl<L: LinkLayer> Input<'_, '_, L> {
    /// Takes a slice from the peer, and those that follow it in its segment.
    #[inline(never)]
    pub(super) fn slices<'p>(
        &mut self,
        header: &L::Header,
        first: Slice<'p>,
        later: &mut Peekable<impl Iterator<Item = &'p [u8]>>,
    ) {
        let (mut bodies, mut end) = ([&[][..]; MAX_SLICES], first.index);
        let mut next = Some(first);
        while let Some((slice, place)) = next.zip(bodies.get_mut(end)) {
            (*place, end) = (slice.body, end.wrapping_add(1));
            next = (later.peek().and_then(|bytes| Slice::parse(bytes)))
                .filter(|it| (it.psn, it.count, it.index) == (first.psn, first.count, end))
                .inspect(|_| _ = later.next());
        }
        let arrived = end.wrapping_sub(first.index);
        self.run.statistics.add(Counter::ReceivedSlices, arrived);
        if let Err(why) = self.reassemble(header, &first, bodies, end) {
            self.run.statistics.add(why, arrived);
        }
    }

    /// `bodies` has those from `first` up to `end`.
    fn reassemble(
        &mut self,
        header: &L::Header,
        first: &Slice<'_>,
        bodies: [&[u8]; MAX_SLICES],
        end: usize,
    ) -> Result<(), Counter> {
        self.segment_mtu(SegmentForm::Sliced)?;
        let earlier = self.reassembly.take_if(|it| {
            (it.psn, it.bodies.len(), it.received) == (first.psn, first.count, first.index)
        });
        self.abandon_slices();
        if earlier.is_none() && first.index != 0 {
            return Err(Counter::StraySlices);
        }
        let header = *(earlier.as_ref().map(|it| &it.header))
            .filter(|it| it.is_marked())
            .unwrap_or(header);

        if end < first.count {
            let copies = earlier.map(|it| it.bodies);
            let mut copies =
                (copies.or_else(|| Bounded::of_defaults(first.count))).ok_or(Counter::NoBuffer)?;
            for (copy, body) in iter::zip(&mut *copies, bodies).take(end).skip(first.index) {
                *copy = Some(Bounded::copy_of(body).ok_or(Counter::NoBuffer)?);
            }
            *self.reassembly = Some(Reassembly {
                header,
                psn: first.psn,
                bodies: copies,
                received: end,
            });
            return Ok(());
        }

        let mut bodies = bodies;
        let copies = earlier.iter().flat_map(|it| it.bodies.iter().flatten());
        iter::zip(&mut bodies, copies).for_each(|(body, copy)| *body = copy);
        let [start, ..] = &mut bodies;
        let (head, payload) = start.split_first_chunk().ok_or(Counter::Malformed)?;
        *start = payload;
        self.sliced_segment(
            &header,
            head,
            &Chain::new(bodies.get(..end).unwrap_or_default()),
        )
    }

    /// Drops the slices of a segment that will not be completed.
    #[inline]
    pub(super) fn abandon_slices(&mut self) {
        if self.reassembly.is_some() {
            self.drop_slices();
        }
    }

    #[cold]
    fn drop_slices(&mut self) {
        let count = self.reassembly.take().map_or(0, |it| it.received);
        self.run.statistics.add(Counter::StraySlices, count);
    }
}
