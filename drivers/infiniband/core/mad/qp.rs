// SPDX-License-Identifier: GPL-2.0

//! A management queue pair: its buffers, and restarting it after an error.

use super::{Address, GSI_QKEY};
use crate::{
    device::{Device, Port},
    verbs::{
        self, AccessFlag, AddressRequest, Ah, Completed, Consumer, Cq, CqEvent, Destination,
        Listener, Mr, Notify, Operation, Pd, Qp, QpCapacity, QpChange, QpEvent, QpSpec, QpState,
        QpType, SendWork, Status, WorkCompletion,
    },
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::fifo::Fifo;
use rrdma_mgmt::WrId;
use rrdma_wire::{
    mad::{Mad, MAD_LEN},
    Grh, Psn,
};

/// How many sends can be posted. Each has a buffer, and so has each receive.
pub(super) const SENDS: usize = 127;
const RECEIVES: usize = 511;

/// More than a header and a MAD, so that snoopers also see one that is somewhat too long.
const BUFFER_LEN: usize = 384;

/// How often a send is posted again. If the QP keeps failing, it ends as flushed.
const MAX_REPOSTS: u8 = 8;

/// Room for what one receive holds, after its header.
pub(super) type Inbound = [u8; BUFFER_LEN - Grh::LEN];

/// A MAD on its way out.
pub(super) struct Outbound {
    pub(super) mad: Mad,
    pub(super) to: Address,
    /// The engine's, unless this is one of the port's own answers.
    pub(super) wr_id: Option<WrId>,
    pub(super) is_retransmission: bool,
}

struct Posted {
    outbound: Outbound,
    ah: Arc<Ah>,
    reposts: u8,
}

/// A MAD that has crossed the queue pair.
#[expect(clippy::large_enum_variant)]
pub(super) enum MadCompletion {
    /// With its final status.
    Sent(Outbound, Status),
    /// With its length, and its sender.
    Received(usize, Address),
}

/// Each object comes before those that it uses.
pub(super) struct MadQp {
    /// In the order in which they will complete.
    in_flight: Fifo<Posted>,
    /// Those that a failure of the queue pair has flushed, in the same order.
    flushed: Fifo<Posted>,
    /// That of the last send by LID alone. All directed routes have the same one.
    last_ah: Option<(AddressRequest, Arc<Ah>)>,
    qp: Qp,
    cq: Cq,
    buffers: Mr,
    pd: Pd,
    consumer: Consumer,
    port: Arc<Port>,
    next_buffer: usize,
    posted_receives: usize,
    /// Whether a completion has shown that the queue pair has failed.
    is_broken: bool,
}

impl MadQp {
    pub(super) fn new<L>(
        device: &Arc<Device>,
        port: &Arc<Port>,
        kind: QpType,
        listener: Arc<L>,
    ) -> Result<KBox<Self>>
    where
        L: Listener<CqEvent> + Listener<QpEvent> + 'static,
    {
        let consumer = Consumer::new(device.clone(), c"rrdma_core");
        let pd = consumer.create_pd()?;
        let cq = consumer.create_cq((SENDS + RECEIVES) as u32, listener.clone())?;
        let spec = QpSpec {
            kind,
            pd: &pd,
            send_cq: &cq,
            recv_cq: &cq,
            capacity: QpCapacity {
                sends: SENDS as u32,
                receives: RECEIVES as u32,
                send_sges: 1,
                receive_sges: 1,
                inline_bytes: 0,
            },
        };
        let qp = consumer.create_any_qp(spec, Default::default(), port.number(), listener)?;
        let mut this = KBox::new_uninit(GFP_KERNEL)?.write(Self {
            in_flight: Fifo::new(SENDS)?,
            flushed: Fifo::new(SENDS)?,
            last_ah: None,
            qp,
            buffers: consumer.create_mr(
                &pd,
                (SENDS + RECEIVES) * BUFFER_LEN,
                AccessFlag::LocalWrite.into(),
            )?,
            cq,
            pd,
            consumer,
            port: port.clone(),
            next_buffer: 0,
            posted_receives: 0,
            is_broken: false,
        });
        this.arm();
        this.start()?;
        Ok(this)
    }

    fn move_to(&self, state: QpState, with: QpChange) -> Result {
        self.qp.modify(&QpChange {
            state: Some(state),
            ..with
        })
    }

    /// Takes the queue pair from reset to ready, with all its receives posted.
    #[inline(never)]
    fn start(&mut self) -> Result {
        let partition = QpChange {
            port: Some(self.port.number()),
            pkey_index: Some(0),
            qkey: Some(self.qkey()),
            ..QpChange::default()
        };
        self.move_to(QpState::Init, partition)?;
        (SENDS..SENDS + RECEIVES).try_for_each(|buffer| self.post_receive(buffer))?;
        self.move_to(QpState::ReadyToReceive, QpChange::default())?;
        let send_psn = Some(Psn::default());
        self.move_to(
            QpState::ReadyToSend,
            QpChange {
                send_psn,
                ..QpChange::default()
            },
        )
    }

    fn qkey(&self) -> u32 {
        match self.qp.kind() {
            QpType::Smi => 0,
            _ => GSI_QKEY,
        }
    }

    fn post_receive(&mut self, buffer: usize) -> Result {
        let sge = self
            .buffers
            .sge(buffer.wrapping_mul(BUFFER_LEN), BUFFER_LEN as u32);
        self.qp.post_receive(buffer as u64, &[sge])?;
        self.posted_receives = self.posted_receives.saturating_add(1);
        Ok(())
    }

    /// How many more sends it takes. None may overtake those that were flushed.
    pub(super) fn room(&self) -> usize {
        if self.is_broken {
            0
        } else {
            self.in_flight.room()
        }
    }

    /// Posts a send, for which there must be [`MadQp::room`].
    pub(super) fn send(&mut self, outbound: Outbound) -> Result {
        let ah = self.ah(outbound.to.route)?;
        self.post(Posted {
            outbound,
            ah,
            reposts: 0,
        })
    }

    fn ah(&mut self, route: AddressRequest) -> Result<Arc<Ah>> {
        if let Some((_, ah)) = self.last_ah.as_ref().filter(|(last, _)| *last == route) {
            return Ok(ah.clone());
        }
        let (device, port) = (self.consumer.device(), self.port.number());
        let ah = verbs::Address::resolve(device, AddressRequest { port, ..route })
            .and_then(|address| Ah::unchecked(device, self.pd.use_ref(), address))
            .map_err(|refused| refused.errno)?;
        let ah = Arc::new(ah, GFP_KERNEL)?;
        // A GID can leave the port's table.
        self.last_ah = (!route.is_global).then(|| (route, ah.clone()));
        Ok(ah)
    }

    fn post(&mut self, posted: Posted) -> Result {
        let offset = self.next_buffer.wrapping_mul(BUFFER_LEN);
        self.buffers.write(offset, &posted.outbound.mad)?;
        let to = Destination {
            address: posted.ah.number(),
            qp: posted.outbound.to.qp,
            qkey: self.qkey(),
        };
        let sges = [self.buffers.sge(offset, MAD_LEN as u32)];
        self.qp.post_send(&SendWork::new(
            0,
            Operation::Datagram { to, imm: None },
            &sges,
        ))?;
        self.next_buffer = self.next_buffer.wrapping_add(1) % SENDS;
        self.in_flight.push(posted).map_err(|_| ENOSPC)
    }

    /// Asks for an event at the next completion.
    pub(super) fn arm(&self) {
        // It fails only once the device has gone.
        let _ = self.cq.arm(Notify::All);
    }

    /// Takes the next MAD that has crossed. A received one is copied to `inbound`.
    pub(super) fn poll(&mut self, inbound: &mut Inbound) -> Option<MadCompletion> {
        loop {
            let polled = self.cq.poll().ok()??;
            let completion = polled.completion;
            self.is_broken |= completion.status != Status::Success;
            let completed = match completion.kind {
                Completed::Recv => self.take_receive(&polled, inbound),
                _ => self.take_send(completion.status.status()),
            };
            if completed.is_some() {
                return completed;
            }
        }
    }

    fn take_send(&mut self, status: Status) -> Option<MadCompletion> {
        let mut posted = self.in_flight.pop()?;
        if status == Status::Flushed && posted.reposts < MAX_REPOSTS {
            posted.reposts = posted.reposts.saturating_add(1);
            posted = self.flushed.push(posted).err()?;
        }
        Some(MadCompletion::Sent(posted.outbound, status))
    }

    fn take_receive(
        &mut self,
        polled: &WorkCompletion,
        inbound: &mut Inbound,
    ) -> Option<MadCompletion> {
        let completion = &polled.completion;
        self.posted_receives = self.posted_receives.saturating_sub(1);
        // Only a success has a source.
        let (source, buffer) = (completion.source?, completion.id as usize);
        let (offset, len) = (
            buffer.wrapping_mul(BUFFER_LEN),
            (completion.len as usize).saturating_sub(Grh::LEN),
        );
        let mut grh = Grh([0; Grh::LEN]);
        self.buffers.read(offset, &mut grh.0).ok()?;
        self.buffers
            .read(offset.wrapping_add(Grh::LEN), inbound.get_mut(..len)?)
            .ok()?;
        self.post_receive(buffer).ok()?;
        Some(MadCompletion::Received(
            len,
            Address::of_sender(&self.port, &source, &grh, polled.interface),
        ))
    }

    /// Restarts a queue pair that has failed, once all that it flushes has been polled, and posts
    /// the flushed sends again. Returns whether it did.
    pub(super) fn recover(&mut self) -> Result<bool> {
        if !self.is_broken || !self.in_flight.is_empty() {
            return Ok(false);
        }
        match self.qp.state()? {
            QpState::Error if self.posted_receives > 0 => return Ok(false),
            QpState::Error => {
                self.move_to(QpState::Reset, QpChange::default())?;
                self.start()?;
            }
            _ => self.move_to(QpState::ReadyToSend, QpChange::default())?,
        }
        self.is_broken = false;
        while let Some(posted) = self.flushed.pop() {
            self.post(posted)?;
        }
        Ok(true)
    }
}
