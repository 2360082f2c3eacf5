// SPDX-License-Identifier: GPL-2.0

//! The RoCEv2 packet format.
//!
//! A packet is its [`IpUdpHeaders`], a [`Bth`], the extension headers that its
//! [`Opcode`] calls for, a payload padded to four bytes, and an [`Icrc`]. This crate reads and
//! writes those. It keeps no state, and no input makes it panic.
//!
//! "IBTA 9.7.1" is a clause of the InfiniBand Architecture Specification, volume 1, or of an annex.
//! "C9-61", "o9-66" and "CA17-22" are its compliance statements.
//!
//! The modules form layers. None imports from a layer above its own, or in a circle.
//!
//! | Layer | Modules |
//! |---|---|
//! | Several packets | `segment`, `slice`, `train` |
//! | Whole packets and MADs | `packet`, `headers`, `icrc`, [`mad`] |
//! | Single headers | `bth`, `extension`, `feth`, `offer`, `ip_udp`, `grh` |
//! | Field values | `opcode`, `part`, `number`, `gid`, `mtu` |
//! | Parsing | `reader`, `error` |

// Kbuild supplies `no_std` itself.
#![cfg_attr(not(any(test, MODULE)), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(
        clippy::arithmetic_side_effects,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod bth;
mod error;
mod extension;
mod feth;
mod gid;
mod grh;
mod headers;
mod icrc;
mod ip_udp;
pub mod mad;
mod mtu;
mod number;
mod offer;
mod opcode;
mod packet;
mod part;
mod reader;
mod segment;
mod slice;
mod train;

pub use bth::{pad_len, pkey_matches, set_pkey, Bth, SegmentForm};
pub use error::ParseError;
pub use extension::{Aeth, AtomicEth, Deth, Nak, RangeAck, Reth, RnrTimer, Sack, Syndrome};
pub use feth::Feth;
pub use gid::Gid;
pub use grh::{Grh, GrhFlow};
pub use headers::{Headers, MAX_HEADERS_LEN};
pub use icrc::{Crc32, Icrc, ICRC_LEN};
pub use ip_udp::{source_port, Flow, IpUdpHeaders, UDP_PORT};
pub use mtu::Mtu;
pub use number::{Msn, Psn, Qpn};
pub use offer::{Feature, FeatureOffer};
pub use opcode::{Kind, Opcode, Position, Service};
pub use packet::{Packet, MAX_PACKET_LEN};
pub use part::BTH_LEN;
pub use segment::{Loan, SEGMENT_HEAD_LEN};
pub use slice::{Slice, Slicer, MAX_SLICES};
pub use train::{Middles, Train};
