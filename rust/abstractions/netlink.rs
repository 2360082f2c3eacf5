// SPDX-License-Identifier: GPL-2.0

//! The kernel end of `NETLINK_RDMA`, in every network namespace, and of a generic family.

mod generic;
mod message;
mod parse;
mod request;
mod sockets;

pub use generic::{Family, FamilyStorage};
pub use message::{Attributes, Messages};
pub use parse::AttributeList;
pub use request::{Refusal, Request};
pub use sockets::multicast;

use crate::{module::INSTANTIATING_MODULE, sync::Publication};
use core::{
    marker::PhantomData,
    ptr::{self, NonNull},
};
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    types::Opaque,
};
use rrdma_sys as sys;
use sockets::{Socket, Sockets};

/// Where a dump has got to. It starts as zeros.
pub type Cursor = [u32; 4];

/// Answers requests, in the context of the process that sent them.
///
/// An unfinished dump keeps loaded the module that registered the handler, and goes on even after
/// the registration has been dropped.
pub trait Handler: 'static {
    /// Carries out a request, and adds at most one message to `reply`.
    fn request(request: &Request<'_>, reply: &mut Messages<'_>) -> Result<(), Refusal>;

    /// Continues a dump. `EMSGSIZE` asks to be called again with an empty buffer.
    fn dump(request: &Request<'_>, at: &mut Cursor, to: &mut Messages<'_>) -> Result<(), Refusal>;

    /// A [`Protocol`] is leaving a namespace, because that is ending or it is being dropped.
    ///
    /// The argument is a [`Namespace::id`]: the namespace itself may be only partly there.
    ///
    /// [`Namespace::id`]: crate::net::Namespace::id
    fn left(_namespace: usize) {}
}

/// Owns the protocol. Each open socket keeps loaded the module that registered it.
///
/// # Invariants
///
/// `operations` is registered.
pub struct Protocol<H> {
    operations: Pin<KBox<Opaque<sys::pernet_operations>>>,
    _sockets: Publication<Sockets>,
    _handler: PhantomData<H>,
}

// SAFETY: The operations are touched only by the kernel, under its own lock.
unsafe impl<H> Send for Protocol<H> {}
// SAFETY: As above.
unsafe impl<H> Sync for Protocol<H> {}

impl<H: Handler> Protocol<H> {
    /// Claims the protocol. `EEXIST` if it has an owner already.
    pub fn register() -> Result<Self> {
        let _sockets = sockets::publish()?;
        let operations = sys::pernet_operations {
            init: Some(Self::open),
            exit: Some(Self::close),
            ..Default::default()
        };
        let operations = KBox::pin(Opaque::new(operations), GFP_KERNEL)?;
        // SAFETY: The operations are pinned, and `drop` unregisters them.
        to_result(unsafe { sys::register_pernet_subsys(operations.get()) })?;
        Ok(Self {
            operations,
            _sockets,
            _handler: PhantomData,
        })
    }

    /// # Safety
    ///
    /// Only the kernel may call this, as the per-namespace `init`.
    unsafe extern "C" fn open(net: *mut sys::net) -> c_int {
        let mut config = sys::netlink_kernel_cfg {
            groups: crate::uapi::RDMA_NL_NUM_GROUPS,
            flags: sys::NL_CFG_F_NONROOT_RECV,
            input: Some(Self::input),
            ..Default::default()
        };
        let unit = sys::NETLINK_RDMA as c_int;
        // SAFETY: The namespace is valid, and the configuration is only read.
        let socket =
            unsafe { sys::__netlink_kernel_create(net, unit, INSTANTIATING_MODULE, &mut config) };
        // The reason is not reported. Short of memory, it is that the protocol is taken.
        from_result(|| sockets::add(Socket(NonNull::new(socket).ok_or(EEXIST)?)).map(|()| 0))
    }

    /// # Safety
    ///
    /// Only the kernel may call this, as the per-namespace `exit`.
    unsafe extern "C" fn close(net: *mut sys::net) {
        sockets::remove(net);
        H::left(net.addr());
    }

    /// # Safety
    ///
    /// Only netlink may call this, as the socket's `input`.
    unsafe extern "C" fn input(skb: *mut sys::sk_buff) {
        // SAFETY: The skb holds what a process sent.
        unsafe { sys::netlink_rcv_skb(skb, Some(Self::message)) };
    }

    /// # Safety
    ///
    /// Only `netlink_rcv_skb` may call this.
    unsafe extern "C" fn message(
        skb: *mut sys::sk_buff,
        header: *mut sys::nlmsghdr,
        ack: *mut sys::netlink_ext_ack,
    ) -> c_int {
        // SAFETY: The caller has checked the message's length, and keeps it during the call.
        let request = unsafe { Request::from_raw(skb, header) };
        // SAFETY: A message that is being received is owned by the kernel's socket.
        let socket = unsafe { sys::skb_sk(skb) };
        if request.is_dump() {
            let mut control = sys::netlink_dump_control {
                dump: Some(Self::dump),
                module: INSTANTIATING_MODULE,
                ..Default::default()
            };
            // A dump keeps its request for as long as the sender likes. This skb is charged to the
            // kernel's socket, which may be gone by then, so the dump gets a clone that is not.
            // SAFETY: The skb is a valid netlink skb.
            let clone = unsafe { sys::netlink_skb_clone(skb) };
            if clone.is_null() {
                return ENOMEM.to_errno();
            }
            // SAFETY: All are valid for the call, and the clone shares the bytes that `header` is
            // in. The dump takes references of its own to the clone and to the module.
            return unsafe {
                let result = sys::__netlink_dump_start(socket, clone, header, &mut control);
                sys::consume_skb(clone);
                result
            };
        }
        // SAFETY: `ack` is valid for the call.
        unsafe { answer::<H>(&request, ack) }
    }

    /// # Safety
    ///
    /// Only netlink may call this, as the `dump` of a dump that `message` started.
    unsafe extern "C" fn dump(skb: *mut sys::sk_buff, dump: *mut sys::netlink_callback) -> c_int {
        // SAFETY: This is a dump's callback, and a dump keeps its request.
        unsafe { continue_dump::<H>(&Request::from_raw((*dump).skb, (*dump).nlh), skb, dump) }
    }
}

/// Carries out a request, and sends the reply if there is one.
///
/// # Safety
///
/// The request must be one that is being received, and `ack` null or valid for writing.
unsafe fn answer<H: Handler>(request: &Request<'_>, ack: *mut sys::netlink_ext_ack) -> c_int {
    // SAFETY: Only allocates.
    let reply = unsafe { sys::nlmsg_new_default() };
    if reply.is_null() {
        return ENOMEM.to_errno();
    }
    // SAFETY: The new skb is ours alone.
    let result = H::request(request, &mut unsafe { Messages::new(reply, request) });
    // SAFETY: Sending and freeing both consume our skb. A message that is being received is owned
    // by the kernel's socket.
    unsafe {
        if result.is_ok() && (*reply).len > 0 {
            return sys::nlmsg_unicast(sys::skb_sk(request.skb), reply, request.port());
        }
        sys::consume_skb(reply);
        result.map_or_else(|refusal| refusal.report(ack), |()| 0)
    }
}

/// # Safety
///
/// `skb` and `dump` must be the arguments of a dump's callback, which is running.
unsafe fn continue_dump<H: Handler>(
    request: &Request<'_>,
    skb: *mut sys::sk_buff,
    dump: *mut sys::netlink_callback,
) -> c_int {
    // SAFETY: A callback has the skb and a zeroed, aligned scratch area to itself. The area is
    // larger than a cursor.
    unsafe {
        let at = &mut *ptr::from_mut(&mut (*dump).__bindgen_anon_1).cast::<Cursor>();
        match H::dump(request, at, &mut Messages::new(skb, request)) {
            Ok(()) => 0,
            Err(refusal) if refusal.errno() == EMSGSIZE && (*skb).len > 0 => 1,
            Err(refusal) => refusal.report((*dump).extack),
        }
    }
}

impl<H> Drop for Protocol<H> {
    fn drop(&mut self) {
        // SAFETY: The operations are registered.
        unsafe { sys::unregister_pernet_subsys(self.operations.get()) };
    }
}
