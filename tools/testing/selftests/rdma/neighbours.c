// SPDX-License-Identifier: GPL-2.0
/* neighbours [DEVICE ADDRESS DEVICE ADDRESS]: a path is resolved before it is used. */
#include <pthread.h>

#include "lib/packet.h"
#include "lib/qp_types.h"

static const char *absent(void)
{
	return strchr(a.address, ':') ? "2001:db8::9" : "192.0.2.9";
}

static void *make_handle(void *unused)
{
	CHECK_REFUSED(handle_to(&a, absent()), ETIMEDOUT);
	return unused;
}

static void nobody_there(void)
{
	struct ibv_qp_attr attr;
	pthread_t thread;

	open_end(&a);
	CHECK_EQ(pthread_create(&thread, NULL, make_handle, NULL), 0);
	a.peer = (struct identity){ .gid = gid_of(absent()), .qpn = 2 };
	move_to(&a, IBV_QPS_INIT);
	CHECK_EQ(ibv_modify_qp(a.qp, &attr, transition(&a, IBV_QPS_RTR, &attr)), ETIMEDOUT);
	CHECK_EQ(state_of(&a), IBV_QPS_INIT);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* The neighbour answers late enough for the first timeouts to pass, and its QP never does. */
static void silent_peer(void)
{
	struct packet packet;
	int capture, copies = 0;

	enter_netns("a");
	settings.timeout = 12;
	settings.retry_cnt = 3;
	open_end(&a);
	open_end(&b);
	sh("tc -n b qdisc replace dev vb root netem delay 200ms && ip -n a neighbour flush all");
	capture = capture_start("va");
	connect_end(&a, &b.self);
	submit(&a, IBV_WR_SEND, 0, 100);
	SEND_DONE(&a, IBV_WC_RETRY_EXC_ERR);
	while (capture_next(capture, &packet))
		copies++;
	sh("tc -n b qdisc delete dev vb root");
	CHECK_EQ(copies, 1 + settings.retry_cnt);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(nobody_there, "RTR and an address handle time out for an address that nobody has");
	add_case(silent_peer, "a silent peer sees retry_cnt retransmissions");
	return run_cases();
}
