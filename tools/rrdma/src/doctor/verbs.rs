// SPDX-License-Identifier: GPL-2.0

//! Whether libibverbs can use a device.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{access, AccessFlags};

use super::report::{Quoted, Report, Verdict};
use super::sysfs::{Node, Port};
use crate::value::Printable;
use crate::{abi, sys};

/// The devices that libibverbs lists, or why it cannot be asked. Only it knows where it looks for
/// providers and which it accepts. It is asked once, and only when rrdma has a device for it.
#[derive(Default)]
pub struct Library(Option<Result<Vec<Vec<u8>>, String>>);

impl Library {
    pub fn check(&mut self, port: &Port, report: &mut Report) {
        let Some(node) = &port.node else { return };
        // libibverbs also leaves out a device whose node is missing.
        if report.add_for(port, "node", node_access(node)) {
            report.add_for(port, "provider", self.provider(port, node));
        }
    }

    fn provider(&mut self, port: &Port, node: &Node) -> Verdict {
        let (provider, package) = match node.abi_version {
            Some(abi::DRIVER_ABI_VERSION) => ("rrdma", "rrdma-provider"),
            _ => ("rxe", "ibverbs-providers"),
        };
        match self.0.get_or_insert_with(sys::verbs_devices) {
            Ok(devices) if devices.contains(&port.device) => {
                Verdict::Ok(format!("libibverbs has the {provider} provider"))
            }
            Ok(_) => Verdict::Problem(
                format!("libibverbs has no {provider} provider, so programs do not see the device"),
                format!(
                    "install the one for this libibverbs (on Debian, {package}), \
                     and check that /etc/libibverbs.d/{provider}.driver names it"
                ),
            ),
            Err(why) => Verdict::Problem(
                format!(
                    "libibverbs does not work: {}",
                    Printable(why.as_bytes(), &[])
                ),
                format!(
                    "install it and the {provider} provider (on Debian, libibverbs1 and {package})"
                ),
            ),
        }
    }
}

fn node_access(node: &Node) -> Verdict {
    let path = Path::new("/dev/infiniband").join(OsStr::from_bytes(&node.name));
    let shown = Quoted(path.as_os_str().as_bytes());
    match access(&path, AccessFlags::R_OK | AccessFlags::W_OK) {
        Ok(()) => Verdict::Ok(format!("this user may open {shown}")),
        Err(Errno::ENOENT) => Verdict::Problem(
            format!("there is no {shown}"),
            "mount devtmpfs on /dev; for a container, pass /dev/infiniband in".into(),
        ),
        Err(errno) => Verdict::Problem(
            format!("this user may not open {shown}: {}", errno.desc()),
            format!("run `chmod a+rw {shown}`, or correct the udev rule that has changed its mode"),
        ),
    }
}
