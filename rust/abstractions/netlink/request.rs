// SPDX-License-Identifier: GPL-2.0

//! Reading a request, and refusing it.

use super::AttributeList;
use crate::{net::Namespace, process::UserId};
use core::ops::Deref;
use kernel::{alloc::AllocError, fmt, prelude::*, str::Formatter};
use rrdma_sys as sys;

/// A message from user space.
///
/// # Invariants
///
/// `skb` is the netlink skb that holds the message, and is valid for `'a`.
pub struct Request<'a> {
    pub(super) skb: *mut sys::sk_buff,
    pub(super) header: sys::nlmsghdr,
    /// The header of generic netlink: a command, a version and padding.
    pub(super) generic: Option<[u8; 4]>,
    attributes: AttributeList<'a>,
}

impl<'a> Request<'a> {
    /// # Safety
    ///
    /// `header` must begin a message of a checked length in `skb`, unchanged during `'a`.
    pub(super) unsafe fn from_raw(skb: *mut sys::sk_buff, header: *const sys::nlmsghdr) -> Self {
        // SAFETY: By the caller's guarantee.
        unsafe {
            let len = ((*header).nlmsg_len as usize).saturating_sub(size_of::<sys::nlmsghdr>());
            Self {
                skb,
                header: *header,
                generic: None,
                attributes: AttributeList(core::slice::from_raw_parts(header.add(1).cast(), len)),
            }
        }
    }

    /// Takes the header of generic netlink off the attributes.
    pub(super) fn generic(mut self) -> Self {
        let (header, rest) = self
            .attributes
            .0
            .split_first_chunk()
            .unwrap_or((&[0; 4], &[]));
        (self.generic, self.attributes) = (Some(*header), AttributeList(rest));
        self
    }

    /// The message type or, in a generic family, the command.
    pub fn kind(&self) -> u16 {
        self.generic
            .map_or(self.header.nlmsg_type, |[command, ..]| command.into())
    }

    pub(super) fn is_dump(&self) -> bool {
        u32::from(self.header.nlmsg_flags) & sys::NLM_F_DUMP != 0
    }

    pub(super) fn port(&self) -> u32 {
        // SAFETY: The skb is a valid netlink skb.
        unsafe { sys::netlink_portid(self.skb) }
    }

    /// The sender's network namespace.
    pub fn namespace(&self) -> &'a Namespace {
        // SAFETY: The sender's socket is open while it sends or reads a dump, and keeps its
        // namespace alive.
        unsafe { Namespace::from_raw(sys::sock_net(sys::netlink_sender(self.skb))) }
    }

    /// The sender's user.
    pub fn user(&self) -> UserId {
        // SAFETY: The skb is a valid netlink skb.
        UserId(unsafe { sys::netlink_uid(self.skb) })
    }

    /// Refuses a sender without `CAP_NET_ADMIN` over the whole machine.
    pub fn require_admin(&self) -> Result<(), Refusal> {
        // SAFETY: The skb is a valid netlink skb.
        match unsafe { sys::netlink_capable(self.skb, sys::CAP_NET_ADMIN as c_int) } {
            true => Ok(()),
            false => Err(Refusal::new(EPERM, fmt!("this needs CAP_NET_ADMIN"))),
        }
    }
}

impl<'a> Deref for Request<'a> {
    type Target = AttributeList<'a>;

    fn deref(&self) -> &Self::Target {
        &self.attributes
    }
}

/// An errno and its cause in words, which netlink shows to the user.
pub struct Refusal {
    errno: Error,
    /// A C string. It is a copy, because the module that had the words may be gone by now.
    reason: [u8; sys::NETLINK_MAX_FMTMSG_LEN as usize],
}

impl Refusal {
    /// Refuses for a reason. One that is too long is cut.
    pub fn new(errno: Error, reason: fmt::Arguments<'_>) -> Self {
        let mut this = Self::from(errno);
        if let Some((_nul, room)) = this.reason.split_last_mut() {
            let _cut = fmt::Write::write_fmt(&mut Formatter::new(room), reason);
        }
        this
    }

    /// The errno.
    pub fn errno(&self) -> Error {
        self.errno
    }

    /// Puts the reason into an acknowledgement, and returns the errno.
    ///
    /// # Safety
    ///
    /// `ack` must be null or valid for writing.
    pub(super) unsafe fn report(&self, ack: *mut sys::netlink_ext_ack) -> c_int {
        // SAFETY: By the caller's guarantee.
        if let (Some(ack), Some(1..)) = (unsafe { ack.as_mut() }, self.reason.first()) {
            ack._msg_buf = self.reason;
            ack._msg = ack._msg_buf.as_ptr();
        }
        self.errno.to_errno()
    }
}

impl From<Error> for Refusal {
    fn from(errno: Error) -> Self {
        Self {
            errno,
            reason: [0; sys::NETLINK_MAX_FMTMSG_LEN as usize],
        }
    }
}

impl From<AllocError> for Refusal {
    fn from(_: AllocError) -> Self {
        ENOMEM.into()
    }
}
