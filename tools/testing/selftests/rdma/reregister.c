// SPDX-License-Identifier: GPL-2.0
/* ibv_rereg_mr. */
#include <pthread.h>
#include <sys/mman.h>

#include "lib/events.h"
#include "lib/rc.h"

#define SIZE (16 * KiB)

static int change(int what, struct ibv_pd *pd, void *start, int access)
{
	return ibv_rereg_mr(b.mr, what, pd, start, start ? SIZE : 0, access);
}

static void write_to(void *target, enum ibv_wc_status status)
{
	static int seed;

	fill(a.buffer, SIZE, ++seed);
	access_at(IBV_WR_RDMA_WRITE, (uintptr_t)target, b.self.rkey, SIZE, status);
	if (status)
		CHECK(try_reconnect(&a) && try_reconnect(&b));
	else
		CHECK(!memcmp(target, a.buffer, SIZE));
}

static long long pinned(void)
{
	return read_number("VmPin:", "/proc/self/status") * KiB;
}

static void range(void)
{
	void *other = map_memory(SIZE);

	connect_pair();
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_TRANSLATION, NULL, other, 0), 0);
	CHECK_EQ(b.mr->rkey, b.self.rkey);
	CHECK_EQ(pinned(), settings.buffer_size + SIZE);
	write_to(other, IBV_WC_SUCCESS);
	write_to(b.buffer, IBV_WC_REM_ACCESS_ERR);
	CHECK(is_untouched(&b));
}

static void rights(void)
{
	connect_pair();
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, IBV_ACCESS_REMOTE_READ), 0);
	write_to(b.buffer, IBV_WC_REM_ACCESS_ERR);
	access_at(IBV_WR_RDMA_READ, b.self.buffer, b.self.rkey, SIZE, IBV_WC_SUCCESS);
	CHECK(is_untouched(&b) && is_poison(a.buffer, SIZE));
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, FULL_ACCESS), 0);
	write_to(b.buffer, IBV_WC_SUCCESS);
	CHECK_EQ(pinned(), 2 * settings.buffer_size);

	doing("to on-demand paging");
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, FULL_ACCESS | IBV_ACCESS_ON_DEMAND), 0);
	write_to(b.buffer, IBV_WC_SUCCESS);
	CHECK_EQ(pinned(), settings.buffer_size);
}

/* Pages that were pinned for reading may be a file's, or shared with a child. */
static void read_only_mapping(void)
{
	void *constant = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	connect_pair();
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS, NULL, constant, 0), 0);
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, FULL_ACCESS), IBV_REREG_MR_ERR_CMD);
	CHECK_EQ(errno, EFAULT);
	write_to(constant, IBV_WC_REM_ACCESS_ERR);
}

static void domain(void)
{
	struct ibv_pd *other;

	connect_pair();
	CHECK(other = ibv_alloc_pd(b.context));
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_PD, other, NULL, 0), 0);
	CHECK_EQ(ibv_dealloc_pd(other), EBUSY);
	write_to(b.buffer, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_PD, b.pd, NULL, 0), 0);
	CHECK_EQ(ibv_dealloc_pd(other), 0);
	write_to(b.buffer, IBV_WC_SUCCESS);
}

static void failure(void)
{
	void *hole = map_memory(SIZE);

	connect_pair();
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, IBV_ACCESS_REMOTE_WRITE), IBV_REREG_MR_ERR_CMD);
	CHECK_EQ(munmap(hole, SIZE), 0);
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_TRANSLATION, NULL, hole, 0), IBV_REREG_MR_ERR_CMD);
	CHECK(strstr(find_reason(getpid(), "mr_not_mapped").text, "rereg_mr gave EFAULT"));
	write_to(b.buffer, IBV_WC_SUCCESS);
	close_end(&b);
}

static void bound_window(void)
{
	struct ibv_mw_bind bind = { .wr_id = 1, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_mw *window;

	connect_pair();
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, FULL_ACCESS | IBV_ACCESS_MW_BIND), 0);
	CHECK(window = ibv_alloc_mw(b.pd, IBV_MW_TYPE_1));
	bind.bind_info = (struct ibv_mw_bind_info){ b.mr, b.self.buffer, SIZE, IBV_ACCESS_REMOTE_WRITE };
	CHECK_EQ(ibv_bind_mw(b.qp, window, &bind), 0);
	SEND_DONE(&b, IBV_WC_SUCCESS);
	CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0), IBV_REREG_MR_ERR_CMD);
	CHECK_EQ(errno, EBUSY);
}

static void *keep_changing(void *unused)
{
	for (int i = 0; i < 2000; i++)
		CHECK_EQ(change(IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, FULL_ACCESS ^ (i % 2 * IBV_ACCESS_REMOTE_READ)), 0);
	return unused;
}

static void under_traffic(void)
{
	pthread_t thread;

	connect_pair();
	CHECK_EQ(pthread_create(&thread, NULL, keep_changing, NULL), 0);
	do
		write_to(b.buffer, IBV_WC_SUCCESS);
	while (pthread_tryjoin_np(thread, NULL));
}

/* A large segment holds the sender's pages, and not a copy, while it waits in a qdisc. */
static void lent_pages(void)
{
	const size_t length = 32 * KiB;
	long long before;

	connect_pair();
	before = counter(&b, "rcvd_segments");
	WAIT_FOR((access_at(IBV_WR_RDMA_WRITE, b.self.buffer, b.self.rkey, length, IBV_WC_SUCCESS),
		  counter(&b, "rcvd_segments") > before));
	undo_with("tc -n a qdisc delete dev va root");
	sh("tc -n a qdisc add dev va root netem delay 1s");
	submit(&a, IBV_WR_RDMA_WRITE, 0, length);
	CHECK_EQ(ibv_rereg_mr(a.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, map_memory(SIZE), SIZE, 0), 0);
	fill(a.buffer, length, 1);
	SEND_DONE(&a, IBV_WC_LOC_PROT_ERR);
	CHECK(is_untouched(&b));
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(range, "a new range holds at once, and the old one is unpinned");
	add_case(rights, "new rights hold at once");
	add_case(read_only_mapping, "a read-only mapping cannot be made writable");
	add_case(domain, "a region moves to another PD, and back");
	add_case(failure, "after a failure the region is as it was");
	add_case(bound_window, "a region with a window bound is refused");
	add_case(under_traffic, "a right that stays is never missing meanwhile");
	add_case(lent_pages, "what is written to the old range afterwards is not sent");
	return run_cases();
}
