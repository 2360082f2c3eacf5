// SPDX-License-Identifier: GPL-2.0

//! Random and mutated MADs.

use std::collections::HashSet;

use rrdma_mgmt::pma::{Pma, Snapshot};
use rrdma_mgmt::route::{incoming, outgoing, Route};

use crate::sim::*;

/// Returns an RMPP packet that is close enough to a transfer to get past the first checks.
fn plausible(rng: &mut Rng, agent: AgentId) -> Mad {
    let method = Method(rng.pick(&[0x01, 0x81]));
    let base = mad(SA, method, agent.tid(rng.below(4) as u64));
    let numbers = [0, 1, 1, 1, 2, 2, 3, 4, 65, 66, u32::MAX];
    let lengths = [0, 0, 0, 19, 20, 220, 221, 440, 660, u32::MAX];
    match rng.below(10) {
        0 => ending(
            base,
            RmppType(rng.below(6) as u8),
            rng.pick(&[0, 1, 118, 128]),
        ),
        1..=3 => ack(base, rng.pick(&numbers), rng.pick(&numbers)),
        _ => segment(
            base,
            rng.pick(&numbers),
            rng.percent(30),
            rng.pick(&lengths),
        ),
    }
}

#[test]
fn the_engine_survives_and_ends_every_send_once() {
    let mut seen = HashSet::new();
    for seed in 0..40 {
        let mut rng = Rng(seed);
        let mode = rng.pick(&[Rmpp::Kernel, Rmpp::Kernel, Rmpp::Kernel, Rmpp::User]);
        let (mut node, agent) = Node::with(SA, &[Method::GET], mode);
        for _ in 0..5000 {
            let mut bytes = plausible(&mut rng, agent).to_vec();
            match rng.below(20) {
                0 => bytes = rng.bytes(MAD_LEN),
                1 => bytes.resize(rng.below(900), 0),
                2..=5 => bytes[rng.below(40)] = rng.next() as u8,
                _ => {}
            }
            if rng.percent(15) {
                let longer = [&bytes[..], &[0; 400]].concat();
                let message = if rng.percent(50) { &longer } else { &bytes };
                let timeout = rng.pick(&[0, 50, u32::MAX]);
                if let Ok(id) = node.send_to(PEER, agent, message, timeout, 1) {
                    if rng.percent(5) {
                        node.engine.cancel(&mut node.log, id);
                    }
                }
            } else {
                node.receive_from(rng.pick(&[PEER, PEER, STRANGER]), &bytes);
            }
            if rng.percent(2) {
                memory::fail_after(0);
            }
            node.now.0 += ms(rng.pick(&[0, 0, 1, 10, 300])).0;
            node.log.room = Some(rng.below(4));
            for posted in node.post() {
                node.engine
                    .sent(&mut node.log, posted.wr_id, !rng.percent(2));
            }
            assert!(memory::live() < 1 << 20);
        }
        memory::disarm();
        node.log.room = None;
        node.flush();
        while let Some(next) = node.engine.deadline() {
            node.now = next;
            node.flush();
        }
        let mut tokens: Vec<_> = node.log.ended.iter().map(|(token, _)| *token).collect();
        tokens.sort();
        assert!(tokens.into_iter().eq(0..node.accepted), "seed {seed}");
        node.engine.unregister(agent);
        assert_eq!(memory::live(), 0, "seed {seed}");
        seen.extend(node.counted().iter().map(|counter| counter.name()));
    }
    // The input reaches the deep checks, not only the first.
    let deep = Counter::ALL.iter().map(|counter| counter.name());
    for name in deep.filter(|name| name.starts_with("rmpp")) {
        assert!(seen.contains(name), "{name}");
    }
}

#[test]
fn the_performance_agent_survives_and_answers_in_kind() {
    let mut rng = Rng(1);
    let mut pma = Pma::new(1);
    let mut answers = 0;
    for _ in 0..50_000 {
        let mut request: Mad = rng.bytes(MAD_LEN).try_into().unwrap();
        let attribute = rng.pick(&[0x01, 0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x1d]);
        let (class, method) = (
            Class(rng.pick(&[1, 4, 0x81])),
            Method(rng.pick(&[1, 2, 0x81])),
        );
        Header::new(class, 1, method, attribute)
            .write(&mut request)
            .unwrap();
        request[24..32].fill(0);
        request[32..36].fill(0xff);
        request[65] &= 1;
        for _ in 0..rng.below(4) {
            request[rng.below(36)] = rng.next() as u8;
        }
        assert_ne!(incoming(&mut { request }, 1), Route::Wire);
        outgoing(&mut { request }, 1);

        let mut answer = [0; MAD_LEN];
        let snapshot = || Snapshot {
            sent_bytes: rng.next(),
            link_downs: rng.next(),
            ..Snapshot::default()
        };
        if pma.process(&request, &mut answer, snapshot) {
            assert!(answer[3] == 0x81 && answer[6..18] == request[6..18]);
            answers += 1;
        }
    }
    assert!(answers > 2000);
}
