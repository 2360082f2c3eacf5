// SPDX-License-Identifier: GPL-2.0

//! A running subnet, with its devices.

use crate::{
    device::Attachment,
    inbox::Inbox,
    link_layer::InfiniBand,
    memory::Memory,
    network::{inbox_key, Network},
    receive::PortReceiver,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{
    deferred::{Deferred, WorkQueue},
    netlink::Refusal,
    new_deferred,
    sync::Entry,
};
use rrdma_core::{device::DeviceName, registry::Registration};
use rrdma_softhca::{Hca, Workers};
use rrdma_subnet::{
    plan::{NodeId, PortId},
    BuildError,
};

/// Collects a subnet's nodes and cables.
pub type Builder = rrdma_subnet::Builder<Memory>;

/// Says why a subnet cannot be built.
pub fn refusal(error: BuildError) -> Refusal {
    match (error, error.node()) {
        (BuildError::NoMemory, _) => ENOMEM.into(),
        (_, Some(NodeId(index))) => {
            Refusal::new(EINVAL, core::format_args!("node {index}: {error}"))
        }
        (_, None) => Refusal::new(EINVAL, core::format_args!("{error}")),
    }
}

/// A subnet. Dropping it removes its devices, as dropping their [`Registration`]s does.
pub struct Fabric {
    /// By node. They go first, while packets still flow and their users can take leave of each other.
    devices: KVec<(NodeId, Registration)>,
    /// Each has its HCA, and so the network, which finds the inboxes only while these exist.
    inboxes: KVVec<Entry<Deferred<Inbox>>>,
    pub(crate) network: Arc<Deferred<Network>>,
}

impl Fabric {
    /// Finishes a subnet, and registers a device for each attachment. Those are in the order of
    /// their nodes.
    pub fn new(builder: Builder, attachments: KVec<Attachment>) -> Result<Self, Refusal> {
        let (network, ports) = Self::finish(builder, &attachments)?;
        let mut this = Self {
            devices: KVec::new(),
            inboxes: KVVec::new(),
            network,
        };
        let workers = Workers::new(c"rrdma_fabric", c"rrdma_fabric_bh")?;
        let softirqs = WorkQueue::softirq(c"rrdma_fabric_rx")?;
        let by_node = ports.chunk_by(|first, second| first.node == second.node);
        for (attachment, ports) in attachments.into_iter().zip(by_node) {
            let name = attachment.name.clone();
            (this.attach(attachment, ports, &workers, &softirqs)).map_err(|error| match error {
                _ if error == EEXIST => {
                    Refusal::new(EBUSY, fmt!("there is a device {} already", name.as_str()))
                }
                _ => error.into(),
            })?;
        }
        Ok(this)
    }

    /// Returns the network and its attached ports. Out of line, since registering takes much stack.
    #[inline(never)]
    fn finish(
        mut builder: Builder,
        attachments: &[Attachment],
    ) -> Result<(Arc<Deferred<Network>>, KVVec<PortId>), Refusal> {
        if !attachments.is_sorted_by(|first, second| first.node < second.node) {
            return Err(EINVAL.into());
        }
        for attachment in attachments {
            builder.attach(attachment.node).map_err(refusal)?;
        }
        let subnet = builder.finish().map_err(refusal)?;
        let mut ports = KVVec::new();
        for &Attachment { node, .. } in attachments {
            for port in 1..=subnet.node(node).ok_or(EINVAL)?.ports {
                ports.push(PortId { node, port }, GFP_KERNEL)?;
            }
        }
        Ok((Network::new(subnet, ports.iter().copied())?, ports))
    }

    fn attach(
        &mut self,
        attachment: Attachment,
        ports: &[PortId],
        workers: &Workers,
        softirqs: &Arc<WorkQueue>,
    ) -> Result {
        let (network, node) = (self.network.clone(), attachment.node);
        let hca = Hca::new(InfiniBand { network, node }, workers.clone())?;
        let hca = Arc::new(hca, GFP_KERNEL)?;
        for &id in ports {
            let (hca, port) = (hca.clone(), id.port);
            let inbox = Inbox::new(KBox::new(PortReceiver { hca, port }, GFP_KERNEL)?);
            let inbox = new_deferred!(inbox, Some(softirqs.clone()));
            let entry = self.network.inboxes.insert(inbox_key(id), inbox)?;
            self.inboxes.push(entry, GFP_KERNEL)?;
        }
        Ok(self
            .devices
            .push((node, attachment.register(hca)?), GFP_KERNEL)?)
    }

    /// The present name of a node's device, if it has one.
    pub(crate) fn device_name(&self, node: NodeId) -> Option<DeviceName> {
        let index = self.devices.binary_search_by_key(&node, |&(node, _)| node);
        Some(self.devices.get(index.ok()?)?.1.device().name())
    }
}
