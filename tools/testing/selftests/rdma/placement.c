// SPDX-License-Identifier: GPL-2.0
/* FLUSH and ATOMIC WRITE, which only the ibv_wr_* calls can post. */
#include "lib/qp_types.h"

#define FLUSHES (IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT)
#define REGION (16 * KiB)

static const struct row {
	const char *name;
	/* Rights that the responder's QP and region lack. */
	int qp_lacks, region_lacks;
	size_t offset;
	/* An ATOMIC WRITE has no placement. */
	uint8_t placement, level;
	enum ibv_wc_status status;
} rows[] = {
	{ "ATOMIC WRITE", IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_REMOTE_ATOMIC, 8, 0, 0, IBV_WC_SUCCESS },
	{ "ATOMIC WRITE, misaligned", 0, 0, 4, 0, 0, IBV_WC_REM_INV_REQ_ERR },
	{ "ATOMIC WRITE past the end", 0, 0, REGION, 0, 0, IBV_WC_REM_ACCESS_ERR },
	{ "ATOMIC WRITE without the right", 0, IBV_ACCESS_REMOTE_WRITE, 8, 0, 0,
	  IBV_WC_REM_ACCESS_ERR },
	{ "FLUSH of a range", 0, 0, 0, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE, IBV_WC_SUCCESS },
	{ "FLUSH of a region", 0, 0, REGION, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR, IBV_WC_SUCCESS },
	{ "FLUSH past the end", 0, 0, 1, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR },
	{ "FLUSH for persistence", 0, 0, 0, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE,
	  IBV_WC_REM_ACCESS_ERR },
	{ "FLUSH that the region forbids", 0, FLUSHES, 0, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR,
	  IBV_WC_REM_ACCESS_ERR },
	{ "FLUSH that the QP forbids", IBV_ACCESS_FLUSH_GLOBAL, 0, 0, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR,
	  IBV_WC_REM_INV_REQ_ERR },
};

static void run(const void *data)
{
	static const char word[8] = "1234567";
	const struct row *row = data;
	struct ibv_qp_ex *qp;
	struct ibv_mr *mr;

	settings.qp_access = (REMOTE_ACCESS | FLUSHES) & ~row->qp_lacks;
	connect_pair_as(IBV_QPT_RC, IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_ATOMIC_WRITE);
	mr = register_memory(b.pd, b.buffer, REGION,
			     (FULL_ACCESS | IBV_ACCESS_FLUSH_GLOBAL) & ~row->region_lacks);
	qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_id = ++a.sends_posted;
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (row->placement)
		ibv_wr_flush(qp, mr->rkey, b.self.buffer + row->offset, REGION, row->placement,
			     row->level);
	else
		ibv_wr_atomic_write(qp, mr->rkey, b.self.buffer + row->offset, word);
	CHECK_EQ(ibv_wr_complete(qp), 0);
	CHECK_EQ(SEND_DONE(&a, row->status).opcode,
		 row->placement ? IBV_WC_FLUSH : IBV_WC_ATOMIC_WRITE);
	if (!row->placement && !row->status) {
		CHECK(!memcmp(b.buffer + row->offset, word, sizeof(word)));
		memset(b.buffer + row->offset, POISON, sizeof(word));
	}
	CHECK(is_untouched(&b));
}

static void not_persistent(void)
{
	open_end(&b);
	CHECK_REFUSED(ibv_reg_mr(b.pd, b.buffer, REGION, FULL_ACCESS | FLUSHES), EINVAL);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	FOR_EACH(row, rows)
		add_row(run, row, "%s", row->name);
	add_case(not_persistent, "ordinary memory cannot be registered as persistent");
	return run_cases();
}
