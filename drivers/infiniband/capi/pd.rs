// SPDX-License-Identifier: GPL-2.0

//! `struct ib_pd`.

use crate::{
    c,
    device::Device,
    object::{destroy, err_ptr, module_name, Blank, Object},
};
use kernel::{prelude::*, sync::Arc};
use rrdma_abstractions::mm::DirectMap;
use rrdma_core::verbs::{self, Consumer, Mr};

pub(crate) struct Pd {
    pub(crate) dma: Mr,
    pub(crate) core: verbs::Pd,
    pub(crate) consumer: Consumer,
    pub(crate) device: Arc<Device>,
}

// SAFETY: It is plain data.
unsafe impl Object for c::ib_pd {
    type Inner = Pd;
}

#[no_mangle]
unsafe extern "C" fn __ib_alloc_pd(
    device: *mut c::ib_device,
    flags: c_uint,
    caller: *const c_char,
) -> *mut c::ib_pd {
    // SAFETY: By the contract, which also covers each address that is posted with the DMA key.
    let (device, name, memory) = unsafe {
        (
            Device::from_raw(device),
            module_name(caller),
            DirectMap::new(),
        )
    };
    err_ptr(|| {
        // The only flag asks for an R_Key to all memory.
        if flags != 0 {
            return Err(EOPNOTSUPP);
        }
        let consumer = device.consumer(name);
        let core = consumer.create_pd()?;
        let dma = consumer.create_dma_mr(&core, memory)?;
        let mut blank = Blank::<c::ib_pd>::new()?;
        blank.fill(|pd| (pd.device, pd.local_dma_lkey) = (device.as_ptr(), dma.key()));
        Ok(blank.finish(Pd {
            dma,
            core,
            consumer,
            device: device.into(),
        }))
    })
}

#[no_mangle]
unsafe extern "C" fn ib_dealloc_pd_user(pd: *mut c::ib_pd, _: *mut c::ib_udata) -> c_int {
    // SAFETY: By the contract.
    unsafe { destroy(pd) };
    0
}

declared_in_c!(__ib_alloc_pd, ib_dealloc_pd_user);
