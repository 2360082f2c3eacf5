// SPDX-License-Identifier: GPL-2.0
/*
 * A netlink socket sees the devices of the namespace that it was made in, wherever its user is.
 * The mode must be exclusive, with device "one" at home in "a" and device "two" in "b".
 */
#include "../../../../include/uapi/rdma/rrdma.h"
#include "lib/netlink.h"

static void open_and_leave(int protocol)
{
	enter_netns("a");
	nl_open(protocol);
	enter_netns("b");
}

static void devices(void)
{
	open_and_leave(NETLINK_RDMA);
	nl_begin(NLDEV(GET), NLM_F_DUMP);
	CHECK_EQ(nl_ask(), 0);
	CHECK(nl_answer_has("one"));
}

static int settings_of(const char *device)
{
	nl_begin_generic(RRDMA_GENL_NAME, RRDMA_CMD_DEV_GET, NLM_F_ACK);
	nl_put_string(RRDMA_ATTR_DEV_NAME, device);
	return nl_ask();
}

static void settings(void)
{
	open_and_leave(NETLINK_GENERIC);
	CHECK_EQ(settings_of("one"), 0);
	CHECK_EQ(settings_of("two"), ENODEV);
	nl_begin_generic(RRDMA_GENL_NAME, RRDMA_CMD_DEV_GET, NLM_F_DUMP);
	CHECK_EQ(nl_ask(), 0);
	CHECK(nl_answer_has("one"));
}

int main(void)
{
	add_case(devices, "devices");
	add_case(settings, "settings");
	return run_cases();
}
