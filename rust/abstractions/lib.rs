// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel facilities that the `kernel` crate does not cover yet.
//!
//! This is the only kernel code in rrdma with `unsafe`. It knows nothing of RDMA beyond the
//! number of its netlink protocol, its cgroup controller and the name of its directory in `/dev`.

pub mod alloc;
pub mod cgroup;
pub mod counters;
pub mod crypto;
pub mod deferred;
pub mod fifo;
pub mod fs;
pub mod init;
pub mod mm;
pub mod module;
pub mod net;
pub mod netlink;
pub mod process;
pub mod reserve;
pub mod sync;
pub mod trace;

pub use rrdma_sys::uapi;
