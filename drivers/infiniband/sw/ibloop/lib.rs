// SPDX-License-Identifier: GPL-2.0

//! The smallest InfiniBand subnet: two adapters, `ibloop0` and `ibloop1`, and one cable.

mod clock;

use kernel::prelude::*;
use rrdma_abstractions::netlink::Refusal;
use rrdma_core::{
    device::{DeviceName, Setting},
    faults::Fault,
    verbs::QpEvent,
};
use rrdma_fabric::{refusal, Attachment, Builder, Fabric};
use rrdma_subnet::plan::{Cable, Kind, Node, PortId, Speed};

module! {
    type: Ibloop,
    name: "rrdma_ibloop",
    authors: ["The rrdma developers"],
    description: "Two InfiniBand adapters, cabled together",
    license: "GPL",
}

/// The IEEE identifier that means "none" (A3.3.1).
const NO_VENDOR: u32 = 0xff_ffff;

/// `guid` is a locally administered one.
fn add_adapter(builder: &mut Builder, name: &CStr, guid: u64) -> Result<Attachment, Refusal> {
    let adapter = Node {
        kind: Kind::Adapter,
        ports: 1,
        guid,
        system_guid: guid,
        vendor_id: NO_VENDOR,
        device_id: 0,
        is_enhanced: false,
        id: name.to_bytes(),
        description: name.to_bytes(),
    };
    let node = builder.add_node(&adapter).map_err(refusal)?;
    (builder.set_port_guid(PortId { node, port: 1 }, guid | 1)).map_err(refusal)?;
    Ok(Attachment {
        node,
        name: DeviceName::new(name)?,
        is_named_by_user: false,
        clock: clock::new()?,
        settings: kernel::kvec![
            Setting::every(c"qp_error_every", Fault::Event(QpEvent::Fatal)),
            Setting::every(c"drop_every", Fault::DropSent),
        ]?,
    })
}

fn fabric() -> Result<Fabric, Refusal> {
    let mut builder = Builder::new();
    let first = add_adapter(&mut builder, c"ibloop0", 0x0200_0000_0000_0010)?;
    let second = add_adapter(&mut builder, c"ibloop1", 0x0200_0000_0000_0020)?;
    let cable = Cable {
        ends: [first.node, second.node].map(|node| PortId { node, port: 1 }),
        width: 4,
        speed: Speed::Sdr,
    };
    builder.add_cable(&cable).map_err(refusal)?;
    Fabric::new(builder, kernel::kvec![first, second]?)
}

struct Ibloop {
    _fabric: Fabric,
}

impl kernel::Module for Ibloop {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let _fabric = fabric().map_err(|refusal| refusal.errno())?;
        Ok(Self { _fabric })
    }
}
