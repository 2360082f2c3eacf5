// SPDX-License-Identifier: GPL-2.0

//! Tests of the kernel API, in safe code. Loading the module runs one case, and fails if that does.
//! `kernel_api.sh` has their titles.

/// Fails the case unless the condition holds.
macro_rules! check {
    ($condition:expr) => {
        if !$condition {
            pr_err!("not true: {}\n", stringify!($condition));
            return Err(EINVAL);
        }
    };
}

mod connections;
mod handlers;
mod mad;
mod ownership;
mod snoopers;
mod storage;

use kernel::prelude::*;

module! {
    type: Selftest,
    name: "rrdma_selftest",
    authors: ["The rrdma developers"],
    description: "Tests of the kernel API of rrdma",
    license: "GPL",
    params: {
        case: u32 {
            default: 0,
            description: "The number of the case to run",
        },
    },
}

/// What a case leaves in place until the module is unloaded.
enum Selftest {
    Nothing,
    Server { _it: connections::Server },
    Straggler { _it: handlers::Straggler },
    Registrations { _them: ownership::Registrations },
}

impl kernel::Module for Selftest {
    fn init(_: &'static ThisModule) -> Result<Self> {
        match module_parameters::case.value() {
            1 => return ownership::register().map(|_them| Self::Registrations { _them }),
            2 => snoopers::drop_snoops(),
            3 => snoopers::call_the_mad_layer(),
            4 => handlers::call_the_mad_layer(),
            5 => handlers::share_a_lock_with_the_sender(),
            6 => handlers::cancel_the_send_of_another(),
            7 => return handlers::outlast_the_module().map(|_it| Self::Straggler { _it }),
            8 => connections::echo_and_disconnect(),
            9 => connections::drop_a_request(),
            10 => return connections::listen().map(|_it| Self::Server { _it }),
            11 => storage::scatter_and_gather(),
            12 => storage::refuse_what_was_not_lent(),
            13 => storage::post_a_chain_and_drain(),
            _ => Err(ENOENT),
        }
        .map(|()| Self::Nothing)
    }
}
