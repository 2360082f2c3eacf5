// SPDX-License-Identifier: GPL-2.0

//! The performance management agent of every node.

use core::ops::Range;

use rrdma_mgmt::fields::{get, put};
use rrdma_mgmt::Storage;
use rrdma_wire::mad::{Class, Header, Mad, Method, Status, BASE_VERSION, HEADER_LEN};

use crate::counters::{Field, BASIC, EXTENDED};
use crate::Subnet;

const CLASS_VERSION: u8 = 1;
const CLASS_PORT_INFO: u16 = 0x01;
const PORT_COUNTERS: u16 = 0x12;
const PORT_COUNTERS_EXTENDED: u16 = 0x1d;

/// Where the attribute starts in the MAD.
const DATA_AT: usize = 64;
const COUNTER_SELECT_2: usize = 18;

// ClassPortInfo (IBTA 13.4.8.1): one MAD may select all ports, all eight 64-bit counters exist, and
// so does PortXmitWait. Answers take under 4.096 µs times 2 to the 18th, about a second.
const CAPABILITIES: u16 = (1 << 8) | (1 << 9) | (1 << 12);
const RESPONSE_TIME: u32 = 18;

const ALL_PORTS: u8 = 0xff;

pub(crate) fn claims(header: &Header) -> bool {
    header.class == Class::PERFORMANCE
        && matches!(header.method, Method::GET | Method::SET)
        && [CLASS_PORT_INFO, PORT_COUNTERS, PORT_COUNTERS_EXTENDED].contains(&header.attr_id)
}

/// Returns each field of both attributes, with the offset of its baseline. Resetting a counter in
/// one attribute leaves it in the other.
fn baselines() -> impl Iterator<Item = (&'static Field, usize)> {
    BASIC
        .iter()
        .chain(&EXTENDED)
        .zip((0..usize::MAX).step_by(size_of::<u64>()))
}

impl<S: Storage> Subnet<S> {
    /// Replaces the attribute of a MAD that this agent [`claims`] with that of the answer.
    #[inline(never)]
    pub(crate) fn answer_performance(
        &mut self,
        at: usize,
        header: &Header,
        mad: &mut Mad,
    ) -> Result<(), Status> {
        let asked: [u8; 20] = get(mad, DATA_AT);
        mad.get_mut(HEADER_LEN..).unwrap_or_default().fill(0);
        let data = mad.get_mut(DATA_AT..).unwrap_or_default();
        match (header.attr_id, header.method) {
            _ if header.class_version != CLASS_VERSION => Err(Status::BAD_VERSION),
            (CLASS_PORT_INFO, Method::SET) => Err(Status::UNSUPPORTED_ATTRIBUTE),
            (CLASS_PORT_INFO, _) => {
                put(data, 0, &[BASE_VERSION, CLASS_VERSION]);
                put(data, 2, &CAPABILITIES.to_be_bytes());
                put(data, 4, &RESPONSE_TIME.to_be_bytes());
                Ok(())
            }
            _ => self.report(at, header, &asked, data),
        }
    }

    fn report(
        &mut self,
        at: usize,
        header: &Header,
        asked: &[u8; 20],
        data: &mut [u8],
    ) -> Result<(), Status> {
        let [_, number, high, low] = get(asked, 0);
        put(data, 1, &[number, high, low]);
        let ports = self.selected(at, number).filter(|_| header.attr_mod == 0);
        let ports = ports.ok_or(Status::INVALID_VALUE)?;
        let (skipped, count, select_2) = match header.attr_id {
            PORT_COUNTERS => (0, BASIC.len(), asked[COUNTER_SELECT_2]),
            _ => (BASIC.len(), EXTENDED.len(), 0),
        };
        put(data, COUNTER_SELECT_2, &[select_2]);
        let fields = || baselines().skip(skipped).take(count);

        if header.method == Method::SET {
            let select = u32::from_be_bytes([0, select_2, high, low]);
            for port in ports.clone() {
                let mut record = *self.baselines.get(port);
                for (_, (field, offset)) in fields()
                    .enumerate()
                    .filter(|(bit, _)| (select >> bit) & 1 != 0)
                {
                    put(&mut record, offset, &self.total(port, field).to_ne_bytes());
                }
                self.baselines
                    .set(port, &record)
                    .map_err(|_| Status::BUSY)?;
            }
        }
        for (field, offset) in fields() {
            let since_reset = ports.clone().map(|port| {
                let baseline = u64::from_ne_bytes(get(self.baselines.get(port), offset));
                self.total(port, field).saturating_sub(baseline)
            });
            field.write(data, since_reset.fold(0, u64::saturating_add));
        }
        Ok(())
    }

    /// Returns the ports that PortSelect names.
    fn selected(&self, at: usize, number: u8) -> Option<Range<usize>> {
        let node = self.node_of(at)?;
        if number == ALL_PORTS {
            return Some(node.ports.clone());
        }
        // `perfquery LID` names no port, and sends 0.
        let port = node.port(number).or((number == 0).then_some(at))?;
        Some(port..port.saturating_add(1))
    }

    fn total(&self, port: usize, field: &Field) -> u64 {
        self.ports
            .get(port)
            .map_or(0, |port| port.counters.get(field.counter))
    }

    /// Makes both attributes show the whole total of a counter.
    pub(crate) fn forget_resets(&mut self, port: usize, counter: usize) {
        let mut record = *self.baselines.get(port);
        for (_, offset) in baselines().filter(|(field, _)| field.counter == counter) {
            put(&mut record, offset, &0u64.to_ne_bytes());
        }
        // Writing zeros allocates nothing.
        let _ = self.baselines.set(port, &record);
    }
}
