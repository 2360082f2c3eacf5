// SPDX-License-Identifier: GPL-2.0

//! Directed routes, at a channel adapter (IBTA 14.2.2).
//!
//! A channel adapter forwards nothing, so it can only be one end of a route. On the way out the
//! hop pointer climbs from 0, at the requester, to one past the hop count, at the responder. On the
//! way back it falls to 0 again. A MAD of another class passes through unchanged.

use rrdma_wire::mad::{Class, DirectedRoute, Header, Mad, MAX_HOPS, PERMISSIVE_LID};

/// Where an SMP goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To this port's subnet management agent, and to the engine if that leaves it unclaimed.
    Local,
    /// Out of the port. With a LID-routed part ahead, the host's rules for LIDs apply.
    Wire,
    /// Nowhere: the route is invalid, or needs a switch.
    Discard,
}

/// Routes a request or an answer that is about to leave `port`. The host applies this to its own
/// copy, once: not again when it reposts the copy after a QP error.
pub fn outgoing(mad: &mut Mad, port: u8) -> Route {
    update(mad, Route::Wire, |route| match route.returning {
        false if route.dr_slid != PERMISSIVE_LID => Route::Wire,
        // C14-9:1.
        false if route.hop_pointer == 0 && route.hop_count != 0 => {
            route.hop_pointer = 1;
            leave_by(route.initial_path.get(1), port)
        }
        false => reach_responder(route),
        true if route.dr_dlid != PERMISSIVE_LID => Route::Wire,
        // C14-13:1.
        true if route.hop_count != 0 && is_at_responder(route) => {
            route.hop_pointer = route.hop_count;
            leave_by(route.return_path.get(usize::from(route.hop_count)), port)
        }
        true => reach_requester(route),
    })
}

/// Routes an SMP that came in from the wire by `port`. The result is never [`Route::Wire`].
pub fn incoming(mad: &mut Mad, port: u8) -> Route {
    update(mad, Route::Local, |route| {
        if route.returning {
            return reach_requester(route);
        }
        if route.hop_count != 0 && route.hop_pointer == route.hop_count {
            if let Some(entry) = route.return_path.get_mut(usize::from(route.hop_count)) {
                *entry = port;
            }
        }
        reach_responder(route)
    })
}

/// Applies `rule` to a directed route. An SMP to be discarded stays as it was, for snoopers.
fn update(mad: &mut Mad, other: Route, rule: impl FnOnce(&mut DirectedRoute) -> Route) -> Route {
    if !Header::parse(mad).is_ok_and(|header| header.class == Class::SUBNET_DIRECTED) {
        return other;
    }
    let Ok(mut route) = DirectedRoute::parse(mad) else {
        return Route::Discard;
    };
    // C14-6.
    if route.hop_count > MAX_HOPS {
        return Route::Discard;
    }
    match rule(&mut route) {
        next if next != Route::Discard && route.write(mad).is_ok() => next,
        _ => Route::Discard,
    }
}

fn leave_by(wanted: Option<&u8>, port: u8) -> Route {
    match wanted == Some(&port) {
        true => Route::Wire,
        false => Route::Discard,
    }
}

fn is_at_responder(route: &DirectedRoute) -> bool {
    route.hop_pointer.checked_sub(1) == Some(route.hop_count)
}

/// Takes a request's last step (C14-9:3 to C14-9:5). Only a switch could go on by LID from here.
fn reach_responder(route: &mut DirectedRoute) -> Route {
    if route.hop_pointer == route.hop_count && route.dr_dlid == PERMISSIVE_LID {
        route.hop_pointer = route.hop_count.saturating_add(1);
    }
    match is_at_responder(route) {
        true => Route::Local,
        false => Route::Discard,
    }
}

/// Takes an answer's last step (C14-13:3 to C14-13:5).
fn reach_requester(route: &mut DirectedRoute) -> Route {
    if route.hop_pointer == 1 && route.dr_slid == PERMISSIVE_LID {
        route.hop_pointer = 0;
    }
    match route.hop_pointer {
        0 => Route::Local,
        _ => Route::Discard,
    }
}
