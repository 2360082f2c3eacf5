// SPDX-License-Identifier: GPL-2.0

//! Memory windows: remote keys for parts of regions, which work requests grant and revoke.

use super::{split, Domain, Region};
use crate::types::{Access, AccessFlag, UseCount, UseRef};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::{new_spinlock_bh, sync::SpinLockBh, uapi};
use rrdma_transport::{Bind, Origin};
use rrdma_wire::Qpn;

/// How a window is bound and revoked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WindowType {
    /// Every QP of its PD can use it. It is revoked by binding it again.
    One,
    /// Only the QP that bound it can use it. It must be invalidated before it is bound again.
    Two,
}

/// What a bound window shows.
struct View {
    /// Its number is the region's key. It also tells the region from a later one with the same key.
    region: UseRef<UseCount>,
    /// Where it starts, in the region's addresses and in the peer's.
    start: u64,
    iova: u64,
    len: u64,
    access: Access,
    /// The only QP that may use it, if it is of type 2.
    qp: Option<Qpn>,
}

struct State {
    /// The low byte of its key.
    variant: u8,
    view: Option<View>,
}

/// A window, as its domain holds it. Its lock is held during each access, so none is still under
/// way once the window has been revoked. Only a region's page lock is taken under it.
#[pin_data]
pub(crate) struct Window {
    kind: WindowType,
    #[pin]
    state: SpinLockBh<State>,
}

impl Window {
    /// One that is not bound, and whose key ends in `variant`.
    pub(crate) fn new(kind: WindowType, variant: u8) -> impl PinInit<Self> {
        pin_init!(Self {
            kind,
            state <- new_spinlock_bh!(State { variant, view: None }),
        })
    }
}

/// These never sleep. They return `None`, and change nothing, if what is asked is not permitted.
impl Domain {
    /// Binds a window on behalf of `qp`.
    pub fn bind(&self, qp: Qpn, bind: &Bind) -> Option<()> {
        // A window of another PD is not in this table (C10-72).
        let window = self.windows.get(split(bind.window).0)?;
        let zero_based = bind.access & uapi::IB_UVERBS_ACCESS_ZERO_BASED != 0;
        let view = match (window.kind, bind.len, zero_based) {
            // Only type 2 can be zero-based (o10-36.2.2), and only type 1 empty (o10-37.2.40).
            (WindowType::One, _, true) | (WindowType::Two, 0, _) => return None,
            (WindowType::One, 0, _) => None,
            (WindowType::One, ..) => Some(self.view(bind, bind.addr, None)?),
            (WindowType::Two, _, false) => Some(self.view(bind, bind.addr, Some(qp))?),
            (WindowType::Two, _, true) => Some(self.view(bind, 0, Some(qp))?),
        };
        let mut state = window.state.lock();
        // Type 2 must have been invalidated first (o10-37.2.30).
        let is_free = window.kind == WindowType::One || state.view.is_none();
        is_free.then(|| {
            *state = State {
                variant: bind.variant,
                view,
            }
        })
    }

    fn view(&self, bind: &Bind, iova: u64, qp: Option<Qpn>) -> Option<View> {
        let region = self.region(bind.region)?;
        let access = Access::of_window(bind.access);
        let writes = access.contains_any(AccessFlag::RemoteWrite | AccessFlag::RemoteAtomic);
        // The region must cover it (C10-75), be writable if it is (C10-74), and allow windows (C10-73).
        region.locate(
            bind.addr,
            bind.len,
            writes.then_some(AccessFlag::LocalWrite),
        )?;
        Some(View {
            region: UseRef::new(region.windows.as_ref()?, bind.region),
            start: bind.addr,
            iova,
            len: bind.len,
            access,
            qp,
        })
    }

    /// Invalidates a window, which must be of type 2 (o10-37.2.26). A peer can do that only to one that it could use.
    pub(super) fn invalidate_window(&self, qp: Qpn, key: u32, origin: Origin) -> Option<()> {
        let (index, variant) = split(key);
        let window = self.windows.get(index)?;
        let mut state = window.state.lock();
        let may = origin == Origin::Local || state.view.as_ref()?.qp == Some(qp);
        (may && window.kind == WindowType::Two && state.variant == variant)
            .then(|| state.view = None)
    }

    /// Checks an access that the peer of `qp` makes through a window. Calls `access`, which must
    /// not sleep, with the region and with where in it the range begins.
    pub fn through_window<R>(
        &self,
        qp: Qpn,
        key: u32,
        (iova, len): (u64, u64),
        right: AccessFlag,
        access: impl FnOnce(&Region, usize) -> R,
    ) -> Option<R> {
        let (index, variant) = split(key);
        let window = self.windows.get(index)?;
        let state = window.state.lock();
        let view = state.view.as_ref()?;
        let offset = iova.checked_sub(view.iova)?;
        let region = self.region(view.region.id())?;
        let allowed = state.variant == variant
            && view.qp.is_none_or(|only| only == qp)
            && view.access.contains(right)
            && offset.checked_add(len)? <= view.len
            && Arc::ptr_eq(region.windows.as_ref()?, &view.region);
        let offset = region.locate(view.start.checked_add(offset)?, len, None)?;
        allowed.then(|| access(&region, offset))
    }
}
