// SPDX-License-Identifier: GPL-2.0

//! One node's step along a directed route (IBTA 14.2.2).
//!
//! A route may begin and end with a part that is routed by LID. In between, the hop pointer climbs
//! from 0 to one past the hop count, and falls to 0 again with the answer. The fields are changed in
//! place, because a sweep takes this step several times for each SMP.

use rrdma_mgmt::fields::{get, put};
use rrdma_wire::mad::{Class, Mad, MAX_HOPS, PERMISSIVE_LID};

const CLASS: usize = 1;
const DIRECTION: usize = 4;
const HOP_POINTER: usize = 6;
const HOP_COUNT: usize = 7;
const DR_SLID: usize = 32;
const DR_DLID: usize = 34;
const INITIAL_PATH: usize = 128;
const RETURN_PATH: usize = 192;

/// Where an SMP goes next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// Out of the port with this number.
    Exit(u8),
    /// To this LID, by the forwarding tables.
    Lid(u16),
    /// To this node's agent.
    Local,
}

pub(crate) fn is_directed(mad: &Mad) -> bool {
    Class(mad[CLASS]) == Class::SUBNET_DIRECTED
}

/// Returns whether an SMP leaves the node that made it by its path, and not by a LID.
pub(crate) fn starts_directed(mad: &Mad) -> bool {
    let own = if is_returning(mad) { DR_DLID } else { DR_SLID };
    is_directed(mad) && lid(mad, own) == PERMISSIVE_LID
}

/// Advances an SMP at a node that it entered by the port `entry`, or returns `None` if its route is
/// invalid. The pointer never turns back, so every route ends.
pub(crate) fn step(mad: &mut Mad, entry: u8) -> Option<Step> {
    let (pointer, count) = (mad[HOP_POINTER], mad[HOP_COUNT]);
    // C14-6.
    if count > MAX_HOPS || pointer > count.saturating_add(1) {
        return None;
    }
    let place = |path: usize, hop: u8| path.saturating_add(hop.into());
    let last_part = |lid| {
        if lid == PERMISSIVE_LID {
            Step::Local
        } else {
            Step::Lid(lid)
        }
    };

    // C14-13.
    if is_returning(mad) {
        let Some(next) = pointer.checked_sub(1) else {
            return Some(Step::Local);
        };
        mad[HOP_POINTER] = next;
        return Some(match next {
            0 => last_part(lid(mad, DR_SLID)),
            _ => Step::Exit(*mad.get(place(RETURN_PATH, next))?),
        });
    }

    // C14-9.
    if pointer > count {
        return Some(Step::Local);
    }
    if pointer != 0 {
        put(mad, place(RETURN_PATH, pointer), &[entry]);
    }
    let next = pointer.saturating_add(1);
    mad[HOP_POINTER] = next;
    Some(match next > count {
        true => last_part(lid(mad, DR_DLID)),
        false => Step::Exit(*mad.get(place(INITIAL_PATH, next))?),
    })
}

fn is_returning(mad: &Mad) -> bool {
    mad[DIRECTION] & 0x80 != 0
}

fn lid(mad: &Mad, offset: usize) -> u16 {
    u16::from_be_bytes(get(mad, offset))
}
