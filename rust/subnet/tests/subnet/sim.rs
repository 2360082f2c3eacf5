// SPDX-License-Identifier: GPL-2.0

//! A host for a subnet: the MAD layer of its attached ports, and a clock.

mod manager;
#[allow(dead_code)]
#[path = "../../../mgmt/tests/mad/sim/memory.rs"]
pub(crate) mod memory;
mod topologies;

pub(crate) use memory::Heap;
pub(crate) use rrdma_mgmt::Instant;
pub(crate) use rrdma_subnet::plan::*;
pub(crate) use rrdma_subnet::*;
pub(crate) use rrdma_wire::mad::{Class, Header, Mad, Method, SmpData, MAD_LEN};
pub(crate) use topologies::*;

use std::collections::VecDeque;

use rrdma_mgmt::route::{incoming, outgoing, Route};

pub(crate) const NODE_INFO: u16 = 0x11;
pub(crate) const SWITCH_INFO: u16 = 0x12;
pub(crate) const PORT_INFO: u16 = 0x15;
pub(crate) const PKEY_TABLE: u16 = 0x16;
pub(crate) const SL_TO_VL: u16 = 0x17;
pub(crate) const LFT: u16 = 0x19;
pub(crate) const MFT: u16 = 0x1b;
pub(crate) const PERMISSIVE: u16 = 0xffff;

/// The manager's port.
pub(crate) const SM: PortId = port(0, 1);

pub(crate) const fn port(node: u32, port: u8) -> PortId {
    PortId {
        node: NodeId(node),
        port,
    }
}

pub(crate) fn datagram(qp: u32, slid: u16, dlid: u16) -> Datagram {
    Datagram {
        slid,
        dlid,
        sl: 0,
        pkey: 0xffff,
        src_qp: qp,
        dst_qp: qp,
    }
}

/// Three packets of 100 bytes.
pub(crate) fn packets(dlid: u16) -> Packets {
    Packets {
        slid: 1,
        dlid,
        sl: 0,
        pkey: 0xffff,
        count: 3,
        bytes: 300,
        longest: 76,
    }
}

/// Returns a Get, or a Set of `data`.
pub(crate) fn request(class: u8, attr_id: u16, attr_mod: u32, data: Option<&[u8]>) -> Mad {
    let method = data.map_or(Method::GET, |_| Method::SET);
    let mut mad = [0; MAD_LEN];
    let header = Header::new(Class(class), 1, method, attr_id);
    Header {
        tid: 0x1234_5678,
        attr_mod,
        ..header
    }
    .write(&mut mad)
    .unwrap();
    let data = data.unwrap_or_default();
    mad[64..][..data.len()].copy_from_slice(data);
    mad
}

/// Makes an SMP follow a directed route all the way.
pub(crate) fn along(path: &[u8], mut mad: Mad) -> Mad {
    (mad[1], mad[7]) = (0x81, path.len() as u8);
    mad[32..36].fill(0xff);
    mad[129..][..path.len()].copy_from_slice(path);
    mad
}

/// An answer's status, without the direction bit, and the start of its attribute.
#[derive(Debug, PartialEq)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) data: SmpData,
}

#[derive(Default)]
pub(crate) struct Ports {
    delivered: VecDeque<(PortId, Datagram, Mad)>,
    pub(crate) changes: Vec<(PortId, bool)>,
}

impl Host for Ports {
    fn deliver(&mut self, to: PortId, datagram: &Datagram, mad: &Mad) {
        self.delivered.push_back((to, *datagram, *mad));
    }

    fn changed(&mut self, port: PortId, reregister: bool) {
        self.changes.push((port, reregister));
    }
}

pub(crate) struct Sim {
    pub(crate) subnet: Subnet<Heap>,
    pub(crate) host: Ports,
    pub(crate) now: Instant,
    /// What the attached ports' own agents have left for their users.
    pub(crate) unclaimed: Vec<(PortId, Datagram, Mad)>,
}

impl Sim {
    pub(crate) fn new(builder: Builder<Heap>) -> Self {
        Self {
            subnet: builder.finish().unwrap(),
            host: Ports::default(),
            now: Instant(0),
            unclaimed: Vec::new(),
        }
    }

    pub(crate) fn status(&self, port: PortId) -> PortStatus {
        self.subnet.status(port).unwrap()
    }

    pub(crate) fn lid(&self, node: u32) -> u16 {
        self.status(port(node, 1)).lid
    }

    /// Sends a MAD as a port's MAD layer does, and runs until all is quiet.
    pub(crate) fn post(&mut self, from: PortId, datagram: Datagram, mad: Mad) -> Result<(), Loss> {
        let sent = self.transmit(from, datagram, mad);
        sent.and(self.settle())
    }

    fn transmit(&mut self, from: PortId, datagram: Datagram, mut mad: Mad) -> Result<(), Loss> {
        match outgoing(&mut mad, from.port) {
            Route::Local => self.receive(from, datagram, mad),
            Route::Wire => self
                .subnet
                .send_mad(from, &datagram, &mad, self.now, &mut self.host),
            Route::Discard => Err(Loss::BadDirectedRoute),
        }
    }

    /// Takes in what has been delivered.
    pub(crate) fn settle(&mut self) -> Result<(), Loss> {
        let mut outcome = Ok(());
        while let Some((to, datagram, mut mad)) = self.host.delivered.pop_front() {
            assert!(self.subnet.is_attached(to.node) && datagram.dst_qp <= 1);
            outcome = outcome.and(match incoming(&mut mad, to.port) {
                Route::Local => self.receive(to, datagram, mad),
                _ => Err(Loss::BadDirectedRoute),
            });
        }
        outcome
    }

    fn receive(&mut self, at: PortId, from: Datagram, mad: Mad) -> Result<(), Loss> {
        let mut answer = [0; MAD_LEN];
        match self
            .subnet
            .process(at, &mad, &mut answer, self.now, &mut self.host)
        {
            Verdict::Answered => {
                let back = datagram(from.dst_qp, self.status(at).lid, from.slid);
                return self.transmit(at, back, answer);
            }
            Verdict::BadKey => return Err(Loss::BadKey),
            Verdict::Unclaimed => self.unclaimed.push((at, from, mad)),
            Verdict::Consumed => {}
        }
        assert_eq!(answer, [0; MAD_LEN]);
        Ok(())
    }

    /// Sends a request from the manager's port, and returns the whole answer.
    pub(crate) fn exchange(&mut self, datagram: Datagram, request: Mad) -> Result<Mad, Loss> {
        let earlier = self.unclaimed.len();
        self.post(SM, datagram, request)?;
        let mut new = self.unclaimed[earlier..].iter();
        let found = new.position(|(to, _, mad)| *to == SM && mad[3] == 0x81);
        let (_, _, answer) = self
            .unclaimed
            .remove(earlier + found.ok_or(Loss::NotReceived)?);
        // opensm drops an answer whose TID, attribute or modifier is not that of its request.
        assert_eq!(
            (&answer[8..18], &answer[20..24]),
            (&request[8..18], &request[20..24])
        );
        Ok(answer)
    }

    pub(crate) fn ask(&mut self, dlid: u16, request: Mad) -> Result<Reply, Loss> {
        let qp = u32::from(!Class(request[1]).is_smi());
        let answer = self.exchange(datagram(qp, self.lid(0), dlid), request)?;
        Ok(Reply {
            status: u16::from_be_bytes([answer[4] & 0x7f, answer[5]]),
            data: answer[64..128].try_into().unwrap(),
        })
    }

    pub(crate) fn get(&mut self, path: &[u8], attribute: u16, modifier: u32) -> Reply {
        self.ask(
            PERMISSIVE,
            along(path, request(1, attribute, modifier, None)),
        )
        .unwrap()
    }

    pub(crate) fn set(&mut self, path: &[u8], attribute: u16, modifier: u32, data: &[u8]) -> Reply {
        self.ask(
            PERMISSIVE,
            along(path, request(1, attribute, modifier, Some(data))),
        )
        .unwrap()
    }

    /// Sets PortInfo as opensm does: what it read, with no change of state, and then its own values.
    pub(crate) fn amend(&mut self, path: &[u8], port: u8, bytes: &[(usize, u8)]) -> Reply {
        let mut info = self.get(path, PORT_INFO, port.into()).data;
        (info[32], info[33]) = (info[32] & 0xf0, 0x02);
        bytes.iter().for_each(|&(offset, byte)| info[offset] = byte);
        self.set(path, PORT_INFO, port.into(), &info)
    }

    /// Sends packets from the manager's port, and returns the attached nodes that they reach.
    pub(crate) fn send(&mut self, packets: Packets) -> Result<Vec<u32>, Loss> {
        self.send_from(SM, packets)
    }

    pub(crate) fn send_from(&mut self, from: PortId, packets: Packets) -> Result<Vec<u32>, Loss> {
        let mut reached = Vec::new();
        let arrive = |port: PortId| reached.push(port.node.0);
        self.subnet
            .send(from, &packets, self.now, &mut self.host, arrive)?;
        reached.sort_unstable();
        Ok(reached)
    }

    pub(crate) fn plug(&mut self, port: PortId, is_plugged: bool) {
        self.subnet
            .set_plugged(port, is_plugged, self.now, &mut self.host)
            .unwrap();
        let _ = self.settle();
    }

    pub(crate) fn wait_ms(&mut self, millis: u32) {
        self.now = self.now.after_ms(millis);
        self.subnet.on_timer(self.now, &mut self.host);
        let _ = self.settle();
    }

    /// Returns every port.
    pub(crate) fn ports(&self) -> Vec<PortId> {
        let count = |node| self.subnet.node(NodeId(node)).unwrap().ports;
        let all =
            (0..self.subnet.nodes()).flat_map(|node| (0..=count(node)).map(move |n| port(node, n)));
        all.filter(|port| self.subnet.status(*port).is_some())
            .collect()
    }
}
