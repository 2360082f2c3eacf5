// SPDX-License-Identifier: GPL-2.0

//! Protection domains, thread domains, and the parent domains that join the two.
//!
//! The kernel knows only the first. The other two change nothing: every queue has its lock, and its
//! ring is the kernel's memory, so a program's allocators are never called.

use crate::{
    error::{check, require, status, Result, EBUSY, EINVAL},
    object::Object,
    sys,
};
use std::{ffi::c_int, sync::Arc};

/// A domain has one, and each parent domain that is made from it has a clone.
#[derive(Clone, Default)]
struct Uses(Arc<()>);

impl Uses {
    fn check_free(&self) -> Result {
        require(Arc::strong_count(&self.0) == 1, EBUSY)
    }
}

enum Kind {
    Protection(Uses),
    Parent { _pd: Uses, _td: Option<Uses> },
}

type Pd = Object<sys::ibv_pd, Kind>;
type Td = Object<sys::ibv_td, Uses>;

pub(crate) unsafe extern "C" fn alloc_pd(context: *mut sys::ibv_context) -> *mut sys::ibv_pd {
    let (mut command, mut response) = Default::default();
    Pd::create(|pd| {
        // SAFETY: By the verb's contract, and the buffers have the stated sizes.
        check(unsafe {
            sys::ibv_cmd_alloc_pd(
                context,
                pd,
                &mut command,
                size_of_val(&command),
                &mut response,
                size_of_val(&response),
            )
        })?;
        Ok(Kind::Protection(Uses::default()))
    })
}

pub(crate) unsafe extern "C" fn alloc_parent_domain(
    _: *mut sys::ibv_context,
    init: *mut sys::ibv_parent_domain_init_attr,
) -> *mut sys::ibv_pd {
    const KNOWN: u32 =
        sys::IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | sys::IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
    // SAFETY: By the verb's contract.
    Pd::create(|parent| unsafe {
        let (pd, td) = ((*init).pd, (*init).td);
        require(!pd.is_null() && (*init).comp_mask & !KNOWN == 0, EINVAL)?;
        let Kind::Protection(uses) = Pd::state(pd) else {
            return Err(EINVAL);
        };
        // With its handle, it is that PD to every command.
        *parent = *pd;
        Ok(Kind::Parent {
            _pd: uses.clone(),
            _td: (!td.is_null()).then(|| Td::state(td).clone()),
        })
    })
}

pub(crate) unsafe extern "C" fn dealloc_pd(pd: *mut sys::ibv_pd) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe {
        let outcome = status(|| match Pd::state(pd) {
            Kind::Protection(uses) => uses
                .check_free()
                .and_then(|()| check(sys::ibv_cmd_dealloc_pd(pd))),
            Kind::Parent { .. } => Ok(()),
        });
        Pd::release(pd, outcome)
    }
}

pub(crate) unsafe extern "C" fn alloc_td(
    context: *mut sys::ibv_context,
    init: *mut sys::ibv_td_init_attr,
) -> *mut sys::ibv_td {
    // SAFETY: By the verb's contract.
    Td::create(|td| unsafe {
        (*td).context = context;
        require((*init).comp_mask == 0, EINVAL).map(|()| Uses::default())
    })
}

pub(crate) unsafe extern "C" fn dealloc_td(td: *mut sys::ibv_td) -> c_int {
    // SAFETY: By the verb's contract.
    unsafe { Td::release(td, status(|| Td::state(td).check_free())) }
}
