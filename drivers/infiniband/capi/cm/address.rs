// SPDX-License-Identifier: GPL-2.0

//! Socket addresses and path records.

use crate::{c, records};
use core::net::{Ipv4Addr, SocketAddr, SocketAddrV6};
use kernel::prelude::*;
use rrdma_core::cma::PathRecord;

/// Gives `None` for a null pointer, or an address of no family.
///
/// # Safety
///
/// `raw` must be null, or as long as its family calls for.
pub(super) unsafe fn read(raw: *const c::sockaddr) -> Result<Option<SocketAddr>> {
    if raw.is_null() {
        return Ok(None);
    }
    // SAFETY: By the caller's guarantee.
    unsafe {
        Ok(Some(match u32::from((*raw).sa_family) {
            c::AF_UNSPEC => return Ok(None),
            c::AF_INET => {
                let raw = raw.cast::<c::sockaddr_in>().read_unaligned();
                (
                    Ipv4Addr::from(raw.sin_addr.s_addr.to_ne_bytes()),
                    u16::from_be(raw.sin_port),
                )
                    .into()
            }
            c::AF_INET6 => {
                let raw = raw.cast::<c::sockaddr_in6>().read_unaligned();
                SocketAddrV6::new(
                    raw.sin6_addr.in6_u.u6_addr8.into(),
                    u16::from_be(raw.sin6_port),
                    0,
                    raw.sin6_scope_id,
                )
                .into()
            }
            _ => return Err(EAFNOSUPPORT),
        }))
    }
}

/// # Safety
///
/// `to` must be valid for writing.
pub(super) unsafe fn write(address: SocketAddr, to: *mut c::__kernel_sockaddr_storage) {
    match address {
        SocketAddr::V4(address) => {
            let raw = c::sockaddr_in {
                sin_family: c::AF_INET as u16,
                sin_port: address.port().to_be(),
                sin_addr: c::in_addr {
                    s_addr: address.ip().to_bits().to_be(),
                },
                ..Default::default()
            };
            // SAFETY: By the caller's guarantee. The storage holds an address of any family.
            unsafe { to.cast::<c::sockaddr_in>().write(raw) }
        }
        SocketAddr::V6(address) => {
            let mut raw = c::sockaddr_in6 {
                sin6_family: c::AF_INET6 as u16,
                sin6_port: address.port().to_be(),
                sin6_scope_id: address.scope_id(),
                ..Default::default()
            };
            raw.sin6_addr.in6_u.u6_addr8 = address.ip().octets();
            // SAFETY: As above.
            unsafe { to.cast::<c::sockaddr_in6>().write(raw) }
        }
    }
}

pub(super) fn path(path: &PathRecord) -> c::sa_path_rec {
    let mut raw = records::path(&path.into());
    if path.is_roce() {
        raw.rec_type = c::SA_PATH_REC_TYPE_ROCE_V2;
    }
    raw
}
