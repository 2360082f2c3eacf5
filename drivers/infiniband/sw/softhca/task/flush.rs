// SPDX-License-Identifier: GPL-2.0

//! Carrying out a peer's FLUSH (IBTA A19.4.1).

use super::{
    memory::Memory,
    paging::{Miss, Need},
};
use kernel::sync::barrier::{smp_mb, Full};
use rrdma_core::{reasons::Op, verbs::AccessFlag};
use rrdma_transport::{AccessType, Fault, Remote, Sge};
use rrdma_wire::Feth;

/// The most bytes that are written back in a softirq. A peer can name a whole region, so for more,
/// and for memory that is not pinned, the QP pauses as for a page fault while a thread does it.
const WRITE_BACK_AT_ONCE: usize = 64 << 10;

impl<H> Memory<'_, H> {
    /// See [`Host::flush`](rrdma_transport::Host::flush).
    pub(super) fn flush(
        &mut self,
        at: Remote,
        len: Option<u32>,
        placement: u8,
    ) -> Result<(), Fault> {
        let deny = |op| {
            let (addr, len, key) = (at.addr, len.unwrap_or(0), at.key);
            self.denied.set(Some((op, Sge { addr, len, key })));
            Fault::Denied
        };
        let region =
            (self.domain(AccessType::RemoteWrite).region(at.key)).ok_or_else(|| deny(Op::Flush))?;
        let mut op = Op::Flush;
        for (bit, right, name) in [
            (Feth::GLOBAL, AccessFlag::FlushGlobal, Op::Flush),
            (Feth::PERSISTENT, AccessFlag::FlushPersistent, Op::Persist),
        ] {
            if placement & bit != 0 {
                op = region
                    .allows(right)
                    .then_some(name)
                    .ok_or_else(|| deny(name))?;
            }
        }
        let (start, len) = match len {
            Some(len) => (
                region
                    .locate(at.addr, len.into(), None)
                    .ok_or_else(|| deny(op))?,
                len as usize,
            ),
            None => (0, region.size() as usize),
        };
        // The CPU has made the writes, so a barrier is all that they lack to be visible.
        smp_mb(Full);
        if op == Op::Flush {
            return Ok(());
        }
        if len <= WRITE_BACK_AT_ONCE && region.is_pinned() {
            return region.pages().write_back(start, len).map_err(|_| deny(op));
        }
        drop(region);
        let srq = self.srq_number();
        self.paging.write_back(Miss {
            key: at.key,
            bytes: start..start.saturating_add(len),
            need: Need::WriteBack,
            srq,
        })
    }
}
