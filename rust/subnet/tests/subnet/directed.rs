// SPDX-License-Identifier: GPL-2.0

//! Directed routes, alone and with parts that are routed by LID.

use crate::sim::*;

fn node_info(path: &[u8]) -> Mad {
    along(path, request(1, NODE_INFO, 0, None))
}

/// Returns the number of the node that answered, from its GUID.
fn responder(answer: &Mad) -> u32 {
    u32::from(answer[64 + 18]) - 1
}

#[test]
fn the_answer_retraces_the_route() {
    let mut sim = ring();
    for (path, node, back) in [
        ([1, 2, 2, 20], 3, [1, 3, 3, 2]),
        ([1, 3, 3, 1], 1, [1, 2, 2, 1]),
    ] {
        let answer = sim
            .exchange(datagram(0, 0, PERMISSIVE), node_info(&path))
            .unwrap();
        assert_eq!(
            (responder(&answer), &answer[4..8]),
            (node, &[0x80, 0, 0, 4][..])
        );
        assert_eq!(answer[193..197], back);
    }
}

#[test]
fn a_route_has_up_to_63_hops() {
    let mut sim = ring();
    let mut path = [2; 63];
    path[0] = 1;
    let answer = sim
        .exchange(datagram(0, 0, PERMISSIVE), node_info(&path))
        .unwrap();
    assert_eq!(responder(&answer), C);

    let mut longer = node_info(&path);
    (longer[6], longer[7]) = (1, 64);
    let sent = sim.subnet.send_mad(
        SM,
        &datagram(0, 0, PERMISSIVE),
        &longer,
        sim.now,
        &mut sim.host,
    );
    assert_eq!(sent, Err(Loss::BadDirectedRoute));
}

#[test]
fn a_wrong_route_is_lost() {
    let mut sim = ring();
    for (path, loss) in [
        (&[1, 21][..], Loss::BadDirectedRoute),
        (&[1, 0], Loss::BadDirectedRoute),
        (&[1, 7], Loss::LinkNotReady),
        (&[1, 2, 20, 2], Loss::BadDirectedRoute),
        (&[1, 2, 20, 1], Loss::BadDirectedRoute),
    ] {
        assert_eq!(sim.ask(PERMISSIVE, node_info(path)), Err(loss), "{path:?}");
    }
}

#[test]
fn a_route_may_start_or_end_by_lid() {
    let mut sim = swept_ring();
    let own = sim.lid(0);
    let [b, attached, unattached] = [B, 2, 3].map(|node| sim.lid(node));
    // The first LID, the path, the last LID, and who answers.
    for (first, path, last, node) in [
        (b, &[][..], PERMISSIVE, B),
        (b, &[2], PERMISSIVE, C),
        (b, &[20], PERMISSIVE, 3),
        (b, &[2, 1], PERMISSIVE, 2),
        (unattached, &[], PERMISSIVE, 3),
        (PERMISSIVE, &[1, 3], unattached, 3),
        (PERMISSIVE, &[1, 2], attached, 2),
        (PERMISSIVE, &[1], b, B),
        (b, &[2], unattached, 3),
    ] {
        let mut mad = node_info(path);
        if first != PERMISSIVE {
            mad[32..34].copy_from_slice(&own.to_be_bytes());
        }
        mad[34..36].copy_from_slice(&last.to_be_bytes());
        let answer = sim.exchange(datagram(0, own, first), mad);
        assert_eq!(
            answer.as_ref().map(responder),
            Ok(node),
            "{first} {path:?} {last}"
        );
    }
}

#[test]
fn a_neighbour_takes_the_permissive_lid() {
    let mut sim = pair(false, 4, Speed::Sdr);
    let answer = sim.exchange(
        datagram(0, PERMISSIVE, PERMISSIVE),
        request(1, NODE_INFO, 0, None),
    );
    assert_eq!(answer.as_ref().map(responder), Ok(1));
}
