// SPDX-License-Identifier: GPL-2.0
/* UD multicast between ra and rb. */
#include "lib/qp_types.h"

#define INBOX 8192
#define LENGTH 1000
#define BURST 4

static const struct family {
	const char *a, *b, *group, *other_group, *filter;
} families[] = {
	{ "192.0.2.1", "192.0.2.2", "233.252.0.1", "233.252.0.2", "01:00:5e:7c:00:01" },
	{ "2001:db8::1", "2001:db8::2", "ff0e::db8:0:71", "ff0e::db8:0:72", "33:33:00:00:00:71" },
};

static const struct family *family;
static union ibv_gid group;

static void start(const struct family *row)
{
	family = row;
	group = gid_of(family->group);
	a.address = family->a;
	b.address = family->b;
	open_end(&a);
	open_end(&b);
	make_datagram_qp(&a);
	make_datagram_qp(&b);
	fill(a.buffer, LENGTH, 1);
}

static void send_burst(const char *to, uint32_t qpn)
{
	struct ibv_ah *ah = handle_to(&a, to);
	struct request requests[BURST];

	CHECK(ah);
	for (int i = 0; i < BURST; i++) {
		prepare_datagram(&requests[i], &a, ah, qpn, LENGTH);
		requests[i].wr.next = i + 1 < BURST ? &requests[i + 1].wr : NULL;
	}
	post(&a, requests);
	for (int i = 0; i < BURST; i++)
		SEND_DONE(&a, IBV_WC_SUCCESS);
}

static void await_burst(struct end *end)
{
	for (int i = 0; i < BURST; i++)
		post_recv(end, INBOX, GRH_SIZE + LENGTH);
}

static void expect_burst(struct end *end)
{
	for (int i = 0; i < BURST; i++)
		CHECK_EQ(RECV_DONE(end, IBV_WC_SUCCESS).src_qp, a.qp->qp_num);
	CHECK(!memcmp(end->buffer + INBOX + GRH_SIZE, a.buffer, LENGTH));
}

static bool is_joined(void)
{
	char command[160];

	snprintf(command, sizeof(command), "ip -n b maddr show dev vb | grep -qE ' (%s|%s)( |$)'",
		 family->group, family->filter);
	return !system(command);
}

static void delivery(const void *row)
{
	union ibv_gid other = gid_of(((const struct family *)row)->other_group);
	struct end second, *members[] = { &a, &b, &second };
	long long unknown;

	start(row);
	second = b;
	open_end(&second);
	make_datagram_qp(&second);
	FOR_EACH(member, members) {
		CHECK_EQ(ibv_attach_mcast((*member)->qp, &group, 0), 0);
		await_burst(*member);
	}
	CHECK_EQ(ibv_attach_mcast(b.qp, &group, 0), 0);
	CHECK_EQ(ibv_attach_mcast(second.qp, &other, 0), 0);
	CHECK(is_joined());
	send_burst(family->group, MULTICAST_QP);
	FOR_EACH(member, members) {
		expect_burst(*member);
		await_burst(*member);
	}

	doing("sending to one QP at the group's address");
	unknown = counter(&b, "rcvd_unknown_qp");
	send_burst(family->group, b.qp->qp_num);
	WAIT_FOR(counter(&b, "rcvd_unknown_qp") == unknown + BURST);

	doing("sending after one has left");
	CHECK_EQ(ibv_detach_mcast(b.qp, &group, 0), 0);
	send_burst(family->group, MULTICAST_QP);
	expect_burst(&second);
	expect_burst(&a);
	await_burst(&a);
	await_burst(&second);
	send_burst(family->other_group, MULTICAST_QP);
	expect_burst(&second);
	CHECK(is_empty(a.recv_cq) && is_empty(b.recv_cq));
}

/* This one asks nothing of the interfaces' names. */
static void on_any_network(const void *row)
{
	struct end *ends[] = { &a, &b };

	start(row);
	FOR_EACH(end, ends) {
		CHECK_EQ(ibv_attach_mcast((*end)->qp, &group, 0), 0);
		await_burst(*end);
		await_burst(*end);
	}
	/*
	 * The kernel sets the filter of a VLAN or a macvlan from a work item. Setting the interfaces
	 * does that at once, for one level of the stack each time.
	 */
	sh("for level in 1 2; do ip -n b link set group default up; done");
	send_burst(family->group, MULTICAST_QP);
	FOR_EACH(end, ends)
		expect_burst(*end);
	usleep(100000);
	CHECK(is_empty(a.recv_cq) && is_empty(b.recv_cq));
}

static bool is_on_vlan(void)
{
	return !system("ip -n b maddr show dev late 2>&1 | grep -q 01:00:5e:7c:00:01");
}

static void later_vlan(void)
{
	start(families);
	CHECK_EQ(ibv_attach_mcast(b.qp, &group, 0), 0);
	sh("ip -n b link add link vb name late up type vlan id 9");
	WAIT_FOR(is_on_vlan());
	/* This waits for every reference to the interface. */
	sh("ip -n b link delete late");
}

static void refusals(void)
{
	struct ibv_device_attr device;

	start(families);
	CHECK_EQ(ibv_attach_mcast(b.qp, &a.self.gid, 0), EINVAL);
	CHECK_EQ(ibv_detach_mcast(b.qp, &group, 0), EINVAL);
	replace_qp(&a, IBV_QPT_RC, NULL, 0);
	CHECK_EQ(ibv_attach_mcast(a.qp, &group, 0), EINVAL);

	CHECK_EQ(ibv_query_device(b.context, &device), 0);
	CHECK_GE(device.max_mcast_qp_attach, 1);
	for (int i = 0; i <= device.max_mcast_qp_attach; i++) {
		struct ibv_qp_init_attr init = {
			.send_cq = b.send_cq, .recv_cq = b.recv_cq, .qp_type = IBV_QPT_UD,
		};
		struct ibv_qp *qp = ibv_create_qp(b.pd, &init);
		bool fits = i < device.max_mcast_qp_attach;

		CHECK(qp);
		CHECK_EQ(ibv_attach_mcast(qp, &group, 0), fits ? 0 : ENOMEM);
		CHECK_EQ(ibv_destroy_qp(qp), fits ? EBUSY : 0);
	}
}

static void no_filter_left(const void *row)
{
	start(row);
	/* The process of the case before has ended with QPs attached. */
	WAIT_FOR(!is_joined());
	CHECK_EQ(ibv_attach_mcast(b.qp, &group, 0), 0);
	CHECK(is_joined());
	CHECK_EQ(ibv_detach_mcast(b.qp, &group, 0), 0);
	WAIT_FOR(!is_joined());
}

static void removal(void)
{
	union ibv_gid ipv6 = gid_of(families[1].group);

	start(families);
	CHECK_EQ(ibv_attach_mcast(b.qp, &group, 0), 0);
	CHECK_EQ(ibv_attach_mcast(a.qp, &group, 0), 0);
	CHECK_EQ(ibv_attach_mcast(a.qp, &ipv6, 0), 0);
	sh("rdma link delete rb");
	WAIT_FOR(!is_joined());
	sh("ip -n a link delete va");
	expect_event(&b, IBV_EVENT_DEVICE_FATAL);
	/* That link goes shortly after its netdev. */
	WAIT_FOR(ibv_attach_mcast(a.qp, &group, 0) == EIO);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	FOR_EACH(row, families) {
		add_row(on_any_network, row, "%s reaches both ends once", row->group);
		add_row(delivery, row, "every member of %s receives once", row->group);
		add_row(no_filter_left, row, "%s leaves no filter behind", row->group);
	}
	add_case(later_vlan, "a VLAN that is made later joins too, and can be deleted");
	add_case(refusals, "what cannot be attached, detached or destroyed");
	/* This takes the network away. */
	add_case(removal, "deleting the link and the netdev while QPs are attached");
	return run_cases();
}
