// SPDX-License-Identifier: GPL-2.0

//! `rdma_cm/DEV/ports/N` in configfs: the defaults of a port's connections.
//!
//! A directory only names a device. The settings are the port's, and outlast it.

use kernel::{
    fmt,
    prelude::*,
    str::{parse_int::ParseInt, BStr, CString},
    sync::Arc,
};
use rrdma_abstractions::fs::configfs::{self, File, Group, Setting, Subsystem};
use rrdma_core::device::{Device, Port};

pub(crate) type Registration = configfs::Registration<Defaults>;

pub(crate) struct Defaults;

pub(crate) struct PortName {
    device: CString,
    number: u8,
}

impl PortName {
    fn find(&self) -> Result<Arc<Port>> {
        let device = Device::find(&self.device).ok_or(ENODEV)?;
        device.port(self.number).cloned()
    }
}

impl Subsystem for Defaults {
    const NAME: &'static CStr = c"rdma_cm";
    const FILES: &'static [File<Self>] =
        &[File::of::<Mode>(), File::of::<TypeOfService>(), File::END];
    type Data = PortName;

    fn make(name: &CStr) -> Result<Group<Self>> {
        let mut ports = Group::new(c"ports", None)?;
        for port in Device::find(name).ok_or(ENODEV)?.ports() {
            let (device, number) = (CString::try_from(name)?, port.number());
            let name = CString::try_from_fmt(fmt!("{number}"))?;
            ports.add(Group::new(&name, Some(PortName { device, number }))?);
        }
        let mut device = Group::new(name, None)?;
        device.add(ports);
        Ok(device)
    }
}

/// A port has one type of GID, so only that can be chosen.
struct Mode;

impl Mode {
    fn of(port: &PortName) -> Result<&'static str> {
        Ok(if port.find()?.is_roce() {
            "RoCE v2"
        } else {
            "IB/RoCE v1"
        })
    }
}

impl Setting<Defaults> for Mode {
    const NAME: &'static CStr = c"default_roce_mode";

    fn show(port: &PortName, text: &mut dyn fmt::Write) -> Result {
        Ok(text.write_str(Self::of(port)?)?)
    }

    fn store(port: &PortName, text: &[u8]) -> Result {
        let is_same = text
            .trim_ascii()
            .eq_ignore_ascii_case(Self::of(port)?.as_bytes());
        is_same.then_some(()).ok_or(EINVAL)
    }
}

struct TypeOfService;

impl Setting<Defaults> for TypeOfService {
    const NAME: &'static CStr = c"default_roce_tos";

    fn show(port: &PortName, text: &mut dyn fmt::Write) -> Result {
        Ok(write!(text, "{}", port.find()?.default_traffic_class())?)
    }

    fn store(port: &PortName, text: &[u8]) -> Result {
        let class = <u8 as ParseInt>::from_str(BStr::from_bytes(text.trim_ascii()))?;
        port.find()?.set_default_traffic_class(class);
        Ok(())
    }
}
