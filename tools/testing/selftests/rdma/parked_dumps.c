// SPDX-License-Identifier: GPL-2.0
/* What a netlink dump holds while its reader leaves it unfinished. It needs rrdma_selftest. */
#include "lib/netlink.h"
#include "lib/rc.h"

static long long references(void)
{
	return read_number("", "/sys/module/rrdma_selftest/refcnt");
}

static void holds_its_module(void)
{
	nl_open(NETLINK_GENERIC);
	nl_begin_generic("rrdma_selftest", 1, NLM_F_DUMP);
	CHECK_EQ(references(), 0);
	nl_submit();
	CHECK_EQ(references(), 1);
}

/* Adds up the dumps of NETLINK_RDMA, and the bytes that are charged to the kernel's socket. */
static void survey(int *dumps, int *charged)
{
	FILE *sockets = fopen("/proc/net/netlink", "r");
	int protocol, bytes, dumping;
	unsigned int port;
	char line[256];

	CHECK(sockets);
	*dumps = *charged = 0;
	while (fgets(line, sizeof(line), sockets)) {
		if (sscanf(line, "%*s %d %u %*x %d %*d %d", &protocol, &port, &bytes, &dumping) != 4 ||
		    protocol != NETLINK_RDMA)
			continue;
		*dumps += dumping;
		*charged += port ? 0 : bytes;
	}
	fclose(sockets);
}

/* That socket goes with the protocol's registration, which does not wait for dumps. */
static void holds_nothing_of_the_kernels_socket(void)
{
	int dumps, charged;

	open_end(&a);
	for (int i = 0; i < 500; i++)
		CHECK(ibv_alloc_pd(a.context));
	nl_open(NETLINK_RDMA);
	nl_begin(NLDEV(RES_PD_GET), NLM_F_DUMP);
	nl_put_u32(RDMA_NLDEV_ATTR_DEV_INDEX, ibv_get_device_index(a.context->device));
	nl_submit();
	survey(&dumps, &charged);
	CHECK_EQ(dumps, 1);
	CHECK_EQ(charged, 0);
	CHECK_EQ(nl_collect(), 0);
}

int main(void)
{
	add_case(holds_its_module, "a generic dump holds the module that registered the family");
	add_case(holds_nothing_of_the_kernels_socket, "an RDMA dump is not tied to the kernel's socket");
	return run_cases();
}
