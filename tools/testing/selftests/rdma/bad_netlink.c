// SPDX-License-Identifier: GPL-2.0
/* Requests that `rdma` would never send. Each must be answered, or its sender would block. */
#include "lib/netlink.h"
#include "lib/transfer.h"

static uint32_t device_index;

static void start(void)
{
	device_index = ibv_get_device_index(open_device(a.device)->device);
	enter_netns("a");
	nl_open(NETLINK_RDMA);
}

static void unknown_commands(void)
{
	start();
	nl_begin(NLDEV(GET), NLM_F_ACK);
	nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
	CHECK_EQ(nl_ask(), 0);

	/* Errors are reported whether or not an acknowledgement was asked for. */
	nl_begin(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, 1000), 0);
	CHECK(nl_ask());
	nl_begin(RDMA_NL_GET_TYPE(60, 1), 0);
	CHECK(nl_ask());
	nl_begin(NLDEV(GET_CHARDEV), 0);
	nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
	nl_put_string(RDMA_NLDEV_ATTR_CHARDEV_TYPE, "nonesuch");
	CHECK(nl_ask());
}

static void bad_device_index(void)
{
	start();
	nl_begin(NLDEV(GET), NLM_F_ACK);
	CHECK(nl_ask());
	nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, UINT32_MAX);
	CHECK(nl_ask());

	nl_begin(NLDEV(GET), NLM_F_ACK);
	nl_put(RDMA_NLDEV_ATTR_DEV_INDEX, &device_index, 2);
	CHECK(nl_ask());

	for (int length = 0; length < 256; length += 100) {
		nl_begin(NLDEV(GET), NLM_F_ACK);
		nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, device_index)->nla_len = length;
		CHECK(nl_ask());
	}
}

static void bad_port(void)
{
	static const uint16_t commands[] = { NLDEV(PORT_GET), NLDEV(STAT_GET) };
	static const uint32_t ports[] = { 0, 1, 2, 257, UINT32_MAX };

	start();
	FOR_EACH(command, commands) {
		FOR_EACH(port, ports) {
			doing("command %#x for port %u", *command, *port);
			nl_begin(*command, NLM_F_ACK);
			nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
			nl_put_u32(RDMA_NLDEV_ATTR_PORT_INDEX, *port);
			CHECK_EQ(nl_ask() == 0, *port == 1);
		}
	}
}

static int new_link(const char *name, const char *type, const char *netdev)
{
	doing("a link %s of type %s on %s", name ?: "-", type ?: "-", netdev ?: "-");
	nl_begin(NLDEV(NEWLINK), NLM_F_ACK);
	if (name)
		nl_put_string(RDMA_NLDEV_ATTR_DEV_NAME, name);
	if (type)
		nl_put_string(RDMA_NLDEV_ATTR_LINK_TYPE, type);
	if (netdev)
		nl_put_string(RDMA_NLDEV_ATTR_NDEV_NAME, netdev);
	return nl_ask();
}

static void bad_new_links(void)
{
	char huge[300] = { [0 ... 298] = 'x' };

	start();
	CHECK(new_link(NULL, "rxe", "spare"));
	CHECK(new_link("new", NULL, "spare"));
	CHECK(new_link("new", "rxe", NULL));
	CHECK(new_link("", "rxe", "spare"));
	CHECK(new_link(huge, "rxe", "spare"));
	CHECK(new_link("new", huge, "spare"));
	CHECK(new_link("new", "rxe", huge));
}

static void refusals_say_why(void)
{
	start();
	CHECK(new_link("new", "nonesuch", "spare") && nl_explained());
	CHECK(new_link("new", "rxe", "nonesuch") && nl_explained());
	CHECK(new_link("new", "rxe", "va") && nl_explained());
	CHECK(new_link(a.device, "rxe", "spare") && nl_explained());
	CHECK(new_link("a/b", "rxe", "spare") && nl_explained());
}

static void unprivileged(void)
{
	start();
	become_nobody();
	CHECK_EQ(new_link("new", "rxe", "spare"), EPERM);
	nl_begin(NLDEV(DELLINK), NLM_F_ACK);
	nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
	CHECK_EQ(nl_ask(), EPERM);
	nl_begin(NLDEV(GET), NLM_F_DUMP);
	CHECK_EQ(nl_ask(), 0);
}

static void random_queries(void)
{
	static const uint16_t commands[] = {
		NLDEV(GET), NLDEV(PORT_GET), NLDEV(RES_GET), NLDEV(RES_QP_GET), NLDEV(RES_CQ_GET),
		NLDEV(RES_MR_GET), NLDEV(RES_PD_GET), NLDEV(RES_CTX_GET), NLDEV(GET_CHARDEV),
		NLDEV(STAT_GET), NLDEV(STAT_GET_STATUS), NLDEV(SYS_GET),
	};
	int count = debug_kernel() ? 1000 : 3000, successes = 0;
	uint64_t state = first_seed();

	connect_pair();
	start();
	for (int i = 0; i < count; i++) {
		uint16_t command = commands[random_next(&state) % ARRAY_SIZE(commands)];

		doing("request %d, command %#x", i, command);
		nl_begin(command, NLM_F_ACK | (random_next(&state) % 2 ? NLM_F_DUMP : 0));
		if (random_next(&state) % 4)
			nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
		if (random_next(&state) % 2)
			nl_put_u32(RDMA_NLDEV_ATTR_PORT_INDEX, random_next(&state) % 3);
		for (int attrs = random_next(&state) % 3; attrs > 0; attrs--) {
			uint16_t type = random_next(&state) % (RDMA_NLDEV_ATTR_MAX + 10);
			size_t size = random_next(&state) % 9;
			uint64_t value = random_next(&state);
			struct nlattr *attr = nl_put(type, &value, size);

			if (random_next(&state) % 8 == 0)
				attr->nla_len = random_next(&state) % 64;
		}
		successes += !nl_ask();
	}
	CHECK(successes > 0 && successes < count);
	transfer_all(100);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(unknown_commands, "unknown commands");
	add_case(bad_device_index, "a device index that is missing, wrong or misshapen");
	add_case(bad_port, "ports that do not exist");
	add_case(bad_new_links, "a new link with attributes that are missing or too long");
	add_case(refusals_say_why, "a refused link comes with a message");
	add_case(unprivileged, "changes need CAP_NET_ADMIN, and queries do not");
	add_case(random_queries, "random queries");
	return run_cases();
}
