// SPDX-License-Identifier: GPL-2.0
/* The port of ra follows its netdev: addresses, carrier and MTU. Each case puts them back. */
#include <net/if.h>

#include "lib/transfer.h"

static int index_of(const char *address)
{
	return find_gid(a.context, address);
}

static void drain_events(void)
{
	struct ibv_async_event event;

	while (is_readable(a.context->async_fd)) {
		CHECK_EQ(ibv_get_async_event(a.context, &event), 0);
		ibv_ack_async_event(&event);
	}
}

static void gid_entries(void)
{
	struct ibv_gid_entry entry;
	int length, found = 0;
	union ibv_gid gid;

	enter_netns("a");
	open_end(&a);
	WAIT_FOR(index_of("2001:db8::1") > 0 && index_of("fe80::ff:fe00:1") == 0);
	length = query_port(a.context).gid_tbl_len;
	for (int index = 0; index < length; index++) {
		int error = ibv_query_gid_ex(a.context, 1, index, &entry, 0);

		if (error == ENODATA)
			continue;
		CHECK_EQ(error, 0);
		CHECK_EQ(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
		CHECK_EQ(entry.ndev_ifindex, if_nametoindex("va"));
		CHECK(!ibv_query_gid(a.context, 1, index, &gid));
		CHECK(!memcmp(&gid, &entry.gid, sizeof(gid)));
		found++;
	}
	CHECK_EQ(found, 3);
	CHECK_EQ(ibv_query_gid_ex(a.context, 1, length, &entry, 0), EINVAL);
	CHECK_EQ(ibv_query_gid_ex(a.context, 2, 0, &entry, 0), EINVAL);
	CHECK_EQ(ibv_query_gid_table(a.context, &entry, 1, 0), -EINVAL);
}

static void pkeys(void)
{
	__be16 pkey;

	open_end(&a);
	CHECK(!ibv_query_pkey(a.context, 1, 0, &pkey) && pkey == 0xffff);
	CHECK_EQ(ibv_get_pkey_index(a.context, 1, 0xffff), 0);
}

static void addresses(void)
{
	int first, second;

	connect_pair();
	drain_events();
	sh("ip -n a address add 192.0.2.11/24 dev va");
	CHECK_EQ(expect_event(&a, IBV_EVENT_GID_CHANGE).element.port_num, 1);
	WAIT_FOR((first = index_of("192.0.2.11")) > 0);
	sh("ip -n a address add 2001:db8::11/64 dev va nodad");
	WAIT_FOR((second = index_of("2001:db8::11")) > 0);
	CHECK_EQ(second, first + 1);

	/* The others keep their places, and the free one is used next. */
	sh("ip -n a address delete 192.0.2.11/24 dev va");
	WAIT_FOR(index_of("192.0.2.11") < 0);
	CHECK_EQ(index_of("2001:db8::11"), second);
	CHECK_EQ(index_of(a.address), a.gid_index);
	sh("ip -n a address add 192.0.2.12/24 dev va");
	WAIT_FOR(index_of("192.0.2.12") == first);
	transfer_all(100);

	/* The source is the GID's address, not the one that routing prefers. */
	a.address = "192.0.2.12";
	connect_pair();
	transfer_all(100);

	sh("ip -n a address delete 192.0.2.12/24 dev va && "
	   "ip -n a address delete 2001:db8::11/64 dev va");
	WAIT_FOR(index_of("192.0.2.12") < 0 && index_of("2001:db8::11") < 0);
}

static void full_table(void)
{
	const char *batch = "for n in $(seq 255); do echo address %s 198.51.100.$n/32 dev va; done";
	struct ibv_gid_entry entries[256];
	char command[128];

	connect_pair();
	snprintf(command, sizeof(command), batch, "add");
	sh("%s | ip -n a -batch -", command);
	WAIT_FOR(ibv_query_gid_table(a.context, entries, ARRAY_SIZE(entries), 0) == 255);
	transfer_all(100);
	snprintf(command, sizeof(command), batch, "delete");
	sh("%s | ip -n a -batch -", command);
	WAIT_FOR(ibv_query_gid_table(a.context, entries, ARRAY_SIZE(entries), 0) == 3);
}

static void carrier(void)
{
	long long downed = counter(&a, "link_downed");

	connect_pair();
	drain_events();
	sh("ip -n b link set vb down");
	CHECK_EQ(expect_event(&a, IBV_EVENT_PORT_ERR).element.port_num, 1);
	CHECK_EQ(query_port(a.context).state, IBV_PORT_DOWN);

	sh("ip -n b link set vb up");
	CHECK_EQ(expect_event(&a, IBV_EVENT_PORT_ACTIVE).element.port_num, 1);
	CHECK_EQ(query_port(a.context).state, IBV_PORT_ACTIVE);
	CHECK_EQ(counter(&a, "link_downed"), downed + 1);
	transfer_all(100);
}

static void down_and_up(void)
{
	connect_pair();
	transfer_all(100);
	sh("ip -n a link set va down");
	WAIT_FOR(query_port(a.context).state == IBV_PORT_DOWN);
	sh("ip -n a link set va up");
	connect_pair();
	transfer_all(100);
}

static const struct mtu {
	int netdev;
	enum ibv_mtu active;
} mtus[] = {
	{ 4179, IBV_MTU_2048 },
	{ 4180, IBV_MTU_4096 },
	{ 9000, IBV_MTU_4096 },
	{ 1500, IBV_MTU_1024 },
};

static void mtu(const void *row)
{
	const struct mtu *mtu = row;

	sh("ip -n a link set va mtu %d && ip -n b link set vb mtu %d", mtu->netdev, mtu->netdev);
	a.context = open_device(a.device);
	b.context = open_device(b.device);
	WAIT_FOR(query_port(a.context).active_mtu == mtu->active &&
		 query_port(b.context).active_mtu == mtu->active);

	for (int family = 0; family < 2; family++) {
		a.address = family ? "2001:db8::1" : "192.0.2.1";
		b.address = family ? "2001:db8::2" : "192.0.2.2";
		connect_pair();
		for (int step = -1; step <= 1; step++)
			transfer_all((128 << mtu->active) + step);
	}
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(gid_entries, "the GID table holds the netdev's addresses");
	add_case(pkeys, "the P_Key table holds the default key");
	add_case(addresses, "the GID table follows the addresses");
	add_case(full_table, "more addresses than the GID table holds");
	FOR_EACH(row, mtus)
		add_row(mtu, row, "a link MTU of %d gives an active MTU of %d", row->netdev,
			128 << row->active);
	/* These come last, since a netdev that goes down loses its IPv6 addresses. */
	add_case(carrier, "the port state follows the carrier, with events");
	add_case(down_and_up, "the port works after its netdev was down");
	return run_cases();
}
