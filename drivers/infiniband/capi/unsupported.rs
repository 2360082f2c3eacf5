// SPDX-License-Identifier: GPL-2.0

//! What stock modules link against, but use only on InfiniBand or with hardware's extras.
//!
//! Each way to make an object is refused, so the calls that need such an object never have one.

use crate::c::*;
use kernel::{
    error::{
        code::{ENODEV, EOPNOTSUPP, EPROTONOSUPPORT},
        Error,
    },
    ffi::{c_int, c_uint, c_ulong, c_void},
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

type Bytes = *const c_void;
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

// The InfiniBand CM by itself, and the capabilities that a subnet manager reads.
refuse! { EOPNOTSUPP:
    fn ib_create_cm_id(*mut ib_device, ib_cm_handler, *mut c_void) -> *mut ib_cm_id;
    fn ib_destroy_cm_id(*mut ib_cm_id);
    fn ib_cm_init_qp_attr(*mut ib_cm_id, *mut ib_qp_attr, *mut c_int) -> c_int;
    fn ib_cm_listen(*mut ib_cm_id, u64) -> c_int;
    fn ib_cm_notify(*mut ib_cm_id, ib_event_type) -> c_int;
    fn ib_send_cm_req(*mut ib_cm_id, *mut ib_cm_req_param) -> c_int;
    fn ib_send_cm_rep(*mut ib_cm_id, *mut ib_cm_rep_param) -> c_int;
    fn ib_send_cm_rtu(*mut ib_cm_id, Bytes, u8) -> c_int;
    fn ib_send_cm_rej(*mut ib_cm_id, ib_cm_rej_reason, *mut c_void, u8, Bytes, u8) -> c_int;
    fn ib_send_cm_dreq(*mut ib_cm_id, Bytes, u8) -> c_int;
    fn ib_send_cm_drep(*mut ib_cm_id, Bytes, u8) -> c_int;
    fn ib_modify_port(*mut ib_device, u32, c_int, *mut ib_port_modify) -> c_int;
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
    fn rdma_destroy_ah_user(*mut ib_ah, u32, *mut ib_udata) -> c_int;
}

// RoCE has no subnet administrator. Its clients are counted only so as to wait for their queries.
refuse! { ENODEV:
    fn ib_sa_register_client(*mut ib_sa_client);
    fn ib_sa_unregister_client(*mut ib_sa_client);
    fn ib_sa_path_rec_get(
        *mut ib_sa_client, *mut ib_device, u32, *mut sa_path_rec, ib_sa_comp_mask, c_ulong, gfp_t,
        Option<unsafe extern "C" fn(c_int, *mut sa_path_rec, c_uint, *mut c_void)>, *mut c_void,
        *mut *mut ib_sa_query
    ) -> c_int;
}
