// SPDX-License-Identifier: GPL-2.0

//! The two ports and the link between them. One lock covers both ends.

use crate::work_queues::{Datagram, WorkQueues};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::{deferred::now, new_spinlock_bh, sync::SpinLockBh};
use rrdma_core::{
    device::{Fabric, Port, PortState, PortStatus, Setting, Subnet},
    faults::Fault,
    provider::PortCounters,
    verbs::{QpEvent, UdSource},
};
use rrdma_mgmt::{
    sma::{self, Changes, Identity, PhysicalState, Sma, Verdict},
    Instant,
};
use rrdma_wire::{
    mad::{Mad, PERMISSIVE_LID},
    Mtu, Qpn,
};

/// What a packet has besides its MAD, as the counters reckon it: LRH, BTH, DETH and ICRC.
const OVERHEAD: u64 = 8 + 12 + 8 + 4;

/// Why a port's packets were lost. The order is that of [`COUNTER_NAMES`].
#[derive(Clone, Copy)]
enum Loss {
    LinkNotReady,
    UnknownLid,
    Injected,
    NotReceived,
}

pub(crate) const COUNTER_NAMES: [&CStr; 4] = [
    c"lost_link_not_ready",
    c"lost_unknown_lid",
    c"lost_injected",
    c"lost_not_received",
];

#[derive(Clone, Copy)]
pub(crate) enum Side {
    First,
    Second,
}

impl Side {
    pub(crate) fn name(self) -> &'static CStr {
        self.of([c"ibloop0", c"ibloop1"])
    }

    /// The GUIDs are locally administered ones, and the vendor is none.
    pub(crate) fn identity(self) -> Identity {
        let node_guid = self.of([0x0200_0000_0000_0010, 0x0200_0000_0000_0020]);
        Identity {
            system_guid: node_guid,
            node_guid,
            port_guid: node_guid | 1,
            vendor_id: [0xff; 3],
        }
    }

    fn of<T>(self, pair: [T; 2]) -> T {
        self.order(pair).0
    }

    /// This side's, and then the other's.
    pub(crate) fn order<T>(self, [first, second]: [T; 2]) -> (T, T) {
        match self {
            Self::First => (first, second),
            Self::Second => (second, first),
        }
    }
}

pub(crate) struct End {
    sma: Sma,
    /// By QP number.
    pub(crate) qps: [Option<WorkQueues>; 2],
    traffic: PortCounters,
    losses: [u64; COUNTER_NAMES.len()],
}

impl End {
    fn new(side: Side) -> Self {
        let mut sma = Sma::new(side.identity(), side.name().to_bytes());
        sma.train(true);
        Self {
            sma,
            qps: [None, None],
            traffic: PortCounters::default(),
            losses: Default::default(),
        }
    }

    fn status(&self) -> PortStatus {
        let sma = &self.sma;
        PortStatus {
            state: match (sma.state(), sma.physical_state()) {
                (sma::PortState::Down, PhysicalState::Disabled) => PortState::Disabled,
                (sma::PortState::Down, _) => PortState::Polling,
                (sma::PortState::Init, _) => PortState::Init,
                (sma::PortState::Armed, _) => PortState::Armed,
                (sma::PortState::Active, _) => PortState::Active,
            },
            mtu: Mtu::from_code(sma.active_mtu()).unwrap_or(Mtu::Bytes256),
            speed: Some(10_000),
            fabric: Fabric::InfiniBand(Subnet {
                lid: sma.lid(),
                lmc: sma.lmc(),
                sm_lid: sma.sm_lid(),
                sm_sl: sma.sm_sl(),
                capabilities: sma.capability_mask(),
                gid: sma.gid(),
                pkeys: *sma.pkeys(),
            }),
        }
    }

    /// Sends a datagram to the port that has its LID: the far one, or this one.
    pub(crate) fn send(&mut self, far: &mut Self, datagram: &Datagram<'_>, is_dropped: bool) {
        if let Err(loss) = self.carry(far, datagram, is_dropped) {
            if let Some(count) = self.losses.get_mut(loss as usize) {
                *count = count.wrapping_add(1);
            }
        }
    }

    fn carry(
        &mut self,
        far: &mut Self,
        datagram: &Datagram<'_>,
        is_dropped: bool,
    ) -> Result<(), Loss> {
        let (route, is_smp) = (&datagram.route, datagram.from == Qpn::new(0));
        let is_directed = is_smp && route.lid == PERMISSIVE_LID;
        // SMPs pass as soon as there is a link. The rest must wait for a subnet manager.
        let (to_send, to_receive) = match is_smp {
            true => (sma::PortState::Init, sma::PortState::Init),
            false => (sma::PortState::Active, sma::PortState::Armed),
        };
        let bytes = OVERHEAD.wrapping_add(datagram.payload.len() as u64);
        if self.sma.state() < to_send {
            self.traffic.send_discards = self.traffic.send_discards.wrapping_add(1);
            return Err(Loss::LinkNotReady);
        }
        self.traffic.sent_packets = self.traffic.sent_packets.wrapping_add(1);
        self.traffic.sent_bytes = self.traffic.sent_bytes.wrapping_add(bytes);
        if is_dropped {
            return Err(Loss::Injected);
        }

        let own_lid = self.sma.lid() | (u16::from(route.path_bits) & self.lid_mask());
        let receiver = match route.lid {
            lid if !is_directed && self.sma.has_lid(lid) => self,
            lid if is_directed || far.sma.has_lid(lid) => far,
            _ => return Err(Loss::UnknownLid),
        };
        if receiver.sma.state() < to_receive {
            return Err(Loss::LinkNotReady);
        }
        receiver.traffic.received_packets = receiver.traffic.received_packets.wrapping_add(1);
        receiver.traffic.received_bytes = receiver.traffic.received_bytes.wrapping_add(bytes);
        let source = UdSource {
            qp: datagram.from,
            lid: if is_directed { PERMISSIVE_LID } else { own_lid },
            path_bits: if is_directed {
                0
            } else {
                (route.lid & receiver.lid_mask()) as u8
            },
            service_level: route.service_level,
            has_grh: false,
        };
        // QP0 talks only to QP0.
        let qp = receiver
            .qps
            .get_mut(datagram.to.get() as usize)
            .filter(|_| datagram.to == datagram.from);
        qp.and_then(|qp| qp.as_mut()?.receive(datagram.payload, source))
            .ok_or(Loss::NotReceived)
    }

    fn lid_mask(&self) -> u16 {
        !(u16::MAX << self.sma.lmc().min(7))
    }
}

/// What each side has outside the lock.
pub(crate) struct Plug {
    pub(crate) port: Arc<Port>,
    /// At every so many sends, the QP fails, or the packet is lost. 0 is never.
    pub(crate) faults: [Setting; 2],
}

#[pin_data]
pub(crate) struct Cable {
    #[pin]
    pub(crate) ends: SpinLockBh<[End; 2]>,
    plugs: [Plug; 2],
    /// Keeps an older status from being published over a newer one.
    #[pin]
    publishing: Mutex<()>,
}

impl Cable {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let plug = |side| {
            Port::new(sma::PORT, End::new(side).status()).map(|port| Plug {
                port,
                faults: [
                    Setting::every(c"qp_error_every", Fault::Event(QpEvent::Fatal)),
                    Setting::every(c"drop_every", Fault::DropAny),
                ],
            })
        };
        let cable = try_pin_init!(Self {
            plugs: [plug(Side::First)?, plug(Side::Second)?],
            ends <- new_spinlock_bh!([Side::First, Side::Second].map(End::new)),
            publishing <- new_mutex!(()),
        });
        Arc::pin_init(cable, GFP_KERNEL)
    }

    pub(crate) fn plug(&self, side: Side) -> &Plug {
        side.of(self.plugs.each_ref())
    }

    /// Runs `locked` on this side's end and the far one.
    pub(crate) fn with<R>(&self, side: Side, locked: impl FnOnce(&mut End, &mut End) -> R) -> R {
        let mut ends = self.ends.lock();
        let (near, far) = side.order(ends.each_mut());
        locked(near, far)
    }

    pub(crate) fn counter(&self, side: Side, index: usize) -> u64 {
        self.with(side, |end, _| end.losses.get(index).copied().unwrap_or(0))
    }

    pub(crate) fn port_counters(&self, side: Side) -> PortCounters {
        self.with(side, |end, _| end.traffic)
    }

    pub(crate) fn process(&self, side: Side, request: &Mad, answer: &mut Mad) -> Verdict {
        let verdict = self.with(side, |near, far| {
            let verdict = near.sma.process(request, answer, Instant(now()));
            if matches!(verdict, Verdict::Answered(changes) if changes.link_reset) {
                far.sma.train(near.sma.is_enabled());
            }
            verdict
        });
        if matches!(verdict, Verdict::Answered(changes) if changes != Changes::default()) {
            self.publish();
        }
        verdict
    }

    pub(crate) fn set_is_sm(&self, side: Side, is_sm: bool) {
        self.with(side, |end, _| end.sma.set_is_sm(is_sm));
        self.publish();
    }

    pub(crate) fn set_description(&self, side: Side, description: &[u8]) {
        self.with(side, |end, _| end.sma.set_description(description));
    }

    /// Tells the core what the agents have made of the ports.
    fn publish(&self) {
        let _publishing = self.publishing.lock();
        for side in [Side::First, Side::Second] {
            self.plug(side)
                .port
                .set_status(self.with(side, |end, _| end.status()));
        }
    }
}
