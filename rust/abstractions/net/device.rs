// SPDX-License-Identifier: GPL-2.0

//! Network devices and their addresses.

use core::{
    net::{IpAddr, Ipv6Addr},
    ptr::NonNull,
};
use kernel::{
    prelude::*,
    sync::{
        aref::{ARef, AlwaysRefCounted},
        rcu,
    },
    types::{NotThreadSafe, Opaque},
};
use rrdma_sys as sys;

/// Proof that this thread holds the RTNL, the mutex over network configuration.
pub struct Rtnl(NotThreadSafe);

impl Rtnl {
    /// Takes the lock, until the result is dropped.
    pub fn lock() -> Self {
        // SAFETY: No requirements; `drop` balances it on the same thread.
        unsafe { sys::rtnl_lock() };
        Self(NotThreadSafe)
    }

    /// # Safety
    ///
    /// This thread must hold the lock for as long as it uses the result.
    pub(super) unsafe fn assume_held<'a>() -> &'a Self {
        // A constant, so that it is never dropped.
        const { &Self(NotThreadSafe) }
    }
}

impl Drop for Rtnl {
    fn drop(&mut self) {
        // SAFETY: Only `lock` makes an owned one.
        unsafe { sys::rtnl_unlock() }
    }
}

/// A network namespace.
#[repr(transparent)]
pub struct Namespace(Opaque<sys::net>);

impl Namespace {
    /// # Safety
    ///
    /// `net` must be valid for `'a`.
    #[inline]
    pub(crate) unsafe fn from_raw<'a>(net: *mut sys::net) -> &'a Self {
        // SAFETY: By the caller's guarantee, and the type is transparent.
        unsafe { &*net.cast() }
    }

    #[inline]
    pub(super) fn as_ptr(&self) -> *mut sys::net {
        self.0.get()
    }

    /// A number that no other live namespace has. It must not be shown to user space.
    #[inline]
    pub fn id(&self) -> usize {
        self.as_ptr().addr()
    }

    /// Finds a device by its name.
    pub fn device(&self, name: &CStr) -> Option<ARef<NetDevice>> {
        // SAFETY: The namespace and the name are valid for the call.
        let device = unsafe { sys::dev_get_by_name(self.as_ptr(), name.as_char_ptr()) };
        let device = NonNull::new(device)?;
        // SAFETY: The lookup took a reference for us.
        Some(unsafe { ARef::from_raw(device.cast()) })
    }
}

/// A copy of a device's name.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct InterfaceName([u8; sys::IFNAMSIZ as usize]);

impl InterfaceName {
    /// The name.
    pub fn as_cstr(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

/// A network device.
///
/// Whoever keeps a reference must drop it on [`Change::Unregister`](super::Change::Unregister):
/// the kernel waits for that.
#[repr(transparent)]
pub struct NetDevice(Opaque<sys::net_device>);

// SAFETY: The reference count is per-CPU or atomic.
unsafe impl Send for NetDevice {}
// SAFETY: Each method reads once, or holds the lock that the field needs.
unsafe impl Sync for NetDevice {}

// SAFETY: A device is not freed while its count is raised.
unsafe impl AlwaysRefCounted for NetDevice {
    fn inc_ref(&self) {
        // SAFETY: The device is alive.
        unsafe { sys::dev_hold(self.as_ptr()) }
    }

    unsafe fn dec_ref(device: NonNull<Self>) {
        // SAFETY: The caller gives up a reference that it owns.
        unsafe { sys::dev_put(device.as_ptr().cast()) }
    }
}

impl NetDevice {
    /// # Safety
    ///
    /// `device` must be null, or valid for `'a`.
    #[inline]
    pub(super) unsafe fn from_raw<'a>(device: *mut sys::net_device) -> Option<&'a Self> {
        // SAFETY: By the caller's guarantee, and the type is transparent.
        unsafe { device.cast::<Self>().as_ref() }
    }

    #[inline]
    pub(super) fn as_ptr(&self) -> *mut sys::net_device {
        self.0.get()
    }

    /// The namespace that it is in. `None` once it has been unregistered, since that may be gone.
    #[inline]
    pub(super) fn namespace<'a>(&'a self, _: &'a rcu::Guard) -> Option<&'a Namespace> {
        // SAFETY: A namespace is taken apart a grace period after its last device has left.
        unsafe {
            sys::netdev_is_registered(self.as_ptr())
                .then(|| Namespace::from_raw(sys::dev_net(self.as_ptr())))
        }
    }

    /// Its index in that namespace.
    #[inline]
    pub fn index(&self) -> u32 {
        // SAFETY: The device is alive.
        unsafe { sys::netdev_ifindex(self.as_ptr()) }.unsigned_abs()
    }

    /// Its name.
    pub fn name(&self, _: &Rtnl) -> InterfaceName {
        // SAFETY: The name is an array of `IFNAMSIZ` bytes, which the RTNL keeps stable.
        InterfaceName(unsafe { sys::netdev_name(self.as_ptr()).cast::<[u8; 16]>().read() })
    }

    /// Its Ethernet address, if it has one.
    pub fn mac(&self, _: &Rtnl) -> Option<[u8; 6]> {
        // SAFETY: The address has the stated length, and the RTNL keeps it stable.
        unsafe {
            (sys::netdev_addr_len(self.as_ptr()) == 6)
                .then(|| sys::netdev_addr(self.as_ptr()).cast::<[u8; 6]>().read())
        }
    }

    /// Its MTU.
    pub fn mtu(&self) -> u32 {
        // SAFETY: The device is alive.
        unsafe { sys::netdev_mtu(self.as_ptr()) }
    }

    /// Whether it has been set up.
    pub fn is_up(&self) -> bool {
        // SAFETY: The device is alive.
        unsafe { sys::netif_running(self.as_ptr()) }
    }

    /// Whether it has a carrier.
    pub fn has_carrier(&self) -> bool {
        // SAFETY: The device is alive.
        unsafe { sys::netif_carrier_ok(self.as_ptr()) }
    }

    /// Its speed in Mb/s, if the driver knows.
    ///
    /// Takes the device's own lock, which is held during some notifications.
    pub fn speed(&self, _: &Rtnl) -> Option<u32> {
        let mut settings = sys::ethtool_link_ksettings::default();
        // SAFETY: The device is alive, the RTNL is held, and `settings` is writable.
        let error = unsafe { sys::__ethtool_get_link_ksettings(self.as_ptr(), &mut settings) };
        Some(settings.base.speed).filter(|&speed| error == 0 && speed != 0 && speed != u32::MAX)
    }

    /// Whether it is registered, and in that namespace.
    pub fn is_in(&self, namespace: &Namespace) -> bool {
        let rcu = rcu::read_lock();
        self.namespace(&rcu).map(Namespace::id) == Some(namespace.id())
    }

    /// Whether it is a macvlan.
    #[inline]
    pub fn is_macvlan(&self) -> bool {
        // SAFETY: The device is alive.
        unsafe { sys::netif_is_macvlan(self.as_ptr()) }
    }

    /// The device below it, if this is a VLAN or a macvlan in the same namespace as that.
    pub fn parent<'a>(&'a self, rcu: &'a rcu::Guard) -> Option<&'a Self> {
        let device = self.as_ptr();
        // SAFETY: The device is alive.
        if !self.is_macvlan() && !unsafe { sys::is_vlan_dev(device) } {
            return None;
        }
        // SAFETY: RCU keeps the list and its devices alive, and `at` is its head.
        let lower = unsafe {
            let mut at = sys::netdev_lowers(device);
            Self::from_raw(sys::netdev_next_lower_dev_rcu(device, &mut at))
        }?;
        lower.is_in(self.namespace(rcu)?).then_some(lower)
    }

    /// Whether it or any device below it lacks scatter-gather. Devices nest eight deep at most.
    pub(super) fn lacks_scatter_gather(&self) -> bool {
        let (_rcu, device) = (rcu::read_lock(), self.as_ptr());
        // SAFETY: The device is alive.
        let (has_it, mut at) = unsafe { (sys::netdev_has_sg(device), sys::netdev_lowers(device)) };
        // SAFETY: RCU keeps the list and its devices alive, and `at` is always a position in it.
        let next = || unsafe { Self::from_raw(sys::netdev_next_lower_dev_rcu(device, &mut at)) };
        !has_it || core::iter::from_fn(next).any(Self::lacks_scatter_gather)
    }

    /// The devices whose [`parent`](Self::parent) it is.
    pub fn children<'a>(&'a self, _: &'a Rtnl) -> impl Iterator<Item = &'a Self> {
        // SAFETY: The device is alive.
        let mut at = unsafe { sys::netdev_uppers(self.as_ptr()) };
        // SAFETY: The RTNL keeps the list and its devices, and `at` is always a position in it.
        let next = move || unsafe {
            Self::from_raw(sys::netdev_upper_get_next_dev_rcu(self.as_ptr(), &mut at))
        };
        core::iter::from_fn(next).filter(move |upper| {
            let rcu = rcu::read_lock();
            (upper.parent(&rcu)).is_some_and(|parent| core::ptr::eq(parent, self))
        })
    }

    /// Whether IPv6 has yet to give it a link-local address, and will once it has a carrier.
    pub fn awaits_link_local(&self, _: &Rtnl) -> bool {
        let _rcu = rcu::read_lock();
        // SAFETY: RCU keeps the IPv6 state alive, if there is any.
        unsafe {
            let ipv6 = sys::in6_dev_get_rcu(self.as_ptr());
            !ipv6.is_null()
                && sys::inet6_dev_disabled(ipv6) == 0
                && sys::inet6_dev_addr_gen_mode(ipv6) != sys::IN6_ADDR_GEN_MODE_NONE
                && sys::inet6_dev_flags(ipv6) & sys::IF_READY == 0
        }
    }

    /// Visits its usable addresses, IPv4 first. `visit` must not sleep.
    pub fn for_each_address(&self, mut visit: impl FnMut(IpAddr)) {
        let _rcu = rcu::read_lock();
        // SAFETY: RCU keeps the IPv4 state, if there is any, and its list alive.
        unsafe {
            let ipv4 = sys::in_dev_get_rcu(self.as_ptr());
            let mut at = NonNull::new(ipv4).and_then(|_| NonNull::new(sys::in_ifaddr_first(ipv4)));
            while let Some(address) = at.map(NonNull::as_ptr) {
                visit(sys::in_ifaddr_local(address).to_ne_bytes().into());
                at = NonNull::new(sys::in_ifaddr_next(address));
            }
        }
        self.for_each_ipv6(sys::IFA_F_DADFAILED, |address| visit(address.into()));
    }

    /// Visits the IPv6 addresses that have none of the `IFA_F_*` flags in `unless`.
    pub(super) fn for_each_ipv6(&self, unless: u32, mut visit: impl FnMut(Ipv6Addr)) {
        let _rcu = rcu::read_lock();
        // SAFETY: RCU keeps the IPv6 state, if there is any, and its list alive. An address is
        // 16 bytes long.
        unsafe {
            let ipv6 = sys::in6_dev_get_rcu(self.as_ptr());
            let mut at =
                NonNull::new(ipv6).and_then(|_| NonNull::new(sys::inet6_ifaddr_first(ipv6)));
            while let Some(address) = at.map(NonNull::as_ptr) {
                if sys::inet6_ifaddr_flags(address) & unless == 0 {
                    let octets = sys::inet6_ifaddr_addr(address).cast::<[u8; 16]>();
                    visit(octets.read().into());
                }
                at = NonNull::new(sys::inet6_ifaddr_next(ipv6, address));
            }
        }
    }
}
