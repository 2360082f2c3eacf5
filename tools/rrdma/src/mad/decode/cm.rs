// SPDX-License-Identifier: GPL-2.0

//! Communication management: setting connections up and down, and resolving service IDs.

use std::net::SocketAddr;

use rrdma_wire::mad::cm::{IpHeader, Message, PortSpace, Rtu, ServiceId, IP_HEADER_LEN};
use rrdma_wire::mad::{Mad, HEADER_LEN, MAD_LEN};
use rrdma_wire::{Mtu, Psn, Qpn};

use super::{reject, Decoded};
use crate::value::{Names, Value};

/// LAP and APR, which start with the same two IDs as an RTU.
const ALTERNATE_PATH: [u16; 2] = [0x19, 0x1a];

pub fn decode(mad: &[u8], attr_id: u16, out: &mut Decoded) {
    let Some(mad): Option<&Mad> = mad.first_chunk::<MAD_LEN>() else {
        return;
    };
    // Private data runs to the end of the MAD, also in the messages whose structs leave it out.
    let private_from = |offset: usize, out: &mut Decoded| private(&mad[HEADER_LEN + offset..], out);
    match Message::parse(attr_id, mad) {
        Some(Message::Req(req)) => {
            out.push("local_comm_id", Value::Hex(req.local_id.into(), 32));
            out.push("service_id", Value::Hex(req.service.0, 64));
            out.push("transport", Value::code(req.transport.0, 2, TRANSPORTS));
            queue_pair(req.qpn, req.psn, out);
            let mtu = Mtu::from_code(req.mtu).map(|mtu| Value::Number(mtu.bytes().into()));
            out.push("mtu", mtu.unwrap_or(Value::Null));
            depths(req.responder_resources, req.initiator_depth, out);
            request_private(req.service, &req.private, out);
        }
        Some(Message::Mra(mra)) => {
            ids(mra.local_id, mra.remote_id, out);
            out.push("message", Value::code(mra.subject.0, 2, MRA_SUBJECTS));
            out.push("service_timeout", Value::Number(mra.service_timeout.into()));
            private_from(10, out);
        }
        Some(Message::Rej(rej)) => {
            ids(rej.local_id, rej.remote_id, out);
            out.push("message", Value::code(rej.subject.0, 2, REJ_SUBJECTS));
            reject::decode(&rej, out);
            private(&rej.private, out);
        }
        Some(Message::Rep(rep)) => {
            ids(rep.local_id, rep.remote_id, out);
            queue_pair(rep.sender_qp(), rep.psn, out);
            depths(rep.responder_resources, rep.initiator_depth, out);
            private(&rep.private, out);
        }
        Some(Message::Rtu(rtu)) => {
            ids(rtu.local_id, rtu.remote_id, out);
            private_from(8, out);
        }
        Some(Message::Dreq(dreq)) => {
            ids(dreq.local_id, dreq.remote_id, out);
            out.push("remote_qpn", Value::Number(dreq.remote_qpn.get().into()));
            private_from(12, out);
        }
        Some(Message::Drep(drep)) => {
            ids(drep.local_id, drep.remote_id, out);
            private_from(8, out);
        }
        Some(Message::SidrReq(req)) => {
            out.push("request_id", Value::Hex(req.request_id.into(), 32));
            out.push("service_id", Value::Hex(req.service.0, 64));
            out.push("pkey", Value::Hex(req.pkey.into(), 16));
            request_private(req.service, &req.private, out);
        }
        Some(Message::SidrRep(rep)) => {
            out.push("request_id", Value::Hex(rep.request_id.into(), 32));
            out.push("service_id", Value::Hex(rep.service.0, 64));
            out.push("result", Value::code(rep.status.0, 8, SIDR_RESULTS));
            out.push("qpn", Value::Number(rep.qpn.get().into()));
            out.push("qkey", Value::Hex(rep.qkey.into(), 32));
            private(&rep.private, out);
        }
        None if ALTERNATE_PATH.contains(&attr_id) => {
            let start = Rtu::parse(mad);
            ids(start.local_id, start.remote_id, out);
        }
        None => {}
    }
}

fn ids(local: u32, remote: u32, out: &mut Decoded) {
    out.push("local_comm_id", Value::Hex(local.into(), 32));
    out.push("remote_comm_id", Value::Hex(remote.into(), 32));
}

fn queue_pair(qpn: Qpn, psn: Psn, out: &mut Decoded) {
    out.push("qpn", Value::Number(qpn.get().into()));
    out.push("psn", Value::Hex(psn.get().into(), 24));
}

fn depths(responder: u8, initiator: u8, out: &mut Decoded) {
    out.push("responder_resources", Value::Number(responder.into()));
    out.push("initiator_depth", Value::Number(initiator.into()));
}

/// Shows what a program has put into a message. That has no length, so trailing zeros are left out.
fn private(field: &[u8], out: &mut Decoded) {
    let Some(last) = field.iter().rposition(|&byte| byte != 0) else {
        return;
    };
    let data = &field[..=last];
    out.push("private_data", Value::bytes(data));
    // A small number is often a letter or two by chance.
    if data.len() >= 4 && data.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        out.push("private_text", Value::Text(data.to_vec()));
    }
}

fn request_private(service: ServiceId, field: &[u8], out: &mut Decoded) {
    let start = ip_header(service, field, out).map_or(0, |()| IP_HEADER_LEN);
    private(&field[start..], out);
}

/// Reads the addresses that the RDMA CM puts first in the private data, if the service is its own.
fn ip_header(service: ServiceId, private: &[u8], out: &mut Decoded) -> Option<()> {
    let (space, port) = service.port()?;
    let [1, protocol] = space.0.to_be_bytes() else {
        return None;
    };
    let header = IpHeader::parse(private);
    // With native InfiniBand addresses, which only that port space has, there is no IP header.
    let is_optional = space == PortSpace::IB;
    out.check(header.is_some() || is_optional, "bad IP CM header");
    let (header, _) = header?;
    let destination = SocketAddr::new(header.destination, port);
    out.push("port_space", Value::code(protocol, 8, PORT_SPACES));
    out.push("source", Value::word(header.source.to_string()));
    out.push("destination", Value::word(destination.to_string()));
    Some(())
}

pub const ATTRIBUTES: Names = &[
    (0x10, "REQ"),
    (0x11, "MRA"),
    (0x12, "REJ"),
    (0x13, "REP"),
    (0x14, "RTU"),
    (0x15, "DREQ"),
    (0x16, "DREP"),
    (0x17, "SIDR_REQ"),
    (0x18, "SIDR_REP"),
    (0x19, "LAP"),
    (0x1a, "APR"),
];

const MRA_SUBJECTS: Names = &[(0, "REQ"), (1, "REP"), (2, "LAP")];
const REJ_SUBJECTS: Names = &[(0, "REQ"), (1, "REP"), (2, "other")];

const TRANSPORTS: Names = &[(0, "RC"), (1, "UC"), (2, "RD"), (3, "extended")];

const PORT_SPACES: Names = &[(0x06, "tcp"), (0x11, "udp"), (0x3f, "ib")];

const SIDR_RESULTS: Names = &[
    (0, "ok"),
    (1, "unsupported"),
    (2, "rejected"),
    (3, "no-qp"),
    (4, "redirect"),
    (5, "unsupported-version"),
];
