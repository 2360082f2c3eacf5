// SPDX-License-Identifier: GPL-2.0
/* 128 READs and atomics outstanding on a QP. */
#include "lib/rc.h"

#define DEPTH 128
#define COUNT (3 * DEPTH)

static void limits(void)
{
	struct ibv_device_attr device;
	struct ibv_qp_attr attr;
	int mask;

	open_end(&a);
	CHECK_EQ(ibv_query_device(a.context, &device), 0);
	CHECK_EQ(device.max_qp_rd_atom, DEPTH);
	CHECK_EQ(device.max_qp_init_rd_atom, DEPTH);

	a.peer = a.self;
	move_to(&a, IBV_QPS_INIT);
	mask = transition(&a, IBV_QPS_RTR, &attr);
	attr.max_dest_rd_atomic = DEPTH + 1;
	CHECK_EQ(ibv_modify_qp(a.qp, &attr, mask), EINVAL);
	move_to(&a, IBV_QPS_RTR);
	mask = transition(&a, IBV_QPS_RTS, &attr);
	attr.max_rd_atomic = DEPTH + 1;
	CHECK_EQ(ibv_modify_qp(a.qp, &attr, mask), EINVAL);
}

/* Posts COUNT requests of 8 bytes at once. The atomics all add to the first word. */
static void run_all(enum ibv_wr_opcode opcode)
{
	static struct request requests[COUNT];

	for (size_t i = 0; i < COUNT; i++) {
		prepare(&requests[i], &a, opcode, 8 * i, 8);
		if (is_atomic(opcode))
			set_target(&requests[i], b.self.buffer, b.self.rkey);
		requests[i].wr.next = i + 1 < COUNT ? &requests[i + 1].wr : NULL;
	}
	post(&a, requests);
	for (size_t i = 0; i < COUNT; i++)
		SEND_DONE(&a, IBV_WC_SUCCESS);
}

static void reads(void)
{
	connect_pair();
	fill(b.buffer, 8 * COUNT, 1);
	run_all(IBV_WR_RDMA_READ);
	CHECK(!memcmp(a.buffer, b.buffer, 8 * COUNT));
}

static void atomics(void)
{
	connect_pair();
	*(uint64_t *)b.buffer = 0;
	run_all(IBV_WR_ATOMIC_FETCH_AND_ADD);
	for (size_t i = 0; i < COUNT; i++)
		CHECK_EQ(((uint64_t *)a.buffer)[i], i);
}

int main(void)
{
	settings.rd_atomic = DEPTH;
	settings.cap.max_send_wr = settings.cq_depth = COUNT;
	add_case(limits, "the device allows 128, and refuses 129");
	add_case(reads, "READs");
	add_case(atomics, "fetch-and-adds");
	return run_cases();
}
