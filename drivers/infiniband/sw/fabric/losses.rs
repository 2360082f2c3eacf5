// SPDX-License-Identifier: GPL-2.0

//! Why the subnet has lost a port's packets.

use kernel::prelude::*;
use rrdma_core::reasons::Why;
use rrdma_subnet::Loss;

/// A counter of the port that has sent them. The order is that of [`NAMES`].
#[derive(Clone, Copy)]
pub(crate) enum Lost {
    LinkNotReady,
    UnknownLid,
    InLoop,
    Discarded,
    NotReceived,
    NoRoom,
}

pub(crate) const NAMES: [&CStr; 6] = [
    c"lost_link_not_ready",
    c"lost_unknown_lid",
    c"lost_in_loop",
    c"lost_discarded",
    c"lost_not_received",
    c"lost_no_room",
];

impl From<Loss> for Lost {
    fn from(loss: Loss) -> Self {
        match loss {
            Loss::LinkNotReady => Self::LinkNotReady,
            Loss::NoRoute | Loss::UnknownLid => Self::UnknownLid,
            Loss::HopLimit => Self::InLoop,
            Loss::NotReceived => Self::NotReceived,
            Loss::BadDirectedRoute
            | Loss::Partition
            | Loss::TooLong
            | Loss::NoVirtualLane
            | Loss::BadKey => Self::Discarded,
        }
    }
}

impl Lost {
    pub(crate) fn why(self, lid: u16) -> Why {
        match self {
            Self::LinkNotReady => Why::LinkNotActive { lid },
            Self::UnknownLid => Why::LidUnreachable { lid },
            Self::InLoop => Why::RoutingLoop { lid },
            Self::Discarded => Why::FabricDiscard { lid },
            Self::NotReceived => Why::NotAttachedNode { lid },
            Self::NoRoom => Why::NoMemory,
        }
    }
}
