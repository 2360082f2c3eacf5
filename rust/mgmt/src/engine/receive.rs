// SPDX-License-Identifier: GPL-2.0

//! Finding the agent, and the request, that a received MAD is for.

use rrdma_wire::mad::{Header, Mad, Method, RmppHeader, RmppType, Status};

use super::Engine;
use crate::{AgentId, Counter, Host, Instant, Message, Outcome, Rmpp, Types};

/// A Get or Set that no agent has claimed. The host should answer it, so that the requester does
/// not have to time out.
#[derive(Clone, Copy, Debug)]
pub struct Unsupported<'a> {
    header: Header,
    request: &'a Mad,
}

impl<'a> Unsupported<'a> {
    fn new(header: Header, request: &'a Mad) -> Option<Self> {
        // The ACK of a GetResp has the method Get too, and a long request needs only one answer.
        let rmpp = RmppHeader::if_active(request);
        let starts = rmpp.is_none_or(|rmpp| rmpp.kind == RmppType::DATA && rmpp.first);
        let asks = matches!(header.method, Method::GET | Method::SET);
        (asks && starts).then_some(Self { header, request })
    }

    /// Writes the answer, which goes back to the request's source like any other MAD.
    pub fn write(&self, answer: &mut Mad) {
        *answer = *self.request;
        // A whole MAD has room for every header.
        if RmppHeader::if_active(answer).is_some() {
            let _ = RmppHeader::default().write(answer);
        }
        let _ = self
            .header
            .answer(Status::UNSUPPORTED_ATTRIBUTE)
            .write(answer);
    }
}

/// A valid MAD, with its source and the time of its arrival.
pub(super) struct Received<'a, T: Types> {
    pub(super) mad: &'a Mad,
    pub(super) header: Header,
    pub(super) from: &'a T::Address,
    pub(super) now: Instant,
}

impl<T: Types> Engine<T> {
    /// Takes a MAD from the wire, or from the host's own agents. A directed-route SMP has been
    /// through [`route`](crate::route) already.
    #[must_use]
    pub fn receive<'a>(
        &mut self,
        host: &mut impl Host<T>,
        bytes: &'a [u8],
        from: &T::Address,
        now: Instant,
    ) -> Option<Unsupported<'a>> {
        let valid = self.qp.validate(bytes);
        let (mad, header) = valid.map_err(|counter| host.count(counter)).ok()?;
        let received = Received {
            mad,
            header,
            from,
            now,
        };
        let rmpp = RmppHeader::if_active(mad);

        // An ACK is for the sender of the segments, which need not have claimed the ACK's method.
        let control = rmpp.filter(|rmpp| rmpp.kind != RmppType::DATA);
        let sender = control.and_then(|_| self.sends.get(self.controlled_send(&received)?));
        let agent = match sender {
            Some(send) => self.agents.get(send.agent),
            None => self.agents.recipient(&header, mad),
        };
        match (agent.map(|agent| (agent.id, agent.rmpp)), rmpp) {
            (Some((agent, Rmpp::Kernel)), Some(rmpp)) => {
                self.receive_rmpp(host, agent, &received, &rmpp);
            }
            (Some((agent, _)), _) => self.receive_single(host, agent, &received, rmpp.is_some()),
            (None, _) if header.is_response() => host.count(Counter::UnmatchedResponse),
            (None, _) => {
                host.count(Counter::Unclaimed);
                return Unsupported::new(header, mad);
            }
        }
        None
    }

    fn receive_single(
        &mut self,
        host: &mut impl Host<T>,
        agent: AgentId,
        received: &Received<'_, T>,
        raw_rmpp: bool,
    ) {
        let request = self.answered_send(received);
        // An agent that runs RMPP itself has one request for many packets of the response.
        if request.is_none() && received.header.is_response() && !raw_rmpp {
            return host.count(Counter::UnmatchedResponse);
        }
        let message = Message::Single(received.mad);
        self.deliver(host, agent, request, message, received.from);
    }

    /// Gives a whole message to its agent: as the end of `request`, if it answers one.
    pub(super) fn deliver(
        &mut self,
        host: &mut impl Host<T>,
        agent: AgentId,
        request: Option<usize>,
        message: Message<'_, T>,
        from: &T::Address,
    ) {
        if let Some(index) = request {
            let response = message;
            self.finish(host, index, Outcome::Answered { response, from });
        } else if let Some(agent) = self.agents.get(agent) {
            host.deliver(&agent.value, message, from);
        }
    }

    /// Finds the request that a MAD answers. Its TID makes it a request of the MAD's own agent.
    pub(super) fn answered_send(&self, received: &Received<'_, T>) -> Option<usize> {
        if !received.header.is_response() {
            return None;
        }
        let mut sends = self.sends.iter();
        sends.position(|send| send.is_answered_by(&received.header, received.from))
    }

    /// Finds the segmented send whose receiver a packet comes from.
    pub(super) fn controlled_send(&self, received: &Received<'_, T>) -> Option<usize> {
        let mut sends = self.sends.iter();
        sends.position(|send| send.is_controlled_by(&received.header, received.from))
    }
}
