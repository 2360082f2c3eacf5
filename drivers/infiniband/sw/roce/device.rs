// SPDX-License-Identifier: GPL-2.0

//! The device that `rdma link add` makes, as the core sees it.

use crate::{
    counters::{Counter, NAMES},
    cq::Cq,
    endpoint::{Attachment, Endpoints},
    link::{Link, Workers},
    pools::Pools,
    qp::Qp,
    srq::Srq,
};
use kernel::{
    prelude::*,
    sync::{aref::ARef, Arc},
};
use rrdma_abstractions::{
    net::{NetDevice, Rtnl},
    netlink::Refusal,
    uapi,
};
use rrdma_core::{
    clock::{Clock, SystemClock},
    device::{DeviceAttributes, Limits, OnDemand, Port, Registration, Setting, UserAbi},
    ids::IdSequence,
    link::{LinkDriver, NewLink},
    provider::{
        Adapter, CounterKind, CqInit, PortCounters, Provider, QpInit, SharedReceiveQueue, SrqInit,
        Tuning, UserData,
    },
};
use rrdma_transport::{MAX_MESSAGE, MAX_RD_ATOMIC};

/// Memory is the real limit on most of these, and it is charged to whoever asks.
pub(crate) const LIMITS: Limits = Limits {
    pds: 1 << 20,
    mrs: 1 << 22,
    mws: 1 << 22,
    cqs: 1 << 20,
    qps: 1 << 20,
    srqs: 1 << 20,
    ahs: 1 << 20,
    // Only links of type `rrdma` have these two.
    flows: 0,
    counter_sets: 0,
    attachments: 8192,
    // Each packet to a group is delivered to all of these in one softirq.
    group_members: 64,
    mr_size: 1 << 39,
    cq_entries: (1 << 22) - 1,
    work_requests: (1 << 20) - 1,
    sges: 32,
    inline_bytes: 512,
    message_bytes: MAX_MESSAGE,
    reads_and_atomics: MAX_RD_ATOMIC,
    on_demand: Some(OnDemand {
        rc: OnDemand::SEND | OnDemand::RECEIVE | OnDemand::REMOTE,
        uc: OnDemand::SEND,
        ud: OnDemand::SEND | OnDemand::RECEIVE,
    }),
};

/// The IEEE identifier that means "none".
const NO_VENDOR: u32 = 0xff_ffff;

const CAPABILITIES: u64 = (uapi::IB_UVERBS_DEVICE_CURR_QP_STATE_MOD
    | uapi::IB_UVERBS_DEVICE_PORT_ACTIVE_EVENT
    | uapi::IB_UVERBS_DEVICE_SYS_IMAGE_GUID
    | uapi::IB_UVERBS_DEVICE_RC_RNR_NAK_GEN
    | uapi::IB_UVERBS_DEVICE_SRQ_RESIZE
    | uapi::IB_UVERBS_DEVICE_MEM_WINDOW
    | uapi::IB_UVERBS_DEVICE_MEM_WINDOW_TYPE_2B
    | uapi::IB_UVERBS_DEVICE_FLUSH_GLOBAL
    | uapi::IB_UVERBS_DEVICE_ATOMIC_WRITE) as u64;

const RXE_ABI: UserAbi = UserAbi {
    driver_id: uapi::RDMA_DRIVER_RXE,
    version: 2,
    has_timestamps: false,
};

const RRDMA_ABI: UserAbi = UserAbi {
    driver_id: uapi::RRDMA_DRIVER_ID,
    version: uapi::RRDMA_DRIVER_ABI_VERSION,
    has_timestamps: true,
};

#[derive(Clone)]
pub(crate) struct Driver {
    abi: UserAbi,
    limits: Limits,
    endpoints: Arc<Endpoints>,
    pools: Arc<Pools>,
    workers: Workers,
}

impl Driver {
    /// The driver of `type rxe`.
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            abi: RXE_ABI,
            limits: LIMITS,
            endpoints: Endpoints::new()?,
            pools: Pools::new()?,
            workers: Workers::new()?,
        })
    }

    /// That of `type rrdma`, which shares the UDP port with it.
    pub(crate) fn extended(&self) -> Self {
        Self {
            abi: RRDMA_ABI,
            limits: Limits {
                flows: 1 << 20,
                counter_sets: 1 << 20,
                ..LIMITS
            },
            ..self.clone()
        }
    }
}

impl LinkDriver for Driver {
    fn add(&self, new: NewLink<'_>) -> Result<Registration, Refusal> {
        let link = Link::new(&new, self.pools.clone(), self.workers.clone())?;
        let device = Device {
            attachment: self.endpoints.attach(&link)?,
            qp_numbers: IdSequence::default(),
            port: new.port.clone(),
            link,
        };
        let attributes = DeviceAttributes {
            node_guid: new.node_guid,
            description: "rxe",
            is_named_by_user: true,
            vendor_id: NO_VENDOR,
            capabilities: CAPABILITIES,
            user_abi: Some(self.abi),
            limits: self.limits,
        };
        Ok(Registration::new(
            new.name,
            attributes,
            kernel::kvec![new.port]?,
            device,
        )?)
    }
}

struct Device {
    attachment: Attachment,
    link: Arc<Link>,
    port: Arc<Port>,
    qp_numbers: IdSequence,
}

impl Provider for Device {
    type Cq = Cq;
    type Qp = Qp;

    fn create_cq(&self, init: CqInit, user: Option<&mut UserData<'_>>) -> Result<Cq> {
        Cq::new(init, user)
    }

    fn create_qp(&self, init: QpInit<'_, Cq>, user: Option<&mut UserData<'_>>) -> Result<Qp> {
        Qp::new(&self.link, &self.qp_numbers, init, user)
    }

    fn create_srq(
        &self,
        init: SrqInit<'_>,
        user: &mut UserData<'_>,
    ) -> Result<KBox<dyn SharedReceiveQueue>> {
        Ok(KBox::new(Srq::new(init, user)?, GFP_KERNEL_ACCOUNT)?)
    }
}

impl Adapter for Device {
    fn describe_ah(&self, ah_num: u32, user: &mut UserData<'_>) -> Result {
        user.reply(&uapi::rxe_create_ah_resp {
            ah_num,
            reserved: 0,
        })
    }

    fn set_interfaces(&self, rtnl: &Rtnl, interfaces: &[ARef<NetDevice>]) -> Result {
        self.link.groups.set_interfaces(rtnl, interfaces)
    }

    fn counter_names(&self) -> &[&CStr] {
        NAMES
    }

    fn counter(&self, _port: u8, index: usize) -> u64 {
        match index {
            _ if index == Counter::NoLink as usize => self.attachment.strays(),
            _ if index == Counter::LinkDowned as usize => self.port.link_downs(),
            _ => self.link.statistics.get(index),
        }
    }

    fn counter_kind(&self, _port: u8, index: usize) -> CounterKind {
        self.link.statistics.kind(index)
    }

    fn switch_counter(&self, _port: u8, index: usize, on: bool) {
        self.link.statistics.switch(index, on);
    }

    fn port_counters(&self, _port: u8) -> PortCounters {
        self.link.statistics.of_port()
    }

    fn clock(&self) -> Option<&dyn Clock> {
        Some(&SystemClock)
    }

    fn settings(&self) -> &[Setting] {
        &self.link.settings
    }

    fn congestion(&self) -> Option<&Tuning> {
        Some(&self.link.congestion)
    }
}
