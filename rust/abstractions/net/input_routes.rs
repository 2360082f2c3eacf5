// SPDX-License-Identifier: GPL-2.0

//! Remembering the route by which a peer's packets reach this machine.
//!
//! Looking that up is a third of what the stack spends on a packet. A TCP connection keeps the route
//! of its first packet, and gives it to the others before they are routed. This does the same, for
//! the few peers that each CPU has last heard from. The packets still pass every netfilter hook.

use crate::{new_spinlock_bh, sync::SpinLockBh};
use core::ptr::NonNull;
use kernel::{
    cpu::{nr_cpu_ids, CpuId},
    prelude::*,
};
use rrdma_sys as sys;

const PEERS: usize = 4;

/// The interface that a packet came in by, and its two addresses as its header has them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key(pub(super) c_int, pub(super) u128, pub(super) u128);

/// # Invariants
///
/// Owns a reference to `dst`.
struct Known {
    key: Key,
    dst: NonNull<sys::dst_entry>,
    cookie: u32,
}

// SAFETY: Routes are shared between CPUs by design.
unsafe impl Send for Known {}

impl Drop for Known {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::dst_release(self.dst.as_ptr()) }
    }
}

type Peers = SpinLockBh<[Option<Known>; PEERS]>;

/// The routes of one family in one namespace, which must outlive this.
pub(super) struct InputRoutes(KVec<Pin<KBox<Peers>>>);

impl InputRoutes {
    pub(super) fn new() -> Result<Self> {
        let mut all = KVec::new();
        for _ in 0..nr_cpu_ids() {
            let peers = KBox::pin_init(new_spinlock_bh!([const { None }; PEERS]), GFP_KERNEL)?;
            all.push(peers, GFP_KERNEL)?;
        }
        Ok(Self(all))
    }

    #[inline]
    fn of_this_cpu(&self) -> Option<&Peers> {
        self.0
            .get(CpuId::current().as_u32() as usize)
            .map(|peers| &**peers)
    }

    /// Whether only its key decides where an skb goes. Rules may go by its mark.
    ///
    /// # Safety
    ///
    /// The skb must be a received one, in an RCU section.
    #[inline]
    unsafe fn is_plain(skb: *mut sys::sk_buff) -> bool {
        // SAFETY: Such an skb has a device in a live namespace.
        unsafe {
            sys::skb_is_for_host(skb)
                && sys::skb_mark(skb) == 0
                && sys::net_has_early_demux(sys::dev_net(sys::skb_dev(skb)))
        }
    }

    /// Gives an skb its route, if that is known and still holds.
    ///
    /// # Safety
    ///
    /// The skb must be ours, of this family and namespace, and about to be routed.
    #[inline]
    pub(super) unsafe fn apply(&self, key: Key, skb: *mut sys::sk_buff) -> Option<()> {
        // SAFETY: By the caller's guarantee.
        unsafe { sys::skb_dst(skb).is_null() && Self::is_plain(skb) }.then_some(())?;
        let peers = self.of_this_cpu()?.lock();
        let known = peers.iter().flatten().find(|known| known.key == key)?;
        // SAFETY: The route is alive, and the skb has none. It takes a reference of its own.
        unsafe {
            let dst = NonNull::new(sys::dst_check(known.dst.as_ptr(), known.cookie))?;
            sys::skb_dst_set_clone(skb, dst.as_ptr());
        }
        Some(())
    }

    /// Remembers the route of an skb, if it had to be looked up.
    ///
    /// # Safety
    ///
    /// IP must be delivering the skb, of this family and namespace, in an RCU section.
    #[inline]
    pub(super) unsafe fn learn(
        &self,
        skb: *mut sys::sk_buff,
        is_ipv6: bool,
        key: impl FnOnce() -> Option<Key>,
    ) -> Option<()> {
        // SAFETY: By the caller's guarantee. Only a lookup leaves a route with no reference, and RCU
        // keeps that alive. A VRF takes the place of the device that the route is for.
        let known = unsafe {
            let is_new = sys::skb_dst_is_noref(skb)
                && Self::is_plain(skb)
                && !sys::netif_is_l3_master(sys::skb_dev(skb));
            let (dst, key) = (NonNull::new(sys::skb_dst(skb)).filter(|_| is_new)?, key()?);
            let (is_local, cookie) = match is_ipv6 {
                true => (
                    sys::rt6_is_local(dst.as_ptr()),
                    sys::rt6_get_cookie(dst.as_ptr()),
                ),
                false => (sys::rt_is_local(dst.as_ptr()), 0),
            };
            (is_local && sys::dst_hold_safe(dst.as_ptr())).then(|| Known { key, dst, cookie })?
        };
        // It goes first, and pushes out an older one of its own or else the oldest.
        let (mut peers, key, mut newer) = (self.of_this_cpu()?.lock(), known.key, Some(known));
        for slot in peers.iter_mut() {
            core::mem::swap(slot, &mut newer);
            newer.as_ref().filter(|older| older.key != key)?;
        }
        Some(())
    }
}
