// SPDX-License-Identifier: GPL-2.0

//! A subnet manager that knows only what SMPs tell it.

use std::collections::HashMap;

use super::*;

/// An end port that a sweep has found.
struct Found {
    path: Vec<u8>,
    is_switch: bool,
    /// A switch's ports that are up, and what each leads to.
    links: Vec<(u8, usize)>,
}

impl Sim {
    /// Discovers the subnet, gives LIDs from 1 in that order, writes the shortest routes, and makes
    /// the ports active. Returns the number of end ports.
    pub(crate) fn sweep(&mut self) -> usize {
        let found = self.discover();
        for (lid, end) in (1u16..).zip(&found) {
            let [high, low] = lid.to_be_bytes();
            let reply = self.amend(&end.path, 0, &[(16, high), (17, low), (19, 1)]);
            assert_eq!(reply.status, 0);
        }
        for (index, end) in found.iter().enumerate().filter(|(_, end)| end.is_switch) {
            for (block, ports) in (0..).zip(routes(&found, index).chunks(64)) {
                let mut data = [0xff; 64];
                data[..ports.len()].copy_from_slice(ports);
                assert_eq!(
                    self.set(&end.path, LFT, block, &data),
                    Reply { status: 0, data }
                );
            }
            let mut info = self.get(&end.path, SWITCH_INFO, 0).data;
            info[6..8].copy_from_slice(&(found.len() as u16).to_be_bytes());
            assert_eq!(self.set(&end.path, SWITCH_INFO, 0, &info).status, 0);
        }
        for state in [3, 4] {
            for end in &found {
                for port in end.links.iter().map(|link| link.0).chain([0]) {
                    if self.get(&end.path, PORT_INFO, port.into()).data[32] & 0x0f < state {
                        assert_eq!(self.amend(&end.path, port, &[(32, state)]).status, 0);
                    }
                }
            }
        }
        self.host.changes.clear();
        found.len()
    }

    fn discover(&mut self) -> Vec<Found> {
        let (mut found, mut by_guid) = (Vec::<Found>::new(), HashMap::new());
        let mut probes = VecDeque::from([(None, vec![]), (None, vec![SM.port])]);
        while let Some((from, path)) = probes.pop_front() {
            let info = self.get(&path, NODE_INFO, 0).data;
            let index = *by_guid.entry(info[20..28].to_vec()).or_insert(found.len());
            if let Some(from) = from {
                let from: &mut Found = &mut found[from];
                from.links.push((*path.last().unwrap(), index));
            }
            if index < found.len() {
                continue;
            }
            let is_switch = info[2] == 2;
            for port in (1..=info[3]).filter(|_| is_switch) {
                if self.get(&path, PORT_INFO, port.into()).data[32] & 0x0f > 1 {
                    probes.push_back((Some(index), [&path[..], &[port]].concat()));
                }
            }
            found.push(Found {
                path,
                is_switch,
                links: Vec::new(),
            });
        }
        found
    }
}

/// Returns a switch's port for each LID.
fn routes(found: &[Found], switch: usize) -> Vec<u8> {
    let mut table = vec![0xff; found.len() + 1];
    table[switch + 1] = 0;
    let mut next = VecDeque::from_iter(found[switch].links.iter().copied());
    while let Some((port, end)) = next.pop_front() {
        if table[end + 1] == 0xff {
            table[end + 1] = port;
            next.extend(found[end].links.iter().map(|link| (port, link.1)));
        }
    }
    table
}
