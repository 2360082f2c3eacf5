// SPDX-License-Identifier: GPL-2.0

//! Memory that user space can change at any moment.
//!
//! No reference into it is ever handed out: it is only copied, or accessed atomically.

mod cgroup;
mod direct;
mod dma_buf;
mod mapping;
mod on_demand;
mod page_table;
mod pages;
mod pinned;
mod shared;
mod watch;

pub use cgroup::MemoryCgroup;
pub use direct::DirectMap;
pub use dma_buf::{DmaBuf, DmaBufMemory, Importer};
pub(crate) use mapping::abandon;
pub use mapping::Mapping;
pub use on_demand::OnDemandMemory;
pub use pages::Pages;
pub use pinned::PinnedMemory;
pub use shared::{Backing, SharedMemory};
pub use watch::Watch;
