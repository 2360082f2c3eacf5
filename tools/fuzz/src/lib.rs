// SPDX-License-Identifier: GPL-2.0

//! What the fuzzers run. Each reads its input as a script of things that peers and users do, plays
//! it on the simulator of the host tests, and panics if a rule is broken.

pub mod cm;
pub mod mad;
pub mod packet;
pub mod rmpp;
mod script;
pub mod subnet;
pub mod topology;

#[allow(dead_code, unused_imports, clippy::duplicate_mod)]
#[path = "../../../rust"]
mod sims {
    #[path = "mgmt/tests/cm"]
    pub(crate) mod cm {
        pub(crate) mod sim;
    }

    #[path = "mgmt/tests/mad"]
    pub(crate) mod mad {
        pub(crate) mod sim;
    }

    #[path = "subnet/tests/subnet"]
    pub(crate) mod subnet {
        pub(crate) mod sim;
    }

    #[path = "transport/tests/rc"]
    pub(crate) mod rc {
        pub(crate) mod sim;
    }
}
