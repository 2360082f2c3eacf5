// SPDX-License-Identifier: GPL-2.0

//! Hearing of changes to network devices and their addresses, in every namespace.

use super::{NetDevice, Rtnl};
use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};
use rrdma_sys as sys;

/// What happened to a device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// It is being deleted, or is leaving its namespace.
    Unregister,
    /// Anything else: its state, carrier, MTU, name or the devices above it.
    Other,
}

/// Receives notifications.
pub trait Observer: Send + Sync + 'static {
    /// A device changed. May sleep.
    fn device_changed(&self, rtnl: &Rtnl, device: &NetDevice, change: Change);

    /// Some device gained or lost an address. Must not sleep.
    fn addresses_changed(&self);
}

type Chain = unsafe extern "C" fn(*mut sys::notifier_block) -> c_int;

/// The block comes first, so that a pointer to it is a pointer to the whole.
#[repr(C)]
struct Block<O> {
    raw: Opaque<sys::notifier_block>,
    observer: Arc<O>,
}

/// # Invariants
///
/// `block` is on the chain that `unregister` takes it off.
struct Subscription<O> {
    block: Pin<KBox<Block<O>>>,
    unregister: Chain,
}

impl<O> Subscription<O> {
    /// # Safety
    ///
    /// The functions must be the pair of one chain, whose calls `call` understands.
    unsafe fn new(
        observer: &Arc<O>,
        call: sys::notifier_fn_t,
        [register, unregister]: [Chain; 2],
    ) -> Result<Self> {
        let raw = Opaque::new(sys::notifier_block {
            notifier_call: call,
            ..Default::default()
        });
        let observer = observer.clone();
        let block = KBox::pin(Block { raw, observer }, GFP_KERNEL)?;
        // SAFETY: The block is pinned, and `drop` takes it off the chain.
        to_result(unsafe { register(block.raw.get()) })?;
        Ok(Self { block, unregister })
    }
}

impl<O> Drop for Subscription<O> {
    fn drop(&mut self) {
        // SAFETY: The block is on that chain. Afterwards no call is using it.
        unsafe { (self.unregister)(self.block.raw.get()) };
    }
}

/// Notifies an observer until it is dropped. Making and dropping it take the RTNL.
pub struct Notifier<O> {
    _chains: [Subscription<O>; 3],
}

// SAFETY: The blocks are touched only by the kernel, and the observer is `Send + Sync`.
unsafe impl<O: Observer> Send for Notifier<O> {}
// SAFETY: As above.
unsafe impl<O: Observer> Sync for Notifier<O> {}

impl<O: Observer> Notifier<O> {
    /// Starts the notifications.
    pub fn new(observer: &Arc<O>) -> Result<Self> {
        let devices: [Chain; 2] = [
            sys::register_netdevice_notifier,
            sys::unregister_netdevice_notifier,
        ];
        let ipv4: [Chain; 2] = [
            sys::register_inetaddr_notifier,
            sys::unregister_inetaddr_notifier,
        ];
        let ipv6: [Chain; 2] = [
            sys::register_inet6addr_notifier,
            sys::unregister_inet6addr_notifier,
        ];
        // SAFETY: Each pair belongs together, and `device` is on the chain for devices.
        let _chains = unsafe {
            [
                Subscription::new(observer, Some(Self::device), devices)?,
                Subscription::new(observer, Some(Self::address), ipv4)?,
                Subscription::new(observer, Some(Self::address), ipv6)?,
            ]
        };
        Ok(Self { _chains })
    }

    /// # Safety
    ///
    /// Only the chain for devices may call this, on a `Block<O>`.
    unsafe extern "C" fn device(
        block: *mut sys::notifier_block,
        event: c_ulong,
        info: *mut c_void,
    ) -> c_int {
        let change = match u32::try_from(event) {
            Ok(sys::NETDEV_UNREGISTER) => Change::Unregister,
            // The device is not registered, so nobody may take a reference to it.
            Ok(sys::NETDEV_POST_INIT | sys::NETDEV_PRE_UNINIT) => return sys::NOTIFY_DONE as c_int,
            _ => Change::Other,
        };
        // SAFETY: That chain runs under the RTNL, and passes a device that is valid meanwhile.
        unsafe {
            if let Some(device) = NetDevice::from_raw(sys::netdev_notifier_info_to_dev(info)) {
                let observer = &(*block.cast::<Block<O>>()).observer;
                observer.device_changed(Rtnl::assume_held(), device, change);
            }
        }
        sys::NOTIFY_DONE as c_int
    }

    /// # Safety
    ///
    /// Only a notifier chain may call this, on a `Block<O>`.
    unsafe extern "C" fn address(
        block: *mut sys::notifier_block,
        _: c_ulong,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: By the caller's guarantee.
        unsafe { &*block.cast::<Block<O>>() }
            .observer
            .addresses_changed();
        sys::NOTIFY_DONE as c_int
    }
}
