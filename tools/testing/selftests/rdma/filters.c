// SPDX-License-Identifier: GPL-2.0
/* On each fast path, packets pass the firewall, IPsec policy, qdiscs and captures. */
#include <sys/socket.h>

#include "lib/fast_path.h"
#include "lib/packet.h"

/* Connects, and checks that a large WRITE takes fewer trips through the stack than it has packets. */
static void connect_for_batches(const struct end *end, const char *batches)
{
	long long before;

	settings.buffer_size = 256 * KiB;
	connect_pair();
	transfer_all(LARGE / 4);
	before = optional_counter(end, batches);
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	CHECK_LE(optional_counter(end, batches) - before, 32);
}

static void connect_for_lists(void)
{
	undo_with("rrdma dev set rb negotiate on");
	sh("rrdma dev set rb negotiate off");
	connect_for_batches(&a, "sent_batches");
}

static const struct path {
	const char *name;
	void (*connect)(void);
} paths[] = {
	{ "large segments", connect_for_segments },
	{ "slices", connect_for_slices },
	{ "listed batches", connect_for_lists },
};

#define DROP(namespace, hook)									\
	"ip netns exec " namespace " nft 'table inet t { chain c { type filter hook " hook	\
	" priority 0; udp dport 4791 drop; }; }'", "ip netns exec " namespace " nft flush ruleset"

#define POLICY(namespace, rest)									\
	"ip -n " namespace " xfrm policy add src 192.0.2.1 dst 192.0.2.2 proto udp dport 4791 " rest, \
	"ip -n " namespace " xfrm policy flush"

/* Each stops only what goes from a to b. */
static const struct block {
	const char *name, *command, *undo;
} blocks[] = {
	{ "the sender's firewall", DROP("a", "output") },
	{ "the receiver's firewall", DROP("b", "input") },
	{ "the sender's IPsec policy", POLICY("a", "dir out action block") },
	{ "the receiver's IPsec policy", POLICY("b", "dir in tmpl proto esp mode transport") },
	{ "a qdisc", "tc -n a qdisc add dev va root netem loss 100%", "tc -n a qdisc delete dev va root 2>/dev/null; true" },
};

static void blocked(const void *row)
{
	const struct path *path = &paths[(size_t)row / ARRAY_SIZE(blocks)];
	const struct block *block = &blocks[(size_t)row % ARRAY_SIZE(blocks)];
	long long tried, received;

	settings.timeout = debug_kernel() ? 20 : 18;
	path->connect();
	undo_with(block->undo);
	sh("%s", block->command);
	memset(b.buffer, POISON, settings.buffer_size);
	fill(a.buffer, LARGE, 7);
	received = counter(&b, "rcvd_pkts");
	tried = counter(&a, "sent_pkts") + counter(&a, "send_err");
	submit(&a, IBV_WR_RDMA_WRITE, 0, LARGE);
	WAIT_FOR(counter(&a, "sent_pkts") + counter(&a, "send_err") >= tried + 46);
	usleep(100000);
	CHECK(is_untouched(&b));
	CHECK_EQ(counter(&b, "rcvd_pkts"), received);

	sh("%s", block->undo);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, b.buffer, LARGE));
}

static size_t captured_bytes(int capture)
{
	size_t total = 0;

	for (ssize_t length; (length = recv(capture, NULL, 0, MSG_TRUNC)) >= 0;)
		total += length;
	return total;
}

static void captured(const void *row)
{
	int leaving, arriving;

	((const struct path *)row)->connect();
	enter_netns("a");
	leaving = capture_start("va");
	enter_netns("b");
	arriving = capture_start("vb");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	CHECK_GE(captured_bytes(leaving), LARGE);
	CHECK_GE(captured_bytes(arriving), LARGE);
}

/* In a listed batch, a change to the headers would reach only the first packet. */
static void rewritten(void)
{
	struct packet packet;
	int capture, count = 0;

	connect_for_lists();
	undo_with("ip netns exec a sh -c 'nft flush ruleset; ethtool -K va tx-gso-list on'");
	sh("ip netns exec a ethtool -K va tx-gso-list off");
	sh("ip netns exec a nft 'table ip t { chain c { type filter hook postrouting priority 0; ip dscp set 26; }; }'");
	enter_netns("b");
	capture = capture_start("vb");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	while (capture_next(capture, &packet))
		count += packet.bytes[1] >> 2 == 26;
	CHECK_GE(count, 64);
}

int main(void)
{
	size_t row = 0;

	FOR_EACH(path, paths) {
		FOR_EACH(block, blocks)
			add_row(blocked, (void *)row++, "%s are stopped by %s", path->name, block->name);
		add_row(captured, path, "%s are captured at both ends", path->name);
	}
	add_case(rewritten, "a firewall's change reaches every packet for a standard peer");
	return run_cases();
}
