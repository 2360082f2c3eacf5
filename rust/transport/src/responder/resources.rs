// SPDX-License-Identifier: GPL-2.0

//! Responder resources: the latest READs and atomics, kept to be answered and answered again.

use rrdma_wire::{Kind, Msn, Mtu, Packet, Psn};

use crate::negotiation::MAX_OFFERS;
use crate::psn_set::PsnSet;
use crate::{Sge, Storage, MAX_RD_ATOMIC};

/// Offers have slots of their own, so that they take nothing from the peer's allowance.
const SLOTS: u32 = MAX_RD_ATOMIC as u32 + MAX_OFFERS as u32;

/// A bit for each resource, the newest lowest.
type Set = u32;
const _: () = assert!(Set::BITS >= SLOTS);

/// What a request is answered with.
#[derive(Clone, Copy)]
pub(super) enum Answer {
    /// The contents of this memory.
    Read(Sge),
    /// This saved result: an atomic is never executed twice.
    Atomic(u64),
    /// This answer to an offer.
    Offer(u64),
    /// A READ response with no bytes, which confirms a request of this kind.
    Done(Kind),
}

/// A response, or what is left to send of it.
#[derive(Clone, Copy)]
pub(super) struct Response {
    pub(super) psn: Psn,
    pub(super) answer: Answer,
}

#[derive(Clone, Copy)]
pub(super) struct Resource {
    /// The response that the request first called for.
    whole: Response,
    pub(super) msn: Msn,
    /// What to send next, if the resource is due.
    pub(super) rest: Response,
    /// Whether a packet of `rest` has been sent since the request last arrived.
    pub(super) started: bool,
    /// Whether the response has ever been sent to its end.
    pub(super) answered: bool,
    /// The packets of a READ response that are to be sent again by themselves, ahead of `rest`.
    repairs: u64,
}

impl Resource {
    fn new(psn: Psn, msn: Msn, answer: Answer) -> Self {
        let whole = Response { psn, answer };
        Self {
            whole,
            msn,
            rest: whole,
            started: false,
            answered: false,
            repairs: 0,
        }
    }

    /// Returns the next packet to be sent again by itself.
    pub(super) fn repair(&self, mtu: Mtu) -> Option<(Psn, Sge)> {
        let (Answer::Read(source), 1..) = (self.whole.answer, self.repairs) else {
            return None;
        };
        let index = self.repairs.trailing_zeros();
        let rest = source.skip(mtu.times(index));
        let len = rest.len.min(mtu.bytes());
        Some((self.whole.psn.plus(index), Sge { len, ..rest }))
    }

    /// Records that [`Self::repair`] has been sent. Returns whether that was all that was due.
    pub(super) fn repaired(&mut self) -> bool {
        self.repairs &= self.repairs.wrapping_sub(1);
        self.repairs == 0 && self.answered
    }

    /// Adds to the repairs what has been sent of `len` bytes from `psn` on, if they can list it.
    fn add_repairs(&mut self, psn: Psn, len: u32, mtu: Mtu) -> Option<()> {
        let first = psn.since(self.whole.psn);
        let mut wanted = PsnSet::range(first..first.saturating_add(mtu.packets(len)));
        u64::try_from(wanted.0).ok().filter(|&bits| bits != 0)?;
        if !self.answered {
            wanted = wanted & PsnSet::below(self.rest.psn.since(self.whole.psn));
        }
        self.repairs |= wanted.0 as u64;
        Some(())
    }

    /// Returns the answer to `packet`, if that repeats this request or a later part of it.
    fn answer_to(&self, packet: &Packet<'_>, mtu: Mtu) -> Option<Answer> {
        let index = packet.bth.psn.since(self.whole.psn);
        match (self.whole.answer, packet.reth()) {
            (Answer::Atomic(_) | Answer::Offer(_), None) => {
                (index == 0 && packet.atomic().is_some()).then_some(self.whole.answer)
            }
            (Answer::Done(kind), _) => {
                (index == 0 && packet.bth.opcode.kind() == kind).then_some(self.whole.answer)
            }
            (Answer::Read(source), Some(reth)) if index < mtu.packets(source.len) => {
                let rest = source.skip(mtu.times(index));
                let within = (reth.key, reth.addr) == (rest.key, rest.addr) && reth.len <= rest.len;
                within.then_some(Answer::Read(reth.into()))
            }
            _ => None,
        }
    }
}

/// A ring in which each new request replaces the oldest. An entry's age is zero for the newest.
pub(crate) struct Resources<S: Storage> {
    slots: S::Slice<Resource>,
    newest: u32,
    len: u32,
    /// The resources that have packets to send.
    due: Set,
}

impl<S: Storage> Resources<S> {
    pub(crate) fn new() -> Option<Self> {
        let unused = Resource::new(Psn::default(), Msn::default(), Answer::Atomic(0));
        Some(Self {
            slots: S::slice(unused, SLOTS as usize)?,
            newest: 0,
            len: 0,
            due: 0,
        })
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
        self.due = 0;
    }

    pub(super) fn any_due(&self) -> bool {
        self.due != 0
    }

    /// A requester that keeps to its limit has had the oldest response before it asks for more.
    pub(super) fn has_room(&self) -> bool {
        let all = (0..self.len).filter_map(|age| self.get(age));
        let mut counted = all.filter(|resource| !matches!(resource.whole.answer, Answer::Offer(_)));
        self.due == 0
            || (self.has_slot()
                && counted
                    .nth(usize::from(MAX_RD_ATOMIC - 1))
                    .is_none_or(|oldest| oldest.answered))
    }

    /// Returns whether the ring can take another entry of any kind.
    pub(super) fn has_slot(&self) -> bool {
        self.get(SLOTS - 1).is_none_or(|oldest| oldest.answered)
    }

    pub(super) fn push(&mut self, psn: Psn, msn: Msn, answer: Answer) {
        self.newest = self.newest.wrapping_add(1) % SLOTS;
        self.len = self.len.saturating_add(1).min(SLOTS);
        self.due = ((self.due << 1) | 1) & !(Set::MAX << SLOTS);
        if let Some(slot) = self.get_mut(0) {
            *slot = Resource::new(psn, msn, answer);
        }
    }

    /// Makes the response to a duplicate request due. One that matches no resource gets none.
    ///
    /// A standard requester has gone back, and wants the response to start again. A `selective`
    /// one wants the packets that it names, besides all that is due.
    pub(super) fn replay(&mut self, packet: &Packet<'_>, mtu: Mtu, selective: bool) -> Option<()> {
        // The newest first, since an old resource's PSN comes round again.
        let (age, answer) =
            (0..self.len).find_map(|age| Some((age, self.get(age)?.answer_to(packet, mtu)?)))?;
        let resource = self.get_mut(age)?;
        let psn = packet.bth.psn;
        let listed = match answer {
            Answer::Read(part) if selective => resource.add_repairs(psn, part.len, mtu),
            _ => None,
        };
        if listed.is_none() {
            resource.rest = Response { psn, answer };
            (resource.started, resource.repairs) = (false, 0);
        }
        self.due |= 1 << age;
        Some(())
    }

    /// Returns the PSN of the first request after `psn` and before `end`, or else `end`.
    pub(super) fn first_between(&self, psn: Psn, end: Psn) -> Psn {
        let starts = (0..self.len).filter_map(|age| Some(self.get(age)?.whole.psn));
        starts.fold(end, |best, start| {
            if start != psn && start.since(psn) < best.since(psn) {
                start
            } else {
                best
            }
        })
    }

    /// Returns the resource whose packets go next.
    pub(super) fn oldest_due(&mut self) -> Option<&mut Resource> {
        self.get_mut(self.due.checked_ilog2()?)
    }

    /// Ends the response of [`Self::oldest_due`].
    pub(super) fn finish(&mut self) {
        if let Some(resource) = self.oldest_due() {
            (resource.answered, resource.repairs) = (true, 0);
            self.due ^= 1 << self.due.ilog2();
        }
    }

    /// Gives up every response that is due.
    pub(super) fn abandon(&mut self) {
        self.due = 0;
    }

    fn get(&self, age: u32) -> Option<&Resource> {
        self.slots.get(self.slot(age)?)
    }

    fn get_mut(&mut self, age: u32) -> Option<&mut Resource> {
        let slot = self.slot(age)?;
        self.slots.get_mut(slot)
    }

    fn slot(&self, age: u32) -> Option<usize> {
        (age < self.len)
            .then_some((self.newest.wrapping_add(SLOTS).wrapping_sub(age) % SLOTS) as usize)
    }
}
