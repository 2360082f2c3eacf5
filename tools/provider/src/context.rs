// SPDX-License-Identifier: GPL-2.0

//! An open device: the table of its verbs, and those that ask about the device itself.

use crate::{
    compat, counters, cq, domain,
    error::{check, pointer, require, status, Errno, EINVAL},
    kernel::Kernel,
    memory, qp, srq, sys, xrc,
};
use std::{
    ffi::{c_int, c_long, c_void},
    mem::offset_of,
    ptr,
};

fn verbs() -> sys::verbs_context_ops {
    sys::verbs_context_ops {
        free_context: Some(free_context),
        query_device_ex: Some(query_device_ex),
        query_port: Some(query_port),
        query_rt_values: Some(query_rt_values),

        alloc_pd: Some(domain::alloc_pd),
        alloc_parent_domain: Some(domain::alloc_parent_domain),
        dealloc_pd: Some(domain::dealloc_pd),
        alloc_td: Some(domain::alloc_td),
        dealloc_td: Some(domain::dealloc_td),

        reg_mr: Some(memory::reg_mr),
        reg_dmabuf_mr: Some(memory::reg_dmabuf_mr),
        rereg_mr: Some(memory::rereg_mr),
        advise_mr: Some(sys::ibv_cmd_advise_mr),
        dereg_mr: Some(memory::dereg_mr),
        alloc_mw: Some(memory::alloc_mw),
        dealloc_mw: Some(memory::dealloc_mw),
        create_ah: Some(memory::create_ah),
        destroy_ah: Some(memory::destroy_ah),

        create_cq: Some(cq::create_cq),
        create_cq_ex: Some(cq::create_cq_ex),
        poll_cq: Some(cq::poll_cq),
        req_notify_cq: Some(cq::req_notify_cq),
        resize_cq: Some(cq::resize_cq),
        destroy_cq: Some(cq::destroy_cq),

        create_srq: Some(srq::create_srq),
        create_srq_ex: Some(srq::create_srq_ex),
        modify_srq: Some(srq::modify_srq),
        query_srq: Some(srq::query_srq),
        post_srq_recv: Some(srq::post_srq_recv),
        destroy_srq: Some(srq::destroy_srq),

        create_qp: Some(qp::create_qp),
        create_qp_ex: Some(qp::create_qp_ex),
        modify_qp: Some(qp::modify_qp),
        query_qp: Some(qp::query_qp),
        post_send: Some(qp::post_send),
        post_recv: Some(qp::post_recv),
        bind_mw: Some(qp::bind_mw),
        attach_mcast: Some(sys::ibv_cmd_attach_mcast),
        detach_mcast: Some(sys::ibv_cmd_detach_mcast),
        destroy_qp: Some(qp::destroy_qp),

        open_xrcd: Some(xrc::open_xrcd),
        close_xrcd: Some(xrc::close_xrcd),
        open_qp: Some(xrc::open_qp),
        get_srq_num: Some(xrc::get_srq_num),

        create_counters: Some(counters::create_counters),
        attach_counters_point_flow: Some(counters::attach_counters_point_flow),
        read_counters: Some(counters::read_counters),
        destroy_counters: Some(counters::destroy_counters),
        create_flow: Some(counters::create_flow),
        destroy_flow: Some(counters::destroy_flow),
        ..Default::default()
    }
}

/// It owns `fd` from now on, even if it fails.
pub(crate) unsafe extern "C" fn alloc_context(
    device: *mut sys::ibv_device,
    fd: c_int,
    _private_data: *mut c_void,
) -> *mut sys::verbs_context {
    let (size, offset) = (size_of::<sys::verbs_context>(), ptr::null_mut());
    let (mut command, mut response) = Default::default();
    // SAFETY: The device is live, the context is used only if it was made, and the buffers have the
    // stated sizes.
    pointer(|| unsafe {
        let context: *mut sys::verbs_context =
            sys::_verbs_init_and_alloc_context(device, fd, size, offset, sys::RRDMA_DRIVER_ID)
                .cast();
        require(!context.is_null(), Errno::last())?;
        check(compat::ibv_cmd_get_context(
            context,
            &mut command,
            size_of_val(&command),
            &mut response,
            size_of_val(&response),
        ))
        .inspect_err(|_| free_context(&raw mut (*context).context))?;
        sys::verbs_set_ops(context, &verbs());
        Ok(context)
    })
}

unsafe extern "C" fn free_context(context: *mut sys::ibv_context) {
    // SAFETY: By the verb's contract, this is that field of what `alloc_context` had allocated.
    unsafe {
        let whole = context.byte_sub(offset_of!(sys::verbs_context, context));
        sys::verbs_uninit_context(whole.cast());
        sys::free(whole.cast());
    }
}

unsafe extern "C" fn query_device_ex(
    context: *mut sys::ibv_context,
    input: *const sys::ibv_query_device_ex_input,
    attributes: *mut sys::ibv_device_attr_ex,
    size: usize,
) -> c_int {
    let (response, response_size) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: By the verb's contract. The command has a buffer of its own for the response.
    unsafe {
        sys::ibv_cmd_query_device_any(context, input, attributes, size, response, response_size)
    }
}

unsafe extern "C" fn query_port(
    context: *mut sys::ibv_context,
    port: u8,
    attributes: *mut sys::ibv_port_attr,
) -> c_int {
    let mut command = Default::default();
    // SAFETY: By the verb's contract, and the buffer has the stated size.
    unsafe {
        sys::ibv_cmd_query_port(
            context,
            port,
            attributes,
            &mut command,
            size_of_val(&command),
        )
    }
}

/// The kernel reads the clock: in a time namespace, the process's own would differ from it.
unsafe extern "C" fn query_rt_values(
    context: *mut sys::ibv_context,
    values: *mut sys::ibv_values_ex,
) -> c_int {
    // SAFETY: By the verb's contract.
    let (kernel, values) = unsafe { (Kernel::of(context), &mut *values) };
    status(|| {
        require(
            values.comp_mask & !sys::IBV_VALUES_MASK_RAW_CLOCK == 0,
            EINVAL,
        )?;
        if values.comp_mask != 0 {
            // As on hardware, these are ticks and not a time.
            values.raw_clock = sys::timespec {
                tv_sec: 0,
                tv_nsec: kernel.ticks()? as c_long,
            };
        }
        Ok(())
    })
}
