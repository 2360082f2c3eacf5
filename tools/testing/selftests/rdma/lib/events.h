/* SPDX-License-Identifier: GPL-2.0 */
/* What `rrdma events` would show the caller, without the cost of starting it. */
#ifndef EVENTS_H
#define EVENTS_H

#include "harness.h"

struct reason {
	uint64_t count, lost;
	uint32_t code, qpn, pid;
	char device[64], name[64], text[256];
};

/*
 * The last event of the process @pid, which is 0 for the kernel, that has @name if that is given.
 * Its count is 0 if there is none.
 */
struct reason find_reason(pid_t pid, const char *name);
/* Waits for the caller to have an event of that name, which must have just that text. */
__printf(2, 3) struct reason expect_reason(const char *name, const char *format, ...);

#endif
