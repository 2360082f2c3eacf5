// SPDX-License-Identifier: GPL-2.0
/*
 * queues [DEVICE ADDRESS DEVICE ADDRESS]: what this machine's own queues do to a QP's packets. The
 * qdiscs go on va, which whatever network is under test leaves by.
 */
#include <sched.h>

#include "lib/qp_types.h"

#define DATAGRAM 1000

static const struct queue {
	const char *name, *qdisc;
	size_t bytes;
	/* Whether a packet can find it full, and then has to be offered again. */
	bool overflows;
} queues[] = {
	{ "a slow link", "pfifo limit 100", 256 * KiB, false },
	{ "a queue of three packets", "pfifo limit 3", 64 * KiB, true },
};

/*
 * veth receives on the CPU that sends, and a shaper sends from any, so together they can reorder
 * packets of any protocol. Receive packet steering to one CPU prevents that.
 */
static void steer(int cpu_mask)
{
	sh("ip netns exec b sh -c 'echo %x | tee /sys/class/net/vb/queues/rx-*/rps_cpus >/dev/null'",
	   cpu_mask);
}

static void reset_qdisc(void)
{
	steer(0);
	sh("tc -n a qdisc delete dev va root 2>/dev/null; true");
}

static void shape(const char *rate, const char *qdisc)
{
	reset_qdisc();
	steer(1);
	sh("tc -n a qdisc add dev va root handle 1: tbf rate %s burst 4k limit 1m && "
	   "tc -n a qdisc add dev va parent 1:1 %s", rate, qdisc);
}

static void expect_no_drop(void)
{
	sh("tc -n a -s qdisc show dev va root | grep -q 'dropped 0,'");
}

static void start(enum ibv_qp_type type, size_t bytes)
{
	settings.buffer_size = bytes + 4 * KiB;
	settings.cap.max_recv_wr = settings.cq_depth = 1023;
	if (type == IBV_QPT_UD) {
		open_end(&a);
		open_end(&b);
		make_datagram_qp(&a);
		make_datagram_qp(&b);
	} else {
		connect_pair_as(type, 0);
	}
	fill(a.buffer, bytes, 1);
}

static void send_message(size_t bytes)
{
	post_recv(&b, 0, bytes);
	submit(&a, IBV_WR_SEND, 0, bytes);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, bytes);
	CHECK(!memcmp(a.buffer, b.buffer, bytes));
}

/* One send is outstanding at a time. */
static void send_datagrams(struct ibv_ah *ah, size_t bytes)
{
	struct request request;

	CHECK(ah);
	for (size_t sent = 0; sent < bytes; sent += DATAGRAM) {
		post_recv(&b, 0, GRH_SIZE + DATAGRAM);
		prepare_datagram(&request, &a, ah, b.qp->qp_num, DATAGRAM);
		post(&a, &request);
		SEND_DONE(&a, IBV_WC_SUCCESS);
	}
	for (size_t sent = 0; sent < bytes; sent += DATAGRAM)
		RECV_DONE(&b, IBV_WC_SUCCESS);
}

static void through_queue(const struct queue *queue, enum ibv_qp_type type)
{
	start(type, queue->bytes);
	shape("4mbit", queue->qdisc);
	if (type == IBV_QPT_UD)
		send_datagrams(handle_to(&a, b.address), queue->bytes);
	else
		send_message(queue->bytes);
	if (!queue->overflows)
		expect_no_drop();
}

static void uc_through(const void *queue)
{
	through_queue(queue, IBV_QPT_UC);
}

static void ud_through(const void *queue)
{
	through_queue(queue, IBV_QPT_UD);
}

/* The way back is the slow one, so that the qdisc's own queue is not what holds the packets. */
static void forget_neighbours(void)
{
	reset_qdisc();
	sh("tc -n b qdisc replace dev vb root netem delay 200ms && ip -n a neighbour flush all");
}

static void cold_at_rtr(void)
{
	forget_neighbours();
	start(IBV_QPT_UC, 512 * KiB);
	sh("tc -n b qdisc delete dev vb root");
	send_message(512 * KiB);
}

static void cold_later(void)
{
	start(IBV_QPT_UC, 512 * KiB);
	forget_neighbours();
	send_message(512 * KiB);
	sh("tc -n b qdisc delete dev vb root");
}

static void stopped_queue(void)
{
	start(IBV_QPT_UC, DATAGRAM);
	shape("4mbit", "pfifo limit 0");
	submit(&a, IBV_WR_SEND, 0, DATAGRAM);
	SEND_DONE(&a, IBV_WC_LOC_QP_OP_ERR);
}

static void rc_gives_up(void)
{
	reset_qdisc();
	settings.timeout = 12;
	start(IBV_QPT_RC, 4 * MiB);
	shape("80bit", "pfifo limit 1000");
	submit(&a, IBV_WR_RDMA_WRITE, 0, 4 * MiB);
	SEND_DONE(&a, IBV_WC_RETRY_EXC_ERR);
}

static void too_long(void)
{
	reset_qdisc();
	settings.mtu = IBV_MTU_4096;
	start(IBV_QPT_UC, 4 * KiB);
	submit(&a, IBV_WR_SEND, 0, 4 * KiB);
	SEND_DONE(&a, IBV_WC_LOC_LEN_ERR);
}

/* The datagrams for the first wait for it until ARP gives up. */
static void absent_host(void)
{
	const char *absent = strchr(b.address, ':') ? "2001:db8::9" : "192.0.2.9";
	struct request request;
	struct ibv_ah *ah;

	reset_qdisc();
	start(IBV_QPT_UD, DATAGRAM);
	sh("ip -n a neighbour replace %s lladdr 02:00:00:00:00:09 dev va", absent);
	CHECK(ah = handle_to(&a, absent));
	sh("ip -n a neighbour delete %s dev va", absent);
	for (int i = 0; i < 30; i++) {
		prepare_datagram(&request, &a, ah, 2, DATAGRAM);
		post(&a, &request);
	}
	for (int i = 0; i < 30; i++)
		SEND_DONE(&a, IBV_WC_SUCCESS);
	send_datagrams(handle_to(&a, b.address), DATAGRAM);
	sh("ip -n a neighbour show %s | grep -q INCOMPLETE", absent);
}

static void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK_EQ(sched_setaffinity(0, sizeof(set), &set), 0);
}

/* Each CPU has a transmit queue of its own, and a backlog in it. */
static void one_transmit_queue(void)
{
	long long disordered = counter(&b, "out_of_seq_request");

	start(IBV_QPT_RC, 64 * KiB);
	reset_qdisc();
	steer(1);
	sh("tc -n a qdisc add dev va root handle 1: mq && for n in 1 2; do "
	   "tc -n a qdisc add dev va parent 1:$n tbf rate 8mbit burst 4k limit 1m && "
	   "ip netns exec a sh -c \"echo $n >/sys/class/net/va/queues/tx-$((n - 1))/xps_cpus\"; done");
	for (int i = 0; i < 24; i++) {
		run_on(i % 2);
		submit(&a, IBV_WR_RDMA_WRITE, 0, 64 * KiB);
		if (i >= 2)
			SEND_DONE(&a, IBV_WC_SUCCESS);
	}
	SEND_DONE(&a, IBV_WC_SUCCESS);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK_EQ(counter(&b, "out_of_seq_request"), disordered);
	/* ARP and NDP may use the other. */
	sh("tc -n a -s -j qdisc show dev va | "
	   "jq -e 'map(select(.kind == \"tbf\").packets) | length == 2 and min < 20' >/dev/null");
}

static void uc_from_two_cpus(void)
{
	reset_qdisc();
	start(IBV_QPT_UC, 256 * KiB);
	for (int i = 0; i < 16; i++) {
		run_on(i % 2);
		post_recv(&b, 0, 256 * KiB);
		submit(&a, IBV_WR_SEND, 0, 256 * KiB);
	}
	for (int i = 0; i < 16; i++)
		RECV_DONE(&b, IBV_WC_SUCCESS);
}

static void codel(void)
{
	start(IBV_QPT_UC, 512 * KiB);
	shape("4mbit", "fq_codel");
	send_message(512 * KiB);
}

int main(int argc, char **argv)
{
	int status;

	choose_ends(argc, argv);
	FOR_EACH(queue, queues) {
		add_row(uc_through, queue, "anywhere: UC through %s", queue->name);
		add_row(ud_through, queue, "anywhere: UD through %s", queue->name);
	}
	add_case(cold_at_rtr, "anywhere: UC when the neighbour is unknown at RTR");
	add_case(cold_later, "UC when the neighbour is forgotten after RTR");
	add_case(codel, "UC keeps its queue too short for CoDel to drop");
	add_case(stopped_queue, "UC fails when no packet is ever taken");
	add_case(rc_gives_up, "RC runs out of retries when the queue stands still");
	add_case(too_long, "UC fails when a packet does not fit the link");
	add_case(absent_host, "datagrams for an absent host do not hold up others");
	add_case(one_transmit_queue, "a QP keeps to one transmit queue");
	add_case(uc_from_two_cpus, "UC stays in order when it is posted from two CPUs");
	status = run_cases();
	reset_qdisc();
	return status;
}
