// SPDX-License-Identifier: GPL-2.0

//! Routes, as the kernel's tables, rules and VRFs give them.

use super::{
    namespace::{in6_addr, require_ipv6},
    Namespace, NamespaceTag, NetDevice,
};
use core::{
    net::{IpAddr, SocketAddr},
    ptr::NonNull,
};
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::{aref::ARef, rcu},
};
use rrdma_sys as sys;

/// What selects the route of a UDP flow.
#[derive(Clone, Copy)]
pub struct RouteKey {
    /// The index of the device to leave by, which also selects the VRF. 0 is any.
    pub interface: u32,
    /// A local address. The kernel chooses one in place of the unspecified address.
    pub source: SocketAddr,
    /// An address of the same family.
    pub destination: SocketAddr,
    /// The type of service, or traffic class.
    pub traffic_class: u8,
}

/// A route that can be kept and used again. The end of its namespace waits until it is dropped.
///
/// # Invariants
///
/// Owns a reference to `dst`, an output route of the family of both addresses.
pub struct Route {
    pub(super) dst: NonNull<sys::dst_entry>,
    cookie: u32,
    copies_fragments: bool,
    source: IpAddr,
    pub(super) destination: IpAddr,
    /// An IPv6 route points into its namespace, which is freed only after this has been released.
    _loopback: ARef<NetDevice>,
}

// SAFETY: Routes are shared between CPUs by design.
unsafe impl Send for Route {}

impl Route {
    /// Looks a route up. Never sleeps.
    pub fn find(namespace: &NamespaceTag, key: &RouteKey) -> Result<Self> {
        let rcu = rcu::read_lock();
        let (loopback, interface) = (namespace.loopback(&rcu)?, c_int::try_from(key.interface)?);
        let namespace = namespace.get(&rcu)?;
        let look_up = |interface| Self::look_up(namespace, loopback, interface, key);
        let is_scoped = match key.destination.ip() {
            IpAddr::V6(ip) if ip.is_unicast_link_local() => true,
            ip => ip.is_multicast(),
        };
        // A lookup that names an interface passes over the addresses of the others, and the far
        // end of the wire would drop a packet from its own machine. So its VRF is asked first.
        if interface != 0 && !is_scoped {
            // SAFETY: The namespace is alive.
            let vrf = unsafe { sys::l3mdev_master_ifindex_by_index(namespace.as_ptr(), interface) };
            if let Some(local) = look_up(vrf).ok().filter(Self::is_local) {
                return Ok(local);
            }
        }
        look_up(interface)
    }

    fn look_up(
        namespace: &Namespace,
        loopback: &NetDevice,
        interface: c_int,
        key: &RouteKey,
    ) -> Result<Self> {
        let (net, class, destination) =
            (namespace.as_ptr(), key.traffic_class, key.destination.ip());
        let (sport, dport) = (key.source.port().to_be(), key.destination.port().to_be());
        let (dst, source) = match (key.source.ip(), destination) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                let [mut from, to] = [from, to].map(|ip| u32::from_ne_bytes(ip.octets()));
                // SAFETY: The namespace is alive, and `from` is writable.
                let dst =
                    unsafe { sys::udp4_route(net, interface, &mut from, to, sport, dport, class) };
                (dst, from.to_ne_bytes().into())
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                require_ipv6()?;
                let [mut from, to] = [from, to].map(in6_addr);
                // SAFETY: As above. Every view of the address is initialised.
                unsafe {
                    let dst = sys::udp6_route(net, interface, &mut from, &to, sport, dport, class);
                    (dst, from.in6_u.u6_addr8.into())
                }
            }
            _ => return Err(EAFNOSUPPORT),
        };
        let dst = NonNull::new(from_err_ptr(dst)?).ok_or(ENETUNREACH)?;
        let cookie = match destination {
            IpAddr::V4(_) => 0,
            // SAFETY: The route is alive, and an IPv6 one.
            IpAddr::V6(_) => unsafe { sys::rt6_get_cookie(dst.as_ptr()) },
        };
        let mut this = Self {
            dst,
            cookie,
            copies_fragments: false,
            source,
            destination,
            _loopback: loopback.into(),
        };
        this.copies_fragments =
            (this.device(&rcu::read_lock())).is_some_and(NetDevice::lacks_scatter_gather);
        Ok(this)
    }

    /// Whether a new lookup would still give this route.
    #[inline]
    pub fn is_current(&self) -> bool {
        let _rcu = rcu::read_lock();
        // SAFETY: The route is alive.
        !unsafe { sys::dst_check(self.dst.as_ptr(), self.cookie) }.is_null()
    }

    /// The address to send from.
    pub fn source(&self) -> IpAddr {
        self.source
    }

    /// Whether it ends in this machine.
    pub fn is_local(&self) -> bool {
        // SAFETY: The route is alive, and of that family.
        unsafe {
            match self.destination {
                IpAddr::V4(_) => sys::rt_is_local(self.dst.as_ptr()),
                IpAddr::V6(_) => sys::rt6_is_local(self.dst.as_ptr()),
            }
        }
    }

    /// The index of the interface to leave by or, for a local route, of that with the address.
    pub fn interface(&self) -> u32 {
        let (rcu, dst) = (rcu::read_lock(), self.dst.as_ptr());
        if !self.is_local() {
            return self.device(&rcu).map_or(0, NetDevice::index);
        }
        // SAFETY: The route is alive and of that family. A local IPv6 one has the state of an
        // interface, which RCU keeps alive.
        let index = unsafe {
            match self.destination {
                IpAddr::V4(_) => sys::rt_iif(dst),
                IpAddr::V6(_) => sys::rt6_iif(dst),
            }
        };
        index.unsigned_abs()
    }

    /// The longest IP packet that it takes.
    #[inline]
    pub fn mtu(&self) -> u32 {
        // SAFETY: The route is alive.
        unsafe { sys::dst_mtu(self.dst.as_ptr()) }
    }

    /// Whether its packets may be put into a tunnel.
    #[inline]
    pub fn may_encapsulate(&self) -> bool {
        (self.device(&rcu::read_lock())).is_some_and(NetDevice::may_encapsulate)
    }

    /// Whether a device on its way lacked scatter-gather when it was looked up. The stack then copies
    /// each packet that has fragments into a new buffer, and drops the whole batch without a word if
    /// it gets none.
    #[inline]
    pub fn copies_fragments(&self) -> bool {
        self.copies_fragments
    }

    /// Whether nothing in this kernel is likely to change its packets' headers. In a listed batch
    /// such a change would reach only the first packet, unless it were to an address or a port.
    ///
    /// So there is no firewall or classifier on the way out, no tunnel, and no router that the
    /// device would hand the batch to whole.
    pub fn keeps_headers(&self) -> bool {
        let (rcu, dst) = (rcu::read_lock(), self.dst.as_ptr());
        let Some((device, net)) = self
            .device(&rcu)
            .and_then(|it| Some((it, it.namespace(&rcu)?)))
        else {
            return false;
        };
        let (raw, net, is_ipv6) = (device.as_ptr(), net.as_ptr(), self.destination.is_ipv6());
        // SAFETY: RCU keeps the device and its namespace alive. The route is of that family.
        let is_touched = unsafe {
            let has_hooks = |hook| {
                has_firewall(match is_ipv6 {
                    true => sys::nf_hooks6(net, hook),
                    false => sys::nf_hooks4(net, hook),
                })
            };
            let has_gateway = match is_ipv6 {
                true => sys::rt6_has_gateway(dst),
                false => sys::rt_has_gateway(dst),
            };
            has_hooks(sys::NF_INET_LOCAL_OUT)
                || has_hooks(sys::NF_INET_POST_ROUTING)
                || sys::netdev_has_tc_egress(raw)
                || sys::netdev_has_nf_egress(raw)
                || (has_gateway && sys::netdev_takes_lists(raw))
        };
        !is_touched && !device.may_encapsulate()
    }

    #[inline]
    pub(super) fn device<'a>(&'a self, _: &'a rcu::Guard) -> Option<&'a NetDevice> {
        // SAFETY: The route is alive, and RCU keeps its device so.
        unsafe { NetDevice::from_raw(sys::dst_dev_rcu(self.dst.as_ptr())) }
    }
}

/// Whether a chain of netfilter hooks has any but those of security modules, which change nothing.
///
/// # Safety
///
/// `hooks` must be null, or have been read in the current RCU section.
unsafe fn has_firewall(hooks: *mut sys::nf_hook_entries) -> bool {
    const SECURITY: [c_int; 2] = [sys::NF_IP_PRI_SELINUX_FIRST, sys::NF_IP_PRI_SELINUX_LAST];
    // SAFETY: RCU keeps the chain and its hooks alive, and the indices are within it.
    let priority = |index| unsafe { (*sys::nf_hook_ops_at(hooks, index)).priority };
    // SAFETY: As above.
    let count = NonNull::new(hooks).map_or(0, |_| unsafe { sys::nf_hook_count(hooks) });
    (0..count).any(|index| !SECURITY.contains(&priority(index)))
}

impl Drop for Route {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::dst_release(self.dst.as_ptr()) }
    }
}
