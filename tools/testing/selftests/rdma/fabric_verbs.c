// SPDX-License-Identifier: GPL-2.0
/* fabric_verbs CASE ENDS...: RC across a subnet whose cables and partitions fabric.sh changes. */
#include <signal.h>

#include "lib/rc.h"

#define LENGTH (32 * KiB)

static volatile sig_atomic_t is_stopped;

static void stop(int signal)
{
	is_stopped = signal;
}

/* Sends messages that all differ until it is told to stop, and each must arrive. */
static void stream(void)
{
	CHECK(signal(SIGUSR1, stop) != SIG_ERR);
	connect_pair();
	for (unsigned int i = 0; !is_stopped; i++) {
		memset(a.buffer, i, LENGTH);
		post_recv(&b, 0, LENGTH);
		submit(&a, IBV_WR_SEND, 0, LENGTH);
		CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, LENGTH);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		CHECK_EQ(memcmp(a.buffer, b.buffer, LENGTH), 0);
		usleep(5000);
	}
}

static void write_in_partition(uint16_t pkey_index, enum ibv_wc_status status)
{
	struct end *ends[] = { &a, &b };

	if (status != IBV_WC_SUCCESS) {
		settings.timeout = 12;
		settings.retry_cnt = 1;
	}
	open_end(&a);
	open_end(&b);
	a.peer = b.self;
	b.peer = a.self;
	FOR_EACH(end, ends) {
		struct ibv_qp_attr attr;
		int mask = transition(*end, IBV_QPS_INIT, &attr);

		attr.pkey_index = pkey_index;
		CHECK_EQ(ibv_modify_qp((*end)->qp, &attr, mask), 0);
		move_to(*end, IBV_QPS_RTR);
		move_to(*end, IBV_QPS_RTS);
	}
	a.buffer[0] = POISON + 1;
	submit(&a, IBV_WR_RDMA_WRITE, 0, 1);
	SEND_DONE(&a, status);
	CHECK_EQ(b.buffer[0] == a.buffer[0], status == IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	CHECK_EQ(argc, 6);
	choose_ends(argc - 1, argv + 1);
	if (!strcmp(argv[1], "stream"))
		stream();
	else if (!strcmp(argv[1], "unreachable"))
		write_in_partition(0, IBV_WC_RETRY_EXC_ERR);
	else if (!strcmp(argv[1], "partition"))
		write_in_partition(1, IBV_WC_SUCCESS);
	else if (!strcmp(argv[1], "limited"))
		write_in_partition(1, IBV_WC_RETRY_EXC_ERR);
	else
		FAIL("there is no case %s", argv[1]);
	return 0;
}
