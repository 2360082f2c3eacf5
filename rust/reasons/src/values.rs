// SPDX-License-Identifier: GPL-2.0

//! The values in a reason's text.

use core::fmt;
use core::net::{IpAddr, SocketAddr};

use crate::{Limit, Object, Op, Right, State};

/// What a reason can hold.
pub(crate) trait Value {
    /// Forgets whatever only the owner may see.
    fn hide(&mut self) {}
}

impl Value for u8 {}
impl Value for u16 {}
impl Value for u32 {}
impl Value for u64 {}
impl Value for i32 {}
impl Value for IpAddr {}
impl Value for SocketAddr {}
impl Value for Attributes {}
impl Value for Errno {}
impl Value for Limit {}
impl Value for Name {}
impl Value for Object {}
impl Value for Op {}
impl Value for Right {}
impl Value for State {}

/// The name of a counter.
pub type Name = &'static str;

/// A key, an address in memory or a work request's ID. Only its owner is shown it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Secret(Option<[u8; 8]>);

impl<T: Into<u64>> From<T> for Secret {
    fn from(value: T) -> Self {
        Self(Some(value.into().to_ne_bytes()))
    }
}

impl Value for Secret {
    fn hide(&mut self) {
        self.0 = None;
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(bytes) => write!(f, "{:#x}", u64::from_ne_bytes(bytes)),
            None => f.write_str("(hidden)"),
        }
    }
}

/// A send work request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Request {
    /// What it asks for.
    pub op: Op,
    /// The length of its message, or 0 if it has no valid one.
    pub len: u32,
    /// Its `wr_id`.
    pub id: Secret,
    /// The peer's address and key, if it names any.
    pub remote: Option<(Secret, Secret)>,
}

impl Value for Request {
    fn hide(&mut self) {
        self.id.hide();
        if let Some((addr, key)) = &mut self.remote {
            addr.hide();
            key.hide();
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.op.fmt(f)?;
        if self.len != 0 {
            write!(f, " of {} bytes", self.len)?;
        }
        if let Some((addr, key)) = self.remote {
            write!(f, " at {addr} with rkey {key}")?;
        }
        write!(f, ", wr_id {}", self.id)
    }
}

/// A set of `enum ibv_qp_attr_mask`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Attributes(pub u32);

impl fmt::Display for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: &str =
            "STATE CUR_STATE EN_SQD_ASYNC_NOTIFY ACCESS_FLAGS PKEY_INDEX PORT QKEY \
            AV PATH_MTU TIMEOUT RETRY_CNT RNR_RETRY RQ_PSN MAX_QP_RD_ATOMIC ALT_PATH MIN_RNR_TIMER \
            SQ_PSN MAX_DEST_RD_ATOMIC PATH_MIG_STATE CAP DEST_QPN";

        let (mut rest, mut separator) = (self.0, "");
        for (bit, name) in (0..u32::BITS).map(|bit| 1 << bit).zip(NAMES.split(' ')) {
            if rest & bit != 0 {
                write!(f, "{separator}IBV_QP_{name}")?;
                (rest, separator) = (rest & !bit, " | ");
            }
        }
        match rest {
            0 => Ok(()),
            _ => write!(f, "{separator}{rest:#x}"),
        }
    }
}

/// A positive error number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub u16);

impl Errno {
    /// Those that verbs give, with the numbers of `asm-generic/errno.h`.
    pub const NAMES: &[(u16, &str)] = &[
        (1, "EPERM"),
        (2, "ENOENT"),
        (5, "EIO"),
        (9, "EBADF"),
        (11, "EAGAIN"),
        (12, "ENOMEM"),
        (13, "EACCES"),
        (14, "EFAULT"),
        (16, "EBUSY"),
        (19, "ENODEV"),
        (22, "EINVAL"),
        (24, "EMFILE"),
        (28, "ENOSPC"),
        (61, "ENODATA"),
        (95, "EOPNOTSUPP"),
        (98, "EADDRINUSE"),
        (99, "EADDRNOTAVAIL"),
        (100, "ENETDOWN"),
        (101, "ENETUNREACH"),
        (105, "ENOBUFS"),
        (110, "ETIMEDOUT"),
        (113, "EHOSTUNREACH"),
    ];
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMES.iter().find(|(number, _)| *number == self.0) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "errno {}", self.0),
        }
    }
}
