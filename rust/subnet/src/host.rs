// SPDX-License-Identifier: GPL-2.0

//! What passes between a subnet and the owner of its attached ports.

use rrdma_wire::mad::Mad;

use crate::plan::{PortId, Speed};
use crate::{PhysicalState, PortState, PKEYS};

/// The owner of the attached ports. The subnet is borrowed during a call, so the host queues
/// whatever it sends in return.
pub trait Host {
    /// Hands a MAD to QP0 or QP1 of an attached port. A directed route still lacks its last step,
    /// which is [`rrdma_mgmt::route::incoming`].
    fn deliver(&mut self, to: PortId, datagram: &Datagram, mad: &Mad);

    /// Says that the [`PortStatus`] of an attached port has changed, or with `reregister` that the
    /// subnet manager asks its clients to subscribe again.
    fn changed(&mut self, port: PortId, reregister: bool);
}

/// The addresses of a MAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Datagram {
    /// The source LID. It is permissive on a directed route.
    pub slid: u16,
    /// The destination LID. It is permissive on a directed route.
    pub dlid: u16,
    /// The service level.
    pub sl: u8,
    /// The partition key, which means nothing on QP0.
    pub pkey: u16,
    /// The sending QP.
    pub src_qp: u32,
    /// The receiving QP: 0 or 1.
    pub dst_qp: u32,
}

/// Packets that have the same addresses, and so the same fate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packets {
    /// The source LID.
    pub slid: u16,
    /// The destination LID, unicast or multicast.
    pub dlid: u16,
    /// The service level.
    pub sl: u8,
    /// The partition key.
    pub pkey: u16,
    /// How many there are.
    pub count: u32,
    /// The length of them all, each from its LRH to its ICRC.
    pub bytes: u64,
    /// The longest payload, which must fit each link's MTU.
    pub longest: u16,
}

/// Why a packet did not arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A link on the route is down, or not yet active.
    LinkNotReady,
    /// A switch has no port for the LID, or only the port of arrival.
    NoRoute,
    /// The route ends at a port that does not have the LID.
    UnknownLid,
    /// The route is a loop.
    HopLimit,
    /// A directed route is invalid, or leads through an adapter.
    BadDirectedRoute,
    /// A port on the route does not admit the P_Key.
    Partition,
    /// The payload exceeds a link's MTU.
    TooLong,
    /// A port maps the service level to VL15, or to a lane that is not operational.
    NoVirtualLane,
    /// An SMP failed the M_Key check.
    BadKey,
    /// Nothing takes such a packet at the node that it reached.
    NotReceived,
}

impl Loss {
    /// All, in the order of their numbers.
    pub const ALL: [Self; 10] = [
        Self::LinkNotReady,
        Self::NoRoute,
        Self::UnknownLid,
        Self::HopLimit,
        Self::BadDirectedRoute,
        Self::Partition,
        Self::TooLong,
        Self::NoVirtualLane,
        Self::BadKey,
        Self::NotReceived,
    ];
}

/// A port as it now is. A switch's external ports show the addresses of its port 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortStatus {
    /// Its GUID. A switch's external ports have none.
    pub guid: Option<u64>,
    /// The logical state.
    pub state: PortState,
    /// The physical state.
    pub physical: PhysicalState,
    /// The base LID, which is 0 until a subnet manager gives one.
    pub lid: u16,
    /// How many low bits of a LID choose a path to this port.
    pub lmc: u8,
    /// The subnet manager's LID.
    pub sm_lid: u16,
    /// The service level for MADs to the subnet manager.
    pub sm_sl: u8,
    /// The exponent of the subnet's longest delay.
    pub subnet_timeout: u8,
    /// The capability mask.
    pub capabilities: u32,
    /// The subnet's prefix.
    pub gid_prefix: u64,
    /// The link's MTU, from 1 for 256 bytes to 5 for 4096.
    pub mtu: u8,
    /// The P_Key table.
    pub pkeys: [u16; PKEYS],
    /// P_Key violations.
    pub bad_pkeys: u16,
    /// Q_Key violations.
    pub bad_qkeys: u16,
    /// Its cable.
    pub cable: Option<Link>,
}

/// A cable, seen from one end. It has the plan's width and speed unless a manager has enabled less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The other end.
    pub peer: PortId,
    /// The lanes in use.
    pub width: u8,
    /// The rate of each.
    pub speed: Speed,
    /// Whether it is plugged in.
    pub is_plugged: bool,
}
