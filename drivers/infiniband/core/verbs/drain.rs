// SPDX-License-Identifier: GPL-2.0

//! Draining a queue pair: waiting until all that was posted to it has completed.

use super::{wait_until, PolledCq, Qp, WorkCompletion};
use kernel::prelude::*;

/// These sleep, but wait for no peer.
impl Qp {
    /// Moves it to the error state, and returns when the completions of all its work are in its
    /// CQs. It touches no memory after that.
    pub fn flush(&self) -> Result {
        self.handle().fail()?;
        wait_until(|| {
            self.record
                .queues()
                .ok()
                .is_none_or(|queues| queues.is_flushed())
        });
        Ok(())
    }

    /// Flushes it, and polls both its CQs. `completed` gets what is there, also of other QPs.
    pub fn drain(&self, mut completed: impl FnMut(WorkCompletion)) -> Result {
        self.flush()?;
        for cq in self.record.made_from.cqs.iter().flatten() {
            let queue = cq.queue()?;
            // No more than is there now, since another QP may be filling it.
            (0..queue.backlog())
                .map_while(|_| queue.poll())
                .for_each(&mut completed);
        }
        Ok(())
    }

    /// Flushes it, and returns when the handlers of `cqs` have had its completions.
    pub fn drain_to<'a>(&self, cqs: impl IntoIterator<Item = &'a PolledCq>) -> Result {
        let flushed = self.flush();
        cqs.into_iter().for_each(PolledCq::catch_up);
        flushed
    }
}
