// SPDX-License-Identifier: GPL-2.0

//! Traps 128 and 144, which tell the subnet manager of a change until it represses them.
//!
//! Raising a trap only queues it. Each entry point ends by sending what is due, so a trap follows
//! the answer to the Set that caused it.

use rrdma_mgmt::fields::put;
use rrdma_mgmt::{Instant, Storage};
use rrdma_wire::mad::{Class, Header, Mad, Method, Smp, SmpAttribute, MAD_LEN};

use crate::directed::Step;
use crate::partition::DEFAULT_PKEY;
use crate::port::Traps;
use crate::{sma, Datagram, Host, Subnet};

/// A trap whose own route was cut gets through once the manager has rerouted. One that nobody
/// hears is given up, because a sweep finds the change too.
const SENDS: u8 = 10;
const INTERVAL_MS: u32 = 1000;

const LINK_STATE_CHANGED: u16 = 128;
const LOCAL_CHANGE: u16 = 144;

// The first byte of a Notice.
const GENERIC: u8 = 0x80;
const URGENT: u8 = 1;
const INFORMATIONAL: u8 = 4;

impl<S: Storage> Subnet<S> {
    /// Returns when [`on_timer`](Self::on_timer) next has work.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.ends.get(self.first_trap?)?.traps.due
    }

    /// Sends the traps that are due.
    pub fn on_timer(&mut self, now: Instant, host: &mut impl Host) {
        // The second bound matters only if the clock is at its end.
        let next = now.after_ms(INTERVAL_MS);
        while self
            .next_deadline()
            .is_some_and(|due| due <= now && due < next)
        {
            if self
                .first_trap
                .and_then(|end| self.send_traps(end, next, host))
                .is_none()
            {
                break;
            }
        }
    }

    /// Raises trap 128 at the switch with this port.
    pub(crate) fn raise_link_state(&mut self, port: usize) {
        self.raise(port, |traps, tid| traps.link_state = Some(tid));
    }

    /// Raises trap 144 at the end port that speaks for this port.
    pub(crate) fn raise_local_change(&mut self, port: usize, is_renamed: bool) {
        self.raise(port, |traps, tid| {
            traps.is_renamed = is_renamed || (traps.is_renamed && traps.local_change.is_some());
            traps.local_change = Some(tid);
        });
    }

    /// Stops the trap with this TID. A later change has another TID, so it is still told.
    pub(crate) fn repress(&mut self, port: usize, tid: u64) -> Option<()> {
        let end = self.ports.get(port)?.end;
        let traps = self.traps(end)?;
        traps.link_state.take_if(|own| *own == tid);
        traps.local_change.take_if(|own| *own == tid);
        match traps.link_state.or(traps.local_change) {
            Some(_) => Some(()),
            None => self.dequeue(end),
        }
    }

    fn raise(&mut self, port: usize, mark: impl FnOnce(&mut Traps, u64)) -> Option<()> {
        let end = self.ports.get(port)?.end;
        let record = self.ends.get_mut(end)?;
        if record.settings.lid == 0 || record.settings.sm_lid == 0 {
            return None;
        }
        self.last_tid = self.last_tid.wrapping_add(1);
        mark(&mut record.traps, self.last_tid);
        record.traps.sends_left = SENDS;
        self.dequeue(end);
        self.enqueue(end, Instant(0), None, self.first_trap)
    }

    #[inline(never)]
    fn send_traps(&mut self, end: usize, next: Instant, host: &mut impl Host) -> Option<()> {
        self.dequeue(end)?;
        let traps = self.traps(end)?;
        traps.sends_left = traps.sends_left.saturating_sub(1);
        let pending = [
            (LINK_STATE_CHANGED, traps.link_state),
            (LOCAL_CHANGE, traps.local_change),
        ];
        if traps.sends_left == 0 {
            (traps.link_state, traps.local_change) = (None, None);
        } else {
            self.enqueue(end, next, self.last_trap, None)?;
        }
        for (number, tid) in pending {
            let Some(tid) = tid else { continue };
            let mad = &mut [0; MAD_LEN];
            let (port, mut datagram) = self.write_trap(end, number, tid, mad)?;
            // The port that drops a trap counts it.
            let _ = self.carry(port, Step::Lid(datagram.dlid), &mut datagram, mad, host);
        }
        Some(())
    }

    /// Writes a trap, and returns the port that sends it and its addresses.
    fn write_trap(
        &self,
        end: usize,
        number: u16,
        tid: u64,
        mad: &mut Mad,
    ) -> Option<(usize, Datagram)> {
        let end = self.ends.get(end)?;
        let lid = end.settings.lid.to_be_bytes();
        let notice = &mut [0; 64];
        put(notice, 3, &[self.node_of(end.port)?.kind as u8]);
        put(notice, 4, &number.to_be_bytes());
        put(notice, 6, &lid);
        if number == LINK_STATE_CHANGED {
            put(notice, 0, &[GENERIC | URGENT]);
            put(notice, 10, &lid);
        } else {
            // OtherLocalChanges, and the flag that says which.
            let is_renamed = [0, end.traps.is_renamed.into()];
            put(notice, 0, &[GENERIC | INFORMATIONAL]);
            put(notice, 12, &lid);
            put(notice, 14, &is_renamed);
            put(notice, 16, &end.capabilities.to_be_bytes());
            put(notice, 20, &is_renamed);
            put(notice, 22, &end.capabilities_2.to_be_bytes());
        }
        let class = Class::SUBNET_LID_ROUTED;
        let header = Header::new(
            class,
            sma::CLASS_VERSION,
            Method::TRAP,
            SmpAttribute::NOTICE,
        );
        Header { tid, ..header }.write(mad).ok()?;
        Smp::write_data(mad, notice).ok()?;
        let datagram = Datagram {
            slid: end.settings.lid,
            dlid: end.settings.sm_lid,
            sl: end.settings.sm_sl,
            pkey: DEFAULT_PKEY,
            src_qp: 0,
            dst_qp: 0,
        };
        Some((end.port, datagram))
    }

    fn traps(&mut self, end: usize) -> Option<&mut Traps> {
        self.ends.get_mut(end).map(|end| &mut end.traps)
    }

    fn enqueue(
        &mut self,
        end: usize,
        due: Instant,
        earlier: Option<usize>,
        later: Option<usize>,
    ) -> Option<()> {
        self.traps(end)?.due = Some(due);
        self.join(earlier, Some(end))?;
        self.join(Some(end), later)
    }

    /// Takes an end port out of the queue, or returns `None` if it is not there.
    fn dequeue(&mut self, end: usize) -> Option<()> {
        let traps = self.traps(end)?;
        traps.due.take()?;
        let (earlier, later) = (traps.earlier, traps.later);
        self.join(earlier, later)
    }

    /// Makes two end ports neighbours in the queue. `None` is one of its ends.
    fn join(&mut self, earlier: Option<usize>, later: Option<usize>) -> Option<()> {
        match earlier {
            Some(earlier) => self.traps(earlier)?.later = later,
            None => self.first_trap = later,
        }
        match later {
            Some(later) => self.traps(later)?.earlier = earlier,
            None => self.last_trap = earlier,
        }
        Some(())
    }
}
