// SPDX-License-Identifier: GPL-2.0
/* ibv_advise_mr. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/events.h"
#include "lib/rc.h"

#define PAGE 4096UL
#define SIZE (300 * PAGE)
#define FOR_WRITING IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE
#define AT_ONCE IBV_ADVISE_MR_FLAG_FLUSH

static uint8_t *memory;
static struct ibv_mr *mr;

static void start(bool is_implicit, int access)
{
	settings.buffer_size = SIZE;
	connect_pair();
	memory = map_memory(3 * SIZE);
	CHECK(!madvise(memory, 3 * SIZE, MADV_NOHUGEPAGE) || errno == EINVAL);
	mr = register_memory(b.pd, is_implicit ? NULL : memory, is_implicit ? SIZE_MAX : 3 * SIZE,
			     access | IBV_ACCESS_ON_DEMAND);
}

static int advise(enum ibv_advise_mr_advice advice, int flags, void *start, size_t size)
{
	return ibv_advise_mr(b.pd, advice, flags, &(struct ibv_sge){ (uintptr_t)start, size, mr->lkey }, 1);
}

static bool is_resident(void *page)
{
	unsigned char answer;

	CHECK_EQ(mincore(page, PAGE, &answer), 0);
	return answer & 1;
}

/* Returns how many page faults that took. */
static long long move(enum ibv_wr_opcode opcode, uint8_t *start)
{
	long long before = counter(&b, "rcvd_not_resident");

	fill(a.buffer, SIZE, 1);
	access_at(opcode, (uintptr_t)start, mr->rkey, SIZE, IBV_WC_SUCCESS);
	CHECK(!memcmp(start, a.buffer, SIZE));
	return counter(&b, "rcvd_not_resident") - before;
}

static const struct row {
	const char *name;
	bool is_implicit;
	int flags;
} rows[] = {
	{ "with a flush", false, AT_ONCE },
	{ "without a flush", false, 0 },
	{ "with a flush, in an implicit region", true, AT_ONCE },
	{ "without a flush, in an implicit region", true, 0 },
};

static void before_a_write(const void *data)
{
	const struct row *row = data;
	struct ibv_sge list[2];

	start(row->is_implicit, FULL_ACCESS);
	/* The second is there to show when the first is done. */
	list[0] = (struct ibv_sge){ (uintptr_t)memory + SIZE + 100, SIZE, mr->lkey };
	list[1] = (struct ibv_sge){ (uintptr_t)memory + 3 * SIZE - 1, 1, mr->lkey };
	CHECK_EQ(ibv_advise_mr(b.pd, FOR_WRITING, row->flags, list, 2), 0);
	if (row->flags)
		CHECK(is_resident(memory + 3 * SIZE - PAGE));
	WAIT_FOR(is_resident(memory + 3 * SIZE - PAGE));
	CHECK(!is_resident(memory + SIZE - PAGE) && !is_resident(memory + 2 * SIZE + PAGE));
	CHECK_EQ(move(IBV_WR_RDMA_WRITE, memory + SIZE + 100), 0);
	CHECK_GE(move(IBV_WR_RDMA_WRITE, memory), 1);
}

/* A read fault maps the zero page, which a WRITE must not land in. */
static void for_reading(void)
{
	start(false, FULL_ACCESS);
	CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, AT_ONCE, memory, 2 * SIZE), 0);
	CHECK_EQ(move(IBV_WR_RDMA_READ, memory), 0);
	CHECK_GE(move(IBV_WR_RDMA_WRITE, memory), 1);
	CHECK(!memory[SIZE] && !memcmp(memory + SIZE, memory + SIZE + 1, SIZE - 1));
}

static void without_faults(void)
{
	start(false, FULL_ACCESS);
	memset(memory + SIZE, 1, SIZE);
	CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, AT_ONCE, memory, 3 * SIZE), 0);
	CHECK(!is_resident(memory) && !is_resident(memory + 2 * SIZE));
	CHECK_EQ(move(IBV_WR_RDMA_WRITE, memory + SIZE), 0);
}

/* Asks for page tables by the gigabyte, through the zero page, and for hours of work. */
static void advise_without_end(void)
{
	static struct ibv_sge list[4000];
	const size_t step = 4 * GiB - PAGE;
	uint8_t *vast;

	start(true, 0);
	vast = mmap(NULL, ARRAY_SIZE(list) * step, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	CHECK(vast != MAP_FAILED);
	CHECK(!madvise(vast, ARRAY_SIZE(list) * step, MADV_NOHUGEPAGE) || errno == EINVAL);
	FOR_EACH(sge, list)
		*sge = (struct ibv_sge){ (uintptr_t)vast + (sge - list) * step, step, mr->lkey };
	for (int i = 0; i < 2; i++)
		CHECK_EQ(ibv_advise_mr(b.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, list, ARRAY_SIZE(list)), 0);
	WAIT_FOR(is_resident(vast + 4 * MiB));
}

static long long core_users(void)
{
	return read_number("", "/sys/module/rrdma_core/refcnt");
}

/* A thread that works on advice holds the module. */
static void ends_with_its_process(void)
{
	long long before = core_users();
	int status;

	if (!fork()) {
		advise_without_end();
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	WAIT_FOR(core_users() <= before);
}

static void ends_with_its_region(void)
{
	long long before;

	advise_without_end();
	before = core_users();
	CHECK_EQ(ibv_dereg_mr(mr), 0);
	WAIT_FOR(core_users() < before);
}

static void refusals(void)
{
	start(false, 0);
	CHECK_EQ(advise(FOR_WRITING, 0, memory, PAGE), EPERM);
	expect_reason("mr_not_writable", "advise_mr gave EPERM: prefetch needs IBV_ACCESS_LOCAL_WRITE, which MR %#x lacks",
		      mr->lkey);
	CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, 0, memory + 1, 3 * SIZE), EFAULT);
	CHECK(strstr(find_reason(getpid(), "local_past_mr").text, "ends 1 bytes past"));
	CHECK_EQ(munmap(memory + PAGE, PAGE), 0);
	CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, AT_ONCE, memory, SIZE), EFAULT);
	CHECK_EQ(find_reason(getpid(), "advice_not_mapped").count, 1);
	CHECK_EQ(advise(77, 0, memory, PAGE), EOPNOTSUPP);
	CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, 2, memory, PAGE), EINVAL);
	mr = b.mr;
	CHECK_EQ(advise(FOR_WRITING, 0, b.buffer, PAGE), EINVAL);
	expect_reason("advice_not_on_demand", "advise_mr gave EINVAL: lkey %#x is not that of an on-demand MR in the PD",
		      mr->lkey);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	FOR_EACH(row, rows)
		add_row(before_a_write, row, "a WRITE takes no fault after advice %s", row->name);
	add_case(for_reading, "advice for reading serves a READ, and no WRITE");
	add_case(without_faults, "advice that takes only what is resident");
	add_case(ends_with_its_process, "advice that is under way ends with its process");
	add_case(ends_with_its_region, "and with its region");
	add_case(refusals, "advice that cannot be followed");
	return run_cases();
}
