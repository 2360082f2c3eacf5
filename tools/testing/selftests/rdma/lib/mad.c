// SPDX-License-Identifier: GPL-2.0
#include "mad.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <infiniband/umad_sm.h>
#include <poll.h>
#include <sys/ioctl.h>

#define OUI 0x123456

int try_agent(struct agent *agent, const char *device, uint8_t class, enum role role)
{
	struct umad_reg_attr attr = {
		.mgmt_class = class,
		.mgmt_class_version = 1,
		.flags = role & OWN_RMPP ? UMAD_USER_RMPP : 0,
		.method_mask[0] = role & SERVER ? 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SEND : 0,
		.oui = OUI,
		.rmpp_version = class == RMPP_CLASS,
	};

	agent->class = class;
	agent->port = umad_open_port(device, 1);
	CHECK_GE(agent->port, 0);
	agent->fd = umad_get_fd(agent->port);
	return umad_register2(agent->port, &attr, &agent->id);
}

struct agent open_agent(const char *device, uint8_t class, enum role role)
{
	struct agent agent;

	CHECK_EQ(try_agent(&agent, device, class, role), 0);
	return agent;
}

struct message new_message(int length)
{
	struct ib_user_mad *umad = calloc(1, sizeof(*umad) + length + MAD_SIZE);

	CHECK(umad);
	return (struct message){ umad, umad_get_mad(umad), length };
}

struct message make_message(const struct agent *agent, uint8_t method, uint32_t tid, int length)
{
	struct message message = new_message(length);
	struct umad_vendor_packet *mad = message.mad;
	uint64_t state = tid + 1;

	mad->mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = agent->class,
		.class_version = 1,
		.method = method,
		.tid = htobe64(tid),
		.attr_id = htobe16(0x1234),
	};
	mad->oui[0] = OUI >> 16 & 0xff;
	mad->oui[1] = OUI >> 8 & 0xff;
	mad->oui[2] = OUI & 0xff;
	if (length > MAD_SIZE)
		mad->rmpp_hdr = (struct umad_rmpp_hdr){
			.rmpp_version = 1,
			.rmpp_type = RMPP_TYPE_DATA,
			.rmpp_rtime_flags = RMPP_ACTIVE,
		};
	random_fill(&state, (uint8_t *)mad + RMPP_DATA, length - RMPP_DATA);
	return message;
}

struct message make_smp(int hops, uint32_t tid)
{
	struct message message = new_message(MAD_SIZE);

	*(struct umad_smp *)message.mad = (struct umad_smp){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.hop_cnt = hops,
		.tid = htobe64(tid),
		.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
		.dr_slid = PERMISSIVE_LID,
		.dr_dlid = PERMISSIVE_LID,
		.initial_path[1] = 1,
	};
	umad_set_addr(message.umad, PERMISSIVE_LID, 0, 0, 0);
	return message;
}

void address_to_lid(struct message *message, const char *device)
{
	static char known[UMAD_CA_NAME_LEN];
	static umad_port_t port;

	if (strcmp(known, device)) {
		CHECK_EQ(umad_get_port(device, 1, &port), 0);
		snprintf(known, sizeof(known), "%s", device);
	}
	umad_set_addr(message->umad, port.base_lid, 1, 0, GSI_QKEY);
}

void address_to_ip(struct message *message, const char *address, int gid_index)
{
	ib_mad_addr_t *to = umad_get_mad_addr(message->umad);
	char mapped[64];

	snprintf(mapped, sizeof(mapped), "%s%s", strchr(address, ':') ? "" : "::ffff:", address);
	umad_set_addr(message->umad, 0, 1, 0, GSI_QKEY);
	CHECK_EQ(inet_pton(AF_INET6, mapped, to->gid), 1);
	to->grh_present = 1;
	to->gid_index = gid_index;
	to->hop_limit = 64;
}

void turn_around(struct message *message)
{
	message->mad->mad_hdr.method |= UMAD_METHOD_RESP_MASK;
}

void send_message(const struct agent *agent, struct message *message, int timeout_ms, int retries)
{
	CHECK_EQ(umad_send(agent->port, agent->id, message->umad, message->length, timeout_ms,
			   retries), 0);
}

void ask(const struct agent *agent, struct message *message)
{
	send_message(agent, message, wait_seconds() * 1000, 0);
}

struct message receive_message(const struct agent *agent)
{
	struct message message = new_message(MAD_SIZE);
	int result = umad_recv(agent->port, message.umad, &message.length, wait_seconds() * 1000);

	if (result == -ENOSPC) {
		free(message.umad);
		message = new_message(message.length);
		result = umad_recv(agent->port, message.umad, &message.length, 0);
	}
	CHECK_EQ(result, agent->id);
	return message;
}

static bool becomes_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

bool has_message(const struct agent *agent)
{
	return becomes_readable(agent->fd, 0);
}

long long device_counter(const char *device, const char *name)
{
	long long value = read_number("", "/sys/class/infiniband/%s/ports/1/hw_counters/%s", device,
				      name);

	if (value < 0)
		FAIL("%s has no counter %s", device, name);
	return value;
}

void expect_counter(const char *device, const char *name, long long value)
{
	doing("reading %s of %s", name, device);
	WAIT_FOR(device_counter(device, name) >= value);
	CHECK_EQ(device_counter(device, name), value);
}

int try_snoop(const struct rrdma_snoop_attach *attach)
{
	int fd = open(RRDMA_SNOOP_PATH, O_RDONLY | O_NONBLOCK);

	return fd < 0 || ioctl(fd, RRDMA_SNOOP_ATTACH, attach) ? -1 : fd;
}

int snoop(const char *device, uint32_t records)
{
	struct rrdma_snoop_attach attach = {
		.port = 1,
		.qps = RRDMA_SNOOP_SMI | RRDMA_SNOOP_GSI,
		.directions = RRDMA_SNOOP_SEND | RRDMA_SNOOP_RECV,
		.records = records,
	};
	int fd;

	snprintf(attach.device, sizeof(attach.device), "%s", device);
	fd = try_snoop(&attach);
	CHECK_GE(fd, 0);
	return fd;
}

struct rrdma_snoop_record next_record(int fd)
{
	struct rrdma_snoop_record record;

	CHECK(becomes_readable(fd, wait_seconds() * 1000));
	CHECK_EQ(read(fd, &record, sizeof(record)), sizeof(record));
	return record;
}

bool has_record(int fd)
{
	return becomes_readable(fd, 0);
}
