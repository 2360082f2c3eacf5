// SPDX-License-Identifier: GPL-2.0

//! The calls into the kernel and libibverbs that have no safe wrapper. This is the only module with
//! `unsafe`.

use std::ffi::{c_char, c_int, c_void, CStr};
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;

use libloading::Library;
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

sockopt_impl!(
    /// Keeps the kernel from sending the whole request back with an error.
    CappedAck,
    SetOnly,
    libc::SOL_NETLINK,
    libc::NETLINK_CAP_ACK,
    bool
);

sockopt_impl!(
    /// Whether an IPv4 socket may fragment: one of `IP_PMTUDISC_*`.
    Ipv4MtuDiscover,
    SetOnly,
    libc::IPPROTO_IP,
    libc::IP_MTU_DISCOVER,
    c_int
);

sockopt_impl!(
    /// The same for IPv6.
    Ipv6MtuDiscover,
    SetOnly,
    libc::IPPROTO_IPV6,
    libc::IPV6_MTU_DISCOVER,
    c_int
);

pub fn attach(node: &File, request: &Attach) -> io::Result<()> {
    let number = SNOOP_ATTACH as libc::Ioctl;
    // SAFETY: This ioctl only reads its argument, a `struct rrdma_snoop_attach`, and `Attach` has
    // that layout.
    Errno::result(unsafe { libc::ioctl(node.as_raw_fd(), number, std::ptr::from_ref(request)) })?;
    Ok(())
}

/// Returns the names of the devices that libibverbs has a provider for. It opens `NETLINK_RDMA`, so
/// a stack must be loaded already.
pub fn verbs_devices() -> Result<Vec<Vec<u8>>, String> {
    type GetList = unsafe extern "C" fn(*mut c_int) -> *mut *mut c_void;
    type GetName = unsafe extern "C" fn(*mut c_void) -> *const c_char;
    type FreeList = unsafe extern "C" fn(*mut *mut c_void);

    let text = |error: libloading::Error| error.to_string();
    // SAFETY: Its constructors ask nothing of their caller. It is never unloaded, because the
    // providers that it loads stay.
    let library = ManuallyDrop::new(unsafe { Library::new("libibverbs.so.1") }.map_err(text)?);
    // SAFETY: The types are those of <infiniband/verbs.h>. A list has `count` devices, whose names
    // are C strings that live until it is freed.
    unsafe {
        let get_list = library
            .get::<GetList>(b"ibv_get_device_list")
            .map_err(text)?;
        let get_name = library
            .get::<GetName>(b"ibv_get_device_name")
            .map_err(text)?;
        let free_list = library
            .get::<FreeList>(b"ibv_free_device_list")
            .map_err(text)?;

        let mut count = 0;
        let list = get_list(&mut count);
        if list.is_null() {
            return Err(io::Error::last_os_error().to_string());
        }
        let name = |at| CStr::from_ptr(get_name(*list.offset(at))).to_bytes().into();
        let names = (0..count as isize).map(name).collect();
        free_list(list);
        Ok(names)
    }
}
