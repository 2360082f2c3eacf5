// SPDX-License-Identifier: GPL-2.0

//! What stock modules link against, but use only for management or with hardware's extras.
//!
//! Each way to make an object is refused, so the calls that need such an object never have one.

use crate::c::*;
use kernel::{
    error::{
        code::{EOPNOTSUPP, EPROTONOSUPPORT},
        Error,
    },
    ffi::{c_char, c_int, c_uint, c_void},
};

/// How a function of some type reports an error.
trait Refusal {
    fn of(error: Error) -> Self;
}

impl Refusal for c_int {
    fn of(error: Error) -> Self {
        error.to_errno()
    }
}

impl<T> Refusal for *mut T {
    fn of(error: Error) -> Self {
        error.to_ptr()
    }
}

impl Refusal for () {
    fn of(_: Error) {}
}

macro_rules! refuse {
    ($error:ident: $(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        $(
            #[no_mangle]
            unsafe extern "C" fn $name($(_: $argument),*) $(-> $result)? {
                Refusal::of($error)
            }
        )*
        declared_in_c!($($name),*);
    };
}

type Name = *const c_char;
type Setup = Option<unsafe extern "C" fn(*mut net_device)>;
type List = *mut scatterlist;

// Data integrity, and on-demand paging for the kernel. No device says that it has them.
refuse! { EOPNOTSUPP:
    fn ib_alloc_mr_integrity(*mut ib_pd, u32, u32) -> *mut ib_mr;
    fn ib_check_mr_status(*mut ib_mr, u32, *mut ib_mr_status) -> c_int;
    fn ib_map_mr_sg_pi(*mut ib_mr, List, c_int, *mut c_uint, List, c_int, *mut c_uint, c_uint) -> c_int;
    fn rdma_rw_ctx_signature_init(
        *mut rdma_rw_ctx, *mut ib_qp, u32, List, u32, List, u32, *mut ib_sig_attrs, u64, u32, dma_data_direction
    ) -> c_int;
    fn rdma_rw_ctx_destroy_signature(*mut rdma_rw_ctx, *mut ib_qp, u32, List, u32, List, u32, dma_data_direction);
    fn ib_reg_user_mr(*mut ib_pd, u64, u64, u64, c_int) -> *mut ib_mr;
    fn ib_advise_mr(*mut ib_pd, ib_uverbs_advise_mr_advice, u32, *mut ib_sge, u32) -> c_int;
}

// The capabilities that a subnet manager reads, and what only hardware has.
refuse! { EOPNOTSUPP:
    fn ib_modify_port(*mut ib_device, u32, c_int, *mut ib_port_modify) -> c_int;
    fn rdma_set_cq_moderation(*mut ib_cq, u16, u16) -> c_int;
    fn rdma_alloc_netdev(*mut ib_device, u32, rdma_netdev_t, Name, u8, Setup) -> *mut net_device;
    fn rdma_init_netdev(*mut ib_device, u32, rdma_netdev_t, Name, u8, Setup, *mut net_device) -> c_int;
    fn ib_get_vf_config(*mut ib_device, c_int, u32, *mut ifla_vf_info) -> c_int;
    fn ib_get_vf_guid(*mut ib_device, c_int, u32, *mut ifla_vf_guid, *mut ifla_vf_guid) -> c_int;
    fn ib_get_vf_stats(*mut ib_device, c_int, u32, *mut ifla_vf_stats) -> c_int;
    fn ib_set_vf_guid(*mut ib_device, c_int, u32, u64, c_int) -> c_int;
    fn ib_set_vf_link_state(*mut ib_device, c_int, u32, c_int) -> c_int;
}

// MAD agents.
refuse! { EPROTONOSUPPORT:
    fn ib_register_mad_agent(
        *mut ib_device, u32, ib_qp_type, *mut ib_mad_reg_req, u8, ib_mad_send_handler, ib_mad_recv_handler,
        *mut c_void, u32
    ) -> *mut ib_mad_agent;
    fn ib_unregister_mad_agent(*mut ib_mad_agent);
    fn ib_create_send_mad(*mut ib_mad_agent, u32, u16, c_int, c_int, c_int, gfp_t, u8) -> *mut ib_mad_send_buf;
    fn ib_post_send_mad(*mut ib_mad_send_buf, *mut *mut ib_mad_send_buf) -> c_int;
    fn ib_free_send_mad(*mut ib_mad_send_buf);
    fn ib_free_recv_mad(*mut ib_mad_recv_wc);
    fn ib_create_ah_from_wc(*mut ib_pd, *const ib_wc, *const ib_grh, u32) -> *mut ib_ah;
}
