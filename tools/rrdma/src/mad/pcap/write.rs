// SPDX-License-Identifier: GPL-2.0

//! Writing records as a pcap.

use std::io::{self, Write};

use rrdma_wire::{pad_len, Bth, Headers, Opcode, Psn, Qpn, ICRC_LEN};

use super::*;
use crate::abi::Record;

const NANOSECONDS: u64 = 1_000_000_000;

const PCAP_MAGIC_NANOSECONDS: u32 = 0xa1b2_3c4d;
const PCAP_VERSION: [u16; 2] = [2, 4];
const SNAPSHOT_LEN: u32 = 65535;
const LINKTYPE_ERF: u32 = 197;

const ERF_VARYING_LENGTH: u8 = 1 << 2;
const GRH_NEXT_BTH: u8 = 0x1b;

pub struct Writer<W> {
    out: W,
    /// Lost since the last packet; the next one reports it.
    lost: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        let header = [
            &PCAP_MAGIC_NANOSECONDS.to_le_bytes()[..],
            &PCAP_VERSION.map(u16::to_le_bytes).concat(),
            &[0; 8],
            &SNAPSHOT_LEN.to_le_bytes(),
            &LINKTYPE_ERF.to_le_bytes(),
        ];
        out.write_all(&header.concat())?;
        out.flush()?;
        Ok(Self { out, lost: 0 })
    }

    /// Writes records and flushes them.
    pub fn write(&mut self, records: &[Record]) -> io::Result<()> {
        for record in records {
            match record.lost {
                0 => self.frame(record)?,
                lost => self.lost = self.lost.saturating_add(lost),
            }
        }
        self.out.flush()
    }

    fn frame(&mut self, record: &Record) -> io::Result<()> {
        let packet = packet(record);
        let (kind, extension) = match (record.flags & MARKS, record.status) {
            (0, 0) => (ERF_INFINIBAND, vec![]),
            (marks, status) => (
                ERF_INFINIBAND | ERF_MORE,
                [[ERF_MARKS, marks, 0, 0], status.to_be_bytes()].concat(),
            ),
        };
        let len = ERF_HEADER_LEN + extension.len() + packet.len();
        let (seconds, nanoseconds) = (record.time_ns / NANOSECONDS, record.time_ns % NANOSECONDS);
        let fraction = (nanoseconds << 32).div_ceil(NANOSECONDS);
        let interface = u8::from(record.direction == abi::SNOOP_SEND);
        let lost = u16::try_from(std::mem::take(&mut self.lost)).unwrap_or(u16::MAX);

        let pcap = [seconds as u32, nanoseconds as u32, len as u32, len as u32];
        let pcap = pcap.map(u32::to_le_bytes);
        let frame = [
            pcap.as_flattened(),
            &((seconds << 32) | fraction).to_le_bytes(),
            &[kind, ERF_VARYING_LENGTH | interface],
            &(len as u16).to_be_bytes(),
            &lost.to_be_bytes(),
            &(packet.len() as u16).to_be_bytes(),
            &extension,
            &packet,
        ];
        self.out.write_all(&frame.concat())
    }
}

/// Returns the packet from its LRH to its VCRC. Both CRCs are zero: the true ones are not known.
fn packet(record: &Record) -> Vec<u8> {
    let mut body = transport(record);
    let mut next = LRH_NEXT_BTH;
    if record.has(abi::SNOOP_GLOBAL) {
        let global = [
            &[0x60, 0, 0, 0][..],
            &(body.len() as u16).to_be_bytes(),
            &[GRH_NEXT_BTH, 0],
            &record.source_gid,
            &record.destination_gid,
            &body,
        ];
        (body, next) = (global.concat(), LRH_NEXT_GRH);
    }
    let lane = match record.qp {
        abi::SNOOP_SMI => MANAGEMENT_VL,
        _ => 0,
    };
    let words = (LRH_LEN + body.len()) as u16 / 4;
    [
        &[lane << 4, (record.service_level << 4) | next][..],
        &record.destination_lid.to_be_bytes(),
        &words.to_be_bytes(),
        &record.source_lid.to_be_bytes(),
        &body,
        &[0; VCRC_LEN],
    ]
    .concat()
}

/// Returns the packet from its BTH to its ICRC.
fn transport(record: &Record) -> Vec<u8> {
    let pad = pad_len(record.mad().len() as u32);
    let bth = Headers::new(&Bth {
        opcode: Opcode::from_code(UD_SEND_ONLY).expect("the table has the UD opcodes"),
        solicited: false,
        pad,
        pkey: record.pkey,
        becn: false,
        negotiates: false,
        dest_qp: Qpn::new(record.destination_qp),
        ack_request: false,
        carries_ack: false,
        takes_segments: None,
        psn: Psn::default(),
    });
    [
        bth.as_bytes(),
        &record.qkey.to_be_bytes(),
        &Qpn::new(record.source_qp).get().to_be_bytes(),
        record.mad(),
        &[0; 3][..pad.into()],
        &[0; ICRC_LEN],
    ]
    .concat()
}
