// SPDX-License-Identifier: GPL-2.0

//! Resolving address vectors, and the handles that name them.

use crate::{
    device::Device,
    keys::Domain,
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
pub(crate) fn until_resolved<R>(mut attempt: impl FnMut() -> Result<R>) -> Result<R> {
    let (give_up, mut pause) = (now().saturating_add(RESOLUTION_NS), FIRST_PAUSE_US);
    loop {
        match attempt() {
            Err(error) if error == EINPROGRESS => {}
            outcome => return outcome,
        }
        if now() >= give_up || is_killed() {
            return Err(ETIMEDOUT);
        }
        fsleep(Delta::from_micros(pause));
        pause = pause.saturating_mul(2).min(LONGEST_PAUSE_US);
    }
}

impl Address {
    pub(crate) fn resolve(device: &Device, mut request: AddressRequest) -> Result<Self> {
        let port = device.port(request.port)?;
        if !request.is_global && !port.is_roce() {
            return Ok(Self {
                request,
                source: port.gid(0)?.gid,
                interface: 0,
                is_local: false,
            });
        }
        if !request.is_global || request.destination.is_zero() {
            return Err(EINVAL);
        }
        let source = port.gid(request.source_index.into())?;
        if source.gid.to_ip().is_ipv4() != request.destination.to_ip().is_ipv4() {
            return Err(EINVAL);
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
    pub(crate) fn check_neighbour(&self, device: &Device) -> Result {
        let (port, to) = (device.port(self.request.port)?, self.request.destination);
        let is_known = self.is_local || port.probe(self.interface, self.source, to)?;
        is_known.then_some(()).ok_or(EINPROGRESS)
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
    ) -> Result<Self> {
        let address = Address::resolve(device, request)?;
        until_resolved(|| address.check_neighbour(device))?;
        Self::unchecked(device, pd, address)
    }

    /// For those who serve many peers from one thread, and repeat what is lost.
    pub(crate) fn unchecked(device: &Device, pd: UseRef<Domain>, address: Address) -> Result<Self> {
        let entry = device.restrack.ahs.insert(())?;
        Ok(Self {
            _address: pd.addresses.insert::<Infallible>(entry.id(), address)?,
            _pd: pd,
            entry,
        })
    }

    /// What a [`Destination`](super::Destination) names it by. It is never 0.
    pub fn number(&self) -> u32 {
        self.entry.id()
    }
}
