// SPDX-License-Identifier: GPL-2.0

//! The device that `rdma link add` makes, as the core sees it.

use crate::{
    interface::Interface,
    link_layer::Roce,
    multicast::Multicast,
    pools::Pools,
    udp::{Attachment, UdpPorts},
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
    device::{DeviceAttributes, Limits, Port, Setting, UserAbi},
    link::{LinkDriver, NewLink},
    provider::{
        Adapter, CounterKind, CqInit, PortCounters, Provider, QpInit, SharedReceiveQueue, SrqInit,
        Tuning, UserData,
    },
    registry::Registration,
};
use rrdma_softhca::{Counter, Cq, Hca, Qp, Workers, CAPABILITIES, COUNTER_NAMES, LIMITS, RXE_ABI};

/// The IEEE identifier that means "none" (A3.3.1).
const NO_VENDOR: u32 = 0xff_ffff;

const RRDMA_ABI: UserAbi = UserAbi {
    driver_id: uapi::RRDMA_DRIVER_ID,
    version: uapi::RRDMA_DRIVER_ABI_VERSION,
    has_timestamps: true,
};

#[derive(Clone)]
pub(crate) struct Driver {
    abi: UserAbi,
    capabilities: u64,
    limits: Limits,
    udp_ports: Arc<UdpPorts>,
    pools: Arc<Pools>,
    workers: Workers,
}

impl Driver {
    /// The driver of `type rxe`.
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            abi: RXE_ABI,
            capabilities: CAPABILITIES,
            limits: LIMITS,
            udp_ports: UdpPorts::new()?,
            pools: Pools::new()?,
            workers: Workers::new(c"rrdma_roce", c"rrdma_roce_bh")?,
        })
    }

    /// That of `type rrdma`, which shares the UDP port with it.
    pub(crate) fn extended(&self) -> Self {
        Self {
            abi: RRDMA_ABI,
            capabilities: CAPABILITIES | uapi::IB_UVERBS_DEVICE_XRC as u64,
            limits: Limits {
                xrcds: 1 << 20,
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
        let roce = Roce {
            interface: Interface::new(&new)?,
            multicast: Multicast::new()?,
            pools: self.pools.clone(),
        };
        let hca = Arc::new(Hca::new(roce, self.workers.clone())?, GFP_KERNEL)?;
        let device = Device {
            attachment: self.udp_ports.attach(&hca)?,
            port: new.port.clone(),
            clock: Arc::new(SystemClock, GFP_KERNEL)?,
            hca,
        };
        let attributes = DeviceAttributes {
            node_guid: new.node_guid,
            description: "rxe",
            is_named_by_user: true,
            vendor_id: NO_VENDOR,
            capabilities: self.capabilities,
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
    hca: Arc<Hca<Roce>>,
    port: Arc<Port>,
    clock: Arc<dyn Clock>,
}

impl Provider for Device {
    type Cq = Cq;
    type Qp = Qp<Roce>;

    fn create_cq(&self, init: CqInit, user: Option<&mut UserData<'_>>) -> Result<Cq> {
        Cq::new(init, user, &self.clock)
    }

    fn create_qp(&self, init: QpInit<'_, Cq>, user: Option<&mut UserData<'_>>) -> Result<Qp<Roce>> {
        self.hca.create_qp(init, user)
    }

    fn create_srq(
        &self,
        init: SrqInit<'_>,
        user: Option<&mut UserData<'_>>,
    ) -> Result<KBox<dyn SharedReceiveQueue>> {
        self.hca.create_srq(init, user)
    }
}

impl Adapter for Device {
    fn describe_ah(&self, ah_num: u32, user: &mut UserData<'_>) -> Result {
        self.hca.describe_ah(ah_num, user)
    }

    fn set_interfaces(&self, rtnl: &Rtnl, interfaces: &[ARef<NetDevice>]) -> Result {
        let link = self.hca.link();
        if interfaces.is_empty() {
            link.interface.netdev.release();
        }
        link.multicast.set_interfaces(rtnl, interfaces)
    }

    fn counter_names(&self) -> &[&CStr] {
        COUNTER_NAMES
    }

    fn counter(&self, _port: u8, index: usize) -> u64 {
        match index {
            _ if index == Counter::NoLink as usize => self.attachment.strays(),
            _ if index == Counter::LinkDowned as usize => self.port.link_downs(),
            _ => self.hca.statistics().get(index),
        }
    }

    fn counter_kind(&self, _port: u8, index: usize) -> CounterKind {
        self.hca.statistics().kind(index)
    }

    fn switch_counter(&self, _port: u8, index: usize, on: bool) {
        self.hca.statistics().switch(index, on);
    }

    fn port_counters(&self, _port: u8) -> PortCounters {
        self.hca.statistics().of_port()
    }

    fn clock(&self) -> Option<&dyn Clock> {
        Some(&*self.clock)
    }

    fn settings(&self) -> &[Setting] {
        &self.hca.link().interface.settings
    }

    fn congestion(&self) -> Option<&Tuning> {
        Some(self.hca.congestion())
    }
}
