// SPDX-License-Identifier: GPL-2.0
/*
 * objects qps|mrs COUNT: make that many idle RC QPs, or MRs of a page, on ra, and destroy them.
 * objects used-qps COUNT: the same for QPs whose rings have been gone through.
 * objects region MIB: the same for one MR of that size, whose pages are present.
 *
 * Prints the seconds to make them, the seconds to destroy them, and the kernel's bytes for each.
 */
#include "lib/rc.h"

static size_t size = 4 * KiB;

/* MemFree leaves out the free pages that each CPU keeps at hand. */
static long long bytes_at_hand(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	long long pages, total = 0;
	char line[256];

	CHECK(zones);
	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " count: %lld", &pages) == 1)
			total += pages * 4 * KiB;
	fclose(zones);
	return total;
}

/* All that is neither free, nor a cache, nor a process's, whichever allocator it came from. */
static long long kernel_bytes(void)
{
	static const char *const others[] = { "MemFree:", "Cached:", "SReclaimable:", "AnonPages:" };
	long long total;

	write_file("/proc/sys/vm/stat_refresh", "1");
	total = read_number("MemTotal:", "/proc/meminfo") * KiB - bytes_at_hand();
	FOR_EACH(other, others)
		total -= read_number(*other, "/proc/meminfo") * KiB;
	return total;
}

static void *make_qp(void)
{
	a.qp = create_qp(&a);
	connect_end(&a, &b.self);
	return a.qp;
}

static void *make_mr(void)
{
	return register_memory(a.pd, a.buffer, size, FULL_ACCESS);
}

int main(int argc, char **argv)
{
	int count = argc == 3 ? atoi(argv[2]) : 0;
	double start, making;
	long long bytes;
	void **objects;
	bool qps;

	if (count <= 0)
		FAIL("usage: objects qps|used-qps|mrs COUNT, or objects region MIB");
	qps = strstr(argv[1], "qps");
	open_end(&b);
	if (!strcmp(argv[1], "region")) {
		settings.buffer_size = size = count * MiB;
		count = 1;
	}
	settings.cap = (struct ibv_qp_cap){ 16, 16, 1, 1, 0 };
	open_end(&a);
	CHECK(objects = malloc(count * sizeof(*objects)));
	memset(objects, POISON, count * sizeof(*objects));

	bytes = kernel_bytes();
	start = now();
	for (int i = 0; i < count; i++)
		objects[i] = qps ? make_qp() : make_mr();
	making = now() - start;
	if (!strcmp(argv[1], "used-qps"))
		touch_rings();
	bytes = kernel_bytes() - bytes;

	start = now();
	for (int i = 0; i < count; i++)
		CHECK_EQ(qps ? ibv_destroy_qp(objects[i]) : ibv_dereg_mr(objects[i]), 0);
	printf("%.6f %.6f %lld\n", making, now() - start, bytes / count);
	return 0;
}
