// SPDX-License-Identifier: GPL-2.0

//! A host with one stretch of memory, which also holds the transport to the `Host` contract.

use std::collections::VecDeque;
use std::ops::Range;

use rrdma_transport::*;
use rrdma_wire::{pad_len, Feth, Packet, SegmentForm, Slicer};

use super::trains::{SEGMENT, SLICE_LEN};
use super::Rng;

/// The virtual address of the memory.
pub(crate) const BASE: u64 = 0x7f00_0000_0000;
/// Grants every right over [`Machine::registered`].
pub(crate) const KEY: u32 = 0x1234;
/// Grants only reading, over all the memory.
pub(crate) const READ_ONLY_KEY: u32 = 0x5678;

/// The numbers of the SRQs that it has for XRC.
const SRQS: Range<u32> = 0..100;

pub(crate) struct Machine {
    pub(crate) memory: Vec<u8>,
    pub(crate) registered: Range<usize>,
    pub(crate) sends: VecDeque<(SendRequest, Vec<Sge>)>,
    pub(crate) receives: VecDeque<(RecvRequest, Vec<Sge>)>,
    pub(crate) sent: Vec<Completion>,
    pub(crate) received: Vec<Completion>,
    pub(crate) retired: u64,
    /// What has been bound and not invalidated. A window grants every right.
    pub(crate) window: Option<Bind>,
    /// The keys of fast registrations, in order.
    pub(crate) fast_keys: Vec<u32>,
    pub(crate) shares_receives: bool,
    /// On XRC: the SRQ that is selected, and for each access of the peer's, that and its offset.
    srq: Option<u32>,
    pub(crate) srq_accesses: Vec<(u32, usize)>,
    pub(crate) events: Vec<Event>,
    pub(crate) outbox: Vec<Vec<u8>>,
    pub(crate) segments_sent: usize,
    pub(crate) slices_sent: usize,
    /// The bodies of the slices that have arrived in order.
    pub(super) slices: Vec<Vec<u8>>,
    pub(super) slices_psn: Option<rrdma_wire::Psn>,
    pub(crate) trains_taken: usize,
    /// How many packets one call of `transmit` may send.
    pub(crate) budget: usize,
    /// The chance, in percent, that an access finds its page absent.
    pub(crate) absent: usize,
    /// Whether a page was absent in this call of `transmit`.
    pub(crate) faulted: bool,
    /// The inline bytes of each send ever posted, by ID.
    inline: Vec<Vec<u8>>,
    posted_receives: u64,
    fetched: VecDeque<u64>,
    fetched_receive: Option<u64>,
    counters: [usize; 64],
    rng: Rng,
}

impl Machine {
    pub(crate) fn new(size: usize, seed: u64) -> Self {
        let mut rng = Rng(seed);
        Self {
            memory: rng.bytes(size),
            registered: 0..size,
            sends: VecDeque::new(),
            receives: VecDeque::new(),
            sent: Vec::new(),
            received: Vec::new(),
            retired: 0,
            window: None,
            fast_keys: Vec::new(),
            shares_receives: false,
            srq: None,
            srq_accesses: Vec::new(),
            events: Vec::new(),
            outbox: Vec::new(),
            segments_sent: 0,
            slices_sent: 0,
            slices: Vec::new(),
            slices_psn: None,
            trains_taken: 0,
            budget: usize::MAX,
            absent: 0,
            faulted: false,
            inline: Vec::new(),
            posted_receives: 0,
            fetched: VecDeque::new(),
            fetched_receive: None,
            counters: [0; 64],
            rng,
        }
    }

    pub(crate) fn begin_call(&mut self) {
        self.faulted = false;
    }

    /// Posts a signaled send, and returns it to be adjusted. IDs count from zero.
    pub(crate) fn post(&mut self, operation: Operation, sges: &[Sge]) -> &mut SendRequest {
        let request = SendRequest {
            id: self.posted(),
            operation,
            data: Data::Gather { count: sges.len() },
            signaled: true,
            solicited: false,
            fence: false,
            srq: 0,
        };
        self.inline.push(Vec::new());
        self.sends.push_back((request, sges.to_vec()));
        &mut self.sends.back_mut().unwrap().0
    }

    pub(crate) fn post_inline(&mut self, operation: Operation, bytes: &[u8]) -> &mut SendRequest {
        let slot = self.post(operation, &[]).id as u32;
        self.inline[slot as usize] = bytes.to_vec();
        let request = &mut self.sends.back_mut().unwrap().0;
        request.data = Data::Inline {
            slot,
            len: bytes.len() as u32,
        };
        request
    }

    pub(crate) fn post_recv(&mut self, sges: &[Sge]) -> &mut RecvRequest {
        let request = RecvRequest {
            id: self.posted_receives,
            count: Some(sges.len()),
        };
        self.posted_receives += 1;
        self.receives.push_back((request, sges.to_vec()));
        &mut self.receives.back_mut().unwrap().0
    }

    pub(crate) fn posted(&self) -> u64 {
        self.inline.len() as u64
    }

    /// Empties the queues, as the driver does when the QP is reset.
    pub(crate) fn forget_work(&mut self) {
        self.sends.clear();
        self.receives.clear();
        self.fetched.clear();
        self.fetched_receive = None;
    }

    pub(crate) fn counted(&self, counter: Counter) -> usize {
        self.counters[counter as usize]
    }

    pub(crate) fn word(&self, offset: usize) -> u64 {
        u64::from_ne_bytes(*self.memory[offset..].first_chunk().unwrap())
    }

    fn window_key(&self) -> Option<u32> {
        self.window
            .map(|bind| bind.window & !0xff | u32::from(bind.variant))
    }

    fn resolve(&mut self, span: Sge, access_type: AccessType) -> Result<Range<usize>, Fault> {
        assert_ne!(span.len, 0, "the key of an empty range was looked at");
        let allowed = match (span.key, access_type) {
            (KEY, _) => self.registered.clone(),
            (READ_ONLY_KEY, AccessType::LocalRead | AccessType::RemoteRead) => 0..self.memory.len(),
            (key, _) if self.window_key() == Some(key) => {
                let Bind { addr, len, .. } = self.window.unwrap();
                (addr - BASE) as usize..(addr - BASE + len) as usize
            }
            _ => return Err(Fault::Denied),
        };
        let start = span.addr.wrapping_sub(BASE) as usize;
        let end = start.saturating_add(span.len as usize);
        if start < allowed.start || end > allowed.end {
            return Err(Fault::Denied);
        }
        if self.rng.percent(self.absent) {
            self.faulted = true;
            return Err(Fault::NotResident);
        }
        if !matches!(access_type, AccessType::LocalRead | AccessType::LocalWrite) {
            self.srq_accesses.extend(self.srq.map(|srq| (srq, start)));
        }
        Ok(start..end)
    }
}

fn copy_list(from: &[Sge], to: &mut [Sge]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
}

impl Host for Machine {
    fn fetch_send(&mut self, sges: &mut [Sge]) -> Option<SendRequest> {
        let (request, list) = self.sends.pop_front()?;
        copy_list(&list, sges);
        self.fetched.push_back(request.id);
        assert!(self.fetched.len() <= 128);
        Some(request)
    }

    fn retire_send(&mut self, completion: Option<&Completion>) {
        let id = self
            .fetched
            .pop_front()
            .expect("retired more than was fetched");
        assert!(completion.is_none_or(|completion| completion.id == id));
        self.retired += 1;
        self.sent.extend(completion);
    }

    fn fetch_recv(&mut self, sges: &mut [Sge]) -> Option<RecvRequest> {
        let (request, list) = self.receives.pop_front()?;
        copy_list(&list, sges);
        assert_eq!(self.fetched_receive.replace(request.id), None);
        Some(request)
    }

    fn retire_recv(&mut self, completion: &Completion) {
        assert_eq!(self.fetched_receive.take(), Some(completion.id));
        self.received.push(*completion);
    }

    fn shares_receives(&self) -> bool {
        self.shares_receives
    }

    fn select_srq(&mut self, number: u32) -> bool {
        self.srq = SRQS.contains(&number).then_some(number);
        self.srq.is_some()
    }

    fn check(&mut self, span: Sge, access_type: AccessType) -> Result<(), Fault> {
        self.resolve(span, access_type).map(drop)
    }

    fn write(
        &mut self,
        key: u32,
        addr: u64,
        access_type: AccessType,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        assert!(matches!(
            access_type,
            AccessType::LocalWrite | AccessType::Receive | AccessType::RemoteWrite
        ));
        let range = self.resolve(
            Sge {
                addr,
                len: bytes.len() as u32,
                key,
            },
            access_type,
        )?;
        self.memory[range].copy_from_slice(bytes);
        Ok(())
    }

    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Fault> {
        assert_eq!(at.addr % 8, 0);
        let range = self.resolve(
            Sge {
                addr: at.addr,
                len: 8,
                key: at.key,
            },
            AccessType::RemoteAtomic,
        )?;
        let old = self.word(range.start);
        let new = match op {
            Atomic::CompareSwap { compare, swap } if compare == old => swap,
            Atomic::CompareSwap { .. } => old,
            Atomic::FetchAdd(add) => old.wrapping_add(add),
            Atomic::Write(new) => new,
        };
        self.memory[range].copy_from_slice(&new.to_ne_bytes());
        Ok(old)
    }

    fn flush(&mut self, at: Remote, len: Option<u32>, placement: u8) -> Result<(), Fault> {
        if at.key != KEY || placement != Feth::GLOBAL {
            return Err(Fault::Denied);
        }
        match len {
            None | Some(0) => Ok(()),
            Some(len) => self.check(
                Sge {
                    addr: at.addr,
                    len,
                    key: at.key,
                },
                AccessType::RemoteWrite,
            ),
        }
    }

    fn bind(&mut self, bind: &Bind) -> Result<(), Fault> {
        (bind.region == KEY && self.window.is_none())
            .then(|| self.window = Some(*bind))
            .ok_or(Fault::Denied)
    }

    fn register(&mut self, register: &Register) -> Result<(), Fault> {
        (!self.fast_keys.contains(&register.key))
            .then(|| self.fast_keys.push(register.key))
            .ok_or(Fault::Denied)
    }

    fn invalidate(&mut self, key: u32, _: Origin) -> Result<(), Fault> {
        (self.window_key() == Some(key))
            .then(|| self.window = None)
            .ok_or(Fault::Denied)
    }

    fn send(&mut self, packet: Outgoing<'_>) -> Result<(), SendError> {
        if self.outbox.len() >= self.budget {
            return Err(SendError::Busy);
        }
        let len = packet.payload.len();
        let mut bytes = packet.headers.to_vec();
        match packet.payload {
            Payload::None => {}
            Payload::Inline { slot, offset, len } => {
                assert!(
                    self.fetched.contains(&slot.into()),
                    "the slot has been freed"
                );
                bytes.extend(&self.inline[slot as usize][offset as usize..][..len as usize]);
            }
            Payload::Memory { spans, access_type } => {
                for span in spans {
                    let range = self.resolve(span, access_type)?;
                    bytes.extend(&self.memory[range]);
                }
            }
        }
        bytes.resize(bytes.len() + usize::from(pad_len(len)), 0);
        bytes.extend(packet.ack.iter().flat_map(|psn| psn.get().to_be_bytes()));
        let parsed = Packet::parse_agreed(&bytes, true).unwrap();
        assert_eq!((parsed.payload_len(), parsed.ack), (len, packet.ack));
        // What `Mtu::for_link` leaves room for, and an XRCETH.
        let headers = 32 + 4 * usize::from(parsed.srq().is_some());
        assert!(bytes.len() <= headers + len.next_power_of_two().max(256) as usize);
        self.outbox.push(bytes);
        Ok(())
    }

    fn send_train(&mut self, train: &OutgoingTrain<'_>) -> Result<u32, SendError> {
        let slicer = Slicer::new(&train.layout, train.mtu, SLICE_LEN);
        let slicer = match (train.may_be_segment, slicer) {
            (Some(SegmentForm::Whole), _) => None,
            (Some(SegmentForm::Sliced), Some(slicer)) => Some(slicer),
            _ => return train.for_each_packet(|packet| self.send(packet)),
        };
        if self.outbox.len() >= self.budget {
            return Err(SendError::Busy);
        }
        let mut payload = Vec::new();
        for span in train.spans.clone() {
            let range = self.resolve(span, train.access_type)?;
            payload.extend(&self.memory[range]);
        }
        if let Some(slicer) = slicer {
            for index in 0..slicer.count() {
                let mut bytes = vec![0; slicer.packet_len(index)];
                let (offset, body) = slicer.frame(index, &mut bytes).unwrap();
                body.copy_from_slice(&payload[offset..][..body.len()]);
                self.outbox.push(bytes);
            }
            self.slices_sent += slicer.count();
            return Ok(train.layout.packets(train.mtu).unwrap());
        }
        self.outbox
            .push([&[SEGMENT][..], &train.layout.segment_head(None), &payload].concat());
        self.segments_sent += 1;
        Ok(train.layout.packets(train.mtu).unwrap())
    }

    fn raise(&mut self, event: Event) {
        self.events.push(event);
    }

    fn count(&mut self, counter: Counter) {
        self.counters[counter as usize] += 1;
    }
}
