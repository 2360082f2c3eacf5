// SPDX-License-Identifier: GPL-2.0

//! IDs that belong to the kernel, and the calls of their handlers.
//!
//! Each has a channel of its own, which a work item reads as a process would read its file.

use super::{client::Cma, Channel, Creator, Delivery, Event, EventKind, Handle, Id, IdRef, User};
use crate::verbs::QpType;
use core::ops::Deref;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Full},
        new_condvar, new_mutex, Arc, CondVar, Mutex,
    },
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rrdma_abstractions::{
    deferred::{Wake, WorkQueue},
    module::{UnloadBarrier, UnloadNotifier},
    net::NamespaceRef,
    process::{cond_resched, current_thread},
};
use rrdma_wire::mad::cm::PortSpace;

/// Takes the events of an ID.
///
/// The calls for one ID come from a workqueue, in order and one at a time. They may sleep, may use
/// the verbs and the CM, and may drop their own [`CmId`].
///
/// # Examples
///
/// The active side of a connection, from its address to a QP that is ready:
///
/// ```
/// use kernel::prelude::*;
/// use rrdma_core::{
///     cma::{ConnParam, Event, EventKind, Handler, IdRef},
///     verbs::Qp,
/// };
///
/// struct Active(Qp);
///
/// impl Handler for Active {
///     fn event(&self, id: &IdRef, event: &Event) {
///         let param = ConnParam { qpn: self.0.number(), ..ConnParam::default() };
///         let outcome = match event.kind {
///             EventKind::AddressResolved => id.resolve_route(),
///             EventKind::RouteResolved => id.connect(&param, b"hello"),
///             EventKind::ConnectResponse => id.ready_qp(&self.0).and_then(|()| id.confirm()),
///             _ => Err(ECONNRESET),
///         };
///         if let Err(error) = outcome {
///             pr_info!("no connection: {error:?}\n");
///         }
///     }
/// }
/// # Ok::<(), Error>(())
/// ```
pub trait Handler: Send + Sync {
    /// Something has happened to `id`.
    fn event(&self, id: &IdRef, event: &Event);

    /// A peer wants to connect to a listener. Dropping the request rejects it.
    fn request(&self, _request: ConnectRequest<'_>) {}
}

/// A request that has found its listener.
pub struct ConnectRequest<'a> {
    id: Option<IdRef>,
    /// The peer's parameters and private data.
    pub event: &'a Event,
}

impl ConnectRequest<'_> {
    /// Takes over the ID that the request has, which can then accept or reject it.
    pub fn into_id(mut self, handler: Arc<dyn Handler>) -> Result<CmId> {
        let id = self.id.as_ref().ok_or(EINVAL)?;
        let taken = CmId::with(handler, |channel| {
            id.with_table(|table, handle| {
                table.migrate(handle, channel)?;
                // A process hears nothing until it has accepted. The kernel hears from here on.
                table.change(handle, |id| {
                    id.owner_mut().map(|owner| owner.events.uid = Some(0))
                })?;
                Ok(handle)
            })
        })?;
        self.id = None;
        Ok(taken)
    }
}

impl Drop for ConnectRequest<'_> {
    fn drop(&mut self) {
        self.id.iter().for_each(IdRef::destroy);
    }
}

impl IdRef {
    fn destroy(&self) {
        // It fails only for an ID that has no owner, and this was the owner.
        let _ = self.manager.with(|table| table.destroy(self.handle));
    }
}

/// An ID of the kernel's. Its calls are those of [`IdRef`].
///
/// Dropping it takes leave of the peer, and waits for a call of its handler that another thread is
/// in. No further call starts, and the handler is dropped as soon as none is running.
pub struct CmId {
    id: IdRef,
    task: Arc<HandlerTask>,
    queue: Arc<WorkQueue>,
}

impl CmId {
    /// Makes an ID for RC connections in a network namespace, which it keeps in use. `name` is what
    /// `rdma resource` shows as its owner.
    pub fn new(
        namespace: NamespaceRef,
        name: &'static CStr,
        handler: Arc<dyn Handler>,
    ) -> Result<Self> {
        let (creator, cma) = (Creator::new(namespace, User::Kernel(name))?, Cma::get()?);
        let kind = (PortSpace::TCP, QpType::Rc);
        Self::with(handler, |channel| {
            cma.manager
                .with(|table| table.create(creator, channel, 0, kind))
        })
    }

    /// `attach` puts an ID on the new channel.
    fn with(
        handler: Arc<dyn Handler>,
        attach: impl FnOnce(&Arc<Channel>) -> Result<Handle>,
    ) -> Result<Self> {
        let cma = Cma::get()?;
        let orphans = cma.dispatch.orphans.clone();
        let task = pin_init!(HandlerTask {
            work <- new_work!(),
            state <- new_mutex!(TaskState::default()),
            idle <- new_condvar!(),
            orphans,
            has_packet: Atomic::new(false),
        });
        let task = Arc::pin_init(task, GFP_KERNEL_ACCOUNT)?;
        let waker = Waker(cma.dispatch.queue.clone(), task.clone());
        let channel = Channel::new(Some(KBox::new(waker, GFP_KERNEL_ACCOUNT)?))?;
        let id = IdRef {
            manager: cma.manager.clone(),
            handle: attach(&channel)?,
        };
        task.state.lock().target = Some((id.sibling(id.handle), handler));
        // A run that came before this found no handler, and has left the events unread.
        channel.wake();
        let queue = cma.dispatch.queue.clone();
        Ok(Self { id, task, queue })
    }

    /// Says that its QP has received a packet, which proves the connection if the peer's
    /// confirmation is late. Unlike the other calls, this one can be made in any context.
    pub fn notify(&self) {
        self.task.has_packet.xchg(true, Full);
        let _is_queued = self.queue.enqueue(self.task.clone());
    }
}

impl Deref for CmId {
    type Target = IdRef;

    fn deref(&self) -> &IdRef {
        &self.id
    }
}

impl Drop for CmId {
    fn drop(&mut self) {
        self.task.stop();
        self.id.destroy();
    }
}

#[derive(Default)]
struct TaskState {
    /// Empty once the ID has been dropped.
    target: Option<(IdRef, Arc<dyn Handler>)>,
    /// The thread that is in a call of the handler.
    runner: Option<usize>,
    /// That call has dropped the ID.
    is_orphaned: bool,
}

/// Reads one ID's channel. No lock is held across a call, so a handler can make and drop other IDs.
#[pin_data]
struct HandlerTask {
    #[pin]
    work: Work<HandlerTask>,
    #[pin]
    state: Mutex<TaskState>,
    /// Told when a call has ended.
    #[pin]
    idle: CondVar,
    orphans: Arc<Orphans>,
    /// Set by [`CmId::notify`].
    has_packet: Atomic<bool>,
}

impl_has_work! {
    impl HasWork<Self> for HandlerTask { self.work }
}

impl HandlerTask {
    /// Hands over the next event. Returns whether there was one.
    fn step(&self) -> bool {
        let mut state = self.state.lock();
        let Some((id, handler)) = &state.target else {
            return false;
        };
        let (id, handler) = (id.sibling(id.handle), handler.clone());
        state.runner = Some(current_thread());
        drop(state);

        if self.has_packet.xchg(false, Full) {
            // It fails if the confirmation has come first.
            let _ = id.with_id(Id::notify);
        }
        let mut delivery = id.manager.with(|table| {
            let channel = &table.get(id.handle).ok()?.owner().ok()?.channel;
            table.take_event(table.first_unread(channel)?).ok()
        });
        if let Some(Delivery { handle, event, .. }) = &mut delivery {
            match event.kind {
                EventKind::ConnectRequest => {
                    let id = Some(id.sibling(*handle));
                    handler.request(ConnectRequest { id, event });
                }
                _ => {
                    id.follow(event);
                    handler.event(&id, event);
                }
            }
        }
        // Before the call counts as ended: this may be the last reference, and run a destructor.
        drop((id, handler));

        let mut state = self.state.lock();
        state.runner = None;
        if core::mem::take(&mut state.is_orphaned) {
            self.orphans.change(usize::saturating_sub);
        }
        self.idle.notify_all();
        delivery.is_some()
    }

    fn stop(&self) {
        let mut state = self.state.lock();
        let target = state.target.take();
        if state.runner == Some(current_thread()) {
            state.is_orphaned = true;
            self.orphans.change(usize::saturating_add);
        }
        while state.runner.is_some() && !state.is_orphaned {
            self.idle.wait(&mut state);
        }
        drop(state);
        drop(target);
    }
}

impl WorkItem for HandlerTask {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        while this.step() {
            cond_resched();
        }
    }
}

struct Waker(Arc<WorkQueue>, Arc<HandlerTask>);

impl Wake for Waker {
    fn wake(&self) {
        let _is_queued = self.0.enqueue(self.1.clone());
    }
}

/// The calls that have dropped their own ID, and so leave their module's exit function nothing to
/// wait for. They must still be over before their code is freed.
#[pin_data]
struct Orphans {
    #[pin]
    count: Mutex<usize>,
    #[pin]
    changed: CondVar,
}

impl Orphans {
    fn change(&self, step: fn(usize, usize) -> usize) {
        let mut count = self.count.lock();
        *count = step(*count, 1);
        self.changed.notify_all();
    }
}

impl UnloadBarrier for Orphans {
    fn wait_for_callbacks(&self) {
        let mut count = self.count.lock();
        while *count != 0 {
            self.changed.wait(&mut count);
        }
    }
}

/// What the handlers of all IDs share.
pub(super) struct Dispatch {
    queue: Arc<WorkQueue>,
    orphans: Arc<Orphans>,
    _unloading: UnloadNotifier<Orphans>,
}

impl Dispatch {
    pub(super) fn new() -> Result<Self> {
        let orphans = pin_init!(Orphans { count <- new_mutex!(0), changed <- new_condvar!() });
        let orphans = Arc::pin_init(orphans, GFP_KERNEL)?;
        Ok(Self {
            queue: WorkQueue::unbound(c"rrdma_cm")?,
            _unloading: UnloadNotifier::new(orphans.clone())?,
            orphans,
        })
    }
}
