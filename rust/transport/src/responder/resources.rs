// SPDX-License-Identifier: GPL-2.0

//! Responder resources: the latest READs and atomics, kept to be answered and answered again
//! (IBTA 9.4.5.3, 9.7.5.1.4).

use rrdma_wire::{Kind, Msn, Mtu, Packet, Position, Psn};

use super::retransmits::Retransmits;
use crate::{Sge, Storage, MAX_RD_ATOMIC};

const SLOTS: u32 = MAX_RD_ATOMIC as u32;

/// How many slots a QP has until it needs more. They hold the offers, so one that is asked for no
/// READ or atomic never does.
const FIRST_SLOTS: u32 = 8;

// One byte more in a resource would double the allocation.
const _: () = assert!(size_of::<[Resource; SLOTS as usize]>() <= 4096);

/// A bit for each resource, the newest lowest.
type Set = u128;
const _: () = assert!(Set::BITS == SLOTS);

/// What a request is answered with.
#[derive(Clone, Copy)]
pub(super) enum ResponseData {
    /// The contents of this memory, which a duplicate reads again (C9-107).
    Read(Sge),
    /// This saved result: an atomic, or an offer, is never executed twice (o9-66).
    Atomic(u64),
    /// A READ response with no bytes, which confirms a request of this kind.
    Done(Kind),
}

/// The packet of a response that is to leave next, or a train of them.
pub(super) struct Response {
    pub(super) psn: Psn,
    pub(super) msn: Msn,
    pub(super) position: Position,
    pub(super) packets: u32,
    /// For a READ, only the bytes of these packets.
    pub(super) data: ResponseData,
    /// The age of its resource.
    age: u32,
    /// Whether it is sent again by itself.
    is_retransmit: bool,
}

/// A request that has been executed, and how far its response has got.
#[derive(Clone, Copy)]
struct Resource {
    /// With `kind`, the [`ResponseData`]. An atomic's result is in the address.
    source: Sge,
    kind: Kind,
    psn: Psn,
    msn: Msn,
    /// The index of the packet to send next. A message has at most 2^23.
    next: [u8; 3],
    /// The offset in `source` at which the response stops. A duplicate can ask for less than all.
    end: u32,
}

impl Resource {
    fn unused() -> Self {
        Self::new(Psn::default(), Msn::default(), ResponseData::Atomic(0))
    }

    #[inline]
    fn new(psn: Psn, msn: Msn, data: ResponseData) -> Self {
        let nothing = Sge::default();
        let (kind, source) = match data {
            ResponseData::Read(source) => (Kind::Read, source),
            ResponseData::Atomic(addr) => (Kind::CompareSwap, Sge { addr, ..nothing }),
            ResponseData::Done(kind) => (kind, nothing),
        };
        Self {
            source,
            kind,
            psn,
            msn,
            next: [0; 3],
            end: source.len,
        }
    }

    #[inline]
    fn next(&self) -> u32 {
        let [low, middle, high] = self.next;
        u32::from_le_bytes([low, middle, high, 0])
    }

    #[inline]
    fn set_next(&mut self, index: u32) {
        let [low, middle, high, _] = index.to_le_bytes();
        self.next = [low, middle, high];
    }

    /// Returns what `packets` from this index on carry, in a response that stops at `end`.
    #[inline]
    fn data(&self, index: u32, packets: u32, end: u32, mtu: Mtu) -> ResponseData {
        match self.kind {
            Kind::Read => {
                let offset = mtu.times(index);
                ResponseData::Read(Sge {
                    len: end.saturating_sub(offset).min(mtu.times(packets)),
                    ..self.source.skip(offset)
                })
            }
            Kind::CompareSwap => ResponseData::Atomic(self.source.addr),
            kind => ResponseData::Done(kind),
        }
    }

    /// Returns how many bytes `packet` asks for, if it repeats this request or a later part of it.
    fn repeated_by(&self, packet: &Packet<'_>, mtu: Mtu) -> Option<u32> {
        let index = packet.bth.psn.since(self.psn);
        if index >= mtu.packets(self.source.len) {
            return None;
        }
        match self.kind {
            Kind::Read => {
                // A duplicate may ask only for bytes that the original did (IBTA 9.7.5.1.4).
                let (reth, rest) = (packet.reth()?, self.source.skip(mtu.times(index)));
                let within = (reth.key, reth.addr) == (rest.key, rest.addr) && reth.len <= rest.len;
                within.then_some(reth.len)
            }
            Kind::CompareSwap => packet.atomic().map(|_| 0),
            kind => (packet.bth.opcode.kind() == kind).then_some(0),
        }
    }
}

/// A ring in which each new request replaces the oldest. An entry's age is zero for the newest.
///
/// A new request and its responses take the same time however full the ring is. A duplicate is
/// looked up from the newest entry, so it takes a step for each request that has followed it.
pub(crate) struct Resources<S: Storage> {
    first_slots: S::Slice<Resource>,
    slots: Option<S::Extra<Resource>>,
    /// On XRC, the SRQ that each slot's READ has named.
    srqs: Option<S::Slice<u32>>,
    newest: u32,
    len: u32,
    /// The resources that have packets to send, other than selective retransmissions.
    due: Set,
    /// Those of which a packet has been sent since the request last arrived.
    started: Set,
    /// Those whose response has never been sent to its end.
    unanswered: Set,
    retransmits: Retransmits<S>,
}

#[inline]
fn bit(age: u32) -> Set {
    Set::wrapping_shl(1, age)
}

impl<S: Storage> Resources<S> {
    pub(crate) fn new() -> Option<Self> {
        Some(Self {
            first_slots: S::slice(Resource::unused(), FIRST_SLOTS as usize)?,
            slots: None,
            srqs: None,
            newest: SLOTS - 1,
            len: 0,
            due: 0,
            started: 0,
            unanswered: 0,
            retransmits: Retransmits::default(),
        })
    }

    pub(crate) fn clear(&mut self) {
        (self.newest, self.len, self.started, self.unanswered) = (SLOTS - 1, 0, 0, 0);
        self.abandon();
    }

    /// Prepares it for XRC, unless memory is short.
    pub(super) fn extend(&mut self) -> Option<()> {
        S::slice(0, SLOTS as usize).map(|srqs| self.srqs = Some(srqs))
    }

    /// Notes the SRQ of the newest request, if it is prepared to.
    #[inline]
    pub(super) fn set_srq(&mut self, number: u32) {
        let srqs = self.srqs.as_deref_mut().unwrap_or_default();
        if let Some(srq) = srqs.get_mut(self.newest as usize) {
            *srq = number;
        }
    }

    pub(super) fn srq_of(&self, response: &Response) -> u32 {
        let find = || self.srqs.as_deref()?.get(self.slot(response.age)?).copied();
        find().unwrap_or(0)
    }

    /// Gives a new one all of its slots, unless memory is short.
    pub(crate) fn reserve(&mut self) -> Option<()> {
        S::slice(Resource::unused(), SLOTS as usize).map(|slots| self.first_slots = slots)
    }

    /// Likewise for one that is in use.
    #[cold]
    fn grow(&mut self) -> Option<()> {
        let mut slots = S::extra(Resource::unused(), SLOTS as usize)?;
        slots
            .iter_mut()
            .zip(self.slots())
            .for_each(|(slot, old)| *slot = *old);
        self.slots = Some(slots);
        Some(())
    }

    /// Makes sure of a slot for [`Self::push`]. The first ones are used in order.
    #[inline]
    pub(super) fn find_slot(&mut self) -> Option<()> {
        match self.slots().len() == SLOTS as usize || self.len < FIRST_SLOTS {
            true => Some(()),
            false => self.grow(),
        }
    }

    #[inline]
    fn slots(&self) -> &[Resource] {
        self.slots.as_deref().unwrap_or(&self.first_slots)
    }

    #[inline]
    pub(super) fn any_due(&self) -> bool {
        self.due != 0 || self.retransmits.first().is_some()
    }

    /// A requester that keeps to its limit has had the oldest response before it asks for more.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.unanswered & bit(SLOTS - 1) == 0
    }

    pub(super) fn push(&mut self, psn: Psn, msn: Msn, data: ResponseData) {
        self.newest = self.newest.wrapping_add(1) % SLOTS;
        self.len = self.len.saturating_add(1).min(SLOTS);
        self.due = (self.due << 1) | 1;
        self.unanswered = (self.unanswered << 1) | 1;
        self.started <<= 1;
        if let Some(slot) = self.get_mut(0) {
            *slot = Resource::new(psn, msn, data);
        }
    }

    /// Makes the response to a duplicate request due. One that matches no resource gets none
    /// (o9-67).
    ///
    /// A standard requester has gone back, and wants the response to start again. A `selective`
    /// one wants the packets that it names, besides all that is due. It wants none that is further
    /// behind the expected PSN than its window.
    pub(super) fn replay(
        &mut self,
        packet: &Packet<'_>,
        mtu: Mtu,
        expected: Psn,
        selective: Option<u32>,
    ) -> Option<()> {
        let psn = packet.bth.psn;
        let (age, &resource) = self.find(psn)?;
        let len = resource.repeated_by(packet, mtu)?;
        let index = psn.since(resource.psn);
        if selective.is_some_and(|window| expected.since(psn) <= window)
            && resource.kind == Kind::Read
        {
            // What has not been sent yet will follow in its turn.
            let sent = match self.unanswered & bit(age) {
                0 => u32::MAX,
                _ => resource.next().saturating_sub(index),
            };
            let packets = mtu.packets(len).min(sent);
            if self.retransmits.add(psn, packets).is_some() {
                return Some(());
            }
        }
        self.drop_retransmits(age, mtu);
        let resource = self.get_mut(age)?;
        resource.set_next(index);
        resource.end = mtu.times(index).saturating_add(len);
        self.started &= !bit(age);
        self.due |= bit(age);
        Some(())
    }

    /// Returns the PSN of the first request after `psn` and before `end`, or else `end`.
    pub(super) fn first_between(&self, psn: Psn, end: Psn) -> Psn {
        let mut first = end;
        for (_, resource) in self.newest_first() {
            if !(1..first.since(psn)).contains(&resource.psn.since(psn)) {
                break;
            }
            first = resource.psn;
        }
        first
    }

    /// Returns the packets that go next: as many as `share` picks, of those that are left of a
    /// response. A resource's retransmissions go ahead of the rest of it, one by one.
    #[inline]
    pub(super) fn next_response(
        &mut self,
        mtu: Mtu,
        share: impl FnOnce(u32) -> u32,
    ) -> Option<Response> {
        let oldest_due = self.due.checked_ilog2();
        if self.retransmits.first().is_some() {
            let retransmit = self.next_retransmit(mtu);
            if retransmit
                .as_ref()
                .is_some_and(|it| Some(it.age) >= oldest_due)
            {
                return retransmit;
            }
        }
        let age = oldest_due?;
        let resource = self.get(age)?;
        let index = resource.next();
        let left = mtu.packets(resource.end.saturating_sub(mtu.times(index)));
        let packets = share(left);
        Some(Response {
            psn: resource.psn.plus(index),
            msn: resource.msn,
            position: Position::new(self.started & bit(age) == 0, packets == left),
            packets,
            data: resource.data(index, packets, resource.end, mtu),
            age,
            is_retransmit: false,
        })
    }

    fn next_retransmit(&mut self, mtu: Mtu) -> Option<Response> {
        loop {
            let psn = self.retransmits.first()?;
            let Some((age, resource)) = self.find(psn) else {
                // Its resource has been replaced, so the requester has had the packet after all.
                self.retransmits.remove(psn, 1);
                continue;
            };
            return Some(Response {
                psn,
                msn: resource.msn,
                position: Position::Only,
                packets: 1,
                data: resource.data(psn.since(resource.psn), 1, resource.source.len, mtu),
                age,
                is_retransmit: true,
            });
        }
    }

    /// Records that the first `packets` of [`Self::next_response`] have left.
    #[inline]
    pub(super) fn sent(&mut self, response: &Response, packets: u32) {
        if response.is_retransmit {
            return self.retransmits.remove(response.psn, 1);
        }
        if let Some(resource) = self.get_mut(response.age) {
            resource.set_next(resource.next().saturating_add(packets));
        }
        let bit = bit(response.age);
        self.started |= bit;
        if response.position.ends() && packets == response.packets {
            self.due &= !bit;
            self.unanswered &= !bit;
        }
    }

    /// Returns whether all the packets of the same request have been sent before.
    pub(super) fn was_answered(&self, response: &Response) -> bool {
        self.unanswered & bit(response.age) == 0
    }

    /// Gives up a packet, and all that is due for the same request.
    pub(super) fn skip(&mut self, response: &Response, mtu: Mtu) {
        self.due &= !bit(response.age);
        self.drop_retransmits(response.age, mtu);
    }

    /// Gives up every response that is due.
    pub(super) fn abandon(&mut self) {
        self.due = 0;
        self.retransmits = Retransmits::default();
    }

    fn drop_retransmits(&mut self, age: u32, mtu: Mtu) {
        if let Some(&Resource { psn, source, .. }) = self.get(age) {
            self.retransmits.remove(psn, mtu.packets(source.len));
        }
    }

    /// Returns the last request that starts at or before `psn`, and its age.
    fn find(&self, psn: Psn) -> Option<(u32, &Resource)> {
        // The newest first, since an old resource's PSN comes round again.
        self.newest_first()
            .find(|(_, resource)| !psn.precedes(resource.psn))
    }

    fn newest_first(&self) -> impl Iterator<Item = (u32, &Resource)> {
        (0..self.len).filter_map(|age| Some((age, self.get(age)?)))
    }

    #[inline]
    fn get(&self, age: u32) -> Option<&Resource> {
        self.slots().get(self.slot(age)?)
    }

    #[inline]
    fn get_mut(&mut self, age: u32) -> Option<&mut Resource> {
        let slot = self.slot(age)?;
        (self.slots.as_deref_mut().unwrap_or(&mut self.first_slots)).get_mut(slot)
    }

    #[inline]
    fn slot(&self, age: u32) -> Option<usize> {
        (age < self.len).then_some((self.newest.wrapping_sub(age) % SLOTS) as usize)
    }
}
