// SPDX-License-Identifier: GPL-2.0

//! The communication manager: one side of a connection, or of a service ID lookup.
//!
//! An [`Exchange`] takes messages, its consumer's calls and the time. It sends and reports through
//! a [`Host`], has one deadline, and never allocates. The host keeps the exchanges, finds them by
//! their [`Key`]s, and asks [`route`] what to do with each message that arrives.

mod connection;
mod routing;
mod sidr;
mod timer;

pub use connection::{Connection, Parameters};
pub use routing::{refusal, route, Key, Route};
pub use sidr::Lookup;

use rrdma_wire::mad::cm::{Message, Reason, Rep, SidrRep};
use rrdma_wire::mad::Mad;

use crate::Instant;

/// The most events that an exchange reports in its life.
pub const MAX_EVENTS: usize = 3;

/// What an exchange needs from whoever runs it.
pub trait Host {
    /// The time.
    fn now(&self) -> Instant;

    /// Sends a MAD to the peer. One that cannot be sent counts as lost on the way.
    fn send(&mut self, mad: &Mad);

    /// Tells the consumer.
    fn report(&mut self, event: Event<'_>);
}

/// What the consumer is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The peer accepts. The consumer makes its QP ready, and calls [`Connection::confirm`].
    Accepted(&'a Rep),
    /// The peer has confirmed the connection that the consumer accepted.
    Established,
    /// The connection will not be made, or was not after all.
    Rejected {
        /// Why.
        reason: Reason,
        /// What the peer's consumer says.
        private: &'a [u8],
    },
    /// The peer did not answer a request, or did not confirm.
    Unreachable,
    /// The connection has ended.
    Disconnected {
        /// The peer did not answer.
        timed_out: bool,
    },
    /// No packet of the connection is in the network any more, so its QP can be used again.
    TimeWaitExit,
    /// A lookup has its answer.
    Resolved(&'a SidrRep),
}

/// The call makes no sense in the exchange's present state, and did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongState;

/// Either kind of conversation with a peer.
pub enum Exchange {
    /// For connected QPs.
    Connection(Connection),
    /// For datagram QPs.
    Lookup(Lookup),
}

impl Exchange {
    /// Takes a message that [`route`] gave to this exchange. Returns whether it had any use.
    pub fn receive(&mut self, host: &mut impl Host, tid: u64, message: &Message) -> bool {
        match self {
            Self::Connection(connection) => connection.receive(host, tid, message),
            Self::Lookup(lookup) => lookup.receive(host, message),
        }
    }

    /// When to call [`Exchange::poll`]. Any other call may change it.
    pub fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Connection(connection) => connection.deadline(),
            Self::Lookup(lookup) => lookup.deadline(),
        }
    }

    /// Does what is due. Afterwards the deadline, if there is one, is in the future.
    pub fn poll(&mut self, host: &mut impl Host) {
        if self.deadline().is_some_and(|at| at <= host.now()) {
            match self {
                Self::Connection(connection) => connection.expire(host),
                Self::Lookup(lookup) => lookup.expire(host),
            }
        }
    }

    /// Rejects or disconnects, because the consumer is gone. The exchange then closes by itself
    /// within a bounded time.
    pub fn abandon(&mut self, host: &mut impl Host) {
        match self {
            Self::Connection(connection) => connection.abandon(host),
            Self::Lookup(lookup) => lookup.abandon(host),
        }
    }

    /// Whether it has nothing left to do, and can be dropped.
    pub fn is_closed(&self) -> bool {
        self.keys() == [None; 3]
    }

    /// Whether it has a request that the consumer has yet to accept or reject.
    pub fn is_pending(&self) -> bool {
        match self {
            Self::Connection(connection) => connection.is_pending(),
            Self::Lookup(lookup) => lookup.is_pending(),
        }
    }

    /// What the host must find it by. Any other call may change them.
    pub fn keys(&self) -> [Option<Key>; 3] {
        match self {
            Self::Connection(connection) => connection.keys(),
            Self::Lookup(lookup) => [lookup.key(), None, None],
        }
    }
}
