// SPDX-License-Identifier: GPL-2.0

//! How a command line names a node. A name may hold `/` and `=`, so the last of them ends it.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;

use clap::builder::{OsStringValueParser, TypedValueParser};
use rrdma_topology::plan::MAX_PORTS;

use crate::args::{check_name, within, Checked, Word};
use crate::error::{Error, Result};
use crate::value::Escaped;

/// How many nodes the message about an ambiguous name lists.
const LISTED: usize = 4;

/// `NODE/PORT`.
#[derive(Clone)]
pub struct NodePort {
    pub node: Vec<u8>,
    pub port: u8,
}

impl Display for NodePort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", Escaped(&self.node), self.port)
    }
}

/// `NODE=DEV`.
#[derive(Clone)]
pub struct Attachment {
    pub node: Vec<u8>,
    pub device: Vec<u8>,
}

pub fn node_port() -> impl TypedValueParser<Value = NodePort> {
    OsStringValueParser::new().try_map(|word| -> Checked<NodePort> {
        let (node, port) = split(&word, b'/').ok_or("must be a node, `/` and a port")?;
        let port = within(&port, &(0..=MAX_PORTS)).map_err(|why| format!("the port {why}"))?;
        Ok(NodePort { node, port })
    })
}

pub fn attachment() -> impl TypedValueParser<Value = Attachment> {
    OsStringValueParser::new().try_map(|word| -> Checked<Attachment> {
        let (node, device) = split(&word, b'=').ok_or("must be a node, `=` and a device")?;
        check_name(&device).map(|()| Attachment { node, device })
    })
}

fn split(word: &OsString, separator: u8) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut parts = word.as_bytes().rsplitn(2, |&byte| byte == separator);
    let (rest, node) = (parts.next()?, parts.next()?);
    (!node.is_empty()).then(|| (node.into(), rest.into()))
}

/// Returns the place of the node that `name` means, among IDs and descriptions. An ID comes first,
/// then a description, then a description's first word. `source` says where the nodes are from.
pub fn find<'a>(
    nodes: impl Iterator<Item = (Word<'a>, Word<'a>)> + Clone,
    name: Word<'_>,
    source: &str,
) -> Result<usize> {
    let keys: [fn((Word<'a>, Word<'a>)) -> Word<'a>; 3] = [
        |(id, _)| id,
        |(_, description)| description,
        |(_, description)| first_word(description),
    ];
    // The quotes of the file may have been copied with the name.
    let unquoted = name
        .strip_prefix(b"\"")
        .and_then(|name| name.strip_suffix(b"\""));
    for wanted in [Some(name), unquoted].into_iter().flatten() {
        for key in keys {
            let nodes = nodes.clone().enumerate();
            let found: Vec<_> = nodes.filter(|&(_, node)| key(node) == wanted).collect();
            match found[..] {
                [] => {}
                [(place, _)] => return Ok(place),
                _ => return Err(ambiguous(name, &found)),
            }
        }
    }
    Err(Error::Failed(format!(
        "{source} has no node with the ID or description {}",
        Escaped(name)
    )))
}

fn first_word(text: Word<'_>) -> Word<'_> {
    let mut words = text.trim_ascii_start().split(u8::is_ascii_whitespace);
    words.next().unwrap_or_default()
}

fn ambiguous(name: Word<'_>, found: &[(usize, (Word<'_>, Word<'_>))]) -> Error {
    let show = |&(_, (id, description))| format!("{} ({})", Escaped(id), Escaped(description));
    let listed: Vec<_> = found.iter().take(LISTED).map(show).collect();
    Error::Failed(format!(
        "{} is ambiguous, so give the ID of one of these {} nodes: {}{}",
        Escaped(name),
        found.len(),
        listed.join(", "),
        if found.len() > LISTED { ", ..." } else { "" }
    ))
}
