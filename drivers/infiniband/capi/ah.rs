// SPDX-License-Identifier: GPL-2.0

//! `struct ib_ah`, on InfiniBand.

use crate::{
    c,
    device::Device,
    object::{destroy, err_ptr, errno, inner, Blank, Object},
    pd::{Handle, Retired},
    records,
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::deferred::Deferred;
use rrdma_core::cma::PathRecord;

pub(crate) struct Ah {
    pub(crate) number: u32,
    /// Empty only while it is dropped.
    handle: Option<KBox<Handle>>,
    /// Never the last reference: the PD outlives its handles.
    retired: Arc<Deferred<Retired>>,
}

// SAFETY: It is plain data.
unsafe impl Object for c::ib_ah {
    type Inner = Ah;
}

impl Drop for Ah {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            Retired::add(&self.retired, handle);
        }
    }
}

#[no_mangle]
unsafe extern "C" fn rdma_create_ah(
    raw_pd: *mut c::ib_pd,
    vector: *mut c::rdma_ah_attr,
    flags: u32,
) -> *mut c::ib_ah {
    // SAFETY: By the contract.
    let (pd, vector) = unsafe { (inner(raw_pd), &*vector) };
    err_ptr(|| {
        if flags & c::RDMA_CREATE_AH_SLEEPABLE == 0 {
            return Err(EOPNOTSUPP);
        }
        let core = pd
            .consumer
            .create_ah(&pd.core, records::read_vector(vector)?)?;
        let mut blank = Blank::<c::ib_ah>::new()?;
        blank.fill(|ah| (ah.device, ah.pd, ah.type_) = (pd.device.as_ptr(), raw_pd, vector.type_));
        Ok(blank.finish(Ah {
            number: core.number(),
            handle: Some(Handle::new(core)?),
            retired: pd.retired.clone(),
        }))
    })
}

/// It does not sleep.
#[no_mangle]
unsafe extern "C" fn rdma_destroy_ah_user(
    ah: *mut c::ib_ah,
    _flags: u32,
    _: *mut c::ib_udata,
) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(ah) };
    0
}

#[no_mangle]
unsafe extern "C" fn ib_init_ah_attr_from_path(
    device: *mut c::ib_device,
    port: u32,
    path: *mut c::sa_path_rec,
    to: *mut c::rdma_ah_attr,
    _source: *const c::ib_gid_attr,
) -> c_int {
    // SAFETY: By the contract.
    let (device, path) = unsafe { (Device::from_raw(device), &*path) };
    errno(|| {
        let request =
            PathRecord::from(records::read_path(path)?).address(device.core.port(port)?)?;
        // SAFETY: By the contract.
        unsafe { to.write(records::vector(&request)) };
        Ok(())
    })
}

/// A vector holds no reference here.
#[no_mangle]
unsafe extern "C" fn rdma_destroy_ah_attr(_: *mut c::rdma_ah_attr) {}

declared_in_c!(
    rdma_create_ah,
    rdma_destroy_ah_user,
    ib_init_ah_attr_from_path,
    rdma_destroy_ah_attr
);
