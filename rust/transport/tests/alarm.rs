// SPDX-License-Identifier: GPL-2.0

//! QPs that send in different rhythms, and what their timers cost.

#[allow(dead_code)]
#[path = "common/rng.rs"]
mod rng;

use rng::Rng;
use rrdma_transport::{Alarm, Instant};

const MS: u64 = 1_000_000;
const TIMEOUT: u64 = 67 * MS;
const TRIP: u64 = MS / 100;

#[derive(Default)]
struct Qp {
    alarm: Alarm,
    now: u64,
    deadline: Option<u64>,
    timer: Option<u64>,
    starts: u32,
    expiries: u32,
}

impl Qp {
    fn end_turn(&mut self, deadline: Option<u64>) {
        self.deadline = deadline;
        let now = Instant(self.now);
        match deadline {
            Some(at) if self.alarm.on_deadline(now, Instant(at)) => {
                self.timer = Some(at);
                self.starts += 1;
            }
            None if self.alarm.on_rest(now) => self.timer = None,
            _ => {}
        }
        assert!(deadline.is_none_or(|at| self.timer.is_some_and(|due| due <= at)));
    }

    fn wait(&mut self, time: u64) {
        let end = self.now + time;
        while let Some(due) = self.timer.take_if(|due| *due <= end) {
            self.now = due;
            self.expiries += 1;
            assert!(self.alarm.on_waking(Instant(due)));
            self.end_turn(self.deadline.filter(|&at| at > due));
        }
        self.now = end;
    }

    /// Sends messages that are answered, with a pause after each.
    fn send(&mut self, messages: u32, pause: u64) {
        for _ in 0..messages {
            self.end_turn(Some(self.now + TIMEOUT));
            self.wait(TRIP);
            self.end_turn(None);
            self.wait(pause);
        }
    }
}

#[test]
fn short_bursts_wake_nobody() {
    let mut qp = Qp::default();
    for burst in 1..=16 {
        qp.send(burst, 0);
        qp.wait(2 * TIMEOUT);
    }
    assert_eq!(qp.expiries, 0);
}

#[test]
fn a_busy_qp_seldom_touches_its_timer() {
    let mut qp = Qp::default();
    qp.send(100_000, TRIP);
    assert!(qp.starts < 100, "{}", qp.starts);
    qp.wait(100 * TIMEOUT);
    assert_eq!(qp.expiries, 1);
}

#[test]
fn a_qp_that_slows_down_stops_its_timer_again() {
    let mut qp = Qp::default();
    qp.send(1000, 0);
    qp.send(1000, 2 * TIMEOUT);
    assert_eq!(qp.expiries, 1);
}

#[test]
fn waking_for_another_reason_leaves_the_timer() {
    let mut alarm = Alarm::default();
    assert!(alarm.on_deadline(Instant(0), Instant(TIMEOUT)));
    assert!(!alarm.on_waking(Instant(TRIP)));
    assert!(!alarm.on_deadline(Instant(TRIP), Instant(TIMEOUT)));
    assert!(alarm.on_waking(Instant(TIMEOUT)));
}

#[test]
fn no_deadline_is_missed() {
    let (mut qp, mut rng) = (Qp::default(), Rng(1));
    let time = |rng: &mut Rng| 1 << rng.below(28);
    for _ in 0..100_000 {
        let deadline = (rng.below(3) != 0).then(|| qp.now + time(&mut rng));
        qp.end_turn(deadline);
        qp.wait(time(&mut rng));
        assert!(qp.deadline.is_none_or(|at| at > qp.now));
    }
    assert!(qp.expiries > 0);
}
