// SPDX-License-Identifier: GPL-2.0

//! All IDs: making them, changing them with the index in step, and their ends.

use super::{
    events::{Channel, Event, EventKind},
    id::Owner,
    index::{Index, Key},
    multicast::Join,
    ports::Ports,
    Creator, Handle, Id, IdState, Manager,
};
use crate::verbs::QpType;
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::Arc,
};
use rrdma_abstractions::deferred::now;
use rrdma_wire::mad::cm::PortSpace;

/// How many timers are served before others get the lock.
const TIMER_BUDGET: usize = 64;

#[derive(Default)]
pub(crate) struct Table {
    pub(super) ids: RBTree<Handle, KBox<Id>>,
    pub(super) joins: RBTree<Handle, Join>,
    pub(super) index: Index,
    pub(super) ports: Ports,
    last_handle: Handle,
    /// The deadline that the timer is set for.
    armed: Option<u64>,
}

impl Table {
    pub(crate) fn create(
        &mut self,
        creator: Arc<Creator>,
        channel: &Arc<Channel>,
        uid: u64,
        (space, kind): (PortSpace, QpType),
    ) -> Result<Handle> {
        self.insert(Id::new(
            Owner::new(creator, channel.clone(), Some(uid))?,
            space,
            kind,
        )?)
    }

    /// Handles go round, so that a stale one does not name something new. librdmacm keeps them
    /// in an `int`.
    pub(super) fn unused_handle(&mut self) -> Result<Handle> {
        let all = Iterator::chain(
            (self.last_handle..=i32::MAX as u32).skip(1),
            1..=self.last_handle,
        );
        let mut unused = all.filter(|n| self.ids.get(n).is_none() && self.joins.get(n).is_none());
        self.last_handle = unused.next().ok_or(ENOMEM)?;
        Ok(self.last_handle)
    }

    pub(super) fn insert(&mut self, id: KBox<Id>) -> Result<Handle> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL_ACCOUNT)?;
        let handle = self.unused_handle()?;
        self.ids.insert(node.into_node(handle, id));
        self.change(handle, |_| Ok(handle))
    }

    pub(crate) fn get(&self, handle: Handle) -> Result<&Id> {
        self.ids.get(&handle).map(|id| &**id).ok_or(ENOENT)
    }

    /// Checks that user space may name the ID through this channel.
    pub(crate) fn check_owner(&self, channel: &Channel, handle: Handle) -> Result {
        let owner = self.get(handle)?.owner()?;
        let is_ours = owner.channel.number() == channel.number() && owner.listener.is_none();
        is_ours.then_some(()).ok_or(ENOENT)
    }

    /// The only way to change an ID. Afterwards its keys are right, its readers are awake, and it
    /// is gone if it is finished.
    pub(crate) fn change<R>(
        &mut self,
        handle: Handle,
        change: impl FnOnce(&mut Id) -> Result<R>,
    ) -> Result<R> {
        let id = self.ids.get_mut(&handle).ok_or(ENOENT)?;
        let result = change(id);
        let keys = id.keys();
        self.index.update(handle, &mut id.slots, &keys);
        match &id.owner {
            Some(owner) if owner.events.oldest().is_some() => owner.channel.wake(),
            _ if id.is_finished() => drop(self.ids.remove(&handle)),
            _ => {}
        }
        result
    }

    /// Takes an ID from its owner, with its unread events. Returns how many were read.
    pub(crate) fn destroy(&mut self, handle: Handle) -> Result<u32> {
        while let Some(request) = self.index.first(Key::Backlog(handle)) {
            self.disown(request)?;
        }
        self.disown(handle)
    }

    fn disown(&mut self, handle: Handle) -> Result<u32> {
        let owner = self.change(handle, |id| {
            let owner = id.owner.take().ok_or(ENOENT);
            let _ = id.with_exchange(|exchange, host| exchange.abandon(host));
            owner
        })?;
        for join in &owner.joins {
            self.joins.remove(join);
        }
        if let Some(listener) = owner.listener {
            self.make_room(listener);
        }
        Ok(owner.events.read)
    }

    /// A request has left the listener's backlog.
    pub(super) fn make_room(&mut self, listener: Handle) {
        let _ = self.change(listener, |id| {
            if let IdState::Listening { room } = &mut id.state {
                *room = room.saturating_add(1);
            }
            Ok(())
        });
    }

    /// Takes an ID off its device, which is about to go.
    pub(super) fn evict(&mut self, handle: Handle) -> Result {
        if self
            .get(handle)?
            .owner()
            .is_ok_and(|owner| owner.listener.is_some())
        {
            // It comes here again if it is not finished.
            return self.disown(handle).map(drop);
        }
        self.end_memberships(handle);
        self.change(handle, |id| {
            if let Ok(owner) = id.owner_mut() {
                owner.events.push(Event::new(EventKind::DeviceRemoval, 0));
                owner.events.fall_silent();
            }
            let _ = id.with_exchange(|exchange, host| exchange.abandon(host));
            (id.state, id.source) = (IdState::Removed, None);
            Ok(())
        })
    }

    fn first_deadline(&self) -> Option<(u64, Handle)> {
        match self.index.at_or_after(Key::Deadline(0), 0)? {
            (Key::Deadline(deadline), handle) => Some((deadline, handle)),
            _ => None,
        }
    }

    /// What to set the timer to, if it is not set early enough.
    pub(super) fn new_deadline(&mut self) -> Option<u64> {
        let (first, _) = self.first_deadline()?;
        self.armed
            .is_none_or(|armed| first < armed)
            .then(|| *self.armed.insert(first))
    }

    pub(super) fn expire(&mut self) {
        self.armed = None;
        for _ in 0..TIMER_BUDGET {
            let Some((_, handle)) = self.first_deadline().filter(|&(at, _)| at <= now()) else {
                return;
            };
            let _ = self.change(handle, |id| match id.state {
                IdState::Probing(_) => id.probe(),
                _ => id.with_exchange(|exchange, host| exchange.poll(host)),
            });
        }
    }

    /// The first ID from `handle` on that takes requests or has a peer through a device.
    pub(crate) fn next_on(&self, device: u32, handle: Handle) -> Option<(Handle, &Id)> {
        let wildcard = self.ports.namespace_of(device).map(Key::Wildcard);
        let keys = [Some(Key::Device(device)), wildcard].into_iter().flatten();
        let handle = keys.filter_map(|key| self.index.next(key, handle)).min()?;
        Some((handle, self.get(handle).ok()?))
    }

    /// How many IDs with an owner [`Table::next_on`] finds.
    pub(crate) fn count_on(&self, device: u32) -> u32 {
        let next = |&(last, _): &(Handle, _)| self.next_on(device, last.checked_add(1)?);
        let all = core::iter::successors(self.next_on(device, 0), next);
        all.filter(|(_, id)| id.owner.is_some()).count() as u32
    }
}

impl Manager {
    /// Destroys every ID of a channel.
    pub(crate) fn close(&self, channel: &Channel) {
        self.repeat(|table| {
            let handle = table.index.first(Key::Channel(channel.number()))?;
            table.destroy(handle).ok().map(drop)
        });
    }
}
