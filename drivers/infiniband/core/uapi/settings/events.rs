// SPDX-License-Identifier: GPL-2.0

//! The dump behind `rrdma events`, and who may see what.

use crate::{
    reasons::{Event, Journal},
    registry::Registry,
};
use core::fmt::{self, Write};
use kernel::{prelude::*, str::Formatter};
use rrdma_abstractions::{
    netlink::{Attributes, Cursor, Messages, Request},
    uapi,
};
use rrdma_reasons::Entry;

/// The longest string attribute, with its NUL.
const TEXT_LEN: usize = 255;

pub(super) fn dump(
    request: &Request<'_>,
    [low, high, is_done, _]: &mut Cursor,
    to: &mut Messages<'_>,
) -> Result {
    let (user, is_admin) = (request.user(), request.require_admin().is_ok());
    let is_users = |event: &Event| event.process.as_ref().is_some_and(|it| it.user() == user);
    // As in `rdma resource`, a container does not see the processes outside it.
    let is_own = |event: &Event| {
        is_users(event)
            && event
                .process
                .as_ref()
                .is_some_and(|it| it.number().is_some())
    };
    if *is_done != 0 {
        return Ok(());
    }
    let mut after = (u64::from(*high) << u32::BITS) | u64::from(*low);
    while let Some(mut entry) = Journal::next(after, |event| is_admin || is_own(event)) {
        if !is_own(&entry.event) {
            entry.event.why.hide_secrets();
        }
        to.add(|message| describe(request, &entry, message))?;
        after = entry.id;
        (*high, *low) = ((after >> u32::BITS) as u32, after as u32);
    }
    let lost = Journal::lost(|event| is_admin || is_users(event));
    to.add(|message| message.put(uapi::RRDMA_ATTR_LOST, lost))?;
    *is_done = 1;
    Ok(())
}

fn describe(request: &Request<'_>, entry: &Entry<Event>, to: &mut Attributes<'_>) -> Result {
    let (event, reason) = (&entry.event, entry.event.why.reason());
    let device = Registry::find_in(request.namespace(), |device| {
        Some(device.index()) == event.device
    });
    if let Some(device) = device {
        to.put(uapi::RRDMA_ATTR_DEV_INDEX, device.index())?;
        to.string(uapi::RRDMA_ATTR_DEV_NAME, device.name().as_cstr())?;
    }
    if let Some(qp) = event.qp {
        to.put(uapi::RRDMA_ATTR_QPN, qp.get())?;
    }
    if let Some(pid) = event.process.as_ref().and_then(|process| process.number()) {
        to.put(uapi::RRDMA_ATTR_PID, pid)?;
    }
    to.put(uapi::RRDMA_ATTR_EVENT_ID, entry.id)?;
    to.put(uapi::RRDMA_ATTR_TIME_NS, entry.time)?;
    to.put(uapi::RRDMA_ATTR_COUNT, entry.count)?;
    to.put(uapi::RRDMA_ATTR_CODE, reason.code())?;
    put_text(to, uapi::RRDMA_ATTR_REASON, &reason.name())?;
    put_text(to, uapi::RRDMA_ATTR_TEXT, event)
}

/// Adds a string, which is cut if it is too long.
pub(super) fn put_text(to: &mut Attributes<'_>, kind: u32, text: &dyn fmt::Display) -> Result {
    let mut bytes = [0; TEXT_LEN];
    if let Some((_nul, room)) = bytes.split_last_mut() {
        let _cut = write!(Formatter::new(room), "{text}");
    }
    to.string(
        kind,
        CStr::from_bytes_until_nul(&bytes).map_err(|_| EINVAL)?,
    )
}
