// SPDX-License-Identifier: GPL-2.0

//! One of the two devices, as the core sees it.

use crate::{
    cable::{Cable, Side, COUNTER_NAMES},
    clock,
    cq::Cq,
    qp::Qp,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::uapi;
use rrdma_core::{
    clock::{Clock, WideClock},
    device::{DeviceAttributes, DeviceName, Limits, Setting},
    provider::{Adapter, CqInit, PortCounters, Provider, QpInit, SubnetAgent, UserData},
    registry::Registration,
};
use rrdma_mgmt::sma::Verdict;
use rrdma_wire::mad::{Mad, MAD_LEN};

/// Enough for the MAD layer, which is the only user.
fn limits() -> Limits {
    Limits {
        pds: 2,
        mrs: 2,
        cqs: 2,
        qps: 2,
        ahs: 1024,
        mr_size: 1 << 20,
        cq_entries: 1024,
        work_requests: 512,
        sges: 1,
        message_bytes: MAD_LEN as u32,
        ..Limits::default()
    }
}

struct Device {
    cable: Arc<Cable>,
    side: Side,
    clock: Arc<WideClock>,
}

pub(crate) fn register(cable: &Arc<Cable>, side: Side) -> Result<Registration> {
    let identity = side.identity();
    let [high, middle, low] = identity.vendor_id;
    let attributes = DeviceAttributes {
        node_guid: identity.node_guid,
        description: side.name().to_str()?,
        is_named_by_user: false,
        vendor_id: u32::from_be_bytes([0, high, middle, low]),
        capabilities: (uapi::IB_UVERBS_DEVICE_PORT_ACTIVE_EVENT
            | uapi::IB_UVERBS_DEVICE_SYS_IMAGE_GUID) as u64,
        user_abi: None,
        limits: limits(),
    };
    let name = DeviceName::new(side.name()).map_err(|refusal| refusal.errno())?;
    let ports = kernel::kvec![cable.plug(side).port.clone()]?;
    Registration::new(
        name,
        attributes,
        ports,
        Device {
            cable: cable.clone(),
            side,
            clock: clock::new()?,
        },
    )
}

impl Provider for Device {
    type Cq = Cq;
    type Qp = Qp;

    fn create_cq(&self, init: CqInit, _: Option<&mut UserData<'_>>) -> Result<Cq> {
        Cq::new(init, &self.clock)
    }

    fn create_qp(&self, init: QpInit<'_, Cq>, _: Option<&mut UserData<'_>>) -> Result<Qp> {
        Qp::new(&self.cable, self.side, init)
    }
}

impl Adapter for Device {
    fn counter_names(&self) -> &[&CStr] {
        &COUNTER_NAMES
    }

    fn counter(&self, _port: u8, index: usize) -> u64 {
        self.cable.counter(self.side, index)
    }

    fn port_counters(&self, _port: u8) -> PortCounters {
        self.cable.port_counters(self.side)
    }

    fn clock(&self) -> Option<&dyn Clock> {
        Some(&*self.clock)
    }

    fn settings(&self) -> &[Setting] {
        &self.cable.plug(self.side).faults
    }

    fn subnet_agent(&self) -> Option<&dyn SubnetAgent> {
        Some(self)
    }
}

impl SubnetAgent for Device {
    fn process(&self, _port: u8, request: &Mad, answer: &mut Mad) -> Verdict {
        self.cable.process(self.side, request, answer)
    }

    fn set_is_sm(&self, _port: u8, is_sm: bool) {
        self.cable.set_is_sm(self.side, is_sm);
    }

    fn set_description(&self, description: &[u8]) {
        self.cable.set_description(self.side, description);
    }
}
