/* SPDX-License-Identifier: GPL-2.0 */
/* dma-bufs that the kernel makes from ordinary memory. */
#ifndef UDMABUF_H
#define UDMABUF_H

#include "harness.h"

/* Returns the descriptor of a new one, and a mapping of its memory in @contents. */
int make_udmabuf(size_t size, uint8_t **contents);

#endif
