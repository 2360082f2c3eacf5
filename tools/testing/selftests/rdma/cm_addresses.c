// SPDX-License-Identifier: GPL-2.0
/* The RDMA CM's addresses: who may bind what, and which listener a request finds. */
#include <rdma/rdma_verbs.h>
#include <sched.h>

#include "lib/cm.h"

static int bind_to(struct rdma_cm_id *id, const char *host, int port)
{
	return rdma_bind_addr(id, address(host, port));
}

static struct rdma_cm_id *with(struct rdma_cm_id *id, int option, int value)
{
	CHECK_EQ(rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value)), 0);
	return id;
}

static struct rdma_cm_id *in_b(void)
{
	return new_id("b", RDMA_PS_TCP);
}

static void check_host(struct sockaddr *actual, const char *expected)
{
	char host[NI_MAXHOST];

	CHECK_EQ(getnameinfo(actual, sizeof(struct sockaddr_in6), host, sizeof(host), NULL, 0,
			     NI_NUMERICHOST), 0);
	if (strcmp(host, expected))
		FAIL("the address is %s, expected %s", host, expected);
}

static void ports(void)
{
	struct rdma_cm_id *first = in_b();

	CHECK_EQ(bind_to(first, SERVER, PORT), 0);
	CHECK(!strcmp(ibv_get_device_name(first->verbs->device), "rb"));
	CHECK_ERRNO(bind_to(first, SERVER, PORT + 1), EINVAL);
	CHECK_ERRNO(bind_to(in_b(), SERVER, PORT), EADDRINUSE);
	CHECK_ERRNO(bind_to(in_b(), "0.0.0.0", PORT), EADDRNOTAVAIL);
	CHECK_ERRNO(bind_to(in_b(), "::", PORT), EADDRNOTAVAIL);
	CHECK_EQ(bind_to(with(in_b(), RDMA_OPTION_ID_AFONLY, 1), "::", PORT), 0);
	CHECK_EQ(bind_to(new_id("b", RDMA_PS_UDP), SERVER, PORT), 0);
	CHECK_EQ(bind_to(new_id("a", RDMA_PS_TCP), "0.0.0.0", PORT), 0);
	CHECK_EQ(rdma_destroy_id(first), 0);
	CHECK_EQ(bind_to(in_b(), SERVER, PORT), 0);
}

static void shared_ports(void)
{
	struct rdma_cm_id *first = with(in_b(), RDMA_OPTION_ID_REUSEADDR, 1);
	struct rdma_cm_id *second = with(in_b(), RDMA_OPTION_ID_REUSEADDR, 1);

	CHECK_EQ(bind_to(first, SERVER, PORT), 0);
	CHECK_EQ(bind_to(second, SERVER, PORT), 0);
	CHECK_ERRNO(rdma_listen(first, 1), EADDRINUSE);
	CHECK_EQ(rdma_destroy_id(second), 0);
	CHECK_EQ(rdma_listen(first, 1), 0);
	CHECK_ERRNO(bind_to(with(in_b(), RDMA_OPTION_ID_REUSEADDR, 1), SERVER, PORT), EADDRINUSE);
}

static void ephemeral_ports(void)
{
	int sum = 0;

	CHECK_EQ(unshare(CLONE_NEWNET), 0);
	write_file("/proc/sys/net/ipv4/ip_local_port_range", "40000 40003");
	for (int i = 0; i < 4; i++) {
		struct rdma_cm_id *id = new_id_on(new_channel(), RDMA_PS_TCP);

		CHECK_EQ(bind_to(id, "0.0.0.0", 0), 0);
		sum += be16toh(rdma_get_src_port(id));
	}
	CHECK_EQ(sum, 40000 + 40001 + 40002 + 40003);
	CHECK_ERRNO(bind_to(new_id_on(new_channel(), RDMA_PS_TCP), "0.0.0.0", 0), EADDRNOTAVAIL);
}

static void privileged_ports(void)
{
	struct rdma_cm_id *id;

	CHECK_EQ(bind_to(in_b(), SERVER, 80), 0);
	become_nobody();
	id = new_id_on(new_channel(), RDMA_PS_TCP);
	CHECK_ERRNO(bind_to(id, SERVER, 81), EACCES);
	CHECK_EQ(bind_to(id, SERVER, 1024), 0);
}

static void unusable_addresses(void)
{
	struct rdma_cm_id *id = in_b();

	CHECK_ERRNO(bind_to(id, "192.0.2.1", PORT), EADDRNOTAVAIL);
	CHECK_ERRNO(bind_to(id, "203.0.113.2", PORT), ENODEV);
	CHECK_ERRNO(bind_to(id, "fe80::ff:fe00:2", PORT), EINVAL);
	CHECK_ERRNO(rdma_resolve_addr(id, NULL, address("198.51.100.1", PORT), 100), ENETUNREACH);
	CHECK_EQ(rdma_resolve_addr(id, NULL, address("203.0.113.1", PORT), 100), 0);
	EXPECT(id, ADDR_ERROR, -ENODEV);
	CHECK_EQ(rdma_resolve_addr(id, NULL, address("192.0.2.77", PORT), 100), 0);
	EXPECT(id, ADDR_ERROR, -ETIMEDOUT);
	resolve(id, "192.0.2.1");
}

static const struct route {
	const char *listener, *netns, *to;
	/* The client's address as the server sees it, or NULL if it is refused. */
	const char *from;
} routes[] = {
	{ "0.0.0.0", "a", SERVER, "192.0.2.1" },
	{ "0.0.0.0", "a", "2001:db8::2", NULL },
	{ "::", "a", SERVER, "192.0.2.1" },
	{ "::", "a", "2001:db8::2", "2001:db8::1" },
	{ SERVER, "a", "192.0.2.3", NULL },
	{ "192.0.2.3", "a", "192.0.2.3", "192.0.2.1" },
	{ "0.0.0.0", "a", "192.0.2.1", NULL },
	{ "127.0.0.1", "a", SERVER, NULL },
	{ SERVER, "b", SERVER, SERVER },
	{ "127.0.0.1", "b", "127.0.0.1", "127.0.0.1" },
	{ "::", "b", "::1", "::1" },
};

static void reach(const void *row)
{
	const struct route *route = row;
	struct rdma_cm_id *listener = listen_on(in_b(), route->listener, 1), *server;
	struct rdma_cm_id *client = request(new_id(route->netns, RDMA_PS_TCP), route->to, 1);

	if (!route->from) {
		EXPECT(client, REJECTED, NO_SERVICE);
		return;
	}
	server = establish(listener, client);
	check_host(rdma_get_local_addr(server), route->to);
	check_host(rdma_get_peer_addr(server), route->from);
	CHECK_EQ(be16toh(rdma_get_src_port(server)), PORT);
	CHECK_EQ(rdma_get_dst_port(server), rdma_get_src_port(client));
}

static void link_local(void)
{
	struct rdma_cm_id *listener = listen_on(in_b(), "fe80::ff:fe00:2%vb", 1);
	struct rdma_cm_id *client = request(new_id("a", RDMA_PS_TCP), "fe80::ff:fe00:2%va", 1);
	struct rdma_cm_id *server = establish(listener, client);

	enter_netns("b");
	check_host(rdma_get_peer_addr(server), "fe80::ff:fe00:1%vb");
}

static void multicast(void)
{
	struct rdma_cm_id *id = new_id("b", RDMA_PS_UDP);
	struct rdma_ud_param group;

	CHECK_ERRNO(rdma_join_multicast(id, address("239.1.2.3", 0), NULL), EINVAL);
	CHECK_EQ(bind_to(id, SERVER, 0), 0);
	CHECK_ERRNO(rdma_join_multicast(id, address("192.0.2.1", 0), NULL), EINVAL);
	CHECK_EQ(rdma_join_multicast(id, address("239.1.2.3", 0), &group), 0);
	group = EXPECT(id, MULTICAST_JOIN, 0).cm.param.ud;
	CHECK(group.private_data == &group);
	CHECK_EQ(group.qp_num, 0xffffff);
	CHECK_EQ(group.qkey, RDMA_UDP_QKEY);
	CHECK_EQ(be64toh(group.ah_attr.grh.dgid.global.interface_id), 0xffffef010203);
	CHECK_EQ(rdma_leave_multicast(id, address("239.1.2.3", 0)), 0);

	/* An unread event would point to memory that the library has freed. */
	CHECK_EQ(rdma_join_multicast(id, address("239.1.2.4", 0), NULL), 0);
	CHECK_EQ(rdma_leave_multicast(id, address("239.1.2.4", 0)), 0);
	CHECK(!has_event(id->channel, 0));
	CHECK_EQ(rdma_destroy_id(id), 0);
}

/* A UD QP that has joined the group, with room for one datagram. */
struct member {
	struct rdma_cm_id *id;
	struct rdma_ud_param group;
	struct ibv_mr *mr;
	uint8_t buffer[sizeof(struct ibv_grh) + 8];
};

static void join_as(struct member *member, const char *netns, const char *host, uint32_t flags)
{
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_UD, .cap = { 1, 1, 1, 1 }, .sq_sig_all = 1 };
	struct rdma_cm_join_mc_attr_ex join = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = flags,
	};
	struct rdma_cm_id *id = member->id = new_id(netns, RDMA_PS_UDP);

	CHECK_EQ(bind_to(id, host, 0), 0);
	CHECK_EQ(rdma_create_qp(id, NULL, &qp), 0);
	CHECK(member->mr = rdma_reg_msgs(id, member->buffer, sizeof(member->buffer)));
	CHECK_EQ(rdma_post_recv(id, NULL, member->buffer, sizeof(member->buffer), member->mr), 0);
	join.addr = address("239.1.2.5", 0);
	CHECK_EQ(rdma_join_multicast_ex(id, &join, NULL), 0);
	member->group = EXPECT(id, MULTICAST_JOIN, 0).cm.param.ud;
}

static void send_only(void)
{
	struct member sender, silent, full;
	struct ibv_ah *ah;
	struct ibv_wc wc;

	join_as(&sender, "a", "192.0.2.1", RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
	join_as(&silent, "b", SERVER, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
	sh("! ip -n b maddress show dev vb | grep -qF 239.1.2.5");
	join_as(&full, "b", SERVER, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	sh("ip -n b maddress show dev vb | grep -qF 239.1.2.5");

	CHECK(ah = ibv_create_ah(sender.id->pd, &sender.group.ah_attr));
	CHECK_EQ(rdma_post_ud_send(sender.id, NULL, sender.buffer, 8, sender.mr, 0, ah,
				   sender.group.qp_num), 0);
	WAIT_FOR(ibv_poll_cq(full.id->recv_cq, 1, &wc) == 1);
	CHECK_EQ(wc.status, IBV_WC_SUCCESS);
	/* The other members of a group would get their copies at about the same time. */
	usleep(100000);
	CHECK_EQ(ibv_poll_cq(silent.id->recv_cq, 1, &wc), 0);
	CHECK_EQ(ibv_poll_cq(sender.id->recv_cq, 1, &wc), 0);
}

int main(void)
{
	/* The library looks for devices once, and the cases inherit that. */
	rdma_destroy_event_channel(new_channel());
	add_case(ports, "a port belongs to a namespace, a port space and an address");
	add_case(shared_ports, "REUSEADDR shares a port, but not with a listener");
	add_case(ephemeral_ports, "ephemeral ports come from ip_local_port_range");
	add_case(privileged_ports, "low ports need a privilege");
	add_case(unusable_addresses, "addresses with no route, no device or no host");
	FOR_EACH(route, routes)
		add_row(reach, route, "listening on %s, from %s to %s: %s", route->listener,
			route->netns, route->to, route->from ? "connects" : "refused");
	add_case(link_local, "link-local addresses");
	add_case(multicast, "joining and leaving a group");
	add_case(send_only, "a send-only member sends to its group, and receives nothing");
	return run_cases();
}
