// SPDX-License-Identifier: GPL-2.0
/* The RDMA CM agrees on 128 READs and atomics each way. */
#include "lib/cm.h"

static void check_attributes(struct rdma_cm_id *id)
{
	struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR }, rts = { .qp_state = IBV_QPS_RTS };
	int mask;

	CHECK_EQ(rdma_init_qp_attr(id, &rtr, &mask), 0);
	CHECK_EQ(rdma_init_qp_attr(id, &rts, &mask), 0);
	CHECK_EQ(rtr.max_dest_rd_atomic, 128);
	CHECK_EQ(rts.max_rd_atomic, 128);
}

int main(void)
{
	struct rdma_conn_param terms = { .responder_resources = 128, .initiator_depth = 128,
					 .qp_num = 20 };
	struct rdma_cm_id *listener = new_listener(1), *client = new_id("a", RDMA_PS_TCP), *server;

	CHECK_EQ(rdma_connect(resolve(client, SERVER), &terms), 0);
	server = EXPECT(listener, CONNECT_REQUEST, 0).cm.id;
	CHECK_EQ(rdma_accept(server, &terms), 0);
	EXPECT(client, CONNECT_RESPONSE, 0);
	check_attributes(client);
	check_attributes(server);
	return 0;
}
