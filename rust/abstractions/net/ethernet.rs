// SPDX-License-Identifier: GPL-2.0

//! The Ethernet header that a packet came with, or that the stack will give it.

use super::{NetDevice, Route};
use core::marker::PhantomData;
use kernel::sync::rcu;
use rrdma_sys as sys;

const HEADER: isize = 14;

type Mac = [u8; 6];

/// The addresses of an Ethernet frame. They are zero where the device is of another kind.
#[derive(Clone, Copy)]
pub struct LinkHeader {
    /// `None` while the stack is still asking for it.
    pub destination: Option<Mac>,
    /// The sender.
    pub source: Mac,
    /// The VLAN's ID, or 0.
    pub vlan: u16,
}

impl NetDevice {
    fn is_ethernet(&self) -> bool {
        // SAFETY: The device is alive.
        unsafe { sys::netdev_is_ethernet(self.as_ptr()) }
    }

    /// The header of a frame from this device to itself.
    pub fn own_header(&self) -> LinkHeader {
        let device = self.as_ptr();
        // SAFETY: The device is alive, and its address has room for any kind. Like the stack, we
        // read it with no lock, and so may see part of a change.
        let read = || unsafe { sys::netdev_addr(device).cast::<Mac>().read_volatile() };
        let address = self.is_ethernet().then(read).unwrap_or_default();
        // SAFETY: The device is alive, and is asked for its ID only if it is a VLAN.
        let vlan = unsafe { sys::is_vlan_dev(device).then(|| sys::vlan_dev_vlan_id(device)) };
        LinkHeader {
            destination: Some(address),
            source: address,
            vlan: vlan.unwrap_or(0),
        }
    }
}

/// What received datagrams were wrapped in. Nothing is read until it is asked for.
///
/// # Invariants
///
/// The skb was received by `device`, and is valid and left alone during `'a`.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    skb: *const sys::sk_buff,
    device: &'a NetDevice,
    _skb: PhantomData<&'a sys::sk_buff>,
}

impl<'a> Frame<'a> {
    /// # Safety
    ///
    /// The invariants must hold.
    #[inline]
    pub(super) unsafe fn new(skb: *const sys::sk_buff, device: &'a NetDevice) -> Self {
        Self {
            skb,
            device,
            _skb: PhantomData,
        }
    }

    /// The index of the interface that it came in by.
    #[inline]
    pub fn interface(self) -> u32 {
        self.device.index()
    }

    /// Whether it is the stack's own copy of a multicast that this machine has sent.
    pub fn is_looped(self) -> bool {
        // SAFETY: The skb is valid.
        unsafe { sys::skb_is_looped(self.skb) }
    }

    /// Its header. What the stack has looped back has none, and gets the device's own.
    pub fn header(self) -> LinkHeader {
        let mut header = self.device.own_header();
        // SAFETY: The skb is valid. Both headers lie in its head, and the addresses are read only
        // if a whole Ethernet header is between them.
        unsafe {
            if self.device.is_ethernet() && sys::skb_mac_header_was_set(self.skb) {
                let start = sys::skb_mac_header(self.skb);
                if sys::skb_network_header(self.skb).offset_from(start) >= HEADER {
                    let [destination, source] = start.cast::<[Mac; 2]>().read();
                    (header.destination, header.source) = (Some(destination), source);
                }
            }
        }
        header
    }
}

impl Route {
    /// The header that packets get.
    pub fn link_header(&self) -> Option<LinkHeader> {
        let rcu = rcu::read_lock();
        let device = self.device(&rcu)?;
        let own = device.own_header();
        if !device.is_ethernet() {
            return Some(own);
        }
        let destination = self.neighbour().and_then(|neighbour| neighbour.mac());
        Some(LinkHeader { destination, ..own })
    }
}
