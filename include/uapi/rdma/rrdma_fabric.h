/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The simulated InfiniBand subnet, over generic netlink. Integers are in host byte order. Every
 * command needs CAP_NET_ADMIN, apart from RRDMA_FABRIC_CMD_GET.
 */
#ifndef _UAPI_RDMA_RRDMA_FABRIC_H
#define _UAPI_RDMA_RRDMA_FABRIC_H

#define RRDMA_FABRIC_GENL_NAME "rrdma_fabric"
#define RRDMA_FABRIC_GENL_VERSION 1

enum rrdma_fabric_command {
	/*
	 * One message has the whole subnet: each RRDMA_FABRIC_ATTR_NODE and each RRDMA_FABRIC_ATTR_CABLE.
	 * It can need SO_SNDBUFFORCE. EEXIST if there is a subnet. After any error nothing has changed.
	 */
	RRDMA_FABRIC_CMD_LOAD = 1,
	/* Removes the subnet and its devices. This and the last two give ENOENT if there is none. */
	RRDMA_FABRIC_CMD_UNLOAD = 2,
	/* A dump, with one RRDMA_FABRIC_ATTR_NODE in each reply, in their order. */
	RRDMA_FABRIC_CMD_GET = 3,
	/* Plugs a port's cable in, or pulls it. Takes INDEX, PORT and PLUGGED. */
	RRDMA_FABRIC_CMD_LINK_SET = 4,
	/* Takes INDEX, PORT, COUNTER and VALUE. */
	RRDMA_FABRIC_CMD_COUNTER_SET = 5,
};

/* One set of numbers serves all levels of nesting. */
enum rrdma_fabric_attribute {
	RRDMA_FABRIC_ATTR_NODE = 1,		/* nested: those from KIND to END */
	RRDMA_FABRIC_ATTR_CABLE = 2,		/* nested: INDEX, PORT, PEER, PEER_PORT, WIDTH and SPEED */
	RRDMA_FABRIC_ATTR_KIND = 3,		/* u8: 1 an adapter, 2 a switch, 3 a router */
	RRDMA_FABRIC_ATTR_PORTS = 4,		/* u8: how many, without a switch's port 0 */
	RRDMA_FABRIC_ATTR_GUID = 5,		/* u64 */
	RRDMA_FABRIC_ATTR_SYSTEM_GUID = 6,	/* u64 */
	RRDMA_FABRIC_ATTR_VENDOR_ID = 7,	/* u32 */
	RRDMA_FABRIC_ATTR_DEVICE_ID = 8,	/* u16 */
	RRDMA_FABRIC_ATTR_ENHANCED = 9,		/* u8: 1 if a switch's port 0 is; optional */
	RRDMA_FABRIC_ATTR_ID = 10,		/* string of up to 64 bytes: its name in the file */
	RRDMA_FABRIC_ATTR_DESCRIPTION = 11,	/* string of up to 64 bytes */
	RRDMA_FABRIC_ATTR_DEVICE = 12,		/* string: only for an adapter that is attached */
	/*
	 * Nested, for one port. A request has one for each port of an adapter or router, with PORT and
	 * GUID. A reply has one for each port that has a GUID or a cable: PORT and STATE; GUID and LID;
	 * PEER, PEER_PORT, WIDTH, SPEED and PLUGGED.
	 */
	RRDMA_FABRIC_ATTR_END = 13,
	RRDMA_FABRIC_ATTR_INDEX = 14,		/* u32: a node's place in the order of loading, from 0 */
	RRDMA_FABRIC_ATTR_PORT = 15,		/* u8 */
	RRDMA_FABRIC_ATTR_PEER = 16,		/* u32: the index of the node at the other end */
	RRDMA_FABRIC_ATTR_PEER_PORT = 17,	/* u8 */
	RRDMA_FABRIC_ATTR_WIDTH = 18,		/* u8: 1, 2, 4, 8 or 12 lanes */
	RRDMA_FABRIC_ATTR_SPEED = 19,		/* u8: from 1, SDR DDR QDR FDR10 FDR EDR HDR NDR XDR */
	RRDMA_FABRIC_ATTR_PLUGGED = 20,		/* u8: 0 or 1 */
	RRDMA_FABRIC_ATTR_STATE = 21,		/* u8: from 1, Down, Init, Armed, Active */
	RRDMA_FABRIC_ATTR_LID = 22,		/* u16; 0 until a subnet manager gives one */
	RRDMA_FABRIC_ATTR_COUNTER = 23,		/* string: as perfquery names it */
	RRDMA_FABRIC_ATTR_VALUE = 24,		/* u64 */
};

#endif /* _UAPI_RDMA_RRDMA_FABRIC_H */
