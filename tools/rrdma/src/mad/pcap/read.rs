// SPDX-License-Identifier: GPL-2.0

//! Reading a pcap back into the records that it was written from.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use bytemuck::Zeroable;
use pcap_file::pcap::{PcapReadError, PcapReader, PcapValidationError};
use pcap_file::DataLink;
use rrdma_wire::mad::RmppHeader;
use rrdma_wire::{Grh, Opcode, Packet, ICRC_LEN};

use super::*;
use crate::abi::Record;
use crate::error::{Error, Result};
use crate::value::Escaped;

/// The type of the block that starts a pcapng file.
const PCAPNG_MAGIC: u32 = 0x0a0d_0d0a;

/// More than an ERF record can have, so a damaged length costs no more memory than this.
const BUFFER_LEN: usize = 128 << 10;

const ONLY_OURS: &str = "--read takes what `rrdma mad dump -w` has written";

pub struct Reader {
    name: String,
    metadata: Metadata,
    pcap: PcapReader<File>,
    /// How many packets have been started.
    packets: u64,
}

impl Reader {
    pub fn open(path: &OsStr) -> Result<Self> {
        let (name, file) = if path == "-" {
            if io::stdin().is_terminal() {
                let advice = "a pcap does not come from a terminal; pipe it, or give -r a file";
                return Err(Error::Usage(advice.into()));
            }
            let stdin = io::stdin().as_fd().try_clone_to_owned();
            ("standard input".into(), stdin.map(File::from))
        } else {
            (Escaped(path.as_bytes()).to_string(), File::open(path))
        };
        let unreadable = |error| Error::reading(&name, &error);
        let foreign = |what: &str| Error::Failed(format!("{name} {what}; {ONLY_OURS}"));

        let file = file.map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        let pcap = PcapReader::with_capacity(file, BUFFER_LEN).map_err(|error| match error {
            PcapReadError::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                foreign("is too short for a pcap")
            }
            PcapReadError::Io(error) => unreadable(error),
            PcapReadError::Validation(PcapValidationError::InvalidMagicNumber(PCAPNG_MAGIC)) => {
                Error::Failed(format!(
                    "{name} is pcapng; convert it with `editcap -F nsecpcap`"
                ))
            }
            PcapReadError::Validation(_) => foreign("is not a pcap"),
        })?;
        match pcap.header().datalink {
            DataLink::ERF => Ok(Self {
                name,
                metadata,
                pcap,
                packets: 0,
            }),
            other => Err(foreign(&format!("is a capture of link type {other:?}"))),
        }
    }

    /// Returns whether `path` leads to the file that is being read.
    pub fn is_at(&self, path: &OsStr) -> bool {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        fs::metadata(path).is_ok_and(|other| identity(&other) == identity(&self.metadata))
    }

    /// Returns the records of the next packet: the loss before it, if there was one, and its MAD.
    pub fn next(&mut self) -> Result<Option<Vec<Record>>> {
        let Some(packet) = self.pcap.next_packet() else {
            return Ok(None);
        };
        self.packets += 1;
        let (name, number) = (&self.name, self.packets);
        let packet = packet.map_err(|error| {
            Error::Failed(match error {
                PcapReadError::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    format!("{name} is cut short or damaged: packet {number} is incomplete")
                }
                PcapReadError::Io(error) => format!("cannot read {name}: {error}"),
                PcapReadError::Validation(_) => {
                    format!("{name} is damaged: packet {number} has an impossible time or length")
                }
            })
        })?;
        let foreign = || format!("packet {number} of {name} is not a whole MAD; {ONLY_OURS}");
        // A pcap has 32 bits of seconds, so this fits.
        let time_ns = packet.timestamp().as_nanos() as u64;
        let records = frame(packet.data(), time_ns).ok_or_else(|| Error::Failed(foreign()))?;
        Ok(Some(records))
    }
}

/// Reads an ERF record.
fn frame(bytes: &[u8], time_ns: u64) -> Option<Vec<Record>> {
    let (header, mut rest) = bytes.split_first_chunk::<ERF_HEADER_LEN>()?;
    let [.., kind, flags, _, _, lost_high, lost_low, len_high, len_low] = *header;
    (kind & !ERF_MORE == ERF_INFINIBAND).then_some(())?;

    let mut loss = Record::zeroed();
    loss.time_ns = time_ns;
    let mut record = loss;
    loss.lost = u16::from_be_bytes([lost_high, lost_low]).into();
    record.direction = match flags & 1 {
        0 => abi::SNOOP_RECV,
        _ => abi::SNOOP_SEND,
    };

    let mut has_more = kind & ERF_MORE != 0;
    while has_more {
        let (extension, after) = rest.split_first_chunk::<ERF_EXTENSION_LEN>()?;
        let [kind, marks, _, _, status @ ..] = *extension;
        if kind & !ERF_MORE == ERF_MARKS {
            (record.flags, record.status) = (marks & MARKS, u32::from_be_bytes(status));
        }
        (has_more, rest) = (kind & ERF_MORE != 0, after);
    }
    let len = u16::from_be_bytes([len_high, len_low]);
    packet(rest.get(..len.into())?, &mut record)?;
    Some(match loss.lost {
        0 => vec![record],
        _ => vec![loss, record],
    })
}

/// Reads a packet from its LRH to its VCRC.
fn packet(bytes: &[u8], record: &mut Record) -> Option<()> {
    let (lrh, mut rest) = bytes.split_first_chunk::<LRH_LEN>()?;
    let [lane, level, to_high, to_low, _, _, from @ ..] = *lrh;
    record.qp = match lane >> 4 {
        MANAGEMENT_VL => abi::SNOOP_SMI,
        _ => abi::SNOOP_GSI,
    };
    record.service_level = level >> 4;
    record.destination_lid = u16::from_be_bytes([to_high, to_low]);
    record.source_lid = u16::from_be_bytes(from);
    match level & 3 {
        LRH_NEXT_BTH => {}
        LRH_NEXT_GRH => {
            let (&grh, after) = rest.split_first_chunk()?;
            record.source_gid = Grh(grh).source().0;
            record.destination_gid = Grh(grh).destination().0;
            record.flags |= abi::SNOOP_GLOBAL;
            rest = after;
        }
        _ => return None,
    }

    let (transport, _) = rest.split_last_chunk::<{ ICRC_LEN + VCRC_LEN }>()?;
    let packet = Packet::parse(transport).ok()?;
    (Opcode::from_code(UD_SEND_ONLY) == Some(packet.bth.opcode)).then_some(())?;
    let deth = packet.deth()?;
    (record.pkey, record.qkey) = (packet.bth.pkey, deth.qkey);
    (record.source_qp, record.destination_qp) = (deth.source_qp.get(), packet.bth.dest_qp.get());
    // One end is the port's own QP0 or QP1. The other may be a QP that a class was redirected to.
    (record.source_qp.min(record.destination_qp) <= 1).then_some(())?;
    if RmppHeader::if_active(packet.payload).is_some() {
        record.flags |= abi::SNOOP_RMPP;
    }
    record.set_mad(packet.payload)
}
