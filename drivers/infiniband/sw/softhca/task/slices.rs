// SPDX-License-Identifier: GPL-2.0

//! Putting the slices of a large segment together.
//!
//! They must arrive in order, with no other packet between them. Those that arrive in the same
//! batch as the last are not copied.

use super::input::Input;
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
        let earlier = self.reassembly.take_if(|it| {
            (it.psn, it.bodies.len(), it.received) == (first.psn, first.count, first.index)
        });
        self.abandon_slices();
        let mut bodies = [&[][..]; MAX_SLICES];
        let (mut next, mut end) = (Some(first), first.index);
        while let Some((slice, place)) = next.zip(bodies.get_mut(end)) {
            (*place, end) = (slice.body, end.wrapping_add(1));
            next = (later.peek().and_then(|bytes| Slice::parse(bytes)))
                .filter(|it| (it.psn, it.count, it.index) == (first.psn, first.count, end))
                .inspect(|_| _ = later.next());
        }
        let bodies = bodies.get_mut(..end).unwrap_or_default();
        let marked = earlier
            .as_ref()
            .map(|it| it.header)
            .filter(Header::is_marked);
        let header = marked.as_ref().unwrap_or(header);

        let taken = match self.segment_mtu(SegmentForm::Sliced) {
            Err(why) => Err(why),
            Ok(_) if earlier.is_none() && first.index != 0 => Err(Counter::StraySlices),
            Ok(_) if end < first.count => self
                .keep_slices(header, &first, earlier, bodies)
                .ok_or(Counter::NoBuffer),
            Ok(mtu) => {
                let copies = earlier.iter().flat_map(|it| it.bodies.iter().flatten());
                iter::zip(&mut *bodies, copies).for_each(|(body, copy)| *body = copy);
                self.sliced_segment(header, mtu, bodies)
            }
        };
        let arrived = end.wrapping_sub(first.index);
        self.run.statistics.add(Counter::ReceivedSlices, arrived);
        if let Err(why) = taken {
            self.run.statistics.add(why, arrived);
        }
    }

    /// Copies the bodies from that of `first` on, for a later batch to complete.
    fn keep_slices(
        &mut self,
        &header: &L::Header,
        first: &Slice<'_>,
        earlier: Option<Reassembly<L::Header>>,
        bodies: &[&[u8]],
    ) -> Option<()> {
        let mut copies =
            (earlier.map(|it| it.bodies)).or_else(|| Bounded::of_defaults(first.count))?;
        for (copy, body) in iter::zip(&mut *copies, bodies).skip(first.index) {
            *copy = Some(Bounded::copy_of(body)?);
        }
        *self.reassembly = Some(Reassembly {
            header,
            psn: first.psn,
            bodies: copies,
            received: bodies.len(),
        });
        Some(())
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
