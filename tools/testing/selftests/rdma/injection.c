// SPDX-License-Identifier: GPL-2.0
/* A program sees of an injected fault just what it would see of a real one. */
#include "lib/events.h"
#include "lib/rc.h"

static void start(void)
{
	undo_with("rrdma fault clear");
	settings.timeout = 14;
	connect_pair();
}

static void verb(void)
{
	start();
	sh("rrdma fault add ra fail reg_mr errno EPERM after 1 times 2 pid %d && "
	   "rrdma fault add ra fail reg_mr times 0 pid %d", getpid(), getppid());
	register_memory(a.pd, a.buffer, 64, 0);
	register_memory(b.pd, b.buffer, 64, 0);
	CHECK_REFUSED(ibv_reg_mr(a.pd, a.buffer, 64, 0), EPERM);
	CHECK_REFUSED(ibv_reg_mr(a.pd, a.buffer, 64, 0), EPERM);
	register_memory(a.pd, a.buffer, 64, 0);
	CHECK_EQ(find_reason(getpid(), "injected_refusal").count, 2);
}

static void verb_of_one_qp(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };

	start();
	sh("rrdma fault add ra fail modify_qp qp %u", a.self.qpn);
	CHECK_EQ(ibv_modify_qp(create_qp(&a), &attr, IBV_QP_STATE), 0);
	CHECK_EQ(ibv_modify_qp(a.qp, &attr, IBV_QP_STATE), ENOMEM);
	CHECK_EQ(state_of(&a), IBV_QPS_RTS);
	CHECK_EQ(find_reason(getpid(), "injected_refusal").qpn, a.self.qpn);
}

static void completion(void)
{
	start();
	sh("rrdma fault add ra complete rem_access_err after 1");
	fill(a.buffer, 192, 1);
	post_recv(&a, 1000, 8);
	for (int i = 0; i < 3; i++)
		submit(&a, IBV_WR_RDMA_WRITE, 64 * i, 64);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK_EQ(SEND_DONE(&a, IBV_WC_REM_ACCESS_ERR).vendor_err, expect_reason("injected_completion",
		 "WRITE of 64 bytes at %p with rkey %#x, wr_id 0x2: a rule of `rrdma fault` has failed it",
		 b.buffer + 64, b.self.rkey).code);
	SEND_DONE(&a, IBV_WC_WR_FLUSH_ERR);
	RECV_DONE(&a, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(state_of(&a), IBV_QPS_ERR);
	CHECK(!memcmp(a.buffer, b.buffer, 64) && is_poison(b.buffer + 64, 128));
}

static void event_at_send(void)
{
	start();
	sh("rrdma fault add ra event qp_fatal after 1");
	submit(&a, IBV_WR_RDMA_WRITE, 0, 8);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	submit(&a, IBV_WR_RDMA_WRITE, 0, 8);
	CHECK(expect_event(&a, IBV_EVENT_QP_FATAL).element.qp == a.qp);
	SEND_DONE(&a, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(state_of(&a), IBV_QPS_ERR);
	CHECK_EQ(find_reason(getpid(), "injected_event").qpn, a.self.qpn);
}

static void event_at_receive(void)
{
	start();
	sh("rrdma fault add rb event qp_access_err");
	post_recv(&b, 0, 8);
	post_recv(&b, 0, 8);
	submit(&a, IBV_WR_SEND, 0, 8);
	RECV_DONE(&b, IBV_WC_SUCCESS);
	CHECK(expect_event(&b, IBV_EVENT_QP_ACCESS_ERR).element.qp == b.qp);
	RECV_DONE(&b, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(state_of(&b), IBV_QPS_ERR);
}

static void lost_middles(const void *device)
{
	start();
	/* By now the ends have agreed on trains and large segments. */
	for (int i = 0; i < 3; i++) {
		submit(&a, IBV_WR_RDMA_WRITE, 0, 64 * KiB);
		SEND_DONE(&a, IBV_WC_SUCCESS);
	}
	sh("rrdma fault add %s drop write_middle after 5 every 10 times 3", (const char *)device);
	fill(a.buffer, 64 * KiB, 2);
	submit(&a, IBV_WR_RDMA_WRITE, 0, 64 * KiB);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, b.buffer, 64 * KiB));
	CHECK_EQ(find_reason(getpid(), "injected_drop").count, 3);
	CHECK_GE(counter(&b, "out_of_seq_request"), 1);
}

static void lost_for_ever(void)
{
	settings.retry_cnt = 1;
	start();
	sh("rrdma fault add ra drop read_request times 0");
	submit(&a, IBV_WR_RDMA_READ, 0, 8);
	SEND_DONE(&a, IBV_WC_RETRY_EXC_ERR);
}

static void limits(void)
{
	struct ibv_qp_init_attr init = { .cap.max_send_wr = 17, .qp_type = IBV_QPT_RC };
	struct ibv_device_attr device;
	int pds = 0;

	open_end(&a);
	undo_with("rrdma dev set ra max_qp_wr 1048575 max_pd 1048576");
	sh("rrdma dev set ra max_qp_wr 16 max_pd 8 && rrdma dev ra | grep -q 'max_pd 8 max_qp_wr 16$'");
	CHECK_EQ(ibv_query_device(a.context, &device), 0);
	CHECK(device.max_qp_wr == 16 && device.max_pd == 8 && device.max_srq_wr > 16);
	init.send_cq = init.recv_cq = a.send_cq;
	CHECK_REFUSED(ibv_create_qp(a.pd, &init), EINVAL);
	expect_reason("over_limit", "create_qp gave EINVAL: 17 is more than max_qp_wr, which is 16");
	init.cap.max_send_wr = 16;
	CHECK(ibv_create_qp(a.pd, &init));
	while (pds < 9 && ibv_alloc_pd(a.context))
		pds++;
	/* a has one, and so has the MAD layer. */
	CHECK_EQ(pds, 6);
	expect_reason("too_many_objects", "alloc_pd gave ENOMEM: the device has reached max_pd, which is 8");
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(verb, "a verb fails after N, N times, for one process on one device");
	add_case(verb_of_one_qp, "a verb fails for one QP, and changes nothing");
	add_case(completion, "a send fails, and the rest is flushed");
	add_case(event_at_send, "a QP breaks at a send");
	add_case(event_at_receive, "a QP breaks at a receive");
	add_row(lost_middles, "ra", "packets of a train are lost as they leave");
	add_row(lost_middles, "rb", "packets of a train are lost as they arrive");
	add_case(lost_for_ever, "a request that is always lost runs out of retries");
	add_case(limits, "lowered limits are reported and enforced");
	return run_cases();
}
