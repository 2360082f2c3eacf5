// SPDX-License-Identifier: GPL-2.0
/*
 * What Rust cannot call: inline functions, macros, and fields of structures that the kernel's
 * bindings leave opaque. A helper forwards, reads a field or fills a structure; it decides nothing.
 */

#include "helpers/base.c"
#include "helpers/cgroup.c"
#include "helpers/dma.c"
#include "helpers/ethernet.c"
#include "helpers/fs.c"
#include "helpers/memcg.c"
#include "helpers/mm.c"
#include "helpers/multicast.c"
#include "helpers/namespace.c"
#include "helpers/neighbour.c"
#include "helpers/netdev.c"
#include "helpers/netlink.c"
#include "helpers/route.c"
#include "helpers/skb.c"
#include "helpers/socket.c"
#include "helpers/udp.c"

/* For bindgen, which makes the bindings from this file. */
#include "rrdma_trace.h"
