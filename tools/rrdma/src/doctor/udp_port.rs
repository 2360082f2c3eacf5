// SPDX-License-Identifier: GPL-2.0

//! Whether the RoCEv2 port is free, in a network namespace that has no link. Binding it to find out
//! could get in the way of a link that is being added.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rrdma_wire::UDP_PORT;

use super::report::{Quoted, Verdict};
use super::sysfs::{entries, line, name};
use crate::error::{Error, Result};

pub fn check() -> Result<Verdict> {
    let sockets = sockets()?;
    if sockets.is_empty() {
        return Ok(Verdict::Ok(format!("UDP port {UDP_PORT} is free")));
    }
    let text = |holder: &str| {
        format!("UDP port {UDP_PORT} is taken by {holder}, so no link can be added in this network namespace")
    };
    Ok(match holder(&sockets) {
        Some(process) => Verdict::Problem(
            text(&process),
            "end that program, or give it another port".into(),
        ),
        None => Verdict::Problem(
            text("the kernel or another user"),
            format!(
                "as root, look for a program with `ss -uanp sport = {UDP_PORT}`, \
                 or for a tunnel with `ip -d link`, and give it another port"
            ),
        ),
    })
}

/// Returns the sockets on the port, as the links in `/proc/PID/fd` name them.
fn sockets() -> Result<Vec<PathBuf>> {
    let (port, mut sockets) = (format!(":{UDP_PORT:04X}"), Vec::new());
    for path in ["/proc/self/net/udp", "/proc/self/net/udp6"] {
        let table = match fs::read_to_string(path) {
            // IPv6 can be switched off.
            Err(error) if error.kind() == ErrorKind::NotFound && path.ends_with('6') => continue,
            table => table.map_err(|error| Error::reading(path, &error))?,
        };
        sockets.extend(table.lines().filter_map(|row| {
            let columns: Vec<_> = row.split_whitespace().collect();
            let (local, inode) = (columns.get(1)?, columns.get(9)?);
            local
                .ends_with(&port)
                .then(|| format!("socket:[{inode}]").into())
        }));
    }
    Ok(sockets)
}

fn holder(sockets: &[PathBuf]) -> Option<String> {
    let is_one = |fd: &PathBuf| fs::read_link(fd).is_ok_and(|file| sockets.contains(&file));
    let holds = |process: &PathBuf| entries(&process.join("fd")).iter().any(is_one);
    let process = entries(Path::new("/proc")).into_iter().find(holds)?;
    let (program, pid) = (line(&process.join("comm"))?, name(&process));
    Some(format!("{} (pid {})", Quoted(&program), Quoted(&pid)))
}
