// SPDX-License-Identifier: GPL-2.0
/* The ACK timeout and the retry count, on the network of routed_pair. */
#include "lib/rc.h"

static void impair(const char *how)
{
	sh("for dev in to_a to_b; do tc -n r qdisc replace dev $dev root netem %s; done", how);
}

static void write_in_turn(int count)
{
	while (count--) {
		submit(&a, IBV_WR_RDMA_WRITE, 0, 8);
		SEND_DONE(&a, IBV_WC_SUCCESS);
	}
}

/* Eight times 262 us would be over before the first ACK could come. */
static void short_timeout(void)
{
	impair("delay 2ms");
	settings.timeout = 6;
	connect_pair();
	fill(a.buffer, 8, 1);
	write_in_turn(10);
	CHECK(!memcmp(a.buffer, b.buffer, 8));
}

static void silent_peer(const void *row)
{
	long long offers = counter(&a, "sent_offers"), sent;
	bool answers_at_first = *(const bool *)row;

	impair("loss 0%");
	/* 268 ms */
	settings.timeout = 16;
	settings.retry_cnt = 5;
	connect_pair();
	if (answers_at_first) {
		write_in_turn(10);
		CHECK_GE(counter(&a, "sent_offers"), offers + 1);
	}
	impair("loss 100%");
	sent = counter(&a, "sent_pkts");
	submit(&a, IBV_WR_RDMA_WRITE, 0, 8);
	SEND_DONE(&a, IBV_WC_RETRY_EXC_ERR);
	CHECK_EQ(counter(&a, "sent_pkts") - sent, 1 + settings.retry_cnt);
}

int main(void)
{
	static const bool no = false, yes = true;

	b.address = "198.51.100.2";
	add_row(silent_peer, &no, "1 + retry_cnt copies to a peer that never answers");
	add_row(silent_peer, &yes, "1 + retry_cnt copies to one that falls silent after negotiating");
	add_case(short_timeout, "timeout 6, with 2 ms of delay each way");
	return run_cases();
}
