// SPDX-License-Identifier: GPL-2.0

//! Subnet management packets (SMPs), routed by LID (IBTA 14.2.1.1) or directed (IBTA 14.2.1.2).

use super::{read_from, write_at, Class, Header, Status, HEADER_LEN, MAD_LEN};
use crate::ParseError;

/// The LID that every port takes as its own on QP0.
pub const PERMISSIVE_LID: u16 = 0xffff;

/// The most hops of a directed route (C14-6). Entry 0 of a path is not used.
pub const MAX_HOPS: u8 = 63;

const HOPS_AT: usize = 6;
const DR_LIDS_AT: usize = 32;
const DATA_AT: usize = 64;
const PATHS_AT: usize = 128;

/// The attribute that an SMP carries.
pub type SmpData = [u8; 64];

/// The attribute IDs of the two subnet management classes (IBTA 14.2.5).
#[derive(Debug)]
pub enum SmpAttribute {}

impl SmpAttribute {
    /// The content of a trap.
    pub const NOTICE: u16 = 0x02;
    /// The node's name.
    pub const NODE_DESCRIPTION: u16 = 0x10;
    /// The node's type and GUIDs.
    pub const NODE_INFO: u16 = 0x11;
    /// A switch's capacities.
    pub const SWITCH_INFO: u16 = 0x12;
    /// A block of a port's GUIDs.
    pub const GUID_INFO: u16 = 0x14;
    /// A port's addresses and link.
    pub const PORT_INFO: u16 = 0x15;
    /// A block of a port's partition keys.
    pub const PKEY_TABLE: u16 = 0x16;
    /// The virtual lane of each service level.
    pub const SL_TO_VL_TABLE: u16 = 0x17;
    /// The weights of the virtual lanes.
    pub const VL_ARBITRATION_TABLE: u16 = 0x18;
    /// A block of a switch's ports for unicast LIDs.
    pub const LINEAR_FORWARDING_TABLE: u16 = 0x19;
    /// A block of a switch's port masks for multicast LIDs.
    pub const MULTICAST_FORWARDING_TABLE: u16 = 0x1b;
    /// A subnet manager's state.
    pub const SM_INFO: u16 = 0x20;
    /// Mellanox's addition to PortInfo, which tells FDR10 from QDR.
    pub const MLNX_EXTENDED_PORT_INFO: u16 = 0xff90;
}

/// A view of an SMP of either class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Smp<'a> {
    /// The common header.
    pub header: Header,
    /// The management key.
    pub m_key: u64,
    /// The attribute.
    pub data: &'a SmpData,
    /// The route, if the class is [`Class::SUBNET_DIRECTED`].
    pub route: Option<DirectedRoute>,
}

impl<'a> Smp<'a> {
    /// Reads `mad` as an SMP, whatever its class.
    #[inline]
    pub fn parse(mad: &'a [u8]) -> Result<Self, ParseError> {
        let mad = mad.get(..MAD_LEN).ok_or(ParseError::Truncated)?;
        let header = Header::parse(mad)?;
        let directed = header.class == Class::SUBNET_DIRECTED;
        let data = read_from(mad, DATA_AT)?.0.first_chunk();
        Ok(Self {
            header,
            m_key: read_from(mad, HEADER_LEN)?.u64()?,
            data: data.ok_or(ParseError::Truncated)?,
            route: directed.then(|| DirectedRoute::parse(mad)).transpose()?,
        })
    }

    /// Writes the management key of `mad`.
    #[inline]
    pub fn write_m_key(mad: &mut [u8], m_key: u64) -> Result<(), ParseError> {
        write_at(mad, HEADER_LEN, &[&m_key.to_be_bytes()])
    }

    /// Writes the attribute of `mad`.
    #[inline]
    pub fn write_data(mad: &mut [u8], data: &SmpData) -> Result<(), ParseError> {
        write_at(mad, DATA_AT, &[data])
    }
}

/// The routing fields of a directed-route SMP. `parse` does not check that they agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DirectedRoute {
    /// Whether the SMP is on its way back. This is a bit of the header's status.
    pub returning: bool,
    /// The entry of the paths that the SMP has reached.
    pub hop_pointer: u8,
    /// The number of hops.
    pub hop_count: u8,
    /// The requester's LID if the route starts with a LID-routed part; otherwise permissive.
    pub dr_slid: u16,
    /// The responder's LID if the route ends with a LID-routed part; otherwise permissive.
    pub dr_dlid: u16,
    /// The port to leave by at each hop.
    pub initial_path: [u8; 64],
    /// The port that the SMP came in by at each hop.
    pub return_path: [u8; 64],
}

impl DirectedRoute {
    /// Reads the route of `mad`, whatever its class.
    #[inline]
    pub fn parse(mad: &[u8]) -> Result<Self, ParseError> {
        let header = Header::parse(mad)?;
        let [hop_pointer, hop_count] = header.class_specific.to_be_bytes();
        let mut lids = read_from(mad, DR_LIDS_AT)?;
        let mut paths = read_from(mad, PATHS_AT)?;
        Ok(Self {
            returning: header.status.has(Status::RETURNING),
            hop_pointer,
            hop_count,
            dr_slid: u16::from_be_bytes(lids.bytes()?),
            dr_dlid: u16::from_be_bytes(lids.bytes()?),
            initial_path: paths.bytes()?,
            return_path: paths.bytes()?,
        })
    }

    /// Writes the route of `mad`, all but `returning`, which is written with the [`Header`].
    #[inline]
    pub fn write(&self, mad: &mut [u8]) -> Result<(), ParseError> {
        // The paths come last in the MAD, so if they fit, the rest does.
        write_at(mad, PATHS_AT, &[&self.initial_path, &self.return_path])?;
        write_at(mad, HOPS_AT, &[&[self.hop_pointer, self.hop_count]])?;
        let lids: [&[u8]; 2] = [&self.dr_slid.to_be_bytes(), &self.dr_dlid.to_be_bytes()];
        write_at(mad, DR_LIDS_AT, &lids)
    }
}
