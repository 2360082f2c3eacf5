// SPDX-License-Identifier: GPL-2.0

//! Address vectors.

use rrdma_wire::Gid;

/// A destination, as a user states it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct AddressRequest {
    /// The port to send from.
    pub port: u8,
    /// The peer's LID. RoCE has none.
    pub lid: u16,
    /// The low bits of the LID to send from.
    pub path_bits: u8,
    /// The service level.
    pub service_level: u8,
    /// The place in the port's P_Key table that QP1 sends with. Any other QP has its own.
    pub pkey_index: u16,
    /// Whether the fields below apply. On RoCE they must.
    pub is_global: bool,
    /// The peer's address.
    pub destination: Gid,
    /// Which entry of the port's GID table to send from.
    pub source_index: u8,
    /// The IP hop limit.
    pub hop_limit: u8,
    /// The IP traffic class.
    pub traffic_class: u8,
    /// The IPv6 flow label, which also chooses the UDP source port.
    pub flow_label: u32,
}

/// A destination that has been checked against the port. Later changes to the GID table leave it
/// as it is.
#[derive(Clone, Copy)]
pub struct Address {
    /// What was asked for.
    pub request: AddressRequest,
    /// The address to send from, of the destination's family.
    pub source: Gid,
    /// The index of the interface that has it.
    pub interface: u32,
    /// Whether the kernel's routes lead from there back to the port itself.
    pub is_local: bool,
}
