// SPDX-License-Identifier: GPL-2.0

//! Sending with IP headers of the caller's own making, from a socket that owns the packets.

use super::{
    batch::HEADROOM, segment::seal, skb::UDP_HEADER, tunnel::TunnelCounts, Batch, NamespaceRef,
    NetDevice, Route,
};
use crate::deferred::{is_online, Wake};
use core::ptr::{self, NonNull};
use kernel::{
    cpu::CpuId,
    error::to_result,
    prelude::*,
    sync::{
        aref::ARef,
        barrier::{smp_mb, Full},
        rcu, Arc,
    },
    types::Opaque,
};
use rrdma_sys as sys;

const IPV4_HEADER: usize = 20;
const IPV6_HEADER: usize = 40;
kernel::static_assert!(IPV6_HEADER + UDP_HEADER <= HEADROOM);

/// Whether a CPU has yet to finish with the packets that were handed to it by veth, loopback and
/// their like. Those that are sent from another CPU meanwhile can overtake them.
#[inline]
pub fn has_backlog(cpu: CpuId) -> bool {
    // SAFETY: A CPU that has been online has its per-CPU data.
    is_online(cpu) && unsafe { sys::backlog_is_scheduled(cpu.into()) }
}

/// Whether a CPU has any received packets in hand. Beyond [`has_backlog`], that covers those that
/// have left the backlog for the queue of a tunnel or of a veth with GRO.
pub fn is_receiving(cpu: CpuId) -> bool {
    if !is_online(cpu) {
        return false;
    }
    // In the order in which a packet passes through them.
    // SAFETY: A CPU that has been online has its per-CPU data.
    unsafe { sys::softnet_has_polls(cpu.into()) || sys::softnet_is_polling(cpu.into()) }
}

/// The entry comes first, so that a pointer to it is a pointer to the whole.
#[repr(C)]
struct Waiter {
    entry: Opaque<sys::wait_queue_entry>,
    sk: *mut sys::sock,
    waker: Arc<dyn Wake>,
}

/// The owner of one sender's packets, of either family. It receives nothing. Dropping it sleeps.
///
/// The stack counts a packet against its socket until the device has sent it, and keeps all of a
/// socket's packets on one transmit queue.
///
/// # Invariants
///
/// Owns an unbound kernel socket, on whose wait queue `waiter` is. The size of its send buffer is
/// 0, at which the stack wakes nobody, except after [`Socket::wake_below`].
pub struct Socket {
    raw: NonNull<sys::socket>,
    waiter: Pin<KBox<Waiter>>,
    /// For the socket's route: see [`Route`].
    _loopback: ARef<NetDevice>,
}

// SAFETY: A socket can be used and released from any thread.
unsafe impl Send for Socket {}
// SAFETY: The fields that the methods change are written atomically, as the stack does itself.
unsafe impl Sync for Socket {}

impl Socket {
    /// Makes one. It does not keep the namespace in use, but the end of that waits for it.
    pub fn new(namespace: &NamespaceRef, waker: Arc<dyn Wake>) -> Result<Self> {
        let _loopback = namespace.loopback().ok_or(ENODEV)?.into();
        let room = KBox::new_uninit(GFP_KERNEL_ACCOUNT)?;
        let (family, datagram) = (sys::AF_INET as c_int, sys::sock_type_SOCK_DGRAM as c_int);
        let mut raw = ptr::null_mut();
        // SAFETY: The namespace is alive, and `raw` is writable.
        to_result(unsafe {
            sys::sock_create_kern(namespace.as_ptr(), family, datagram, 0, &mut raw)
        })?;
        let raw = NonNull::new(raw).ok_or(ENOMEM)?;
        let entry = Opaque::new(sys::wait_queue_entry {
            func: Some(Self::has_room),
            ..Default::default()
        });
        // SAFETY: The socket is ours.
        let sk = unsafe { (*raw.as_ptr()).sk };
        let waiter: Pin<KBox<Waiter>> = KBox::write(room, Waiter { entry, sk, waker }).into();
        // SAFETY: The waiter is pinned, and `drop` takes it off the queue.
        unsafe {
            sys::sk_set_sndbuf(sk, 0);
            sys::add_wait_queue(sys::sk_sleep(sk), waiter.entry.get());
        }
        Ok(Self {
            raw,
            waiter,
            _loopback,
        })
    }

    /// How much memory its packets take up in this machine's queues.
    #[inline]
    pub fn queued(&self) -> u32 {
        // SAFETY: The socket is alive.
        unsafe { sys::sk_wmem_alloc_get(self.waiter.sk) }.unsigned_abs()
    }

    /// Has the waker called once, when [`Socket::queued`] is below `bytes`.
    pub fn wake_below(&self, bytes: u32) {
        // The stack wakes a writer when half of the buffer is free.
        let buffer = bytes.saturating_mul(2).try_into().unwrap_or(c_int::MAX);
        // SAFETY: The socket is alive.
        unsafe { sys::sk_set_sndbuf(self.waiter.sk, buffer) };
        // Either the last packet to leave sees the new size, or this sees that it has left.
        smp_mb(Full);
        // SAFETY: As above.
        if unsafe { sys::sock_writeable(self.waiter.sk) } {
            self.waiter.wake();
        }
    }

    /// # Safety
    ///
    /// Only the socket's wait queue may call this, for the entry of a [`Waiter`].
    unsafe extern "C" fn has_room(
        entry: *mut sys::wait_queue_entry,
        _mode: c_uint,
        _flags: c_int,
        _key: *mut c_void,
    ) -> c_int {
        // SAFETY: The queue's lock is held, so `drop` has not taken the waiter off it.
        unsafe { &*entry.cast::<Waiter>() }.wake();
        0
    }

    /// Sends a batch behind `headers`: IP without options, and UDP, with lengths that cover it all.
    ///
    /// A single datagram leaves as it is. For several the stack numbers the IPv4 IDs upwards from the
    /// one given, and fills in UDP checksums unless they are listed. Nothing is fragmented.
    ///
    /// | Error | The batch was dropped because |
    /// |---|---|
    /// | `ENOBUFS`, `ENOMEM` | A queue had no room, or memory is short |
    /// | `EMSGSIZE` | A datagram is too long for the route |
    /// | Any other | It has nowhere to go, or a firewall said so |
    pub fn send(&self, route: &Route, headers: &[u8], batch: Batch) -> Result {
        Self::output(Some(self.waiter.sk), route, headers, batch)
    }

    /// Likewise with no socket. That is for a batch that may have to wait for its neighbour, and is
    /// not to hold up those for other destinations, or for a sender that has no socket yet.
    pub fn send_unowned(route: &Route, headers: &[u8], batch: Batch) -> Result {
        Self::output(None, route, headers, batch)
    }

    /// The `owner` is that of a socket which the caller has borrowed.
    fn output(
        owner: Option<*mut sys::sock>,
        route: &Route,
        headers: &[u8],
        batch: Batch,
    ) -> Result {
        let ipv6 = route.destination.is_ipv6();
        // The first byte has the version and, for IPv4, the length that the stack will trust.
        let (ip_header, protocol, is_plain) = match (ipv6, headers.first()) {
            (true, first) => (
                IPV6_HEADER,
                sys::ETH_P_IPV6,
                matches!(first, Some(0x60..0x70)),
            ),
            (false, first) => (IPV4_HEADER, sys::ETH_P_IP, first == Some(&0x45)),
        };
        if !is_plain || headers.len() != ip_header.wrapping_add(UDP_HEADER) {
            return Err(EINVAL);
        }
        let (rcu, dst) = (rcu::read_lock(), route.dst.as_ptr());
        let device = route.device(&rcu).ok_or(ENODEV)?;
        let net = device.namespace(&rcu).ok_or(ENODEV)?.as_ptr();
        // SAFETY: The socket is alive.
        if owner.is_some_and(|sk| unsafe { sys::sock_net(sk) } != net) {
            return Err(ENODEV);
        }
        let (count, size) = (batch.count(), batch.size as u16);
        let (is_listed, is_checksummed) = (batch.last.is_some(), batch.is_checksummed);
        let udp_len = batch.bytes().wrapping_add(UDP_HEADER) as c_int;
        let tunnel = TunnelCounts::before(device, &rcu).filter(|_| owner.is_some());
        let skb = batch.skb.into_raw();
        // SAFETY: The skb is ours alone and has room for the headers, whose shape is checked
        // above. It and the socket take their own references to the route, and the last call
        // consumes it.
        let status = unsafe {
            push_headers(skb, headers);
            sys::skb_set_protocol(skb, (protocol as u16).to_be());
            sys::skb_dst_set_clone(skb, dst);
            if count > 1 {
                let shared = sys::skb_shinfo(skb);
                ((*shared).gso_type, (*shared).gso_size, (*shared).gso_segs) =
                    (sys::SKB_GSO_UDP_L4, size, count);
                seal(skb);
            }
            if is_listed {
                finish_list(skb, headers);
            } else if count > 1 || is_checksummed {
                sys::skb_set_udp_csum_partial(skb);
                match ipv6 {
                    true => sys::udp6_set_pseudo_check(skb, udp_len),
                    false => sys::udp4_set_pseudo_check(skb, udp_len),
                }
            }
            if let Some(sk) = owner {
                // Only a socket with a route remembers its transmit queue. It would choose anew
                // each second, and whenever no packet is left in one: but the far end of a veth
                // may still be working on that.
                if !sys::sk_has_dst(sk) {
                    sys::sk_dst_set_clone(sk, dst);
                }
                sys::sk_tx_queue_touch(sk);
                sys::skb_set_owner_w(skb, sk);
                sys::skb_clear_ooo_okay(skb);
            }
            match ipv6 {
                true => sys::ip6_local_out(net, sys::skb_sk(skb), skb),
                false => sys::ip_local_out(net, sys::skb_sk(skb), skb),
            }
        };
        match status {
            0 if !tunnel.is_some_and(|tunnel| tunnel.show_a_drop()) => Ok(()),
            ..0 => Err(Error::from_errno(status)),
            // A qdisc or the driver dropped it.
            _ if device.is_up() && device.has_carrier() => Err(ENOBUFS),
            _ => Err(ENETDOWN),
        }
    }
}

/// Puts IP and UDP headers in front of an skb's data.
///
/// # Safety
///
/// The skb must be ours alone, and have room for them.
#[inline]
unsafe fn push_headers(skb: *mut sys::sk_buff, headers: &[u8]) {
    // SAFETY: By the caller's guarantee.
    unsafe {
        let start = sys::skb_push(skb, headers.len() as c_uint);
        ptr::copy_nonoverlapping(headers.as_ptr(), start.cast(), headers.len());
        sys::skb_set_headers(skb, headers.len().wrapping_sub(UDP_HEADER) as c_int);
    }
}

/// Leaves the members of a list as GRO would: with their headers just before their data.
/// Segmentation sets the IP lengths and IDs, but takes the UDP length as it finds it.
///
/// # Safety
///
/// The skb must be that of a listed [`Batch`], and `headers` those that it has been given.
unsafe fn finish_list(skb: *mut sys::sk_buff, headers: &[u8]) {
    // SAFETY: By the caller's guarantee, all the skbs are ours alone and have the room.
    unsafe {
        let shared = sys::skb_shinfo(skb);
        (*shared).gso_type |= sys::SKB_GSO_FRAGLIST;
        sys::skb_set_csum_unnecessary(skb);
        let mut member = (*shared).frag_list;
        while !member.is_null() {
            let len = (*member).len.wrapping_add(UDP_HEADER as c_uint);
            push_headers(member, headers);
            sys::skb_set_udp_len(member, len as u16);
            sys::skb_pull(member, headers.len() as c_uint);
            member = sys::skb_next(member);
        }
    }
}

impl Waiter {
    /// In this order, a request that the first step undoes is answered by the second.
    fn wake(&self) {
        // SAFETY: The socket outlives the calls to its waiter.
        unsafe { sys::sk_set_sndbuf(self.sk, 0) };
        self.waker.wake();
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // SAFETY: The waiter is on that queue, and the socket is ours. Packets that are still on
        // their way keep what they need of it, which has no pointer to our code or data, nor
        // a route that could outlive the namespace.
        unsafe {
            sys::remove_wait_queue(sys::sk_sleep(self.waiter.sk), self.waiter.entry.get());
            sys::sk_dst_reset(self.waiter.sk);
            sys::sock_release(self.raw.as_ptr());
        }
    }
}
