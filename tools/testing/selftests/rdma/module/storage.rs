// SPDX-License-Identifier: GPL-2.0

//! What storage needs of the verbs, between two QPs on `rb`, which is at 192.0.2.2.

use crate::mad::{device, sleep, soon};
use core::net::Ipv4Addr;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full, Release},
        Arc,
    },
};
use rrdma_core::verbs::*;
use rrdma_wire::{Gid, Mtu, Psn, Qpn};

const SIZE: usize = 16384;
/// Out of order, and across pages.
const PIECES: [(u64, u32); 3] = [(9000, 3000), (1, 7), (4090, 1500)];
const LEN: u32 = 4507;

struct Ignore;

impl<E> Listener<E> for Ignore {
    fn notify(&self, _: E) {}
}

/// What a CQ's handler has had.
struct Tally {
    count: Atomic<u32>,
    /// Those of the last completion.
    status: Atomic<u32>,
    invalidated: Atomic<u32>,
    pause_ms: i64,
}

impl CompletionHandler for Tally {
    fn complete(&self, polled: &WorkCompletion) {
        if self.pause_ms != 0 {
            sleep(self.pause_ms);
        }
        self.status.store(polled.completion.status.code(), Release);
        self.invalidated
            .store(polled.completion.invalidated.unwrap_or(0), Release);
        self.count.fetch_add(1, Full);
    }
}

struct End {
    qp: Qp,
    cq: PolledCq,
    tally: Arc<Tally>,
    region: FastMr,
    memory: Mr,
    srq: Srq,
}

impl End {
    fn new(context: PollContext, pause_ms: i64, shares: bool) -> Result<KBox<Self>> {
        let consumer = Consumer::new(device(c"rb")?, c"rrdma_selftest");
        let (pd, ignore) = (consumer.create_pd()?, Arc::new(Ignore, GFP_KERNEL)?);
        let [count, status, invalidated] = [0; 3].map(Atomic::new);
        let tally = Arc::new(
            Tally {
                count,
                status,
                invalidated,
                pause_ms,
            },
            GFP_KERNEL,
        )?;
        let cq = consumer.create_polled_cq(1024, context, tally.clone())?;
        let srq = consumer.create_srq(&pd, 4, 1, ignore.clone())?;
        let capacity = QpCapacity {
            sends: 7,
            receives: 600,
            send_sges: 2,
            receive_sges: 1,
            inline_bytes: 0,
        };
        let spec = QpSpec {
            kind: QpType::Rc,
            pd: &pd,
            send_cq: cq.cq(),
            recv_cq: cq.cq(),
            capacity,
        };
        let options = QpOptions {
            srq: shares.then_some(&srq),
            signal_all: false,
        };
        let end = Self {
            qp: consumer.create_qp_with(spec, options, ignore)?,
            region: consumer.create_fast_mr(&pd, 3)?,
            memory: consumer.create_mr(&pd, SIZE, AccessFlag::LocalWrite.into())?,
            cq,
            tally,
            srq,
        };
        Ok(KBox::new(end, GFP_KERNEL)?)
    }

    fn connect(&self, peer: Qpn) -> Result {
        let gid = Gid::from_ip(Ipv4Addr::new(192, 0, 2, 2).into());
        let source_index = self
            .qp
            .device()
            .port(1)?
            .find_gid(&gid)
            .ok_or(EADDRNOTAVAIL)?;
        let address = AddressRequest {
            port: 1,
            is_global: true,
            destination: gid,
            source_index,
            ..Default::default()
        };
        let to = |state| QpChange {
            state: Some(state),
            ..QpChange::default()
        };
        let (access, psn) = (
            AccessFlag::RemoteRead | AccessFlag::RemoteWrite,
            Some(Psn::new(0)),
        );
        let steps = [
            QpChange {
                port: Some(1),
                pkey_index: Some(0),
                access: Some(access),
                ..to(QpState::Init)
            },
            QpChange {
                address: Some(address),
                mtu: Mtu::from_code(3),
                peer: Some(peer),
                receive_psn: psn,
                incoming_reads: Some(4),
                min_rnr_timer: Some(1),
                ..to(QpState::ReadyToReceive)
            },
            QpChange {
                send_psn: psn,
                outgoing_reads: Some(4),
                timeout: Some(18),
                retry_count: Some(7),
                rnr_retry: Some(7),
                ..to(QpState::ReadyToSend)
            },
        ];
        steps.iter().try_for_each(|step| self.qp.modify(step))
    }

    /// Does what makes one completion, and checks that one's status.
    fn expect(&self, status: Status, cause: impl FnOnce() -> Result) -> Result {
        let before = self.tally.count.load(Acquire);
        cause()?;
        check!(soon(|| self.tally.count.load(Acquire) != before));
        check!(self.tally.count.load(Acquire) == before.wrapping_add(1));
        check!(self.tally.status.load(Acquire) == status.code());
        Ok(())
    }

    fn run(&self, operation: Operation, sges: &[Sge], status: Status) -> Result {
        self.expect(status, || {
            self.qp.post_send(&SendWork::new(0, operation, sges))
        })
    }

    fn register(&self, turn: u8, remote: AccessFlag, status: Status) -> Result<Remote> {
        let (key, iova, access) = (
            self.region.key(turn),
            0x5000,
            (AccessFlag::LocalWrite | remote).into(),
        );
        self.run(
            Operation::Register(Register { key, iova, access }),
            &[],
            status,
        )?;
        Ok(Remote { addr: iova, key })
    }

    fn lend(&self, turn: u8, remote: AccessFlag) -> Result<Remote> {
        let mapped = self.region.map(
            self.memory.key(),
            Iterator::chain(PIECES.into_iter(), [(0, 1)]),
        );
        check!((mapped.elements, mapped.len) == (3, LEN.into()));
        self.register(turn, remote, Status::Success)
    }

    fn write(&self, to: Remote, len: u32, status: Status) -> Result {
        self.run(
            Operation::Write { to, imm: None },
            &[self.memory.sge(0, len)],
            status,
        )
    }

    fn bytes(&self, pieces: &[(u64, u32)]) -> Result<KVec<u8>> {
        let mut all = KVec::new();
        for &(offset, len) in pieces {
            let mut piece = KVec::from_elem(0, len as usize, GFP_KERNEL)?;
            self.memory.read(offset as usize, &mut piece)?;
            all.extend_from_slice(&piece, GFP_KERNEL)?;
        }
        Ok(all)
    }
}

/// The owner of a fast region, which has an SRQ, and its peer, whose memory has a pattern.
fn pair() -> Result<(KBox<End>, KBox<End>)> {
    let (owner, peer) = (
        End::new(PollContext::Softirq, 0, true)?,
        End::new(PollContext::Thread, 0, false)?,
    );
    owner.connect(peer.qp.number())?;
    peer.connect(owner.qp.number())?;
    (0..SIZE).try_for_each(|at| peer.memory.write(at, &[(at % 251) as u8 | 1]))?;
    Ok((owner, peer))
}

pub(crate) fn scatter_and_gather() -> Result {
    let (owner, peer) = pair()?;
    let remote = owner.lend(1, AccessFlag::RemoteWrite)?;
    let pieces = [(5000, 1), (100, 2000), (0, 6), (7000, 2400), (3000, 100)];
    let local = pieces.map(|(offset, len)| peer.memory.sge(offset as usize, len));
    let transfer = Transfer {
        is_read: false,
        local: &local,
        remote,
    };
    check!(transfer.parts(&peer.qp).len() == 3);
    peer.expect(Status::Success, || {
        transfer.post(&peer.qp, 0).map_err(|stop| stop.error)
    })?;
    let written = peer.bytes(&pieces)?;
    check!(owner.bytes(&PIECES)? == written);
    check!(
        owner
            .bytes(&[(0, SIZE as u32)])?
            .iter()
            .filter(|&&byte| byte != 0)
            .count()
            == LEN as usize
    );

    owner.srq.post_receive(0, &[])?;
    owner.expect(Status::Success, || {
        peer.run(
            Operation::SendInvalidate { key: remote.key },
            &[],
            Status::Success,
        )
    })?;
    check!(owner.tally.invalidated.load(Acquire) == remote.key);

    let from = owner.lend(2, AccessFlag::RemoteRead)?;
    peer.run(
        Operation::Read { from },
        &[peer.memory.sge(10000, LEN)],
        Status::Success,
    )?;
    check!(peer.bytes(&[(10000, LEN)])? == written);
    Ok(())
}

/// Each of these leaves a key, a range or a right that must not let a WRITE in.
pub(crate) fn refuse_what_was_not_lent() -> Result {
    type Spoil = fn(&End, &End, Remote) -> Result<Remote>;
    fn invalidate(owner: &End, remote: Remote) -> Result {
        owner.run(
            Operation::Invalidate { key: remote.key },
            &[],
            Status::Success,
        )
    }
    let ways: [Spoil; 8] = [
        |owner, _, lent| invalidate(owner, lent).map(|()| lent),
        |owner, peer, lent| {
            owner.srq.post_receive(0, &[])?;
            peer.run(
                Operation::SendInvalidate { key: lent.key },
                &[],
                Status::Success,
            )
            .map(|()| lent)
        },
        |owner, _, lent| {
            invalidate(owner, lent)
                .and(owner.lend(2, AccessFlag::RemoteWrite))
                .map(|_| lent)
        },
        |owner, _, lent| invalidate(owner, lent).and(owner.lend(2, AccessFlag::RemoteRead)),
        |owner, _, lent| {
            owner.region.map(owner.memory.key(), [(0, LEN)]);
            Ok(lent)
        },
        |_, _, lent| {
            Ok(Remote {
                addr: lent.addr.wrapping_add(1),
                ..lent
            })
        },
        |_, _, lent| {
            Ok(Remote {
                addr: lent.addr.wrapping_sub(1),
                ..lent
            })
        },
        |owner, _, lent| {
            invalidate(owner, lent)?;
            owner
                .region
                .map(owner.memory.key(), [((SIZE - 1) as u64, LEN)]);
            owner.register(2, AccessFlag::RemoteWrite, Status::Success)
        },
    ];
    for spoil in ways {
        let (owner, peer) = pair()?;
        let remote = spoil(&owner, &peer, owner.lend(1, AccessFlag::RemoteWrite)?)?;
        peer.write(remote, LEN, Status::RemoteAccess)?;
        check!(owner
            .bytes(&[(0, SIZE as u32)])?
            .iter()
            .all(|&byte| byte == 0));
    }
    let (owner, _peer) = pair()?;
    owner.lend(1, AccessFlag::RemoteWrite)?;
    owner
        .register(2, AccessFlag::RemoteWrite, Status::WindowBind)
        .map(drop)
}

/// The peer has no receive, so nothing completes before the drain.
pub(crate) fn post_a_chain_and_drain() -> Result {
    const RECEIVES: u32 = 600;
    for (context, pause_ms) in [
        (PollContext::Softirq, 0),
        (PollContext::Thread, 1),
        (PollContext::Direct, 0),
    ] {
        let (end, peer) = (
            End::new(context, pause_ms, false)?,
            End::new(PollContext::Direct, 0, false)?,
        );
        end.connect(peer.qp.number())?;
        peer.connect(end.qp.number())?;
        let mut send = SendWork::new(0, Operation::Send { imm: None }, &[]);
        send.signaled = false;
        let stop = end
            .qp
            .post_sends([Ok(send), Ok(send), Err(EDOM), Ok(send)])
            .err()
            .ok_or(EINVAL)?;
        check!((stop.index, stop.error) == (2, EDOM));
        let stop = end.qp.post_sends([Ok(send); 9]).err().ok_or(EINVAL)?;
        check!((stop.index, stop.error) == (5, ENOSPC));
        (0..RECEIVES).try_for_each(|id| end.qp.post_receive(id.into(), &[]))?;
        end.qp.drain_to([&end.cq])?;
        check!(end.tally.count.load(Acquire) == RECEIVES + 7);
        check!(end.tally.status.load(Acquire) == Status::Flushed.code());
    }
    Ok(())
}
