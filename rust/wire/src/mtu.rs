// SPDX-License-Identifier: GPL-2.0

//! Path MTUs.

/// The most payload that one packet carries, numbered as in `enum ibv_mtu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Mtu {
    /// 256 bytes.
    Bytes256 = 1,
    /// 512 bytes.
    Bytes512,
    /// 1,024 bytes.
    Bytes1024,
    /// 2,048 bytes.
    Bytes2048,
    /// 4,096 bytes.
    Bytes4096,
}

impl Mtu {
    const ALL: [Self; 5] = [
        Self::Bytes256,
        Self::Bytes512,
        Self::Bytes1024,
        Self::Bytes2048,
        Self::Bytes4096,
    ];

    /// The most that surrounds a full payload: IPv6, UDP, BTH, RETH, immediate data and ICRC.
    const LINK_OVERHEAD: u32 = 40 + 8 + 12 + 16 + 4 + 4;

    /// Returns the MTU that verbs and the CM call `code`.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|mtu| mtu.code() == code)
    }

    /// Returns the largest MTU whose packets fit a netdev's.
    pub fn for_link(netdev_mtu: u32) -> Option<Self> {
        let room = netdev_mtu.checked_sub(Self::LINK_OVERHEAD)?;
        Self::ALL.into_iter().rfind(|mtu| mtu.bytes() <= room)
    }

    /// Returns the number by which verbs and the CM know this MTU.
    #[inline]
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// Returns the size in bytes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        128 << self.code()
    }

    /// Counts the packets of a message of `len` bytes. An empty message still takes one.
    #[inline]
    pub const fn packets(self, len: u32) -> u32 {
        (len.saturating_sub(1) >> self.bytes().trailing_zeros()).saturating_add(1)
    }

    /// Returns how many bytes `packets` full packets carry, saturating.
    #[inline]
    pub const fn times(self, packets: u32) -> u32 {
        self.bytes().saturating_mul(packets)
    }
}
