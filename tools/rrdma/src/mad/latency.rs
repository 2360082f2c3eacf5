// SPDX-License-Identifier: GPL-2.0

//! The time from a request to its response.

use std::collections::HashMap;
use std::mem;

use rrdma_wire::mad::cm::{Message, Subject};
use rrdma_wire::mad::{Class, Header, Method, RmppHeader, RmppType};

use crate::abi::{self, Record};

/// A request is forgotten no sooner than when this many later ones are unanswered. At most twice
/// as many are held.
const REMEMBERED: usize = 16384;

/// What a response answers. The messages of one CM handshake share a TID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Method,
    Req,
    Rep,
    Dreq,
    SidrReq,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Requester {
    ThisPort,
    /// The far end of a directed route, which need not have a LID.
    Directed,
    Lid(u16),
    Gid([u8; 16]),
}

/// Each requester chooses its own TIDs.
#[derive(PartialEq, Eq, Hash)]
struct Transaction {
    requester: Requester,
    class: u8,
    tid: u64,
    question: Question,
}

/// The part that a MAD plays in its transaction. A REP both answers and asks.
#[derive(Default)]
struct Role {
    asks: Option<Question>,
    answers: Option<Question>,
    /// The real answer is still to come.
    is_interim: bool,
}

/// When each unanswered request was first seen.
#[derive(Default)]
pub struct Requests {
    recent: HashMap<Transaction, u64>,
    /// What `recent` held when it was last full.
    older: HashMap<Transaction, u64>,
}

impl Requests {
    /// Takes note of a MAD. If it answers a request, returns the nanoseconds since that.
    pub fn observe(&mut self, record: &Record) -> Option<u64> {
        // A send that failed has reached nobody.
        (record.status == 0).then_some(())?;
        let header = Header::parse(record.mad()).ok()?;
        let role = Role::of(record.mad(), &header)?;
        let is_sent = record.direction == abi::SNOOP_SEND;
        let transaction = |question, is_ours| Transaction {
            requester: match is_ours {
                true => Requester::ThisPort,
                false => peer(record, &header, is_sent),
            },
            class: header.class.0,
            tid: header.tid,
            question,
        };

        if let Some(question) = role.asks {
            self.remember(transaction(question, is_sent), record.time_ns);
        }
        let answered = transaction(role.answers?, !is_sent);
        let asked = [&mut self.recent, &mut self.older]
            .into_iter()
            .find_map(|requests| match role.is_interim {
                true => requests.get(&answered).copied(),
                false => requests.remove(&answered),
            });
        // The wall clock can be set back.
        record.time_ns.checked_sub(asked?)
    }

    /// A request that is repeated keeps its first time, since its sender has waited from then.
    fn remember(&mut self, transaction: Transaction, time_ns: u64) {
        if self.older.contains_key(&transaction) {
            return;
        }
        self.recent.entry(transaction).or_insert(time_ns);
        if self.recent.len() == REMEMBERED {
            self.older = mem::take(&mut self.recent);
        }
    }
}

/// A response may lack the GRH of its request, so the GID counts only where there are no LIDs.
fn peer(record: &Record, header: &Header, is_sent: bool) -> Requester {
    let (lid, gid) = match is_sent {
        true => (record.destination_lid, record.destination_gid),
        false => (record.source_lid, record.source_gid),
    };
    match (header.class, lid) {
        (Class::SUBNET_DIRECTED, _) => Requester::Directed,
        (_, 0) => Requester::Gid(gid),
        _ => Requester::Lid(lid),
    }
}

impl Role {
    fn of(mad: &[u8], header: &Header) -> Option<Self> {
        // The first segment stands for a transfer. An ACK flips the response bit, but is neither.
        let is_first = |rmpp: RmppHeader| rmpp.kind == RmppType::DATA && rmpp.first;
        RmppHeader::if_active(mad)
            .is_none_or(is_first)
            .then_some(())?;
        match (header.class, header.method) {
            _ if header.is_response() => Some(Self::answering(Question::Method)),
            (Class::COMMUNICATION, Method::SEND) => {
                Self::in_handshake(&Message::parse(header.attr_id, mad.first_chunk()?)?)
            }
            // Only baseboard management answers a Send.
            (class, Method::SEND) if class != Class::BASEBOARD => None,
            _ => Some(Self::asking(Question::Method)),
        }
    }

    fn in_handshake(message: &Message) -> Option<Self> {
        let about = |subject| match subject {
            Subject::REQ => Some(Self::answering(Question::Req)),
            Subject::REP => Some(Self::answering(Question::Rep)),
            _ => None,
        };
        Some(match message {
            Message::Req(_) => Self::asking(Question::Req),
            Message::Mra(mra) => Self {
                is_interim: true,
                ..about(mra.subject)?
            },
            Message::Rej(rej) => about(rej.subject)?,
            Message::Rep(_) => Self {
                asks: Some(Question::Rep),
                ..Self::answering(Question::Req)
            },
            Message::Rtu(_) => Self::answering(Question::Rep),
            Message::Dreq(_) => Self::asking(Question::Dreq),
            Message::Drep(_) => Self::answering(Question::Dreq),
            Message::SidrReq(_) => Self::asking(Question::SidrReq),
            Message::SidrRep(_) => Self::answering(Question::SidrReq),
        })
    }

    fn asking(question: Question) -> Self {
        Self {
            asks: Some(question),
            ..Self::default()
        }
    }

    fn answering(question: Question) -> Self {
        Self {
            answers: Some(question),
            ..Self::default()
        }
    }
}
