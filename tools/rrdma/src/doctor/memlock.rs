// SPDX-License-Identifier: GPL-2.0

//! How much memory a program that is started from here may register.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::sys::resource::{getrlimit, Resource, RLIM_INFINITY};

use super::report::Verdict;
use crate::error::{Error, Result};

/// The kernel's default. Small programs fit, and no others.
const LEAST: u64 = 8 << 20;
const AMPLE: u64 = 1 << 30;

const CAP_IPC_LOCK: u32 = 14;

/// The inode of the first user namespace, which the kernel's ABI fixes.
const FIRST_USER_NAMESPACE: u64 = 0xefff_fffd;

pub fn check() -> Result<Verdict> {
    let (limit, hard) = getrlimit(Resource::RLIMIT_MEMLOCK)
        .map_err(|errno| Error::reading("RLIMIT_MEMLOCK", &errno.into()))?;
    let text = format!("RLIMIT_MEMLOCK is {}", in_kib(limit, " KiB"));
    let advice = match hard {
        AMPLE.. => format!("run `ulimit -l {}` before the program", in_kib(hard, "")),
        _ => "put `* - memlock unlimited` in /etc/security/limits.conf and log in again; \
              for a service, set LimitMEMLOCK=infinity"
            .into(),
    };
    Ok(match (limit, is_exempt()) {
        (AMPLE.., _) => Verdict::Ok(text),
        (LEAST.., true) => Verdict::Ok(format!("{text}, but CAP_IPC_LOCK lifts it")),
        (LEAST.., false) => Verdict::Warning(
            format!("{text}, and a program cannot register more than that"),
            advice,
        ),
        (_, true) => Verdict::Warning(
            format!("{text}, which is too low for a program that lacks CAP_IPC_LOCK"),
            advice,
        ),
        (_, false) => Verdict::Problem(format!("{text}, so ibv_reg_mr will fail"), advice),
    })
}

fn in_kib(limit: u64, unit: &str) -> String {
    match limit {
        RLIM_INFINITY => "unlimited".into(),
        bytes => format!("{}{unit}", bytes >> 10),
    }
}

/// The capability counts only in the first user namespace, so the root of a container may lack it.
fn is_exempt() -> bool {
    let status = fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let effective = effective.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    let is_contained =
        fs::metadata("/proc/self/ns/user").is_ok_and(|ns| ns.ino() != FIRST_USER_NAMESPACE);
    effective.is_some_and(|set| set & (1 << CAP_IPC_LOCK) != 0) && !is_contained
}
