// SPDX-License-Identifier: GPL-2.0

//! An unreliable QP that always has more to send, in front of links of different speeds.

use rrdma_transport::{Backpressure, Instant};

const MS: u64 = 1_000_000;
/// The buffer of a packet of 1 KiB.
const PACKET: u32 = 1800;

/// Sends for a second over a link that takes `each` ns for a packet, with a worker that wakes
/// `lag` late. Returns the share of the time that the link was busy, in percent, and the longest
/// that a packet of the second half had to wait.
fn run(each: u64, lag: u64) -> (u64, u64) {
    let mut backpressure = Backpressure::default();
    let (mut now, mut idle_from, mut sent, mut longest) = (0, 0u64, 0, 0);
    while now < 1000 * MS {
        let queued = idle_from.saturating_sub(now).div_ceil(each) as u32 * PACKET;
        if backpressure.admits(Instant(now), queued) {
            if now > 500 * MS {
                longest = longest.max(idle_from.saturating_sub(now));
            }
            idle_from = idle_from.max(now) + each;
            sent += 1;
        } else {
            let left = u64::from((backpressure.low_water() - 1) / PACKET);
            now = now.max(idle_from - left * each) + lag;
        }
    }
    (100 * sent * each / idle_from, longest)
}

#[test]
fn a_link_of_any_speed_is_kept_busy_with_a_short_queue() {
    // 10 Gb/s to 4 Mb/s
    for each in [900, 9_000, 90_000, 900_000, 2_200_000] {
        let (busy, longest) = run(each, 20_000);
        assert!(busy >= 95, "{each} ns a packet: {busy}% busy");
        assert!(longest < 5 * MS, "{each} ns a packet: {longest} ns queued");
    }
}

#[test]
fn a_packet_that_is_always_refused_fails_after_five_seconds() {
    let mut backpressure = Backpressure::default();
    let tries = |backpressure: &mut Backpressure, from| {
        std::iter::successors(Some(Instant(from)), |&now| backpressure.on_refusal(now))
            .collect::<Vec<_>>()
    };
    let first = tries(&mut backpressure, 0);
    assert!(first.len() < 1000);
    assert!((5000 * MS..5010 * MS).contains(&first[first.len() - 1].0));

    // Neither a failure nor a success leaves anything for the next packet.
    assert_eq!(tries(&mut backpressure, 6000 * MS).len(), first.len());
    assert!(backpressure.on_refusal(Instant(20_000 * MS)).is_some());
    backpressure.on_sent();
    assert_eq!(tries(&mut backpressure, 30_000 * MS).len(), first.len());
}
