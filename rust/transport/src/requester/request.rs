// SPDX-License-Identifier: GPL-2.0

//! Turning sends into request packets.

use core::ops::Range;

use rrdma_wire::{AtomicEth, Bth, FeatureOffer, Headers, Opcode, Psn, Reth};

use super::{Mode, Requester, RequesterResources, Timer};
use crate::limits::MAX_WINDOW;
use crate::negotiation::Negotiation;
use crate::segment::Segment;
use crate::send_queue::{SendQueue, Work};
use crate::{
    local, AccessType, Counter, Fault, Host, Instant, Operation, Outgoing, Remote, SendError, Sge,
    Spans, Status, Storage,
};

/// The most local operations in one call. They use up no window, and user space can post for ever.
const LOCAL_BURST: u32 = 64;

/// A request packet that has left.
struct Sent {
    /// The PSN after those that it takes.
    end: Psn,
    /// Whether the responder must answer it.
    ack_req: bool,
}

/// Why the next request packet has not left.
pub(super) enum Blocked {
    /// It must wait for responses or the pacer, or for the send queue to be resumed.
    Waiting,
    /// The send can never be carried out.
    Error(Status),
    /// There is no packet: the work is carried out at this end.
    Local,
    /// Likewise, and it need not wait for earlier sends.
    Registration,
    Host(SendError),
}

impl<E: Into<SendError>> From<E> for Blocked {
    fn from(error: E) -> Self {
        Self::Host(error.into())
    }
}

/// Returns whether the host must call again for a packet that has to wait.
fn is_busy(host: &mut impl Host, blocked: &Blocked) -> bool {
    if let Blocked::Host(SendError::Fault(Fault::NotResident)) = blocked {
        host.count(Counter::NotResident);
    }
    matches!(blocked, Blocked::Host(SendError::Busy))
}

impl Requester {
    /// Sends until the window closes or the work runs out. Returns whether the host was busy.
    pub(super) fn send_requests<S: Storage>(
        &mut self,
        host: &mut impl Host,
        res: &mut RequesterResources<S>,
        now: Instant,
    ) -> bool {
        if !res.scoreboard.is_in_order() {
            if let Err(blocked) = self.retransmit_lost(host, res, now) {
                return is_busy(host, &blocked);
            }
        }
        let RequesterResources {
            queue,
            scoreboard,
            negotiation,
            congestion,
        } = res;
        let pacer = &mut congestion.requests.pacer;
        let mut local_left = LOCAL_BURST;
        while self.room() != 0 {
            if self.mode == Mode::Running {
                self.refill(host, queue, negotiation);
            }
            let Some((work, sges)) = queue.current() else {
                break;
            };
            if !pacer.admits(now) {
                break;
            }
            match self.send_next(
                host,
                work,
                sges,
                self.needs_ack_req(work, queue.slots(), now),
            ) {
                Ok(sent) => {
                    let packets = sent.end.since(self.next);
                    pacer.charge(|| work.extent(self.path.mtu, self.next, packets).1);
                    scoreboard.on_sent(self.next, sent.end, now);
                    if self.next != self.unsent {
                        scoreboard.mark_resent(
                            self.next.since(self.unacked)..sent.end.since(self.unacked),
                        );
                    }
                    self.record(&sent, work, now);
                    if sent.end == work.end {
                        queue.advance();
                    }
                    continue;
                }
                // It waits for the earlier sends to complete. So it is never undone by going back,
                // nor carried out behind a send that fails.
                Err(Blocked::Local) if self.unacked == self.next => {
                    let Some(left) = local_left.checked_sub(1) else {
                        return true;
                    };
                    local_left = left;
                    match local::execute(host, &work.request.operation) {
                        Status::Success => {
                            queue.retire(host, Status::Success);
                            continue;
                        }
                        status => queue.set_error(status),
                    }
                }
                Err(Blocked::Registration) => {
                    let Some(left) = local_left.checked_sub(1) else {
                        return true;
                    };
                    local_left = left;
                    if queue.register(host) {
                        continue;
                    }
                }
                Err(Blocked::Error(status)) => queue.set_error(status),
                Err(Blocked::Host(SendError::Fault(Fault::Denied))) => {
                    queue.set_error(Status::LocalProtection);
                }
                Err(blocked) => return is_busy(host, &blocked),
            }
            break;
        }
        false
    }

    /// Fetches the next send, if it is time to, and puts any offers ahead of it.
    #[inline]
    pub(super) fn refill<S: Storage>(
        &self,
        host: &mut impl Host,
        queue: &mut SendQueue<S>,
        negotiation: &mut Negotiation,
    ) -> Option<()> {
        match negotiation.has_offers() {
            true => queue.refill_with_offers(host, negotiation, self.next, self.path.mtu),
            false => queue.refill(host, self.next, self.path.mtu),
        }
    }

    /// Returns how many packets may be in the network.
    #[inline]
    fn limit(&self) -> u32 {
        self.window.size().min(self.congestion_window)
    }

    /// Returns how many more fit there.
    #[inline]
    pub(super) fn allowance(&self) -> u32 {
        let in_flight = self.next.since(self.unacked).saturating_sub(self.left_out);
        // The window may have shrunk over packets that nobody was asked to acknowledge.
        let least = u32::from(self.timer == Timer::Idle);
        self.limit().saturating_sub(in_flight).max(least)
    }

    /// Returns how many more PSNs may be used.
    #[inline]
    fn room(&self) -> u32 {
        let span = self.next.since(self.unacked);
        self.allowance().min(MAX_WINDOW.saturating_sub(span))
    }

    #[inline]
    fn record(&mut self, sent: &Sent, work: &Work, now: Instant) {
        if self.next == self.unsent {
            self.unsent = sent.end;
            if work.request.operation.is_rd_atomic() {
                let psns = self.next..sent.end;
                self.rd_atomics.push(self.unacked, psns, work.is_offer());
            }
        }
        self.next = sent.end;
        if work.request.operation.is_rd_atomic() {
            self.stream.interrupt();
        } else if sent.end == work.end {
            self.stream.on_message(now);
        }
        if sent.ack_req {
            self.await_response(sent.end, now);
        }
    }

    /// Decides whether the SEND or WRITE packet that is next asks for an ACK. The send queue has
    /// `slots` entries.
    #[inline]
    fn needs_ack_req(&self, work: &Work, slots: u32, now: Instant) -> bool {
        let end = self.next.next();
        let uncovered = end.since(self.ack_req_end);
        // Often enough that an ACK can be lost without a stall.
        if self.room() == 1 || uncovered >= self.limit() / 4 {
            return true;
        }
        let can_wait = || {
            !work.request.signaled
                && uncovered < slots / 4
                && self.stream.is_running(now)
                && !self.loss_timers.has_recent_loss()
        };
        end == work.end && !can_wait()
    }

    fn send_next(
        &self,
        host: &mut impl Host,
        work: &Work,
        sges: &[Sge],
        ack_req: bool,
    ) -> Result<Sent, Blocked> {
        if let Some(status) = work.error {
            return Err(Blocked::Error(status));
        }
        // A fence waits for earlier READs and atomics (C9-31). Neither it nor SQD stops a send that
        // has begun, which may have to be sent again.
        let fenced = work.request.fence && !self.rd_atomics.is_empty();
        if work.first == self.unsent && (fenced || self.mode != Mode::Running) {
            return Err(Blocked::Waiting);
        }
        let (end, ack_req) = match work.request.operation {
            Operation::Bind(_) | Operation::Invalidate { .. } => return Err(Blocked::Local),
            Operation::Register(_) => return Err(Blocked::Registration),
            Operation::Negotiate(_) => (work.end, true),
            operation if operation.is_rd_atomic() => (self.admit_rd_atomic(work)?, true),
            _ => (self.next.next(), ack_req),
        };
        self.send_packet(host, work, sges, self.next..end, ack_req)?;
        Ok(Sent { end, ack_req })
    }

    /// Sends the request packet that takes some PSNs of a send. Only a READ takes more than one.
    #[inline]
    pub(super) fn send_packet(
        &self,
        host: &mut impl Host,
        work: &Work,
        sges: &[Sge],
        psns: Range<Psn>,
        ack_req: bool,
    ) -> Result<(), Blocked> {
        let segment = Segment {
            path: &self.path,
            work,
            sges,
            psn: psns.start,
        };
        match segment.opcode() {
            Some(opcode) => Ok(segment.send(host, opcode, ack_req)?),
            None => send_rd_atomic(host, &segment, psns.end),
        }
    }

    /// Decides whether the next READ or atomic request may go, and where its responses end.
    ///
    /// A responder sends all that it is asked for at once, so asking for a long READ in parts is
    /// the only way to keep its responses within the window.
    fn admit_rd_atomic(&self, work: &Work) -> Result<Psn, Blocked> {
        let end = match self.rd_atomics.end_of(self.next) {
            Some(end) => end,
            None if self.config.max_rd_atomic == 0 => {
                return Err(Blocked::Error(Status::LocalQpOperation))
            }
            None if !self.rd_atomics.has_room(self.config.max_rd_atomic) => {
                return Err(Blocked::Waiting)
            }
            None => {
                let most = self
                    .window
                    .read_limit()
                    .min(self.congestion_window.div_ceil(2));
                // A READ takes a PSN for each of its responses (C9-66).
                self.next.plus(work.end.since(self.next).min(most))
            }
        };
        // With nothing outstanding the window would never grow to fit.
        if end.since(self.next) > self.room() && self.next != self.unacked {
            return Err(Blocked::Waiting);
        }
        Ok(end)
    }
}

/// Sends a request that has responses of its own, which stop short of `end`.
fn send_rd_atomic(host: &mut impl Host, segment: &Segment<'_>, end: Psn) -> Result<(), Blocked> {
    let &Segment {
        path,
        work,
        sges,
        psn,
    } = segment;
    let start = |opcode| {
        Headers::new(&Bth {
            ack_request: true,
            ..path.bth(opcode, psn, 0)
        })
    };
    let reth = |at: Remote, offset: u32, len| Reth {
        addr: at.addr.wrapping_add(offset.into()),
        key: at.key,
        len,
    };
    let operands = |at: Remote, swap_add, compare| AtomicEth {
        addr: at.addr,
        key: at.key,
        swap_add,
        compare,
    };
    let (offset, len) = work.extent(path.mtu, psn, end.since(psn));
    let headers = match work.request.operation {
        Operation::Read { from } => *start(Opcode::READ_REQUEST).reth(reth(from, offset, len)),
        Operation::CompareSwap { at, compare, swap } => {
            // At that address it fails whatever its operands, and it must not pass for an offer.
            let swap = if at.addr == FeatureOffer::ADDRESS {
                0
            } else {
                swap
            };
            *start(Opcode::COMPARE_SWAP).atomic(operands(at, swap, compare))
        }
        Operation::FetchAdd { at, add } => *start(Opcode::FETCH_ADD).atomic(operands(at, add, 0)),
        Operation::Negotiate(offer) => *start(Opcode::COMPARE_SWAP).atomic(offer.operands()),
        Operation::Flush { at, len, how } => *start(Opcode::FLUSH).feth(how).reth(reth(at, 0, len)),
        Operation::AtomicWrite { .. } => {
            return Ok(segment.send(host, Opcode::ATOMIC_WRITE, true)?)
        }
        _ => return Err(Blocked::Error(Status::LocalQpOperation)),
    };
    // The first request checks the whole buffer, so that a bad L_Key fails before any part is asked
    // for.
    let checked = if offset == 0 { work.len } else { len };
    Spans::new(sges, offset, checked).check(host, AccessType::LocalWrite)?;
    Ok(host.send(Outgoing::bare(&headers))?)
}
