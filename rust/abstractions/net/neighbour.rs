// SPDX-License-Identifier: GPL-2.0

//! The next hop of a route, and finding its link address.

use super::{namespace::in6_addr, NetDevice, Route};
use core::{
    net::{IpAddr, Ipv6Addr},
    ptr::{self, NonNull},
};
use kernel::sync::rcu;
use rrdma_sys as sys;

/// An entry of the ARP or NDP table. It holds its device, so it must not be kept.
///
/// # Invariants
///
/// Owns a reference to the entry.
pub struct Neighbour {
    raw: NonNull<sys::neighbour>,
    /// Whom the route is from.
    source: IpAddr,
}

impl Route {
    /// The entry of the next hop, which is made if there is none. `None` if the table is full.
    pub fn neighbour(&self) -> Option<Neighbour> {
        let (_rcu, dst) = (rcu::read_lock(), self.dst.as_ptr());
        // SAFETY: The route is alive, and the address is of its family.
        let raw = unsafe {
            match self.destination {
                IpAddr::V4(ip) => {
                    sys::dst_neigh_lookup(dst, ptr::from_ref(&ip.to_bits().to_be()).cast())
                }
                IpAddr::V6(ip) => sys::dst_neigh_lookup(dst, ptr::from_ref(&in6_addr(ip)).cast()),
            }
        };
        // INVARIANT: The lookup took a reference for us.
        Some(Neighbour {
            raw: NonNull::new(raw)?,
            source: self.source(),
        })
    }
}

impl Neighbour {
    /// Whether its link address is known.
    pub fn is_known(&self) -> bool {
        // SAFETY: The entry is alive.
        unsafe { sys::neigh_is_valid(self.raw.as_ptr()) }
    }

    /// Likewise, after the kernel has been made to ask for it if need be.
    pub fn probe(&self) -> bool {
        let (_rcu, raw) = (rcu::read_lock(), self.raw.as_ptr());
        // SAFETY: The entry is alive.
        let has_begun =
            unsafe { !sys::neigh_is_incomplete(raw) & (sys::neigh_event_send(raw) != 0) };
        if let (true, IpAddr::V6(source)) = (has_begun, self.source) {
            self.solicit(source);
        }
        self.is_known()
    }

    /// With no packet waiting, NDP asks only from a link-local address. An interface that has just
    /// come up has none that it may use yet, and some never get one.
    fn solicit(&self, source: Ipv6Addr) {
        let (_rcu, raw) = (rcu::read_lock(), self.raw.as_ptr());
        // SAFETY: The entry is alive, and holds its device.
        let Some(device) = (unsafe { NetDevice::from_raw(sys::neigh_dev(raw)) }) else {
            return;
        };
        let (mut has_source, mut has_link_local) = (false, false);
        device.for_each_ipv6(sys::IFA_F_TENTATIVE, |address| {
            has_source |= address == source;
            has_link_local |= address.is_unicast_link_local();
        });
        // SAFETY: The entry is alive.
        if has_link_local || !has_source || !unsafe { sys::neigh_is_ndisc(raw) } {
            return;
        }
        let (source, mut group) = (in6_addr(source), in6_addr(Ipv6Addr::UNSPECIFIED));
        // SAFETY: The key of an NDP entry is an IPv6 address. The device had an address within
        // this RCU section, so its namespace is alive. Sending consumes the skb.
        unsafe {
            let target = sys::neigh_key(raw).cast();
            sys::addrconf_addr_solict_mult(target, &mut group);
            let skb = sys::ndisc_ns_create(device.as_ptr(), target, &source, 0);
            if !skb.is_null() {
                sys::ndisc_send_skb(skb, &group, &source);
            }
        }
    }

    /// Whether packets that take this much memory can wait for its link address, without pushing
    /// earlier ones out.
    pub fn can_queue(&self, bytes: u32) -> bool {
        let raw = self.raw.as_ptr();
        // SAFETY: The entry is alive, and holds its parameters.
        let (queued, limit) = unsafe { (sys::neigh_queued(raw), sys::neigh_queue_limit(raw)) };
        queued == 0 || queued.saturating_add(bytes) <= limit.unsigned_abs()
    }

    /// Its address on an Ethernet, if that is known.
    pub(super) fn mac(&self) -> Option<[u8; 6]> {
        self.address()
    }

    /// Likewise, the GID in its address on IPoIB.
    pub fn gid(&self) -> Option<[u8; 16]> {
        self.address().map(super::ipoib::gid)
    }

    fn address<const N: usize>(&self) -> Option<[u8; N]> {
        let (is_known, mut address) = (self.is_known(), [0; sys::MAX_ADDR_LEN as usize]);
        // SAFETY: The entry is alive, and the buffer has room for any address.
        unsafe { sys::neigh_address(self.raw.as_ptr(), address.as_mut_ptr()) };
        address.first_chunk().copied().filter(|_| is_known)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::neigh_release(self.raw.as_ptr()) }
    }
}
