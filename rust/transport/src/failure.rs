// SPDX-License-Identifier: GPL-2.0

//! Giving failures their reasons, and telling the host of them. All of this is cold.

use rrdma_reasons::{Group, Op, Request};
use rrdma_wire::Packet;

use crate::{Counter, Host, Operation, Outcome, SendRequest, Status, Why};

/// Explains a failure whose values are known only where it is found.
#[cold]
pub(crate) fn explained(host: &mut impl Host, status: Status, why: Why) -> Outcome {
    host.explain(why);
    status.because(why.reason())
}

/// Explains why an L_Key has just denied an access.
#[cold]
pub(crate) fn denied(host: &mut impl Host) -> Outcome {
    Status::LocalProtection.because(host.explain_denial())
}

/// Counts and explains a packet that is dropped.
#[cold]
pub(crate) fn dropped(host: &mut impl Host, counter: Counter, why: Why) {
    host.count(counter);
    host.explain(why);
}

/// Likewise for one that is not of the QP's service (IBTA 9.6.1.1).
#[cold]
pub(crate) fn wrong_service(host: &mut impl Host, packet: &Packet<'_>) {
    let opcode = packet.bth.opcode.code();
    dropped(
        host,
        Counter::InvalidRequest,
        Why::WrongTransport { opcode },
    );
}

/// Explains a send as it completes in error, unless that was done when the error was found.
#[cold]
#[inline(never)]
pub(crate) fn of_request(host: &mut impl Host, request: &SendRequest, len: u32, outcome: Outcome) {
    let is_news = outcome != Outcome::FLUSHED;
    let Some(reason) = (outcome.reason()).filter(|it| is_news && it.group() == Group::Request)
    else {
        return;
    };
    let (op, remote) = match request.operation {
        Operation::Send { .. } | Operation::SendInvalidate { .. } | Operation::Datagram { .. } => {
            (Op::Send, None)
        }
        Operation::Write { to, .. } | Operation::AtomicWrite { to } => (Op::Write, Some(to)),
        Operation::Read { from } => (Op::Read, Some(from)),
        Operation::CompareSwap { at, .. } | Operation::FetchAdd { at, .. } => {
            (Op::Atomic, Some(at))
        }
        Operation::Flush { at, .. } => (Op::Flush, Some(at)),
        Operation::Bind(_) => (Op::Bind, None),
        Operation::Register(_) => (Op::Register, None),
        Operation::Invalidate { .. } => (Op::Invalidate, None),
        Operation::Negotiate(_) | Operation::Invalid(_) => (Op::Unknown, None),
    };
    let request = Request {
        op,
        len,
        id: request.id.into(),
        remote: remote.map(|at| (at.addr.into(), at.key.into())),
    };
    host.explain(Why::OfRequest(reason, request));
}
