// SPDX-License-Identifier: GPL-2.0

//! The MAD transactions of one QP.

mod receive;
mod send;
mod transfer;

pub use receive::Unsupported;

use crate::agent::Agents;
use crate::rmpp::{Controls, Transfer};
use crate::storage::retain;
use crate::transaction::Transaction;
use crate::{AgentId, Host, Instant, MadRegistration, Qp, RegisterError, Rmpp, Storage, Types};

/// The agents, sends and reassemblies of one QP of one port.
///
/// Only [`poll`](Self::poll) posts MADs. The host calls it after any batch of other calls, when a
/// full send queue has room again, and at [`deadline`](Self::deadline). Dropping the engine ends
/// everything silently.
pub struct Engine<T: Types> {
    qp: Qp,
    agents: Agents<T>,
    /// In the order of their IDs, which is the order in which they are posted.
    sends: <T::Storage as Storage>::List<Transaction<T>>,
    last_send: u64,
    /// Oldest first.
    transfers: <T::Storage as Storage>::List<Transfer<T>>,
    controls: Controls<T>,
}

/// What an engine holds; see [`limits`](crate::limits).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Agents.
    pub agents: usize,
    /// Sends that have not ended.
    pub sends: usize,
    /// Incoming transfers on record, partial or complete.
    pub transfers: usize,
    /// The partial ones.
    pub reassemblies: usize,
    /// The bytes in those.
    pub reassembly_bytes: usize,
    /// ACK, STOP and ABORT packets that wait for the host.
    pub control_packets: usize,
}

impl<T: Types> Engine<T> {
    /// Returns an engine with no agents. It does not allocate.
    pub fn new(qp: Qp) -> Self {
        Self {
            qp,
            agents: Agents::new(),
            sends: Default::default(),
            last_send: 0,
            transfers: Default::default(),
            controls: Controls::new(),
        }
    }

    /// Adds an agent. With no claim, it receives only responses to its own requests.
    pub fn register(
        &mut self,
        claim: Option<MadRegistration>,
        rmpp: Rmpp,
        value: T::Agent,
    ) -> Result<AgentId, RegisterError> {
        self.agents.add(self.qp, claim, rmpp, value)
    }

    /// Removes an agent, and drops its sends and reassemblies without a word to host or peer.
    pub fn unregister(&mut self, agent: AgentId) -> Option<T::Agent> {
        retain(&mut self.sends, |send| send.agent != agent);
        retain(&mut self.transfers, |transfer| transfer.agent != agent);
        self.agents.remove(agent)
    }

    /// Returns what the host keeps for each agent.
    pub fn agents(&self) -> impl Iterator<Item = &T::Agent> {
        self.agents.values()
    }

    /// Runs the timers that are due and posts what is ready. Returns whether the host was busy.
    pub fn poll(&mut self, host: &mut impl Host<T>, now: Instant) -> bool {
        self.expire_sends(host, now);
        self.expire_transfers(host, now);
        // Control packets go first, so that a request's last ACK precedes its response.
        self.controls.post(host) || self.post_sends(host, now)
    }

    /// Returns when a timer is next due. Just after [`poll`](Self::poll), that is in the future.
    pub fn deadline(&self) -> Option<Instant> {
        let sends = self.sends.iter().filter_map(Transaction::deadline);
        let transfers = self.transfers.iter().map(|transfer| transfer.expires);
        sends.chain(transfers).min()
    }

    /// Returns what the engine holds.
    pub fn usage(&self) -> Usage {
        let transfers = self.transfers.iter();
        Usage {
            agents: self.agents.len(),
            sends: self.sends.len(),
            transfers: self.transfers.len(),
            reassemblies: transfers.clone().filter(|t| t.partial.is_some()).count(),
            reassembly_bytes: transfers.map(Transfer::bytes).sum(),
            control_packets: self.controls.len(),
        }
    }
}
