// SPDX-License-Identifier: GPL-2.0

//! Taking a MAD to its node, and the agent's answer back.

use rrdma_mgmt::{Instant, Qp, Storage};
use rrdma_wire::mad::{Header, Mad, Method, Status, MAD_LEN, PERMISSIVE_LID};

use crate::directed::{self, Step};
use crate::link::Traffic;
use crate::m_key::Access;
use crate::plan::PortId;
use crate::{pma, Datagram, Host, Loss, Packets, PortState, Subnet, Verdict};

/// A MAD with its LRH, BTH, DETH and ICRC.
const PACKET_LEN: u64 = 8 + 12 + 8 + MAD_LEN as u64 + 4;

impl Datagram {
    fn is_smp(&self) -> bool {
        self.dst_qp == 0
    }

    fn traffic(&self) -> Traffic {
        Traffic {
            packets: Packets {
                slid: self.slid,
                dlid: self.dlid,
                sl: self.sl,
                pkey: self.pkey,
                count: 1,
                bytes: PACKET_LEN,
                longest: MAD_LEN as u16,
            },
            is_smp: self.is_smp(),
        }
    }
}

impl<S: Storage> Subnet<S> {
    /// Sends a MAD from an attached port, whose MAD layer has applied
    /// [`rrdma_mgmt::route::outgoing`]. A node that is not attached answers within this call. An
    /// error tells of the loss of the MAD, or of that answer.
    pub fn send_mad(
        &mut self,
        from: PortId,
        datagram: &Datagram,
        mad: &Mad,
        now: Instant,
        host: &mut impl Host,
    ) -> Result<(), Loss> {
        let from = self.index(from).ok_or(Loss::LinkNotReady)?;
        let outcome = self.exchange(from, *datagram, mad, now, host);
        self.on_timer(now, host);
        outcome
    }

    /// Offers a valid MAD whose route ends at an attached port to that port's SMA and PMA. `answer`
    /// is written only if the verdict says so.
    pub fn process(
        &mut self,
        port: PortId,
        request: &Mad,
        answer: &mut Mad,
        now: Instant,
        host: &mut impl Host,
    ) -> Verdict {
        let (Some(at), Ok(header)) = (self.index(port), Header::parse(request)) else {
            return Verdict::Unclaimed;
        };
        let verdict = match self.admit(at, &header, request, now) {
            Ok(agent) => {
                *answer = *request;
                self.respond(agent, at, &header, answer, host);
                Verdict::Answered
            }
            Err(verdict) => verdict,
        };
        self.on_timer(now, host);
        verdict
    }

    /// Out of line, so that its copy of the MAD is off the stack before a trap is built.
    #[inline(never)]
    fn exchange(
        &mut self,
        from: usize,
        mut datagram: Datagram,
        mad: &Mad,
        now: Instant,
        host: &mut impl Host,
    ) -> Result<(), Loss> {
        // QP0 talks only to QP0.
        if datagram.dst_qp > 1 || datagram.is_smp() != (datagram.src_qp == 0) {
            return Err(Loss::NotReceived);
        }
        let mad = &mut { *mad };
        let step = match datagram.is_smp() && directed::starts_directed(mad) {
            true => Step::Exit(self.number(from)),
            false => Step::Lid(datagram.dlid),
        };
        let Some(at) = self.carry(from, step, &mut datagram, mad, host)? else {
            return Ok(());
        };

        let qp = if datagram.is_smp() { Qp::Smi } else { Qp::Gsi };
        let (_, header) = qp.validate(mad).map_err(|_| Loss::NotReceived)?;
        let pkey = self.accept(at, &datagram)?;
        match self.admit(at, &header, mad, now) {
            Ok(agent) => self.respond(agent, at, &header, mad, host),
            Err(Verdict::Consumed) => return Ok(()),
            Err(Verdict::BadKey) => return Err(Loss::BadKey),
            Err(_) if matches!(header.method, Method::GET | Method::SET) => {
                // A whole MAD has room for its header.
                let _ = header.answer(Status::UNSUPPORTED_ATTRIBUTE).write(mad);
            }
            Err(_) => return Err(Loss::NotReceived),
        }

        let mut reply = Datagram {
            slid: datagram.dlid,
            dlid: datagram.slid,
            sl: datagram.sl,
            pkey,
            src_qp: datagram.dst_qp,
            dst_qp: datagram.src_qp,
        };
        let step = match directed::starts_directed(mad) {
            true => directed::step(mad, self.number(at)).ok_or(Loss::BadDirectedRoute)?,
            false => Step::Lid(reply.dlid),
        };
        match self.carry(at, step, &mut reply, mad, host)? {
            None => Ok(()),
            Some(_) => Err(Loss::NotReceived),
        }
    }

    /// Takes a MAD from the node with the port `at` to the end of its route. There the host is given
    /// it, or else the port by which it entered the node is returned.
    pub(crate) fn carry(
        &mut self,
        mut at: usize,
        mut step: Step,
        datagram: &mut Datagram,
        mad: &mut Mad,
        host: &mut impl Host,
    ) -> Result<Option<usize>, Loss> {
        let is_directed = datagram.is_smp() && directed::is_directed(mad);
        loop {
            at = match step {
                Step::Local => return Ok(Some(at)),
                Step::Exit(number) => {
                    (datagram.slid, datagram.dlid) = (PERMISSIVE_LID, PERMISSIVE_LID);
                    let exit = match self.switch_of(at) {
                        Some(switch) => switch.port(number).filter(|_| number != 0),
                        None => Some(at).filter(|_| number == self.number(at)),
                    };
                    self.cross(0, exit.ok_or(Loss::BadDirectedRoute)?, &datagram.traffic())?
                }
                // Whatever is at the other end of the cable takes the permissive LID as its own.
                Step::Lid(PERMISSIVE_LID) if datagram.is_smp() => {
                    self.cross(0, at, &datagram.traffic())?
                }
                Step::Lid(dlid) => {
                    let end = self.end_of(at).ok_or(Loss::NoRoute)?;
                    if is_directed {
                        datagram.slid = end.settings.lid;
                    }
                    datagram.dlid = dlid;
                    self.unicast(end.port, &datagram.traffic())?
                }
            };
            if let Some(port) = self.attached(at) {
                host.deliver(port, datagram, mad);
                return Ok(None);
            }
            if !is_directed {
                return Ok(Some(at));
            }
            // Only a switch passes an SMP on.
            step = directed::step(mad, self.number(at))
                .filter(|step| *step == Step::Local || self.switch_of(at).is_some())
                .ok_or(Loss::BadDirectedRoute)?;
        }
    }

    /// Does what QP1 of a node that is not attached does, and returns the P_Key to answer with.
    fn accept(&mut self, at: usize, datagram: &Datagram) -> Result<u16, Loss> {
        if datagram.is_smp() {
            return Ok(datagram.pkey);
        }
        let port = self.end_of(at).and_then(|end| self.ports.get(end.port));
        let port = port
            .filter(|port| port.state >= PortState::Armed)
            .ok_or(Loss::LinkNotReady)?;
        let (id, pkey) = (port.id, port.pkeys.receives(datagram.pkey));
        if pkey.is_none() {
            self.count_bad_pkey(id);
        }
        pkey.ok_or(Loss::Partition)
    }

    /// Returns the agent that will answer a MAD, or else what becomes of it.
    fn admit(
        &mut self,
        at: usize,
        header: &Header,
        mad: &Mad,
        now: Instant,
    ) -> Result<Agent, Verdict> {
        if header.class.is_smi() {
            return self.admit_smp(at, header, mad, now).map(Agent::Subnet);
        }
        pma::claims(header)
            .then_some(Agent::Performance)
            .ok_or(Verdict::Unclaimed)
    }

    /// Turns a request into its answer.
    fn respond(
        &mut self,
        agent: Agent,
        at: usize,
        header: &Header,
        mad: &mut Mad,
        host: &mut impl Host,
    ) {
        let outcome = match agent {
            Agent::Subnet(access) => self.answer_smp(at, header, access, mad, host),
            Agent::Performance => self.answer_performance(at, header, mad),
        };
        // A whole MAD has room for its header.
        let _ = header
            .answer(outcome.err().unwrap_or(Status::OK))
            .write(mad);
    }
}

#[derive(Clone, Copy)]
enum Agent {
    Subnet(Access),
    Performance,
}
