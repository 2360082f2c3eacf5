/* SPDX-License-Identifier: GPL-2.0 */
/* What the tests of the fast paths share. They run on the network of veth_pair in lib.sh. */
#ifndef FAST_PATH_H
#define FAST_PATH_H

#include "transfer.h"

#define LARGE (64 * KiB)

/* Runs a shell command in both namespaces. In it, $x is "a" or "b". */
void at_both_ends(const char *command);
/* Gives va a qdisc, and vb too if @both, until the case ends. */
void add_qdisc(const char *qdisc, bool both);
/* Connects a and b, and moves data until both send large segments. */
void connect_for_segments(void);

/* Until the case ends, batches are cut up as on a wire, and GRO joins them again. */
void merge_batches(void);

/* Does that, and connects until both ends send slices. */
void connect_for_slices(void);
/* An optional counter, which is not in sysfs. */
long long optional_counter(const struct end *end, const char *name);

#endif
