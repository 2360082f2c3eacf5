// SPDX-License-Identifier: GPL-2.0

//! Prints the subnet in the file on standard input. It needs no kernel.

use std::io::{self, Write};

fn main() -> io::Result<()> {
    let topology = rrdma_topology::parse(io::stdin().lock()).unwrap_or_else(|error| {
        eprintln!("{error}");
        std::process::exit(1)
    });
    let mut out = io::BufWriter::new(io::stdout().lock());
    for node in &topology.nodes {
        let [id, description] = [&node.id, &node.description].map(|text| text.escape_ascii());
        writeln!(
            out,
            "{:?} {} \"{id}\" \"{description}\" guid {:x} system {:x} vendor {:x} device {:x} \
             enhanced {} ports {:x?}",
            node.kind,
            node.ports,
            node.guid,
            node.system_guid,
            node.vendor_id,
            node.device_id,
            node.is_enhanced,
            node.port_guids
        )?;
    }
    for cable in &topology.cables {
        let [one, other] = cable.ends.map(|end| format!("{}/{}", end.node.0, end.port));
        writeln!(out, "Cable {one} {other} {}x{:?}", cable.width, cable.speed)?;
    }
    out.flush()
}
