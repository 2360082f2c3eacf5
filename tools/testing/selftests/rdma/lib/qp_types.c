// SPDX-License-Identifier: GPL-2.0
#include "qp_types.h"

#define RC_ONLY (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT | \
		 IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)

void replace_qp(struct end *end, enum ibv_qp_type type, struct ibv_srq *srq, uint64_t operations)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = srq,
		.cap = settings.cap,
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (operations ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = end->pd,
		.send_ops_flags = operations,
	};

	CHECK_EQ(ibv_destroy_qp(end->qp), 0);
	CHECK(end->qp = ibv_create_qp_ex(end->context, &init));
	end->self.qpn = end->qp->qp_num;
}

static void join(struct end *end, const struct end *peer)
{
	int unwanted = end->qp->qp_type == IBV_QPT_RC ? 0 : RC_ONLY;
	struct ibv_qp_attr attr;

	end->peer = peer->self;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		CHECK_EQ(ibv_modify_qp(end->qp, &attr, transition(end, state, &attr) & ~unwanted), 0);
}

void join_ends(struct end *one, struct end *other)
{
	join(one, other);
	join(other, one);
}

void connect_pair_as(enum ibv_qp_type type, uint64_t operations)
{
	open_end(&a);
	open_end(&b);
	replace_qp(&a, type, NULL, operations);
	replace_qp(&b, type, NULL, operations);
	join_ends(&a, &b);
}

void make_datagram_qp(struct end *end)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };

	replace_qp(end, IBV_QPT_UD, NULL, 0);
	CHECK_EQ(ibv_modify_qp(end->qp, &attr,
			       IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY), 0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE), 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), 0);
}

struct ibv_ah *handle_to(struct end *end, const char *address)
{
	return ibv_create_ah(end->pd, &(struct ibv_ah_attr){
		.grh = { .dgid = gid_of(address), .sgid_index = end->gid_index },
		.dlid = (strcmp(address, a.address) ? &b : &a)->self.lid,
		.is_global = 1,
		.port_num = 1,
	});
}

void prepare_datagram(struct request *request, struct end *end, struct ibv_ah *ah, uint32_t qpn,
		      uint32_t length)
{
	prepare(request, end, IBV_WR_SEND, 0, length);
	request->wr.wr.ud.ah = ah;
	request->wr.wr.ud.remote_qpn = qpn;
	request->wr.wr.ud.remote_qkey = QKEY;
}
