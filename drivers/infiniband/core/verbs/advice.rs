// SPDX-License-Identifier: GPL-2.0

//! Advice on on-demand regions: bringing pages in before a queue pair misses them.

use super::{
    page_work::{PageWork, Prefetch},
    Faults,
};
use crate::{
    keys::Domain,
    reasons::{refuse, Because, Op, VerbResult, Why},
    types::AccessFlag,
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{mm::OnDemandMemory, process::UserId, uapi};
use rrdma_transport::Sge;

/// Advice that has been checked. It holds no region up.
pub(crate) struct Advice<'a> {
    kind: Prefetch,
    list: &'a [Sge],
    ranges: KVVec<(Arc<OnDemandMemory>, Range<usize>)>,
}

impl<'a> Advice<'a> {
    /// `kind` is an `IB_UVERBS_ADVISE_MR_ADVICE_*` number.
    pub(crate) fn new(pd: &Domain, kind: u32, list: &'a [Sge]) -> VerbResult<Self> {
        let kind = match kind {
            uapi::IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH => Prefetch::ForReading,
            uapi::IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE => Prefetch::ForWriting,
            uapi::IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT => Prefetch::Resident,
            _ => return refuse(EOPNOTSUPP, Why::Unsupported),
        };
        let mut ranges = KVVec::with_capacity(list.len(), GFP_KERNEL_ACCOUNT)?;
        for &sge in list {
            let (key, op) = (sge.key.into(), Op::Prefetch);
            let region = pd
                .region(sge.key)
                .ok_or(ENOENT)
                .because(Why::AdviceNotOnDemand { key })?;
            let memory = region
                .layout
                .memory
                .on_demand()
                .ok_or(EINVAL)
                .because(Why::AdviceNotOnDemand { key })?;
            if kind == Prefetch::ForWriting && !region.allows(AccessFlag::LocalWrite) {
                return refuse(EPERM, Why::MrNotWritable { op, key });
            }
            let Some(start) = region.locate(sge.addr, sge.len.into(), None) else {
                return refuse(EFAULT, pd.diagnose(op, sge));
            };
            let bytes = start..start.saturating_add(sge.len as usize);
            ranges.push((memory.clone(), bytes), GFP_KERNEL_ACCOUNT)?;
        }
        Ok(Self { kind, list, ranges })
    }

    /// Follows it in the calling thread, for as long as that takes.
    pub(crate) fn follow(self) -> VerbResult {
        for ((memory, bytes), sge) in self.ranges.iter().zip(self.list) {
            let (addr, len) = (sge.addr.into(), sge.len);
            match self.kind.run(memory, bytes) {
                Err(EFAULT) => return refuse(EFAULT, Why::AdviceNotMapped { addr, len }),
                outcome => outcome.or_system()?,
            }
        }
        Ok(())
    }

    /// Leaves it to one of `user`'s threads for page faults.
    pub(crate) fn follow_later(self, user: UserId) -> VerbResult {
        Faults::detach(user, PageWork::Prefetch(self.kind, self.ranges)).or_system()
    }
}
