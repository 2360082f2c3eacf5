// SPDX-License-Identifier: GPL-2.0

//! The ports of all devices, as sysfs shows them.

use std::fs;
use std::net::{IpAddr, Ipv6Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::report::Quoted;
use crate::args::Place;
use crate::error::{Error, Result};

const DEVICES: &str = "/sys/class/infiniband";
const NODES: &str = "/sys/class/infiniband_verbs";

pub enum State {
    Disabled,
    NoCarrier,
    /// It has a link, but no subnet manager has made it active.
    Unmanaged,
    Active,
}

/// An entry of a RoCE port's GID table.
pub struct Gid {
    pub index: u8,
    pub address: IpAddr,
    /// The port's netdev, or an interface that is stacked on it.
    pub interface: Vec<u8>,
}

/// A device's node in `/dev/infiniband`.
#[derive(Clone)]
pub struct Node {
    pub name: Vec<u8>,
    pub abi_version: Option<u32>,
}

pub struct Port {
    pub device: Vec<u8>,
    pub number: u8,
    pub state: State,
    /// An InfiniBand port has none.
    pub netdev: Option<Vec<u8>>,
    /// By index, but with slot 0 last, because that may only repeat another slot.
    pub gids: Vec<Gid>,
    /// A device without verbs for user space has none.
    pub node: Option<Node>,
}

impl Port {
    /// A port that goes while it is being read is left out.
    pub fn all() -> Result<Vec<Self>> {
        fs::read_dir(DEVICES).map_err(|error| Error::reading(DEVICES, &error))?;
        let nodes = entries(Path::new(NODES));
        let mut ports = Vec::new();
        for device in entries(Path::new(DEVICES)) {
            let is_its = |node: &&PathBuf| line(&node.join("ibdev")) == Some(name(&device));
            let node = nodes.iter().find(is_its).map(|node| Node {
                name: name(node),
                abi_version: parsed(&node.join("abi_version")),
            });
            let read = |port: PathBuf| Self::read(&device, &port, node.clone());
            ports.extend(entries(&device.join("ports")).into_iter().filter_map(read));
        }
        Ok(ports)
    }

    fn read(device: &Path, port: &Path, node: Option<Node>) -> Option<Self> {
        let (logical, physical) = (line(&port.join("state"))?, line(&port.join("phys_state"))?);
        let gid = |index: u8| {
            let address: Ipv6Addr = parsed(&port.join(format!("gids/{index}")))?;
            (!address.is_unspecified()).then_some(())?;
            let interface = line(&port.join(format!("gid_attrs/ndevs/{index}")))?;
            Some(Gid {
                index,
                address: address.to_canonical(),
                interface,
            })
        };
        Some(Self {
            device: name(device),
            number: port.file_name()?.to_str()?.parse().ok()?,
            state: match () {
                () if logical.ends_with(b"ACTIVE") => State::Active,
                () if physical.ends_with(b"LinkUp") => State::Unmanaged,
                () if physical.ends_with(b"Disabled") => State::Disabled,
                () => State::NoCarrier,
            },
            netdev: line(&device.join("parent")),
            gids: (1..=u8::MAX).chain([0]).filter_map(gid).collect(),
            node,
        })
    }

    pub fn is_at(&self, place: &Place) -> bool {
        self.device == place.device && place.port.is_none_or(|number| number == self.number)
    }

    pub fn device_name(&self) -> Quoted<'_> {
        Quoted(&self.device)
    }

    pub fn gid(&self, index: u8) -> Option<&Gid> {
        self.gids.iter().find(|gid| gid.index == index)
    }
}

/// Returns what is in a directory, sorted; nothing if it cannot be read.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name(path: &Path) -> Vec<u8> {
    path.file_name().unwrap_or_default().as_bytes().into()
}

/// Returns a file's one line, without its end.
pub fn line(path: &Path) -> Option<Vec<u8>> {
    let text = fs::read(path).ok()?;
    Some(text.strip_suffix(b"\n").unwrap_or(&text).into())
}

fn parsed<T: FromStr>(path: &Path) -> Option<T> {
    fs::read_to_string(path).ok()?.trim_end().parse().ok()
}
