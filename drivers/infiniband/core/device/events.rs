// SPDX-License-Identifier: GPL-2.0

//! What happens to a device, and who hears of it.

use crate::types::{IdEntry, IdTable};
use kernel::sync::Arc;

/// A change of a port.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortEvent {
    /// It became active.
    Active,
    /// It stopped being active.
    Down,
    /// Its GID table changed.
    GidChange,
    /// It has another LID or LMC.
    LidChange,
    /// Its P_Key table changed.
    PkeyChange,
    /// Its subnet manager has another LID or SL.
    SmChange,
    /// Its subnet manager has forgotten its memberships of multicast groups.
    Reregister,
    /// Its network device has a new name.
    NetdevRenamed,
}

/// Something that has happened to a device.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The port of this number changed.
    Port(u8, PortEvent),
    /// It has a new name.
    Renamed,
    /// It is about to leave its network namespace.
    Moving,
    /// It is in another network namespace, where it may have another name.
    Moved,
    /// It is gone, and all that was made on it fails with `EIO`. No event follows.
    Removed,
}

/// Hears what happens to one device.
///
/// Whoever must still use the device when it goes is a [`Client`](crate::registry::Client) instead.
pub trait EventHandler: Send + Sync {
    /// Calls for one device do not overlap. It may sleep and may drop verbs objects, but must not
    /// make or drop a [`Subscription`] to the same device, whose list is locked meanwhile.
    fn event(&self, event: Event);
}

/// Keeps an [`EventHandler`] subscribed. Once it is dropped, no call is running or will start.
pub struct Subscription {
    pub(super) _entry: IdEntry<Arc<dyn EventHandler>>,
}

pub(super) type Handlers = IdTable<Arc<dyn EventHandler>>;
