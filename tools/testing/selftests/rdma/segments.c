// SPDX-License-Identifier: GPL-2.0
/* segments [DEVICE ADDRESS DEVICE ADDRESS]: large segments, and falling back from them. */
#include "lib/fast_path.h"

static const enum ibv_wr_opcode bulk[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND };

static long long segments(void)
{
	return counter(&a, "sent_segments") + counter(&b, "sent_segments");
}

static void every_length(const void *on_demand)
{
	static const uint32_t lengths[] = { 1025, 2048, 4099, 63 * KiB, 63 * KiB + 1, 200001 };
	long long before;

	settings.on_demand = *(const bool *)on_demand;
	connect_for_segments();
	before = segments();
	FOR_EACH(length, lengths)
		transfer_all(*length);
	CHECK_GE(segments() - before, 10);
}

static void counted_as_packets(void)
{
	long long packets, bytes, received, sent;

	connect_for_segments();
	packets = counter(&b, "rcvd_pkts");
	bytes = counter(&a, "sent_bytes");
	received = counter(&b, "rcvd_segments");
	sent = counter(&a, "sent_segments");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE - 1, 0);
	CHECK_EQ(counter(&a, "sent_segments") - sent, 2);
	CHECK_EQ(counter(&b, "rcvd_segments") - received, 2);
	CHECK_EQ(counter(&b, "rcvd_pkts") - packets, 64);
	/* IP, UDP, a BTH and an ICRC for each, and one RETH. */
	CHECK_EQ(counter(&a, "sent_bytes") - bytes, LARGE + 64 * (strchr(a.address, ':') ? 64 : 44) + 16);
}

static void past_the_region(void)
{
	struct request request;
	long long before;

	connect_for_segments();
	memset(b.buffer, POISON, settings.buffer_size);
	before = segments();
	prepare(&request, &a, IBV_WR_RDMA_WRITE, 0, 8 * KiB);
	set_target(&request, a.peer.buffer + settings.buffer_size - 8 * KiB + 1, a.peer.rkey);
	post(&a, &request);
	SEND_DONE(&a, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(segments(), before + 1);
	CHECK(is_untouched(&b));
}

static void no_receive_yet(void)
{
	long long naks = counter(&a, "rcvd_rnr_err");

	settings.rnr_retry = RNR_RETRY_FOREVER;
	connect_for_segments();
	fill(a.buffer, LARGE, 1);
	submit(&a, IBV_WR_SEND, 0, LARGE);
	WAIT_FOR(counter(&a, "rcvd_rnr_err") > naks);
	post_recv(&b, 0, LARGE);
	CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, LARGE);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, b.buffer, LARGE));
}

struct change {
	const char *name, *command, *undo;
};

static const struct change changes[] = {
	{ "a device that cuts batches up", "ethtool -K v$x tx-udp-segmentation off",
	  "for x in a b; do ip netns exec $x ethtool -K v$x tx-udp-segmentation on; done" },
	{ "one whose peer joins them again", "ethtool -K v$x tso off tx-udp-segmentation off gro on",
	  "for x in a b; do ip netns exec $x ethtool -K v$x tso on tx-udp-segmentation on gro off; done >/dev/null" },
	{ "a shaper", "tc qdisc add dev v$x root tbf rate 1gbit burst 8k limit 4m",
	  "for x in a b; do tc -n $x qdisc delete dev v$x root; done" },
	{ "corruption", "tc qdisc add dev v$x root netem corrupt 10%",
	  "for x in a b; do tc -n $x qdisc delete dev v$x root; ip -n $x neigh flush all; done" },
};

/* The payload of a segment has no ICRC, so no byte of one that was cut may be taken. */
static void path_changes(const void *row)
{
	const struct change *change = row;
	long long malformed = counter(&b, "rcvd_malformed");
	double deadline;

	settings.timeout = 17;
	connect_for_segments();
	undo_with(change->undo);
	at_both_ends(change->command);
	for (deadline = now() + wait_seconds(); counter(&b, "rcvd_malformed") == malformed;) {
		CHECK(now() < deadline);
		transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	}
	FOR_EACH(opcode, bulk)
		transfer(&a, &b, *opcode, LARGE, 0);
}

static void never_where_batches_are_cut(const void *row)
{
	const struct change *change = row;
	long long before = segments();

	undo_with(change->undo);
	at_both_ends(change->command);
	settings.buffer_size = 256 * KiB;
	connect_pair();
	transfer_all(LARGE);
	CHECK_EQ(segments(), before);
}

/* Each has the program get a buffer back while a segment of it waits in a qdisc. */
static void take_back(const void *row)
{
	const char *how = row;
	bool reads = !strcmp(how, "deregistered");
	struct end *from = reads ? &b : &a, *to = reads ? &a : &b;
	long long sent, recalled = counter(to, "rcvd_recalled_segments");

	/* Nothing is sent again. */
	settings.timeout = 0;
	connect_for_segments();
	sh("tc -n %c qdisc add dev v%c root netem delay %ds", from->device[1], from->device[1],
	   debug_kernel() ? 10 : 2);
	undo_with(reads ? "tc -n b qdisc delete dev vb root" : "tc -n a qdisc delete dev va root");
	memset(to->buffer, POISON, settings.buffer_size);
	memset(from->buffer, 1, LARGE);
	sent = counter(from, "sent_segments");
	submit(&a, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0, 32 * KiB);
	WAIT_FOR(counter(from, "sent_segments") > sent);

	if (reads) {
		CHECK_EQ(ibv_dereg_mr(b.mr), 0);
	} else if (!strcmp(how, "destroyed")) {
		CHECK_EQ(ibv_destroy_qp(a.qp), 0);
	} else if (!strcmp(how, "reset")) {
		move_to(&a, IBV_QPS_RESET);
	} else {
		move_to(&a, IBV_QPS_ERR);
		SEND_DONE(&a, IBV_WC_WR_FLUSH_ERR);
	}
	memset(from->buffer, 2, LARGE);
	WAIT_FOR(counter(to, "rcvd_recalled_segments") > recalled);
	CHECK(!memchr(to->buffer, 2, LARGE));
}

int main(int argc, char **argv)
{
	static const char *const ways[] = { "failed", "reset", "destroyed", "deregistered" };
	static const bool choices[] = { false, true };

	choose_ends(argc, argv);
	add_row(every_length, &choices[0], "anywhere: every operation and length");
	add_row(every_length, &choices[1], "the same from on-demand regions");
	add_case(counted_as_packets, "anywhere: a segment counts as the packets that it stands for");
	add_case(past_the_region, "one that runs past its region changes nothing");
	add_case(no_receive_yet, "one that finds no receive is sent again");
	FOR_EACH(change, changes)
		add_row(path_changes, change, "no error, and the right data, after %s", change->name);
	for (int i = 0; i < 2; i++)
		add_row(never_where_batches_are_cut, &changes[i], "none is sent to %s", changes[i].name);
	FOR_EACH(way, ways)
		add_row(take_back, *way, "a buffer is not read once its owner has %s", *way);
	return run_cases();
}
