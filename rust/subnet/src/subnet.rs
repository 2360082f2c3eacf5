// SPDX-License-Identifier: GPL-2.0

//! The subnet's records, and reading them.

use rrdma_mgmt::pma::Snapshot;
use rrdma_mgmt::Storage;

use crate::node::{Node, Switch};
use crate::plan::{self, NodeId, PortId};
use crate::port::{EndPort, Port};
use crate::sparse::Sparse;
use crate::{Host, Link, PortStatus};

/// The bytes that hold the baselines of one port's counters.
pub(crate) const BASELINES: usize = 256;

/// An InfiniBand subnet, made by a [`Builder`](crate::Builder).
///
/// Any call that is given the time may change [`next_deadline`](Self::next_deadline).
pub struct Subnet<S: Storage> {
    // Records name each other by their indices in these lists, which never change.
    pub(crate) nodes: S::List<Node>,
    pub(crate) switches: S::List<Switch>,
    pub(crate) ports: S::List<Port>,
    pub(crate) ends: S::List<EndPort>,
    /// Blocks of ports, inverted so that an entry starts as 255, which is no port.
    pub(crate) lft: Sparse<S, 64>,
    pub(crate) mft: Sparse<S, 64>,
    pub(crate) sl_to_vl: Sparse<S, 8>,
    /// For each port, the entries of low priority and then those of high priority.
    pub(crate) arbitration: Sparse<S, 32>,
    /// For each port, the total of each counter when it was last reset.
    pub(crate) baselines: Sparse<S, BASELINES>,
    /// The ends of the queue of end ports that have traps to send, in the order of their deadlines.
    pub(crate) first_trap: Option<usize>,
    pub(crate) last_trap: Option<usize>,
    pub(crate) last_tid: u64,
    pub(crate) last_multicast: u64,
}

impl<S: Storage> Subnet<S> {
    pub(crate) fn empty() -> Self {
        Self {
            nodes: Default::default(),
            switches: Default::default(),
            ports: Default::default(),
            ends: Default::default(),
            lft: Sparse::new(),
            mft: Sparse::new(),
            sl_to_vl: Sparse::new(),
            arbitration: Sparse::new(),
            baselines: Sparse::new(),
            first_trap: None,
            last_trap: None,
            last_tid: 0,
            last_multicast: 0,
        }
    }

    /// Returns the number of nodes.
    pub fn nodes(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Returns a node as it was added, but with its present description.
    pub fn node(&self, node: NodeId) -> Option<plan::Node<'_>> {
        self.record(node).map(Node::plan)
    }

    /// Returns whether the node belongs to the host.
    pub fn is_attached(&self, node: NodeId) -> bool {
        self.record(node).is_some_and(|node| node.is_attached)
    }

    /// Returns a port as it now is.
    pub fn status(&self, port: PortId) -> Option<PortStatus> {
        let port = self.ports.get(self.index(port)?)?;
        let end = self.ends.get(port.end)?;
        let peer = port.peer.and_then(|peer| self.ports.get(peer));
        Some(PortStatus {
            guid: port.is_end_port().then_some(end.guid),
            state: port.state,
            physical: port.physical_state(),
            lid: end.settings.lid,
            lmc: end.settings.lmc,
            sm_lid: end.settings.sm_lid,
            sm_sl: end.settings.sm_sl,
            subnet_timeout: end.settings.subnet_timeout,
            capabilities: end.capabilities,
            gid_prefix: end.settings.gid_prefix,
            mtu: port.settings.mtu,
            pkeys: port.pkeys.0,
            bad_pkeys: end.settings.bad_pkeys,
            bad_qkeys: end.settings.bad_qkeys,
            cable: peer.map(|peer| Link {
                peer: peer.id,
                width: port.active.lanes,
                speed: port.active.speed,
                is_plugged: port.is_plugged,
            }),
        })
    }

    /// Returns a port's totals, or zeros if there is no such port. A manager's reset does not lower
    /// them, but [`set_counter`](Self::set_counter) can.
    pub fn counters(&self, port: PortId) -> Snapshot {
        let port = self.index(port).and_then(|port| self.ports.get(port));
        port.map(|port| port.counters.snapshot())
            .unwrap_or_default()
    }

    pub(crate) fn record(&self, node: NodeId) -> Option<&Node> {
        self.nodes.get(node.0 as usize)
    }

    pub(crate) fn index(&self, port: PortId) -> Option<usize> {
        self.record(port.node)?.port(port.port)
    }

    pub(crate) fn number(&self, port: usize) -> u8 {
        self.ports.get(port).map_or(0, |port| port.id.port)
    }

    pub(crate) fn node_of(&self, port: usize) -> Option<&Node> {
        self.record(self.ports.get(port)?.id.node)
    }

    pub(crate) fn end_of(&self, port: usize) -> Option<&EndPort> {
        self.ends.get(self.ports.get(port)?.end)
    }

    pub(crate) fn end_of_mut(&mut self, port: usize) -> Option<&mut EndPort> {
        self.ends.get_mut(self.ports.get(port)?.end)
    }

    pub(crate) fn switch_of(&self, port: usize) -> Option<&Switch> {
        self.switches.get(self.ports.get(port)?.switch?)
    }

    pub(crate) fn switch_of_mut(&mut self, port: usize) -> Option<&mut Switch> {
        self.switches.get_mut(self.ports.get(port)?.switch?)
    }

    /// Returns the port's name if it belongs to the host.
    pub(crate) fn attached(&self, port: usize) -> Option<PortId> {
        let port = self.ports.get(port)?;
        self.ends.get(port.end)?.is_attached.then_some(port.id)
    }

    /// Tells the host of a change, if the port is its own.
    pub(crate) fn announce(&self, port: usize, reregister: bool, host: &mut impl Host) {
        if let Some(port) = self.attached(port) {
            host.changed(port, reregister);
        }
    }
}
