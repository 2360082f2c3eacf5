// SPDX-License-Identifier: GPL-2.0

//! An InfiniBand subnet: its nodes, cables, agents and forwarding, with no I/O.
//!
//! A [`Builder`] makes a [`Subnet`] from a [`plan`]. Switches and most adapters answer for
//! themselves. An *attached* adapter belongs to the [`Host`], which sends its packets and is given
//! those that reach it. A packet crosses the whole subnet within the call that sends it, by the
//! tables that a subnet manager wrote. Nothing recurses, and no MAD causes a panic.
//!
//! Only the builder grows a [`List`](rrdma_mgmt::List). A finished subnet allocates only
//! [`Buffer`](rrdma_mgmt::Buffer)s of 4 KiB, when a manager first writes to a part of a table. So a
//! host may sleep for lists, and keep the subnet under a spinlock.
//!
//! "IBTA 14.2.4" is a clause of the InfiniBand Architecture Specification, volume 1.
//!
//! | Layer | Modules |
//! |---|---|
//! | Building | `builder` |
//! | What the host calls | `mad`, `control` |
//! | Agents | `sma`, `pma`, `trap` |
//! | Links and routes | `link`, `forward`, `directed` |
//! | Records | `subnet`, `node`, `port`, `counters` |
//! | Values and helpers | [`plan`], `host`, `m_key`, `rate`, `partition`, `sort`, `sparse` |

// Kbuild supplies `no_std` itself.
#![cfg_attr(not(any(test, MODULE)), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(
        clippy::arithmetic_side_effects,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod builder;
mod control;
mod counters;
mod directed;
mod forward;
mod host;
mod link;
mod m_key;
mod mad;
mod node;
mod partition;
pub mod plan;
mod pma;
mod port;
mod rate;
mod sma;
mod sort;
mod sparse;
mod subnet;
mod trap;

pub use builder::{BuildError, Builder, MAX_NODES, MAX_TOTAL_PORTS};
pub use control::NoCable;
pub use counters::CounterError;
pub use host::{Datagram, Host, Link, Loss, Packets, PortStatus};
pub use partition::PKEYS;
pub use port::{PhysicalState, PortState, DATA_VLS, MAX_MTU};
pub use rrdma_mgmt::sma::Verdict;
pub use subnet::Subnet;
