// SPDX-License-Identifier: GPL-2.0

//! The reasons for the errnos of the CM's calls, whether a process or kernel code has made them.

use crate::reasons::{errno, Because, Refused, VerbResult, Why};
use core::net::SocketAddr;
use kernel::prelude::*;
use rrdma_abstractions::net::NamespaceRef;

/// Explains what any call can fail with.
pub(crate) fn of_command<T>(result: Result<T>) -> VerbResult<T> {
    match result {
        Err(error) if error == EINVAL => result.because(Why::CmBadCall),
        Err(error) if error == ENOENT => result.because(Why::CmUnknownId),
        Err(error) if error == ENODEV => result.because(Why::DeviceRemoved),
        _ => result.or_system(),
    }
}

fn is_local(address: SocketAddr) -> bool {
    let ip = address.ip();
    ip.is_unspecified()
        || ip.is_loopback()
        || NamespaceRef::current().is_ok_and(|namespace| namespace.has_address(ip))
}

/// Explains binding to `address`.
pub(crate) fn of_binding(result: Result, address: SocketAddr) -> VerbResult {
    let why = match result {
        Err(error) if error == EADDRINUSE => Why::CmPortInUse { address },
        Err(error) if error == EACCES => Why::CmPortPrivileged { address },
        // As in the C stack, this is also the errno of a clash with a wildcard.
        Err(error) if error == EADDRNOTAVAIL && is_local(address) => Why::CmPortInUse { address },
        Err(error) if error == EADDRNOTAVAIL => Why::CmAddressNotLocal {
            address: address.ip(),
        },
        Err(error) if error == ENODEV => Why::CmNoDevice {
            address: address.ip(),
        },
        _ => return of_command(result),
    };
    result.because(why)
}

/// Explains resolving `remote`, which binds to `local` first.
pub(crate) fn of_resolving(
    result: Result,
    local: Option<SocketAddr>,
    remote: SocketAddr,
) -> VerbResult {
    match (result, local) {
        (Err(error), _) if error == ENETUNREACH || error == EHOSTUNREACH => {
            let (address, errno) = (remote.ip(), errno(error));
            Err(Refused::new(error, Why::CmUnresolved { address, errno }))
        }
        (_, Some(local)) => of_binding(result, local),
        (_, None) => of_command(result),
    }
}

/// Explains sending a message that has room for `most` bytes of private data.
pub(crate) fn of_message(result: Result, private: &[u8], most: u8) -> VerbResult {
    match private.len() as u8 {
        len if len > most && result == Err(EINVAL) => {
            result.because(Why::CmPrivateData { len, most })
        }
        _ => of_command(result),
    }
}
