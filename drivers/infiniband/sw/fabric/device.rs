// SPDX-License-Identifier: GPL-2.0

//! An attached node, as the core sees it.

use crate::{link_layer::InfiniBand, losses, network::Network};
use kernel::{prelude::*, sync::Arc};
use rrdma_core::{
    clock::{Clock, SystemClock},
    device::{DeviceAttributes, DeviceName, Setting},
    provider::{
        Adapter, CounterKind, CqInit, PortCounters, Provider, QpInit, SharedReceiveQueue, SrqInit,
        SubnetAgent, UserData,
    },
    registry::Registration,
};
use rrdma_mgmt::sma::Verdict;
use rrdma_softhca::{Counter, Cq, Hca, Qp, CAPABILITIES, COUNTER_NAMES, LIMITS, RXE_ABI};
use rrdma_subnet::plan::NodeId;
use rrdma_wire::mad::{cm::padded, Mad};

/// The device that a node is to become.
pub struct Attachment {
    /// The node, which is an adapter.
    pub node: NodeId,
    /// The device's name.
    pub name: DeviceName,
    /// Whether a user has chosen that.
    pub is_named_by_user: bool,
    /// What stamps the completions of its kernel users.
    pub clock: Arc<dyn Clock>,
    /// What `rrdma dev` shows and sets.
    pub settings: KVec<Setting>,
}

impl Attachment {
    /// One that a user has asked for, with the system's clock and no settings.
    pub fn new(node: NodeId, name: DeviceName) -> Result<Self> {
        Ok(Self {
            node,
            name,
            is_named_by_user: true,
            clock: Arc::new(SystemClock, GFP_KERNEL)?,
            settings: KVec::new(),
        })
    }

    pub(crate) fn register(self, hca: Arc<Hca<InfiniBand>>) -> Result<Registration> {
        let link = hca.link();
        let identity = |subnet: &crate::network::Subnet| {
            let node = subnet.node(self.node)?;
            Some((node.guid, node.vendor_id, node.ports))
        };
        let (node_guid, vendor_id, count) = link.network.read(identity).ok_or(EINVAL)?;
        let attributes = DeviceAttributes {
            node_guid,
            description: "",
            is_named_by_user: self.is_named_by_user,
            vendor_id,
            capabilities: CAPABILITIES,
            user_abi: Some(RXE_ABI),
            limits: LIMITS,
        };
        let mut ports = KVec::new();
        for number in 1..=count {
            let port = link.network.port(link.port(number)).ok_or(EINVAL)?;
            ports.push(port.core.clone(), GFP_KERNEL)?;
        }
        let mut counter_names = KVec::new();
        counter_names.extend_from_slice(COUNTER_NAMES, GFP_KERNEL)?;
        counter_names.extend_from_slice(&losses::NAMES, GFP_KERNEL)?;
        let device = Device {
            hca,
            clock: self.clock,
            settings: self.settings,
            counter_names,
        };
        Registration::new(self.name, attributes, ports, device)
    }
}

struct Device {
    hca: Arc<Hca<InfiniBand>>,
    clock: Arc<dyn Clock>,
    settings: KVec<Setting>,
    counter_names: KVec<&'static CStr>,
}

impl Provider for Device {
    type Cq = Cq;
    type Qp = Qp<InfiniBand>;

    fn create_cq(&self, init: CqInit, user: Option<&mut UserData<'_>>) -> Result<Cq> {
        Cq::new(init, user, &self.clock)
    }

    fn create_qp(&self, init: QpInit<'_, Cq>, user: Option<&mut UserData<'_>>) -> Result<Self::Qp> {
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
    fn describe_ah(&self, number: u32, user: &mut UserData<'_>) -> Result {
        self.hca.describe_ah(number, user)
    }

    fn counter_names(&self) -> &[&CStr] {
        &self.counter_names
    }

    fn counter(&self, port: u8, index: usize) -> u64 {
        let link = self.hca.link();
        let port = link.network.port(link.port(port));
        match (port, index.checked_sub(COUNTER_NAMES.len())) {
            (Some(port), Some(index)) => port.losses(index),
            (Some(port), _) if index == Counter::LinkDowned as usize => port.core.link_downs(),
            _ => self.hca.statistics().get(index),
        }
    }

    /// It keeps none of the optional ones.
    fn counter_kind(&self, _port: u8, index: usize) -> CounterKind {
        match self.hca.statistics().kind(index) {
            CounterKind::Qp if index < COUNTER_NAMES.len() => CounterKind::Qp,
            _ => CounterKind::Port,
        }
    }

    fn port_counters(&self, port: u8) -> PortCounters {
        let link = self.hca.link();
        let totals = link.network.read(|subnet| subnet.counters(link.port(port)));
        PortCounters {
            sent_packets: totals.sent_packets,
            sent_bytes: totals.sent_bytes,
            send_discards: totals.send_discards,
            received_packets: totals.received_packets,
            received_bytes: totals.received_bytes,
            receive_errors: totals.receive_errors,
        }
    }

    fn clock(&self) -> Option<&dyn Clock> {
        Some(&*self.clock)
    }

    fn settings(&self) -> &[Setting] {
        &self.settings
    }

    fn subnet_agent(&self) -> Option<&dyn SubnetAgent> {
        Some(self)
    }
}

impl SubnetAgent for Device {
    fn process(&self, port: u8, request: &Mad, answer: &mut Mad) -> Verdict {
        let link = self.hca.link();
        Network::change(&link.network, |subnet, now, courier| {
            subnet.process(link.port(port), request, answer, now, courier)
        })
    }

    fn set_is_sm(&self, port: u8, is_sm: bool) {
        let link = self.hca.link();
        Network::change(&link.network, |subnet, now, courier| {
            subnet.set_is_sm(link.port(port), is_sm, now, courier)
        });
    }

    fn description(&self) -> [u8; 64] {
        let link = self.hca.link();
        let text = (link.network).read(|subnet| padded(subnet.node(link.node)?.description));
        text.unwrap_or([0; 64])
    }

    fn set_description(&self, description: &[u8]) {
        let link = self.hca.link();
        Network::change(&link.network, |subnet, now, courier| {
            subnet.set_description(link.node, description, now, courier)
        });
    }
}
