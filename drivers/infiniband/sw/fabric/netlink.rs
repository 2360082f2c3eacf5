// SPDX-License-Identifier: GPL-2.0

//! The generic netlink family behind `rrdma fabric`, and the one subnet that it loads.

mod load;
mod show;

use crate::{fabric::Fabric, network::Network};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{
    netlink::{AttributeList, Cursor, Family, FamilyStorage, Handler, Messages, Refusal, Request},
    sync::{Publication, Published},
    uapi,
};
use rrdma_subnet::plan::{NodeId, PortId};

static FAMILY: FamilyStorage<5> = FamilyStorage::new();
static LOADED: Published<Mutex<Option<Fabric>>> = Published::new();

pub(crate) struct Service {
    _family: Family<Self>,
    _loaded: Publication<Mutex<Option<Fabric>>>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let name = CStr::from_bytes_with_nul(uapi::RRDMA_FABRIC_GENL_NAME).map_err(|_| EINVAL)?;
        let commands = [
            uapi::RRDMA_FABRIC_CMD_LOAD,
            uapi::RRDMA_FABRIC_CMD_UNLOAD,
            uapi::RRDMA_FABRIC_CMD_GET,
            uapi::RRDMA_FABRIC_CMD_LINK_SET,
            uapi::RRDMA_FABRIC_CMD_COUNTER_SET,
        ]
        .map(|command| command as u8);
        Ok(Self {
            _loaded: LOADED.publish(Arc::pin_init(new_mutex!(None), GFP_KERNEL)?)?,
            _family: Family::register(&FAMILY, name, uapi::RRDMA_FABRIC_GENL_VERSION, commands)?,
        })
    }
}

impl Handler for Service {
    fn request(request: &Request<'_>, _: &mut Messages<'_>) -> Result<(), Refusal> {
        request.require_admin()?;
        let loaded = LOADED.get().ok_or(ENODEV)?;
        let mut loaded = loaded.lock();
        match (u32::from(request.kind()), &*loaded) {
            (uapi::RRDMA_FABRIC_CMD_LOAD, None) => *loaded = Some(load::fabric(**request)?),
            (uapi::RRDMA_FABRIC_CMD_LOAD, Some(_)) => {
                return Err(Refusal::new(EEXIST, fmt!("a subnet is loaded already")))
            }
            (uapi::RRDMA_FABRIC_CMD_GET, _) => {
                return Err(Refusal::new(EOPNOTSUPP, fmt!("this command is a dump")))
            }
            (_, None) => return Err(Refusal::new(ENOENT, fmt!("no subnet is loaded"))),
            (uapi::RRDMA_FABRIC_CMD_UNLOAD, Some(_)) => *loaded = None,
            (uapi::RRDMA_FABRIC_CMD_LINK_SET, Some(fabric)) => set_link(fabric, **request)?,
            (_, Some(fabric)) => set_counter(fabric, **request)?,
        }
        Ok(())
    }

    fn dump(
        request: &Request<'_>,
        [at, ..]: &mut Cursor,
        to: &mut Messages<'_>,
    ) -> Result<(), Refusal> {
        if u32::from(request.kind()) != uapi::RRDMA_FABRIC_CMD_GET {
            return Err(Refusal::new(EOPNOTSUPP, fmt!("this command is not a dump")));
        }
        match &*LOADED.get().ok_or(ENODEV)?.lock() {
            Some(fabric) => Ok(show::nodes(fabric, at, to)?),
            None => Ok(()),
        }
    }
}

fn required<T>(value: Option<T>, kind: u32) -> Result<T, Refusal> {
    value.ok_or_else(|| Refusal::new(EINVAL, fmt!("attribute {kind} is missing")))
}

fn number<T: FromBytes>(list: AttributeList<'_>, kind: u32) -> Result<T, Refusal> {
    required(list.get(kind)?, kind)
}

fn text(list: AttributeList<'_>, kind: u32) -> Result<&[u8], Refusal> {
    required(list.string(kind)?, kind).map(CStr::to_bytes)
}

fn port(list: AttributeList<'_>) -> Result<PortId, Refusal> {
    Ok(PortId {
        node: NodeId(number(list, uapi::RRDMA_FABRIC_ATTR_INDEX)?),
        port: number(list, uapi::RRDMA_FABRIC_ATTR_PORT)?,
    })
}

#[inline(never)]
fn set_link(fabric: &Fabric, request: AttributeList<'_>) -> Result<(), Refusal> {
    let port = port(request)?;
    let is_plugged = number::<u8>(request, uapi::RRDMA_FABRIC_ATTR_PLUGGED)? != 0;
    Network::change(&fabric.network, |subnet, now, courier| {
        subnet.set_plugged(port, is_plugged, now, courier)
    })
    .map_err(|_| Refusal::new(EINVAL, fmt!("that port has no cable")))
}

#[inline(never)]
fn set_counter(fabric: &Fabric, request: AttributeList<'_>) -> Result<(), Refusal> {
    let (port, name) = (
        port(request)?,
        text(request, uapi::RRDMA_FABRIC_ATTR_COUNTER)?,
    );
    let value = number(request, uapi::RRDMA_FABRIC_ATTR_VALUE)?;
    Network::with(&fabric.network, |subnet, _, _| {
        subnet.set_counter(port, name, value)
    })
    .map_err(|error| Refusal::new(EINVAL, core::format_args!("{error}")))
}
