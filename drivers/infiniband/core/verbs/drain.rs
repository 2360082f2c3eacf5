// SPDX-License-Identifier: GPL-2.0

//! Draining a queue pair: waiting until all that was posted to it has completed.

use super::{Completed, Operation, Qp, QpChange, QpState, SendWork, WorkCompletion};
use kernel::{
    prelude::*,
    time::{delay::fsleep, Delta},
};
use rrdma_abstractions::deferred::now;

/// Flushing waits for no peer, so only a marker that was lost takes this long.
const TIMEOUT_NS: u64 = 30_000_000_000;

/// How far the marker of one queue has come.
#[derive(Clone, Copy, PartialEq)]
enum Marker {
    /// The queue has had no room for it.
    Unposted,
    Posted,
    Flushed,
}

impl Marker {
    fn post(&mut self, post: impl FnOnce() -> Result) -> Result {
        match (*self == Self::Unposted).then(post) {
            Some(Ok(())) => *self = Self::Posted,
            Some(Err(error)) if error != ENOSPC => return Err(error),
            _ => {}
        }
        Ok(())
    }
}

impl Qp {
    /// The ID of the work requests that [`Qp::drain`] posts. No other may have it.
    pub const DRAIN_ID: u64 = u64::MAX;

    /// Moves it to the error state, and returns when all its work has completed. Sleeps.
    ///
    /// It posts a marker to each queue, and polls both CQs until those come out. So nobody else may
    /// poll them meanwhile, and each needs room for its marker: `ETIMEDOUT` otherwise. `completed`
    /// gets all other completions, also those of other QPs that use the CQs.
    pub fn drain(&self, mut completed: impl FnMut(WorkCompletion)) -> Result {
        if self.state()? == QpState::Reset {
            return Ok(());
        }
        let state = Some(QpState::Error);
        self.modify(&QpChange {
            state,
            ..QpChange::default()
        })?;
        let marker = SendWork::new(Self::DRAIN_ID, Operation::Send { imm: None }, &[]);
        let (made_from, give_up) = (&self.record.made_from, now().saturating_add(TIMEOUT_NS));
        let (mut send, mut receive) = (Marker::Unposted, Marker::Unposted);
        while now() < give_up {
            send.post(|| self.post_send(&marker))?;
            receive.post(|| self.post_receive(Self::DRAIN_ID, &[]))?;
            for cq in [&made_from.send_cq, &made_from.recv_cq] {
                // One queue's worth, since another QP may be filling it.
                for _ in 0..cq.capacity() {
                    let Some(polled) = cq.queue()?.poll() else {
                        break;
                    };
                    let is_marker =
                        (polled.qp, polled.completion.id) == (self.number(), Self::DRAIN_ID);
                    match (is_marker, polled.completion.kind) {
                        (true, Completed::Recv) => receive = Marker::Flushed,
                        (true, _) => send = Marker::Flushed,
                        (false, _) => completed(polled),
                    }
                }
            }
            if [send, receive] == [Marker::Flushed; 2] {
                return Ok(());
            }
            fsleep(Delta::from_millis(1));
        }
        Err(ETIMEDOUT)
    }
}
