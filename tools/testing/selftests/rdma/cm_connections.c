// SPDX-License-Identifier: GPL-2.0
/* What both ends of an RDMA CM connection are told, from the request to the end of time-wait. */
#include "lib/cm.h"

static uint8_t message[255];

static struct rdma_cm_id *new_client(uint32_t qpn)
{
	return request(new_id("a", RDMA_PS_TCP), SERVER, qpn);
}

static struct ibv_qp_attr attributes(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	CHECK_EQ(rdma_init_qp_attr(id, &attr, &mask), 0);
	return attr;
}

static void terms(void)
{
	struct rdma_cm_id *listener = new_listener(1), *client = new_id("a", RDMA_PS_TCP), *server;
	struct rdma_conn_param ask = { message, 57, .responder_resources = 4, .initiator_depth = 3,
				       .retry_count = 6, .rnr_retry_count = 5, .qp_num = 10 };
	struct rdma_conn_param answer = { message, 197, .responder_resources = 2,
					  .initiator_depth = 1, .rnr_retry_count = 7, .qp_num = 20 };
	uint8_t tos = 0x68, timeout = 12;
	struct event event;

	CHECK_EQ(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1), 0);
	CHECK_EQ(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1), 0);
	resolve(client, SERVER);
	CHECK_EQ(attributes(client, IBV_QPS_INIT).qp_access_flags, 0);
	CHECK_ERRNO(rdma_connect(client, &ask), EINVAL);
	ask.private_data_len--;
	CHECK_EQ(rdma_connect(client, &ask), 0);

	event = EXPECT(listener, CONNECT_REQUEST, 0);
	server = event.cm.id;
	CHECK(event.cm.listen_id == listener && !memcmp(event.private, message, 56));
	CHECK_EQ(event.cm.param.conn.responder_resources, 3);
	CHECK_EQ(event.cm.param.conn.initiator_depth, 4);
	CHECK_ERRNO(rdma_accept(server, &answer), EINVAL);
	answer.private_data_len--;
	CHECK_EQ(rdma_accept(server, &answer), 0);
	CHECK(!memcmp(EXPECT(client, CONNECT_RESPONSE, 0).private, message, 196));

	for (int i = 0; i < 2; i++) {
		struct rdma_cm_id *id = i ? server : client, *peer = i ? client : server;
		struct ibv_qp_attr rtr = attributes(id, IBV_QPS_RTR), rts = attributes(id, IBV_QPS_RTS);

		CHECK(attributes(id, IBV_QPS_INIT).qp_access_flags & IBV_ACCESS_REMOTE_READ);
		CHECK_EQ(rtr.dest_qp_num, i ? 10 : 20);
		CHECK_EQ(rtr.path_mtu, IBV_MTU_1024);
		CHECK_EQ(rtr.ah_attr.grh.traffic_class, tos);
		CHECK_EQ(rtr.max_dest_rd_atomic, i ? 2 : 1);
		CHECK_EQ(rts.max_rd_atomic, i ? 1 : 2);
		CHECK_EQ(rts.sq_psn, attributes(peer, IBV_QPS_RTR).rq_psn);
		CHECK_EQ(rts.timeout, timeout);
		CHECK_EQ(rts.retry_cnt, 6);
		CHECK_EQ(rts.rnr_retry, i ? 5 : 7);
	}

	CHECK_EQ(rdma_notify(server, IBV_EVENT_COMM_EST), 0);
	EXPECT(server, ESTABLISHED, 0);
	CHECK_ERRNO(rdma_notify(server, IBV_EVENT_COMM_EST), EISCONN);
	CHECK_EQ(rdma_establish(client), 0);
	CHECK_EQ(rdma_disconnect(server), 0);
	EXPECT(client, DISCONNECTED, 0);
	CHECK_EQ(rdma_disconnect(client), 0);
	EXPECT(server, DISCONNECTED, 0);
	EXPECT(server, TIMEWAIT_EXIT, 0);
	EXPECT(client, TIMEWAIT_EXIT, 0);
	CHECK_EQ(rdma_destroy_id(server), 0);
	CHECK_EQ(rdma_destroy_id(listener), 0);
}

static void rejection(void)
{
	struct rdma_cm_id *listener = new_listener(1), *client = new_client(1);

	CHECK_EQ(rdma_reject(EXPECT(listener, CONNECT_REQUEST, 0).cm.id, message, 148), 0);
	CHECK(!memcmp(EXPECT(client, REJECTED, CONSUMER).private, message, 148));

	client = new_client(1);
	CHECK(has_event(listener->channel, wait_seconds()));
	CHECK_EQ(rdma_destroy_id(listener), 0);
	EXPECT(client, REJECTED, CONSUMER);
}

static void backlog(void)
{
	struct rdma_cm_id *listener = new_listener(2), *clients[3], *servers[3];
	long long dropped = counter("rb", "cm_backlog_full");

	for (int i = 0; i < 3; i++)
		clients[i] = new_client(i + 1);
	WAIT_FOR(counter("rb", "cm_backlog_full") > dropped);
	for (int i = 0; i < 3; i++) {
		struct event event = EXPECT(listener, CONNECT_REQUEST, 0);

		CHECK_EQ(event.cm.param.conn.qp_num, i + 1);
		servers[i] = event.cm.id;
	}
	CHECK_EQ(rdma_accept(servers[2], &(struct rdma_conn_param){ .qp_num = 9 }), 0);
	EXPECT(clients[2], CONNECT_RESPONSE, 0);
}

static void withdrawal(void)
{
	struct rdma_cm_id *listener = new_listener(1), *client = new_client(1);

	CHECK(has_event(listener->channel, wait_seconds()));
	CHECK_EQ(rdma_destroy_id(client), 0);
	WAIT_FOR(!has_event(listener->channel, 0));
	establish(listener, new_client(1));
}

static void closed_file(void)
{
	struct rdma_cm_id *listener = new_listener(1), *client = new_client(1), *other;
	struct rdma_cm_id *server = establish(listener, client);

	establish(listener, other = new_client(2));
	close(client->channel->fd);
	CHECK(EXPECT(server, DISCONNECTED, 0).cm.id == server);
	establish(listener, new_client(1));
	CHECK(!has_event(other->channel, 0));
}

static void stale(void)
{
	struct rdma_cm_id *listener = new_listener(1), *old = new_client(1);

	establish(listener, old);
	EXPECT(new_client(1), REJECTED, STALE);
	EXPECT(old, DISCONNECTED, 0);
}

static void migration(void)
{
	struct rdma_cm_id *listener = new_listener(1), *client = new_client(1);
	struct rdma_event_channel *old = listener->channel;

	CHECK(has_event(old, wait_seconds()));
	CHECK_EQ(rdma_migrate_id(listener, new_channel()), 0);
	CHECK(!has_event(old, 0));
	rdma_destroy_event_channel(old);
	establish(listener, client);
}

static void datagram_services(void)
{
	struct rdma_conn_param ask = { message, 180, .qp_num = 10 }, answer = { message, 136, .qp_num = 20 };
	struct rdma_cm_id *client = request(new_id("a", RDMA_PS_UDP), SERVER, 10), *listener;
	struct event event;

	EXPECT(client, UNREACHABLE, 1);
	listener = listen_on(new_id("b", RDMA_PS_UDP), "0.0.0.0", 1);
	client = request(new_id("a", RDMA_PS_UDP), SERVER, 10);
	CHECK_EQ(rdma_reject(EXPECT(listener, CONNECT_REQUEST, 0).cm.id, NULL, 0), 0);
	EXPECT(client, UNREACHABLE, 2);

	client = resolve(new_id("a", RDMA_PS_UDP), SERVER);
	CHECK_EQ(rdma_connect(client, &ask), 0);
	event = EXPECT(listener, CONNECT_REQUEST, 0);
	CHECK(!memcmp(event.private, message, 180));
	CHECK_EQ(rdma_accept(event.cm.id, &answer), 0);
	event = EXPECT(client, ESTABLISHED, 0);
	CHECK(!memcmp(event.private, message, 136));
	CHECK_EQ(event.cm.param.ud.qp_num, 20);
	CHECK_EQ(event.cm.param.ud.qkey, RDMA_UDP_QKEY);
}

/* The two waits for silence run together, because each takes 17 seconds. */
static void silence(void)
{
	struct rdma_cm_id *listener = new_listener(1), *connected = new_client(1), *connecting;
	double start;

	establish(listener, connected);
	connecting = resolve(new_id("a", RDMA_PS_TCP), SERVER);
	sh("ip -n b link set vb down");
	start = now();
	CHECK_EQ(rdma_disconnect(connected), 0);
	CHECK_EQ(rdma_connect(connecting, &(struct rdma_conn_param){ .qp_num = 2 }), 0);
	EXPECT(connecting, UNREACHABLE, -ETIMEDOUT);
	EXPECT(connected, DISCONNECTED, -ETIMEDOUT);
	CHECK_GE(now() - start, 17);

	/* The last retries may still be waiting for ARP, and would arrive after all. */
	sh("ip -n a neighbour flush dev va && ip -n b link set vb up");
	establish(listener, new_client(3));
}

static void removal(void)
{
	struct rdma_cm_id *listener = new_listener(2), *client = new_client(1), *waiting;
	struct rdma_cm_id *server = establish(listener, client), *bound = new_id("b", RDMA_PS_UDP);

	listen_on(bound, SERVER, 1);
	waiting = new_client(2);
	CHECK(has_event(listener->channel, wait_seconds()));
	sh("rdma link delete rb");
	CHECK(EXPECT(server, DEVICE_REMOVAL, 0).cm.id == server);
	EXPECT(bound, DEVICE_REMOVAL, 0);
	EXPECT(client, DISCONNECTED, 0);
	EXPECT(waiting, REJECTED, CONSUMER);
	CHECK_ERRNO(rdma_disconnect(server), ENODEV);
	CHECK_EQ(rdma_destroy_id(server), 0);
	CHECK_EQ(rdma_destroy_id(bound), 0);

	/* A wildcard listener also hears devices that come later. */
	sh("nsenter --net=/run/netns/b rdma link add rb type rxe netdev vb");
	establish(listener, new_client(3));
}

int main(void)
{
	random_fill(&(uint64_t){ 1 }, message, sizeof(message));
	/* The library looks for devices once, and the cases inherit that. */
	rdma_destroy_event_channel(new_channel());
	add_case(terms, "private data, options and QP attributes reach the other side");
	add_case(rejection, "rejecting, and closing a listener with requests waiting");
	add_case(backlog, "a request that finds the backlog full gets in later");
	add_case(withdrawal, "a request that is withdrawn leaves the backlog");
	add_case(closed_file, "a peer that exits disconnects, and its QP can connect again at once");
	add_case(stale, "a QP that is connected already is rejected as stale");
	add_case(migration, "a listener takes its requests to another channel");
	add_case(datagram_services, "looking up a datagram service");
	add_case(silence, "an interface that is down gives timeouts, and works when it is up again");
	add_case(removal, "deleting a link tells its IDs and their peers");
	return run_cases();
}
