// SPDX-License-Identifier: GPL-2.0
/* Each allocation that a verb makes fails in turn. The kernel must have fault injection. */
#include <fcntl.h>
#include <rdma/rdma_user_ioctl.h>
#include <sys/ioctl.h>

#include "../../../../include/uapi/rdma/rrdma.h"
#include "lib/faults.h"
#include "lib/flow.h"
#include "lib/transfer.h"
#include "lib/udmabuf.h"
#include "lib/xrc.h"

static bool open_context(void)
{
	return ibv_open_device(a.context->device);
}

static bool alloc_pd(void)
{
	return ibv_alloc_pd(a.context);
}

static bool create_channel(void)
{
	return ibv_create_comp_channel(a.context);
}

static bool create_cq(void)
{
	return ibv_create_cq(a.context, 100, NULL, a.channel, 0);
}

static bool reg_mr(void)
{
	return ibv_reg_mr(a.pd, a.buffer, settings.buffer_size, FULL_ACCESS);
}

static bool reg_on_demand(void)
{
	return ibv_reg_mr(a.pd, a.buffer, settings.buffer_size, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
}

static bool rereg_mr(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(a.context);
	struct ibv_mr *mr = ibv_reg_mr(a.pd, a.buffer, 100, 0);

	return pd && mr && !ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS) &&
	       !ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0);
}

static bool advise_mr(void)
{
	struct ibv_mr *mr = ibv_reg_mr(a.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND);
	struct ibv_sge sge = { (uintptr_t)a.buffer, 100, mr ? mr->lkey : 0 };

	return mr && !ibv_advise_mr(a.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1) &&
	       !ibv_advise_mr(a.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1);
}

static int dma_buf;

static bool reg_dmabuf_mr(void)
{
	return ibv_reg_dmabuf_mr(a.pd, 0, 16 * KiB, 0, dma_buf, FULL_ACCESS);
}

static bool xrc_objects(void)
{
	struct ibv_xrcd *xrcd = open_xrcd(&a, dma_buf, O_CREAT);
	struct ibv_qp *qp;

	return xrcd && create_xrc_srq(&a, xrcd) && (qp = create_target(&a, xrcd)) && open_target(&a, xrcd, qp->qp_num);
}

static bool alloc_mw(void)
{
	return ibv_alloc_mw(a.pd, IBV_MW_TYPE_2);
}

static bool resize_cq(void)
{
	return !ibv_resize_cq(a.send_cq, 2 * settings.cq_depth);
}

static bool create_srq(void)
{
	struct ibv_srq *srq = ibv_create_srq(a.pd, &(struct ibv_srq_init_attr){ .attr = { 4, 1, 0 } });

	return srq && !ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 100 }, IBV_SRQ_MAX_WR);
}

static bool create_ah(void)
{
	return ibv_create_ah(a.pd, &(struct ibv_ah_attr){
		.grh = { .dgid = b.self.gid, .sgid_index = a.gid_index }, .is_global = 1, .port_num = 1 });
}

static struct ibv_qp *create_as(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = a.send_cq,
		.recv_cq = a.recv_cq,
		.cap = { .max_send_wr = 4, .max_recv_wr = 4 },
		.qp_type = type,
	};

	return ibv_create_qp(a.pd, &init);
}

static bool create_connected_qps(void)
{
	return create_as(IBV_QPT_RC) && create_as(IBV_QPT_UC);
}

static bool attach_mcast(void)
{
	static union ibv_gid group = { { 0xff, 0x0e } };
	struct ibv_qp *qp = create_as(IBV_QPT_UD);

	group.raw[15]++;
	return qp && !ibv_attach_mcast(qp, &group, 0);
}

static bool count_a_flow(void)
{
	struct ibv_counters *set = ibv_create_counters(a.context, &(struct ibv_counters_init_attr){});
	struct ibv_counter_attach_attr point = { .counter_desc = IBV_COUNTER_BYTES };
	struct ibv_flow *flow;

	return set && !ibv_attach_counters_point_flow(set, &point, NULL) &&
	       (flow = try_flow(a.qp, &(struct rule){}, set)) && !ibv_attach_counters_point_flow(set, &point, flow);
}

static bool register_agent(void)
{
	int fd = open("/dev/infiniband/umad0", O_RDWR);
	bool done = !ioctl(fd, IB_USER_MAD_REGISTER_AGENT, &(struct ib_user_mad_reg_req){ .qpn = 1 });

	close(fd);
	return done;
}

static bool attach_snooper(void)
{
	int fd = open("/dev/infiniband/mad_snoop", O_RDONLY);
	struct rrdma_snoop_attach attach = { "ra", 1, RRDMA_SNOOP_GSI, RRDMA_SNOOP_RECV, 0, 0 };
	bool done = !ioctl(fd, RRDMA_SNOOP_ATTACH, &attach);

	close(fd);
	return done;
}

static bool reconnect(void)
{
	return try_reconnect(&a);
}

static const struct verb {
	const char *name;
	bool (*call)(void);
} verbs[] = {
	{ "ibv_open_device", open_context },
	{ "ibv_alloc_pd", alloc_pd },
	{ "ibv_create_comp_channel", create_channel },
	{ "ibv_create_cq", create_cq },
	{ "ibv_reg_mr", reg_mr },
	{ "ibv_reg_mr, on demand", reg_on_demand },
	{ "ibv_rereg_mr", rereg_mr },
	{ "an implicit region, and ibv_advise_mr", advise_mr },
	{ "ibv_reg_dmabuf_mr", reg_dmabuf_mr },
	{ "an XRC domain, its SRQ and its QP", xrc_objects },
	{ "ibv_alloc_mw", alloc_mw },
	{ "ibv_resize_cq", resize_cq },
	{ "ibv_create_srq, and resizing", create_srq },
	{ "ibv_create_ah", create_ah },
	{ "ibv_create_qp", create_connected_qps },
	{ "a UD QP, and ibv_attach_mcast", attach_mcast },
	{ "a counter set, a flow and its points", count_a_flow },
	{ "a MAD agent", register_agent },
	{ "a snoop stream", attach_snooper },
	{ "ibv_modify_qp", reconnect },
};

static void starve_verb(const void *row)
{
	uint8_t *contents;

	dma_buf = make_udmabuf(16 * KiB, &contents);
	settings.mtu = IBV_MTU_1024;
	connect_pair();
	starve(((const struct verb *)row)->call, NULL);
	transfer_all(2000);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	FOR_EACH(verb, verbs)
		add_row(starve_verb, verb, "%s", verb->name);
	return run_cases();
}
