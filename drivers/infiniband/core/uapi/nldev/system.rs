// SPDX-License-Identifier: GPL-2.0

//! `rdma system`.

use super::Answer;
use crate::{
    registry::Registry,
    uapi::{sysfs, uverbs::PRIVILEGED_QKEY},
};
use kernel::{prelude::*, sync::atomic::Relaxed};
use rrdma_abstractions::{
    netlink::{Messages, Refusal, Request},
    uapi,
};

pub(super) fn describe(reply: &mut Messages<'_>) -> Result {
    let is_shared = !Registry::get()?.is_exclusive();
    let privileged_qkey = PRIVILEGED_QKEY.load(Relaxed);
    reply.add(|message| {
        message.put(uapi::RDMA_NLDEV_SYS_ATTR_NETNS_MODE, u8::from(is_shared))?;
        message.put(
            uapi::RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE,
            u8::from(privileged_qkey),
        )?;
        message.put(uapi::RDMA_NLDEV_SYS_ATTR_MONITOR_MODE, 1u8)?;
        // The kernel copies pinned pages at a fork, so the parent keeps the registered ones.
        message.put(uapi::RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1u8)
    })
}

fn switch(request: &Request<'_>, attribute: u32) -> Result<Option<bool>, Refusal> {
    match request.get::<u8>(attribute)? {
        Some(2..) => Err(Refusal::new(EINVAL, fmt!("a mode is 0 or 1"))),
        value => Ok(value.map(|value| value == 1)),
    }
}

pub(super) fn set(request: &Request<'_>) -> Answer {
    request.require_admin()?;
    let is_shared = switch(request, uapi::RDMA_NLDEV_SYS_ATTR_NETNS_MODE)?;
    let privileged_qkey = switch(request, uapi::RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE)?;
    if is_shared.or(privileged_qkey).is_none() {
        return Err(Refusal::new(EINVAL, fmt!("the request sets nothing")));
    }
    if let Some(is_shared) = is_shared {
        let result = Registry::get()?.set_exclusive(!is_shared);
        result.map_err(|error| match error == EEXIST {
            true => Refusal::new(error, fmt!("two devices have the same name")),
            false => error.into(),
        })?;
        sysfs::update()?;
    }
    if let Some(on) = privileged_qkey {
        PRIVILEGED_QKEY.store(on, Relaxed);
    }
    Ok(())
}
