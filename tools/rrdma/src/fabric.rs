// SPDX-License-Identifier: GPL-2.0

//! `rrdma fabric`: the simulated InfiniBand subnet.

mod dot;
mod load;
mod names;
mod show;
mod state;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::abi::{fabric as abi, NAME_LEN};
use crate::error::{print, Error, Result};
use crate::netlink::{Builder, Failure, Family};
use crate::value::{Escaped, Style};
use crate::{args, complete};
use names::{Attachment, NodePort};

/// Simulate an InfiniBand subnet, with its switches and cables
///
/// NODE is the ID that a node has in quotes in the file, or its description, or the
/// first word of that if no other node's starts with it. All but show need
/// CAP_NET_ADMIN.
#[derive(Args)]
#[command(
    override_usage = "rrdma fabric [show] [--dot]\n       rrdma fabric load FILE [--attach NODE=DEV]...\n       rrdma fabric unload\n       rrdma fabric link NODE/PORT { up | down }\n       rrdma fabric counter NODE/PORT NAME VALUE",
    verbatim_doc_comment
)]
pub struct Fabric {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(long = "dot", hide = true)]
    is_dot: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the nodes, their ports and their cables
    Show {
        /// Print a graph for Graphviz
        #[arg(long)]
        dot: bool,
    },
    /// Build a subnet from the output of ibnetdiscover, or from a file for ibsim
    Load {
        /// The file; - is standard input
        #[arg(add = complete::files())]
        file: PathBuf,
        /// Make this adapter a device with this name
        #[arg(long, value_name = "NODE=DEV", value_parser = names::attachment())]
        attach: Vec<Attachment>,
    },
    /// Remove the subnet and its devices
    Unload,
    /// Plug a port's cable in, or pull it
    Link {
        /// Either end of the cable
        #[arg(value_name = "NODE/PORT", value_parser = names::node_port())]
        port: NodePort,
        /// up plugs it in, and down pulls it
        #[arg(value_parser = ["up", "down"])]
        state: String,
    },
    /// Set a port's counter
    Counter {
        /// The port
        #[arg(value_name = "NODE/PORT", value_parser = names::node_port())]
        port: NodePort,
        /// The counter, as perfquery names it, such as SymbolErrorCounter
        name: OsString,
        /// Its new value
        #[arg(value_parser = args::bounded(0..=u64::MAX), allow_negative_numbers = true)]
        value: u64,
    },
}

impl Fabric {
    pub fn run(self, style: Style) -> Result<()> {
        match self.command.unwrap_or(Command::Show { dot: false }) {
            Command::Show { dot } => show(dot || self.is_dot, style),
            _ if self.is_dot => Err(Error::usage("--dot is only for show", "fabric")),
            Command::Load { file, attach } => load::run(&file, &attach),
            Command::Unload => {
                let unloaded = open()?.set(abi::CMD_UNLOAD, &Builder::default());
                unloaded.map_err(|failure| explain(failure, "unload the subnet"))
            }
            Command::Link { port, state } => set_link(&port, state == "up"),
            Command::Counter { port, name, value } => set_counter(&port, name.as_bytes(), value),
        }
    }
}

/// The kernel loads the module when its family is looked up.
fn open() -> Result<Family> {
    Family::open(abi::GENL_NAME, abi::GENL_VERSION).map_err(|failure| match failure {
        Failure::Refused(libc::ENOENT, _) => Error::Failed(
            "rrdma_fabric is not loaded (there is no rrdma_fabric netlink family); \
             unload ib_core if it is loaded, then run `modprobe rrdma_fabric`"
                .into(),
        ),
        failure => failure.explain("find the rrdma_fabric netlink family"),
    })
}

fn no_subnet() -> Error {
    Error::Failed("no subnet is loaded; `rrdma fabric load FILE` loads one".into())
}

fn explain(failure: Failure, action: &str) -> Error {
    match failure {
        Failure::Refused(libc::ENOENT, None) => no_subnet(),
        failure => failure.explain(action),
    }
}

fn show(is_dot: bool, style: Style) -> Result<()> {
    if is_dot && style != Style::Text {
        return Err(Error::usage("--dot cannot be used with --json", "fabric"));
    }
    let nodes = state::get(&mut open()?)?;
    print(&match style {
        Style::Text if is_dot => dot::Graph(&nodes).to_string(),
        Style::Text => show::Listing(&nodes).to_string(),
        Style::Json { pretty } => show::json(&nodes).json_line(pretty),
    })
}

/// Finds a port in the subnet. Returns its node, and the attributes that name the port.
fn locate(family: &mut Family, place: &NodePort) -> Result<(state::Node, Builder)> {
    let mut nodes = state::get(family)?;
    if nodes.is_empty() {
        return Err(no_subnet());
    }
    let known = nodes.iter().map(|node| (&*node.id, &*node.description));
    let index = names::find(known, &place.node, "the subnet")?;
    let node = nodes.swap_remove(index);
    if !node.port_numbers().contains(&place.port) {
        let (name, ports) = (Escaped(&place.node), node.port_numbers());
        let (port, first, last) = (place.port, ports.start(), ports.end());
        return Err(Error::Failed(format!(
            "{name} has no port {port}; its ports are {first} to {last}"
        )));
    }
    let attributes = Builder::default()
        .put(abi::ATTR_INDEX, &(index as u32).to_ne_bytes())
        .put(abi::ATTR_PORT, &[place.port]);
    Ok((node, attributes))
}

fn set_link(place: &NodePort, is_plugged: bool) -> Result<()> {
    let mut family = open()?;
    let (node, port) = locate(&mut family, place)?;
    if !node.cables().any(|(port, _)| port.number == place.port) {
        return Err(Error::Failed(format!("{place} has no cable")));
    }
    let request = port.put(abi::ATTR_PLUGGED, &[is_plugged.into()]);
    let set = family.set(abi::CMD_LINK_SET, &request);
    let verb = if is_plugged { "plug in" } else { "pull" };
    set.map_err(|failure| explain(failure, &format!("{verb} the cable of {place}")))
}

fn set_counter(place: &NodePort, name: &[u8], value: u64) -> Result<()> {
    // No counter has so long a name, and an attribute has a limit.
    let name = &name[..name.len().min(NAME_LEN - 1)];
    let mut family = open()?;
    let (_, port) = locate(&mut family, place)?;
    let request = port
        .string(abi::ATTR_COUNTER, name)
        .put(abi::ATTR_VALUE, &value.to_ne_bytes());
    let set = family.set(abi::CMD_COUNTER_SET, &request);
    set.map_err(|failure| explain(failure, &format!("set {} of {place}", Escaped(name))))
}
