// SPDX-License-Identifier: GPL-2.0

//! Advice on on-demand regions: bringing pages in before a queue pair misses them.

use super::{
    page_work::{PageWork, Prefetch, Prefetches},
    Faults,
};
use crate::{
    keys::Domain,
    reasons::{refuse, Because, Op, VerbResult, Why},
    types::AccessFlag,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{process::UserId, uapi};
use rrdma_transport::Sge;

/// One call's advice.
pub(crate) struct Advice<'a> {
    list: &'a [Sge],
    prefetches: Prefetches,
}

impl<'a> Advice<'a> {
    /// `kind` is an `IB_UVERBS_ADVISE_MR_ADVICE_*` number.
    pub(crate) fn new(pd: &Arc<Domain>, kind: u32, list: &'a [Sge]) -> VerbResult<Self> {
        let kind = match kind {
            uapi::IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH => Prefetch::ForReading,
            uapi::IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE => Prefetch::ForWriting,
            uapi::IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT => Prefetch::Resident,
            _ => return refuse(EOPNOTSUPP, Why::Unsupported),
        };
        let mut ranges = KVVec::with_capacity(list.len(), GFP_KERNEL_ACCOUNT)?;
        for &sge in list {
            let (key, op) = (sge.key.into(), Op::Prefetch);
            let Some(region) = pd.region(sge.key) else {
                return refuse(ENOENT, Why::AdviceNotOnDemand { key });
            };
            if region.layout.memory.on_demand().is_none() {
                return refuse(EINVAL, Why::AdviceNotOnDemand { key });
            }
            if kind == Prefetch::ForWriting && !region.allows(AccessFlag::LocalWrite) {
                return refuse(EPERM, Why::MrNotWritable { op, key });
            }
            let Some(start) = region.locate(sge.addr, sge.len.into(), None) else {
                return refuse(EFAULT, pd.diagnose(op, sge));
            };
            let bytes = start..start.saturating_add(sge.len as usize);
            ranges.push((sge.key, bytes), GFP_KERNEL_ACCOUNT)?;
        }
        let prefetches = Prefetches {
            kind,
            pd: pd.clone(),
            ranges,
        };
        Ok(Self { list, prefetches })
    }

    /// Follows it in the calling thread, for as long as that takes.
    pub(crate) fn follow(self) -> VerbResult {
        match self
            .prefetches
            .run()
            .map_err(|(index, error)| (self.list.get(index), error))
        {
            Err((Some(&Sge { addr, len, .. }), EFAULT)) => {
                let addr = addr.into();
                refuse(EFAULT, Why::AdviceNotMapped { addr, len })
            }
            outcome => outcome.map_err(|(_, error)| error).or_system(),
        }
    }

    /// Leaves it to one of `user`'s threads for page faults.
    pub(crate) fn follow_later(self, user: UserId) -> VerbResult {
        Faults::detach(user, PageWork::Prefetch(self.prefetches)).or_system()
    }
}
