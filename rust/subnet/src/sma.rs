// SPDX-License-Identifier: GPL-2.0

//! The subnet management agent of every node.

mod port_info;
mod switch;
mod tables;

use rrdma_mgmt::fields::{get, put};
use rrdma_mgmt::{Instant, NoMemory, Storage};
use rrdma_wire::mad::{
    Header, Mad, Method, Smp, SmpAttribute, SmpData, Status, BASE_VERSION, HEADER_LEN,
};

use crate::m_key::Access;
use crate::{Host, Subnet, Verdict, PKEYS};

pub(crate) const CLASS_VERSION: u8 = 1;

/// Where the attribute starts in the MAD.
const DATA_AT: usize = 64;

/// The status for a modifier that names no port or block, and for a value that cannot be set.
const INVALID: Status = Status::INVALID_VALUE;

/// A Get or a Set.
///
/// Each attribute has one function, which applies a Set and then writes the attribute as it now is.
/// So the answer to a Set holds the attribute even if the Set is refused.
struct Request<'a> {
    /// The port by which it entered the node.
    at: usize,
    modifier: u32,
    access: Access,
    /// The attribute of a Set.
    set: Option<&'a SmpData>,
}

impl<S: Storage> Subnet<S> {
    /// Checks an SMP's key, and returns what it may see if it is for this agent to answer.
    pub(crate) fn admit_smp(
        &mut self,
        at: usize,
        header: &Header,
        mad: &Mad,
        now: Instant,
    ) -> Result<Access, Verdict> {
        if !matches!(
            header.method,
            Method::GET | Method::SET | Method::TRAP_REPRESS
        ) {
            return Err(Verdict::Unclaimed);
        }
        let key = &mut self.end_of_mut(at).ok_or(Verdict::Unclaimed)?.key;
        let offered = u64::from_be_bytes(get(mad, HEADER_LEN));
        let access = key.check(offered, header.method != Method::GET, now);
        let access = access.ok_or(Verdict::BadKey)?;
        if header.method == Method::TRAP_REPRESS {
            self.repress(at, header.tid);
            return Err(Verdict::Consumed);
        }
        match header.attr_id {
            SmpAttribute::SM_INFO | SmpAttribute::NOTICE => Err(Verdict::Unclaimed),
            _ => Ok(access),
        }
    }

    /// Replaces the attribute of an admitted SMP with that of the answer.
    #[inline(never)]
    pub(crate) fn answer_smp(
        &mut self,
        at: usize,
        header: &Header,
        access: Access,
        mad: &mut Mad,
        host: &mut impl Host,
    ) -> Result<(), Status> {
        let asked = mad.get(DATA_AT..).and_then(<[u8]>::first_chunk);
        let request = &Request {
            at,
            modifier: header.attr_mod,
            access,
            set: asked.filter(|_| header.method == Method::SET),
        };
        let data = &mut [0; 64];
        let outcome = match header.attr_id {
            _ if header.class_version != CLASS_VERSION => Err(Status::BAD_VERSION),
            SmpAttribute::NODE_DESCRIPTION => self.node_description(request, data),
            SmpAttribute::NODE_INFO => self.node_info(request, data),
            SmpAttribute::GUID_INFO => self.guid_info(request, data),
            SmpAttribute::PORT_INFO => self.port_info(request, data, host),
            SmpAttribute::MLNX_EXTENDED_PORT_INFO => self.mlnx_port_info(request, data),
            SmpAttribute::PKEY_TABLE => self.pkey_table(request, data, host),
            SmpAttribute::SL_TO_VL_TABLE => self.sl_to_vl_table(request, data),
            SmpAttribute::VL_ARBITRATION_TABLE => self.arbitration_table(request, data),
            SmpAttribute::SWITCH_INFO => self.switch_info(request, data),
            SmpAttribute::LINEAR_FORWARDING_TABLE => self.linear_table(request, data),
            SmpAttribute::MULTICAST_FORWARDING_TABLE => self.multicast_table(request, data),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        // A whole MAD has room for it.
        let _ = Smp::write_data(mad, data);
        outcome
    }

    fn node_description(&self, request: &Request<'_>, data: &mut SmpData) -> Result<(), Status> {
        *data = self.node_of(request.at).ok_or(INVALID)?.description.padded;
        request.read_only()
    }

    /// IBTA 14.2.5.3.
    fn node_info(&self, request: &Request<'_>, data: &mut SmpData) -> Result<(), Status> {
        let node = self.node_of(request.at).ok_or(INVALID)?;
        let end = self.end_of(request.at).ok_or(INVALID)?;
        let [_, vendor_id @ ..] = node.vendor_id.to_be_bytes();
        put(
            data,
            0,
            &[
                BASE_VERSION,
                CLASS_VERSION,
                node.kind as u8,
                node.port_count,
            ],
        );
        put(data, 4, &node.system_guid.to_be_bytes());
        put(data, 12, &node.guid.to_be_bytes());
        put(data, 20, &end.guid.to_be_bytes());
        put(data, 28, &(PKEYS as u16).to_be_bytes());
        put(data, 30, &node.device_id.to_be_bytes());
        put(data, 36, &[self.number(request.at)]);
        put(data, 37, &vendor_id);
        request.read_only()
    }

    /// A Set changes nothing: the first GUID is read-only, and there is no other.
    fn guid_info(&self, request: &Request<'_>, data: &mut SmpData) -> Result<(), Status> {
        let end = self.end_of(request.at).filter(|_| request.modifier == 0);
        put(data, 0, &end.ok_or(INVALID)?.guid.to_be_bytes());
        Ok(())
    }

    /// Returns the port whose table a request means. Only a switch lets the modifier name one.
    fn table_port(&self, request: &Request<'_>, number: u32) -> Result<usize, Status> {
        match self.switch_of(request.at) {
            Some(switch) => u8::try_from(number)
                .ok()
                .and_then(|n| switch.port(n))
                .ok_or(INVALID),
            None => Ok(request.at),
        }
    }
}

impl Request<'_> {
    fn read_only(&self) -> Result<(), Status> {
        self.set
            .map_or(Ok(()), |_| Err(Status::UNSUPPORTED_ATTRIBUTE))
    }

    /// Applies a Set with `write`. If there is no memory for it, the manager is told to try again.
    fn store(&self, write: impl FnOnce(&SmpData) -> Result<(), NoMemory>) -> Result<(), Status> {
        self.set.map_or(Ok(()), write).map_err(|_| Status::BUSY)
    }
}
