// SPDX-License-Identifier: GPL-2.0

//! The C stack's kernel ABI, so that its stock users run on the Rust core: NVMe-oF, NFS, iSER, SRP,
//! RDS, 9P and IPoIB.
//!
//! It only translates. Each C object is a structure of the kernel's headers, followed by the core's
//! object. The module has the name `ib_core`, which hides the C one from `modprobe`, and it also has
//! the symbols of `rdma_cm` and `ib_cm`.
//!
//! # Safety
//!
//! Every `extern "C"` function has the contract of its declaration in `include/rdma`, which the
//! `SAFETY` comments call "the contract". In short: each pointer is valid, each object is one that
//! this module has made and not yet destroyed, and memory that a work request names stays in place
//! until the request has completed.

// The contract above stands for the `# Safety` section of each export.
#![allow(clippy::missing_safety_doc)]

/// Fails the build unless each function has the type of its declaration in the kernel's headers.
/// Kbuild exports them by their names.
macro_rules! declared_in_c {
    ($($name:ident),* $(,)?) => {
        $(const _: () = {
            let _ = [$crate::c::$name, $name];
        };)*
    };
}

mod cm;
mod ib_cm;

mod client;
mod drain;
mod mr_pool;
mod rw;

mod post;
mod qp;

mod ah;
mod cq;
mod mr;
mod sa;
mod srq;

mod pd;
mod port;

mod device;

mod messages;
mod object;
mod records;
mod scatter;
mod unsupported;

mod c;

use kernel::prelude::*;

module! {
    type: IbCore,
    name: "ib_core",
    authors: ["The rrdma developers"],
    description: "The kernel ABI of the C ib_core, ib_cm and rdma_cm, on rrdma",
    license: "GPL",
}

/// The fields go in the reverse order of their creation.
struct IbCore {
    _cm: cm::Service,
    _clients: client::Service,
}

impl kernel::Module for IbCore {
    fn init(_: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _clients: client::Service::new()?,
            _cm: cm::Service::new()?,
        })
    }
}

/// A module that calls this depends on this one. It does nothing else.
#[inline(never)]
pub fn require() {}
