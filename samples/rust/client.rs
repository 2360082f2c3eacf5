// SPDX-License-Identifier: GPL-2.0

//! A client: it is told of each RoCE device, whether that came before this module or comes later.
//!
//! It keeps a datagram QP with some receives on each. When the device or the module goes, it sends
//! itself a last datagram and drains the QP, as a storage client would finish its I/O.

use kernel::{prelude::*, sync::Arc};
use rrdma_core::{
    device::{Device, Event, PortEvent},
    registry::{Client, ClientRegistration},
    verbs::{
        AccessFlag, AddressRequest, Completed, Consumer, Cq, Destination, Listener, Mr, Operation,
        Pd, Qp, QpCapacity, QpChange, QpSpec, QpState, QpType, SendWork, Status,
    },
};
use rrdma_wire::{Grh, Psn};

module! {
    type: Sample,
    name: "rrdma_sample_client",
    authors: ["The rrdma developers"],
    description: "A client on the public API of rrdma",
    license: "GPL",
}

const PORT: u8 = 1;
const QKEY: u32 = 0x1111;
const RECEIVES: u32 = 4;
const FAREWELL: &[u8; 8] = b"goodbye!";
/// The send buffer comes first in the region, and then the one that all receives share.
const RECEIVE_AT: usize = FAREWELL.len();
const RECEIVE_LEN: usize = Grh::LEN + FAREWELL.len();

/// Completions are taken when the QP is drained, so no event is of use.
struct Ignore;

impl<E> Listener<E> for Ignore {
    fn notify(&self, _: E) {}
}

/// What it has on one device. Each object comes before those that it uses.
struct Objects {
    qp: Qp,
    _cq: Cq,
    memory: Mr,
    pd: Pd,
    consumer: Consumer,
}

impl Objects {
    fn new(device: &Arc<Device>) -> Result<Self> {
        let consumer = Consumer::new(device.clone(), c"rrdma_sample_client");
        let (pd, ignore) = (consumer.create_pd()?, Arc::new(Ignore, GFP_KERNEL)?);
        // Draining adds one request to each queue.
        let (sends, receives) = (2, RECEIVES + 1);
        let cq = consumer.create_cq(2 + RECEIVES + 1, ignore.clone())?;
        let capacity = QpCapacity {
            sends,
            receives,
            send_sges: 1,
            receive_sges: 1,
            inline_bytes: 0,
        };
        let spec = QpSpec {
            kind: QpType::Ud,
            pd: &pd,
            send_cq: &cq,
            recv_cq: &cq,
            capacity,
        };
        let qp = consumer.create_qp(spec, ignore)?;
        let memory =
            consumer.create_mr(&pd, RECEIVE_AT + RECEIVE_LEN, AccessFlag::LocalWrite.into())?;

        let to = |state| QpChange {
            state: Some(state),
            ..QpChange::default()
        };
        qp.modify(&QpChange {
            port: Some(PORT),
            pkey_index: Some(0),
            qkey: Some(QKEY),
            ..to(QpState::Init)
        })?;
        qp.modify(&to(QpState::ReadyToReceive))?;
        qp.modify(&QpChange {
            send_psn: Some(Psn::default()),
            ..to(QpState::ReadyToSend)
        })?;
        for _ in 0..RECEIVES {
            qp.post_receive(0, &[memory.sge(RECEIVE_AT, RECEIVE_LEN as u32)])?;
        }
        Ok(Self {
            qp,
            _cq: cq,
            memory,
            pd,
            consumer,
        })
    }

    /// Returns how many requests succeeded, and how many were flushed.
    fn finish(&self) -> Result<(u32, u32)> {
        let address = AddressRequest {
            port: PORT,
            is_global: true,
            // The first IPv4 address.
            source_index: 1,
            destination: self.consumer.device().port(PORT)?.gid(1)?.gid,
            ..AddressRequest::default()
        };
        let ah = self.consumer.create_ah(&self.pd, address)?;
        let to = Destination {
            address: ah.number(),
            qp: self.qp.number(),
            qkey: QKEY,
        };
        self.memory.write(0, FAREWELL)?;
        let sges = [self.memory.sge(0, FAREWELL.len() as u32)];
        self.qp.post_send(&SendWork::new(
            0,
            Operation::Datagram { to, imm: None },
            &sges,
        ))?;

        let (mut succeeded, mut flushed, mut received) = (0u32, 0u32, [0; FAREWELL.len()]);
        self.qp
            .drain(|polled| match polled.completion.status.status() {
                Status::Success => succeeded = succeeded.saturating_add(1),
                Status::Flushed if polled.completion.kind == Completed::Recv => {
                    flushed = flushed.saturating_add(1)
                }
                _ => {}
            })?;
        self.memory.read(RECEIVE_AT + Grh::LEN, &mut received)?;
        (received == *FAREWELL)
            .then_some((succeeded, flushed))
            .ok_or(EILSEQ)
    }
}

struct SampleClient;

impl Client for SampleClient {
    type Data = Objects;

    fn add(&self, device: &Arc<Device>) -> Result<Option<Objects>> {
        if !device.port(PORT)?.is_roce() {
            return Ok(None);
        }
        let objects = Objects::new(device)?;
        pr_info!("{}: added\n", device.name().as_str());
        Ok(Some(objects))
    }

    fn remove(&self, device: &Device, objects: Objects) {
        let name = device.name();
        let name = name.as_str();
        match objects.finish() {
            Ok((done, flushed)) => {
                pr_info!("{name}: removed: {done} completed, {flushed} flushed\n")
            }
            Err(error) => pr_info!("{name}: removed: {error:?}\n"),
        }
    }

    fn event(&self, objects: &Objects, event: Event) {
        let what = match event {
            Event::Port(_, PortEvent::Active) => "up",
            Event::Port(_, PortEvent::Down) => "down",
            Event::Renamed => "renamed",
            _ => return,
        };
        pr_info!("{}: {what}\n", objects.consumer.device().name().as_str());
    }
}

struct Sample {
    _client: ClientRegistration<SampleClient>,
}

impl kernel::Module for Sample {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let _client = ClientRegistration::new(Arc::new(SampleClient, GFP_KERNEL)?)?;
        Ok(Self { _client })
    }
}
