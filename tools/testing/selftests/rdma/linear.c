// SPDX-License-Identifier: GPL-2.0
/* linear [DEVICE ADDRESS DEVICE ADDRESS]: jumbo frames on a netdev without scatter-gather. */
#include "lib/fast_path.h"
#include "lib/packet.h"

static void connect_without_sg(const char *negotiate)
{
	undo_with("rrdma dev set rb negotiate on; for x in a b; do ip -n $x link set v$x mtu 1500; "
		  "ip netns exec $x ethtool -K v$x sg on tx-gso-list on; done >/dev/null");
	at_both_ends("ip link set v$x mtu 9000 && ethtool -K v$x sg off tx-gso-list off");
	sh("rrdma dev set rb negotiate %s", negotiate);
	settings.buffer_size = 256 * KiB;
	connect_pair();
	CHECK_EQ(query_port(a.context).active_mtu, IBV_MTU_4096);
}

static void every_length(const void *negotiate)
{
	static const uint32_t lengths[] = { 3000, 3100, 4096, 4097, 2 * 4096 + 3100, LARGE, 200001 };

	connect_without_sg(negotiate);
	FOR_EACH(length, lengths)
		transfer_all(*length);
}

static void whole_packets_in_batches(const void *negotiate)
{
	long long batches, packets = 0;
	struct packet packet;
	int capture;

	connect_without_sg(negotiate);
	transfer_all(LARGE);
	enter_netns("a");
	capture = capture_start("va");
	batches = optional_counter(&a, "sent_batches");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	batches = optional_counter(&a, "sent_batches") - batches;
	while (capture_next(capture, &packet)) {
		CHECK(icrc_is_valid(&packet));
		packets += packet.length > 4096;
	}
	CHECK_GE(packets, 16);
	CHECK(batches > 0 && 2 * batches <= packets);
}

int main(int argc, char **argv)
{
	static const char *const choices[] = { "on", "off" };

	choose_ends(argc, argv);
	FOR_EACH(choice, choices) {
		add_row(every_length, *choice, "every operation and length, with negotiate %s", *choice);
		add_row(whole_packets_in_batches, *choice, "batches of valid packets, with negotiate %s", *choice);
	}
	return run_cases();
}
