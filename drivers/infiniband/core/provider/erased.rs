// SPDX-License-Identifier: GPL-2.0

//! Providers as trait objects. A driver works with its own types; the core does not know them.

use super::{
    Adapter, CompletionQueue, CqInit, Provider, QpInit, QueuePair, SharedReceiveQueue, SrqInit,
    UserData,
};
use core::any::Any;
use kernel::prelude::*;

pub(crate) trait ErasedCq: CompletionQueue {
    fn as_any(&self) -> &dyn Any;
}

impl<T: CompletionQueue> ErasedCq for T {
    fn as_any(&self) -> &dyn Any {
        self
    }
}

pub(crate) trait ErasedProvider: Adapter {
    fn create_cq(
        &self,
        init: CqInit,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn ErasedCq>>;
    fn create_qp(
        &self,
        init: QpInit<'_, dyn ErasedCq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn QueuePair>>;
    fn create_srq(
        &self,
        init: SrqInit<'_>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn SharedReceiveQueue>>;
}

impl<P: Provider> ErasedProvider for P {
    fn create_cq(
        &self,
        init: CqInit,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn ErasedCq>> {
        let cq = Provider::create_cq(self, init, user)?;
        Ok(KBox::new(cq, GFP_KERNEL_ACCOUNT)?)
    }

    fn create_qp(
        &self,
        init: QpInit<'_, dyn ErasedCq>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn QueuePair>> {
        let init = QpInit {
            send_cq: init.send_cq.as_any().downcast_ref().ok_or(EINVAL)?,
            recv_cq: init.recv_cq.as_any().downcast_ref().ok_or(EINVAL)?,
            srq: init.srq,
            xrcd: init.xrcd,
            kind: init.kind,
            port: init.port,
            domain: init.domain,
            capacity: init.capacity,
            signal_all: init.signal_all,
            events: init.events,
        };
        let qp = Provider::create_qp(self, init, user)?;
        Ok(KBox::new(qp, GFP_KERNEL_ACCOUNT)?)
    }

    fn create_srq(
        &self,
        init: SrqInit<'_>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn SharedReceiveQueue>> {
        Provider::create_srq(self, init, user)
    }
}
