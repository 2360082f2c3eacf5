// SPDX-License-Identifier: GPL-2.0

//! Keeping a link's port in step with its network device.

use super::{Link, Links};
use crate::device::{Fabric, GidEntry, Port, PortState, PortStatus, GID_TABLE_LEN};
use kernel::{
    prelude::*,
    sync::{aref::ARef, Arc},
};
use rrdma_abstractions::{
    crypto::random,
    deferred::{now, Deferred, Work},
    net::{Change, Namespace, NamespaceTag, NetDevice, Notifier, Observer, Rtnl},
    new_deferred,
};
use rrdma_wire::{Gid, Mtu};

/// How long to wait for memory before reading the addresses again.
const RETRY_NS: u64 = 100_000_000;

/// The modified EUI-64 of the Ethernet address, or a random local one if there is none.
pub(super) fn guid(rtnl: &Rtnl, netdev: &NetDevice) -> u64 {
    match netdev.mac(rtnl) {
        Some([a, b, c, d, e, f]) => u64::from_be_bytes([a ^ 2, b, c, 0xff, 0xfe, d, e, f]),
        None => (random() >> 8) | (2 << 56),
    }
}

pub(super) fn new_port(
    rtnl: &Rtnl,
    all: &Links,
    netdev: &NetDevice,
    namespace: &Namespace,
) -> Result<Arc<Port>> {
    let status = status(rtnl, netdev, netdev.speed(rtnl));
    let port = Port::in_namespace(1, status, Some(NamespaceTag::new(namespace)))?;
    let addresses = addresses(rtnl, &interfaces(rtnl, &all.links.lock(), netdev)?)?;
    port.set_addresses(&addresses, netdev.awaits_link_local(rtnl));
    Ok(port)
}

fn status(rtnl: &Rtnl, netdev: &NetDevice, speed: Option<u32>) -> PortStatus {
    PortStatus {
        state: match (netdev.is_up(), netdev.has_carrier()) {
            (false, _) => PortState::Disabled,
            (true, false) => PortState::Polling,
            (true, true) => PortState::Active,
        },
        mtu: Mtu::for_link(netdev.mtu()).unwrap_or(Mtu::Bytes256),
        speed,
        fabric: Fabric::Ethernet {
            interface: netdev.index(),
            name: netdev.name(rtnl),
        },
    }
}

/// A network device, then the VLANs and macvlans that are stacked on it. One that is in another
/// namespace, or has a link of its own, is left out with all that is above it.
fn interfaces(rtnl: &Rtnl, links: &[Link], netdev: &NetDevice) -> Result<KVVec<ARef<NetDevice>>> {
    let mut found = KVVec::new();
    found.push(ARef::from(netdev), GFP_KERNEL)?;
    for next in 0..usize::MAX {
        let Some(parent) = found.get(next).cloned() else {
            break;
        };
        for child in parent.children(rtnl) {
            if !links.iter().any(|link| link.is_on(child)) {
                found.push(child.into(), GFP_KERNEL)?;
            }
        }
    }
    Ok(found)
}

fn addresses(rtnl: &Rtnl, interfaces: &[ARef<NetDevice>]) -> Result<KVVec<GidEntry>> {
    let mut count = 0usize;
    for interface in interfaces {
        interface.for_each_address(|_| count = count.saturating_add(1));
    }
    // One that comes between the two walks also causes another update.
    let mut found = KVVec::with_capacity(count, GFP_KERNEL)?;
    for interface in interfaces {
        interface.for_each_address(|address| {
            let _has_room = found.push_within_capacity(GidEntry {
                gid: Gid::from_ip(address),
                interface: interface.index(),
                name: interface.name(rtnl),
            });
        });
    }
    Ok(found)
}

impl Link {
    pub(super) fn is_on(&self, netdev: &NetDevice) -> bool {
        (self.netdev.as_deref()).is_some_and(|own| core::ptr::eq(own, netdev))
    }

    /// Lets go of its network device, and has the driver do so. Whoever deletes that waits for this.
    pub(super) fn orphan(&mut self, rtnl: &Rtnl) {
        self.netdev = None;
        // The link can stay for as long as a user takes to leave. Nobody may bind to it meanwhile.
        self.port.set_addresses(&[], false);
        // A provider that has gone has let go already, and an empty list needs no memory.
        if let Ok(provider) = self.device.provider() {
            let _ = provider.set_interfaces(rtnl, &[]);
        }
    }

    fn refresh(&self, rtnl: &Rtnl, links: &[Link], speed: Option<u32>) -> Result {
        // The provider goes shortly before the link does.
        let (Some(netdev), Ok(provider)) = (&self.netdev, self.device.provider()) else {
            return Ok(());
        };
        self.port.set_status(status(rtnl, netdev, speed));
        let interfaces = interfaces(rtnl, links, netdev)?;
        // Before their addresses show, so that whoever sees one can use it.
        provider.set_interfaces(rtnl, &interfaces)?;
        drop(provider);
        let addresses = addresses(rtnl, &interfaces)?;
        let awaits_link_local = netdev.awaits_link_local(rtnl);
        if self.port.set_addresses(&addresses, awaits_link_local) && addresses.len() > GID_TABLE_LEN
        {
            let name = self.device.name();
            let name = name.as_cstr();
            pr_notice!("{name}: only {GID_TABLE_LEN} addresses fit the GID table\n");
        }
        Ok(())
    }
}

/// Reads for every link what a notifier cannot: addresses change in atomic context, and asking for
/// the speed takes a lock that some notifications hold.
pub(super) fn refresh(rtnl: &Rtnl, all: &Links) -> Result {
    // A network device's lock comes before that of the links, so they are unlocked while it is
    // asked. The RTNL keeps them in their places.
    let netdev_at = |index: usize| Some(all.links.lock().get(index)?.netdev.clone());
    let mut outcome = Ok(());
    for (index, netdev) in (0..usize::MAX).map_while(netdev_at).enumerate() {
        let Some(netdev) = netdev else {
            continue;
        };
        let (speed, links) = (netdev.speed(rtnl), all.links.lock());
        if let Some(link) = links.get(index) {
            outcome = outcome.and(link.refresh(rtnl, &links, speed));
        }
    }
    outcome
}

struct Refresh;

impl Work for Refresh {
    fn run(this: &Deferred<Self>) {
        if Links::get().is_ok_and(|links| refresh(&Rtnl::lock(), &links).is_err()) {
            this.schedule_at(now().saturating_add(RETRY_NS));
        }
    }
}

/// Deletes the links whose network devices have gone.
struct Reaper;

impl Work for Reaper {
    fn run(_: &Deferred<Self>) {
        if let Ok(links) = Links::get() {
            links.delete_orphans();
        }
    }
}

#[pin_data]
struct Changes {
    #[pin]
    refresh: Deferred<Refresh>,
    #[pin]
    reaper: Deferred<Reaper>,
}

impl Observer for Changes {
    fn device_changed(&self, rtnl: &Rtnl, netdev: &NetDevice, change: Change) {
        let Ok(all) = Links::get() else {
            return;
        };
        let mut links = all.links.lock();
        for link in links.iter_mut().filter(|link| link.is_on(netdev)) {
            if change == Change::Unregister {
                link.orphan(rtnl);
                self.reaper.schedule();
                continue;
            }
            // At once, so that a port that goes down and up again is seen to.
            let speed = link.port.status().speed;
            link.port.set_status(status(rtnl, netdev, speed));
        }
        if !links.is_empty() {
            self.refresh.schedule();
        }
    }

    fn addresses_changed(&self) {
        self.refresh.schedule();
    }
}

/// Follows network devices for as long as it lives.
pub(super) struct Watcher {
    _notifier: Notifier<Changes>,
}

impl Watcher {
    pub(super) fn new() -> Result<Self> {
        let changes = try_pin_init!(Changes {
            refresh <- new_deferred!(Ok::<_, Error>(Refresh)),
            reaper <- new_deferred!(Ok::<_, Error>(Reaper)),
        });
        Ok(Self {
            _notifier: Notifier::new(&Arc::pin_init(changes, GFP_KERNEL)?)?,
        })
    }
}
