// SPDX-License-Identifier: GPL-2.0

//! Holding on to a network namespace, and its rules for binding addresses and ports.

use super::{Namespace, NetDevice};
use core::{
    net::{IpAddr, Ipv6Addr},
    ops::RangeInclusive,
    ptr::NonNull,
};
use kernel::{error::from_err_ptr, prelude::*, sync::rcu};
use rrdma_sys as sys;

pub(super) fn in6_addr(address: Ipv6Addr) -> sys::in6_addr {
    let u6_addr8 = address.octets();
    sys::in6_addr {
        in6_u: sys::in6_addr__bindgen_ty_1 { u6_addr8 },
    }
}

/// With `ipv6.disable=1` there are no IPv6 tables, and a lookup would crash.
pub(super) fn require_ipv6() -> Result {
    // SAFETY: No requirements.
    unsafe { sys::ipv6_is_enabled() }
        .then_some(())
        .ok_or(EAFNOSUPPORT)
}

/// Keeps a namespace in use, as a socket does.
///
/// # Invariants
///
/// Holds a reference to the namespace.
pub struct NamespaceRef(NonNull<sys::net>);

// SAFETY: The reference count is atomic, and the methods only read settings and tables that have
// their own protection.
unsafe impl Send for NamespaceRef {}
// SAFETY: As above.
unsafe impl Sync for NamespaceRef {}

impl NamespaceRef {
    /// That of the calling task. `ESRCH` if it is exiting, and has none any more.
    pub fn current() -> Result<Self> {
        // SAFETY: Only a task itself changes its namespaces, and it holds a reference to each.
        unsafe {
            let proxy = NonNull::new(sys::current_nsproxy()).ok_or(ESRCH)?;
            let net = NonNull::new(sys::nsproxy_net(proxy.as_ptr())).ok_or(ESRCH)?;
            sys::get_net(net.as_ptr());
            Ok(Self(net))
        }
    }

    /// Takes a reference to one that C code names.
    ///
    /// # Safety
    ///
    /// `net` must be a namespace that is in use during the call.
    pub unsafe fn from_raw(net: NonNull<sys::net>) -> Self {
        // SAFETY: By the caller's guarantee.
        unsafe { sys::get_net(net.as_ptr()) };
        Self(net)
    }

    /// The one that a file descriptor of the calling task stands for.
    pub fn from_fd(fd: u32) -> Result<Self> {
        // SAFETY: The callee checks the descriptor, and takes a reference for us.
        let net = from_err_ptr(unsafe { sys::get_net_ns_by_fd(fd as c_int) })?;
        Ok(Self(NonNull::new(net).ok_or(EINVAL)?))
    }

    /// Its loopback device, which is the last to go.
    pub(super) fn loopback(&self) -> Option<&NetDevice> {
        // SAFETY: A namespace that is in use keeps that device.
        unsafe { NetDevice::from_raw(sys::net_loopback_dev(self.as_ptr())) }
    }

    /// Whether the address is one of its own.
    pub fn has_address(&self, address: IpAddr) -> bool {
        // SAFETY: The namespace is alive, and the address valid for the call.
        unsafe {
            match address {
                IpAddr::V4(ip) => sys::net_has_address4(self.as_ptr(), ip.to_bits().to_be()),
                IpAddr::V6(ip) => {
                    require_ipv6().is_ok() && sys::net_has_address6(self.as_ptr(), &in6_addr(ip))
                }
            }
        }
    }

    /// The ports to choose from for those who name none.
    pub fn ephemeral_ports(&self) -> RangeInclusive<u16> {
        let (mut low, mut high) = (0, 0);
        // SAFETY: The namespace is alive, and both numbers are writable.
        unsafe { sys::net_port_range(self.as_ptr(), &mut low, &mut high) };
        low as u16..=high as u16
    }

    /// Whether the caller has the privilege that `port` needs, if it needs any.
    pub fn may_bind(&self, port: u16) -> bool {
        // SAFETY: The namespace is alive, and the capability is a valid one.
        unsafe {
            !sys::net_port_is_privileged(self.as_ptr(), port)
                || sys::net_capable(self.as_ptr(), sys::CAP_NET_BIND_SERVICE as c_int)
        }
    }

    /// Whether binding `::` leaves IPv4 out by default.
    pub fn binds_ipv6_only(&self) -> bool {
        // SAFETY: The namespace is alive.
        unsafe { sys::net_bindv6only(self.as_ptr()) }
    }
}

impl core::ops::Deref for NamespaceRef {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        // SAFETY: The reference keeps it valid.
        unsafe { Namespace::from_raw(self.0.as_ptr()) }
    }
}

impl Drop for NamespaceRef {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::put_net(self.as_ptr()) }
    }
}

/// Names a namespace without keeping it in use. No other can have its [`id`](Self::id) meanwhile.
///
/// # Invariants
///
/// Holds a passive reference to the namespace.
pub struct NamespaceTag(NonNull<sys::net>);

// SAFETY: The reference count is atomic, and nothing else is touched.
unsafe impl Send for NamespaceTag {}
// SAFETY: As above.
unsafe impl Sync for NamespaceTag {}

impl NamespaceTag {
    /// The tag of the namespace that the machine booted with.
    pub fn initial() -> Self {
        // SAFETY: That one is static.
        Self::new(unsafe { Namespace::from_raw(&raw mut sys::init_net) })
    }

    /// The tag of a namespace.
    pub fn new(namespace: &Namespace) -> Self {
        // SAFETY: A valid namespace has a passive reference already.
        unsafe { sys::net_passive_inc(namespace.as_ptr()) };
        Self(NonNull::from(namespace).cast())
    }

    /// Takes the namespace into use. `ENODEV` once it has begun to end.
    pub fn upgrade(&self) -> Result<NamespaceRef> {
        // SAFETY: The passive reference keeps the memory of the count.
        let is_alive = unsafe { sys::maybe_get_net(self.0.as_ptr()) };
        is_alive.then(|| NamespaceRef(self.0)).ok_or(ENODEV)
    }

    /// Borrows the namespace, likewise.
    #[inline]
    pub(super) fn get<'a>(&'a self, _: &'a rcu::Guard) -> Result<&'a Namespace> {
        let net = self.0.as_ptr();
        // SAFETY: A namespace is taken apart a grace period after its last user has gone.
        unsafe { sys::check_net(net).then(|| Namespace::from_raw(net)) }.ok_or(ENODEV)
    }

    /// Its loopback device, likewise.
    pub(super) fn loopback<'a>(&'a self, rcu: &'a rcu::Guard) -> Result<&'a NetDevice> {
        // SAFETY: A namespace keeps that device until it is taken apart.
        unsafe { NetDevice::from_raw(sys::net_loopback_dev(self.get(rcu)?.as_ptr())) }.ok_or(ENODEV)
    }

    /// The same as [`Namespace::id`].
    pub fn id(&self) -> usize {
        self.0.addr().get()
    }

    /// The form that C code knows. The memory stays for as long as `self` does.
    pub fn as_raw(&self) -> *mut sys::net {
        self.0.as_ptr()
    }

    /// The form that sysfs knows. It is valid for as long as `self` is.
    pub(crate) fn common(&self) -> *mut sys::ns_common {
        // SAFETY: The reference keeps the memory.
        unsafe { sys::net_common(self.0.as_ptr()) }
    }
}

impl Clone for NamespaceTag {
    fn clone(&self) -> Self {
        // SAFETY: There is a passive reference already.
        unsafe { sys::net_passive_inc(self.0.as_ptr()) };
        Self(self.0)
    }
}

impl Drop for NamespaceTag {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::net_drop_passive(self.common()) }
    }
}
