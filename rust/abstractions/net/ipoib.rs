// SPDX-License-Identifier: GPL-2.0

//! IPoIB interfaces, whose link addresses name InfiniBand ports (RFC 4391).

use super::{Namespace, NetDevice};
use kernel::{ffi::c_ulong, sync::rcu};
use rrdma_sys as sys;

/// A link address: flags, a QP number, and a GID.
pub(super) type LinkAddress = [u8; 20];

pub(super) fn gid([_, _, _, _, gid @ ..]: LinkAddress) -> [u8; 16] {
    gid
}

/// What an IPoIB interface is on.
#[derive(Clone, Copy)]
pub struct Ipoib {
    /// Its index.
    pub interface: u32,
    /// The GID of its port.
    pub gid: [u8; 16],
    /// Its partition.
    pub pkey: u16,
}

impl NetDevice {
    fn ipoib(&self, _: &rcu::Guard) -> Option<Ipoib> {
        let device = self.as_ptr();
        // SAFETY: The device is alive, and both addresses have its stated length. Each is in a
        // buffer that stays while the device does; a change can tear one, and then it matches no port.
        let (own, broadcast) = unsafe {
            let is_ipoib = sys::netdev_is_infiniband(device)
                && usize::from(sys::netdev_addr_len(device)) == size_of::<LinkAddress>();
            let read = |address: *const u8| address.cast::<LinkAddress>().read_volatile();
            is_ipoib.then(|| {
                (
                    read(sys::netdev_addr(device)),
                    read(sys::netdev_broadcast(device)),
                )
            })?
        };
        let [_, _, _, _, high, low, ..] = gid(broadcast);
        Some(Ipoib {
            interface: self.index(),
            gid: gid(own),
            pkey: u16::from_be_bytes([high, low]),
        })
    }
}

impl Namespace {
    /// The first IPoIB interface that is `wanted`, which must not sleep.
    pub fn find_ipoib(&self, wanted: impl Fn(&NetDevice, &Ipoib) -> bool) -> Option<Ipoib> {
        let (rcu, mut index): (_, c_ulong) = (rcu::read_lock(), 0);
        let next = || {
            // SAFETY: The namespace is alive, `index` is writable, and RCU keeps each device alive.
            unsafe { NetDevice::from_raw(sys::net_device_after(self.as_ptr(), &mut index)) }
        };
        core::iter::from_fn(next)
            .find_map(|device| device.ipoib(&rcu).filter(|it| wanted(device, it)))
    }
}
