// SPDX-License-Identifier: GPL-2.0
#include "xrc.h"

#include "qp_types.h"

struct ibv_xrcd *open_xrcd(struct end *end, int fd, int flags)
{
	return ibv_open_xrcd(end->context, &(struct ibv_xrcd_init_attr){
		IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, flags });
}

struct ibv_srq *create_xrc_srq(struct end *end, struct ibv_xrcd *xrcd)
{
	return ibv_create_srq_ex(end->context, &(struct ibv_srq_init_attr_ex){
		.attr = { .max_wr = 16, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
			     IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = end->pd,
		.xrcd = xrcd,
		.cq = end->recv_cq,
	});
}

struct ibv_qp *create_target(struct end *end, struct ibv_xrcd *xrcd)
{
	return ibv_create_qp_ex(end->context, &(struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd });
}

struct ibv_qp *open_target(struct end *end, struct ibv_xrcd *xrcd, uint32_t qpn)
{
	return ibv_open_qp(end->context, &(struct ibv_qp_open_attr){
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	});
}

uint32_t srq_number(struct ibv_srq *srq)
{
	uint32_t number;

	CHECK(srq);
	CHECK_EQ(ibv_get_srq_num(srq, &number), 0);
	return number;
}

void join_xrc(struct end *initiator, struct end *target, struct ibv_xrcd *xrcd)
{
	replace_qp(initiator, IBV_QPT_XRC_SEND, NULL, 0);
	CHECK_EQ(ibv_destroy_qp(target->qp), 0);
	CHECK(xrcd && (target->qp = create_target(target, xrcd)));
	target->self.qpn = target->qp->qp_num;
	connect_end(initiator, &target->self);
	connect_end(target, &initiator->self);
}
