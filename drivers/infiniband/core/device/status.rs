// SPDX-License-Identifier: GPL-2.0

//! A port's changing properties.

use rrdma_abstractions::{net::InterfaceName, uapi};
use rrdma_wire::{Gid, Mtu};

/// The P_Key of the partition that every port starts in. RoCE has no subnet manager to add others.
pub const DEFAULT_PKEY: u16 = 0xffff;

/// Whether a port can carry traffic, and if not, why.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PortState {
    /// It has been switched off.
    Disabled,
    /// It is on, with no carrier.
    Polling,
    /// It has a link, and waits for a subnet manager.
    Init,
    /// A subnet manager has configured it. It receives, but sends only SMPs.
    Armed,
    /// It works.
    Active,
}

impl PortState {
    /// The number and name of InfiniBand's logical port state.
    pub fn logical(self) -> (u8, &'static str) {
        match self {
            Self::Disabled | Self::Polling => (1, "DOWN"),
            Self::Init => (2, "INIT"),
            Self::Armed => (3, "ARMED"),
            Self::Active => (4, "ACTIVE"),
        }
    }

    /// The number and name of InfiniBand's physical port state.
    pub fn physical(self) -> (u8, &'static str) {
        match self {
            Self::Polling => (2, "Polling"),
            Self::Disabled => (3, "Disabled"),
            Self::Init | Self::Armed | Self::Active => (5, "LinkUp"),
        }
    }

    /// Whether there is a link.
    pub fn has_link(self) -> bool {
        !matches!(self, Self::Disabled | Self::Polling)
    }
}

/// What a subnet manager has made of an InfiniBand port.
#[derive(Clone, Copy, Default)]
pub struct Subnet {
    /// Its first LID.
    pub lid: u16,
    /// It has two to this power LIDs.
    pub lmc: u8,
    /// The subnet manager's LID.
    pub sm_lid: u16,
    /// The service level to reach that by.
    pub sm_sl: u8,
    /// InfiniBand's capability mask.
    pub capabilities: u32,
    /// Its one GID: the subnet's prefix, and its own GUID.
    pub gid: Gid,
    /// Its P_Key table.
    pub pkeys: [u16; 32],
}

/// What a port is plugged into. A port keeps its kind.
#[derive(Clone, Copy)]
pub enum Fabric {
    /// RoCE, on a network device.
    Ethernet {
        /// That device's index.
        interface: u32,
        /// Its name.
        name: InterfaceName,
    },
    /// An InfiniBand subnet.
    InfiniBand(Subnet),
}

/// A port's properties at one moment.
#[derive(Clone, Copy)]
pub struct PortStatus {
    /// Its state.
    pub state: PortState,
    /// The largest path MTU that its link carries.
    pub mtu: Mtu,
    /// The link's speed in Mb/s, if that is known.
    pub speed: Option<u32>,
    /// What it is plugged into.
    pub fabric: Fabric,
}

/// A link's speed as InfiniBand states it: lanes, and a generation of lane.
pub(crate) struct Rate {
    pub(crate) width_code: u8,
    pub(crate) lanes: u32,
    pub(crate) speed_code: u8,
    pub(crate) generation: &'static str,
    pub(crate) mbps: u32,
}

impl PortStatus {
    /// Its place in its subnet. A RoCE port reads as zeros, apart from its capabilities.
    pub fn subnet(&self) -> Subnet {
        match self.fabric {
            Fabric::InfiniBand(subnet) => subnet,
            Fabric::Ethernet { .. } => Subnet {
                capabilities: uapi::IB_UVERBS_PCF_IP_BASED_GIDS | uapi::IB_UVERBS_PCF_CM_SUP,
                ..Subnet::default()
            },
        }
    }

    /// Its P_Key table.
    pub fn pkeys(&self) -> &[u16] {
        match &self.fabric {
            Fabric::Ethernet { .. } => &[DEFAULT_PKEY],
            Fabric::InfiniBand(subnet) => &subnet.pkeys,
        }
    }

    /// InfiniBand's codes for the width and the speed of its link.
    pub fn width_and_speed(&self) -> (u8, u8) {
        let rate = self.rate();
        (rate.width_code, rate.speed_code)
    }

    /// The slowest InfiniBand rate that is no slower than the link.
    pub(crate) fn rate(&self) -> Rate {
        let rate = |lanes, speed_code, generation, mbps| Rate {
            width_code: if lanes == 1 { 1 } else { 2 },
            lanes,
            speed_code,
            generation,
            mbps,
        };
        match self.speed.unwrap_or(0) {
            10_000 if matches!(self.fabric, Fabric::InfiniBand(_)) => rate(4, 1, "SDR", 10_000),
            0..=2_500 => rate(1, 1, "SDR", 2_500),
            2_501..=5_000 => rate(1, 2, "DDR", 5_000),
            5_001..=10_000 => rate(1, 4, "QDR", 10_000),
            10_001..=25_000 => rate(1, 32, "EDR", 25_000),
            25_001..=40_000 => rate(4, 4, "QDR", 40_000),
            40_001..=50_000 => rate(1, 64, "HDR", 50_000),
            50_001..=100_000 => rate(4, 32, "EDR", 100_000),
            100_001..=200_000 => rate(4, 64, "HDR", 200_000),
            200_001.. => rate(4, 128, "NDR", 400_000),
        }
    }
}
