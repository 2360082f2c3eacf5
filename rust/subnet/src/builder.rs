// SPDX-License-Identifier: GPL-2.0

//! Checking a plan, and making a subnet of it.

mod error;

pub use error::BuildError;

use rrdma_mgmt::{List, NoMemory, Storage};

use crate::node::{Node, Switch, Text, LFT_BLOCK, MFT_BLOCK, MULTICAST_LIDS, UNICAST_LIDS};
use crate::plan::{self, Cable, Kind, NodeId, PortId, Speed, MAX_LIDS, MAX_PORTS, MAX_TEXT};
use crate::port::{capability, capability_2, EndPort, Port};
use crate::rate::Rate;
use crate::sort::heapsort;
use crate::{PortState, Subnet};

/// The most nodes. An adapter with no cable takes no LID, so LIDs do not bound them.
pub const MAX_NODES: u32 = 1 << 16;

/// The most ports of all nodes. A fat tree of four levels that uses every LID has fewer.
pub const MAX_TOTAL_PORTS: u32 = 1 << 19;

/// A subnet that is being put together. After an error it is only good for dropping.
pub struct Builder<S: Storage> {
    subnet: Subnet<S>,
    lids: u32,
}

impl<S: Storage> Default for Builder<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage> Builder<S> {
    /// Starts with no node.
    pub fn new() -> Self {
        Self {
            subnet: Subnet::empty(),
            lids: 0,
        }
    }

    /// Returns a node that has been added, so that an error can be told by its name.
    pub fn node(&self, node: NodeId) -> Option<plan::Node<'_>> {
        self.subnet.node(node)
    }

    /// Adds a node.
    pub fn add_node(&mut self, node: &plan::Node<'_>) -> Result<NodeId, BuildError> {
        let id = NodeId(self.subnet.nodes());
        let is_switch = node.kind == Kind::Switch;
        let first = self.subnet.ports.len();
        let count = usize::from(node.ports).saturating_add(is_switch.into());
        let ports = first..first.saturating_add(count);
        require(id.0 < MAX_NODES, BuildError::TooManyNodes)?;
        require(
            (1..=MAX_PORTS).contains(&node.ports),
            BuildError::BadPortCount(id),
        )?;
        require(
            ports.end <= MAX_TOTAL_PORTS as usize,
            BuildError::TooManyPorts,
        )?;
        require(node.guid != 0, BuildError::NoNodeGuid(id))?;
        require(node.vendor_id < 1 << 24, BuildError::BadVendor(id))?;
        let longest = node.id.len().max(node.description.len());
        require(longest <= MAX_TEXT, BuildError::TextTooLong(id))?;

        if is_switch {
            self.take_lid()?;
            self.add_switch(id, node)?;
        } else {
            self.add_end_ports(id, node)?;
        }
        self.subnet.arbitration.extend(count)?;
        self.subnet.baselines.extend(count)?;
        self.subnet.nodes.push(Node {
            kind: node.kind,
            port_count: node.ports,
            guid: node.guid,
            system_guid: node.system_guid,
            vendor_id: node.vendor_id,
            device_id: node.device_id,
            is_enhanced: is_switch && node.is_enhanced,
            is_attached: false,
            id: Text::new(node.id),
            description: Text::new(node.description),
            ports,
        })?;
        Ok(id)
    }

    #[inline(never)]
    fn add_switch(&mut self, node: NodeId, plan: &plan::Node<'_>) -> Result<(), NoMemory> {
        let subnet = &mut self.subnet;
        let (index, end) = (subnet.switches.len(), subnet.ends.len());
        let mut switch = Switch {
            first_port: subnet.ports.len(),
            port_count: plan.ports,
            lft: subnet.lft.extend((UNICAST_LIDS / LFT_BLOCK).into())?,
            ..Switch::default()
        };
        let blocks = usize::from(MULTICAST_LIDS / MFT_BLOCK);
        switch.mft = subnet
            .mft
            .extend(blocks.saturating_mul(switch.positions().into()))?;
        subnet
            .ends
            .push(EndPort::new(switch.first_port, plan.guid))?;
        subnet.switches.push(switch)?;
        for port in 0..=plan.ports {
            let tables = subnet
                .sl_to_vl
                .extend(usize::from(plan.ports).saturating_add(1))?;
            subnet
                .ports
                .push(Port::new(PortId { node, port }, end, Some(index), tables))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn add_end_ports(&mut self, node: NodeId, plan: &plan::Node<'_>) -> Result<(), NoMemory> {
        let subnet = &mut self.subnet;
        for port in 1..=plan.ports {
            let (end, table) = (subnet.ends.len(), subnet.sl_to_vl.extend(1)?);
            subnet.ends.push(EndPort::new(subnet.ports.len(), 0))?;
            subnet
                .ports
                .push(Port::new(PortId { node, port }, end, None, table))?;
        }
        Ok(())
    }

    /// Gives a port of an adapter or a router its GUID. Each of them needs one.
    pub fn set_port_guid(&mut self, port: PortId, guid: u64) -> Result<(), BuildError> {
        let index = self.external(port)?;
        require(
            self.subnet.switch_of(index).is_none(),
            BuildError::SwitchPortGuid(port),
        )?;
        require(guid != 0, BuildError::NoPortGuid(port))?;
        self.subnet
            .end_of_mut(index)
            .ok_or(BuildError::NoPort(port))?
            .guid = guid;
        Ok(())
    }

    /// Joins two ports.
    pub fn add_cable(&mut self, cable: &Cable) -> Result<(), BuildError> {
        let [a, b] = cable.ends;
        let (near, far) = (self.external(a)?, self.external(b)?);
        let rate = Rate {
            speed: cable.speed,
            lanes: cable.width,
        };
        require(a != b, BuildError::CabledToItself(a))?;
        require(rate.width().is_some(), BuildError::BadWidth(a))?;
        for (id, index, peer) in [(a, near, far), (b, far, near)] {
            let port = self
                .subnet
                .ports
                .get_mut(index)
                .ok_or(BuildError::NoPort(id))?;
            require(port.peer.is_none(), BuildError::CabledTwice(id))?;
            (port.peer, port.is_plugged, port.state) = (Some(peer), true, PortState::Init);
            port.set_rate(rate);
            match self.subnet.switch_of_mut(index) {
                Some(switch) => switch.has_changed = true,
                None => self.take_lid()?,
            }
        }
        Ok(())
    }

    /// Gives an adapter to the host.
    pub fn attach(&mut self, node: NodeId) -> Result<(), BuildError> {
        let record = self.subnet.nodes.get_mut(node.0 as usize);
        let record = record.ok_or(BuildError::NoNode(node))?;
        require(record.kind == Kind::Adapter, BuildError::NotAnAdapter(node))?;
        require(!record.is_attached, BuildError::AttachedTwice(node))?;
        record.is_attached = true;
        Ok(())
    }

    /// Returns the subnet, with every cabled port in Init.
    pub fn finish(mut self) -> Result<Subnet<S>, BuildError> {
        require(self.subnet.nodes() != 0, BuildError::Empty)?;
        self.check_guids()?;
        let subnet = &mut self.subnet;
        for node in subnet.nodes.iter() {
            let ports = subnet.ports.get_mut(node.ports.clone()).unwrap_or_default();
            power_on(node, ports, &mut subnet.ends);
        }
        Ok(self.subnet)
    }

    /// A subnet manager refuses a node or port GUID that is zero, or that another node has.
    fn check_guids(&self) -> Result<(), BuildError> {
        let mut guids = S::List::<(u64, PortId)>::default();
        for (node, record) in (0..MAX_NODES).map(NodeId).zip(self.subnet.nodes.iter()) {
            guids.push((record.guid, PortId { node, port: 0 }))?;
        }
        for end in self.subnet.ends.iter() {
            let port = self.subnet.ports.get(end.port);
            if let Some(port) = port.filter(|port| port.switch.is_none()) {
                require(end.guid != 0, BuildError::NoPortGuid(port.id))?;
                guids.push((end.guid, port.id))?;
            }
        }
        heapsort(&mut guids);
        for (&(before, first), &(guid, user)) in guids.iter().zip(guids.iter().skip(1)) {
            // One port of an adapter may have the GUID of the adapter itself.
            let is_own = first.node == user.node && first.port == 0;
            require(
                before != guid || is_own,
                BuildError::DuplicateGuid { guid, user },
            )?;
        }
        Ok(())
    }

    /// Returns the index of a port that can take a cable.
    fn external(&self, port: PortId) -> Result<usize, BuildError> {
        let node = self
            .subnet
            .record(port.node)
            .ok_or(BuildError::NoNode(port.node))?;
        node.port(port.port)
            .filter(|_| port.port != 0)
            .ok_or(BuildError::NoPort(port))
    }

    fn take_lid(&mut self) -> Result<(), BuildError> {
        self.lids = self.lids.saturating_add(1);
        require(self.lids <= MAX_LIDS, BuildError::TooManyLids)
    }
}

fn require(condition: bool, error: BuildError) -> Result<(), BuildError> {
    condition.then_some(()).ok_or(error)
}

/// Fills in what follows from a node's cables. Its other ports are as fast as its fastest.
fn power_on(node: &Node, ports: &mut [Port], ends: &mut [EndPort]) {
    let cabled = ports.iter().filter(|port| port.peer.is_some());
    let fastest = cabled
        .clone()
        .map(|port| port.active)
        .max()
        .unwrap_or(Rate::DEFAULT);
    let has_2x = cabled.into_iter().any(|port| port.active.lanes == 2);
    let (capabilities, capabilities_2) = capabilities(node, fastest.speed, has_2x);
    for port in ports {
        if port.peer.is_none() {
            port.set_rate(fastest);
        }
        // A base port 0 has no state for a manager to advance.
        if port.id.port == 0 {
            port.state = if node.is_enhanced {
                PortState::Init
            } else {
                PortState::Active
            };
        }
        if let Some(end) = ends.get_mut(port.end) {
            end.is_attached = node.is_attached;
            (end.capabilities, end.capabilities_2) = (capabilities, capabilities_2);
        }
    }
}

fn capabilities(node: &Node, speed: Speed, has_2x: bool) -> (u32, u16) {
    use {capability::*, capability_2::*};

    fn when<T: Default>(condition: bool, bits: T) -> T {
        if condition {
            bits
        } else {
            T::default()
        }
    }

    let second = when(has_2x, WIDTH_2X)
        | when(speed >= Speed::Hdr, HDR)
        | when(speed >= Speed::Ndr, NDR)
        | when(speed >= Speed::Xdr, EXTENDED_SPEEDS_2 | XDR);
    let first = (TRAP | SL_MAPPING | SYSTEM_IMAGE_GUID | MASK_NOTICE | LOCAL_CHANGES_NOTICE)
        | when(node.kind != Kind::Switch, CLIENT_REREGISTRATION)
        | when(node.is_attached, COMMUNICATION_MANAGEMENT)
        | when(speed >= Speed::Fdr, EXTENDED_SPEEDS)
        | when(second != 0, MASK_2);
    (first, second)
}
