// SPDX-License-Identifier: GPL-2.0

//! Which RDMA stack is loaded.

use std::fs;
use std::path::Path;

use super::report::{Quoted, Verdict};

const LOAD: &str = "`modprobe -a rrdma_core rrdma_roce`";

pub enum Stack {
    Rust,
    C,
    None,
}

impl Stack {
    pub fn loaded() -> Self {
        // rrdma has a module named ib_core too, so that name proves nothing.
        if Path::new("/sys/module/rrdma_core").exists() {
            Self::Rust
        } else if Path::new("/sys/class/infiniband").exists() {
            Self::C
        } else {
            Self::None
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Rust => Verdict::Ok("rrdma is loaded".into()),
            Self::None => Verdict::Problem("no RDMA stack is loaded".into(), format!("run {LOAD}")),
            Self::C => Verdict::Problem(
                "the C stack is loaded instead of rrdma".into(),
                match c_modules().as_str() {
                    "" => "boot a kernel that has ib_core as a module, or not at all".into(),
                    modules => format!(
                        "stop its users, delete its soft links with `rdma link delete`, \
                         and run `rmmod {modules}` and {LOAD}"
                    ),
                },
            ),
        }
    }
}

/// Names `ib_core` and the modules that hold it, in an order in which they can be removed.
fn c_modules() -> String {
    // The newest comes first, and so each before those that it uses.
    let loaded = fs::read_to_string("/proc/modules").unwrap_or_default();
    let holders = Path::new("/sys/module/ib_core/holders");
    let names = loaded.lines().filter_map(|line| line.split(' ').next());
    let names = names.filter(|&name| name == "ib_core" || holders.join(name).exists());
    let names: Vec<_> = names
        .map(|name| Quoted(name.as_bytes()).to_string())
        .collect();
    names.join(" ")
}
