// SPDX-License-Identifier: GPL-2.0
/* ACKs that travel in requests, and windows that fill a long path. */
#include "lib/fast_path.h"

/* Sends a message, without waiting for its ACK. */
static void say(struct end *from, struct end *to)
{
	struct ibv_wc wc;

	submit(from, IBV_WR_SEND, 0, 61);
	/* A sleep would be longer than an ACK waits. */
	while (!ibv_poll_cq(to->recv_cq, 1, &wc))
		continue;
	CHECK(wc.status == IBV_WC_SUCCESS && wc.byte_len == 61);
	post_recv(to, 64, 64);
	while (ibv_poll_cq(to->send_cq, 1, &wc))
		CHECK(wc.status == IBV_WC_SUCCESS && wc.wr_id == ++to->sends_done);
}

/*
 * Converses until b is holding back the ACK of a's last message. The debug kernel may be too
 * slow for any ACK to wait.
 */
static void converse(void)
{
	double deadline = now() + wait_seconds();
	struct ibv_wc wc;

	connect_pair();
	post_recv(&a, 64, 64);
	post_recv(&b, 64, 64);
	for (int round = 0;; round++, say(&b, &a)) {
		say(&a, &b);
		while (ibv_poll_cq(a.send_cq, 1, &wc))
			CHECK(wc.status == IBV_WC_SUCCESS && wc.wr_id == ++a.sends_done);
		/* The first rounds negotiate, and show that answers come. */
		if ((round >= 8 && a.sends_done < a.sends_posted) || (round == 200 && debug_kernel()))
			return;
		CHECK(now() < deadline);
	}
}

static void finish(void)
{
	while (a.sends_done < a.sends_posted)
		SEND_DONE(&a, IBV_WC_SUCCESS);
}

static void no_answer(void)
{
	converse();
	finish();
}

static void receiver_goes(const void *how)
{
	converse();
	if (!strcmp(how, "destroyed"))
		CHECK_EQ(ibv_destroy_qp(b.qp), 0);
	else
		move_to(&b, strcmp(how, "reset") ? IBV_QPS_ERR : IBV_QPS_RESET);
	finish();
}

#define MESSAGES 64

/* Returns the most packets of payload that were seen to be on their way. */
static long long stream(enum ibv_wr_opcode opcode)
{
	struct end *from = opcode == IBV_WR_RDMA_READ ? &b : &a, *to = from == &a ? &b : &a;
	long long most = 0, flying, lost = counter(from, "sent_pkts") - counter(to, "rcvd_pkts");

	fill(from->buffer, settings.buffer_size, a.sends_posted);
	for (size_t i = 0; i < MESSAGES; i++)
		submit(&a, opcode, i * LARGE, LARGE);
	while (a.sends_done < a.sends_posted) {
		flying = counter(from, "sent_pkts");
		flying -= counter(to, "rcvd_pkts") + lost;
		most = flying > most ? flying : most;
		SEND_DONE(&a, IBV_WC_SUCCESS);
	}
	CHECK(!memcmp(a.buffer, b.buffer, settings.buffer_size));
	return most;
}

static void long_path(const void *row)
{
	enum ibv_wr_opcode opcode = *(const enum ibv_wr_opcode *)row;
	long long resent = counter(&a, "selective_retry");
	int rounds = 0;

	settings.buffer_size = MESSAGES * LARGE;
	settings.cap.max_send_wr = settings.cq_depth = 2 * MESSAGES;
	settings.timeout = 21;
	add_qdisc(debug_kernel() ? "netem delay 400ms" : "netem delay 80ms", true);
	connect_pair();
	while (stream(opcode) <= 256)
		CHECK(++rounds < 5);

	at_both_ends(debug_kernel() ? "tc qdisc change dev v$x root netem delay 400ms loss 5% seed 1" :
				      "tc qdisc change dev v$x root netem delay 80ms loss 5% seed 1");
	for (rounds = 0; counter(&a, "selective_retry") == resent; stream(opcode))
		CHECK(++rounds < 5);
}

int main(void)
{
	static const char *const ways[] = { "destroyed", "reset", "failed" };
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };

	/* The debug kernel takes longer to answer than an ACK waits. */
	if (!debug_kernel()) {
		add_case(no_answer, "a send whose ACK waits completes when no answer comes");
		FOR_EACH(way, ways)
			add_row(receiver_goes, *way, "and when the receiving QP is %s", *way);
	}
	add_row(long_path, &opcodes[0], "WRITEs widen the window on a long path, and survive loss there");
	add_row(long_path, &opcodes[1], "so do READs");
	return run_cases();
}
