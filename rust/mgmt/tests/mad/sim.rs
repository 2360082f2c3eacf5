// SPDX-License-Identifier: GPL-2.0

//! An engine with a host that records all that it is told.

pub(crate) mod memory;
mod packets;
mod rng;

pub(crate) use packets::*;
pub(crate) use rng::Rng;
pub(crate) use rrdma_mgmt::limits::*;
pub(crate) use rrdma_mgmt::*;
pub(crate) use rrdma_wire::mad::*;

use std::mem::take;

pub(crate) const PEER: Lid = Lid(2);
pub(crate) const STRANGER: Lid = Lid(9);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lid(pub(crate) u16);

impl Address for Lid {
    fn same_peer(&self, other: &Self) -> bool {
        self == other
    }
}

pub(crate) struct Sim;

impl Types for Sim {
    type Storage = memory::Heap;
    type Address = Lid;
    type Agent = &'static str;
    type Token = usize;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum End {
    Sent,
    Answered(Vec<u8>),
    TimedOut(Header),
    Cancelled,
    Failed,
    Aborted(u8),
}

pub(crate) struct Posted {
    pub(crate) wr_id: WrId,
    pub(crate) mad: Mad,
    pub(crate) to: Lid,
    pub(crate) again: bool,
}

#[derive(Default)]
pub(crate) struct Log {
    /// How many more MADs the send queue takes, if that is limited.
    pub(crate) room: Option<usize>,
    pub(crate) broken: bool,
    pub(crate) posted: Vec<Posted>,
    pub(crate) delivered: Vec<(&'static str, Vec<u8>)>,
    pub(crate) ended: Vec<(usize, End)>,
    pub(crate) counted: Vec<Counter>,
}

impl Host<Sim> for Log {
    fn post(&mut self, wr_id: WrId, mad: &Mad, to: &Lid, marks: Marks) -> Result<(), PostError> {
        if self.broken {
            return Err(PostError::Failed);
        }
        if let Some(room) = &mut self.room {
            *room = room.checked_sub(1).ok_or(PostError::Busy)?;
        }
        let (mad, to, again) = (*mad, *to, marks.retransmission);
        self.posted.push(Posted {
            wr_id,
            mad,
            to,
            again,
        });
        Ok(())
    }

    fn deliver(&mut self, agent: &&'static str, message: Message<'_, Sim>, _: &Lid) {
        self.delivered.push((agent, message.to_vec()));
    }

    fn finish(&mut self, _: &&str, token: usize, message: Bytes<Sim>, outcome: Outcome<'_, Sim>) {
        let end = match outcome {
            Outcome::Sent => End::Sent,
            Outcome::Answered { response, .. } => End::Answered(response.to_vec()),
            Outcome::TimedOut => End::TimedOut(header(&message)),
            Outcome::Cancelled => End::Cancelled,
            Outcome::Failed => End::Failed,
            Outcome::Aborted(status) => End::Aborted(status.0),
        };
        self.ended.push((token, end));
    }

    fn count(&mut self, counter: Counter) {
        self.counted.push(counter);
    }
}

pub(crate) fn claim(class: Class, methods: &[Method]) -> MadRegistration {
    MadRegistration {
        class,
        class_version: 1,
        methods: Methods::of(methods),
        oui: OUI,
    }
}

pub(crate) fn ms(millis: u32) -> Instant {
    Instant(u64::from(millis) * 1_000_000)
}

pub(crate) struct Node {
    pub(crate) engine: Engine<Sim>,
    pub(crate) log: Log,
    pub(crate) now: Instant,
    /// How many sends were accepted. Each has its number as its token.
    pub(crate) accepted: usize,
}

impl Node {
    pub(crate) fn new(qp: Qp) -> Self {
        Self {
            engine: Engine::new(qp),
            log: Log::default(),
            now: Instant(0),
            accepted: 0,
        }
    }

    /// Returns a node with one agent.
    pub(crate) fn with(class: Class, methods: &[Method], rmpp: Rmpp) -> (Self, AgentId) {
        let mut node = Self::new(if class.is_smi() { Qp::Smi } else { Qp::Gsi });
        let agent = node
            .engine
            .register(Some(claim(class, methods)), rmpp, "agent");
        (node, agent.unwrap())
    }

    pub(crate) fn send_to(
        &mut self,
        to: Lid,
        agent: AgentId,
        message: &[u8],
        timeout_ms: u32,
        retries: u32,
    ) -> Result<SendId, SendError> {
        let (message, token) = (memory::Tracked::copy(message), self.accepted);
        let outgoing = Outgoing {
            message,
            to,
            timeout_ms,
            retries,
            token,
        };
        let id = self.engine.send(agent, outgoing)?;
        self.accepted += 1;
        Ok(id)
    }

    pub(crate) fn send(
        &mut self,
        agent: AgentId,
        message: &[u8],
        timeout: u32,
        retries: u32,
    ) -> SendId {
        self.send_to(PEER, agent, message, timeout, retries)
            .unwrap()
    }

    /// Returns the answer to an unclaimed request.
    pub(crate) fn receive_from(&mut self, from: Lid, bytes: &[u8]) -> Option<Mad> {
        let mut answer = [0; MAD_LEN];
        let unsupported = self.engine.receive(&mut self.log, bytes, &from, self.now)?;
        unsupported.write(&mut answer);
        Some(answer)
    }

    pub(crate) fn receive(&mut self, bytes: &[u8]) {
        assert_eq!(self.receive_from(PEER, bytes), None);
    }

    /// Polls, and returns what was posted without completing it.
    pub(crate) fn post(&mut self) -> Vec<Posted> {
        self.engine.poll(&mut self.log, self.now);
        assert!(self.engine.deadline().is_none_or(|at| at > self.now));
        take(&mut self.log.posted)
    }

    /// Polls, and completes what was posted.
    pub(crate) fn flush(&mut self) -> Vec<Posted> {
        let posted = self.post();
        for mad in &posted {
            self.engine.sent(&mut self.log, mad.wr_id, true);
        }
        posted
    }

    pub(crate) fn briefs(&mut self) -> Vec<Brief> {
        self.flush()
            .iter()
            .map(|posted| brief(&posted.mad))
            .collect()
    }

    pub(crate) fn at(&mut self, millis: u32) -> &mut Self {
        self.now = ms(millis);
        self
    }

    pub(crate) fn ended(&mut self) -> Vec<End> {
        self.log.ended.drain(..).map(|(_, end)| end).collect()
    }

    pub(crate) fn counted(&mut self) -> Vec<Counter> {
        take(&mut self.log.counted)
    }

    pub(crate) fn is_idle(&self) -> bool {
        let usage = Usage {
            agents: 0,
            ..self.engine.usage()
        };
        usage == Usage::default() && self.engine.deadline().is_none()
    }
}
