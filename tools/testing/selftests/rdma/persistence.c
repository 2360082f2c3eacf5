// SPDX-License-Identifier: GPL-2.0
/* persistence DAX_DEVICE: FLUSH for persistence. C rxe passes the cases that say so. */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/events.h"
#include "lib/qp_types.h"

#define SIZE (32 * MiB)
#define BOTH (IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT)
#define FLUSHES (IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT)

static const char *path;

static const struct row {
	const char *name;
	int access;
	uint8_t placement, level;
	uint32_t length;
	enum ibv_wc_status status;
	bool is_ordinary_memory;
} rows[] = {
	{ "as C rxe: a range", FLUSHES, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, 5000, IBV_WC_SUCCESS, false },
	{ "as C rxe: a long range, for both placements", FLUSHES, BOTH, IBV_FLUSH_RANGE, MiB, IBV_WC_SUCCESS, false },
	{ "as C rxe: a region", FLUSHES, IBV_FLUSH_PERSISTENT, IBV_FLUSH_MR, 0, IBV_WC_SUCCESS, false },
	{ "as C rxe: past the end", FLUSHES, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE, SIZE + 1, IBV_WC_REM_ACCESS_ERR, false },
	{ "as C rxe: without the right", IBV_ACCESS_FLUSH_GLOBAL, BOTH, IBV_FLUSH_RANGE, 8, IBV_WC_REM_ACCESS_ERR, false },
	{ "an on-demand region", FLUSHES | IBV_ACCESS_ON_DEMAND, BOTH, IBV_FLUSH_MR, 0, IBV_WC_SUCCESS, false },
	{ "an on-demand region of ordinary memory", FLUSHES | IBV_ACCESS_ON_DEMAND, BOTH, IBV_FLUSH_RANGE, 8,
	  IBV_WC_REM_ACCESS_ERR, true },
};

static uint8_t *map_nvdimm(void)
{
	uint8_t *start = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);

	CHECK(start != MAP_FAILED);
	return start;
}

/* A WRITE, the FLUSH and a WRITE, in one batch. */
static void run(const void *data)
{
	const struct row *row = data;
	uint8_t *memory = row->is_ordinary_memory ? map_memory(SIZE) : map_nvdimm();
	struct ibv_qp_ex *qp;
	struct ibv_mr *mr;

	settings.qp_access = REMOTE_ACCESS | FLUSHES;
	connect_pair_as(IBV_QPT_RC, IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_RDMA_WRITE);
	mr = register_memory(b.pd, memory, SIZE, FULL_ACCESS | row->access);
	fill(a.buffer, 10000, getpid());
	qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	for (int offset = 0; offset <= 5000; offset += 5000) {
		qp->wr_id = ++a.sends_posted;
		ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)memory + offset);
		ibv_wr_set_sge(qp, a.mr->lkey, (uintptr_t)a.buffer + offset, 5000);
		if (offset)
			break;
		qp->wr_id = ++a.sends_posted;
		ibv_wr_flush(qp, mr->rkey, (uintptr_t)memory, row->length, row->placement, row->level);
	}
	CHECK_EQ(ibv_wr_complete(qp), 0);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	SEND_DONE(&a, row->status);
	SEND_DONE(&a, row->status ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
	if (!row->status)
		CHECK(!memcmp(map_nvdimm(), a.buffer, 10000));
}

static void ordinary_memory(void)
{
	open_end(&b);
	CHECK_REFUSED(ibv_reg_mr(b.pd, b.buffer, 4096, FULL_ACCESS | FLUSHES), EINVAL);
}

static void its_reason(void)
{
	ordinary_memory();
	expect_reason("mr_not_persistent", "reg_mr gave EINVAL: 4096 bytes at %p are not all persistent memory", b.buffer);
}

int main(int argc, char **argv)
{
	CHECK_EQ(argc, 2);
	path = argv[1];
	FOR_EACH(row, rows)
		add_row(run, row, "%s", row->name);
	add_case(ordinary_memory, "as C rxe: ordinary memory is refused");
	add_case(its_reason, "the reason for that");
	return run_cases();
}
