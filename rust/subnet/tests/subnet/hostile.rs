// SPDX-License-Identifier: GPL-2.0

//! Random and mutated MADs.

#[allow(dead_code)]
#[path = "../../../mgmt/tests/mad/sim/rng.rs"]
mod rng;

use crate::sim::*;

#[test]
fn the_agents_survive_and_answer_in_kind() {
    let mut rng = rng::Rng(1);
    let (mut answers, mut losses) = (0, Vec::new());
    for _ in 0..200 {
        let mut sim = swept_ring();
        for _ in 0..500 {
            let attribute = rng.pick(&[
                1, 2, 0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1b, 0x1d, 0xff90,
            ]);
            let (class, data) = (rng.pick(&[1, 4, 0x81]), rng.bytes(64));
            let set = (rng.below(2) == 0).then_some(&data[..]);
            let mut mad = request(
                class,
                attribute,
                rng.pick(&[0, 0, 1, 2, 0x0102, 0x1_0001]),
                set,
            );
            if class == 0x81 {
                mad = along(
                    &[1, rng.pick(&[2, 3]), rng.pick(&[1, 2, 20])][..rng.below(4)],
                    mad,
                );
            }
            for _ in 0..rng.below(3) {
                mad[rng.below(36)] = rng.next() as u8 >> rng.below(8);
            }
            let to = datagram((class == 4).into(), 1, rng.below(10) as u16);
            // Half of them skip the checks of the sender's MAD layer.
            let sent = match rng.below(2) {
                0 => sim.post(SM, to, mad),
                _ => sim
                    .subnet
                    .send_mad(SM, &to, &mad, sim.now, &mut sim.host)
                    .and(sim.settle()),
            };
            losses.extend(sent.err().filter(|loss| !losses.contains(loss)));
            for (_, _, answer) in sim.unclaimed.drain(..).filter(|(.., mad)| mad[3] == 0x81) {
                assert_eq!(answer[8..18], mad[8..18]);
                answers += 1;
            }
        }
    }
    assert!(
        answers > 10_000 && losses.len() >= 6,
        "{answers} {losses:?}"
    );
}
