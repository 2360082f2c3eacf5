// SPDX-License-Identifier: GPL-2.0

//! A bounded record of events, which no one source can take over.
//!
//! When it is full, the event that goes is one of the user who has the most. Of that user's, it is
//! one of the process that has the most, then likewise by reason and by peer, and then the oldest.
//! Users and processes that have no more than a sixteenth of the record count as equal, so that a new
//! process can take the place of many old ones. A flood, however varied, thus gains a sixteenth, and
//! beyond that pushes out only its own events and those of larger holders.

/// The levels at which a record is shared out.
const LEVELS: usize = 4;

/// An event, as a [`Record`] sees it. Equal ones are merged.
pub trait Shared: PartialEq {
    /// Returns whether the two are of one user, of one process, of one reason and of one peer.
    fn shares(&self, other: &Self) -> [bool; LEVELS];
}

/// An event and its repeats.
#[derive(Clone)]
pub struct Entry<E> {
    /// What has happened.
    pub event: E,
    /// Counts the record's entries from 1.
    pub id: u64,
    /// When it last happened.
    pub time: u64,
    /// How often it has.
    pub count: u64,
    /// How many of its user's events were pushed out while this entry kept the count of them.
    lost: u64,
    /// Orders the entries by their latest repeat. The time of day can go back.
    turn: u64,
    /// At each level, how many entries share that and the levels before it, this one included.
    held: [u16; LEVELS],
}

/// The recent events, in `slots` that the caller provides: at most 65,535, and all `None`.
pub struct Record<S> {
    slots: S,
    turn: u64,
    last_id: u64,
    /// The slot of the latest event, which a flood is likely to repeat.
    latest: usize,
    /// Events that were pushed out with their user's last entry.
    lost: u64,
}

/// Returns how many levels two events share, from the first on.
fn depth<E: Shared>(one: &E, other: &E) -> usize {
    one.shares(other).iter().take_while(|&&same| same).count()
}

impl<E: Shared, S: core::ops::DerefMut<Target = [Option<Entry<E>>]>> Record<S> {
    /// Makes an empty one.
    pub fn new(slots: S) -> Self {
        Self {
            slots,
            turn: 0,
            last_id: 0,
            latest: 0,
            lost: 0,
        }
    }

    /// Adds an event, or counts it as a repeat.
    pub fn add(&mut self, event: E, time: u64) {
        self.turn = self.turn.wrapping_add(1);
        let repeats = |slot: &Option<Entry<E>>| slot.as_ref().is_some_and(|old| old.event == event);
        let known = match self.slots.get(self.latest).is_some_and(repeats) {
            true => Some(self.latest),
            false => self.slots.iter().position(repeats),
        };
        let Some(index) = known else {
            return self.insert(event, time);
        };
        self.latest = index;
        if let Some(Some(entry)) = self.slots.get_mut(index) {
            (entry.time, entry.turn) = (time, self.turn);
            entry.count = entry.count.saturating_add(1);
        }
    }

    fn insert(&mut self, event: E, time: u64) {
        let free = self.slots.iter().position(Option::is_none);
        let Some(index) = free.or_else(|| self.victim()) else {
            return;
        };
        let mut held = [1u16; LEVELS];
        let old = self.slots.get_mut(index).and_then(Option::take);
        for other in self.slots.iter_mut().flatten() {
            let shared = other.held.iter_mut().zip(&mut held);
            for (theirs, ours) in shared.take(depth(&event, &other.event)) {
                (*theirs, *ours) = (theirs.saturating_add(1), ours.saturating_add(1));
            }
        }
        self.last_id = self.last_id.wrapping_add(1);
        self.latest = index;
        if let Some(slot) = self.slots.get_mut(index) {
            *slot = Some(Entry {
                event,
                id: self.last_id,
                time,
                count: 1,
                lost: 0,
                turn: self.turn,
                held,
            });
        }
        if let Some(old) = old {
            self.forget(&old, index);
        }
    }

    fn victim(&self) -> Option<usize> {
        let entries = self.slots.iter().flatten().enumerate();
        let modest = (self.slots.len() / 16) as u16;
        let largest = entries.max_by_key(|(_, entry)| {
            let [user, process, ..] = entry.held;
            let held = match process > modest {
                true => entry.held,
                false => [user.max(modest), 0, 0, 0],
            };
            (held, !entry.turn)
        });
        largest.map(|(index, _)| index)
    }

    /// Accounts for an entry that the one at `successor` has replaced, and so never counted.
    fn forget(&mut self, old: &Entry<E>, successor: usize) {
        let mut lost = old.lost.saturating_add(old.count);
        for (index, other) in self.slots.iter_mut().flatten().enumerate() {
            let depth = depth(&old.event, &other.event);
            if depth != 0 {
                other.lost = other.lost.saturating_add(core::mem::take(&mut lost));
            }
            for held in other.held.iter_mut().take(depth) {
                *held = held.saturating_sub((index != successor).into());
            }
        }
        self.lost = self.lost.saturating_add(lost);
    }

    /// Returns the entry that comes next after the ID `after`, of those that a reader may see.
    pub fn next(&self, after: u64, is_visible: impl Fn(&E) -> bool) -> Option<&Entry<E>> {
        let entries = self.slots.iter().flatten();
        entries
            .filter(|entry| entry.id > after && is_visible(&entry.event))
            .min_by_key(|entry| entry.id)
    }

    /// Returns how many events have been pushed out, of the users that a reader may see and of
    /// those who have no entry left.
    pub fn lost(&self, is_visible: impl Fn(&E) -> bool) -> u64 {
        let entries = self.slots.iter().flatten();
        entries
            .filter(|entry| is_visible(&entry.event))
            .fold(self.lost, |sum, entry| sum.saturating_add(entry.lost))
    }
}
