// SPDX-License-Identifier: GPL-2.0

//! Safe code cannot give itself the DMA key's access to all memory.

use rrdma_abstractions::mm::DirectMap;

fn everything() -> DirectMap {
    DirectMap::new() //~ E0133
}
