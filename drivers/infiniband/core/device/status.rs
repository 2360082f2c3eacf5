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

/// A generation of InfiniBand lane.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Generation {
    Sdr,
    Ddr,
    Qdr,
    Fdr10,
    Fdr,
    Edr,
    Hdr,
    Ndr,
    Xdr,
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
    /// A packet crosses the subnet within 4.096 µs times two to this power.
    pub timeout: u8,
    /// How many packets have come with a P_Key that it lacks.
    pub bad_pkeys: u16,
    /// The lanes of its link. Without them, the port's speed is taken for one of Ethernet's.
    pub lanes: Option<(u8, Generation)>,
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

    /// Where its table has a P_Key of that partition. A full membership comes before a limited one.
    pub fn find_pkey(&self, pkey: u16) -> Option<u16> {
        const FULL: u16 = 1 << 15;

        let find = |wanted| (0..).zip(self.pkeys()).find(|&(_, &own)| own == wanted);
        let found = find(pkey | FULL).or_else(|| find(pkey & !FULL));
        found.filter(|_| pkey & !FULL != 0).map(|(index, _)| index)
    }

    /// That of its link or, on Ethernet, the slowest that is no slower.
    pub(crate) fn rate(&self) -> Rate {
        use Generation::*;

        let (lanes, generation) = self
            .subnet()
            .lanes
            .unwrap_or(match self.speed.unwrap_or(0) {
                0..=2_500 => (1, Sdr),
                2_501..=5_000 => (1, Ddr),
                5_001..=10_000 => (1, Qdr),
                10_001..=25_000 => (1, Edr),
                25_001..=40_000 => (4, Qdr),
                40_001..=50_000 => (1, Hdr),
                50_001..=100_000 => (4, Edr),
                100_001..=200_000 => (4, Hdr),
                200_001.. => (4, Ndr),
            });
        // The code has eight bits, so XDR shares NDR's.
        let (speed_code, generation, mbps) = match generation {
            Sdr => (1, "SDR", 2_500u32),
            Ddr => (2, "DDR", 5_000),
            Qdr => (4, "QDR", 10_000),
            Fdr10 => (8, "FDR10", 10_000),
            Fdr => (16, "FDR", 14_000),
            Edr => (32, "EDR", 25_000),
            Hdr => (64, "HDR", 50_000),
            Ndr => (128, "NDR", 100_000),
            Xdr => (128, "XDR", 200_000),
        };
        Rate {
            width_code: match lanes {
                4 => 2,
                8 => 4,
                12 => 8,
                2 => 16,
                _ => 1,
            },
            lanes: lanes.into(),
            speed_code,
            generation,
            mbps: mbps.saturating_mul(lanes.into()),
        }
    }
}
