// SPDX-License-Identifier: GPL-2.0

//! Access flags.

use kernel::{impl_flags, prelude::*};
use rrdma_abstractions::uapi;

impl_flags!(
    /// What may be done to a region, or through a queue pair. Reading locally always may.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Access(u32);

    /// One thing that may be done.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum AccessFlag {
        /// Receiving, and being the target of a READ or an atomic's result.
        LocalWrite = uapi::IB_UVERBS_ACCESS_LOCAL_WRITE,
        /// RDMA WRITE by a peer.
        RemoteWrite = uapi::IB_UVERBS_ACCESS_REMOTE_WRITE,
        /// RDMA READ by a peer.
        RemoteRead = uapi::IB_UVERBS_ACCESS_REMOTE_READ,
        /// Atomics by a peer.
        RemoteAtomic = uapi::IB_UVERBS_ACCESS_REMOTE_ATOMIC,
        /// Binding memory windows to it.
        Bind = uapi::IB_UVERBS_ACCESS_MW_BIND,
        /// Not a right: the region is not pinned, and its pages are faulted in when needed.
        OnDemand = uapi::IB_UVERBS_ACCESS_ON_DEMAND,
        /// A FLUSH by a peer, for global visibility.
        FlushGlobal = uapi::IB_UVERBS_ACCESS_FLUSH_GLOBAL,
        /// A FLUSH by a peer, for persistence.
        FlushPersistent = uapi::IB_UVERBS_ACCESS_FLUSH_PERSISTENT,
    }
);

impl Access {
    /// Reads `IB_UVERBS_ACCESS_*` flags.
    pub fn from_user(flags: u32) -> Result<Self> {
        // Hints.
        const IGNORED: u32 = uapi::IB_UVERBS_ACCESS_OPTIONAL_RANGE | uapi::IB_UVERBS_ACCESS_HUGETLB;
        let rights = flags & Self::all_bits();
        match flags & !(rights | IGNORED) {
            0 => Ok(Self(rights)),
            uapi::IB_UVERBS_ACCESS_ZERO_BASED => Err(EOPNOTSUPP),
            _ => Err(EINVAL),
        }
    }

    /// Reads the flags of a fast registration. What a peer may write, its owner must be able to.
    pub(crate) fn of_fast_region(flags: u32) -> Option<Self> {
        let access = Self::of_window(flags) | (Self(flags) & AccessFlag::LocalWrite);
        let peer_writes = access.contains_any(AccessFlag::RemoteWrite | AccessFlag::RemoteAtomic);
        (access.contains(AccessFlag::LocalWrite) || !peer_writes).then_some(access)
    }

    /// Whether it grants a peer anything.
    pub(crate) fn is_remote(self) -> bool {
        Self::of_window(self.0) != Self::default()
    }

    /// Picks what a memory window can grant out of `IB_UVERBS_ACCESS_*` flags.
    pub(crate) fn of_window(flags: u32) -> Self {
        Self(flags) & (AccessFlag::RemoteWrite | AccessFlag::RemoteRead | AccessFlag::RemoteAtomic)
    }
}
