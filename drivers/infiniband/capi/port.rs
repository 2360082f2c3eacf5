// SPDX-License-Identifier: GPL-2.0

//! Questions about a port.

use crate::{c, device::Device, object::errno};
use kernel::prelude::*;
use rrdma_wire::Gid;

/// The part of a P_Key that names the partition, without the bit for full membership.
const PARTITION: u16 = 0x7fff;

pub(crate) fn gid(gid: Gid) -> c::ib_gid {
    c::ib_gid { raw: gid.0 }
}

#[no_mangle]
unsafe extern "C" fn ib_query_port(
    device: *mut c::ib_device,
    port: u32,
    to: *mut c::ib_port_attr,
) -> c_int {
    // SAFETY: By the contract.
    let device = unsafe { Device::from_raw(device) };
    errno(|| {
        let port = device.core.port(port)?;
        let status = port.status();
        let (width, speed) = status.width_and_speed();
        let mut attributes = c::ib_port_attr {
            state: status.state.logical().0.into(),
            phys_state: status.state.physical().0,
            max_mtu: c::IB_MTU_4096,
            active_mtu: status.mtu.code().into(),
            gid_tbl_len: port.gid_table_len().try_into()?,
            pkey_tbl_len: status.pkeys().len().try_into()?,
            port_cap_flags: c::IB_PORT_CM_SUP,
            max_msg_sz: device.core.attributes().limits.message_bytes,
            max_vl_num: 1,
            active_width: width,
            active_speed: speed.into(),
            ..Default::default()
        };
        attributes.set_ip_gids(1);
        // SAFETY: By the contract.
        unsafe { to.write(attributes) };
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn rdma_query_gid(
    device: *mut c::ib_device,
    port: u32,
    index: c_int,
    to: *mut c::ib_gid,
) -> c_int {
    // SAFETY: By the contract.
    let device = unsafe { Device::from_raw(device) };
    errno(|| {
        let found = match device.core.port(port)?.gid(index.try_into()?) {
            // A netdev that has no address yet must not cost the target of SRP its device.
            Err(error) if error == ENODATA && index == 0 => Gid::default(),
            entry => entry?.gid,
        };
        // SAFETY: By the contract.
        unsafe { to.write(gid(found)) };
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn ib_find_cached_pkey(
    device: *mut c::ib_device,
    port: u32,
    pkey: u16,
    to: *mut u16,
) -> c_int {
    // SAFETY: By the contract.
    let device = unsafe { Device::from_raw(device) };
    errno(|| {
        let status = device.core.port(port)?.status();
        let index = status
            .pkeys()
            .iter()
            .position(|own| (own ^ pkey) & PARTITION == 0);
        // SAFETY: By the contract.
        unsafe { to.write(index.ok_or(ENOENT)?.try_into()?) };
        Ok(())
    })
}

/// C is shown no other kind of port.
#[no_mangle]
unsafe extern "C" fn rdma_port_get_link_layer(_: *mut c::ib_device, _: u32) -> c::rdma_link_layer {
    c::IB_LINK_LAYER_ETHERNET
}

declared_in_c!(
    ib_query_port,
    rdma_query_gid,
    ib_find_cached_pkey,
    rdma_port_get_link_layer
);
