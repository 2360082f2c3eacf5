// SPDX-License-Identifier: GPL-2.0

//! The calls of `ib_sa.h`. IPoIB makes them with interrupts off, so none but the last two sleeps.

use crate::{
    c,
    device::Device,
    object::{err_ptr, errno, Ptr},
    records,
};
use core::ptr;
use kernel::{
    error::from_result,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full, Relaxed},
        new_mutex, new_spinlock_irq, Arc, ArcBorrow, Mutex, MutexGuard, SpinLockIrq,
    },
    time::{delay::fsleep, Delta},
    types::Opaque,
};
use rrdma_core::sa::{
    MemberHandler, MemberRecord, Membership, PathHandler, PathRecord, QueryId, SaClient,
};

/// Keeps a client, and so the module of its callbacks, from being unregistered.
///
/// # Invariants
///
/// The client is registered, and its `users` counts this.
struct ClientUse(Ptr<c::ib_sa_client>);

/// # Safety
///
/// `client` must be valid for `'a`.
unsafe fn users<'a>(client: *mut c::ib_sa_client) -> &'a Atomic<c_int> {
    // SAFETY: By the caller's guarantee. Only this file touches the field, and atomically.
    unsafe { Atomic::from_ptr(&raw mut (*client).users.counter) }
}

impl ClientUse {
    /// # Safety
    ///
    /// `client` must be registered.
    unsafe fn new(client: *mut c::ib_sa_client) -> Self {
        // SAFETY: By the caller's guarantee.
        unsafe { users(client) }.add(1, Relaxed);
        Self(Ptr(client))
    }
}

impl Drop for ClientUse {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { users(self.0 .0) }.fetch_sub(1, Full);
    }
}

#[no_mangle]
unsafe extern "C" fn ib_sa_register_client(client: *mut c::ib_sa_client) {
    // SAFETY: By the contract.
    unsafe { users(client) }.store(0, Relaxed);
}

type PathCallback = unsafe extern "C" fn(c_int, *mut c::sa_path_rec, c_uint, *mut c_void);

struct Query {
    callback: Option<PathCallback>,
    context: Ptr<c_void>,
    _client: ClientUse,
}

impl PathHandler for Query {
    fn resolved(&self, path: Result<PathRecord>) {
        let mut record = path.as_ref().ok().map(records::path);
        let (status, paths) = path.map_or_else(|error| (error.to_errno(), 0), |_| (0, 1));
        let record = record.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
        if let Some(call) = self.callback {
            // SAFETY: By the contract.
            unsafe { call(status, record, paths, self.context.0) };
        }
    }
}

/// What C keeps for the query is the port's client, which lasts as long as the device.
#[no_mangle]
unsafe extern "C" fn ib_sa_path_rec_get(
    client: *mut c::ib_sa_client,
    device: *mut c::ib_device,
    port: u32,
    wanted: *mut c::sa_path_rec,
    mask: c::ib_sa_comp_mask,
    timeout_ms: c_ulong,
    _: c::gfp_t,
    callback: Option<PathCallback>,
    context: *mut c_void,
    query: *mut *mut c::ib_sa_query,
) -> c_int {
    // SAFETY: By the contract.
    let (device, wanted, _client) =
        unsafe { (Device::from_raw(device), &*wanted, ClientUse::new(client)) };
    from_result(|| {
        let (sa, wanted) = (device.administrator(port)?, records::read_path(wanted)?);
        let handler = Arc::new(
            Query {
                callback,
                context: Ptr(context),
                _client,
            },
            GFP_ATOMIC,
        )?;
        let timeout_ms = timeout_ms.try_into().unwrap_or(u32::MAX);
        // SAFETY: By the contract. It comes first, since the callback may clear it.
        unsafe { query.write(ptr::from_ref(sa).cast_mut().cast()) };
        let QueryId(id) =
            sa.query_path(&wanted, u64::from_be(mask), timeout_ms, handler, GFP_ATOMIC)?;
        Ok(id as c_int)
    })
}

#[no_mangle]
unsafe extern "C" fn ib_sa_cancel_query(id: c_int, query: *mut c::ib_sa_query) {
    // SAFETY: By the contract, it is from `ib_sa_path_rec_get`, on a device that is still there.
    unsafe { &*query.cast::<SaClient>() }.cancel(QueryId(id as u32));
}

/// The core has a reference to it for as long as it has its membership.
#[repr(C)]
#[pin_data]
struct Member {
    #[pin]
    raw: Opaque<c::ib_sa_multicast>,
    /// Whether C still has it. It is locked during a callback.
    #[pin]
    is_live: Mutex<bool>,
    #[pin]
    membership: SpinLockIrq<Option<Membership>>,
    _client: ClientUse,
}

// SAFETY: After it has been made, the C structure is written only under `is_live`.
unsafe impl Send for Member {}
// SAFETY: As above.
unsafe impl Sync for Member {}

impl Member {
    fn free(&self, mut is_live: MutexGuard<'_, bool>) {
        *is_live = false;
        let _membership = self.membership.lock().take();
    }
}

impl MemberHandler for Member {
    fn changed(&self, member: Result<MemberRecord>) {
        let (is_live, raw) = (self.is_live.lock(), self.raw.get());
        if !*is_live {
            return;
        }
        // SAFETY: By the contract, since C has it.
        let is_given_up = unsafe {
            let status = errno(|| member.map(|member| (*raw).rec = records::member(&member)));
            (*raw).callback.is_some_and(|call| call(status, raw) != 0)
        };
        if is_given_up {
            self.free(is_live);
        }
    }
}

#[no_mangle]
unsafe extern "C" fn ib_sa_join_multicast(
    client: *mut c::ib_sa_client,
    device: *mut c::ib_device,
    port: u32,
    wanted: *mut c::ib_sa_mcmember_rec,
    comp_mask: c::ib_sa_comp_mask,
    _: c::gfp_t,
    callback: Option<unsafe extern "C" fn(c_int, *mut c::ib_sa_multicast) -> c_int>,
    context: *mut c_void,
) -> *mut c::ib_sa_multicast {
    // SAFETY: By the contract.
    let (device, rec, _client) =
        unsafe { (Device::from_raw(device), *wanted, ClientUse::new(client)) };
    err_ptr(|| {
        let member = pin_init!(Member {
            raw: Opaque::new(c::ib_sa_multicast { rec, comp_mask, callback, context }),
            is_live <- new_mutex!(true),
            membership <- new_spinlock_irq!(None),
            _client,
        });
        let member = Arc::pin_init(member, GFP_ATOMIC)?;
        let (sa, wanted) = (device.administrator(port)?, records::read_member(&rec));
        // Locked first, since the callback can give the membership up before it has been stored.
        let mut membership = member.membership.lock();
        *membership =
            Some(sa.join(&wanted, u64::from_be(comp_mask), member.clone(), GFP_ATOMIC)?);
        Ok(member.raw.get())
    })
}

#[no_mangle]
unsafe extern "C" fn ib_sa_get_mcmember_rec(
    device: *mut c::ib_device,
    port: u32,
    group: *mut c::ib_gid,
    to: *mut c::ib_sa_mcmember_rec,
) -> c_int {
    // SAFETY: By the contract.
    errno(|| unsafe {
        let (device, group) = (
            Device::from_raw(device),
            records::read_gid(group.read_unaligned()),
        );
        let member = device
            .administrator(port)?
            .group(group)
            .ok_or(EADDRNOTAVAIL)?;
        to.write(records::member(&member));
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn ib_sa_free_multicast(raw: *mut c::ib_sa_multicast) {
    // SAFETY: By the contract. The C structure comes first, and each is in an `Arc`.
    let member = Arc::from(unsafe { ArcBorrow::from_raw(raw.cast::<Member>()) });
    member.free(member.is_live.lock());
}

#[no_mangle]
unsafe extern "C" fn ib_sa_unregister_client(client: *mut c::ib_sa_client) {
    // SAFETY: By the contract.
    while unsafe { users(client) }.load(Acquire) != 0 {
        fsleep(Delta::from_millis(1));
    }
}

declared_in_c!(
    ib_sa_register_client,
    ib_sa_path_rec_get,
    ib_sa_cancel_query,
    ib_sa_join_multicast,
    ib_sa_get_mcmember_rec,
    ib_sa_free_multicast,
    ib_sa_unregister_client,
);
