// SPDX-License-Identifier: GPL-2.0

//! Questions about a port.

use crate::{
    c,
    device::Device,
    object::errno,
    records::{gid, read_gid},
};
use kernel::prelude::*;
use rrdma_wire::Gid;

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
        let ((width, speed), subnet) = (status.width_and_speed(), status.subnet());
        let mut attributes = c::ib_port_attr {
            state: status.state.logical().0.into(),
            phys_state: status.state.physical().0,
            max_mtu: c::IB_MTU_4096,
            active_mtu: status.mtu.code().into(),
            gid_tbl_len: port.gid_table_len().try_into()?,
            pkey_tbl_len: status.pkeys().len().try_into()?,
            port_cap_flags: subnet.capabilities,
            subnet_prefix: (u128::from_be_bytes(subnet.gid.0) >> 64) as u64,
            lid: subnet.lid.into(),
            lmc: subnet.lmc,
            sm_lid: subnet.sm_lid.into(),
            sm_sl: subnet.sm_sl,
            subnet_timeout: subnet.timeout,
            bad_pkey_cntr: subnet.bad_pkeys.into(),
            max_msg_sz: device.core.attributes().limits.message_bytes,
            max_vl_num: 1,
            active_width: width,
            active_speed: speed.into(),
            ..Default::default()
        };
        attributes.set_ip_gids(port.is_roce().into());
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
        let index = device
            .core
            .port(port)?
            .status()
            .find_pkey(pkey)
            .ok_or(ENOENT)?;
        // SAFETY: By the contract.
        unsafe { to.write(index) };
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn ib_find_pkey(
    device: *mut c::ib_device,
    port: u32,
    pkey: u16,
    to: *mut u16,
) -> c_int {
    // SAFETY: By the contract.
    unsafe { ib_find_cached_pkey(device, port, pkey, to) }
}

#[no_mangle]
unsafe extern "C" fn ib_query_pkey(
    device: *mut c::ib_device,
    port: u32,
    index: u16,
    to: *mut u16,
) -> c_int {
    // SAFETY: By the contract.
    errno(|| unsafe {
        let status = Device::from_raw(device).core.port(port)?.status();
        to.write(*status.pkeys().get(usize::from(index)).ok_or(EINVAL)?);
        Ok(())
    })
}

/// It looks only at InfiniBand ports. The index is optional.
#[no_mangle]
unsafe extern "C" fn ib_find_gid(
    device: *mut c::ib_device,
    gid: *mut c::ib_gid,
    port: *mut u32,
    index: *mut u16,
) -> c_int {
    // SAFETY: By the contract.
    errno(|| unsafe {
        let (device, gid) = (Device::from_raw(device), read_gid(gid.read_unaligned()));
        let mut ports = device.core.ports().iter().filter(|port| !port.is_roce());
        let found = ports.find_map(|port| Some((port.number(), port.find_gid(&gid)?)));
        let (number, slot) = found.ok_or(ENOENT)?;
        port.write(number.into());
        if !index.is_null() {
            index.write(slot.into());
        }
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn rdma_port_get_link_layer(
    device: *mut c::ib_device,
    port: u32,
) -> c::rdma_link_layer {
    // SAFETY: By the contract.
    match unsafe { Device::from_raw(device) }
        .core
        .port(port)
        .map(|port| port.is_roce())
    {
        Ok(true) => c::IB_LINK_LAYER_ETHERNET,
        Ok(false) => c::IB_LINK_LAYER_INFINIBAND,
        Err(_) => c::IB_LINK_LAYER_UNSPECIFIED,
    }
}

/// There is no firmware, so its version is empty.
#[no_mangle]
unsafe extern "C" fn ib_get_device_fw_str(_: *mut c::ib_device, to: *mut c_char) {
    // SAFETY: By the contract.
    unsafe { to.write(0) };
}

declared_in_c!(
    ib_query_port,
    rdma_query_gid,
    ib_find_cached_pkey,
    ib_find_pkey,
    ib_query_pkey,
    ib_find_gid,
    rdma_port_get_link_layer,
    ib_get_device_fw_str,
);
