// SPDX-License-Identifier: GPL-2.0

//! Agreeing on features with the peer. `Documentation/negotiation.md` describes the protocol.
//!
//! This file decides when to make an offer and how to answer one. The requester and the responder
//! carry those as they carry any atomic, which is how they survive loss and duplicates.

use rrdma_wire::{Bth, Feature, FeatureOffer, Kind, Packet, Psn};

use crate::limits::{BASE_WINDOW, MAX_WINDOW};

/// The most offers that are outstanding at a time: they all go together.
pub(crate) const MAX_OFFERS: usize = Features::ALL.0.count_ones() as usize;

/// How many different packets in a row must say that the peer negotiates. Nothing protects that
/// bit, and an offer is fatal to a QP that does not.
const FLAGGED_PACKETS: u8 = 3;

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u16);

impl Features {
    /// Those of standard RoCE.
    pub const NONE: Self = Self(0);
    /// All that this transport implements.
    pub const ALL: Self = Self::NONE
        .with(Feature::SELECTIVE)
        .with(Feature::FEEDBACK)
        .with(Feature::WIDE)
        .with(Feature::PIGGYBACK)
        .with(Feature::SEGMENTS)
        .with(Feature::SLICES);

    /// Returns the set with one more.
    pub const fn with(self, feature: Feature) -> Self {
        Self(self.0 | (1 << feature.code()))
    }

    /// Returns whether `feature` is in the set.
    #[inline]
    pub const fn has(self, feature: Feature) -> bool {
        self.0 & (1 << feature.code()) != 0
    }

    /// Returns the names of its members.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let names = [
            (Feature::SELECTIVE, "sack"),
            (Feature::FEEDBACK, "feedback"),
            (Feature::WIDE, "wide"),
            (Feature::PIGGYBACK, "piggyback"),
            (Feature::SEGMENTS, "segments"),
            (Feature::SLICES, "slices"),
        ];
        (names.into_iter()).filter_map(move |(feature, name)| self.has(feature).then_some(name))
    }

    #[inline]
    pub(crate) const fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn remove(&mut self, feature: Feature) {
        self.0 &= !(1 << feature.code());
    }
}

/// Returns this end's terms for a feature.
fn terms(feature: Feature) -> FeatureOffer {
    let parameters = match feature {
        // How many PSNs a selective ACK covers.
        Feature::SELECTIVE => BASE_WINDOW.into(),
        Feature::WIDE => MAX_WINDOW.into(),
        _ => 0,
    };
    FeatureOffer {
        feature,
        parameters,
    }
}

/// Returns whether the peer's terms are ours. Bits above the low 16 are for later use.
fn suits(offer: FeatureOffer) -> bool {
    offer.parameters as u16 == terms(offer.feature).parameters as u16
}

#[derive(Default)]
pub(crate) struct Negotiation {
    known: Features,
    /// What neither end has offered yet.
    open: Features,
    agreed: Features,
    /// Offers that have been made, and not answered.
    outstanding: u8,
    /// How many different packets in a row have had the bit.
    flagged: u8,
    /// The PSNs of the packets that were counted, and whether they were responses.
    flagged_psns: [(Psn, bool); FLAGGED_PACKETS as usize],
}

impl Negotiation {
    pub(crate) fn new(known: Features) -> Self {
        Self {
            known,
            open: known,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn agreed(&self) -> Features {
        self.agreed
    }

    /// Returns whether the peer may be using a feature. It does from when it accepts the offer,
    /// which is before this end can know.
    #[inline]
    pub(crate) fn may_be_used(&self, feature: Feature) -> bool {
        self.known.has(feature) && !self.open.has(feature)
    }

    /// Returns how many PSNs either end may have outstanding.
    #[inline]
    pub(crate) fn window(&self) -> u32 {
        match self.agreed.has(Feature::WIDE) && self.agreed.has(Feature::SELECTIVE) {
            true => MAX_WINDOW,
            false => BASE_WINDOW,
        }
    }

    /// Returns whether the peer has agreed to a feature, or has shown enough to be offered one.
    #[inline]
    pub(crate) fn knows_peer(&self) -> bool {
        !self.agreed.is_empty() || (self.flagged == FLAGGED_PACKETS && self.is_under_way())
    }

    /// Returns whether the peer seems to negotiate, and not everything has been settled.
    #[inline]
    pub(crate) fn is_under_way(&self) -> bool {
        self.outstanding != 0 || (self.flagged != 0 && !self.open.is_empty())
    }

    /// Looks at any packet from the peer.
    #[inline]
    pub(crate) fn observe(&mut self, bth: &Bth) {
        if self.open.is_empty() {
            return;
        }
        if !bth.negotiates {
            self.flagged = 0;
            return;
        }
        // Copies of one damaged packet count once.
        let identity = (bth.psn, bth.opcode.kind().is_response());
        let counted = self.flagged_psns.split_at_mut_checked(self.flagged.into());
        if let Some((earlier, [slot, ..])) = counted {
            if !earlier.contains(&identity) {
                *slot = identity;
                self.flagged = self.flagged.saturating_add(1);
            }
        }
    }

    /// Returns whether it is time for [`Self::take_offers`].
    #[inline]
    pub(crate) fn has_offers(&self) -> bool {
        !self.open.is_empty() && self.flagged == FLAGGED_PACKETS && self.outstanding == 0
    }

    /// Returns the next offers, each of which the caller must make.
    pub(crate) fn take_offers(&mut self) -> impl Iterator<Item = FeatureOffer> + '_ {
        let next = || {
            let code = (!self.open.is_empty()).then(|| self.open.0.trailing_zeros())?;
            let feature = Feature::new(code as u8);
            self.open.remove(feature);
            self.outstanding = self.outstanding.saturating_add(1);
            Some(terms(feature))
        };
        core::iter::from_fn(next).take(MAX_OFFERS)
    }

    /// Takes the peer's answer to an offer of ours.
    pub(crate) fn conclude(&mut self, offer: FeatureOffer, answer: FeatureOffer) {
        self.outstanding = self.outstanding.saturating_sub(1);
        if answer.feature == offer.feature && suits(answer) {
            self.agreed = self.agreed.with(offer.feature);
        }
    }

    /// Returns the offer in a request. A standard peer's program can post the same operands, but
    /// cannot set the bit.
    #[inline]
    pub(crate) fn offer_in(&self, packet: &Packet<'_>) -> Option<FeatureOffer> {
        let offer = FeatureOffer::from_operands(&packet.atomic()?)?;
        let negotiates = packet.bth.negotiates || !self.agreed.is_empty();
        let is_swap = packet.bth.opcode.kind() == Kind::CompareSwap;
        (is_swap && negotiates && !self.known.is_empty()).then_some(offer)
    }

    /// Answers the peer's offer, which settles the feature for both directions.
    pub(crate) fn answer(&mut self, offer: FeatureOffer) -> FeatureOffer {
        self.open.remove(offer.feature);
        if !self.known.has(offer.feature) || !suits(offer) {
            return FeatureOffer::DECLINED;
        }
        self.agreed = self.agreed.with(offer.feature);
        terms(offer.feature)
    }
}
