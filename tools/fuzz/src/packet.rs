// SPDX-License-Identifier: GPL-2.0

//! Packets, and the two ends of an RC connection. The script is the network between them.

use std::collections::VecDeque;

use rrdma_transport::congestion::Choice;
use rrdma_transport::{Features, Operation, Remote, Sge};
use rrdma_wire::{Grh, IpUdpHeaders, Mtu, Packet, Slice, Train};

use crate::script::Script;
use crate::sims::rc::sim::*;

/// Keys cover this much memory. As much again follows, and must never change.
const REGISTERED: usize = 8192;

fn post(script: &mut Script<'_>, host: &mut Machine) {
    let len = script.pick(&[8, 0, 1, 256, 257, 1500, 6000]);
    let Sge { addr, key, .. } = sge(32 * usize::from(script.byte()), len);
    let (at, local) = (Remote { addr, key }, [sge(0, len)]);
    let operation = match script.below(7) {
        0 | 1 => {
            host.post_recv(&local);
            return;
        }
        2 => SEND,
        3 | 4 => Operation::Write {
            to: at,
            imm: script.flag().then_some([0; 4]),
        },
        5 => Operation::Read { from: at },
        _ => Operation::FetchAdd { at, add: 1 },
    };
    host.post(operation, &local).fence = script.flag();
}

fn deliver(node: &mut Node, now: u64, bytes: &[u8], marked: bool) {
    if Packet::parse_agreed(bytes, node.rc.takes_carried_acks()).is_ok() {
        node.receive_marked(now, bytes, marked);
    }
}

pub fn run(input: &[u8]) {
    if let Some(ip_udp) = IpUdpHeaders::parse(input) {
        Grh::of(&ip_udp);
    }
    let _ = (Packet::parse_agreed(input, true), Slice::parse(input));
    if let Some((head, payload)) = input.split_first_chunk() {
        Train::parse_segment(head, payload.len() as u32);
    }

    let script = &mut Script(input);
    let mut setup = Setup {
        memory: 2 * REGISTERED,
        mtu: Mtu::Bytes256,
        depth: 16,
        ..Setup::default()
    };
    (setup.features, setup.is_extended) = script.pick(&[
        (Features::NONE, false),
        (Features::ALL, false),
        (Features::NONE, true),
    ]);
    setup.congestion.algorithm = script.pick(&Choice::ALL);
    let mut nodes = [Node::new(&setup), Node::new(&setup)];
    let guards = nodes.each_mut().map(|node| {
        node.host.registered = 0..REGISTERED;
        node.host.memory[REGISTERED..].to_vec()
    });
    let (mut inbound, mut now) = (<[VecDeque<Vec<u8>>; 2]>::default(), 0);

    while let Some(step) = script.step(24) {
        let (node, queue) = (&mut nodes[step % 2], &mut inbound[step % 2]);
        match step / 2 {
            0 | 1 => post(script, &mut node.host),
            2 => now += script.pick(&[MICROSECOND, 100 * MICROSECOND, 5 * MILLISECOND, SECOND]),
            3 => _ = queue.pop_front(),
            4 => queue.rotate_left(queue.len().min(1)),
            5 => {
                (node.host.absent, node.host.budget) =
                    (script.pick(&[0, 20]), script.pick(&[100, 1]))
            }
            6 if script.flag() => _ = node.rc.drain(true),
            6 => _ = node.rc.resume(),
            7 => {
                let len = script.byte().into();
                deliver(node, now, script.bytes(len), false);
            }
            8 => {
                let mut copy = queue.front().cloned().unwrap_or_default();
                script.damage(&mut copy);
                deliver(node, now, &copy, false);
            }
            _ => {
                let (count, marked) = (script.pick(&[1, 2, 200]).min(queue.len()), script.flag());
                queue
                    .drain(..count)
                    .for_each(|bytes| deliver(node, now, &bytes, marked));
            }
        }
        inbound[1 - step % 2].extend(node.transmit(now));
    }

    for (mut node, guard) in nodes.into_iter().zip(guards) {
        node.rc.fail();
        while node.host.sent.len() as u64 != node.host.posted() {
            let before = node.host.sent.len();
            node.transmit(now);
            assert!(node.host.sent.len() > before, "a request never completes");
        }
        assert!(node
            .host
            .sent
            .iter()
            .zip(0..)
            .all(|(completion, id)| completion.id == id));
        assert!(node.host.memory[REGISTERED..] == guard, "a stray write");
    }
}
