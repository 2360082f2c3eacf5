// SPDX-License-Identifier: GPL-2.0

//! A port of the subnet, as the core is told of it.

use rrdma_core::device::{Fabric, Generation, PortState, PortStatus, Subnet};
use rrdma_subnet::{self as subnet, plan::Speed, PhysicalState};
use rrdma_wire::{Gid, Mtu};

pub(crate) fn gid(port: &subnet::PortStatus) -> Gid {
    let guid = port.guid.unwrap_or(0);
    Gid(((u128::from(port.gid_prefix) << 64) | u128::from(guid)).to_be_bytes())
}

/// The bits of a LID that choose a path to the port.
pub(crate) fn path_mask(port: &subnet::PortStatus) -> u16 {
    !(u16::MAX << port.lmc.min(7))
}

fn generation(speed: Speed) -> Generation {
    match speed {
        Speed::Sdr => Generation::Sdr,
        Speed::Ddr => Generation::Ddr,
        Speed::Qdr => Generation::Qdr,
        Speed::Fdr10 => Generation::Fdr10,
        Speed::Fdr => Generation::Fdr,
        Speed::Edr => Generation::Edr,
        Speed::Hdr => Generation::Hdr,
        Speed::Ndr => Generation::Ndr,
        Speed::Xdr => Generation::Xdr,
    }
}

pub(crate) fn for_core(port: &subnet::PortStatus) -> PortStatus {
    let lanes = port
        .cable
        .map(|cable| (cable.width, generation(cable.speed)));
    PortStatus {
        state: match (port.state, port.physical) {
            (subnet::PortState::Down, PhysicalState::Disabled) => PortState::Disabled,
            (subnet::PortState::Down, _) => PortState::Polling,
            (subnet::PortState::Init, _) => PortState::Init,
            (subnet::PortState::Armed, _) => PortState::Armed,
            (subnet::PortState::Active, _) => PortState::Active,
        },
        mtu: Mtu::from_code(port.mtu).unwrap_or(Mtu::Bytes256),
        speed: None,
        fabric: Fabric::InfiniBand(Subnet {
            lid: port.lid,
            lmc: port.lmc,
            sm_lid: port.sm_lid,
            sm_sl: port.sm_sl,
            capabilities: port.capabilities,
            gid: gid(port),
            pkeys: port.pkeys,
            timeout: port.subnet_timeout,
            bad_pkeys: port.bad_pkeys,
            lanes: lanes.or(Some((4, Generation::Sdr))),
        }),
    }
}
