// SPDX-License-Identifier: GPL-2.0

//! Records of the snoop stream, laid out without the command's own code.

use std::net::Ipv6Addr;

const MAD_AT: usize = 80;

pub const LOCAL: u8 = 1;
pub const RETRANSMISSION: u8 = 2;
pub const RMPP: u8 = 4;
const GLOBAL: u8 = 8;

#[derive(Clone)]
pub struct Record(pub [u8; MAD_AT + 256]);

impl Record {
    /// 22:13:20.123456789 UTC.
    pub const TIME_NS: u64 = 1_700_000_000_123_456_789;

    /// A whole MAD from LID 1 to LID 2 on its class's QP: sent, or received if it is a response.
    pub fn new(class: u8, method: u8, attr_id: u16) -> Self {
        let qpn = u8::from(class & 0x7f != 1);
        Self::loss(0)
            .set(20, &u32::from(qpn).to_ne_bytes())
            .set(24, &u32::from(qpn).to_ne_bytes())
            .set(28, &(u32::from(qpn) * 0x8001_0000).to_ne_bytes())
            .set(32, [1, 2, 0xffff].map(u16::to_ne_bytes).as_flattened())
            .length(256)
            .set(40, &[1 + qpn, 1 + (method >> 7), 0, 3])
            .bytes(
                0,
                &[1, class, if matches!(class, 3 | 7) { 2 } else { 1 }, method],
            )
            .hex(8, "fedcba9876543210")
            .bytes(16, &attr_id.to_be_bytes())
    }

    pub fn loss(lost: u64) -> Self {
        let start = [Self::TIME_NS, lost].map(u64::to_ne_bytes);
        Self([0; MAD_AT + 256]).set(0, start.as_flattened())
    }

    fn set(mut self, offset: usize, bytes: &[u8]) -> Self {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    /// Overwrites part of the MAD.
    pub fn bytes(self, offset: usize, bytes: &[u8]) -> Self {
        self.set(MAD_AT + offset, bytes)
    }

    /// Overwrites part of the MAD with hexadecimal digits, which spaces may group.
    pub fn hex(self, offset: usize, digits: &str) -> Self {
        let digits: String = digits.split_whitespace().collect();
        let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
        let bytes: Vec<_> = (0..digits.len()).step_by(2).map(byte).collect();
        self.bytes(offset, &bytes)
    }

    pub fn after(self, nanoseconds: u64) -> Self {
        self.set(0, &(Self::TIME_NS + nanoseconds).to_ne_bytes())
    }

    pub fn tid(self, tid: u64) -> Self {
        self.bytes(8, &tid.to_be_bytes())
    }

    pub fn lids(self, source: u16, destination: u16) -> Self {
        self.set(
            32,
            [source, destination].map(u16::to_ne_bytes).as_flattened(),
        )
    }

    pub fn sent(self) -> Self {
        self.set(41, &[1])
    }

    pub fn received(self) -> Self {
        self.set(41, &[2])
    }

    pub fn status(self, status: u32) -> Self {
        self.set(16, &status.to_ne_bytes())
    }

    pub fn length(self, length: u16) -> Self {
        self.set(38, &length.to_ne_bytes())
    }

    pub fn flags(mut self, flags: u8) -> Self {
        self.0[42] |= flags;
        self
    }

    /// Gives it GIDs and no LIDs.
    pub fn roce(self, source: &str, destination: &str) -> Self {
        let gids = [source, destination].map(|gid| gid.parse::<Ipv6Addr>().unwrap().octets());
        self.flags(GLOBAL)
            .set(32, &[0; 4])
            .set(48, gids.as_flattened())
    }
}
