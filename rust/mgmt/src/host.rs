// SPDX-License-Identifier: GPL-2.0

//! What an engine needs from whoever runs it: the kernel, or a simulator.

use core::ops::Deref;

use rrdma_wire::mad::{Mad, RmppStatus};

use crate::{Counter, Storage};

/// The host's types that an engine stores. They are apart from [`Host`], which may borrow.
///
/// The engine drops values of these types inside its own methods, so under the host's lock.
pub trait Types {
    /// The allocator.
    type Storage: Storage;
    /// Where a MAD goes.
    type Address: Address;
    /// What the host keeps for each agent.
    type Agent: Send;
    /// What the host keeps for each send.
    type Token: Send;
}

/// The buffer type of a host.
pub type Bytes<T> = <<T as Types>::Storage as Storage>::Buffer;

/// Where a MAD goes. The source of a received MAD is given as the address to reply to.
pub trait Address: Copy + Send {
    /// Returns whether both name the same port, whatever the path. An alias that a MAD can be
    /// sent to, such as the permissive LID, must match the source that the answer will have.
    fn same_peer(&self, other: &Self) -> bool;
}

/// One QP's send queue and agents. No method may call back into the engine.
pub trait Host<T: Types> {
    /// Copies a MAD to the send queue. Once it has, the host owes one call of
    /// [`Engine::sent`](crate::Engine::sent).
    fn post(
        &mut self,
        wr_id: WrId,
        mad: &Mad,
        to: &T::Address,
        marks: Marks,
    ) -> Result<(), PostError>;

    /// Gives an agent a message that ends none of its sends: a request, or a raw RMPP packet.
    fn deliver(&mut self, agent: &T::Agent, message: Message<'_, T>, from: &T::Address);

    /// Ends a send. `message` is the buffer that was sent, with the TID that it went out with.
    fn finish(
        &mut self,
        agent: &T::Agent,
        token: T::Token,
        message: Bytes<T>,
        outcome: Outcome<'_, T>,
    );

    /// Adds one to a counter.
    fn count(&mut self, counter: Counter);
}

/// Says which send a posted MAD is part of. All the MADs of a send have the same ID, and no
/// later send has it, so an ID whose send has ended is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrId(pub u64);

impl WrId {
    /// The ID of ACK, STOP and ABORT, which are part of no send.
    pub(crate) const CONTROL: Self = Self(0);
}

/// What a snooper cannot tell from the bytes of a MAD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The same MAD or segment was posted before.
    pub retransmission: bool,
}

/// Why a MAD was not posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostError {
    /// There is no room. The host calls [`Engine::poll`](crate::Engine::poll) when there is.
    Busy,
    /// It can never be sent; its route is invalid, say.
    Failed,
}

/// A received message.
pub enum Message<'a, T: Types> {
    /// One MAD.
    Single(&'a Mad),
    /// An RMPP transfer: the headers of its first segment, then all data, without the pad.
    Reassembled(Bytes<T>),
}

impl<T: Types> Deref for Message<'_, T> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Single(mad) => *mad,
            Self::Reassembled(bytes) => bytes,
        }
    }
}

/// How a send ended.
pub enum Outcome<'a, T: Types> {
    /// It needed no response, and has left; with RMPP, all of it was acknowledged.
    Sent,
    /// Its response arrived, with any status.
    Answered {
        /// The response.
        response: Message<'a, T>,
        /// Where it came from.
        from: &'a T::Address,
    },
    /// It ran out of retries, or its transfer took too long.
    TimedOut,
    /// The agent cancelled it.
    Cancelled,
    /// The host could not send it.
    Failed,
    /// One side ended its transfer with STOP or ABORT.
    Aborted(RmppStatus),
}
