// SPDX-License-Identifier: GPL-2.0

//! Makes the bindings, from the private headers in rdma-core's source.

use std::{
    env,
    error::Error,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Where `tools/vm.d/rdma-core` leaves the source.
const DEFAULT_SOURCE: &str = "/cache/rdma-core/source";

/// The private ABIs that changed a command which we use. `src/compat.rs` has a `cfg` for each.
const CHANGES: [u32; 3] = [57, 59, 64];

const FUNCTIONS: &str = "ibv_cmd_.*|verbs_(set_ops|uninit_context)|\
    _verbs_init_and_alloc_context|free|mmap|munmap|ioctl|write|__errno_location";
const TYPES: &str = "(ibv|verbs|rxe|rrdma)_.*|\
    ib_uverbs_(ioctl_hdr|attr|write_cmds|post_send_resp)|uverbs_default_objects";
const CONSTANTS: &str =
    "(IBV|VERBS|RRDMA|UVERBS_ATTR_F|PROT|MAP)_.*|E(BUSY|INVAL|NOMEM|NOENT|NOSPC|OPNOTSUPP)";

fn run(command: &mut Command) -> Result {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?}: {status}").into()),
        Err(error) => Err(format!("{command:?}: {error}").into()),
    }
}

/// The version of the interface between libibverbs and its providers.
fn private_abi(source: &Path) -> Result<u32> {
    let text = fs::read_to_string(source.join("CMakeLists.txt")).map_err(|error| {
        let source = source.display();
        format!("{source}: {error}: set RDMA_CORE to the source of rdma-core")
    })?;
    let mut lines = text.lines();
    let rest = lines.find_map(|line| line.strip_prefix("set(IBVERBS_PABI_VERSION"));
    let rest = rest.ok_or("rdma-core does not state its private ABI")?;
    Ok(rest.trim_matches([' ', '"', ')']).parse()?)
}

/// Lays out the part of rdma-core's `include` directory that `driver.h` needs.
fn publish_headers(source: &Path, abi: u32, to: &Path) -> Result {
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir_all(to.join("kernel-abi"))?;
    fs::create_dir(to.join("infiniband"))?;
    for entry in fs::read_dir(source.join("libibverbs"))? {
        let entry = entry?;
        symlink(entry.path(), to.join("infiniband").join(entry.file_name()))?;
    }
    for (name, original) in [
        // Without this, the installed libibverbs would supply its own.
        (
            "infiniband/ib_user_ioctl_verbs.h",
            "kernel-headers/rdma/ib_user_ioctl_verbs.h",
        ),
        ("rdma", "kernel-headers/rdma"),
        ("ccan", "ccan"),
        ("util", "util"),
    ] {
        symlink(source.join(original), to.join(name))?;
    }
    fs::write(
        to.join("config.h"),
        format!("#define IBVERBS_PABI_VERSION {abi}\n"),
    )?;
    run(Command::new("python3")
        .arg(source.join("buildlib/make_abi_structs.py"))
        .arg(to.join("rdma/ib_user_verbs.h"))
        .arg(to.join("kernel-abi/ib_user_verbs.h")))
}

fn main() -> Result {
    let source = PathBuf::from(env::var_os("RDMA_CORE").unwrap_or(DEFAULT_SOURCE.into()));
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    let (abi, headers) = (private_abi(&source)?, out.join("include"));
    publish_headers(&source, abi, &headers)?;
    run(Command::new("bindgen")
        .args(["bindings.h", "--rust-target=1.85", "--with-derive-default"])
        .args(["--no-layout-tests", "--no-doc-comments"])
        .args(["--no-prepend-enum-name", "--no-derive-debug"])
        .args(["--allowlist-function", FUNCTIONS])
        .args(["--allowlist-type", TYPES])
        .args(["--allowlist-var", CONSTANTS])
        .arg("--output")
        .arg(out.join("bindings.rs"))
        .args(["--", "-I"])
        .arg(headers))?;

    for change in CHANGES {
        println!("cargo::rustc-check-cfg=cfg(since_abi_{change})");
        if abi >= change {
            println!("cargo::rustc-cfg=since_abi_{change}");
        }
    }
    println!("cargo::rustc-env=IBVERBS_PRIVATE_ABI={abi}");
    println!("cargo::rustc-link-lib=ibverbs");
    // Not all that the headers declare is exported.
    println!("cargo::rustc-link-arg=-Wl,--no-undefined");
    println!("cargo::rerun-if-env-changed=RDMA_CORE");
    let version = source.join("CMakeLists.txt");
    println!("cargo::rerun-if-changed={}", version.display());
    println!("cargo::rerun-if-changed=bindings.h");
    println!("cargo::rerun-if-changed=../../include/uapi/rdma/rrdma.h");
    Ok(())
}
