// SPDX-License-Identifier: GPL-2.0

//! Which exchange a message is for, and what to answer if it is for none.

use rrdma_wire::mad::cm::{Drep, Message, Reason, Rej, SidrRep, SidrStatus, Subject};
use rrdma_wire::Qpn;

use super::Exchange;

/// What an exchange is found by, among those between one local address and one peer.
///
/// Keeping peers apart is up to the host. It stops one from touching the connections of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// Our communication ID, or our request ID.
    Local(u32),
    /// The communication ID of the peer's REQ.
    Request(u32),
    /// The request ID of the peer's SIDR_REQ.
    SidrRequest(u32),
    /// The peer's QP.
    RemoteQp(u32),
}

impl Key {
    /// Programs that connect their QPs by other means all give the number 0.
    pub(super) fn of_qp(qpn: Qpn) -> Option<Self> {
        (qpn.get() != 0).then_some(Self::RemoteQp(qpn.get()))
    }
}

/// What to do with a message. `H` is how the host names an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<H> {
    /// Give it to this exchange.
    To(H),
    /// It is a new request. Start an exchange, send a [`refusal`], or let the peer ask again.
    New,
    /// It offers a QP that is in a connection, which the peer must have forgotten
    /// (IBTA 12.9.8.3.1).
    Stale {
        /// That connection: [disconnect](super::Connection::disconnect) it.
        old: H,
        /// The connection that the offer is for: [tell it](super::Connection::found_stale).
        /// If there is none, send a [`refusal`] with [`Reason::STALE`].
        new: Option<H>,
    },
    /// It is for no exchange (IBTA 12.7.2). Send a [`refusal`] with [`Reason::INVALID_COMM_ID`].
    Stray,
}

/// Decides about a message. `find` looks among the exchanges with its sender.
pub fn route<'a, H>(
    message: &Message,
    find: impl Fn(Key) -> Option<(H, &'a Exchange)>,
) -> Route<H> {
    let key = match message {
        Message::Req(req) => Key::Request(req.local_id),
        // A requester that gives up has not learnt our ID.
        Message::Rej(rej) if rej.remote_id == 0 => Key::Request(rej.local_id),
        Message::Rej(rej) => Key::Local(rej.remote_id),
        Message::Mra(mra) => Key::Local(mra.remote_id),
        Message::Rep(rep) => Key::Local(rep.remote_id),
        Message::Rtu(rtu) => Key::Local(rtu.remote_id),
        Message::Dreq(dreq) => Key::Local(dreq.remote_id),
        Message::Drep(drep) => Key::Local(drep.remote_id),
        Message::SidrReq(req) => Key::SidrRequest(req.request_id),
        Message::SidrRep(rep) => Key::Local(rep.request_id),
    };
    let user_of = |qpn| Some(find(Key::of_qp(qpn)?)?.0);
    match (message, find(key)) {
        // Only the first REP counts: by the time of a duplicate, its QP may rightly be in use.
        (Message::Rep(rep), Some((new, Exchange::Connection(connection))))
            if connection.awaits_reply() =>
        {
            match user_of(rep.sender_qp()) {
                Some(old) => Route::Stale {
                    old,
                    new: Some(new),
                },
                None => Route::To(new),
            }
        }
        (_, Some((exchange, _))) => Route::To(exchange),
        (Message::Req(req), None) => {
            user_of(req.qpn).map_or(Route::New, |old| Route::Stale { old, new: None })
        }
        (Message::SidrReq(_), None) => Route::New,
        (_, None) => Route::Stray,
    }
}

/// The answer to a message that gets no exchange, if its sender waits for one.
pub fn refusal(message: &Message, reason: Reason) -> Option<Message> {
    let reject = |subject, local_id, remote_id| {
        Message::Rej(Rej {
            local_id,
            remote_id,
            subject,
            reason,
            ..Default::default()
        })
    };
    Some(match message {
        Message::Req(req) => reject(Subject::REQ, 0, req.local_id),
        Message::Rep(rep) => reject(Subject::REP, rep.remote_id, rep.local_id),
        // Most likely our first DREP was lost, and time-wait is over.
        Message::Dreq(dreq) => Message::Drep(Drep {
            local_id: dreq.remote_id,
            remote_id: dreq.local_id,
        }),
        Message::SidrReq(req) => Message::SidrRep(SidrRep {
            request_id: req.request_id,
            status: SidrStatus::UNSUPPORTED,
            service: req.service,
            ..Default::default()
        }),
        _ => return None,
    })
}
