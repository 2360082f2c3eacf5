// SPDX-License-Identifier: GPL-2.0

//! The subnet as a graph for Graphviz.

use std::fmt::{self, Display};

use rrdma_topology::plan::Kind;

use super::state::Node;
use crate::value::Printable;

/// A switch is a box, and an attached adapter is bold. A cable that is pulled is dashed and red.
pub struct Graph<'a>(pub &'a [Node]);

impl Display for Graph<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "graph fabric {{")?;
        writeln!(f, "    graph [overlap=false, ranksep=1.2];")?;
        writeln!(f, "    edge [fontsize=9];")?;
        for (index, node) in self.0.iter().enumerate() {
            vertex(f, index, node)?;
        }
        for (index, node) in self.0.iter().enumerate() {
            self.edges(f, index, node)?;
        }
        writeln!(f, "}}")
    }
}

impl Graph<'_> {
    fn edges(&self, f: &mut fmt::Formatter<'_>, index: usize, node: &Node) -> fmt::Result {
        // Both ends list a cable. `dot` puts an edge's tail above its head, so the switch draws it.
        let order = |index: usize, port| (self.0[index].kind != Kind::Switch, index, port);
        for (port, cable) in node.cables() {
            let (port, peer, peer_port) = (port.number, cable.peer, cable.peer_port);
            if order(index, port) > order(peer, peer_port) {
                continue;
            }
            write!(
                f,
                "    n{index} -- n{peer} [taillabel={port}, headlabel={peer_port}, label=\"{}x{}\"",
                cable.width, cable.speed
            )?;
            if !cable.is_plugged {
                write!(f, ", style=dashed, color=red")?;
            }
            writeln!(f, "];")?;
        }
        Ok(())
    }
}

fn vertex(f: &mut fmt::Formatter<'_>, index: usize, node: &Node) -> fmt::Result {
    let mut lines = vec![escaped(&node.description)];
    lines.extend((node.id != node.description).then(|| escaped(&node.id)));
    let lids = node.ports.iter().filter_map(|port| port.lid);
    lines.extend(lids.filter(|&lid| lid != 0).map(|lid| format!("lid {lid}")));
    lines.extend(node.device.iter().map(|it| format!("dev {}", escaped(it))));
    let shape = match node.kind {
        Kind::Adapter => "ellipse",
        Kind::Switch => "box",
        Kind::Router => "diamond",
    };
    let label = lines.join("\\n");
    let style = node.device.as_ref().map_or("", |_| ", style=bold");
    writeln!(f, "    n{index} [shape={shape}, label=\"{label}\"{style}];")
}

/// Escapes text for a label, where Graphviz expands `\N` and the like, and HTML's entities too.
fn escaped(text: &[u8]) -> String {
    let printable = Printable(text, &[]).to_string();
    printable
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}
