// SPDX-License-Identifier: GPL-2.0
/* Large objects work, their owner pays for them, and they go when the owner does. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/transfer.h"

#define CGROUP "/sys/fs/cgroup/rdma-selftest"

static long long pinned_bytes(void)
{
	return read_number("VmPin:", "/proc/self/status") * KiB;
}

static void limit_locked_memory(size_t size)
{
	CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ size, size }));
}

static void memlock(void)
{
	uint8_t *memory = map_memory(2 * MiB);
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	limit_locked_memory(1 * MiB);
	become_nobody();
	CHECK(pd = ibv_alloc_pd(open_device(a.device)));
	CHECK_REFUSED(ibv_reg_mr(pd, memory, 1 * MiB + 1, FULL_ACCESS), ENOMEM);
	CHECK_EQ(pinned_bytes(), 0);

	mr = register_memory(pd, memory, 768 * KiB, FULL_ACCESS);
	CHECK_EQ(pinned_bytes(), 768 * KiB);
	CHECK_REFUSED(ibv_reg_mr(pd, memory + 1 * MiB, 512 * KiB, FULL_ACCESS), ENOMEM);
	/* Two bytes, but two pages */
	register_memory(pd, memory + 1 * MiB - 1, 2, FULL_ACCESS);
	CHECK_EQ(pinned_bytes(), 776 * KiB);

	CHECK_EQ(ibv_dereg_mr(mr), 0);
	CHECK_EQ(pinned_bytes(), 8 * KiB);
	register_memory(pd, memory, 1 * MiB - 8 * KiB, FULL_ACCESS);
}

static void memlock_exemption(void)
{
	limit_locked_memory(4 * KiB);
	open_end(&a);
	CHECK_EQ(pinned_bytes(), settings.buffer_size);
}

static void unprivileged_traffic(void)
{
	become_nobody();
	connect_pair();
	transfer_all(5000);
}

static long long charged(void)
{
	return read_number("", CGROUP "/memory.current");
}

static void join_cgroup_as_nobody(void)
{
	write_file(CGROUP "/cgroup.procs", "0");
	become_nobody();
	open_end(&a);
}

/* The kernel charges ahead in batches, so the count is good to about this much. */
#define CHARGE_SLACK (2 * MiB)

static void cqs_are_charged(void)
{
	struct ibv_cq *cqs[16];
	long long before;

	join_cgroup_as_nobody();
	before = charged();
	FOR_EACH(cq, cqs)
		CHECK(*cq = ibv_create_cq(a.context, 32767, NULL, NULL, 0));
	CHECK_GE(charged() - before, ARRAY_SIZE(cqs) * 32767 * sizeof(struct ibv_wc) - CHARGE_SLACK);
	FOR_EACH(cq, cqs)
		CHECK_EQ(ibv_destroy_cq(*cq), 0);
	WAIT_FOR(charged() - before < (long long)CHARGE_SLACK);
}

static void qps_are_charged(void)
{
	/* The provider's ABI fixes the least that the two slots take. */
	const size_t slots = 208 + 40;
	struct ibv_qp *qps[16];
	long long before;

	join_cgroup_as_nobody();
	settings.cap.max_send_wr = settings.cap.max_recv_wr = 4095;
	before = charged();
	FOR_EACH(qp, qps)
		*qp = create_qp(&a);
	CHECK_LE(charged() - before, ARRAY_SIZE(qps) * 64 * KiB + CHARGE_SLACK);
	touch_rings();
	CHECK_GE(charged() - before, ARRAY_SIZE(qps) * 4095 * slots - CHARGE_SLACK);
	FOR_EACH(qp, qps)
		CHECK_EQ(ibv_destroy_qp(*qp), 0);
	WAIT_FOR(charged() - before < (long long)CHARGE_SLACK);
}

static long long slab(void)
{
	return read_number("slab ", CGROUP "/memory.stat");
}

#define CHECK_CHARGED(create) do {				\
	long long before_ = slab();				\
	for (int i = 0; i < 1000; i++)				\
		CHECK(create);					\
	WAIT_FOR(slab() - before_ > 1000 * 100);		\
} while (0)

static void small_objects_are_charged(void)
{
	struct ibv_ah_attr address = { .is_global = 1, .port_num = 1 };

	join_cgroup_as_nobody();
	address.grh = (struct ibv_global_route){ .dgid = gid_of(b.address), .sgid_index = a.gid_index };
	CHECK_CHARGED(ibv_alloc_pd(a.context));
	CHECK_CHARGED(ibv_create_ah(a.pd, &address));
	CHECK_CHARGED(ibv_alloc_mw(a.pd, IBV_MW_TYPE_1));
	CHECK_CHARGED(ibv_reg_mr(a.pd, a.buffer, 1, IBV_ACCESS_ON_DEMAND));
}

static void huge_cq(void)
{
	settings.cq_depth = 1000000;
	connect_pair();
	CHECK_GE(a.send_cq->cqe, 1000000);
	transfer_all(100);
	close_end(&a);
	close_end(&b);
}

static void advertised_limits(void)
{
	struct ibv_device_attr limits;

	CHECK_EQ(ibv_query_device(open_device(a.device), &limits), 0);
	CHECK_GE(limits.max_cqe, 4194303);
	CHECK_GE(limits.max_mr_size >> 30, 64);
	CHECK_GE(limits.max_sge, 32);
	CHECK_GE(limits.max_qp_rd_atom, 16);
	CHECK(limits.atomic_cap != IBV_ATOMIC_NONE);
}

static void huge_mr(void)
{
	const size_t size = GiB + 64 * MiB, length = 10000;
	const size_t offsets[] = { 0, GiB - length / 2, size - length };
	uint8_t *memory = map_memory(size);
	struct request request;
	struct ibv_mr *mr;

	/* Only for speed: where there are no huge pages, it works as well. */
	madvise(memory, size, MADV_HUGEPAGE);
	connect_pair();
	mr = register_memory(b.pd, memory, size, FULL_ACCESS);
	FOR_EACH(offset, offsets) {
		fill(a.buffer, length, *offset);
		prepare(&request, &a, IBV_WR_RDMA_WRITE, 0, length);
		set_target(&request, (uintptr_t)memory + *offset, mr->rkey);
		post(&a, &request);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		CHECK(!memcmp(memory + *offset, a.buffer, length));
	}
	CHECK_EQ(ibv_dereg_mr(mr), 0);
	CHECK_EQ(pinned_bytes(), 2 * settings.buffer_size);
}

/* In the whole machine. */
static long long pinned_pages(void)
{
	return read_number("nr_foll_pin_acquired ", "/proc/vmstat") -
	       read_number("nr_foll_pin_released ", "/proc/vmstat");
}

static void killed(void)
{
	long long pages, bytes = charged();
	int ready[2];
	pid_t child;
	char byte;

	/* These counts are otherwise gathered from the CPUs only now and then. */
	write_file("/proc/sys/vm/stat_refresh", "1");
	pages = pinned_pages();
	CHECK(!pipe(ready) && (child = fork()) >= 0);
	if (!child) {
		write_file(CGROUP "/cgroup.procs", "0");
		settings.buffer_size = 4 * MiB;
		settings.cq_depth = 32767;
		connect_pair();
		submit(&a, IBV_WR_RDMA_WRITE, 0, settings.buffer_size);
		submit(&b, IBV_WR_SEND, 0, 100);
		CHECK_EQ(write(ready[1], "", 1), 1);
		pause();
	}
	close(ready[1]);
	CHECK_EQ(read(ready[0], &byte, 1), 1);
	WAIT_FOR(pinned_pages() > pages + 1024);
	CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	WAIT_FOR(pinned_pages() == pages);
	WAIT_FOR(charged() - bytes < (long long)CHARGE_SLACK);
}

int main(int argc, char **argv)
{
	int status;

	choose_ends(argc, argv);
	add_case(unprivileged_traffic, "an unprivileged user can move data");
	add_case(memlock, "pinned pages count against RLIMIT_MEMLOCK");
	add_case(memlock_exemption, "CAP_IPC_LOCK lifts the limit, but not the count");
	add_case(cqs_are_charged, "CQs are charged to the memory cgroup");
	add_case(qps_are_charged, "QPs are charged to the memory cgroup, as their rings are used");
	add_case(small_objects_are_charged, "so are PDs, AHs, windows and MRs");
	add_case(killed, "a killed process leaves nothing pinned or charged");
	add_case(advertised_limits, "the device's limits suit real programs");
	add_case(huge_cq, "CQs of a million entries");
	add_case(huge_mr, "an MR of more than 1 GiB");

	CHECK(!mkdir(CGROUP, 0755) || errno == EEXIST);
	status = run_cases();
	rmdir(CGROUP);
	return status;
}
