// SPDX-License-Identifier: GPL-2.0

//! A performance management agent, which reports counters that the host keeps.

use rrdma_wire::mad::{Class, Header, Mad, Method, Status, BASE_VERSION, HEADER_LEN};

use crate::fields::{get, put};
use crate::qp::CLASS_PORT_INFO;

const CLASS_VERSION: u8 = 1;
const PORT_COUNTERS: u16 = 0x12;
const PORT_COUNTERS_EXTENDED: u16 = 0x1d;

/// Where the attribute starts in the MAD.
const DATA_AT: usize = 64;

// ClassPortInfo (IBTA 13.4.8.1): one MAD may select all ports, and there are 64-bit counters,
// though not the unicast and multicast ones. Answers take under 4.096 µs times 2 to the 18th, about
// a second.
const CAPABILITIES: u16 = (1 << 8) | (1 << 10);
const RESPONSE_TIME: u32 = 18;

const ALL_PORTS: u8 = 0xff;

/// A port's totals, none of which ever decreases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Packets sent.
    pub sent_packets: u64,
    /// Bytes sent.
    pub sent_bytes: u64,
    /// Packets received.
    pub received_packets: u64,
    /// Bytes received.
    pub received_bytes: u64,
    /// Packets that could not be sent.
    pub send_discards: u64,
    /// Packets received with an error.
    pub receive_errors: u64,
    /// How often the link has gone down.
    pub link_downs: u64,
}

/// A counter's place in an attribute.
struct Field {
    /// Its bit in CounterSelect.
    select: u16,
    offset: usize,
    width: usize,
    total: fn(&Snapshot) -> u64,
}

const fn field(bit: u32, offset: usize, width: usize, total: fn(&Snapshot) -> u64) -> Field {
    Field {
        select: 1 << bit,
        offset,
        width,
        total,
    }
}

// The fields of PortCounters (IBTA 16.1.3.5) and PortCountersExtended (IBTA 16.1.4.11). Data is
// counted in words of four bytes.
static BASIC: [Field; 7] = [
    field(2, 7, 1, |port| port.link_downs),
    field(3, 8, 2, |port| port.receive_errors),
    field(6, 14, 2, |port| port.send_discards),
    field(12, 24, 4, |port| port.sent_bytes / 4),
    field(13, 28, 4, |port| port.received_bytes / 4),
    field(14, 32, 4, |port| port.sent_packets),
    field(15, 36, 4, |port| port.received_packets),
];
static EXTENDED: [Field; 4] = [
    field(0, 8, 8, |port| port.sent_bytes / 4),
    field(1, 16, 8, |port| port.received_bytes / 4),
    field(2, 24, 8, |port| port.sent_packets),
    field(3, 32, 8, |port| port.received_packets),
];

/// The agent of one port. A reset only moves a baseline, so the host's totals stay true.
#[derive(Clone, Debug)]
pub struct Pma {
    port: u8,
    basic: [u64; 7],
    extended: [u64; 4],
}

impl Pma {
    /// Returns the agent of the port with this number.
    pub fn new(port: u8) -> Self {
        Self {
            port,
            basic: [0; 7],
            extended: [0; 4],
        }
    }

    /// Writes `answer` and returns `true` if `request` is a Get or Set of one of this agent's
    /// attributes. Any other MAD is left for the engine. `snapshot` is called only if needed.
    pub fn process(
        &mut self,
        request: &Mad,
        answer: &mut Mad,
        snapshot: impl FnOnce() -> Snapshot,
    ) -> bool {
        let Some(header) = Header::parse(request).ok().filter(is_claimed) else {
            return false;
        };
        *answer = *request;
        answer
            .iter_mut()
            .skip(HEADER_LEN)
            .for_each(|byte| *byte = 0);
        let asked = request.get(DATA_AT..).unwrap_or_default();
        let data = answer.get_mut(DATA_AT..).unwrap_or_default();
        let status = match (header.attr_id, header.method) {
            _ if header.class_version != CLASS_VERSION => Status::BAD_VERSION,
            (CLASS_PORT_INFO, Method::SET) => Status::UNSUPPORTED_ATTRIBUTE,
            (CLASS_PORT_INFO, _) => {
                put(data, 0, &[BASE_VERSION, CLASS_VERSION]);
                put(data, 2, &CAPABILITIES.to_be_bytes());
                put(data, 4, &RESPONSE_TIME.to_be_bytes());
                Status::OK
            }
            _ => self.counters(&header, asked, data, &snapshot()),
        };
        header.answer(status).write(answer).is_ok()
    }

    fn counters(
        &mut self,
        header: &Header,
        asked: &[u8],
        data: &mut [u8],
        now: &Snapshot,
    ) -> Status {
        let [_, port, select @ ..] = get::<4>(asked, 0);
        put(data, 1, &[port]);
        put(data, 2, &select);
        // `perfquery LID` names no port, and sends 0.
        if ![self.port, 0, ALL_PORTS].contains(&port) || header.attr_mod != 0 {
            return Status::INVALID_VALUE;
        }
        let (fields, baselines): (&[Field], &mut [u64]) = match header.attr_id {
            PORT_COUNTERS => (&BASIC, &mut self.basic),
            _ => (&EXTENDED, &mut self.extended),
        };
        for (field, baseline) in fields.iter().zip(baselines) {
            let total = (field.total)(now);
            if header.method == Method::SET && u16::from_be_bytes(select) & field.select != 0 {
                *baseline = total;
            }
            field.write(data, total.saturating_sub(*baseline));
        }
        Status::OK
    }
}

fn is_claimed(header: &Header) -> bool {
    header.class == Class::PERFORMANCE
        && matches!(header.method, Method::GET | Method::SET)
        && [CLASS_PORT_INFO, PORT_COUNTERS, PORT_COUNTERS_EXTENDED].contains(&header.attr_id)
}

impl Field {
    /// A counter that overflows its field sticks at all ones (IBTA 16.1.3.5).
    fn write(&self, data: &mut [u8], value: u64) {
        let excess = size_of::<u64>().saturating_sub(self.width);
        let fits = value
            .to_be_bytes()
            .iter()
            .take(excess)
            .all(|&byte| byte == 0);
        let bytes = if fits { value } else { u64::MAX }.to_be_bytes();
        put(data, self.offset, bytes.get(excess..).unwrap_or_default());
    }
}
