// SPDX-License-Identifier: GPL-2.0

//! `struct ib_client`. Each is a client of the core, behind one that describes the devices to C.

use crate::{
    c, cq,
    device::Device,
    object::{errno, Ptr},
    post, srq,
};
use core::ptr;
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use rrdma_abstractions::sync::{Publication, Published};
use rrdma_core::{
    device::{self as core_device, Event, PortEvent},
    registry::{Client, ClientRegistration},
};

static CLIENTS: Published<Clients> = Published::new();

pub(crate) struct Service {
    _clients: Publication<Clients>,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let clients = try_pin_init!(Clients {
            devices: ClientRegistration::new(Arc::new(Devices::new()?, GFP_KERNEL)?)?,
            slots <- new_mutex!(KVec::new()),
        });
        Ok(Self {
            _clients: CLIENTS.publish(Arc::pin_init(clients, GFP_KERNEL)?)?,
        })
    }
}

enum Slot {
    Free,
    /// Its client is being registered or unregistered, with no lock of ours held.
    Changing,
    Taken {
        _registration: ClientRegistration<CClient>,
    },
}

#[pin_data]
struct Clients {
    devices: ClientRegistration<Devices>,
    /// By `client_id`.
    #[pin]
    slots: Mutex<KVec<Slot>>,
}

impl Clients {
    fn reserve(&self) -> Result<u32> {
        let mut slots = self.slots.lock();
        if let Some((id, slot)) = (0..)
            .zip(slots.iter_mut())
            .find(|(_, slot)| matches!(slot, Slot::Free))
        {
            *slot = Slot::Changing;
            return Ok(id);
        }
        let id = slots.len().try_into()?;
        slots.push(Slot::Changing, GFP_KERNEL)?;
        Ok(id)
    }

    fn replace(&self, id: u32, new: Slot) -> Option<Slot> {
        Some(core::mem::replace(
            self.slots.lock().get_mut(id as usize)?,
            new,
        ))
    }
}

/// What C knows a device as. It has none if it cannot serve storage, or is being removed.
pub(crate) fn find_device(device: &core_device::Device) -> Option<Arc<Device>> {
    CLIENTS.get()?.devices.data(device)
}

/// # Invariants
///
/// Owns a root device, which is the parent of the InfiniBand devices.
struct Devices(Ptr<c::device>);

impl Devices {
    fn new() -> Result<Self> {
        // SAFETY: The name is a C string, and the owner is optional.
        let root = unsafe { c::__root_device_register(c"rrdma".as_char_ptr(), ptr::null_mut()) };
        Ok(Self(Ptr(from_err_ptr(root)?)))
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        // SAFETY: By the invariant. Its children have gone with the C clients.
        unsafe { c::root_device_unregister(self.0 .0) }
    }
}

fn set_ops(ops: &mut c::ib_device_ops) {
    ops.post_send = Some(post::post_send);
    ops.post_recv = Some(post::post_recv);
    ops.post_srq_recv = Some(post::post_srq_recv);
    ops.poll_cq = Some(cq::poll_cq);
    ops.req_notify_cq = Some(cq::req_notify_cq);
    ops.create_srq = Some(srq::has_srqs);
}

impl Client for Devices {
    type Data = Arc<Device>;

    fn add(&self, device: &Arc<core_device::Device>) -> Result<Option<Arc<Device>>> {
        let parent = if device.port(1)?.is_roce() {
            ptr::null_mut()
        } else {
            self.0 .0
        };
        let serves = device.attributes().limits.fast_mr_segments != 0;
        serves
            .then(|| Device::new(device, parent, set_ops))
            .transpose()
    }

    /// The end of a callback is this module's code, which must not go while that runs.
    fn remove(&self, _: &core_device::Device, device: Arc<Device>) {
        device.flush_administrators();
    }

    fn event(&self, device: &Arc<Device>, event: Event) {
        match event {
            Event::Port(port, event) => {
                let kind = match event {
                    PortEvent::Active => c::IB_EVENT_PORT_ACTIVE,
                    PortEvent::Down => c::IB_EVENT_PORT_ERR,
                    PortEvent::GidChange => c::IB_EVENT_GID_CHANGE,
                    PortEvent::LidChange => c::IB_EVENT_LID_CHANGE,
                    PortEvent::PkeyChange => c::IB_EVENT_PKEY_CHANGE,
                    PortEvent::SmChange => c::IB_EVENT_SM_CHANGE,
                    PortEvent::Reregister => c::IB_EVENT_CLIENT_REREGISTER,
                    _ => return,
                };
                device.dispatch(kind, port);
            }
            Event::Renamed | Event::Moved => device.refresh(),
            _ => {}
        }
    }
}

/// # Invariants
///
/// The client is valid, and has its `client_id`.
struct CClient(Ptr<c::ib_client>);

impl CClient {
    fn data(&self, device: &Device) -> *mut c_void {
        // SAFETY: By the invariant. An xarray does its own locking.
        unsafe {
            c::xa_load(
                &raw mut (*device.as_ptr()).client_data,
                (*self.0 .0).client_id as usize,
            )
        }
    }

    fn forget(&self, device: &Device) {
        // SAFETY: By the invariant.
        unsafe { ib_set_client_data(device.as_ptr(), self.0 .0, ptr::null_mut()) }
    }
}

impl Client for CClient {
    type Data = Arc<Device>;

    /// In C, a client that fails only goes without that device.
    fn add(&self, device: &Arc<core_device::Device>) -> Result<Option<Arc<Device>>> {
        Ok(find_device(device).filter(|device| {
            // SAFETY: By the invariant.
            let is_added = unsafe { (*self.0 .0).add.is_none_or(|add| add(device.as_ptr()) == 0) };
            if !is_added {
                self.forget(device);
            }
            is_added
        }))
    }

    fn remove(&self, _: &core_device::Device, device: Arc<Device>) {
        // SAFETY: By the invariant.
        unsafe {
            (*self.0 .0)
                .remove
                .inspect(|remove| remove(device.as_ptr(), self.data(&device)))
        };
        self.forget(&device);
    }

    fn event(&self, device: &Arc<Device>, event: Event) {
        if let Event::Renamed | Event::Moved = event {
            // SAFETY: By the invariant.
            unsafe {
                (*self.0 .0)
                    .rename
                    .inspect(|rename| rename(device.as_ptr(), self.data(device)))
            };
        }
    }
}

#[no_mangle]
unsafe extern "C" fn ib_register_client(client: *mut c::ib_client) -> c_int {
    errno(|| {
        let clients = CLIENTS.get().ok_or(ENODEV)?;
        let id = clients.reserve()?;
        // SAFETY: By the contract, which also keeps the client until it is unregistered.
        unsafe { (*client).client_id = id };
        let _registration = Arc::new(CClient(Ptr(client)), GFP_KERNEL)
            .map_err(Error::from)
            .and_then(ClientRegistration::new)
            .inspect_err(|_| drop(clients.replace(id, Slot::Free)))?;
        clients.replace(id, Slot::Taken { _registration });
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn ib_unregister_client(client: *mut c::ib_client) {
    // SAFETY: By the contract.
    let id = unsafe { (*client).client_id };
    if let Some(clients) = CLIENTS.get() {
        drop(clients.replace(id, Slot::Changing));
        clients.replace(id, Slot::Free);
    }
}

#[no_mangle]
unsafe extern "C" fn ib_set_client_data(
    device: *mut c::ib_device,
    client: *mut c::ib_client,
    data: *mut c_void,
) {
    // SAFETY: By the contract. It has no way to report a failure, so there must be none.
    unsafe {
        c::xa_store(
            &raw mut (*device).client_data,
            (*client).client_id as usize,
            data,
            c::GFP_NOFAIL,
        )
    };
}

declared_in_c!(ib_register_client, ib_unregister_client, ib_set_client_data);
