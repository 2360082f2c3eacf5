// SPDX-License-Identifier: GPL-2.0

//! Turning sends into request packets.

use core::ops::Range;

use rrdma_wire::{AtomicEth, Feature, FeatureOffer, Headers, Opcode, Psn, Reth, SegmentForm};

use super::scoreboard::Scoreboard;
use super::{Mode, Requester, RequesterResources, Timer};
use crate::large::MIN_RETRIES;
use crate::limits::BASE_WINDOW;
use crate::message::{Feedback, Piece};
use crate::negotiation::Negotiation;
use crate::send_queue::{SendQueue, Work};
use crate::{
    failure, local, AccessType, Counter, Fault, Host, Instant, Operation, Outcome, Outgoing,
    Reason, Remote, SendError, Sge, Spans, Status, Storage,
};

/// The most local operations in one call. They use up no window, and user space can post for ever.
const LOCAL_BURST: u32 = 64;

/// A request packet, or a train of them.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// The PSN after those that it takes.
    pub(super) end: Psn,
    /// Whether the responder must answer it.
    pub(super) ack_req: bool,
}

/// What bears on how much of a SEND or a WRITE goes next, and how.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    pub(super) may_be_train: bool,
    pub(super) may_be_segment: Option<SegmentForm>,
    /// Whether another message is about to follow this one, which is unsignaled.
    is_followed: bool,
    /// How many entries the send queue has.
    slots: u32,
}

/// Why the next request packet has not left.
pub(super) enum Blocked {
    /// It must wait for responses or the pacer, or for the send queue to be resumed.
    Waiting,
    /// The send can never be carried out.
    Error(Outcome),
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
            segments,
        } = res;
        let pacer = &mut congestion.requests.pacer;
        let mut local_left = LOCAL_BURST;
        while self.room() != 0 {
            if self.mode == Mode::Running {
                self.refill(host, queue, negotiation);
            }
            let conditions = Conditions {
                may_be_train: pacer.admits_trains() && !self.path.is_extended,
                may_be_segment: segments
                    .allowed()
                    .filter(|_| self.next == self.unsent && self.config.retry_count >= MIN_RETRIES),
                is_followed: negotiation.agreed().has(Feature::PIGGYBACK)
                    && self.mode == Mode::Running
                    && !self.stream.is_running(now)
                    && queue.is_followed(host, self.path.mtu),
                slots: queue.slots(),
            };
            let Some((work, sges)) = queue.current() else {
                break;
            };
            if !pacer.admits(now) {
                break;
            }
            match self.send_next(host, (work, sges), scoreboard, conditions, now) {
                Ok(sent) => {
                    let packets = sent.end.since(self.next);
                    pacer.charge(|| work.extent(self.path.mtu, self.next, packets).1);
                    scoreboard.on_sent(self.next, sent.end, now);
                    if self.next != self.unsent {
                        scoreboard.mark_resent(
                            self.next.since(self.unacked)..sent.end.since(self.unacked),
                        );
                    }
                    if !work.request.operation.is_rd_atomic() {
                        segments.on_sent(packets);
                    }
                    self.record(sent, work, scoreboard, now);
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
                        Outcome::SUCCESS => {
                            queue.retire(host, Outcome::SUCCESS);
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
                    queue.set_error(failure::denied(host));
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
    pub(super) fn limit(&self) -> u32 {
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
    pub(super) fn room(&self) -> u32 {
        let span = self.next.since(self.unacked);
        self.allowance().min(self.reach.saturating_sub(span))
    }

    #[inline]
    fn record<S: Storage>(
        &mut self,
        sent: Request,
        work: &Work,
        scoreboard: &mut Scoreboard<S>,
        now: Instant,
    ) {
        if self.next == self.unsent {
            self.unsent = sent.end;
            if work.request.operation.is_rd_atomic() {
                let offsets = self.next.since(self.unacked)..sent.end.since(self.unacked);
                scoreboard.add_rd_atomic(offsets, work.is_offer());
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

    /// Returns after how many packets one asks for an ACK: often enough that an ACK can be lost
    /// without a stall.
    #[inline]
    pub(super) fn ack_interval(&self) -> u32 {
        (self.limit() / 4).min(BASE_WINDOW / 2)
    }

    /// Decides how many packets of a SEND or WRITE are next, and whether the last asks for an ACK.
    #[inline]
    fn plan(&self, work: &Work, conditions: Conditions, now: Instant) -> Request {
        let (room, interval) = (self.room(), self.ack_interval());
        let packets = self.train_length(work, conditions);
        let end = self.next.plus(packets);
        let (uncovered, left) = (end.since(self.ack_req_end), work.end.since(end));
        // The segment that ends the message is about to ask.
        let ends_soon = conditions.may_be_segment.is_some() && (1..=interval).contains(&left);
        let can_wait = || {
            !work.request.signaled
                && uncovered < conditions.slots / 4
                && (conditions.is_followed || self.stream.is_running(now))
                && !self.loss_timers.has_recent_loss()
        };
        let ack_req =
            packets == room || (uncovered >= interval && !ends_soon) || (left == 0 && !can_wait());
        Request { end, ack_req }
    }

    fn send_next<S: Storage>(
        &mut self,
        host: &mut impl Host,
        (work, sges): (&Work, &[Sge]),
        scoreboard: &Scoreboard<S>,
        conditions: Conditions,
        now: Instant,
    ) -> Result<Request, Blocked> {
        if let Some(status) = work.error {
            return Err(Blocked::Error(status));
        }
        // A fence waits for earlier READs and atomics (C9-31). Neither it nor SQD stops a send that
        // has begun, which may have to be sent again.
        let fenced = work.request.fence && scoreboard.has_rd_atomics();
        if work.first == self.unsent && (fenced || self.mode != Mode::Running) {
            return Err(Blocked::Waiting);
        }
        let answered_up_to = |end| Request { end, ack_req: true };
        let mut request = match work.request.operation {
            Operation::Bind(_) | Operation::Invalidate { .. } => return Err(Blocked::Local),
            Operation::Register(_) => return Err(Blocked::Registration),
            Operation::Negotiate(_)
                if self.next == self.unsent && !scoreboard.has_room_for_offer() =>
            {
                return Err(Blocked::Waiting)
            }
            Operation::Negotiate(_) => answered_up_to(work.end),
            operation if operation.is_rd_atomic() => {
                answered_up_to(self.admit_rd_atomic(work, scoreboard)?)
            }
            _ => self.plan(work, conditions, now),
        };
        let mut piece = self.piece(work, sges, self.next..request.end);
        // A WRITE with an immediate can fill the link's MTU. No other first packet does.
        if !matches!(
            work.request.operation,
            Operation::Write { imm: Some(_), .. }
        ) || work.len.next_multiple_of(4) != self.path.mtu.bytes()
        {
            piece.feedback.ack = self.feedback.ack;
        }
        let packets = request.end.since(self.next);
        if packets == 1 || work.request.operation.is_rd_atomic() {
            send_packet(host, &piece, request.ack_req)?;
        } else {
            let sent = piece.send_train(host, request.ack_req, conditions.may_be_segment)?;
            request = Request {
                end: self.next.plus(sent),
                ack_req: request.ack_req && sent == packets,
            };
        }
        if piece.feedback.ack.is_some() {
            self.feedback.ack = None;
        }
        Ok(request)
    }

    /// Selects some PSNs of a send.
    #[inline]
    pub(super) fn piece<'a>(
        &'a self,
        work: &'a Work,
        sges: &'a [Sge],
        psns: Range<Psn>,
    ) -> Piece<'a> {
        Piece {
            path: &self.path,
            work,
            sges,
            psn: psns.start,
            end: psns.end,
            feedback: Feedback {
                ack: None,
                ..self.feedback
            },
        }
    }

    /// Decides whether the next READ or atomic request may go, and where its responses end.
    ///
    /// A responder sends all that it is asked for at once, so asking for a long READ in parts is
    /// the only way to keep its responses within the window.
    fn admit_rd_atomic<S: Storage>(
        &self,
        work: &Work,
        scoreboard: &Scoreboard<S>,
    ) -> Result<Psn, Blocked> {
        let is_repeat = self.next != self.unsent;
        let known = is_repeat.then(|| scoreboard.end_of_request(self.next.since(self.unacked)));
        let end = match known.flatten() {
            Some(end) => self.unacked.plus(end),
            None if self.config.max_rd_atomic == 0 => {
                return Err(Blocked::Error(
                    Status::LocalQpOperation.because(Reason::NoInitiatorDepth),
                ))
            }
            None if !scoreboard.has_room(self.config.max_rd_atomic) => {
                return Err(Blocked::Waiting)
            }
            None => {
                let most = self
                    .window
                    .read_limit(self.config.max_rd_atomic)
                    .min(self.reach / 2)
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

/// Sends the one request packet of a piece. Only a READ takes more than one PSN.
#[inline]
pub(super) fn send_packet(
    host: &mut impl Host,
    piece: &Piece<'_>,
    ack_req: bool,
) -> Result<(), Blocked> {
    match piece.opcode() {
        Some(opcode) => Ok(piece.send(host, opcode, ack_req)?),
        None => send_rd_atomic(host, piece),
    }
}

/// Sends a request that has responses of its own.
fn send_rd_atomic(host: &mut impl Host, piece: &Piece<'_>) -> Result<(), Blocked> {
    let &Piece { work, sges, .. } = piece;
    let start = |opcode| Headers::new(&piece.bth(opcode, true, 0));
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
    let (offset, len) = piece.extent();
    let mut headers = match work.request.operation {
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
            return Ok(piece.send(host, Opcode::ATOMIC_WRITE, true)?)
        }
        _ => {
            return Err(Blocked::Error(
                Status::LocalQpOperation.because(Reason::BadOpcode),
            ))
        }
    };
    piece.path.finish(&mut headers, work.request.srq);
    // The first request checks the whole buffer, so that a bad L_Key fails before any part is asked
    // for.
    let checked = if offset == 0 { work.len } else { len };
    Spans::new(sges, offset, checked).check(host, AccessType::LocalWrite)?;
    Ok(host.send(Outgoing {
        ack: piece.feedback.ack,
        ..Outgoing::bare(&headers)
    })?)
}
