// SPDX-License-Identifier: GPL-2.0

//! Network devices, and UDP datagrams in batches.

mod batch;
mod device;
mod ethernet;
mod input_routes;
mod ipoib;
mod multicast;
mod namespace;
mod neighbour;
mod notifier;
mod pool;
mod route;
mod segment;
mod skb;
mod socket;
mod tunnel;
mod udp;

pub use batch::{Batch, Form};
pub use device::{InterfaceName, Namespace, NetDevice, Rtnl};
pub use ethernet::{Frame, LinkHeader};
pub use ipoib::Ipoib;
pub use multicast::Membership;
pub use namespace::{NamespaceRef, NamespaceTag};
pub use neighbour::Neighbour;
pub use notifier::{Change, Notifier, Observer};
pub use pool::PagePool;
pub use route::{Route, RouteKey};
pub use segment::{Segment, SegmentBuilder};
pub use skb::Datagrams;
pub use socket::{has_backlog, is_receiving, Socket};
pub use udp::{Arrival, Contents, Receiver, UdpPort};
