// SPDX-License-Identifier: GPL-2.0

//! A generic netlink family that answers requests. The kernel crate's can only multicast.

use super::{answer, continue_dump, Handler, Request};
use crate::module::INSTANTIATING_MODULE;
use core::marker::PhantomData;
use kernel::{
    error::to_result,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    types::Opaque,
};
use rrdma_sys as sys;

/// The memory of a [`Family`] with `N` commands, for a `static`. It serves one registration.
///
/// Unregistering a family does not end the dumps that are parked in sockets. They point to the
/// family and hold only its module, so the family must stay as it is until that is unloaded.
///
/// # Invariants
///
/// Only the call that sets `is_used` writes the other fields.
pub struct FamilyStorage<const N: usize> {
    is_used: Atomic<bool>,
    family: Opaque<sys::genl_family>,
    operations: Opaque<[sys::genl_ops; N]>,
}

// SAFETY: One thread fills it in, and after that only the kernel touches it, under its own lock.
unsafe impl<const N: usize> Sync for FamilyStorage<N> {}

impl<const N: usize> FamilyStorage<N> {
    /// Creates an unused one.
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            is_used: Atomic::new(false),
            family: Opaque::uninit(),
            operations: Opaque::uninit(),
        }
    }
}

/// A family, in every network namespace. Dropping it waits for the requests in progress.
///
/// # Invariants
///
/// The family is registered.
pub struct Family<H>(&'static Opaque<sys::genl_family>, PhantomData<H>);

// SAFETY: The family is touched only by the kernel, under its own lock.
unsafe impl<H> Send for Family<H> {}
// SAFETY: As above.
unsafe impl<H> Sync for Family<H> {}

impl<H: Handler> Family<H> {
    /// Sends requests and dumps of `commands` to `H`, which checks their attributes and rights.
    ///
    /// `EBUSY` if `storage` has been used before.
    pub fn register<const N: usize>(
        storage: &'static FamilyStorage<N>,
        name: &CStr,
        version: u32,
        commands: [u8; N],
    ) -> Result<Self> {
        let operations = commands.map(|cmd| sys::genl_ops {
            cmd,
            doit: Some(Self::request),
            dumpit: Some(Self::dump),
            ..Default::default()
        });
        let mut family = sys::genl_family {
            version,
            module: INSTANTIATING_MODULE,
            ops: storage.operations.get().cast(),
            n_ops: N.try_into()?,
            // From this command on, the kernel would refuse all attributes for want of a policy.
            resv_start_op: u8::MAX,
            ..Default::default()
        };
        let name = name.to_bytes_with_nul();
        family
            .name
            .get_mut(..name.len())
            .ok_or(EINVAL)?
            .copy_from_slice(name);
        family.set_netnsok(1);
        family.set_parallel_ops(1);

        if storage.is_used.xchg(true, Relaxed) {
            return Err(EBUSY);
        }
        // SAFETY: This call set `is_used`, so nothing else has access to the storage. It never
        // moves or goes away, and `drop` unregisters the family.
        to_result(unsafe {
            storage.operations.get().write(operations);
            storage.family.get().write(family);
            sys::genl_register_family(storage.family.get())
        })?;
        Ok(Self(&storage.family, PhantomData))
    }

    /// # Safety
    ///
    /// Only generic netlink may call this, as a `doit`.
    unsafe extern "C" fn request(skb: *mut sys::sk_buff, info: *mut sys::genl_info) -> c_int {
        // SAFETY: The caller has checked the message's length, and keeps all of these valid.
        unsafe {
            answer::<H>(
                &Request::from_raw(skb, (*info).nlhdr).generic(),
                (*info).extack,
            )
        }
    }

    /// # Safety
    ///
    /// Only generic netlink may call this, as a `dumpit`.
    unsafe extern "C" fn dump(skb: *mut sys::sk_buff, dump: *mut sys::netlink_callback) -> c_int {
        // SAFETY: This is a dump's callback, and a dump keeps its request.
        unsafe {
            continue_dump::<H>(
                &Request::from_raw((*dump).skb, (*dump).nlh).generic(),
                skb,
                dump,
            )
        }
    }
}

impl<H> Drop for Family<H> {
    fn drop(&mut self) {
        // SAFETY: The family is registered.
        unsafe { sys::genl_unregister_family(self.0.get()) };
    }
}
