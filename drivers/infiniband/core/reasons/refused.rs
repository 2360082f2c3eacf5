// SPDX-License-Identifier: GPL-2.0

//! The error of a verb.

use super::{Errno, Event, Object, Verb, Why};
use kernel::{alloc::AllocError, prelude::*};
use rrdma_wire::Qpn;

/// An errno and its reason. There is no conversion from a bare [`Error`], so neither `Err(EINVAL)`
/// nor `?` can refuse a verb without one.
#[derive(Clone, Copy)]
pub struct Refused {
    pub(crate) errno: Error,
    why: Why,
    qp: Option<Qpn>,
}

/// What a verb returns, until its refusal has been put in the journal.
pub type VerbResult<T = ()> = Result<T, Refused>;

impl Refused {
    /// Makes one.
    #[cold]
    pub fn new(errno: Error, why: Why) -> Self {
        Self {
            errno,
            why,
            qp: None,
        }
    }

    /// Explains why a queue of `object` has not taken a kernel user's work request.
    #[cold]
    pub(crate) fn of_post(error: Error, object: Object) -> Self {
        match error == ENOSPC {
            true => Self::new(error, Why::QueueFull { object }),
            false => explain(error, Some(Why::PostRefused)),
        }
    }

    /// Says which QP the verb was for.
    pub(crate) fn on(self, qp: Qpn) -> Self {
        Self {
            qp: Some(qp),
            ..self
        }
    }

    /// Puts it in the journal as `event`'s, and returns what the caller of `verb` gets.
    #[cold]
    #[inline(never)]
    pub(crate) fn report(self, verb: Verb, event: impl FnOnce(Why) -> Event) -> Error {
        let call = Some((verb, errno(self.errno)));
        Event {
            call,
            qp: self.qp,
            ..event(self.why)
        }
        .record();
        self.errno
    }
}

impl From<AllocError> for Refused {
    fn from(_: AllocError) -> Self {
        Self::new(ENOMEM, Why::NoMemory)
    }
}

pub(crate) fn errno(error: Error) -> Errno {
    Errno(error.to_errno().unsigned_abs() as u16)
}

pub(crate) fn refuse<T>(errno: Error, why: Why) -> VerbResult<T> {
    Err(Refused::new(errno, why))
}

/// Gives a reason to the error of a lower layer.
pub(crate) trait Because<T>: Sized {
    /// `why` is the cause, unless memory is short, a buffer is bad or the device has gone.
    fn because(self, why: Why) -> VerbResult<T>;

    /// For a call that fails only for one of those three, or for a cause that is the driver's.
    fn or_system(self) -> VerbResult<T>;
}

#[cold]
fn explain(error: Error, why: Option<Why>) -> Refused {
    let common = [
        (ENOMEM, Why::NoMemory),
        (EFAULT, Why::BadBuffer),
        (EIO, Why::DeviceRemoved),
    ];
    let common = common.into_iter().find(|&(its, _)| its == error);
    let why = common
        .map(|(_, why)| why)
        .or(why)
        .unwrap_or(match error == EOPNOTSUPP {
            true => Why::Unsupported,
            false => Why::SystemError {
                errno: errno(error),
            },
        });
    Refused::new(error, why)
}

impl<T> Because<T> for Result<T> {
    #[inline]
    fn because(self, why: Why) -> VerbResult<T> {
        self.map_err(|error| explain(error, Some(why)))
    }

    #[inline]
    fn or_system(self) -> VerbResult<T> {
        self.map_err(|error| explain(error, None))
    }
}
