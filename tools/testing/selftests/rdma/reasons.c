// SPDX-License-Identifier: GPL-2.0
/*
 * Common mistakes with the verbs. Each must leave its own reason, with the right values.
 *
 * The address above a mistake is that of a public question, bug report or fix that shows it in a
 * real program. The call, the object or the values may differ there.
 */
#include <sys/resource.h>

#include "lib/events.h"
#include "lib/qp_types.h"

#define MODIFY "modify_qp gave EINVAL: "

static struct ibv_qp_attr attr;
static struct request request;
static int mask;

/* Takes a to the state before @state, and prepares that step. */
static void before(enum ibv_qp_state state)
{
	open_end(&a);
	a.peer = (struct identity){ .gid = gid_of(b.address), .qpn = 77 };
	for (enum ibv_qp_state next = IBV_QPS_INIT; next < state; next++)
		move_to(&a, next);
	mask = transition(&a, state, &attr);
}

static void refused(int error)
{
	CHECK_EQ(ibv_modify_qp(a.qp, &attr, mask), error);
}

/* The event is that of @end's QP. */
static struct reason of(const struct end *end, struct reason reason)
{
	CHECK(!strcmp(reason.device, end->device));
	CHECK_EQ(reason.qpn, end->qp->qp_num);
	return reason;
}

static void sound_program(void)
{
	struct ibv_device_attr_ex device;
	union ibv_gid gid;

	connect_pair();
	CHECK_EQ(ibv_query_device_ex(a.context, NULL, &device), 0);
	CHECK_EQ(ibv_query_gid(a.context, 1, 100, &gid), 0);
	post_recv(&b, 0, 64);
	submit(&a, IBV_WR_SEND, 0, 64);
	CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).vendor_err, 0);
	CHECK_EQ(SEND_DONE(&a, IBV_WC_SUCCESS).vendor_err, 0);
	close_end(&a);
	close_end(&b);
	doing("%s", find_reason(getpid(), NULL).text);
	CHECK_EQ(find_reason(getpid(), NULL).count, 0);
}

static void incomplete_mask(void)
{
	before(IBV_QPS_RTR);
	mask &= ~IBV_QP_MIN_RNR_TIMER;
	refused(EINVAL);
	refused(EINVAL);
	CHECK_EQ(of(&a, expect_reason("qp_attr_missing",
				      MODIFY "INIT to RTR lacks IBV_QP_MIN_RNR_TIMER")).count, 2);
}

/* As in https://github.com/ydb-platform/nbs/pull/6928 */
static void mask_of_another_type(void)
{
	before(IBV_QPS_INIT);
	mask |= IBV_QP_QKEY;
	refused(EINVAL);
	expect_reason("qp_attr_not_allowed",
		      MODIFY "RESET to INIT does not take IBV_QP_QKEY on this type of QP");
}

static void skipped_state(void)
{
	before(IBV_QPS_RTR);
	mask = transition(&a, IBV_QPS_RTS, &attr);
	refused(EINVAL);
	expect_reason("qp_bad_transition", MODIFY "a QP cannot go from INIT to RTS");
}

static void port_0(void)
{
	before(IBV_QPS_INIT);
	attr.port_num = 0;
	refused(EINVAL);
	expect_reason("bad_port", MODIFY "there is no port 0; the device has 1, counted from 1");
}

/* As in https://github.com/madsys-dev/smart/issues/2 */
static void lid_on_roce(void)
{
	before(IBV_QPS_RTR);
	attr.ah_attr.is_global = 0;
	refused(EINVAL);
	expect_reason("grh_required", MODIFY "the address has is_global 0, and RoCE has no LIDs");
}

static void gid_not_exchanged(void)
{
	before(IBV_QPS_RTR);
	attr.ah_attr.grh.dgid = (union ibv_gid){};
	refused(EINVAL);
	expect_reason("dgid_zero", MODIFY "the destination GID is zero");
}

/* As in https://github.com/NVIDIA/nccl/issues/718 */
static void empty_gid_index(void)
{
	before(IBV_QPS_RTR);
	attr.ah_attr.grh.sgid_index = 100;
	refused(ENODATA);
	expect_reason("bad_gid_index", "modify_qp gave ENODATA: the port has no GID at index 100");
}

static void mixed_families(void)
{
	before(IBV_QPS_RTR);
	attr.ah_attr.grh.dgid = gid_of("2001:db8::2");
	refused(EINVAL);
	expect_reason("gid_family", MODIFY "GID index %d is 192.0.2.1, which cannot reach 2001:db8::2",
		      a.gid_index);
}

/* As in https://github.com/charmplusplus/charm/pull/2712 */
static void retry_count_too_large(void)
{
	before(IBV_QPS_RTS);
	attr.retry_cnt = 10;
	refused(EINVAL);
	expect_reason("qp_attr_range", MODIFY "IBV_QP_RETRY_CNT is 10, and must be from 0 to 7");
}

static void send_before_rts(void)
{
	struct ibv_send_wr *bad;

	before(IBV_QPS_RTS);
	prepare(&request, &a, IBV_WR_SEND, 0, 8);
	CHECK_EQ(ibv_post_send(a.qp, &request.wr, &bad), EINVAL);
	of(&a, expect_reason("post_send_state", "post_send gave EINVAL: the QP is in RTR, "
			     "and takes sends only from RTS on"));
}

/* As in https://github.com/ska-sa/spead2/issues/64 */
static void qp_too_large(void)
{
	struct ibv_qp_init_attr init = { .cap.max_send_sge = 100, .qp_type = IBV_QPT_RC };

	open_end(&a);
	init.send_cq = init.recv_cq = a.send_cq;
	CHECK_REFUSED(ibv_create_qp(a.pd, &init), EINVAL);
	expect_reason("over_limit", "create_qp gave EINVAL: 100 is more than max_sge, which is 32");
}

/* As in https://github.com/ofiwg/libfabric/issues/2322 */
static void empty_cq(void)
{
	CHECK_REFUSED(ibv_create_cq(open_device(a.device), 0, NULL, NULL, 0), EINVAL);
	expect_reason("empty_queue", "create_cq gave EINVAL: the CQ would have no entries");
}

/* As in https://github.com/ofiwg/libfabric/pull/6841 */
static void vector_too_large(void)
{
	struct ibv_context *context = open_device(a.device);
	int count = context->num_comp_vectors;

	CHECK_REFUSED(ibv_create_cq(context, 1, NULL, NULL, count), EINVAL);
	expect_reason("bad_comp_vector",
		      "create_cq gave EINVAL: comp_vector is %d, and the device has %d", count, count);
}

/* As in https://github.com/linux-rdma/perftest/pull/77 */
static void cq_before_qp(void)
{
	open_end(&a);
	CHECK_EQ(ibv_destroy_cq(a.send_cq), EBUSY);
	expect_reason("in_use", "destroy_cq gave EBUSY: CQ %u is still in use", a.send_cq->handle);
}

static void cq_of_another_context(void)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC };

	open_end(&a);
	CHECK(init.send_cq = init.recv_cq = ibv_create_cq(open_device(a.device), 1, NULL, NULL, 0));
	CHECK_REFUSED(ibv_create_qp(a.pd, &init), EINVAL);
	expect_reason("unknown_handle", "create_qp gave EINVAL: this context has no CQ with handle %u",
		      init.send_cq->handle);
}

/* As in https://github.com/open-mpi/ompi/pull/1101 */
static void remote_write_alone(void)
{
	open_end(&a);
	CHECK_REFUSED(ibv_reg_mr(a.pd, a.buffer, 64, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect_reason("mr_needs_local_write", "reg_mr gave EINVAL: the access flags 0x2 let a peer "
		      "write, and lack IBV_ACCESS_LOCAL_WRITE");
}

/* As in https://github.com/kvcache-ai/Mooncake/pull/695 */
static void empty_region(void)
{
	open_end(&a);
	CHECK_REFUSED(ibv_reg_mr(a.pd, a.buffer, 0, 0), EINVAL);
	expect_reason("mr_bad_range", "reg_mr gave EINVAL: a region of 0 bytes at %p is empty, "
		      "too long, or wraps around", a.buffer);
}

/* As in https://github.com/ofiwg/librdmacm/issues/9 */
static void constant_buffer(void)
{
	static const char text[] = "hello";

	open_end(&a);
	CHECK_REFUSED(ibv_reg_mr(a.pd, (void *)text, 6, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	expect_reason("mr_not_mapped", "reg_mr gave EFAULT: 6 bytes at %p are not all mapped, with "
		      "the rights asked for, as memory that can be pinned", text);
}

/* As in https://github.com/tarickb/the-geek-in-the-corner/issues/6 */
static void low_memlock(void)
{
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MiB, MiB }), 0);
	become_nobody();
	open_end(&a);
	CHECK_REFUSED(ibv_reg_mr(a.pd, map_memory(MiB), MiB, 0), ENOMEM);
	expect_reason("memlock_limit", "reg_mr gave ENOMEM: 1048576 more bytes would take the "
		      "process past RLIMIT_MEMLOCK, which is 1048576 bytes");
}

static void start(enum ibv_wr_opcode opcode, uint32_t length)
{
	connect_pair();
	prepare(&request, &a, opcode, 0, length);
}

/* Posts the request, and returns the vendor_err of its failure, which is never 0. */
static uint32_t fails(enum ibv_wc_status status)
{
	uint32_t code;

	post(&a, &request);
	CHECK(code = SEND_DONE(&a, status).vendor_err);
	return code;
}

/* As in https://github.com/uccl-project/uccl/pull/1040 */
static void wrong_lkey(void)
{
	start(IBV_WR_SEND, 64);
	request.sge.lkey = 0;
	CHECK_EQ(fails(IBV_WC_LOC_PROT_ERR), of(&a, expect_reason("lkey_unknown",
		 "gather of 64 bytes has lkey 0x0, which no MR in its PD has")).code);
	/* What follows is flushed, which has a code but makes no event. */
	CHECK_EQ(fails(IBV_WC_WR_FLUSH_ERR), 64);
	CHECK_EQ(find_reason(getpid(), "flushed").count, 0);
}

/* As in https://github.com/linux-rdma/perftest/pull/324 */
static void sge_too_long(void)
{
	start(IBV_WR_SEND, 64);
	request.sge.addr += settings.buffer_size - 60;
	CHECK_EQ(fails(IBV_WC_LOC_PROT_ERR), expect_reason("local_past_mr",
		 "gather of 64 bytes at %#lx ends 4 bytes past MR %#x", request.sge.addr, a.mr->lkey).code);
}

/* As in https://github.com/ofiwg/libfabric/pull/11150 */
static void read_into_read_only(void)
{
	start(IBV_WR_RDMA_READ, 64);
	request.sge.lkey = register_memory(a.pd, a.buffer, 64, 0)->lkey;
	CHECK_EQ(fails(IBV_WC_LOC_PROT_ERR), expect_reason("mr_not_writable",
		 "scatter needs IBV_ACCESS_LOCAL_WRITE, which MR %#x lacks", request.sge.lkey).code);
}

/* As in https://github.com/chimera-nas/libevpl/pull/89 */
static void wrong_rkey(void)
{
	uint32_t key;

	start(IBV_WR_RDMA_WRITE, 64);
	key = ~b.self.rkey;
	set_target(&request, b.self.buffer, key);
	CHECK_EQ(fails(IBV_WC_REM_ACCESS_ERR), of(&a, expect_reason("remote_access",
		 "WRITE of 64 bytes at %p with rkey %#x, wr_id 0x1: the peer refused the key, "
		 "the range or the right", b.buffer, key)).code);
	of(&b, expect_reason("rkey_unknown", "WRITE of 64 bytes at %p has an rkey that nothing in "
			     "the QP's PD has", b.buffer));
}

/* As in https://github.com/kvcache-ai/Mooncake/issues/2017 */
static void write_past_the_end(void)
{
	uint64_t at;

	start(IBV_WR_RDMA_WRITE, 4096);
	at = b.self.buffer + settings.buffer_size - 4096 + 904;
	set_target(&request, at, b.self.rkey);
	fails(IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(expect_reason("remote_past_mr", "WRITE of 4096 bytes at %#lx ends 904 bytes past MR %#x",
			       at, b.self.rkey).count, 1);
}

/* As in https://github.com/ofiwg/libfabric/issues/11643 */
static void offset_for_address(void)
{
	start(IBV_WR_RDMA_READ, 64);
	set_target(&request, 16, b.self.rkey);
	fails(IBV_WC_REM_ACCESS_ERR);
	expect_reason("remote_before_mr", "READ of 64 bytes at 0x10 starts %lu bytes before MR %#x",
		      b.self.buffer - 16, b.self.rkey);
}

/* As in https://github.com/openucx/ucx/pull/9771 */
static void region_without_right(void)
{
	start(IBV_WR_RDMA_READ, 64);
	set_target(&request, b.self.buffer, register_memory(b.pd, b.buffer, 64, 0)->rkey);
	fails(IBV_WC_REM_ACCESS_ERR);
	expect_reason("mr_lacks_right", "READ needs IBV_ACCESS_REMOTE_READ, which MR %#x lacks",
		      request.wr.wr.rdma.rkey);
}

/* As in https://github.com/linux-rdma/rdma-core/pull/1021 */
static void qp_without_right(void)
{
	settings.qp_access = 0;
	start(IBV_WR_RDMA_WRITE, 64);
	CHECK_EQ(fails(IBV_WC_REM_INV_REQ_ERR), find_reason(getpid(), "remote_invalid_request").code);
	expect_reason("qp_lacks_right", "WRITE needs IBV_ACCESS_REMOTE_WRITE in the QP's qp_access_flags");
}

/* As in https://github.com/open-mpi/ompi/issues/7813 */
/* The provider's ibv_post_send() refuses this by itself. */
static void misaligned_atomic(void)
{
	struct ibv_qp_ex *qp;

	settings.wr_api = true;
	connect_pair();
	qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_id = 1;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_fetch_add(qp, b.self.rkey, b.self.buffer + 4, 1);
	ibv_wr_set_sge(qp, a.mr->lkey, a.self.buffer, 8);
	CHECK_EQ(ibv_wr_complete(qp), 0);
	SEND_DONE(&a, IBV_WC_REM_INV_REQ_ERR);
	expect_reason("atomic_misaligned", "an atomic at %p is not on 8 aligned bytes", b.buffer + 4);
}

static void no_initiator_depth(void)
{
	settings.rd_atomic = 0;
	start(IBV_WR_RDMA_READ, 64);
	CHECK_EQ(fails(IBV_WC_LOC_QP_OP_ERR), expect_reason("no_initiator_depth",
		 "READ of 64 bytes at %p with rkey %#x, wr_id 0x1: the QP's max_rd_atomic is 0",
		 b.buffer, b.self.rkey).code);
}

static void short_receive(void)
{
	start(IBV_WR_SEND, 100);
	post_recv(&b, 0, 64);
	fails(IBV_WC_REM_INV_REQ_ERR);
	CHECK_EQ(RECV_DONE(&b, IBV_WC_LOC_LEN_ERR).vendor_err, expect_reason("receive_too_short",
		 "a message of at least 100 bytes met a receive of 64").code);
}

/* As in https://github.com/w180112/RDMA-example/issues/4 */
static void no_receive(void)
{
	settings.rnr_retry = 1;
	start(IBV_WR_SEND, 64);
	CHECK_EQ(fails(IBV_WC_RNR_RETRY_EXC_ERR), expect_reason("rnr_retry_exceeded",
		 "QP %u still had no receive after 1 retries", b.self.qpn).code);
	of(&b, expect_reason("no_receive", "a message found no receive posted"));
}

/* As in https://github.com/kvcache-ai/Mooncake/issues/3868 */
static void unequal_mtus(void)
{
	open_end(&a);
	open_end(&b);
	settings.mtu = IBV_MTU_1024;
	connect_end(&a, &b.self);
	settings.mtu = IBV_MTU_512;
	connect_end(&b, &a.self);
	prepare(&request, &a, IBV_WR_RDMA_WRITE, 0, 1000);
	fails(IBV_WC_REM_INV_REQ_ERR);
	expect_reason("mtu_mismatch", "a packet of 1000 bytes does not suit the QP's path MTU of 512");
}

/* As in https://github.com/kvcache-ai/Mooncake/pull/2625 */
static void peer_not_ready(void)
{
	settings.timeout = 12;
	settings.retry_cnt = 1;
	open_end(&a);
	open_end(&b);
	connect_end(&a, &b.self);
	prepare(&request, &a, IBV_WR_SEND, 0, 8);
	CHECK_EQ(fails(IBV_WC_RETRY_EXC_ERR), expect_reason("retry_exceeded",
		 "QP %u has not acknowledged PSN %u after 1 retries with timeout 12",
		 b.self.qpn, a.self.psn).code);
	of(&b, expect_reason("qp_not_ready", "a packet came while the QP was in RESET, INIT or ERR, "
			     "or a response before RTS (from 192.0.2.1)"));
}

/* As in https://github.com/ROCm/TransferBench/pull/239 */
static void cq_not_polled(void)
{
	settings.cq_depth = 3;
	connect_pair();
	for (int i = 0; i <= a.send_cq->cqe; i++)
		submit(&a, IBV_WR_RDMA_WRITE, 0, 8);
	expect_reason("cq_overflow", "a completion is lost, because its CQ of %d entries is full",
		      a.send_cq->cqe);
}

static void start_datagram(uint32_t length)
{
	open_end(&a);
	open_end(&b);
	make_datagram_qp(&a);
	make_datagram_qp(&b);
	prepare_datagram(&request, &a, handle_to(&a, b.address), b.self.qpn, length);
	CHECK(request.wr.wr.ud.ah);
	post_recv(&b, 0, 64);
}

/* As in https://github.com/gpudirect/libgdsync/issues/43 */
static void no_room_for_grh(void)
{
	start_datagram(64);
	post(&a, &request);
	expect_reason("datagram_receive_too_short",
		      "a datagram of 64 bytes and its GRH of 40 met a receive of 64");
}

static void wrong_qkey(void)
{
	start_datagram(8);
	request.wr.wr.ud.remote_qkey = 5;
	post(&a, &request);
	expect_reason("wrong_qkey", "a datagram from QP %u does not have this QP's Q_Key, %#x",
		      a.self.qpn, QKEY);
}

/* As in https://github.com/linux-rdma/rdma-core/pull/586 */
static void datagram_over_mtu(void)
{
	start_datagram(2000);
	CHECK_EQ(fails(IBV_WC_LOC_LEN_ERR), expect_reason("datagram_too_long",
		 "a datagram of 2000 bytes is longer than the port's MTU of 1024").code);
}

#define MISTAKE(run) add_case(run, #run)

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(sound_program, "a sound program leaves no event");
	MISTAKE(incomplete_mask);
	MISTAKE(mask_of_another_type);
	MISTAKE(skipped_state);
	MISTAKE(port_0);
	MISTAKE(lid_on_roce);
	MISTAKE(gid_not_exchanged);
	MISTAKE(empty_gid_index);
	MISTAKE(mixed_families);
	MISTAKE(retry_count_too_large);
	MISTAKE(send_before_rts);
	MISTAKE(qp_too_large);
	MISTAKE(empty_cq);
	MISTAKE(vector_too_large);
	MISTAKE(cq_before_qp);
	MISTAKE(cq_of_another_context);
	MISTAKE(remote_write_alone);
	MISTAKE(empty_region);
	MISTAKE(constant_buffer);
	MISTAKE(low_memlock);
	MISTAKE(wrong_lkey);
	MISTAKE(sge_too_long);
	MISTAKE(read_into_read_only);
	MISTAKE(wrong_rkey);
	MISTAKE(write_past_the_end);
	MISTAKE(offset_for_address);
	MISTAKE(region_without_right);
	MISTAKE(qp_without_right);
	MISTAKE(misaligned_atomic);
	MISTAKE(no_initiator_depth);
	MISTAKE(short_receive);
	MISTAKE(no_receive);
	MISTAKE(unequal_mtus);
	MISTAKE(peer_not_ready);
	MISTAKE(cq_not_polled);
	MISTAKE(no_room_for_grh);
	MISTAKE(wrong_qkey);
	MISTAKE(datagram_over_mtu);
	return run_cases();
}
