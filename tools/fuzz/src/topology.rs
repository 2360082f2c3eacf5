// SPDX-License-Identifier: GPL-2.0

//! Topology files. Each must give either a message with a line, or a subnet that is sound.

use std::collections::{HashMap, HashSet};

use rrdma_topology::plan::{Kind, MAX_PORTS, MAX_TEXT};
use rrdma_topology::{parse, Topology};

use crate::script::Script;

const SAMPLE: &str = include_str!("../../topology/tests/cluster.net");

const TOKENS: [&str; 14] = [
    "\"",
    "#",
    "\n",
    "[254]",
    "(0)",
    "(ffffffffffffffff)",
    " w=31 s=0 e=15",
    "\u{a0}",
    "\nHca 254 \"a\"\n",
    "\nSwitch 2 \"s\"\n[1] \"s\"[2]\n",
    "\n[2] \"a\"\n",
    "\ncaguid=0xffffffffffffffff\n",
    "\nhcaguids+1\n",
    "\nextspeed=2\n",
];

/// Reads the input as a file, and then as a script of changes to a good one.
pub fn run(input: &[u8]) {
    check(input);

    let mut script = Script(input);
    let mut lines: Vec<Vec<u8>> = SAMPLE.split_inclusive('\n').map(Vec::from).collect();
    while let Some(step) = script.step(6) {
        let (at, other) = (script.below(lines.len()), script.below(lines.len()));
        let column = script.below(lines[at].len() + 1);
        let before = lines.clone();
        match step {
            0 => lines[at].truncate(column),
            1 => lines[at] = lines[other].clone(),
            2 => lines.swap(at, other),
            3 => script.damage(&mut lines[at]),
            4 => drop(lines[at].splice(column..column, script.pick(&TOKENS).bytes())),
            _ => {
                let mut digits = lines[at].iter_mut().skip(column);
                if let Some(digit) = digits.find(|byte| byte.is_ascii_digit()) {
                    *digit = script.pick(b"01234");
                }
            }
        }
        // A fault would hide all that follows it.
        if !check(&lines.concat()) {
            lines = before;
        }
    }
}

/// Returns whether the file was accepted.
fn check(file: &[u8]) -> bool {
    let parsed = parse(file);
    match &parsed {
        Ok(topology) => assert_sound(topology),
        Err(error) => {
            let lines = 1..=file.split(|&byte| byte == b'\n').count();
            assert!(error.line.is_none_or(|line| lines.contains(&line)));
            assert!(!error.cause.contains(char::is_control), "{error:?}");
        }
    }
    parsed.is_ok()
}

fn assert_sound(Topology { nodes, cables }: &Topology) {
    let (mut ids, mut port_guids) = (HashSet::new(), HashSet::new());
    let owners: HashMap<_, _> = nodes.iter().map(|node| (node.guid, &node.id)).collect();
    assert!(!nodes.is_empty() && owners.len() == nodes.len() && !owners.contains_key(&0));
    for node in nodes {
        assert!(ids.insert(&node.id) && (1..=MAX_PORTS).contains(&node.ports));
        for text in [&node.id, &node.description] {
            assert!(text.len() <= MAX_TEXT && !text.contains(&0));
        }
        let is_switch = node.kind == Kind::Switch;
        let expected = if is_switch { 0 } else { node.ports };
        assert_eq!(node.port_guids.len(), expected.into());
        for &guid in &node.port_guids {
            assert!(guid != 0 && port_guids.insert(guid));
            assert!(owners.get(&guid).is_none_or(|&owner| *owner == node.id));
        }
    }

    let mut cabled = HashSet::new();
    for cable in cables {
        assert!([1, 2, 4, 8, 12].contains(&cable.width));
        for end in cable.ends {
            let ports = 1..=nodes[end.node.0 as usize].ports;
            assert!(ports.contains(&end.port) && cabled.insert(end));
        }
    }
}
