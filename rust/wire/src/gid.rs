// SPDX-License-Identifier: GPL-2.0

//! Global identifiers.

use core::fmt;
use core::net::{IpAddr, Ipv6Addr};

/// A port's address. In RoCEv2 it is an IPv6 address, or an IPv4 address mapped into IPv6
/// (IBTA A17.4.1.1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gid(pub [u8; 16]);

impl Gid {
    /// Returns the GID of an IP address.
    #[inline]
    pub fn from_ip(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Self(ip.to_ipv6_mapped().octets()),
            IpAddr::V6(ip) => Self(ip.octets()),
        }
    }

    /// Returns the IP address, which is IPv4 for an IPv4-mapped GID.
    #[inline]
    pub fn to_ip(self) -> IpAddr {
        Ipv6Addr::from(self.0).to_canonical()
    }

    /// Returns whether this is the all-zero GID, which marks an empty table entry.
    #[inline]
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// Returns whether this is in `fe80::/10`.
    #[inline]
    pub fn is_link_local(self) -> bool {
        matches!(self.0, [0xfe, 0x80..=0xbf, ..])
    }

    /// Returns whether this names a multicast group, of either family.
    #[inline]
    pub fn is_multicast(self) -> bool {
        self.to_ip().is_multicast()
    }
}

/// Eight groups of four hexadecimal digits, as in sysfs.
impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, rest @ ..] = Ipv6Addr::from(self.0).segments();
        write!(f, "{first:04x}")?;
        rest.iter().try_for_each(|group| write!(f, ":{group:04x}"))
    }
}
