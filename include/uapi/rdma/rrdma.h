/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The interfaces that rrdma adds to those of the C RDMA stack. Integers are in host byte order.
 */
#ifndef _UAPI_RDMA_RRDMA_H
#define _UAPI_RDMA_RRDMA_H

#include <linux/ioctl.h>
#include <linux/types.h>
#include <rdma/rdma_user_rxe.h>

/* Device settings, congestion control, events and faults, over generic netlink. */

#define RRDMA_GENL_NAME "rrdma"
#define RRDMA_GENL_VERSION 1

enum rrdma_command {
	/* With RRDMA_ATTR_DEV_NAME, one device; as a dump, all. Replies name it and its settings. */
	RRDMA_CMD_DEV_GET = 1,
	/*
	 * Takes RRDMA_ATTR_DEV_NAME and settings, and applies all or none. Needs CAP_NET_ADMIN. A limit
	 * such as "max_qp_wr" is a number, which is among the settings only while it is lowered.
	 */
	RRDMA_CMD_DEV_SET = 2,
	/*
	 * The same for the settings of congestion control, but with no dump. They are the device's,
	 * or with RRDMA_ATTR_PORT a port's, or with RRDMA_ATTR_QPN a QP's. EOPNOTSUPP if it has none.
	 */
	RRDMA_CMD_CC_GET = 3,
	RRDMA_CMD_CC_SET = 4,
	/*
	 * A dump of the recent events that the sender may see, by RRDMA_ATTR_EVENT_ID. Each names its
	 * device, QP and process as far as it has them. The last reply has only RRDMA_ATTR_LOST.
	 */
	RRDMA_CMD_EVENT_GET = 5,
	/*
	 * These need CAP_NET_ADMIN. The first is a dump of the rules, with RRDMA_ATTR_COUNT for how often
	 * each has struck. The second takes RRDMA_ATTR_DEV_NAME, a kind and a what, and may take
	 * RRDMA_ATTR_PID, RRDMA_ATTR_QPN and the numbers of a rule. The third removes a device's rules.
	 */
	RRDMA_CMD_FAULT_GET = 6,
	RRDMA_CMD_FAULT_ADD = 7,
	RRDMA_CMD_FAULT_CLEAR = 8,
};

enum rrdma_attribute {
	RRDMA_ATTR_DEV_INDEX = 1,	/* u32 */
	RRDMA_ATTR_DEV_NAME = 2,	/* string */
	RRDMA_ATTR_SETTING = 3,		/* nested enum rrdma_setting_attribute; one for each setting */
	RRDMA_ATTR_PORT = 4,		/* u32, from 1 */
	RRDMA_ATTR_QPN = 5,		/* u32 */
	RRDMA_ATTR_PID = 6,		/* u32, in the sender's PID namespace */
	RRDMA_ATTR_EVENT_ID = 7,	/* u64; a repeat of an event keeps it */
	RRDMA_ATTR_TIME_NS = 8,		/* u64: CLOCK_REALTIME of the latest repeat */
	RRDMA_ATTR_COUNT = 9,		/* u64: how often it has happened */
	RRDMA_ATTR_CODE = 10,		/* u32: its reason, as in vendor_err */
	RRDMA_ATTR_REASON = 11,		/* string: the name of that */
	RRDMA_ATTR_TEXT = 12,		/* string */
	RRDMA_ATTR_LOST = 13,		/* u64: the sender's events that have made way for others */
	RRDMA_ATTR_FAULT_ID = 14,	/* u32; only in replies */
	RRDMA_ATTR_FAULT_KIND = 15,	/* string: "fail", "complete", "event" or "drop" */
	RRDMA_ATTR_FAULT_WHAT = 16,	/* string: a verb, a status, an event, or what to lose */
	RRDMA_ATTR_FAULT_ERRNO = 17,	/* u32, for "fail"; ENOMEM unless given */
	RRDMA_ATTR_FAULT_AFTER = 18,	/* u32: how many occasions pass first; 0 unless given */
	RRDMA_ATTR_FAULT_EVERY = 19,	/* u32: of the rest it takes every so many; 1 unless given */
	RRDMA_ATTR_FAULT_TIMES = 20,	/* u32: how often it strikes; 1 unless given, 0 for ever */
};

/* A setting has a name and one value, whose attribute is its type. */
enum rrdma_setting_attribute {
	RRDMA_SETTING_NAME = 1,		/* string */
	RRDMA_SETTING_SWITCH = 2,	/* u8: 0 is off, 1 is on */
	RRDMA_SETTING_NUMBER = 3,	/* u32 */
	/* The rest are for congestion control. */
	RRDMA_SETTING_CHOICE = 4,	/* string: one of the options */
	RRDMA_SETTING_UNSET = 5,	/* u8 1, in place of a value: the wider scope applies again */
	/* These are only in replies. */
	RRDMA_SETTING_OPTION = 6,	/* string; one for each that a choice can be */
	RRDMA_SETTING_UNIT = 7,		/* string, for a number */
	RRDMA_SETTING_MIN = 8,		/* u32, for a number */
	RRDMA_SETTING_MAX = 9,		/* u32, for a number */
	RRDMA_SETTING_DEFAULT = 10,	/* u32; for a choice, the index of an option */
	RRDMA_SETTING_SCOPE = 11,	/* u8 enum rrdma_scope: where the value comes from */
};

/* The narrowest scope at which a setting has been made applies. */
enum rrdma_scope {
	RRDMA_SCOPE_DEFAULT = 0,
	RRDMA_SCOPE_DEVICE = 1,
	RRDMA_SCOPE_PORT = 2,
	RRDMA_SCOPE_QP = 3,
};

/*
 * The MAD snoop stream. Open the node, which needs CAP_NET_ADMIN, and attach it once. read() then
 * gives as many whole records as fit, and EINVAL if not one does. It blocks unless O_NONBLOCK is
 * set, and works with poll(). When the device has gone and all is read, it returns 0.
 */

#define RRDMA_SNOOP_PATH "/dev/infiniband/mad_snoop"

enum rrdma_snoop_qp {
	RRDMA_SNOOP_SMI = 1,
	RRDMA_SNOOP_GSI = 2,
};

enum rrdma_snoop_direction {
	RRDMA_SNOOP_SEND = 1,
	RRDMA_SNOOP_RECV = 2,
};

struct rrdma_snoop_attach {
	char device[64];	/* its name, with a NUL; ENODEV if there is none */
	__u8 port;		/* from 1; EINVAL if there is none */
	__u8 qps;		/* a set of enum rrdma_snoop_qp */
	__u8 directions;	/* a set of enum rrdma_snoop_direction */
	__u8 reserved;		/* 0 */
	__u32 records;		/* how many to buffer, up to RRDMA_SNOOP_MAX_RECORDS; 0 is the default */
};

#define RRDMA_SNOOP_DEFAULT_RECORDS 4096
#define RRDMA_SNOOP_MAX_RECORDS 65536

#define RRDMA_SNOOP_ATTACH _IOW(0x1b, 0xe0, struct rrdma_snoop_attach)

enum rrdma_snoop_flag {
	RRDMA_SNOOP_LOCAL = 1,		/* handled within the port, and never on its link */
	RRDMA_SNOOP_RETRANSMISSION = 2,	/* a send that repeats an earlier one */
	RRDMA_SNOOP_RMPP = 4,		/* part of an RMPP transfer: a segment, ACK, STOP or ABORT */
	RRDMA_SNOOP_GLOBAL = 8,		/* the GIDs are valid */
};

struct rrdma_snoop_record {
	__u64 time_ns;		/* CLOCK_REALTIME, when its completion was handled */
	/*
	 * If this is not 0, the record is no MAD: it stands where this many were lost because the
	 * buffer was full. Only time_ns is then valid. A loss at the end of the stream gets its
	 * record as soon as all before it have been read.
	 */
	__u64 lost;
	__u32 status;		/* enum ibv_wc_status */
	__u32 source_qp;
	__u32 destination_qp;
	__u32 qkey;
	__u16 source_lid;
	__u16 destination_lid;
	__u16 pkey;
	__u16 length;		/* the valid bytes of mad; a malformed one may have fewer than 256 */
	__u8 qp;		/* enum rrdma_snoop_qp */
	__u8 direction;		/* enum rrdma_snoop_direction */
	__u8 flags;		/* a set of enum rrdma_snoop_flag */
	__u8 service_level;
	__u32 reserved;
	__u8 source_gid[16];
	__u8 destination_gid[16];
	__u8 mad[256];
};

/*
 * The verbs of a `type rrdma` link: those of rdma_user_rxe.h, with what follows.
 */

#define RRDMA_DRIVER_ID 0x7272		/* far beyond enum rdma_driver_id */
#define RRDMA_DRIVER_ABI_VERSION 3	/* one that the rxe provider declines */

/*
 * A completion. It only ever grows at its end, by multiples of 8 bytes, so its size is its version.
 * A CQ without timestamps gets the first 48 bytes, which are struct ib_uverbs_wc.
 */
struct rrdma_cqe {
	__aligned_u64 wr_id;
	__u32 status;
	__u32 opcode;
	__u32 vendor_err;
	__u32 byte_len;
	__u32 imm_data;		/* in network byte order; or the key that was invalidated */
	__u32 qp_num;
	__u32 src_qp;
	__u32 wc_flags;
	__u16 pkey_index;
	__u16 slid;
	__u8 sl;
	__u8 dlid_path_bits;
	__u8 port_num;
	__u8 reserved;
	__aligned_u64 timestamp;	/* in ticks of the device's clock */
	__aligned_u64 wallclock_ns;	/* CLOCK_REALTIME at the same moment */
};

/* The driver's part of creating a CQ with IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION. */
struct rrdma_create_cq {
	__u32 record_size;	/* how much of struct rrdma_cqe the caller wants: 56 or more */
	__u32 reserved;		/* 0 */
};

struct rrdma_create_cq_resp {
	struct mminfo mi;
	__u32 record_size;	/* how much it will get: less, if the kernel knows less */
	__u32 reserved;
};

/*
 * A CQ can be armed without a system call, in the padding of its ring's struct rxe_queue_buf. These
 * are the offsets of two 32-bit words. The kernel sets the first to 1 when it starts to read the
 * second, which is once a command has armed that ring. User space then adds a bit to the second
 * with an atomic OR that is a full barrier, and the kernel takes the bits off.
 */
#define RRDMA_CQ_TAKES_ARMING 8
#define RRDMA_CQ_ARMING 192

enum rrdma_cq_arming {
	RRDMA_CQ_ARM_SOLICITED = 1,
	RRDMA_CQ_ARM_ALL = 2,
};

/*
 * On an XRC initiator, `reserved` of struct rxe_send_wr is the number of the peer's SRQ. An XRC target
 * has no rings, and neither end has one for receives.
 */

/* Methods for RDMA_VERBS_IOCTL, numbered in the drivers' namespace. */

enum rrdma_device_method {
	RRDMA_METHOD_QUERY_CLOCK = 0x1000,
};

enum rrdma_query_clock_attribute {
	RRDMA_ATTR_QUERY_CLOCK_TICKS = 0x1000,	/* out: u64 */
};

enum rrdma_counters_method {
	/* Adds a sampling point to a counter set. */
	RRDMA_METHOD_COUNTERS_ATTACH = 0x1000,
};

enum rrdma_attach_attribute {
	RRDMA_ATTR_ATTACH_COUNTERS = 0x1000,	/* a handle */
	RRDMA_ATTR_ATTACH_FLOW = 0x1001,	/* a handle; absent for the flows to come */
	RRDMA_ATTR_ATTACH_QUANTITY = 0x1002,	/* u32: enum rrdma_quantity */
	RRDMA_ATTR_ATTACH_INDEX = 0x1003,	/* u32: below RRDMA_COUNTERS_INDICES */
};

enum rrdma_quantity {
	RRDMA_COUNT_PACKETS = 0,
	RRDMA_COUNT_BYTES = 1,
};

#define RRDMA_COUNTERS_INDICES 4096
#define RRDMA_COUNTERS_MAX_POINTS 1024

#endif /* _UAPI_RDMA_RRDMA_H */
