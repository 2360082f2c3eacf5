// SPDX-License-Identifier: GPL-2.0

//! Management classes, and the layout that each gives its MADs.

use super::HEADER_LEN;

/// A management class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Class(pub u8);

impl Class {
    /// Subnet management, routed by LID.
    pub const SUBNET_LID_ROUTED: Self = Self(0x01);
    /// Subnet administration (SA).
    pub const SUBNET_ADMIN: Self = Self(0x03);
    /// Performance management.
    pub const PERFORMANCE: Self = Self(0x04);
    /// Baseboard management.
    pub const BASEBOARD: Self = Self(0x05);
    /// Device management.
    pub const DEVICE_MANAGEMENT: Self = Self(0x06);
    /// Communication management (CM).
    pub const COMMUNICATION: Self = Self(0x07);
    /// SNMP tunnelling.
    pub const SNMP: Self = Self(0x08);
    /// Device administration.
    pub const DEVICE_ADMIN: Self = Self(0x10);
    /// The boot information service.
    pub const BOOT_INFORMATION: Self = Self(0x12);
    /// Congestion control.
    pub const CONGESTION: Self = Self(0x21);
    /// Subnet management, routed by a list of ports.
    pub const SUBNET_DIRECTED: Self = Self(0x81);

    /// Returns whether the class travels on QP0. All others travel on QP1 (IBTA 13.5.1).
    #[inline]
    pub const fn is_smi(self) -> bool {
        matches!(self, Self::SUBNET_LID_ROUTED | Self::SUBNET_DIRECTED)
    }

    /// Returns whether the class is in the second vendor range, whose MADs carry an OUI.
    #[inline]
    pub const fn has_oui(self) -> bool {
        matches!(self.0, 0x30..=0x4f)
    }

    /// Returns whether an RMPP header follows the common header.
    #[inline]
    pub const fn has_rmpp(self) -> bool {
        self.data_offset() != HEADER_LEN
    }

    /// Returns the length of the headers that every RMPP segment repeats. For a class without
    /// RMPP it is that of the common header.
    #[inline]
    pub const fn data_offset(self) -> usize {
        match self {
            Self::SUBNET_ADMIN => 56,
            Self::DEVICE_MANAGEMENT | Self::DEVICE_ADMIN | Self::BOOT_INFORMATION => 64,
            _ if self.has_oui() => 40,
            _ => HEADER_LEN,
        }
    }
}
