// SPDX-License-Identifier: GPL-2.0

//! ACK, STOP and ABORT packets, and the queue in which they wait for the host.

use rrdma_wire::mad::{Header, RmppHeader, RmppStatus, RmppType, MAD_LEN};

use crate::fields::{get, put};
use crate::limits::MAX_CONTROL_PACKETS;
use crate::storage::retain;
use crate::{Address, Counter, Host, List, Marks, PostError, Storage, Types, WrId};

/// The headers of a control packet, which has no data. They repeat those of its transfer, because
/// the peer finds the agent by class, method and OUI.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Control([u8; 64]);

impl Control {
    /// Starts a packet that goes the same way as `message`.
    pub(crate) fn same_direction(header: &Header, message: &[u8]) -> Self {
        let headers = message.get(..header.class.data_offset());
        Self(get(headers.unwrap_or_default(), 0))
    }

    /// Starts a packet that goes back to where `message` came from.
    pub(crate) fn reverse_direction(header: &Header, message: &[u8]) -> Self {
        let mut control = Self::same_direction(header, message);
        let method = header.method.reversed();
        // The array has room for every header.
        let _ = Header { method, ..*header }.write(&mut control.0);
        control
    }

    pub(crate) fn ack(self, segment: u32, allowed: u32) -> Self {
        self.with(RmppHeader {
            segment,
            length_or_window: allowed,
            ..RmppHeader::new(RmppType::ACK)
        })
    }

    /// Makes it a STOP or an ABORT, whichever has this status.
    pub(crate) fn end(self, status: RmppStatus) -> Self {
        let kind = match status {
            RmppStatus::RESOURCES_EXHAUSTED => RmppType::STOP,
            _ => RmppType::ABORT,
        };
        self.with(RmppHeader {
            status,
            ..RmppHeader::new(kind)
        })
    }

    fn with(mut self, rmpp: RmppHeader) -> Self {
        let _ = rmpp.write(&mut self.0);
        self
    }
}

/// The control packets to send. Losing one is safe: the peer's timers recover from it.
pub(crate) struct Controls<T: Types>(<T::Storage as Storage>::List<(Control, T::Address)>);

impl<T: Types> Controls<T> {
    pub(crate) fn new() -> Self {
        Self(Default::default())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn push(&mut self, host: &mut impl Host<T>, control: Control, to: &T::Address) {
        // A retransmitted window would otherwise draw the same ACK for each of its segments.
        let last = self.0.last();
        if last.is_some_and(|(last, peer)| *last == control && peer.same_peer(to)) {
            return;
        }
        if self.0.len() >= MAX_CONTROL_PACKETS {
            host.count(Counter::RmppControlDropped);
        } else if self.0.push((control, *to)).is_err() {
            host.count(Counter::NoMemory);
        }
    }

    /// Posts packets in order, and returns whether the host became busy.
    pub(crate) fn post(&mut self, host: &mut impl Host<T>) -> bool {
        let mut busy = false;
        retain(&mut self.0, |(control, to)| {
            if !busy {
                let mut mad = [0; MAD_LEN];
                put(&mut mad, 0, &control.0);
                match host.post(WrId::CONTROL, &mad, to, Marks::default()) {
                    Ok(()) => {}
                    Err(PostError::Busy) => busy = true,
                    Err(PostError::Failed) => host.count(Counter::RmppControlDropped),
                }
            }
            busy
        });
        busy
    }
}
