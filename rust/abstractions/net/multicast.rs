// SPDX-License-Identifier: GPL-2.0

//! Membership of IP multicast groups.

use super::{namespace::in6_addr, NetDevice, Rtnl};
use core::{net::IpAddr, ptr::NonNull};
use kernel::{error::to_result, prelude::*, sync::aref::ARef};
use rrdma_sys as sys;

/// A device's state for one family, and a group of that family.
enum Group {
    Ipv4(NonNull<sys::in_device>, u32),
    Ipv6(NonNull<sys::inet6_dev>, sys::in6_addr),
}

/// Keeps a network device in a group. The IP stack counts the members, sets the device's filter
/// and tells the switches.
///
/// Dropping it takes the RTNL, whose holder calls [`Membership::leave`] instead. The device cannot
/// be freed until then.
///
/// # Invariants
///
/// Owns a reference to the state in `group`, if there is one, and one count of the group in it.
pub struct Membership {
    device: ARef<NetDevice>,
    group: Option<Group>,
}

// SAFETY: The references are counted atomically, and all else happens under the RTNL.
unsafe impl Send for Membership {}

impl Membership {
    /// Joins a group. `EAFNOSUPPORT` if the device does not have its family.
    pub fn join(_: &Rtnl, device: &NetDevice, group: IpAddr) -> Result<Self> {
        if !group.is_multicast() {
            return Err(EINVAL);
        }
        let group = match group {
            // SAFETY: The device is alive, and the RTNL keeps its list of groups still.
            IpAddr::V4(group) => unsafe {
                let group = u32::from_ne_bytes(group.octets());
                let state = NonNull::new(sys::in_dev_get(device.as_ptr())).ok_or(EAFNOSUPPORT)?;
                sys::ip_mc_inc_group(state.as_ptr(), group);
                // That does not say whether it found the memory.
                let mut entry = sys::ip_mc_first(state.as_ptr());
                while !entry.is_null() && sys::ip_mc_group(entry) != group {
                    entry = sys::ip_mc_next(entry);
                }
                if entry.is_null() {
                    sys::in_dev_put(state.as_ptr());
                    return Err(ENOMEM);
                }
                Group::Ipv4(state, group)
            },
            // SAFETY: The device is alive, and the RTNL keeps its state the same for both calls.
            IpAddr::V6(group) => unsafe {
                let group = in6_addr(group);
                let state = NonNull::new(sys::in6_dev_get(device.as_ptr())).ok_or(EAFNOSUPPORT)?;
                to_result(sys::ipv6_dev_mc_inc(device.as_ptr(), &group))
                    .inspect_err(|_| sys::in6_dev_put(state.as_ptr()))?;
                Group::Ipv6(state, group)
            },
        };
        Ok(Self {
            device: device.into(),
            group: Some(group),
        })
    }

    /// The device that is a member.
    pub fn device(&self) -> &NetDevice {
        &self.device
    }

    /// Leaves the group, unless it has already.
    pub fn leave(&mut self, _: &Rtnl) {
        let (device, Some(group)) = (self.device.as_ptr(), self.group.take()) else {
            return;
        };
        // SAFETY: The references and the count are ours, and the RTNL is held. State that the
        // device has given up has no groups left, and its successor has no count of ours.
        unsafe {
            match &group {
                Group::Ipv4(state, group) => {
                    sys::ip_mc_dec_group(state.as_ptr(), *group);
                    sys::in_dev_put(state.as_ptr());
                }
                Group::Ipv6(state, group) => {
                    if sys::in6_dev_get_rcu(device) == state.as_ptr() {
                        sys::ipv6_dev_mc_dec(device, group);
                    }
                    sys::in6_dev_put(state.as_ptr());
                }
            }
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.group.is_some() {
            self.leave(&Rtnl::lock());
        }
    }
}
