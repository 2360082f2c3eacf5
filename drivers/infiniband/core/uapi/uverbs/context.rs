// SPDX-License-Identifier: GPL-2.0

//! A context: the objects that one open command file has made, by their handles.

use super::events::{CqSources, EventQueue, EventSource};
use crate::{
    clock::Period,
    device::{Device, Event, EventHandler},
    faults::{self, Occasion},
    provider::{Mappings, MmapEntry},
    reasons::{self, refuse, Because, Object, Refused, Verb, VerbResult, Why},
    verbs::{
        Ah, CounterSet, Cq, Flow, Mr, Mw, Pd, Qp, Srq, TargetOpening, Ucontext, Xrcd, XrcdFiles,
    },
};
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, Arc, Mutex,
    },
};
use rrdma_abstractions::{
    cgroup::{Charge, Resource},
    mm::Importer,
    process::ProcessId,
    sync::{Entry, SleepableGuard, Table},
};

pub(super) struct UserCq {
    pub(super) cq: Cq,
    pub(super) sources: Arc<CqSources>,
    pub(super) mmap_entries: KVec<MmapEntry>,
}

pub(super) struct UserQp {
    pub(super) qp: Entry<Qp>,
    pub(super) source: Arc<EventSource>,
    pub(super) _mmap_entries: KVec<MmapEntry>,
    /// For an XRC target, of which `qp` is only an alias.
    pub(super) _opening: Option<TargetOpening>,
}

pub(super) struct UserSrq {
    pub(super) srq: Srq,
    pub(super) source: Arc<EventSource>,
    pub(super) mmap_entries: KVec<MmapEntry>,
}

/// Objects of one kind. A handle is the object's number on its device.
pub(super) struct Handles<T>(RBTree<u32, (T, Charge)>, Object);

fn unknown(object: Object, handle: u32) -> Refused {
    Refused::new(EINVAL, Why::UnknownHandle { object, handle })
}

impl<T> Handles<T> {
    fn new(object: Object) -> Self {
        Self(RBTree::new(), object)
    }

    pub(super) fn get(&self, handle: u32) -> VerbResult<&T> {
        Ok(&self
            .0
            .get(&handle)
            .ok_or_else(|| unknown(self.1, handle))?
            .0)
    }

    pub(super) fn get_mut(&mut self, handle: u32) -> VerbResult<&mut T> {
        Ok(&mut self
            .0
            .get_mut(&handle)
            .ok_or_else(|| unknown(self.1, handle))?
            .0)
    }

    pub(super) fn take(&mut self, handle: u32) -> VerbResult<T> {
        Ok(self
            .0
            .remove(&handle)
            .ok_or_else(|| unknown(self.1, handle))?
            .0)
    }

    /// Takes an object, unless others need it.
    pub(super) fn take_unless(
        &mut self,
        handle: u32,
        is_in_use: impl FnOnce(&mut T) -> bool,
    ) -> VerbResult<T> {
        match (self.1, is_in_use(self.get_mut(handle)?)) {
            (object, true) => refuse(EBUSY, Why::InUse { object, handle }),
            (_, false) => self.take(handle),
        }
    }
}

/// Each kind comes before those that it uses, which is the order in which they are destroyed.
pub(super) struct Objects {
    pub(super) flows: Handles<Flow>,
    pub(super) counter_sets: Handles<CounterSet>,
    pub(super) qps: Handles<UserQp>,
    pub(super) srqs: Handles<UserSrq>,
    pub(super) xrcds: Handles<Xrcd>,
    pub(super) ahs: Handles<Ah>,
    pub(super) mws: Handles<Mw>,
    pub(super) mrs: Handles<Mr>,
    pub(super) cqs: Handles<UserCq>,
    pub(super) pds: Handles<Pd>,
    pub(super) events: Arc<EventQueue>,
    pub(super) ucontext: Ucontext,
    _charge: Charge,
}

enum State {
    /// Opened, with no `GET_CONTEXT` yet.
    Fresh,
    Active(Objects),
    /// The device was removed.
    Gone,
}

/// What all contexts have in common.
#[derive(Clone)]
pub(super) struct Shared {
    pub(super) xrcd_files: Arc<XrcdFiles>,
    pub(super) importer: Arc<Importer>,
}

#[pin_data]
pub(super) struct Context {
    #[pin]
    state: Mutex<State>,
    /// The QPs again, so that a doorbell takes no lock that other commands hold.
    pub(super) qps: Arc<Table<Qp>>,
    pub(super) mappings: Arc<Mappings>,
    pub(super) device: Arc<Device>,
    pub(super) shared: Shared,
    /// The device has been removed, or has gone to another namespace, which is as good.
    is_gone: Atomic<bool>,
}

impl Context {
    pub(super) fn new(device: Arc<Device>, shared: Shared) -> Result<Arc<Self>> {
        let context = try_pin_init!(Self {
            is_gone: Atomic::new(false),
            state <- new_mutex!(State::Fresh),
            qps: Table::new()?,
            mappings: Mappings::new()?,
            device,
            shared,
        });
        Arc::pin_init(context, GFP_KERNEL_ACCOUNT)
    }

    /// `EIO` once the device has been removed.
    pub(super) fn check_alive(&self) -> Result {
        match self.is_gone.load(Relaxed) {
            true => Err(EIO),
            false => self.device.provider().map(drop),
        }
    }

    /// The period of the device's clock, if it has one that its library can use.
    pub(super) fn clock_period(&self) -> Option<Period> {
        let abi = self.device.attributes().user_abi?;
        self.device
            .clock_period()
            .ok()
            .filter(|_| abi.has_timestamps)
    }

    pub(super) fn activate(&self, ucontext: Ucontext, events: Arc<EventQueue>) -> VerbResult {
        let _charge = self
            .device
            .charge(Resource::Handle)
            .because(Why::CgroupLimit)?;
        let mut state = self.state.lock();
        match *state {
            State::Fresh => {}
            State::Active(_) => return refuse(EINVAL, Why::NoContext),
            State::Gone => return refuse(EIO, Why::DeviceRemoved),
        }
        *state = State::Active(Objects {
            flows: Handles::new(Object::Flow),
            counter_sets: Handles::new(Object::CounterSet),
            qps: Handles::new(Object::Qp),
            srqs: Handles::new(Object::Srq),
            xrcds: Handles::new(Object::Xrcd),
            ahs: Handles::new(Object::Ah),
            mws: Handles::new(Object::Mw),
            mrs: Handles::new(Object::Mr),
            cqs: Handles::new(Object::Cq),
            pds: Handles::new(Object::Pd),
            events,
            ucontext,
            _charge,
        });
        Ok(())
    }

    /// Runs `visit` with the objects locked.
    pub(super) fn with<R>(
        &self,
        visit: impl FnOnce(&mut Objects) -> VerbResult<R>,
    ) -> VerbResult<R> {
        match &mut *self.state.lock() {
            State::Fresh => refuse(EINVAL, Why::NoContext),
            State::Active(objects) => visit(objects),
            State::Gone => refuse(EIO, Why::DeviceRemoved),
        }
    }

    /// Gives a new object to the caller. Until this succeeds, any failure destroys the object.
    pub(super) fn keep<T>(
        &self,
        kind: fn(&mut Objects) -> &mut Handles<T>,
        handle: u32,
        object: T,
    ) -> VerbResult {
        let object = (
            object,
            self.device
                .charge(Resource::Object)
                .because(Why::CgroupLimit)?,
        );
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)
            .or_system()?
            .into_node(handle, object);
        self.with(|objects| {
            kind(objects).0.insert(node);
            Ok(())
        })
    }

    #[inline]
    pub(super) fn qp(&self, handle: u32) -> VerbResult<SleepableGuard<'_, Qp>> {
        self.qps
            .get(handle)
            .ok_or_else(|| match self.check_alive() {
                Ok(()) => unknown(Object::Qp, handle),
                Err(error) => Refused::new(error, Why::DeviceRemoved),
            })
    }

    /// Refuses a verb of the calling process if a rule of `rrdma fault` says so.
    #[inline]
    pub(super) fn inject(&self, verb: Verb, qp: Option<u32>) -> VerbResult {
        match faults::any() {
            true => self.inject_now(verb, qp),
            false => Ok(()),
        }
    }

    #[cold]
    fn inject_now(&self, verb: Verb, handle: Option<u32>) -> VerbResult {
        let qp = handle
            .map(|handle| self.qp(handle).map(|qp| qp.number()))
            .transpose()?;
        let (device, process) = (self.device.index(), ProcessId::current());
        let checked = Occasion {
            device,
            process: Some(&process),
            qp,
        }
        .check(verb);
        checked.map_err(|refused| qp.map_or(refused, |qp| refused.on(qp)))
    }

    /// Tells the caller's user why a verb is refused, and returns the errno.
    #[cold]
    pub(super) fn report(&self, verb: Verb, refused: Refused) -> Error {
        refused.report(verb, |why| {
            reasons::Event::of_caller(Some(self.device.index()), why)
        })
    }
}

impl EventHandler for Context {
    fn event(&self, event: Event) {
        if let Event::Moved | Event::Removed = event {
            self.is_gone.store(true, Relaxed);
            let objects = core::mem::replace(&mut *self.state.lock(), State::Gone);
            drop(objects);
        }
    }
}
