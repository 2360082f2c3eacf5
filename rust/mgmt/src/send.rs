// SPDX-License-Identifier: GPL-2.0

//! What an agent asks the engine to send, and why the engine may refuse.

use crate::{Bytes, Types};

/// A message to send.
pub struct Outgoing<T: Types> {
    /// The headers of its class, then its data. Without RMPP it is padded to one MAD.
    ///
    /// The engine segments it if the agent is [`Kernel`](crate::Rmpp::Kernel) and the Active flag
    /// is set. It then ignores the rest of the RMPP header.
    pub message: Bytes<T>,
    /// Where it goes.
    pub to: T::Address,
    /// How long each attempt waits for a response. With 0, none is awaited.
    pub timeout_ms: u32,
    /// How many attempts may follow the first.
    pub retries: u32,
    /// Comes back when the send ends.
    pub token: T::Token,
}

/// A send of one engine. No later send has the same ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SendId(pub(crate) u64);

/// Why a send was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    /// The agent is not registered.
    NoAgent,
    /// The message ends inside the headers of its class.
    TooShort,
    /// The message is longer than a MAD, or with RMPP than
    /// [`MAX_MESSAGE`](crate::limits::MAX_MESSAGE).
    TooLong,
    /// The agent registered for RMPP, and the class has none.
    NoRmpp,
    /// The agent has a request with this TID and class, or such a response to the same peer.
    DuplicateTid,
    /// The agent or the engine has too many sends, or too many bytes in them.
    Full,
    /// An allocation failed.
    NoMemory,
}
