// SPDX-License-Identifier: GPL-2.0

//! The extension headers that have more than one field.

use crate::reader::Reader;
use crate::{Msn, ParseError, Qpn};

/// The RDMA extended transport header: the memory that a WRITE or READ is about (IBTA 9.3.3).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reth {
    /// The virtual address.
    pub addr: u64,
    /// The R_Key.
    pub key: u32,
    /// The length of the whole message.
    pub len: u32,
}

impl Reth {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        Ok(Self {
            addr: reader.u64()?,
            key: reader.u32()?,
            len: reader.u32()?,
        })
    }
}

/// The atomic extended transport header (IBTA 9.3.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomicEth {
    /// The virtual address.
    pub addr: u64,
    /// The R_Key.
    pub key: u32,
    /// The value to swap in, or to add.
    pub swap_add: u64,
    /// The value to compare with; unused by fetch-and-add.
    pub compare: u64,
}

impl AtomicEth {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        Ok(Self {
            addr: reader.u64()?,
            key: reader.u32()?,
            swap_add: reader.u64()?,
            compare: reader.u64()?,
        })
    }
}

/// The datagram extended transport header (IBTA 9.3.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deth {
    /// The Q_Key.
    pub qkey: u32,
    /// The QP that sent the packet.
    pub source_qp: Qpn,
}

impl Deth {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        Ok(Self {
            qkey: reader.u32()?,
            source_qp: Qpn::new(reader.u32()?),
        })
    }
}

/// What follows the BTH of a selective ACK, whose PSN is the first that has not been executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sack {
    /// How many SEND and WRITE packets have ever arrived twice, wrapping.
    pub duplicates: u32,
    /// Bit n is set if the responder has the request for the PSN n later.
    pub out_of_order: u128,
}

impl Sack {
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        Ok(Self {
            duplicates: reader.u32()?,
            out_of_order: u128::from_be_bytes(reader.bytes()?),
        })
    }
}

/// What follows the BTH of a selective ACK that reaches further than a [`Sack`] can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RangeAck {
    /// As in a [`Sack`].
    pub duplicates: u32,
    /// The responder has the requests from the first offset of each up to its second, counting
    /// from the packet's PSN. It may have others too. Unused ones are empty.
    pub ranges: [(u16, u16); Self::RANGES],
}

impl RangeAck {
    /// How many ranges it lists.
    pub const RANGES: usize = 6;

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        let mut this = Self {
            duplicates: reader.u32()?,
            ..Self::default()
        };
        for range in &mut this.ranges {
            let word = reader.u32()?;
            *range = ((word >> u16::BITS) as u16, word as u16);
        }
        Ok(this)
    }
}

/// The ACK extended transport header (IBTA 9.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aeth {
    /// Whether it is an ACK or a NAK, and which.
    pub syndrome: Syndrome,
    /// How many messages the responder has completed.
    pub msn: Msn,
}

impl Aeth {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        let word = reader.u32()?;
        let [syndrome, ..] = word.to_be_bytes();
        Ok(Self {
            syndrome: Syndrome::from_code(syndrome),
            msn: Msn::new(word),
        })
    }

    #[inline]
    pub(crate) fn word(self) -> u32 {
        (u32::from(self.syndrome.code()) << 24) | self.msn.get()
    }
}

/// What an AETH says of a request (IBTA 9.7.5.2, C9-119).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syndrome {
    /// It was executed. The credit count is sent as "invalid", which turns end-to-end flow control
    /// off, and is ignored on receipt.
    Ack,
    /// The receiver was not ready: try again after this long.
    RnrNak(RnrTimer),
    /// It was refused.
    Nak(Nak),
    /// A value that has no meaning for RC.
    Reserved(u8),
}

/// Why a request was refused (IBTA 9.7.5.2.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Nak {
    /// Packets are missing, from the NAK's PSN on. The only NAK that can be retried.
    Sequence = 0,
    /// The request breaks the protocol, or is not supported.
    InvalidRequest = 1,
    /// The R_Key does not permit the access.
    RemoteAccess = 2,
    /// The responder has a fault of its own.
    RemoteOperation = 3,
}

impl Syndrome {
    const VALUE_MASK: u8 = 0x1f;
    const ACK: u8 = 0x00;
    const RNR_NAK: u8 = 0x20;
    const NAK: u8 = 0x60;
    const TYPE_MASK: u8 = 0x60;
    const NO_CREDIT_COUNT: u8 = 0x1f;

    #[inline]
    fn from_code(code: u8) -> Self {
        match (code & Self::TYPE_MASK, code & Self::VALUE_MASK) {
            (Self::ACK, _) => Self::Ack,
            (Self::RNR_NAK, timer) => Self::RnrNak(RnrTimer::new(timer)),
            (Self::NAK, 0) => Self::Nak(Nak::Sequence),
            (Self::NAK, 1) => Self::Nak(Nak::InvalidRequest),
            (Self::NAK, 2) => Self::Nak(Nak::RemoteAccess),
            (Self::NAK, 3) => Self::Nak(Nak::RemoteOperation),
            _ => Self::Reserved(code),
        }
    }

    #[inline]
    fn code(self) -> u8 {
        match self {
            Self::Ack => Self::ACK | Self::NO_CREDIT_COUNT,
            Self::RnrNak(timer) => Self::RNR_NAK | timer.0,
            Self::Nak(nak) => Self::NAK | nak as u8,
            Self::Reserved(code) => code,
        }
    }
}

/// The five-bit code for how long a requester must wait after an RNR NAK (IBTA 9.7.5.2.8).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RnrTimer(u8);

impl RnrTimer {
    /// Takes the low five bits of `code`.
    #[inline]
    pub const fn new(code: u8) -> Self {
        Self(code & Syndrome::VALUE_MASK)
    }

    /// Returns the wait in nanoseconds.
    #[inline]
    pub const fn nanos(self) -> u64 {
        // In tens of microseconds the series runs 1, 2, 3, 4, 6, 8, 12, ..., doubling every second
        // code. Zero stands for 32, the longest.
        match self.0 {
            0 => 10_000 << 16,
            1 => 10_000,
            code if code & 1 == 0 => 10_000 << (code / 2),
            code => 15_000 << (code / 2),
        }
    }
}
