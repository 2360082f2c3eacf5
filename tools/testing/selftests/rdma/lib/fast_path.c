// SPDX-License-Identifier: GPL-2.0
#include "fast_path.h"

void at_both_ends(const char *command)
{
	sh("for x in a b; do export x; nsenter --net=/run/netns/$x sh -c '%s' >/dev/null || exit; done",
	   command);
}

void add_qdisc(const char *qdisc, bool both)
{
	sh("tc -n a qdisc add dev va root %s", qdisc);
	undo_with("tc -n a qdisc delete dev va root 2>/dev/null; true");
	if (both) {
		sh("tc -n b qdisc add dev vb root %s", qdisc);
		undo_with("tc -n b qdisc delete dev vb root");
	}
}

static void connect_until(const char *sent)
{
	double deadline = now() + wait_seconds();
	long long from_a, from_b;

	settings.buffer_size = 256 * KiB;
	connect_pair();
	/* A stall of the guest looks like a loss, after which there are none for a while. */
	do {
		CHECK(now() < deadline);
		from_a = counter(&a, sent);
		from_b = counter(&b, sent);
		transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
		transfer(&a, &b, IBV_WR_RDMA_READ, LARGE, 0);
	} while (counter(&a, sent) < from_a + 2 || counter(&b, sent) < from_b + 2);
}

void connect_for_segments(void)
{
	connect_until("sent_segments");
}

void merge_batches(void)
{
	undo_with("for x in a b; do ip netns exec $x ethtool -K v$x tso on tx-udp-segmentation on gro off; done >/dev/null");
	at_both_ends("ethtool -K v$x tso off tx-udp-segmentation off gro on");
}

void connect_for_slices(void)
{
	merge_batches();
	connect_until("sent_slices");
}

long long optional_counter(const struct end *end, const char *name)
{
	sh("rdma statistic show link %s/1 | grep -o '%s [0-9]*' >/tmp/counter", end->device, name);
	return read_number(name, "/tmp/counter");
}
