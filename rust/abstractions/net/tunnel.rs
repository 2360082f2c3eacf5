// SPDX-License-Identifier: GPL-2.0

//! Finding out that a tunnel has dropped a packet.
//!
//! A tunnel reports success whatever the queue below it has done. It does count the outcome: a
//! success for the CPU that sent the packet, and a failure for all CPUs together. So a packet was
//! dropped if, across its sending, the second count has moved and the first has not.

use super::NetDevice;
use kernel::sync::rcu;
use rrdma_sys as sys;

/// An Ethernet and an IPv4 header: the least that a tunnel puts in front of a packet.
const TUNNEL_HEADERS: u32 = 34;

impl NetDevice {
    /// A tunnel asks for room for its headers, and so does each device that is stacked on one.
    #[inline]
    pub(super) fn may_encapsulate(&self) -> bool {
        // SAFETY: The device is alive.
        unsafe { sys::netdev_needed_headroom(self.as_ptr()) >= TUNNEL_HEADERS }
    }
}

/// A tunnel's counts before a packet is sent. They tell nothing if the sender changes its CPU.
pub(super) struct TunnelCounts<'a> {
    tunnel: &'a NetDevice,
    sent_here: u64,
    failed: u64,
}

impl<'a> TunnelCounts<'a> {
    /// `None` unless `device` is a tunnel or is stacked on one, and sends on its caller's CPU.
    #[inline]
    pub(super) fn before(device: &'a NetDevice, rcu: &'a rcu::Guard) -> Option<Self> {
        device.may_encapsulate().then_some(())?;
        let mut stack = core::iter::successors(Some(device), |device| device.parent(rcu));
        let tunnel = stack.try_fold(device, |_, device| {
            // SAFETY: The device is alive, and RCU keeps its qdisc so.
            unsafe { !sys::netdev_has_qdisc(device.as_ptr()) }.then_some(device)
        })?;
        Self::read(tunnel)
    }

    fn read(tunnel: &'a NetDevice) -> Option<Self> {
        let device = tunnel.as_ptr();
        // SAFETY: The device is alive, and has the kind of statistics that it names.
        unsafe {
            let sent_here = match sys::netdev_pcpu_stat_type(device) {
                sys::PCPU_STAT_TSTATS => sys::netdev_tstats_tx_packets(device),
                sys::PCPU_STAT_DSTATS => sys::netdev_dstats_tx_packets(device),
                _ => return None,
            };
            // Tunnels over IPv4 use the first counter, and those over IPv6 the second.
            let failed =
                sys::netdev_tx_dropped(device).wrapping_add(sys::netdev_tx_aborted(device));
            Some(Self {
                tunnel,
                sent_here,
                failed,
            })
        }
    }

    pub(super) fn show_a_drop(&self) -> bool {
        Self::read(self.tunnel)
            .is_some_and(|now| now.sent_here == self.sent_here && now.failed != self.failed)
    }
}
