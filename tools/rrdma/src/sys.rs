// SPDX-License-Identifier: GPL-2.0

//! The system calls that `nix` has no safe wrapper for. This is the only module with `unsafe`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::{setsockopt_impl, sockopt_impl};

use crate::abi::{Attach, SNOOP_ATTACH};

sockopt_impl!(
    /// Has a netlink socket receive the kernel's explanation of an error.
    ExtendedAck,
    SetOnly,
    libc::SOL_NETLINK,
    libc::NETLINK_EXT_ACK,
    bool
);

pub fn attach(node: &File, request: &Attach) -> io::Result<()> {
    let number = SNOOP_ATTACH as libc::Ioctl;
    // SAFETY: This ioctl only reads its argument, a `struct rrdma_snoop_attach`, and `Attach` has
    // that layout.
    Errno::result(unsafe { libc::ioctl(node.as_raw_fd(), number, std::ptr::from_ref(request)) })?;
    Ok(())
}
