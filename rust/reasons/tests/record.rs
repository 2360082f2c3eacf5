// SPDX-License-Identifier: GPL-2.0

//! What the record keeps, merges and loses.

use rrdma_reasons::{Entry, Record, Shared};

/// A user, a process, a reason and a value.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Event(u32, u32, u32, u32);

impl Shared for Event {
    fn shares(&self, other: &Self) -> [bool; 4] {
        [
            self.0 == other.0,
            self.1 == other.1,
            self.2 == other.2,
            true,
        ]
    }
}

type Flood = fn(u32) -> Event;
type Events = Record<Vec<Option<Entry<Event>>>>;

fn record(slots: usize) -> Events {
    Record::new(vec![None; slots])
}

fn kept(record: &Events) -> Vec<(Event, u64)> {
    let next = |after| record.next(after, |_| true);
    let entries = std::iter::successors(next(0), |entry| next(entry.id));
    entries.map(|entry| (entry.event, entry.count)).collect()
}

#[test]
fn repeats_merge_even_with_others_between() {
    let (mut record, one, other) = (record(4), Event(1, 1, 1, 1), Event(1, 1, 1, 2));
    for (time, event) in (0..).zip([one, one, other, one]) {
        record.add(event, time);
    }
    assert_eq!(kept(&record), [(one, 3), (other, 1)]);
    assert_eq!(record.next(0, |_| true).unwrap().time, 3);
    assert_eq!(record.lost(|_| true), 0);
}

#[test]
fn a_flood_pushes_out_only_its_own_events() {
    let (other_user, other_process, other_reason) =
        (Event(2, 9, 1, 0), Event(1, 2, 1, 0), Event(1, 1, 2, 0));
    let all = [other_user, other_process, other_reason];
    let floods: [(Flood, &[Event]); 3] = [
        (|n| Event(1, 1, 1, n), &all),
        (|n| Event(1, 1, n + 3, 0), &all[..2]),
        (|n| Event(1, n + 3, 1, 0), &all[..1]),
    ];
    for (flood, survivors) in floods {
        let mut record = record(16);
        all.into_iter().for_each(|event| record.add(event, 0));
        (0..1000).for_each(|n| record.add(flood(n), 0));
        let kept = kept(&record);
        assert!(survivors.iter().all(|&event| kept.contains(&(event, 1))));
        assert_eq!(kept.last(), Some(&(flood(999), 1)));
        assert_eq!(record.lost(|event| event.0 == 1), 1003 - 16);
        assert_eq!(record.lost(|event| event.0 == 2), 0);
    }
}

#[test]
fn a_newcomer_takes_its_share_from_a_flood() {
    let mut record = record(16);
    for n in 0..200 {
        record.add(Event(1 + n / 100, 0, 0, n), 0);
    }
    let first = kept(&record)
        .iter()
        .filter(|(event, _)| event.0 == 1)
        .count();
    assert!((7..=8).contains(&first), "{first}");
}

#[test]
fn every_event_is_kept_or_counted_as_lost() {
    let (mut record, mut seed) = (record(8), 1u32);
    for added in 1..=5000 {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        record.add(Event(seed >> 28, (seed >> 27) & 1, (seed >> 26) & 1, 0), 0);
        let counted: u64 = kept(&record).iter().map(|(_, count)| count).sum();
        assert_eq!(counted + record.lost(|_| true), added);
    }
}

#[test]
fn a_new_process_takes_the_place_of_old_ones() {
    let mut record = record(64);
    (0..64).for_each(|process| record.add(Event(1, process, 0, 0), 0));
    (0..4).for_each(|n| record.add(Event(1, 99, 0, n), 0));
    let processes: Vec<_> = kept(&record).iter().map(|(event, _)| event.1).collect();
    assert_eq!(processes, (4..64).chain([99; 4]).collect::<Vec<_>>());
}

#[test]
fn a_flood_into_a_full_record_spares_the_other_reasons_of_its_process() {
    let (mut record, mistake) = (record(64), Event(1, 99, 1, 0));
    (0..64).for_each(|process| record.add(Event(1, process, 0, 0), 0));
    record.add(mistake, 0);
    (0..1000).for_each(|n| record.add(Event(1, 99, 2, n), 0));
    assert!(kept(&record).contains(&(mistake, 1)));
}
