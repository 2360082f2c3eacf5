// SPDX-License-Identifier: GPL-2.0

//! MADs as a pcap of InfiniBand packets.
//!
//! The kernel reports addresses, not headers, so the headers are made up from them: an LRH, a GRH
//! if there are GIDs, a BTH and a DETH. Wireshark takes such packets in ERF records, which also
//! have room for the direction and for losses.

mod read;
mod write;

pub use read::Reader;
pub use write::Writer;

use crate::abi;

const ERF_HEADER_LEN: usize = 16;
const ERF_INFINIBAND: u8 = 21;

/// In the type of a record or of an extension header: an extension header follows.
const ERF_MORE: u8 = 0x80;

/// An extension header of our own, with a type that Wireshark does not know and passes over. After
/// the type come the record's [`MARKS`], two zeros and the completion status. It is left out if it
/// would hold only zeros.
const ERF_MARKS: u8 = 0x72;
const ERF_EXTENSION_LEN: usize = 8;

/// The flags of a record that its packet does not show.
const MARKS: u8 = abi::SNOOP_LOCAL | abi::SNOOP_RETRANSMISSION;

const LRH_LEN: usize = 8;
const LRH_NEXT_BTH: u8 = 2;
const LRH_NEXT_GRH: u8 = 3;
const MANAGEMENT_VL: u8 = 15;
const UD_SEND_ONLY: u8 = 0x64;
const VCRC_LEN: usize = 2;
