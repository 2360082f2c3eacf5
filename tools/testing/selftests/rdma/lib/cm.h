/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Both ends of RDMA CM connections in one process, on the network of veth_pair. An ID belongs to
 * the namespace that it was made in. The IDs have no QPs, only numbers for them.
 *
 * These are inline so that only the programs that use them need librdmacm.
 */
#ifndef CM_H
#define CM_H

#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include "harness.h"

#define SERVER "192.0.2.2"
#define PORT 7000

/* Why the peer rejects. */
enum { NO_SERVICE = 8, STALE = 10, CONSUMER = 28 };

/* The last two results stay valid. */
static inline struct sockaddr *address(const char *host, int port)
{
	static struct sockaddr_in6 results[2];
	static int turn;
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	struct sockaddr_in6 *result = &results[turn ^= 1];

	CHECK_EQ(getaddrinfo(host, NULL, &hints, &found), 0);
	memcpy(result, found->ai_addr, found->ai_addrlen);
	result->sin6_port = htobe16(port);
	freeaddrinfo(found);
	return (struct sockaddr *)result;
}

static inline struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	CHECK(channel);
	return channel;
}

static inline struct rdma_cm_id *new_id_on(struct rdma_event_channel *channel,
					   enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	CHECK_EQ(rdma_create_id(channel, &id, NULL, space), 0);
	return id;
}

static inline struct rdma_cm_id *new_id(const char *netns, enum rdma_port_space space)
{
	enter_netns(netns);
	return new_id_on(new_channel(), space);
}

static inline bool has_event(struct rdma_event_channel *channel, double seconds)
{
	return poll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1, seconds * 1000) == 1;
}

/* An event that has been acknowledged already. */
struct event {
	struct rdma_cm_event cm;
	uint8_t private[256];
};

static inline struct event next_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;
	struct event copy = {};

	/* Longer than the CM takes to give up. */
	CHECK(has_event(channel, 20 + wait_seconds()));
	CHECK_EQ(rdma_get_cm_event(channel, &event), 0);
	copy.cm = *event;
	if (event->param.conn.private_data_len)
		memcpy(copy.private, event->param.conn.private_data, event->param.conn.private_data_len);
	CHECK_EQ(rdma_ack_cm_event(event), 0);
	return copy;
}

#define EXPECT(id, kind, code) ({						\
	struct event event_ = next_event((id)->channel);			\
	if (event_.cm.event != RDMA_CM_EVENT_##kind || event_.cm.status != (code)) \
		FAIL("got %s with status %d, expected %s with %d",		\
		     rdma_event_str(event_.cm.event), event_.cm.status, #kind, code); \
	event_;									\
})

static inline struct rdma_cm_id *listen_on(struct rdma_cm_id *id, const char *host, int backlog)
{
	CHECK_EQ(rdma_bind_addr(id, address(host, PORT)), 0);
	CHECK_EQ(rdma_listen(id, backlog), 0);
	return id;
}

static inline struct rdma_cm_id *new_listener(int backlog)
{
	return listen_on(new_id("b", RDMA_PS_TCP), "0.0.0.0", backlog);
}

static inline struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *host)
{
	CHECK_EQ(rdma_resolve_addr(id, NULL, address(host, PORT), wait_seconds() * 1000), 0);
	EXPECT(id, ADDR_RESOLVED, 0);
	CHECK_EQ(rdma_resolve_route(id, 1000), 0);
	EXPECT(id, ROUTE_RESOLVED, 0);
	return id;
}

static inline struct rdma_cm_id *request(struct rdma_cm_id *id, const char *host, uint32_t qpn)
{
	CHECK_EQ(rdma_connect(resolve(id, host), &(struct rdma_conn_param){ .qp_num = qpn }), 0);
	return id;
}

/* Accepts the next request, which is @client's. Returns the server's end. */
static inline struct rdma_cm_id *establish(struct rdma_cm_id *listener, struct rdma_cm_id *client)
{
	struct event request = EXPECT(listener, CONNECT_REQUEST, 0);
	struct rdma_conn_param terms = { .qp_num = request.cm.param.conn.qp_num + 0x10000 };

	CHECK_EQ(rdma_accept(request.cm.id, &terms), 0);
	CHECK(EXPECT(client, CONNECT_RESPONSE, 0).cm.id == client);
	CHECK_EQ(rdma_establish(client), 0);
	CHECK(EXPECT(listener, ESTABLISHED, 0).cm.id == request.cm.id);
	return request.cm.id;
}

static inline long long counter(const char *device, const char *name)
{
	return read_number("", "/sys/class/infiniband/%s/ports/1/hw_counters/%s", device, name);
}

#endif
