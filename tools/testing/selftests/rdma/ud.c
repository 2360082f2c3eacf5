// SPDX-License-Identifier: GPL-2.0
/* UD queue pairs, and what one can send to a port's QP1. */
#include <sys/mman.h>

#include "lib/mad.h"
#include "lib/qp_types.h"

/* Where a receive buffer is, away from what is sent. */
#define INBOX 8192

static struct ibv_ah *ah;

static int set_qkey(struct end *end, uint32_t qkey)
{
	return ibv_modify_qp(end->qp, &(struct ibv_qp_attr){ .qkey = qkey }, IBV_QP_QKEY);
}

static void open_datagram_end(struct end *end)
{
	open_end(end);
	make_datagram_qp(end);
}

static struct ibv_ah *handle_to_b(struct ibv_pd *pd)
{
	struct ibv_ah *handle = ibv_create_ah(pd, &(struct ibv_ah_attr){
		.grh = { .dgid = b.self.gid, .sgid_index = a.gid_index, .hop_limit = 64 },
		.is_global = 1,
		.port_num = 1,
	});

	CHECK(handle);
	return handle;
}

static void start(void)
{
	open_datagram_end(&a);
	open_datagram_end(&b);
	ah = handle_to_b(a.pd);
	fill(a.buffer, 4096, 1);
}

static void send_to(struct end *from, struct ibv_ah *handle, uint32_t qpn, uint32_t qkey,
		    uint32_t length)
{
	struct request request;

	prepare(&request, from, IBV_WR_SEND_WITH_IMM, 0, length);
	request.wr.imm_data = length;
	request.wr.wr.ud.ah = handle;
	request.wr.wr.ud.remote_qpn = qpn;
	request.wr.wr.ud.remote_qkey = qkey;
	post(from, &request);
}

static void send_to_b(uint32_t length, enum ibv_wc_status status)
{
	send_to(&a, ah, b.qp->qp_num, QKEY, length);
	SEND_DONE(&a, status);
}

static struct ibv_wc expect_delivery(uint32_t length)
{
	struct ibv_wc wc = RECV_DONE(&b, IBV_WC_SUCCESS);

	CHECK_EQ(wc.byte_len, GRH_SIZE + length);
	CHECK_EQ(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	CHECK_EQ(wc.imm_data, length);
	CHECK_EQ(wc.src_qp, a.qp->qp_num);
	CHECK(!memcmp(b.buffer + INBOX + GRH_SIZE, a.buffer, length));
	return wc;
}

static void data(void)
{
	static const uint32_t lengths[] = { 0, 1, 33, 1023, 1024 };
	struct ibv_wc wc;

	start();
	FOR_EACH(length, lengths) {
		post_recv(&b, INBOX, 2000);
		send_to_b(*length, IBV_WC_SUCCESS);
		wc = expect_delivery(*length);
		CHECK(is_poison(b.buffer + INBOX + wc.byte_len, 100));
	}
	CHECK_EQ(wc.sl, strchr(a.address, ':') ? 1 : 2);

	/* The library finds the way back from the header. */
	ah = ibv_create_ah_from_wc(b.pd, &wc, (struct ibv_grh *)(b.buffer + INBOX), 1);
	CHECK(ah);
	post_recv(&a, INBOX, 100);
	send_to(&b, ah, wc.src_qp, QKEY, 8);
	CHECK_EQ(RECV_DONE(&a, IBV_WC_SUCCESS).src_qp, b.qp->qp_num);
}

static void drops(void)
{
	long long no_receive = counter(&b, "rcvd_no_recv"), bad_key = counter(&b, "rcvd_qkey_err");
	long long too_long = counter(&b, "rcvd_invalid_request");

	start();
	send_to_b(8, IBV_WC_SUCCESS);
	expect_counter(b.device, "rcvd_no_recv", no_receive + 1);
	post_recv(&b, INBOX, GRH_SIZE + 8);
	send_to(&a, ah, b.qp->qp_num, QKEY + 1, 8);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	expect_counter(b.device, "rcvd_qkey_err", bad_key + 1);
	send_to_b(9, IBV_WC_SUCCESS);
	expect_counter(b.device, "rcvd_invalid_request", too_long + 1);
	CHECK(is_untouched(&b));
	send_to_b(8, IBV_WC_SUCCESS);
	expect_delivery(8);
}

static void resume(void)
{
	CHECK_EQ(state_of(&a), IBV_QPS_SQE);
	send_to_b(8, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(ibv_modify_qp(a.qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS },
			       IBV_QP_STATE), 0);
}

static void send_errors(void)
{
	start();
	post_recv(&b, INBOX, 2000);
	send_to_b(1025, IBV_WC_LOC_LEN_ERR);
	resume();
	send_to(&a, handle_to_b(ibv_alloc_pd(a.context)), b.qp->qp_num, QKEY, 8);
	SEND_DONE(&a, IBV_WC_LOC_QP_OP_ERR);
	resume();
	send_to_b(8, IBV_WC_SUCCESS);
	expect_delivery(8);
}

/* A fault hands the sending to a work item, which races with the next doorbells. */
static void absent_pages(void)
{
	settings.on_demand = true;
	start();
	for (int round = 0; round < 50; round++) {
		doing("round %d", round);
		for (uint32_t i = 0; i < 8; i++)
			post_recv(&b, INBOX, 2000);
		for (uint32_t i = 0; i < 8; i++)
			send_to(&a, ah, b.qp->qp_num, QKEY, 100 + i);
		for (uint32_t i = 0; i < 8; i++) {
			expect_delivery(100 + i);
			SEND_DONE(&a, IBV_WC_SUCCESS);
		}
		/* The memory is shared, so it keeps its contents. */
		CHECK(!madvise(a.buffer, settings.buffer_size, MADV_DONTNEED));
		CHECK(!madvise(b.buffer, settings.buffer_size, MADV_DONTNEED));
	}
}

static void controlled_qkey(void)
{
	long long before = counter(&b, "rcvd_qkey_err");

	become_nobody();
	start();
	CHECK_EQ(set_qkey(&a, GSI_QKEY), EPERM);
	/* In a work request the key stands for the QP's own, which QP1 does not take. */
	send_to(&a, ah, 1, GSI_QKEY, MAD_SIZE);
	expect_counter(b.device, "rcvd_qkey_err", before + 1);
}

static void privileged_qkey_mode(void)
{
	int result;

	sh("rdma system set privileged-qkey on && rdma system | grep -q 'privileged-qkey on'");
	CHECK_EQ(seteuid(65534), 0);
	start();
	result = set_qkey(&a, GSI_QKEY);
	CHECK_EQ(seteuid(0), 0);
	sh("rdma system set privileged-qkey off");
	CHECK_EQ(result, 0);
}

static const struct odd_length {
	const char *counter;
	uint32_t length;
} odd_lengths[] = {
	{ "mad_truncated", 0 },
	{ "mad_truncated", 23 },
	{ "mad_truncated", MAD_SIZE - 1 },
	{ "mad_oversized", MAD_SIZE + 4 },
};

static void odd_mad(const void *row)
{
	const struct odd_length *odd = row;
	long long before = counter(&b, odd->counter);
	struct rrdma_snoop_record record;
	int fd = snoop(b.device, 0);

	start();
	CHECK_EQ(set_qkey(&a, GSI_QKEY), 0);
	send_to(&a, ah, 1, GSI_QKEY, odd->length);
	record = next_record(fd);
	CHECK_EQ(record.length, odd->length < MAD_SIZE ? odd->length : MAD_SIZE);
	CHECK(!memcmp(record.mad, a.buffer, record.length));
	CHECK(record.flags & RRDMA_SNOOP_GLOBAL);
	CHECK_EQ(record.source_qp, a.qp->qp_num);
	CHECK(!memcmp(record.source_gid, &a.self.gid, 16));
	CHECK(!memcmp(record.destination_gid, &b.self.gid, 16));
	expect_counter(b.device, odd->counter, before + 1);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(data, "data, immediates, and the way back");
	add_case(drops, "a datagram that is dropped costs no receive");
	add_case(send_errors, "a failed send stops only the send queue");
	add_case(absent_pages, "datagrams wait, in order, for pages that are not present");
	add_case(controlled_qkey, "only a privileged user can reach QP1");
	add_case(privileged_qkey_mode, "... or anyone, in the privileged-qkey mode");
	FOR_EACH(odd, odd_lengths)
		add_row(odd_mad, odd, "a MAD of %u bytes is shown, counted and dropped", odd->length);
	return run_cases();
}
