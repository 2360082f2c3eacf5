// SPDX-License-Identifier: GPL-2.0

//! Turning sends into request packets.

use core::ops::Range;

use rrdma_wire::{AtomicEth, Bth, Headers, Offer, Opcode, Psn, Reth};

use super::{Kit, Mode, Requester, Timer};
use crate::limits::MAX_WINDOW;
use crate::negotiation::Negotiation;
use crate::segment::Segment;
use crate::send_queue::{SendQueue, Work};
use crate::{
    local, Counter, Fault, Host, Instant, Intent, Operation, Outgoing, Remote, SendError, Sge,
    Spans, Status, Storage,
};

/// The most local operations in one call. They use up no window, and user space can post for ever.
const LOCAL_BURST: u32 = 64;

/// A request packet that has left.
struct Sent {
    /// The PSN after those that it takes.
    end: Psn,
    /// Whether the responder must answer it.
    asks: bool,
}

/// Why the next request packet has not left.
pub(super) enum Held {
    /// It must wait for responses or the pacer, or for the send queue to be resumed.
    Waiting,
    /// The send can never be carried out.
    Impossible(Status),
    /// There is no packet: the work is carried out at this end.
    Local,
    Host(SendError),
}

impl<E: Into<SendError>> From<E> for Held {
    fn from(error: E) -> Self {
        Self::Host(error.into())
    }
}

/// Returns whether the host must call again for a packet that has to wait.
fn is_busy(host: &mut impl Host, held: &Held) -> bool {
    if let Held::Host(SendError::Fault(Fault::NotResident)) = held {
        host.count(Counter::NotResident);
    }
    matches!(held, Held::Host(SendError::Busy))
}

impl Requester {
    /// Sends until the window closes or the work runs out. Returns whether the host was busy.
    pub(super) fn send_requests<S: Storage>(
        &mut self,
        host: &mut impl Host,
        kit: &mut Kit<S>,
        now: Instant,
    ) -> bool {
        if !kit.board.is_plain() {
            if let Err(held) = self.send_repairs(host, kit, now) {
                return is_busy(host, &held);
            }
        }
        let Kit {
            queue,
            board,
            negotiation,
            congestion,
        } = kit;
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
            match self.send_next(host, work, sges, self.asks(work, queue.slots(), now)) {
                Ok(sent) => {
                    let packets = sent.end.since(self.next);
                    pacer.charge(|| work.extent(self.path.mtu, self.next, packets).1);
                    board.stamp(self.next, sent.end, now);
                    if self.next != self.unsent {
                        board.mark_resent(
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
                Err(Held::Local) if self.unacked == self.next => {
                    let Some(left) = local_left.checked_sub(1) else {
                        return true;
                    };
                    local_left = left;
                    match local::execute(host, &work.request.operation) {
                        Status::Success => {
                            queue.retire(host, Status::Success);
                            continue;
                        }
                        status => queue.condemn(status),
                    }
                }
                Err(Held::Impossible(status)) => queue.condemn(status),
                Err(Held::Host(SendError::Fault(Fault::Denied))) => {
                    queue.condemn(Status::LocalProtection);
                }
                Err(held) => return is_busy(host, &held),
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
        let flight = self.next.since(self.unacked).saturating_sub(self.landed);
        // The window may have shrunk over packets that nobody was asked to acknowledge.
        let least = u32::from(self.timer == Timer::Idle);
        self.limit().saturating_sub(flight).max(least)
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
            if work.request.operation.fetches() {
                let psns = self.next..sent.end;
                self.fetches.push(self.unacked, psns, work.is_offer());
            }
        }
        self.next = sent.end;
        if work.request.operation.fetches() {
            self.stream.interrupt();
        } else if sent.end == work.end {
            self.stream.on_message(now);
        }
        if sent.asks {
            self.await_response(sent.end, now);
        }
    }

    /// Decides whether the SEND or WRITE packet that is next asks for an ACK. The send queue has
    /// `slots` entries.
    #[inline]
    fn asks(&self, work: &Work, slots: u32, now: Instant) -> bool {
        let end = self.next.next();
        let unasked = end.since(self.asked);
        // Often enough that an ACK can be lost without a stall.
        if self.room() == 1 || unasked >= self.limit() / 4 {
            return true;
        }
        let can_wait = || {
            !work.request.signaled
                && unasked < slots / 4
                && self.stream.is_running(now)
                && !self.patience.is_wary()
        };
        end == work.end && !can_wait()
    }

    fn send_next(
        &self,
        host: &mut impl Host,
        work: &Work,
        sges: &[Sge],
        asks: bool,
    ) -> Result<Sent, Held> {
        if let Some(status) = work.error {
            return Err(Held::Impossible(status));
        }
        let fenced = work.request.fence && !self.fetches.is_empty();
        if work.first == self.unsent && (fenced || self.mode != Mode::Running) {
            return Err(Held::Waiting);
        }
        let (end, asks) = match work.request.operation {
            Operation::Bind(_) | Operation::Invalidate { .. } => return Err(Held::Local),
            Operation::Negotiate(_) => (work.end, true),
            operation if operation.fetches() => (self.admit_fetch(work)?, true),
            _ => (self.next.next(), asks),
        };
        self.send_packet(host, work, sges, self.next..end, asks)?;
        Ok(Sent { end, asks })
    }

    /// Sends the request packet that takes some PSNs of a send. Only a READ takes more than one.
    #[inline]
    pub(super) fn send_packet(
        &self,
        host: &mut impl Host,
        work: &Work,
        sges: &[Sge],
        psns: Range<Psn>,
        asks: bool,
    ) -> Result<(), Held> {
        let segment = Segment {
            path: &self.path,
            work,
            sges,
            psn: psns.start,
        };
        match segment.opcode() {
            Some(opcode) => Ok(segment.send(host, opcode, asks)?),
            None => send_fetch(host, &segment, psns.end),
        }
    }

    /// Decides whether the next READ or atomic request may go, and where its responses end.
    ///
    /// A responder sends all that it is asked for at once, so asking for a long READ in parts is
    /// the only way to keep its responses within the window.
    fn admit_fetch(&self, work: &Work) -> Result<Psn, Held> {
        let end = match self.fetches.end_of(self.next) {
            Some(end) => end,
            None if self.config.max_rd_atomic == 0 => {
                return Err(Held::Impossible(Status::LocalQpOperation))
            }
            None if !self.fetches.has_room(self.config.max_rd_atomic) => return Err(Held::Waiting),
            None => {
                let most = self
                    .window
                    .read_limit()
                    .min(self.congestion_window.div_ceil(2));
                self.next.plus(work.end.since(self.next).min(most))
            }
        };
        // With nothing outstanding the window would never grow to fit.
        if end.since(self.next) > self.room() && self.next != self.unacked {
            return Err(Held::Waiting);
        }
        Ok(end)
    }
}

/// Sends a request that has responses of its own, which stop short of `end`.
fn send_fetch(host: &mut impl Host, segment: &Segment<'_>, end: Psn) -> Result<(), Held> {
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
            let swap = if at.addr == Offer::ADDRESS { 0 } else { swap };
            *start(Opcode::COMPARE_SWAP).atomic(operands(at, swap, compare))
        }
        Operation::FetchAdd { at, add } => *start(Opcode::FETCH_ADD).atomic(operands(at, add, 0)),
        Operation::Negotiate(offer) => *start(Opcode::COMPARE_SWAP).atomic(offer.operands()),
        Operation::Flush { at, len, how } => *start(Opcode::FLUSH).feth(how).reth(reth(at, 0, len)),
        Operation::AtomicWrite { .. } => {
            return Ok(segment.send(host, Opcode::ATOMIC_WRITE, true)?)
        }
        _ => return Err(Held::Impossible(Status::LocalQpOperation)),
    };
    let checked = if offset == 0 { work.len } else { len };
    Spans::new(sges, offset, checked).check(host, Intent::LocalWrite)?;
    Ok(host.send(Outgoing::bare(&headers))?)
}
