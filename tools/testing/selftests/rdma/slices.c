// SPDX-License-Identifier: GPL-2.0
/* slices [DEVICE ADDRESS DEVICE ADDRESS]: large segments in slices, and falling back from them. */
#include "lib/fast_path.h"

static void every_length(const void *on_demand)
{
	static const uint32_t lengths[] = { 2049, 4099, 3 * 1452 - 48, 63 * KiB, 63 * KiB + 1, 200001 };
	long long before;

	settings.on_demand = *(const bool *)on_demand;
	connect_for_slices();
	before = counter(&b, "rcvd_slices");
	FOR_EACH(length, lengths)
		transfer_all(*length);
	CHECK_GE(counter(&b, "rcvd_slices") - before, 100);
}

static void fewer_packets(void)
{
	long long packets, slices;

	connect_for_slices();
	packets = counter(&b, "rcvd_pkts");
	slices = counter(&a, "sent_slices");
	transfer(&a, &b, IBV_WR_RDMA_WRITE, LARGE, 0);
	CHECK_EQ(counter(&a, "sent_slices") - slices, 46);
	CHECK_EQ(counter(&b, "rcvd_pkts") - packets, 46);
}

static void one_by_one(void)
{
	long long before;

	connect_for_slices();
	at_both_ends("ethtool -K v$x gro off");
	before = counter(&b, "rcvd_slices");
	transfer_all(200001);
	CHECK_GE(counter(&b, "rcvd_slices") - before, 138);
}

/* Corruption reaches ARP too. */
static const struct change {
	const char *name, *command, *undo;
} changes[] = {
	{ "loss", "tc -n a qdisc add dev va root netem loss 5%", "tc -n a qdisc delete dev va root; ip -n b neigh flush all" },
	{ "corruption", "tc -n a qdisc add dev va root netem corrupt 20%",
	  "tc -n a qdisc delete dev va root; ip -n b neigh flush all" },
	{ "a hop that silently drops long packets", "ip -n b link set vb mtu 1300",
	  "ip -n b link set vb mtu 1500" },
};

static void path_changes(const void *row)
{
	const struct change *change = row;

	settings.timeout = 17;
	connect_for_slices();
	undo_with(change->undo);
	sh("%s", change->command);
	for (int i = 0; i < 4; i++)
		transfer_all(200001);
}

int main(int argc, char **argv)
{
	static const bool choices[] = { false, true };

	choose_ends(argc, argv);
	add_row(every_length, &choices[0], "anywhere: every operation and length");
	add_row(every_length, &choices[1], "the same from on-demand regions");
	add_case(fewer_packets, "anywhere: 64 KiB take 46 packets");
	add_case(one_by_one, "slices that arrive one by one are put together");
	FOR_EACH(change, changes)
		add_row(path_changes, change, "no error, and the right data, after %s", change->name);
	return run_cases();
}
