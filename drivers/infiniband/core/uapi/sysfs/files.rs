// SPDX-License-Identifier: GPL-2.0

//! The files in a device's directory.

use crate::{
    clock::Timestamp,
    device::{Description, Device, DeviceName, Fabric, Port, PortStatus},
    provider::CounterKind,
};
use kernel::{fmt::Write, prelude::*, sync::Arc};
use rrdma_abstractions::{
    fs::{Class, Directory},
    net::NamespaceTag,
};
use rrdma_mgmt::pma::Snapshot;

/// The standard counters that no driver keeps. Monitors expect their files, which read 0 on C rxe too.
const UNCOUNTED: [&str; 14] = [
    "symbol_error",
    "link_error_recovery",
    "port_rcv_remote_physical_errors",
    "port_rcv_switch_relay_errors",
    "port_xmit_constraint_errors",
    "port_rcv_constraint_errors",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "VL15_dropped",
    "port_xmit_wait",
    "unicast_xmit_packets",
    "unicast_rcv_packets",
    "multicast_xmit_packets",
    "multicast_rcv_packets",
];

/// Makes a device's own directory.
pub(super) fn directory(
    class: &Arc<Class>,
    device: &Arc<Device>,
    (name, home): (&DeviceName, &NamespaceTag),
) -> Result<Directory> {
    let mut top = class.device_in(home, fmt!("{}", name.as_str()), None)?;
    add_identity(&mut top, device)?;
    add_description(&mut top, device)?;
    add_parent(&mut top, device)?;
    add_clock(&mut top, device)?;
    let ports = top.directory(fmt!("ports"))?;
    for port in device.ports() {
        let directory = ports.directory(fmt!("{}", port.number()))?;
        add_status(directory, port)?;
        add_tables(directory, port)?;
        add_counters(directory, device, port)?;
    }
    Ok(top)
}

fn add_constant(directory: &mut Directory, name: &str, value: &'static str) -> Result {
    directory.file(fmt!("{name}"), move |text| Ok(text.write_str(value)?))
}

fn add_identity(directory: &mut Directory, device: &Device) -> Result {
    add_constant(directory, "node_type", "1: CA")?;
    add_constant(directory, "fw_ver", "")?;
    let [a, b, c, d] = [48, 32, 16, 0].map(|shift| (device.attributes().node_guid >> shift) as u16);
    for name in ["node_guid", "sys_image_guid"] {
        directory.file(fmt!("{name}"), move |text| {
            Ok(write!(text, "{a:04x}:{b:04x}:{c:04x}:{d:04x}")?)
        })?;
    }
    Ok(())
}

fn add_description(directory: &mut Directory, device: &Arc<Device>) -> Result {
    let (shown, stored) = (device.clone(), device.clone());
    directory.writable_file(
        fmt!("node_desc"),
        move |text| shown.description().show(text),
        move |bytes| stored.set_description(Description::new(bytes)),
    )
}

/// Names a link's network device. rdma-core's udev rules know soft-RoCE by this file.
fn add_parent(directory: &mut Directory, device: &Device) -> Result {
    let Some(port) = device.ports().iter().find(|port| port.is_roce()).cloned() else {
        return Ok(());
    };
    directory.file(fmt!("parent"), move |text| match port.status().fabric {
        Fabric::Ethernet { name, .. } => Ok(text.write_fmt(fmt!("{}", name.as_cstr()))?),
        Fabric::InfiniBand(_) => Err(ENODEV),
    })
}

/// Shows the device's clock in sysfs, if it has one. The verbs have no way to tell an exact period.
fn add_clock(parent: &mut Directory, device: &Arc<Device>) -> Result {
    let Ok(period) = device.clock_period() else {
        return Ok(());
    };
    let directory = parent.directory(fmt!("clock"))?;
    let (picoseconds, ticks) = period.fraction();
    directory.file(fmt!("period_ps"), move |text| {
        Ok(write!(text, "{picoseconds}/{ticks}")?)
    })?;
    let device = device.clone();
    directory.file(fmt!("now"), move |text| {
        let Timestamp { ticks, wall_ns } = device.now()?;
        let nanoseconds = period.nanoseconds(ticks);
        Ok(write!(text, "{ticks} {nanoseconds} {wall_ns}")?)
    })
}

fn add_status(directory: &mut Directory, port: &Arc<Port>) -> Result {
    type Show = fn(&mut dyn Write, PortStatus) -> kernel::fmt::Result;

    let files: [(&str, Show); 8] = [
        ("state", |text, status| {
            let (number, name) = status.state.logical();
            write!(text, "{number}: {name}")
        }),
        ("phys_state", |text, status| {
            let (number, name) = status.state.physical();
            write!(text, "{number}: {name}")
        }),
        ("rate", |text, status| {
            let rate = status.rate();
            let half = if rate.mbps % 1000 == 0 { "" } else { ".5" };
            write!(
                text,
                "{}{half} Gb/sec ({}X {})",
                rate.mbps / 1000,
                rate.lanes,
                rate.generation
            )
        }),
        ("cap_mask", |text, status| {
            write!(text, "{:#010x}", status.subnet().capabilities)
        }),
        // RoCE has no LIDs and no subnet manager, but libibumad hides a port without these files.
        ("lid", |text, status| {
            write!(text, "{:#x}", status.subnet().lid)
        }),
        ("lid_mask_count", |text, status| {
            write!(text, "{}", status.subnet().lmc)
        }),
        ("sm_lid", |text, status| {
            write!(text, "{:#x}", status.subnet().sm_lid)
        }),
        ("sm_sl", |text, status| {
            write!(text, "{}", status.subnet().sm_sl)
        }),
    ];
    for (name, show) in files {
        let port = port.clone();
        directory.file(fmt!("{name}"), move |text| Ok(show(text, port.status())?))?;
    }
    add_constant(
        directory,
        "link_layer",
        if port.is_roce() {
            "Ethernet"
        } else {
            "InfiniBand"
        },
    )
}

fn add_tables(directory: &mut Directory, port: &Arc<Port>) -> Result {
    let pkeys = directory.directory(fmt!("pkeys"))?;
    for index in 0..port.status().pkeys().len() {
        let port = port.clone();
        pkeys.file(fmt!("{index}"), move |text| {
            Ok(write!(
                text,
                "{:#06x}",
                *port.status().pkeys().get(index).ok_or(EINVAL)?
            )?)
        })?;
    }
    add_gid_files(
        directory.directory(fmt!("gids"))?,
        port,
        |text, port, index| {
            Ok(write!(
                text,
                "{}",
                port.gid(index).map(|entry| entry.gid).unwrap_or_default()
            )?)
        },
    )?;
    if !port.is_roce() {
        return Ok(());
    }
    let attributes = directory.directory(fmt!("gid_attrs"))?;
    add_gid_files(
        attributes.directory(fmt!("types"))?,
        port,
        |text, port, index| {
            port.gid(index).map_err(|_| EINVAL)?;
            Ok(text.write_str("RoCE v2")?)
        },
    )?;
    add_gid_files(
        attributes.directory(fmt!("ndevs"))?,
        port,
        |text, port, index| {
            let name = port.gid(index).map_err(|_| EINVAL)?.name;
            Ok(text.write_fmt(fmt!("{}", name.as_cstr()))?)
        },
    )
}

fn add_gid_files(
    directory: &mut Directory,
    port: &Arc<Port>,
    show: fn(&mut dyn Write, &Port, usize) -> Result,
) -> Result {
    (0..port.gid_table_len()).try_for_each(|index| {
        let port = port.clone();
        directory.file(fmt!("{index}"), move |text| show(text, &port, index))
    })
}

fn add_counters(directory: &mut Directory, device: &Arc<Device>, port: &Arc<Port>) -> Result {
    type Select = fn(Snapshot) -> u64;

    // InfiniBand counts data in words of four bytes.
    let standard: [(&str, Select); 7] = [
        ("port_xmit_packets", |counters| counters.sent_packets),
        ("port_xmit_data", |counters| counters.sent_bytes / 4),
        ("port_xmit_discards", |counters| counters.send_discards),
        ("port_rcv_packets", |counters| counters.received_packets),
        ("port_rcv_data", |counters| counters.received_bytes / 4),
        ("port_rcv_errors", |counters| counters.receive_errors),
        ("link_downed", |counters| counters.link_downs),
    ];
    let counters = directory.directory(fmt!("counters"))?;
    for (name, select) in standard {
        let (device, port) = (device.clone(), port.clone());
        counters.file(fmt!("{name}"), move |text| {
            Ok(write!(text, "{}", select(device.port_counters(&port)?))?)
        })?;
    }
    for name in UNCOUNTED {
        add_constant(counters, name, "0")?;
    }

    let counters = directory.directory(fmt!("hw_counters"))?;
    device.for_each_counter(port.number(), |name, index, kind| {
        if matches!(kind, CounterKind::Optional { .. }) {
            return Ok(());
        }
        let (device, port) = (device.clone(), port.number());
        counters.file(fmt!("{name}"), move |text| {
            Ok(write!(text, "{}", device.counter(port, index)?)?)
        })
    })
}
