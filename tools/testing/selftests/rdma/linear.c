// SPDX-License-Identifier: GPL-2.0
/* linear [DEVICE ADDRESS DEVICE ADDRESS]: jumbo frames on a netdev without scatter-gather. */
#include "lib/fast_path.h"
#include "lib/packet.h"

static const struct network {
	const char *name, *negotiate;
	bool is_macvlan;
} networks[] = {
	{ "to rrdma", "on", false },
	{ "to any other stack", "off", false },
	{ "through a macvlan, which claims to have it", "on", true },
};

static void add_macvlan(struct end *end, char x, const char *address)
{
	sh("ip -n %c link add link v%c name top up type macvlan && ip -n %c address add %s/24 dev top", x, x, x,
	   address);
	end->address = address;
}

static void connect_without_sg(const struct network *network)
{
	undo_with("rrdma dev set rb negotiate on; for x in a b; do ip -n $x link set v$x mtu 1500; "
		  "ip netns exec $x ethtool -K v$x sg on tx-gso-list on; done >/dev/null");
	at_both_ends("ip link set v$x mtu 9000 && ethtool -K v$x sg off tx-gso-list off");
	sh("rrdma dev set rb negotiate %s", network->negotiate);
	if (network->is_macvlan) {
		undo_with("ip -n a link delete top && ip -n b link delete top");
		add_macvlan(&a, 'a', "198.51.100.1");
		add_macvlan(&b, 'b', "198.51.100.2");
	}
	settings.buffer_size = 256 * KiB;
	connect_pair();
	CHECK_EQ(query_port(a.context).active_mtu, IBV_MTU_4096);
}

static void every_length(const void *network)
{
	static const uint32_t lengths[] = { 3000, 3100, 4096, 4097, 2 * 4096 + 3100, LARGE, 200001 };

	connect_without_sg(network);
	FOR_EACH(length, lengths)
		transfer_all(*length);
}

static void whole_packets_in_batches(const void *network)
{
	long long batches, packets = 0;
	struct packet packet;
	int capture;

	connect_without_sg(network);
	transfer_all(LARGE);
	enter_netns("a");
	capture = capture_start("va");
	batches = optional_counter(&a, "sent_batches");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	batches = optional_counter(&a, "sent_batches") - batches;
	while (capture_next(capture, &packet)) {
		CHECK(icrc_is_valid(&packet));
		/* With a checksum it would have been copied out of a joined batch. */
		CHECK_EQ(get_be(bth_of(&packet) - 2, 2), 0);
		packets += packet.length > 4096;
	}
	CHECK_GE(packets, 16);
	CHECK(batches > 0 && 2 * batches <= packets);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	FOR_EACH(network, networks) {
		add_row(every_length, network, "every operation and length, %s", network->name);
		add_row(whole_packets_in_batches, network, "listed batches of valid packets, %s", network->name);
	}
	return run_cases();
}
