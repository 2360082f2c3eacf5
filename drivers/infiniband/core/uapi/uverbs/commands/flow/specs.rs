// SPDX-License-Identifier: GPL-2.0

//! The specifications of a flow: `struct ib_uverbs_flow_spec_*`.
//!
//! Each has a header. In those that match, a value and a mask share the rest equally. Fields are
//! in network byte order.

use crate::types::{Direction, Filter, Masked};
use kernel::prelude::*;

/// `enum ibv_flow_spec_type`.
const ETHERNET: u32 = 0x20;
const IPV4: u32 = 0x30;
const IPV6: u32 = 0x31;
const UDP: u32 = 0x41;
const COUNT: u32 = 0x1003;
/// The rest of a type says which layer it is of, or that it is an action.
const WITHIN_LAYER: u32 = 0xf;

/// The flags in an IPv4 specification, which are not in the order of the header's.
const DONT_FRAGMENT: u8 = 1 << 1;
const MORE_FRAGMENTS: u8 = 1 << 2;
const FLOW_LABEL_BITS: u32 = 20;

#[repr(C)]
#[derive(FromBytes)]
struct Header {
    kind: u32,
    /// With the header.
    size: u16,
    reserved: u16,
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes)]
struct Ipv4 {
    addresses: [u8; 8],
    protocol: u8,
    tos: u8,
    ttl: u8,
    flags: u8,
}

impl Ipv4 {
    fn is_valid(self) -> bool {
        self.flags & !(DONT_FRAGMENT | MORE_FRAGMENTS) == 0
    }

    fn header(self) -> [u8; 20] {
        let flags = ((self.flags & DONT_FRAGMENT) << 5) | ((self.flags & MORE_FRAGMENTS) << 3);
        let [source, destination]: [[u8; 4]; 2] = zerocopy::transmute!(self.addresses);
        zerocopy::transmute!([
            [0, self.tos, 0, 0],
            [0, 0, flags, 0],
            [self.ttl, self.protocol, 0, 0],
            source,
            destination,
        ])
    }
}

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes)]
struct Ipv6 {
    addresses: [u8; 32],
    flow_label: [u8; 4],
    next_header: u8,
    traffic_class: u8,
    hop_limit: u8,
    reserved: u8,
}

impl Ipv6 {
    fn is_valid(self) -> bool {
        u32::from_be_bytes(self.flow_label) >> FLOW_LABEL_BITS == 0 && self.reserved == 0
    }

    fn header(self) -> [u8; 40] {
        let class = u32::from(self.traffic_class) << FLOW_LABEL_BITS;
        let [a, b, c, d] = (class | u32::from_be_bytes(self.flow_label)).to_be_bytes();
        let front = [a, b, c, d, 0, 0, self.next_header, self.hop_limit];
        let [e, f, g, h]: [[u8; 8]; 4] = zerocopy::transmute!(self.addresses);
        zerocopy::transmute!([front, e, f, g, h])
    }
}

/// Reads a value and a mask. Fields that they are too short for match anything, and those that
/// we do not know must too.
fn masked<T: FromBytes + IntoBytes>(body: &[u8]) -> Result<Masked<T>> {
    if body.is_empty() || body.len() % 8 != 0 {
        return Err(EINVAL);
    }
    let (value, mask) = body.split_at_checked(body.len() / 2).ok_or(EINVAL)?;
    if mask.iter().skip(size_of::<T>()).any(|&byte| byte != 0) {
        return Err(EOPNOTSUPP);
    }
    Ok(Masked { value, mask }.map(|bytes| {
        let mut fields = T::new_zeroed();
        let room = fields.as_mut_bytes().iter_mut();
        room.zip(bytes).for_each(|(to, from)| *to = *from);
        fields
    }))
}

/// Likewise, where not every bit has a meaning.
fn checked<T>(body: &[u8], is_valid: fn(T) -> bool) -> Result<Masked<T>>
where
    T: FromBytes + IntoBytes + Copy,
{
    let fields = masked(body)?;
    (is_valid(fields.value) && is_valid(fields.mask))
        .then_some(fields)
        .ok_or(EINVAL)
}

/// What a list of specifications asks for.
pub(super) struct Specs {
    pub(super) filter: Filter,
    /// The handle of the counter set to count in.
    pub(super) set: Option<u32>,
}

impl Specs {
    /// `list` must hold exactly `count` of them, and no two of one layer.
    pub(super) fn parse(direction: Direction, count: u8, mut list: &[u8]) -> Result<Self> {
        let mut this = Self {
            filter: Filter::new(direction),
            set: None,
        };
        let mut layers = KVec::new();
        for _ in 0..count {
            let (header, _) = Header::read_from_prefix(list).map_err(|_| EINVAL)?;
            let spec;
            (spec, list) = list.split_at_checked(header.size.into()).ok_or(EINVAL)?;
            this.add(header.kind, spec.get(size_of::<Header>()..).ok_or(EINVAL)?)?;
            let layer = header.kind & !WITHIN_LAYER;
            if header.reserved != 0 || layers.contains(&layer) {
                return Err(EINVAL);
            }
            layers.push(layer, GFP_KERNEL)?;
        }
        list.is_empty().then_some(this).ok_or(EINVAL)
    }

    fn add(&mut self, kind: u32, body: &[u8]) -> Result {
        let filter = &mut self.filter;
        match kind {
            ETHERNET => filter.require_ethernet(masked(body)?),
            IPV4 => filter.require_ipv4(checked(body, Ipv4::is_valid)?.map(Ipv4::header)),
            IPV6 => filter.require_ipv6(checked(body, Ipv6::is_valid)?.map(Ipv6::header)),
            // Here the destination port comes first.
            UDP => filter.require_udp(masked(body)?.map(|[a, b, c, d]: [u8; 4]| [c, d, a, b])),
            COUNT => match <[u32; 2]>::read_from_bytes(body) {
                Ok([handle, 0]) => self.set = Some(handle),
                _ => return Err(EINVAL),
            },
            _ => return Err(EOPNOTSUPP),
        }
        Ok(())
    }
}
