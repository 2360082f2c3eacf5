// SPDX-License-Identifier: GPL-2.0

//! Resolving address vectors, and the handles that name them.

use crate::{
    device::Device,
    keys::Domain,
    reasons::{refuse, Because, Limit, VerbResult, Why},
    types::{Address, AddressRequest, IdEntry, UseRef},
};
use core::convert::Infallible;
use kernel::{
    prelude::*,
    time::{delay::fsleep, Delta},
};
use rrdma_abstractions::{deferred::now, process::is_killed, sync::Entry};

const FLOW_LABEL_MASK: u32 = 0xf_ffff;

/// How long a neighbour may take to answer. By default ARP and NDP ask once a second.
const RESOLUTION_NS: u64 = 3_500_000_000;
const FIRST_PAUSE_US: i64 = 250;
const LONGEST_PAUSE_US: i64 = 32_000;

/// Repeats `attempt` while it gives the `EINPROGRESS` of [`Address::check_neighbour`].
pub(crate) fn until_resolved<R>(mut attempt: impl FnMut() -> VerbResult<R>) -> VerbResult<R> {
    let (give_up, mut pause) = (now().saturating_add(RESOLUTION_NS), FIRST_PAUSE_US);
    loop {
        let mut refused = match attempt() {
            Err(refused) if refused.errno == EINPROGRESS => refused,
            outcome => return outcome,
        };
        if now() >= give_up || is_killed() {
            refused.errno = ETIMEDOUT;
            return Err(refused);
        }
        fsleep(Delta::from_micros(pause));
        pause = pause.saturating_mul(2).min(LONGEST_PAUSE_US);
    }
}

impl Address {
    pub(crate) fn resolve(device: &Device, mut request: AddressRequest) -> VerbResult<Self> {
        let port = device.check_port(request.port)?;
        if !request.is_global && !port.is_roce() {
            return Ok(Self {
                request,
                source: port.gid(0).because(Why::BadGidIndex { index: 0 })?.gid,
                interface: 0,
                is_local: false,
            });
        }
        if !request.is_global {
            return refuse(EINVAL, Why::GrhRequired);
        }
        if request.destination.is_zero() {
            return refuse(EINVAL, Why::DgidZero);
        }
        let index = request.source_index;
        let source = port.gid(index.into()).because(Why::BadGidIndex {
            index: index.into(),
        })?;
        let (from, to) = (source.gid.to_ip(), request.destination.to_ip());
        if from.is_ipv4() != to.is_ipv4() {
            return refuse(EINVAL, Why::GidFamily { index, from, to });
        }
        request.flow_label &= FLOW_LABEL_MASK;
        Ok(Self {
            source: source.gid,
            interface: source.interface,
            is_local: port.is_own(source.interface, source.gid, request.destination),
            request,
        })
    }

    /// Fails if there is no route, and with `EINPROGRESS` while its next hop is being asked for.
    pub(crate) fn check_neighbour(&self, device: &Device) -> VerbResult {
        let (port, peer) = (
            device.check_port(self.request.port)?,
            self.request.destination,
        );
        let (from, to) = (self.source.to_ip(), peer.to_ip());
        let probe = || port.probe(self.interface, self.source, peer);
        match self.is_local || probe().because(Why::NoRoute { from, to })? {
            true => Ok(()),
            false => refuse(EINPROGRESS, Why::NoNeighbour { to }),
        }
    }
}

/// An address handle. Sends that name it fail once it has been dropped.
pub struct Ah {
    _address: Entry<Address>,
    _pd: UseRef<Domain>,
    entry: IdEntry<()>,
}

impl Ah {
    /// Waits for the neighbour, as [`Qp::modify`](super::Qp::modify) does.
    pub(crate) fn new(
        device: &Device,
        pd: UseRef<Domain>,
        request: AddressRequest,
    ) -> VerbResult<Self> {
        let address = Address::resolve(device, request)?;
        until_resolved(|| address.check_neighbour(device))?;
        Self::unchecked(device, pd, address)
    }

    /// For those who serve many peers from one thread, and repeat what is lost.
    pub(crate) fn unchecked(
        device: &Device,
        pd: UseRef<Domain>,
        address: Address,
    ) -> VerbResult<Self> {
        let entry = device.admit(Limit::Ahs, &device.restrack.ahs, ())?;
        Ok(Self {
            _address: pd
                .addresses
                .insert::<Infallible>(entry.id(), address)
                .or_system()?,
            _pd: pd,
            entry,
        })
    }

    /// What a [`Destination`](super::Destination) names it by. It is never 0.
    pub fn number(&self) -> u32 {
        self.entry.id()
    }
}
