// SPDX-License-Identifier: GPL-2.0

//! READs and WRITEs of more pieces than one work request can name.

use super::{Operation, Qp, Remote, SendWork, Sge, Unposted};
use kernel::prelude::*;

/// A copy between scattered local memory and one range of the peer's.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    /// Whether it is a READ, and not a WRITE.
    pub is_read: bool,
    /// The local memory.
    pub local: &'a [Sge],
    /// Where the peer's begins.
    pub remote: Remote,
}

impl<'a> Transfer<'a> {
    /// Divides it into parts that each fit in one request of `qp`.
    pub fn parts(self, qp: &Qp) -> impl ExactSizeIterator<Item = Self> + use<'a> {
        let mut next = self.remote;
        self.local
            .chunks(qp.capacity().send_sges.max(1) as usize)
            .map(move |local| {
                let remote = next;
                next.addr =
                    (local.iter()).fold(next.addr, |addr, sge| addr.wrapping_add(sge.len.into()));
                Self {
                    local,
                    remote,
                    ..self
                }
            })
    }

    /// Posts its parts as one chain. All have the ID, and only the last is signaled.
    pub fn post(self, qp: &Qp, id: u64) -> Result<(), Unposted> {
        let parts = self.parts(qp);
        let count = parts.len();
        qp.post_sends(parts.zip(1..=count).map(|(part, number)| {
            let operation = match part.is_read {
                true => Operation::Read { from: part.remote },
                false => Operation::Write {
                    to: part.remote,
                    imm: None,
                },
            };
            let mut work = SendWork::new(id, operation, part.local);
            work.signaled = number == count;
            Ok(work)
        }))
    }
}
