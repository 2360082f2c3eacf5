// SPDX-License-Identifier: GPL-2.0

//! The snooper list, under loom, with no bound on preemptions.
//!
//! What the tests record is in `std` types, which loom does not see. So recording adds no ordering
//! that could hide a fault.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;
use rrdma_mgmt::snoop::*;

struct Loom;

impl Primitives for Loom {
    type Snooper = Snooper;
    type Word = Atomic;
    type Shared = Arc<Entry<Loom>>;
    type Entries = Tree;
    type Lock = Locked;
}

struct Atomic(AtomicUsize);

impl Word for Atomic {
    fn new(value: usize) -> Self {
        Self(AtomicUsize::new(value))
    }

    fn load(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn store(&self, value: usize) {
        self.0.store(value, Relaxed);
    }
}

loom::thread_local!(static LOCKED: std::cell::Cell<bool> = std::cell::Cell::new(false));

struct Locked(loom::sync::Mutex<Tree>);

impl Lock<Tree> for Locked {
    fn with<R>(&self, locked: impl FnOnce(&mut Tree) -> R) -> R {
        assert!(!LOCKED.with(|held| held.replace(true)), "locked twice");
        let result = locked(&mut self.0.lock().unwrap());
        LOCKED.with(|held| held.set(false));
        result
    }
}

#[derive(Default)]
struct Tree(BTreeMap<usize, Arc<Entry<Loom>>>);

impl Entries<Arc<Entry<Loom>>> for Tree {
    type Node = ();
    type Removed = Arc<Entry<Loom>>;

    fn insert(&mut self, (): (), key: usize, value: Arc<Entry<Loom>>) {
        assert!(self.0.keys().all(|&old| old < key));
        self.0.insert(key, value);
    }

    fn remove(&mut self, key: usize) -> Option<Self::Removed> {
        self.0.remove(&key)
    }

    fn visit(&self, visitor: impl FnMut(&Arc<Entry<Loom>>)) {
        self.0.values().for_each(visitor);
    }
}

type List = Arc<Snoopers<Loom>>;
type Handle = Registration<Loom, List>;
type Slot = Arc<Mutex<Option<Handle>>>;

#[derive(Default)]
struct Record {
    seen: Mutex<Vec<u32>>,
    /// Once the snooper is dropped: whether that was under the lock.
    dropped: Mutex<Option<bool>>,
    /// Stands for the client's module. Loom fails if two uses of it are not ordered.
    module: Mutex<UnsafeCell<()>>,
}

impl Record {
    fn seen(&self) -> Vec<u32> {
        self.seen.lock().unwrap().clone()
    }

    fn dropped_under_lock(&self) -> Option<bool> {
        *self.dropped.lock().unwrap()
    }

    fn use_module(&self) {
        self.module.lock().unwrap().with_mut(|_| ());
    }
}

struct Snooper {
    record: Arc<Record>,
    action: Box<dyn Fn() + Send + Sync>,
}

impl Drop for Snooper {
    fn drop(&mut self) {
        self.record.use_module();
        *self.record.dropped.lock().unwrap() = Some(LOCKED.with(|held| held.get()));
    }
}

fn list() -> List {
    Arc::new(Snoopers::new(Locked(Default::default())))
}

fn add_acting(list: &List, action: impl Fn() + Send + Sync + 'static) -> (Handle, Arc<Record>) {
    let record = Arc::new(Record::default());
    let snooper = Snooper {
        record: record.clone(),
        action: Box::new(action),
    };
    let entry = Arc::new(Entry::new(snooper));
    (Handle::new(list.clone(), (), entry), record)
}

fn add(list: &List) -> (Handle, Arc<Record>) {
    add_acting(list, || ())
}

/// Adds a snooper whose callback mutes the registration in `slot`.
fn add_muter(list: &List, slot: &Slot) -> (Handle, Arc<Record>) {
    let slot = slot.clone();
    add_acting(list, move || {
        slot.lock().unwrap().iter().for_each(Handle::mute)
    })
}

fn take(slot: &Slot) -> Handle {
    slot.lock().unwrap().take().unwrap()
}

fn show(list: &List, mad: u32) {
    list.dispatch(|snooper| {
        snooper.record.seen.lock().unwrap().push(mad);
        (snooper.action)();
        snooper.record.use_module();
    });
}

fn dispatcher(list: &List, mads: u32) -> thread::JoinHandle<()> {
    let list = list.clone();
    thread::spawn(move || (0..mads).for_each(|mad| show(&list, mad)))
}

/// Removes a snooper from outside a callback, and returns what it had seen by then.
fn remove(handle: Handle, record: &Record) -> Vec<u32> {
    drop(handle);
    assert_eq!(record.dropped_under_lock(), Some(false));
    record.use_module();
    record.seen()
}

#[test]
fn nothing_runs_after_a_removal_returns() {
    static OUTCOMES: Mutex<[bool; 3]> = Mutex::new([false; 3]);
    loom::model(|| {
        let list = list();
        let (handle, record) = add(&list);
        let dispatcher = dispatcher(&list, 2);
        let seen = remove(handle, &record);
        dispatcher.join().unwrap();
        assert!(record.seen() == seen && [0, 1].starts_with(&seen) && list.is_empty());
        OUTCOMES.lock().unwrap()[seen.len()] = true;
    });
    assert_eq!(*OUTCOMES.lock().unwrap(), [true; 3]);
}

/// Loom prunes schedules, and can miss a load that falls between another thread's load and store of
/// the same word. So the removal that starts in the middle of a callback is set up here.
#[test]
fn a_removal_waits_for_a_running_callback() {
    loom::model(|| {
        let list = list();
        let (handle, record) = add(&list);
        let (mut handle, mut remover) = (Some(handle), None);
        list.dispatch(|snooper| {
            let (handle, record) = (handle.take().unwrap(), record.clone());
            remover = Some(thread::spawn(move || remove(handle, &record)));
            thread::yield_now();
            snooper.record.seen.lock().unwrap().push(0);
            snooper.record.use_module();
        });
        assert_eq!(remover.unwrap().join().unwrap(), [0]);
    });
}

#[test]
fn a_new_snooper_misses_nothing_after_its_first_mad() {
    loom::model(|| {
        let list = list();
        let dispatcher = dispatcher(&list, 2);
        let (_handle, record) = add(&list);
        dispatcher.join().unwrap();
        show(&list, 2);
        assert!([0, 1, 2].ends_with(&record.seen()) && !record.seen().is_empty());
    });
}

#[test]
fn a_steady_snooper_sees_each_mad_once_while_another_comes_and_goes() {
    loom::model(|| {
        let list = list();
        let (_steady, all) = add(&list);
        let dispatcher = dispatcher(&list, 2);
        let (visitor, visit) = add(&list);
        let visited = remove(visitor, &visit);
        dispatcher.join().unwrap();
        assert!(visited.is_sorted_by(|a, b| a < b) && visit.seen() == visited);
        assert_eq!(all.seen(), [0, 1]);
    });
}

#[test]
fn one_thread_adds_while_a_second_removes_and_a_third_dispatches() {
    loom::model(|| {
        let list = list();
        let (leaver, left) = add(&list);
        let dispatcher = dispatcher(&list, 1);
        let leaving = thread::spawn(move || (remove(leaver, &left), left));
        let (newcomer, new) = add(&list);
        let (seen, left) = leaving.join().unwrap();
        dispatcher.join().unwrap();
        show(&list, 1);
        assert!([0].starts_with(&seen) && left.seen() == seen);
        assert!(matches!(remove(newcomer, &new)[..], [0, 1] | [1]) && list.is_empty());
    });
}

#[test]
fn a_callback_may_mute_its_own_registration_while_another_thread_drops_one() {
    loom::model(|| {
        let (list, slot) = (list(), Slot::default());
        let (own, record) = add_muter(&list, &slot);
        *slot.lock().unwrap() = Some(own);
        let (other, other_record) = add(&list);
        let dispatcher = dispatcher(&list, 2);
        let seen = remove(other, &other_record);
        dispatcher.join().unwrap();
        assert_eq!(remove(take(&slot), &record), [0]);
        assert!(other_record.seen() == seen && list.is_empty());
    });
}

#[test]
fn a_callback_may_mute_an_earlier_or_a_later_registration() {
    loom::model(|| {
        let (list, earlier, later) = (list(), Slot::default(), Slot::default());
        let (first, first_record) = add(&list);
        let _muters = [add_muter(&list, &earlier), add_muter(&list, &later)];
        let (last, last_record) = add(&list);
        *earlier.lock().unwrap() = Some(first);
        *later.lock().unwrap() = Some(last);
        show(&list, 0);
        show(&list, 1);
        assert_eq!(remove(take(&earlier), &first_record), [0]);
        assert_eq!(remove(take(&later), &last_record), []);
    });
}

#[test]
fn callbacks_of_two_lists_may_mute_each_other() {
    loom::model(|| {
        let (lists, slots) = ([list(), list()], [Slot::default(), Slot::default()]);
        let records = [0, 1].map(|n| {
            let (handle, record) = add_muter(&lists[n], &slots[1 - n]);
            *slots[n].lock().unwrap() = Some(handle);
            record
        });
        (0..4).for_each(|mad| show(&lists[mad as usize % 2], mad));
        assert_eq!(remove(take(&slots[0]), &records[0]), [0, 2]);
        assert_eq!(remove(take(&slots[1]), &records[1]), []);
    });
}
