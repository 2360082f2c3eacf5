// SPDX-License-Identifier: GPL-2.0

//! Programs that post in different rhythms, and how their sends leave.

use rrdma_transport::{Cork, Doorbell, Instant};

/// What a trip through the network stack takes.
const TRIP: u64 = 1000;
const QUICK: u64 = TRIP / 10;

#[derive(Default)]
struct Sender {
    cork: Cork,
    now: u64,
    /// When each send that has not left was posted.
    waiting: Vec<u64>,
    batches: Vec<usize>,
    longest_wait: u64,
    timeouts: u32,
    timed: u32,
}

impl Sender {
    fn flush(&mut self) {
        self.cork.release(Instant(self.now));
        self.longest_wait = self.longest_wait.max(self.now - self.waiting[0]);
        self.batches.push(self.waiting.len());
        self.waiting.clear();
        self.now += TRIP;
    }

    /// Waits until everything has left.
    fn drain(&mut self) {
        if let Some(Instant(deadline)) = self.cork.deadline() {
            self.now = self.now.max(deadline);
            self.timeouts += 1;
            self.flush();
        }
        assert!(self.waiting.is_empty());
    }

    fn post_list(&mut self, pause: u64, sends: usize, can_wait: bool) {
        let at = self.now + pause;
        if self.cork.deadline().is_some_and(|due| due.0 <= at) {
            self.drain();
        }
        self.now = self.now.max(at);
        self.waiting.extend([self.now].repeat(sends));
        let (start, posted) = (Instant(self.now), self.waiting.len() as u32);
        match self.cork.on_doorbell(start, posted, can_wait) {
            Doorbell::Hold => {}
            Doorbell::Send => self.flush(),
            Doorbell::SendAndTime => {
                self.flush();
                self.timed += 1;
                self.cork.on_sent(posted, start, Instant(self.now));
            }
        }
    }

    fn stream(&mut self, pause: u64, sends: u32) {
        (0..sends).for_each(|_| self.post_list(pause, 1, true));
    }
}

#[test]
fn a_quick_stream_leaves_in_full_batches() {
    let mut sender = Sender::default();
    sender.stream(QUICK, 8 + 32 * 3);
    assert_eq!(sender.batches, [1, 1, 1, 1, 1, 1, 1, 1, 32, 32, 32]);
}

#[test]
fn no_send_waits_longer_than_eight_trips() {
    for pause in (0..3 * TRIP).step_by(37) {
        for sends in 1..60 {
            let mut sender = Sender::default();
            sender.stream(pause, sends);
            sender.drain();
            assert!(sender.longest_wait <= 8 * TRIP, "{sends} at {pause}");
        }
    }
}

#[test]
fn a_program_with_other_things_to_do_is_never_held() {
    let mut sender = Sender::default();
    sender.stream(TRIP, 1000);
    assert_eq!(sender.batches, [1; 1000]);
}

#[test]
fn a_send_that_cannot_wait_takes_the_others_along() {
    let mut sender = Sender::default();
    sender.stream(QUICK, 8 + 5);
    sender.post_list(QUICK, 1, false);
    sender.stream(QUICK, 32);
    assert_eq!(sender.batches[8..], [6, 32]);
}

#[test]
fn a_list_leaves_at_once() {
    let mut sender = Sender::default();
    sender.stream(QUICK, 8 + 1);
    sender.post_list(QUICK, 2, true);
    sender.post_list(QUICK, 2, true);
    assert_eq!(sender.batches[8..], [3, 2]);
}

#[test]
fn taking_turns_with_the_peer_is_neither_held_nor_timed() {
    let mut sender = Sender::default();
    for _ in 0..1000 {
        sender.stream(QUICK, 1);
        sender.cork.interrupt();
    }
    assert_eq!((sender.longest_wait, sender.timed), (0, 0));
}

/// Its answers come another way, so that it only seems to stream.
#[test]
fn a_program_that_waits_for_each_send_is_held_ever_less_often() {
    let mut sender = Sender::default();
    for _ in 0..1_000_000 {
        sender.stream(QUICK, 1);
        sender.drain();
    }
    assert!((1..=16).contains(&sender.timeouts), "{}", sender.timeouts);
}

#[test]
fn batches_come_back_after_a_timeout() {
    let mut sender = Sender::default();
    sender.stream(QUICK, 8 + 1);
    sender.drain();
    sender.batches.clear();
    sender.stream(QUICK, 16 + 32);
    assert_eq!(sender.batches[15..], [1, 32]);
}

#[test]
fn an_interrupted_send_does_not_stretch_the_wait() {
    let mut sender = Sender::default();
    sender.stream(QUICK, 8);
    let start = Instant(sender.now);
    sender.now += 1000 * TRIP;
    sender.cork.on_sent(1, start, Instant(sender.now));
    sender.stream(QUICK, 1);
    sender.drain();
    assert!((1..10 * TRIP).contains(&sender.longest_wait));
}
