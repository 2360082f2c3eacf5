// SPDX-License-Identifier: GPL-2.0
/* Feature negotiation and congestion marks, on the wire. Both interfaces must segment. */
#include "lib/packet.h"
#include "lib/transfer.h"

/* As Documentation/negotiation.md has them. */
#define NEGOTIATES 0x01
#define BECN 0x40
#define MAGIC 0x7272646d61464e31
#define SELECTIVE (128 << 4 | 8)
#define FEEDBACK 9
static const uint64_t features[] = { SELECTIVE, FEEDBACK, 8192 << 4 | 10, 11, 12, 13 };
#define FEATURES ARRAY_SIZE(features)

enum { NOT_ECT, ECT = 2, CE };

static int capture;

/* What has been captured since the last look. */
struct seen {
	size_t packets, advertising, capable, offers, answers;
	uint64_t offered[FEATURES], answered[FEATURES];
};

static void start(void)
{
	enter_netns("a");
	capture = capture_start("va");
}

static int ecn_shift(const struct packet *packet)
{
	return is_ipv6(packet) ? 4 : 0;
}

/* The cases make no atomic of their own while they look. */
static struct seen look(void)
{
	struct seen seen = {};
	struct packet packet;

	while (capture_next(capture, &packet)) {
		uint8_t *bth = bth_of(&packet), *rest = bth + BTH_SIZE;

		CHECK(icrc_is_valid(&packet));
		seen.packets++;
		seen.advertising += bth[BTH_ECN] & NEGOTIATES;
		seen.capable += (packet.bytes[1] >> ecn_shift(&packet) & 3) == ECT;
		if (bth[BTH_OPCODE] == OP_COMPARE_SWAP) {
			CHECK(get_be(rest, 8) == UINT64_MAX && get_be(rest + 12, 8) == MAGIC);
			seen.offered[seen.offers++ % FEATURES] = get_be(rest + 20, 8);
			pcap_save(&packet);
		} else if (bth[BTH_OPCODE] == OP_ATOMIC_ACKNOWLEDGE) {
			seen.answered[seen.answers++ % FEATURES] = get_be(rest + 4, 8);
			pcap_save(&packet);
		}
	}
	return seen;
}

/* Enough for a negotiation. Each completion is checked, and that there is no other. */
static void chat(void)
{
	for (int i = 0; i < 6; i++)
		transfer(&a, &b, i % 2 ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, 100, 0);
}

static void expect_exchange(void)
{
	struct seen seen = look();

	CHECK_EQ(seen.advertising, seen.packets);
	CHECK(seen.offers >= FEATURES && !memcmp(seen.offered, features, sizeof(features)));
	CHECK(seen.answers >= FEATURES && !memcmp(seen.answered, features, sizeof(features)));
}

static void expect_shown(const struct end *end, const char *details)
{
	sh("rdma -dd resource show qp link %s/1 lqpn %u | grep -qz '%s'", end->device, end->self.qpn,
	   details);
}

static void exchange(void)
{
	struct seen seen;

	start();
	connect_pair();
	transfer(&a, &b, IBV_WR_SEND, 1, 0);
	seen = look();
	CHECK(seen.packets && !seen.capable && !seen.offers);
	chat();
	expect_exchange();
	expect_shown(&a, "features sack,feedback,wide,piggyback,segments,slices .*cc ldcp .*ecn on");
	expect_shown(&b, "features sack,feedback");

	/* The other direction needs none of its own. */
	for (int i = 0; i < 6; i++)
		transfer(&b, &a, IBV_WR_SEND, 100, 0);
	seen = look();
	CHECK(seen.capable == seen.packets && !seen.offers);
	transfer_all(3000);
}

static void no_atomics_and_no_rts(void)
{
	settings.rd_atomic = 0;
	settings.qp_access = IBV_ACCESS_REMOTE_WRITE;
	start();
	open_end(&a);
	open_end(&b);
	connect_end(&a, &b.self);
	b.peer = a.self;
	move_to(&b, IBV_QPS_INIT);
	move_to(&b, IBV_QPS_RTR);
	chat();
	expect_exchange();
}

static void after_a_reset(void)
{
	start();
	connect_pair();
	chat();
	expect_exchange();
	CHECK(try_reconnect(&a) && try_reconnect(&b));
	expect_shown(&a, "features none");
	look();
	chat();
	expect_exchange();
}

static void turned_off(void)
{
	struct seen seen;

	start();
	sh("rrdma dev set rb negotiate off");
	connect_pair();
	sh("rrdma dev set rb negotiate on");
	chat();
	seen = look();
	CHECK(!seen.offers && !seen.capable && seen.advertising * 2 == seen.packets);

	sh("rrdma cc set ra --qp %u ecn on", a.self.qpn);
	chat();
	seen = look();
	CHECK(!seen.offers && seen.capable * 2 == seen.packets);
	transfer_all(3000);
}

static void programs_own_atomic(void)
{
	struct ibv_qp_ex *qp;

	/* ibv_post_send() would refuse the address by itself. */
	settings.wr_api = true;
	connect_pair();
	chat();
	qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_id = ++a.sends_posted;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_cmp_swp(qp, 0, UINT64_MAX, SELECTIVE, MAGIC);
	ibv_wr_set_sge(qp, a.mr->lkey, (uintptr_t)a.buffer, 8);
	CHECK_EQ(ibv_wr_complete(qp), 0);
	SEND_DONE(&a, IBV_WC_REM_ACCESS_ERR);
}

/* From here on the test plays the peer, and the QP on ra only lends its address and number. */
static void play_the_peer(void)
{
	start();
	open_end(&a);
	open_end(&b);
	connect_end(&b, &a.self);
}

static void await(struct packet *packet, uint8_t opcode)
{
	do
		WAIT_FOR(capture_next(capture, packet));
	while (bth_of(packet)[BTH_OPCODE] != opcode);
	CHECK(icrc_is_valid(packet));
}

static uint64_t offer(uint32_t index, uint64_t word)
{
	struct packet packet;

	packet_start(&packet, &a.self, &b.self, OP_COMPARE_SWAP, (a.self.psn + index) & PSN_MASK);
	bth_of(&packet)[BTH_ECN] |= NEGOTIATES;
	packet_add(&packet, 8, UINT64_MAX);
	packet_add(&packet, 4, 0);
	packet_add(&packet, 8, MAGIC);
	packet_add(&packet, 8, word);
	packet_finish(&packet);
	packet_send(&packet);
	await(&packet, OP_ATOMIC_ACKNOWLEDGE);
	return get_be(bth_of(&packet) + BTH_SIZE + 4, 8);
}

static void unknown_feature(void)
{
	play_the_peer();
	CHECK_EQ(offer(0, 0x1234 << 4 | 15), 0);
	CHECK_EQ(offer(1, FEEDBACK), FEEDBACK);
	/* Duplicates get the same answers. */
	CHECK_EQ(offer(0, 0x1234 << 4 | 15), 0);
	CHECK_EQ(offer(1, FEEDBACK), FEEDBACK);
	expect_shown(&b, "features feedback ");
}

static void marked_packet(const void *ipv6)
{
	long long sent = counter(&b, "sent_cnps"), marked = counter(&b, "rcvd_ecn_marked");
	struct packet packet;

	if (*(const bool *)ipv6) {
		a.address = "2001:db8::1";
		b.address = "2001:db8::2";
	}
	play_the_peer();
	post_recv(&b, 0, 0);
	packet_start(&packet, &a.self, &b.self, OP_SEND_ONLY, a.self.psn);
	packet.bytes[1] |= CE << ecn_shift(&packet);
	packet_finish(&packet);
	packet_send(&packet);

	await(&packet, OP_CNP);
	pcap_save(&packet);
	CHECK_EQ(get_be(bth_of(&packet) + BTH_ECN, 4), BECN << 24 | a.self.qpn);
	RECV_DONE(&b, IBV_WC_SUCCESS);
	CHECK_EQ(counter(&b, "sent_cnps"), sent + 1);
	CHECK_EQ(counter(&b, "rcvd_ecn_marked"), marked + 1);
}

int main(int argc, char **argv)
{
	static const bool families[] = { false, true };

	choose_ends(argc, argv);
	pcap_create();
	add_case(exchange, "one exchange serves both directions, and makes packets ECN-capable");
	add_case(no_atomics_and_no_rts, "a peer that allows no atomics and stays in RTR");
	add_case(after_a_reset, "a reset starts afresh");
	add_case(turned_off, "with one end off there is no offer, and no ECT unless it is asked for");
	add_case(programs_own_atomic, "a program's own atomic to that address is an access error");
	add_case(unknown_feature, "a feature that only the peer knows is declined");
	FOR_EACH(ipv6, families)
		add_row(marked_packet, ipv6, "a mark gets a standard CNP, over IPv%d", *ipv6 ? 6 : 4);
	return run_cases();
}
