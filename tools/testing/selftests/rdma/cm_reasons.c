// SPDX-License-Identifier: GPL-2.0
/*
 * Common mistakes with librdmacm. Each must leave its own reason, with the right values.
 *
 * The address above a mistake is that of a public question, bug report or fix that shows it in a
 * real program. The call, the object or the values may differ there.
 */
#include "lib/cm.h"
#include "lib/events.h"

/* As in https://github.com/linux-rdma/perftest/issues/93 */
static void no_server(void)
{
	struct rdma_cm_id *id = request(new_id("a", RDMA_PS_TCP), SERVER, 100);

	EXPECT(id, REJECTED, NO_SERVICE);
	CHECK(!strcmp(expect_reason("cm_no_listener", "nobody listens on 192.0.2.2:7000").device, "ra"));
	CHECK(strstr(find_reason(0, "cm_request_refused").text, "reason 8 (from 192.0.2.1)"));
}

/* As in https://github.com/spdk/spdk/issues/3115 */
static void server_says_no(void)
{
	struct rdma_cm_id *listener = new_listener(1);
	struct rdma_cm_id *id = request(new_id("a", RDMA_PS_TCP), SERVER, 101);

	CHECK_EQ(rdma_reject(EXPECT(listener, CONNECT_REQUEST, 0).cm.id, NULL, 0), 0);
	EXPECT(id, REJECTED, CONSUMER);
	expect_reason("cm_peer_refused", "the program at 192.0.2.2:7000 has rejected the connection");
}

/* As in https://github.com/openucx/ucx/issues/4739 */
static void second_server(void)
{
	new_listener(1);
	CHECK_ERRNO(rdma_bind_addr(new_id("b", RDMA_PS_TCP), address(SERVER, PORT)), EADDRNOTAVAIL);
	expect_reason("cm_port_in_use",
		      "rdma_bind_addr gave EADDRNOTAVAIL: another ID has the port of 192.0.2.2:7000");
}

/* As in https://github.com/spdk/spdk/issues/1326 */
static void bound_to_the_peer(void)
{
	CHECK_ERRNO(rdma_bind_addr(new_id("a", RDMA_PS_TCP), address(SERVER, PORT)), EADDRNOTAVAIL);
	expect_reason("cm_address_not_local", "rdma_bind_addr gave EADDRNOTAVAIL: no interface in "
		      "this network namespace has 192.0.2.2");
}

/* As in https://github.com/Eyescale/Collage/pull/188 */
static void route_before_address(void)
{
	struct rdma_cm_id *id = new_id("a", RDMA_PS_TCP);

	CHECK_EQ(rdma_bind_addr(id, address("192.0.2.1", 0)), 0);
	CHECK_ERRNO(rdma_resolve_route(id, 1000), EINVAL);
	expect_reason("cm_bad_call", "rdma_resolve_route gave EINVAL: the ID is in the wrong state "
		      "for this call, or an argument is invalid");
}

/* As in https://github.com/ovis-hpc/ldms/pull/2277 */
static void too_much_private_data(void)
{
	struct rdma_conn_param terms = { .private_data = (char[64]){}, .private_data_len = 64 };

	CHECK_ERRNO(rdma_connect(resolve(new_id("a", RDMA_PS_TCP), SERVER), &terms), EINVAL);
	expect_reason("cm_private_data",
		      "rdma_connect gave EINVAL: 64 bytes of private data are more than the 56 that fit");
}

static void nobody_at_the_address(void)
{
	struct rdma_cm_id *id = new_id("a", RDMA_PS_TCP);

	CHECK_EQ(rdma_resolve_addr(id, NULL, address("192.0.2.9", PORT), 10), 0);
	EXPECT(id, ADDR_ERROR, -ETIMEDOUT);
	expect_reason("cm_unresolved", "192.0.2.9 has no route, or does not answer: ETIMEDOUT");
}

#define MISTAKE(run) add_case(run, #run)

int main(void)
{
	/* This loads the providers, which is slow, once for all cases. */
	ibv_free_device_list(ibv_get_device_list(NULL));
	MISTAKE(no_server);
	MISTAKE(server_says_no);
	MISTAKE(second_server);
	MISTAKE(bound_to_the_peer);
	MISTAKE(route_before_address);
	MISTAKE(too_much_private_data);
	MISTAKE(nobody_at_the_address);
	return run_cases();
}
