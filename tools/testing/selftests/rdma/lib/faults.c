// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/param.h>

#include "faults.h"

/*
 * A device's sysfs files take thousands of allocations, in loops, and failing each would take hours.
 * So between the first HEAD places and the last TAIL, one in STRIDE fails. That is a prime, so that
 * each place in a loop gets its turn.
 */
#define HEAD 600
#define TAIL 100
#define STRIDE 31

static int fail_nth = -1;

void inject_fault(int nth)
{
	char text[16];

	if (fail_nth < 0)
		CHECK((fail_nth = open("/proc/thread-self/fail-nth", O_RDWR)) >= 0);
	CHECK(pwrite(fail_nth, text, sprintf(text, "%d", nth), 0) > 0);
}

bool fault_happened(void)
{
	char text[16] = "";

	/* The read may itself be what fails. */
	if (pread(fail_nth, text, sizeof(text) - 1, 0) >= 0 && !atoi(text))
		return true;
	while (pwrite(fail_nth, "0", 1, 0) < 0)
		continue;
	return false;
}

void starve(bool (*make)(void), void (*undo)(void))
{
	int faults = 0, failures = 0;

	for (int nth = 1, stride = 1;; nth += stride) {
		bool made, injected;

		inject_fault(nth);
		made = make();
		injected = fault_happened();
		CHECK(made || injected);
		faults += injected;
		failures += !made;
		if (made && undo)
			undo();
		if (injected) {
			if (nth == HEAD)
				stride = STRIDE;
			continue;
		}
		/* There were fewer places than that. */
		if (stride == 1)
			break;
		nth = MAX(nth - STRIDE - TAIL, HEAD);
		stride = 1;
	}
	note("%d faults, %d failures", faults, failures);
	CHECK(failures > 0);
}
