/* SPDX-License-Identifier: GPL-2.0 */
/* Making the calling thread's allocations and copies fail. The kernel must have fault injection. */
#ifndef FAULTS_H
#define FAULTS_H

#include "harness.h"

/* The @nth from now on fails. */
void inject_fault(int nth);
/* Stops injecting, and tells whether the fault happened. */
bool fault_happened(void);
/*
 * Calls @make with a fault in each place in turn, and then with none, which must succeed. After
 * each success, @undo runs without faults, unless it is NULL. Of very many places, some are skipped.
 */
void starve(bool (*make)(void), void (*undo)(void));

#endif
