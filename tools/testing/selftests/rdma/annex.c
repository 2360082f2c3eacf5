// SPDX-License-Identifier: GPL-2.0
/*
 * annex [DEVICE ADDRESS DEVICE ADDRESS]: a peer that has not shown that it is rrdma gets the letter
 * of the RoCEv2 annex. va must pass joined batches on whole, so that the capture would show one.
 * Listed ones are cut up, as a NIC would have them.
 */
#include "lib/fast_path.h"
#include "lib/packet.h"

static int capture;

static uint8_t traffic_class(const struct packet *packet)
{
	return is_ipv6(packet) ? get_be(packet->bytes, 2) >> 4 : packet->bytes[1];
}

/* Only rb is told not to negotiate: ra has its defaults. */
static void start(const char *negotiate)
{
	sh("rrdma dev set rb negotiate %s", negotiate);
	at_both_ends("ethtool -K v$x tx-gso-list off");
	enter_netns("a");
	capture = capture_start("va");
	open_end(&a);
	open_end(&b);
}

static void connect_with_class(struct end *end, const struct end *peer, uint8_t class)
{
	struct ibv_qp_attr attr;

	end->peer = peer->self;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		int mask = transition(end, state, &attr);

		attr.ah_attr.grh.traffic_class = class;
		CHECK_EQ(ibv_modify_qp(end->qp, &attr, mask), 0);
	}
}

static void plain_headers(const void *row)
{
	uint8_t class = *(const uint8_t *)row;
	struct packet packet;
	int count = 0;

	start("off");
	connect_with_class(&a, &b, class);
	connect_with_class(&b, &a, class);
	transfer(&a, &b, IBV_WR_RDMA_WRITE, 64 * KiB, 0);
	transfer(&b, &a, IBV_WR_RDMA_READ, 64 * KiB, 0);
	for (; capture_next(capture, &packet); count++) {
		CHECK_LE(packet.length, 1500);
		CHECK_EQ(get_be(bth_of(&packet) - 2, 2), 0);
		CHECK_EQ(traffic_class(&packet), class);
		CHECK(icrc_is_valid(&packet));
	}
	CHECK_GE(count, 128);
}

static void batches_once_agreed(void)
{
	long long packets, batches;

	sh("rrdma dev set rb negotiate on && rdma statistic set link ra/1 optional-counters sent_batches");
	connect_pair();
	transfer_all(64 * KiB);
	packets = counter(&a, "sent_pkts");
	batches = optional_counter(&a, "sent_batches");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, 64 * KiB, 0);
	packets = counter(&a, "sent_pkts") - packets;
	batches = optional_counter(&a, "sent_batches") - batches;
	/* Nothing says that the IPv4 IDs of a batch count up within a tunnel. */
	if (getenv("TUNNEL") && !strchr(a.address, ':'))
		CHECK_EQ(batches, packets);
	else
		CHECK(batches > 0 && 2 * batches <= packets);
}

static long long fragments(void)
{
	return read_number("Ip6FragCreates", "/proc/self/net/snmp6") +
	       read_number("Ip6FragFails", "/proc/self/net/snmp6");
}

/* The largest packet is a full WRITE with immediate data, over IPv6. */
static void largest_packet(void)
{
	static const struct {
		int link;
		enum ibv_mtu active;
	} sizes[] = { { 2128, IBV_MTU_1024 }, { 2132, IBV_MTU_2048 }, { 1500, IBV_MTU_1024 } };
	long long before;

	enter_netns("a");
	before = fragments();
	FOR_EACH(size, sizes) {
		doing("at an MTU of %d", size->link);
		sh("ip -n a link set va mtu %d && ip -n b link set vb mtu %d", size->link, size->link);
		connect_pair();
		transfer(&a, &b, IBV_WR_RDMA_WRITE_WITH_IMM, 2048, 0);
		CHECK_EQ(fragments(), before);
		CHECK_EQ(query_port(a.context).active_mtu, size->active);
	}
}

int main(int argc, char **argv)
{
	static const uint8_t classes[] = { 104, 105, 106 };

	choose_ends(argc, argv);
	FOR_EACH(class, classes)
		add_row(plain_headers, class, "no UDP checksum, and traffic class %d as it is", *class);
	add_case(batches_once_agreed, "anywhere: batches start once the peer is known, where IDs hold");
	add_case(largest_packet, "the largest packet needs no fragments");
	return run_cases();
}
