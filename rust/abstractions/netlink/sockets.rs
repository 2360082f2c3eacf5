// SPDX-License-Identifier: GPL-2.0

//! The kernel's `NETLINK_RDMA` sockets, one for each network namespace, and multicast over all.

use super::{Attributes, Messages};
use crate::sync::{Publication, Published};
use core::ptr::NonNull;
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_sys as sys;

/// # Invariants
///
/// Owns a kernel netlink socket.
pub(super) struct Socket(pub(super) NonNull<sys::sock>);

// SAFETY: A socket can be used and released from any thread.
unsafe impl Send for Socket {}

impl Drop for Socket {
    fn drop(&mut self) {
        // SAFETY: The socket is ours.
        unsafe { sys::netlink_kernel_release(self.0.as_ptr()) }
    }
}

pub(super) type Sockets = Mutex<KVec<Socket>>;

static SOCKETS: Published<Sockets> = Published::new();

/// Starts the list. `EEXIST` if there is one.
pub(super) fn publish() -> Result<Publication<Sockets>> {
    SOCKETS
        .publish(Arc::pin_init(new_mutex!(KVec::new()), GFP_KERNEL)?)
        .map_err(|_| EEXIST)
}

pub(super) fn add(socket: Socket) -> Result {
    Ok(SOCKETS
        .get()
        .ok_or(ENODEV)?
        .lock()
        .push(socket, GFP_KERNEL)?)
}

/// Releases the socket of a namespace.
pub(super) fn remove(net: *mut sys::net) {
    if let Some(sockets) = SOCKETS.get() {
        // SAFETY: Each socket is alive.
        let is_elsewhere = |socket: &mut Socket| unsafe { sys::sock_net(socket.0.as_ptr()) } != net;
        sockets.lock().retain(is_elsewhere);
    }
}

/// Sends a message of type `kind` to the members of `group`, in each namespace that `hears`.
/// That is given a [`Namespace::id`], since the namespace may be only partly there. May sleep.
///
/// Members that miss it for want of memory find that out as they would an overrun.
///
/// [`Namespace::id`]: crate::net::Namespace::id
pub fn multicast(
    group: u32,
    kind: u16,
    hears: impl Fn(usize) -> bool,
    fill: impl Fn(&mut Attributes<'_>) -> Result,
) {
    let Some(sockets) = SOCKETS.get() else {
        return;
    };
    for socket in sockets.lock().iter().map(|socket| socket.0.as_ptr()) {
        // SAFETY: The lock keeps the socket alive. The new skb is ours alone, and sending and
        // freeing both consume it; freeing also accepts null.
        unsafe {
            let namespace = sys::sock_net(socket).addr();
            if sys::netlink_has_listeners(socket, group) == 0 || !hears(namespace) {
                continue;
            }
            let skb = sys::nlmsg_new_default();
            if !skb.is_null() && Messages::unasked(skb, kind).add(&fill).is_ok() {
                sys::netlink_broadcast(socket, skb, 0, group, sys::GFP_KERNEL);
            } else {
                sys::consume_skb(skb);
                sys::netlink_set_err(socket, 0, group, ENOBUFS.to_errno());
            }
        }
    }
}
