// SPDX-License-Identifier: GPL-2.0

//! FLUSH and ATOMIC WRITE. Each takes a resource, so that a duplicate is not executed again (for
//! FLUSH, oA19-14 and oA19-15).

use super::error::Violation;
use rrdma_wire::{Feth, Kind, Packet};

use super::execute::valid;
use super::resources::{Resources, ResponseData};
use super::{Responder, ResponderError};
use crate::memory::ATOMIC_LEN;
use crate::{Atomic, Host, Remote, Storage};

impl Responder {
    pub(super) fn execute_flush<S: Storage>(
        &self,
        host: &mut impl Host,
        resources: &mut Resources<S>,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        self.check_resources(resources)?;
        let (at, len) = target(packet)?;
        let how = packet.feth().ok_or(ResponderError::PROTOCOL)?;
        valid(how.is_valid())?;
        Violation::NotOffered.unless(how.placement & !self.config.access.flush == 0)?;
        let len = (how.selectivity == Feth::RANGE).then_some(len);
        host.flush(at, len, how.placement)
            .map_err(ResponderError::remote)?;
        resources.push(
            self.expected,
            self.msn.next(),
            ResponseData::Done(Kind::Flush),
        );
        Ok(())
    }

    pub(super) fn execute_atomic_write<S: Storage>(
        &self,
        host: &mut impl Host,
        resources: &mut Resources<S>,
        packet: &Packet<'_>,
    ) -> Result<(), ResponderError> {
        self.check_resources(resources)?;
        let (at, len) = target(packet)?;
        // Exactly eight bytes (oA19-28), and aligned (IBTA A19.4.2).
        valid(len == ATOMIC_LEN)?;
        Violation::Misaligned.unless(at.addr.trailing_zeros() >= ATOMIC_LEN.ilog2())?;
        // Unlike an atomic's operands, these are bytes, in the order of memory.
        let bytes = packet
            .payload
            .try_into()
            .map_err(|_| ResponderError::PROTOCOL)?;
        host.atomic(at, Atomic::Write(u64::from_ne_bytes(bytes)))
            .map_err(ResponderError::remote)?;
        resources.push(
            self.expected,
            self.msn.next(),
            ResponseData::Done(Kind::AtomicWrite),
        );
        Ok(())
    }
}

fn target(packet: &Packet<'_>) -> Result<(Remote, u32), ResponderError> {
    let reth = packet.reth().ok_or(ResponderError::PROTOCOL)?;
    Ok((
        Remote {
            addr: reth.addr,
            key: reth.key,
        },
        reth.len,
    ))
}
