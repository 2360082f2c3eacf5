// SPDX-License-Identifier: GPL-2.0

//! The opcode table: what each BTH opcode means, and which headers follow it (IBTA 9.2.1).

use crate::part;

/// The transport service, which is the top three bits of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Reliable connection.
    Rc,
    /// Unreliable connection.
    Uc,
    /// Unreliable datagram.
    Ud,
    /// Extended reliable connection (IBTA annex A14).
    Xrc,
}

/// The kind of message that a packet belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A SEND.
    Send,
    /// An RDMA WRITE.
    Write,
    /// An RDMA READ request.
    Read,
    /// A compare-and-swap request.
    CompareSwap,
    /// A fetch-and-add request.
    FetchAdd,
    /// A FLUSH request.
    Flush,
    /// An ATOMIC WRITE request.
    AtomicWrite,
    /// The data that a READ asked for.
    ReadResponse,
    /// An ACK or a NAK.
    Acknowledge,
    /// The result of an atomic.
    AtomicAcknowledge,
    /// An ACK that also lists out-of-order packets. Only a peer that has agreed to them gets one.
    SelectiveAcknowledge,
    /// A congestion notification packet, or CNP (IBTA A17.9.3).
    Notification,
}

impl Kind {
    /// Returns whether this travels from responder to requester.
    #[inline]
    pub const fn is_response(self) -> bool {
        matches!(
            self,
            Self::ReadResponse
                | Self::Acknowledge
                | Self::AtomicAcknowledge
                | Self::SelectiveAcknowledge
        )
    }
}

/// A packet's place in its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The first of several.
    First,
    /// Neither the first nor the last.
    Middle,
    /// The last of several.
    Last,
    /// The whole message.
    Only,
}

impl Position {
    /// Returns the position of a packet that starts its message, ends it, does both or neither.
    #[inline]
    pub const fn new(starts: bool, ends: bool) -> Self {
        match (starts, ends) {
            (true, false) => Self::First,
            (false, false) => Self::Middle,
            (false, true) => Self::Last,
            (true, true) => Self::Only,
        }
    }

    /// Returns whether the packet starts its message.
    #[inline]
    pub const fn starts(self) -> bool {
        matches!(self, Self::First | Self::Only)
    }

    /// Returns whether the packet ends its message.
    #[inline]
    pub const fn ends(self) -> bool {
        matches!(self, Self::Last | Self::Only)
    }
}

/// A known opcode, with its row of the table. The named constants are those of RC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    code: u8,
    service: Service,
    kind: Kind,
    position: Position,
    parts: u16,
    /// From the start of the BTH to the payload.
    headers_len: u8,
}

/// Every opcode, at the index of its code.
static TABLE: [Option<Opcode>; 256] = {
    let mut table = [None; 256];
    let (mut rest, mut code): (&mut [_], u8) = (&mut table, 0);
    while let [row, later @ ..] = rest {
        *row = Opcode::derive(code);
        (rest, code) = (later, code.wrapping_add(1));
    }
    table
};

macro_rules! opcodes {
    ($($code:literal $name:ident: $kind:ident, $position:ident, $($part:ident)|+;)*) => {
        impl Opcode {
            $(
                #[doc = concat!("RC opcode ", stringify!($code), ".")]
                pub const $name: Self = Self {
                    code: $code,
                    service: Service::Rc,
                    kind: Kind::$kind,
                    position: Position::$position,
                    parts: $(part::$part)|+,
                    headers_len: part::headers_len($(part::$part)|+) as u8,
                };
            )*

            const fn rc(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

opcodes! {
    0x00 SEND_FIRST:           Send,              First,  PAYLOAD;
    0x01 SEND_MIDDLE:          Send,              Middle, PAYLOAD;
    0x02 SEND_LAST:            Send,              Last,   PAYLOAD;
    0x03 SEND_LAST_IMM:        Send,              Last,   IMM | PAYLOAD;
    0x04 SEND_ONLY:            Send,              Only,   PAYLOAD;
    0x05 SEND_ONLY_IMM:        Send,              Only,   IMM | PAYLOAD;
    0x06 WRITE_FIRST:          Write,             First,  RETH | PAYLOAD;
    0x07 WRITE_MIDDLE:         Write,             Middle, PAYLOAD;
    0x08 WRITE_LAST:           Write,             Last,   PAYLOAD;
    0x09 WRITE_LAST_IMM:       Write,             Last,   IMM | PAYLOAD;
    0x0a WRITE_ONLY:           Write,             Only,   RETH | PAYLOAD;
    0x0b WRITE_ONLY_IMM:       Write,             Only,   RETH | IMM | PAYLOAD;
    0x0c READ_REQUEST:         Read,              Only,   RETH;
    0x0d READ_RESPONSE_FIRST:  ReadResponse,      First,  AETH | PAYLOAD;
    0x0e READ_RESPONSE_MIDDLE: ReadResponse,      Middle, PAYLOAD;
    0x0f READ_RESPONSE_LAST:   ReadResponse,      Last,   AETH | PAYLOAD;
    0x10 READ_RESPONSE_ONLY:   ReadResponse,      Only,   AETH | PAYLOAD;
    0x11 ACKNOWLEDGE:          Acknowledge,       Only,   AETH;
    0x12 ATOMIC_ACKNOWLEDGE:   AtomicAcknowledge, Only,   AETH | ATOMIC_ACK_ETH;
    0x13 COMPARE_SWAP:         CompareSwap,       Only,   ATOMIC_ETH;
    0x14 FETCH_ADD:            FetchAdd,          Only,   ATOMIC_ETH;
    0x16 SEND_LAST_INVALIDATE: Send,              Last,   IETH | PAYLOAD;
    0x17 SEND_ONLY_INVALIDATE: Send,              Only,   IETH | PAYLOAD;
    0x1c FLUSH:                Flush,             Only,   FETH | RETH;
    0x1d ATOMIC_WRITE:         AtomicWrite,       Only,   RETH | PAYLOAD;
    0x81 NOTIFICATION:         Notification,      Only,   CNP;
    0xc0 SELECTIVE_ACK:        SelectiveAcknowledge, Only, SACK;
    0xc1 RANGE_ACK:            SelectiveAcknowledge, Only, RANGES;
}

impl Opcode {
    const OPERATION_MASK: u8 = 0x1f;

    /// Looks up the first byte of a BTH.
    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        *TABLE.get(usize::from(code))?
    }

    /// UC has RC's SENDs and WRITEs; UD has its single-packet SENDs. XRC has all of RC's, and each
    /// packet of a request names an SRQ.
    const fn derive(code: u8) -> Option<Self> {
        match (code, Self::rc(code & Self::OPERATION_MASK)) {
            (0x20..=0x2b, Some(rc)) => Some(Self {
                code,
                service: Service::Uc,
                ..rc
            }),
            (0x64..=0x65, Some(rc)) => Some(Self::datagram(rc.has(part::IMM))),
            (0xa0..=0xbf, Some(rc)) => {
                let parts = rc.parts
                    | if rc.kind.is_response() {
                        0
                    } else {
                        part::XRCETH
                    };
                Some(Self {
                    code,
                    service: Service::Xrc,
                    parts,
                    headers_len: part::headers_len(parts) as u8,
                    ..rc
                })
            }
            _ => Self::rc(code),
        }
    }

    /// Returns the opcode of a packet of an RC SEND, with or without immediate data.
    #[inline]
    pub const fn send(position: Position, imm: bool) -> Self {
        match (position, imm) {
            (Position::First, _) => Self::SEND_FIRST,
            (Position::Middle, _) => Self::SEND_MIDDLE,
            (Position::Last, false) => Self::SEND_LAST,
            (Position::Last, true) => Self::SEND_LAST_IMM,
            (Position::Only, false) => Self::SEND_ONLY,
            (Position::Only, true) => Self::SEND_ONLY_IMM,
        }
    }

    /// Returns the opcode of a packet of a SEND that invalidates an R_Key.
    #[inline]
    pub const fn send_invalidate(position: Position) -> Self {
        match position {
            Position::First | Position::Middle => Self::send(position, false),
            Position::Last => Self::SEND_LAST_INVALIDATE,
            Position::Only => Self::SEND_ONLY_INVALIDATE,
        }
    }

    /// Returns the opcode of a packet of an RC WRITE, with or without immediate data.
    #[inline]
    pub const fn write(position: Position, imm: bool) -> Self {
        match (position, imm) {
            (Position::First, _) => Self::WRITE_FIRST,
            (Position::Middle, _) => Self::WRITE_MIDDLE,
            (Position::Last, false) => Self::WRITE_LAST,
            (Position::Last, true) => Self::WRITE_LAST_IMM,
            (Position::Only, false) => Self::WRITE_ONLY,
            (Position::Only, true) => Self::WRITE_ONLY_IMM,
        }
    }

    /// Returns the opcode of a packet of a READ response.
    #[inline]
    pub const fn read_response(position: Position) -> Self {
        match position {
            Position::First => Self::READ_RESPONSE_FIRST,
            Position::Middle => Self::READ_RESPONSE_MIDDLE,
            Position::Last => Self::READ_RESPONSE_LAST,
            Position::Only => Self::READ_RESPONSE_ONLY,
        }
    }

    /// Returns the opcode of another packet of the same RC SEND, WRITE or READ response.
    #[inline]
    pub(crate) const fn at(self, position: Position) -> Self {
        match self.kind {
            Kind::Send if self.has(part::IETH) => Self::send_invalidate(position),
            Kind::Send => Self::send(position, self.has(part::IMM)),
            Kind::Write => Self::write(position, self.has(part::IMM)),
            _ => Self::read_response(position),
        }
    }

    /// Returns the opcode of a UD SEND, with or without immediate data.
    #[inline]
    pub const fn datagram(imm: bool) -> Self {
        let rc = Self::send(Position::Only, imm);
        let parts = rc.parts | part::DETH;
        Self {
            code: rc.code | 0x60,
            service: Service::Ud,
            parts,
            headers_len: part::headers_len(parts) as u8,
            ..rc
        }
    }

    /// Returns the UC opcode that does what this RC opcode does, if there is one.
    #[inline]
    pub fn unreliable(self) -> Option<Self> {
        Self::from_code(self.code | 0x20)
    }

    /// Likewise for XRC.
    pub fn extended(self) -> Option<Self> {
        Self::from_code(self.code | 0xa0).filter(|_| self.code <= Self::OPERATION_MASK)
    }

    /// Returns the byte on the wire.
    #[inline]
    pub const fn code(self) -> u8 {
        self.code
    }

    /// Returns the transport service.
    #[inline]
    pub const fn service(self) -> Service {
        self.service
    }

    /// Returns the kind of message.
    #[inline]
    pub const fn kind(self) -> Kind {
        self.kind
    }

    /// Returns the packet's place in its message.
    #[inline]
    pub const fn position(self) -> Position {
        self.position
    }

    #[inline]
    pub(crate) const fn has(self, part: u16) -> bool {
        self.parts & part != 0
    }

    /// Returns where the payload starts, counting from the BTH.
    #[inline]
    pub const fn headers_len(self) -> usize {
        self.headers_len as usize
    }

    /// Returns where a header starts, if there is one. Those before it have the lower bits.
    #[inline(always)]
    pub(crate) fn offset_of(self, part: u16) -> Option<usize> {
        let earlier = self.parts & part.wrapping_sub(1);
        self.has(part).then(|| part::headers_len(earlier))
    }
}
