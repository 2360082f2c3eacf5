// SPDX-License-Identifier: GPL-2.0

//! Address vectors, and the handles that name them.

use super::{Domain, Hold};
use crate::device::{Device, Tracked};
use core::convert::Infallible;
use kernel::{
    prelude::*,
    time::{delay::fsleep, Delta},
};
use rrdma_abstractions::{deferred::now, process::is_killed, sync::Entry};
use rrdma_wire::Gid;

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

/// A destination, as a user states it.
#[derive(Clone, Copy, Default)]
pub struct AddressRequest {
    /// The port to send from.
    pub port: u8,
    /// The peer's LID. RoCE has none.
    pub lid: u16,
    /// The low bits of the LID to send from.
    pub path_bits: u8,
    /// The service level.
    pub service_level: u8,
    /// Whether the fields below apply. On RoCE they must.
    pub is_global: bool,
    /// The peer's address.
    pub destination: Gid,
    /// Which entry of the port's GID table to send from.
    pub source_index: u8,
    /// The IP hop limit.
    pub hop_limit: u8,
    /// The IP traffic class.
    pub traffic_class: u8,
    /// The IPv6 flow label, which also chooses the UDP source port.
    pub flow_label: u32,
}

/// A destination that has been checked against the port. Later changes to the GID table leave it
/// as it is.
#[derive(Clone, Copy)]
pub struct Address {
    /// What was asked for.
    pub request: AddressRequest,
    /// The address to send from, of the destination's family.
    pub source: Gid,
    /// The index of the interface that has it.
    pub interface: u32,
    /// Whether the kernel's routes lead from there back to the port itself.
    pub is_local: bool,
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
    _pd: Hold<Domain>,
    tracked: Tracked<()>,
}

impl Ah {
    /// Waits for the neighbour, as [`Qp::modify`](super::Qp::modify) does.
    pub(crate) fn new(device: &Device, pd: Hold<Domain>, request: AddressRequest) -> Result<Self> {
        let address = Address::resolve(device, request)?;
        until_resolved(|| address.check_neighbour(device))?;
        Self::unchecked(device, pd, address)
    }

    /// For those who serve many peers from one thread, and repeat what is lost.
    pub(crate) fn unchecked(device: &Device, pd: Hold<Domain>, address: Address) -> Result<Self> {
        let tracked = device.resources.ahs.track(())?;
        Ok(Self {
            _address: pd.addresses.insert::<Infallible>(tracked.id(), address)?,
            _pd: pd,
            tracked,
        })
    }

    /// What a [`Destination`](super::Destination) names it by. It is never 0.
    pub fn number(&self) -> u32 {
        self.tracked.id()
    }
}
