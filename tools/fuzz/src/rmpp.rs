// SPDX-License-Identifier: GPL-2.0

//! The MAD engine: transactions, and RMPP in both directions.

use crate::script::Script;
use crate::sims::mad::sim::*;

fn message(script: &mut Script<'_>, agent: AgentId) -> Vec<u8> {
    let base = mad(
        SA,
        Method(script.pick(&[0x01, 0x81])),
        agent.tid(script.below(4) as u64),
    );
    let (number, length) = (script.byte().into(), 20 * u32::from(script.byte()));
    let mut bytes = match script.below(4) {
        0 => base,
        1 => ending(base, RmppType(script.byte() % 6), script.byte()),
        2 => ack(base, number, length / 20),
        _ => segment(base, number, script.flag(), length),
    }
    .to_vec();
    script.damage(&mut bytes);
    if script.below(4) == 0 {
        bytes.resize(script.pick(&[1, 60]) * usize::from(script.byte()), 0);
    }
    bytes
}

pub fn run(input: &[u8]) {
    let script = &mut Script(input);
    let (mut node, agent) = Node::with(
        SA,
        &[Method::GET],
        script.pick(&[Rmpp::Kernel, Rmpp::User, Rmpp::None]),
    );
    let mut last_send = None;
    while let Some(step) = script.step(10) {
        match step {
            0 => node.now.0 += ms(script.pick(&[1, 60, 1000, 50_000])).0,
            1 => memory::fail_after(script.below(3)),
            2 => node.log.room = Some(script.below(70)),
            3 => _ = last_send.map(|id| node.engine.cancel(&mut node.log, id)),
            4 | 5 => {
                let (message, timeout) = (message(script, agent), script.pick(&[0, 50, u32::MAX]));
                last_send = node.send_to(PEER, agent, &message, timeout, 1).ok();
            }
            _ => _ = node.receive_from(script.pick(&[PEER, STRANGER]), &message(script, agent)),
        }
        let fails = script.below(16) == 15;
        for posted in node.post() {
            node.engine.sent(&mut node.log, posted.wr_id, !fails);
        }
    }

    memory::disarm();
    node.log.room = None;
    node.flush();
    while let Some(deadline) = node.engine.deadline() {
        node.now = deadline;
        node.flush();
    }
    assert_eq!(
        node.log.ended.len(),
        node.accepted,
        "a send did not end once"
    );
    node.engine.unregister(agent);
    assert_eq!(memory::live(), 0, "a leak");
}
