// SPDX-License-Identifier: GPL-2.0
#include "rc.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

struct settings settings = {
	.buffer_size = 128 * KiB,
	.cq_depth = 255,
	.cap = {
		.max_send_wr = 63,
		.max_recv_wr = 63,
		.max_send_sge = 4,
		.max_recv_sge = 4,
		.max_inline_data = 64,
	},
	.qp_access = REMOTE_ACCESS,
	/* Nearly every case then crosses the point where PSNs wrap. */
	.psn = PSN_MASK - 2,
	/* 4 seconds: a stalled guest must not look like a lossy network. */
	.timeout = 20,
	.retry_cnt = 7,
	.rnr_retry = RNR_RETRY_FOREVER,
	/* 20 ms */
	.min_rnr_timer = 22,
	.rd_atomic = 16,
};

struct end a = { .device = "ra", .address = "192.0.2.1" };
struct end b = { .device = "rb", .address = "192.0.2.2" };

void choose_ends(int argc, char **argv)
{
	if (argc == 5) {
		a = (struct end){ .device = argv[1], .address = argv[2] };
		b = (struct end){ .device = argv[3], .address = argv[4] };
	} else if (argc != 1) {
		FAIL("usage: %s [DEVICE ADDRESS DEVICE ADDRESS]", argv[0]);
	}
	/* This loads the providers, which is slow, once for all cases. */
	ibv_free_device_list(ibv_get_device_list(NULL));
}

struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	CHECK(list);
	for (struct ibv_device **device = list; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	if (!context)
		FAIL("cannot open %s: %m", name);
	ibv_free_device_list(list);
	return context;
}

union ibv_gid gid_of(const char *address)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	if (strchr(address, ':'))
		CHECK(inet_pton(AF_INET6, address, gid.raw));
	else
		CHECK(inet_pton(AF_INET, address, gid.raw + 12));
	return gid;
}

int find_gid(struct ibv_context *context, const char *address)
{
	union ibv_gid gid = gid_of(address);
	struct ibv_gid_entry entries[256];
	ssize_t count = ibv_query_gid_table(context, entries, ARRAY_SIZE(entries), 0);

	CHECK_GE(count, 0);
	/* From the top: index 0 may be only a passing copy of another entry. */
	while (count--)
		if (!memcmp(&entries[count].gid, &gid, sizeof(gid)))
			return entries[count].gid_index;
	return -1;
}

struct ibv_port_attr query_port(struct ibv_context *context)
{
	struct ibv_port_attr port;

	CHECK_EQ(ibv_query_port(context, 1, &port), 0);
	return port;
}

long long counter(const struct end *end, const char *name)
{
	long long value;
	char path[128];

	/* A stack that caches its counters says here for how many milliseconds. */
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/hw_counters", end->device);
	if (read_number("", "%s/lifespan", path) > 0) {
		char lifespan[sizeof(path) + 16];

		snprintf(lifespan, sizeof(lifespan), "%s/lifespan", path);
		write_file(lifespan, "0");
	}
	value = read_number("", "%s/%s", path, name);
	if (value < 0)
		FAIL("%s has no counter %s", end->device, name);
	return value;
}

static void *map_as(int sharing, size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	return start;
}

void *map_memory(size_t size)
{
	return map_as(MAP_PRIVATE, size);
}

int touch_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uintptr_t at, end;
	char line[512];
	int rings = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "/dev/infiniband/uverbs"))
			continue;
		CHECK_EQ(sscanf(line, "%lx-%lx", &at, &end), 2);
		for (; at < end; at += 4 * KiB)
			__atomic_fetch_add((volatile int *)at, 0, __ATOMIC_RELAXED);
		rings++;
	}
	fclose(maps);
	return rings;
}

struct ibv_mr *register_memory(struct ibv_pd *pd, void *start, size_t size, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, start, size, access);

	CHECK(mr);
	return mr;
}

struct ibv_qp *create_qp(struct end *end)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = settings.cap,
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = settings.signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = end->pd,
	};
	struct ibv_qp *qp;

	if (settings.wr_api) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
			IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
			IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	}
	qp = ibv_create_qp_ex(end->context, &init);
	CHECK(qp);
	return qp;
}

void open_end(struct end *end)
{
	*end = (struct end){ .device = end->device, .address = end->address };
	end->context = open_device(end->device);
	WAIT_FOR(query_port(end->context).state == IBV_PORT_ACTIVE);
	WAIT_FOR((end->gid_index = find_gid(end->context, end->address)) >= 0);

	CHECK(end->pd = ibv_alloc_pd(end->context));
	CHECK(end->channel = ibv_create_comp_channel(end->context));
	CHECK(end->send_cq = ibv_create_cq(end->context, settings.cq_depth, end, end->channel, 0));
	CHECK(end->recv_cq = ibv_create_cq(end->context, settings.cq_depth, end, end->channel, 0));
	end->qp = create_qp(end);
	end->buffer = map_as(settings.on_demand ? MAP_SHARED : MAP_PRIVATE, settings.buffer_size);
	memset(end->buffer, POISON, settings.buffer_size);
	end->mr = register_memory(end->pd, end->buffer, settings.buffer_size,
				  FULL_ACCESS | (settings.on_demand ? IBV_ACCESS_ON_DEMAND : 0));
	end->self = (struct identity){
		.gid = gid_of(end->address),
		.buffer = (uintptr_t)end->buffer,
		.rkey = end->mr->rkey,
		.qpn = end->qp->qp_num,
		.lid = query_port(end->context).lid,
		/* The two directions differ, so that a mix-up shows. */
		.psn = (settings.psn - (end == &b ? 100 : 0)) & PSN_MASK,
	};
}

void close_end(struct end *end)
{
	CHECK_EQ(ibv_destroy_qp(end->qp), 0);
	CHECK_EQ(ibv_dereg_mr(end->mr), 0);
	CHECK_EQ(ibv_destroy_cq(end->send_cq), 0);
	CHECK_EQ(ibv_destroy_cq(end->recv_cq), 0);
	CHECK_EQ(ibv_destroy_comp_channel(end->channel), 0);
	CHECK_EQ(ibv_dealloc_pd(end->pd), 0);
	CHECK_EQ(ibv_close_device(end->context), 0);
	munmap(end->buffer, settings.buffer_size);
}

int transition(struct end *end, enum ibv_qp_state state, struct ibv_qp_attr *attr)
{
	*attr = (struct ibv_qp_attr){ .qp_state = state };
	switch (state) {
	case IBV_QPS_INIT:
		attr->port_num = 1;
		attr->qp_access_flags = settings.qp_access;
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	case IBV_QPS_RTR:
		attr->ah_attr.dlid = end->peer.lid;
		attr->ah_attr.is_global = 1;
		attr->ah_attr.port_num = 1;
		attr->ah_attr.grh.dgid = end->peer.gid;
		attr->ah_attr.grh.sgid_index = end->gid_index;
		attr->ah_attr.grh.hop_limit = 64;
		attr->path_mtu = settings.mtu ?: query_port(end->context).active_mtu;
		attr->dest_qp_num = end->peer.qpn;
		attr->rq_psn = end->peer.psn;
		attr->max_dest_rd_atomic = settings.rd_atomic;
		attr->min_rnr_timer = settings.min_rnr_timer;
		return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
		       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	case IBV_QPS_RTS:
		attr->sq_psn = end->self.psn;
		attr->timeout = settings.timeout;
		attr->retry_cnt = settings.retry_cnt;
		attr->rnr_retry = settings.rnr_retry;
		attr->max_rd_atomic = settings.rd_atomic;
		return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	default:
		return IBV_QP_STATE;
	}
}

void move_to(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask = transition(end, state, &attr);
	int error = ibv_modify_qp(end->qp, &attr, mask);

	if (error)
		FAIL("%s: cannot move the QP to state %d: %s", end->device, state, strerror(error));
}

enum ibv_qp_state state_of(struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_EQ(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

void connect_end(struct end *end, const struct identity *peer)
{
	end->peer = *peer;
	move_to(end, IBV_QPS_INIT);
	move_to(end, IBV_QPS_RTR);
	move_to(end, IBV_QPS_RTS);
}

bool try_reconnect(struct end *end)
{
	static const enum ibv_qp_state states[] = {
		IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS,
	};
	struct ibv_qp_attr attr;

	FOR_EACH(state, states)
		if (ibv_modify_qp(end->qp, &attr, transition(end, *state, &attr)))
			return false;
	return true;
}

void connect_pair(void)
{
	open_end(&a);
	open_end(&b);
	connect_end(&a, &b.self);
	connect_end(&b, &a.self);
}

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

struct ibv_sge sge_at(struct end *end, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + offset, length, end->mr->lkey };
}

void prepare(struct request *request, struct end *end, enum ibv_wr_opcode opcode, size_t offset,
	     uint32_t length)
{
	request->sge = sge_at(end, offset, length);
	request->wr = (struct ibv_send_wr){
		.sg_list = &request->sge,
		.num_sge = length > 0,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		request->wr.wr.atomic.compare_add = 1;
	set_target(request, end->peer.buffer + offset, end->peer.rkey);
}

void set_target(struct request *request, uint64_t address, uint32_t rkey)
{
	if (is_atomic(request->wr.opcode)) {
		request->wr.wr.atomic.remote_addr = address;
		request->wr.wr.atomic.rkey = rkey;
	} else {
		request->wr.wr.rdma.remote_addr = address;
		request->wr.wr.rdma.rkey = rkey;
	}
}

void post(struct end *end, struct request *request)
{
	struct ibv_send_wr *bad;

	for (struct ibv_send_wr *wr = &request->wr; wr; wr = wr->next)
		wr->wr_id = ++end->sends_posted;
	CHECK_EQ(ibv_post_send(end->qp, &request->wr, &bad), 0);
}

void submit(struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length)
{
	struct request request;

	prepare(&request, end, opcode, offset, length);
	post(end, &request);
}

void post_recv_list(struct end *end, struct ibv_sge *list, int count)
{
	struct ibv_recv_wr wr = { .wr_id = ++end->recvs_posted, .sg_list = list, .num_sge = count };
	struct ibv_recv_wr *bad;

	CHECK_EQ(ibv_post_recv(end->qp, &wr, &bad), 0);
}

void post_recv(struct end *end, size_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_at(end, offset, length);

	post_recv_list(end, &sge, length > 0);
}

void access_at(enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey, uint32_t length,
	       enum ibv_wc_status status)
{
	struct request request;

	prepare(&request, &a, opcode, 0, length);
	set_target(&request, address, rkey);
	post(&a, &request);
	SEND_DONE(&a, status);
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	WAIT_FOR(ibv_poll_cq(cq, 1, &wc) == 1);
	return wc;
}

bool is_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	return ibv_poll_cq(cq, 1, &wc) == 0;
}

struct ibv_wc expect_completion(struct end *end, struct ibv_cq *cq, uint64_t id,
				enum ibv_wc_status status, const char *file, int line)
{
	/* A request may be megabytes long. */
	double deadline = now() + 2 * wait_seconds();
	struct ibv_wc wc;

	for (bool late = false; ibv_poll_cq(cq, 1, &wc) != 1; usleep(500)) {
		if (late)
			fail_at(file, line, "request %lu did not complete", id);
		late = now() > deadline;
	}
	if (wc.wr_id != id || wc.status != status)
		fail_at(file, line, "request %lu gave \"%s\", expected request %lu to give \"%s\"",
			wc.wr_id, ibv_wc_status_str(wc.status), id, ibv_wc_status_str(status));
	if (wc.qp_num != end->qp->qp_num)
		fail_at(file, line, "completion for QP %u, expected %u", wc.qp_num, end->qp->qp_num);
	return wc;
}

bool is_readable(int fd)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return poll(&wanted, 1, 0) == 1 && (wanted.revents & POLLIN);
}

void set_nonblocking(int fd)
{
	CHECK_EQ(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK), 0);
}

struct ibv_async_event expect_event(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	/* Addresses come and go at times that no test controls, and links take a while to rise. */
	do {
		WAIT_FOR(is_readable(end->context->async_fd));
		CHECK_EQ(ibv_get_async_event(end->context, &event), 0);
		ibv_ack_async_event(&event);
	} while (event.event_type != type && (event.event_type == IBV_EVENT_GID_CHANGE ||
					      event.event_type == IBV_EVENT_PORT_ACTIVE));
	if (event.event_type != type)
		FAIL("got the event \"%s\", expected \"%s\"", ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
	return event;
}

void fill(void *buffer, size_t length, uint64_t seed)
{
	random_fill(&seed, buffer, length);
}

bool is_poison(const void *buffer, size_t length)
{
	return !length || (*(uint8_t *)buffer == POISON && !memcmp(buffer, buffer + 1, length - 1));
}

bool is_untouched(const struct end *end)
{
	return is_poison(end->buffer, settings.buffer_size);
}
