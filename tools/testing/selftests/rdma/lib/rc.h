/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The two ends of an RC connection. Devices are visible from every network namespace, so one
 * process can hold both, and see both sides of every operation.
 */
#ifndef RC_H
#define RC_H

#include <infiniband/verbs.h>

#include "harness.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)
/* What a buffer holds where nothing has been written. */
#define POISON 0xa5
#define PSN_MASK 0xffffff
#define RNR_RETRY_FOREVER 7

/* How ends are made and connected. A case changes what it needs first. */
extern struct settings {
	size_t buffer_size;
	int cq_depth;
	struct ibv_qp_cap cap;
	bool signal_all;
	bool wr_api;
	/* The buffers are shared memory, and are not pinned. */
	bool on_demand;
	unsigned int qp_access;
	/* Zero stands for the port's active MTU. */
	enum ibv_mtu mtu;
	uint32_t psn;
	uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer, rd_atomic;
} settings;

/* What one end must know about the other. */
struct identity {
	union ibv_gid gid;
	uint64_t buffer;
	uint32_t rkey, qpn, psn;
	/* 0 on RoCE. */
	uint32_t lid;
};

struct end {
	const char *device, *address;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *buffer;
	int gid_index;
	struct identity self, peer;
	/* Work requests are numbered from 1, and must complete in order. */
	uint64_t sends_posted, sends_done, recvs_posted, recvs_done;
};

/* Unless choose_ends() is given others, the devices that veth_pair in lib.sh makes. */
extern struct end a, b;

/* Takes "[DEVICE ADDRESS DEVICE ADDRESS]" from the command line. */
void choose_ends(int argc, char **argv);
struct ibv_context *open_device(const char *name);
union ibv_gid gid_of(const char *address);
/* The index of @address in the GID table, or -1. */
int find_gid(struct ibv_context *context, const char *address);
struct ibv_port_attr query_port(struct ibv_context *context);
/* A counter from hw_counters/, or -1 if the device has none of that name. */
long long counter(const struct end *end, const char *name);

void *map_memory(size_t size);
/* Reads and writes every page of every ring that the process has mapped. Returns how many rings. */
int touch_rings(void);
struct ibv_mr *register_memory(struct ibv_pd *pd, void *start, size_t size, int access);
struct ibv_qp *create_qp(struct end *end);
void open_end(struct end *end);
void close_end(struct end *end);

/* Fills in what the step to @state requires, and returns the attribute mask. */
int transition(struct end *end, enum ibv_qp_state state, struct ibv_qp_attr *attr);
void move_to(struct end *end, enum ibv_qp_state state);
enum ibv_qp_state state_of(struct end *end);
void connect_end(struct end *end, const struct identity *peer);
/* Through RESET to RTS again. Fails if the QP meets an error on the way. */
bool try_reconnect(struct end *end);
/* Opens a and b, and connects them. */
void connect_pair(void);

struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

bool is_atomic(enum ibv_wr_opcode opcode);
/* A signaled request for the bytes at @offset of both buffers. A fetch-and-add adds 1. */
void prepare(struct request *request, struct end *end, enum ibv_wr_opcode opcode, size_t offset,
	     uint32_t length);
void set_target(struct request *request, uint64_t address, uint32_t rkey);
void post(struct end *end, struct request *request);
/* prepare(), then post(). */
void submit(struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length);
struct ibv_sge sge_at(struct end *end, size_t offset, uint32_t length);
void post_recv_list(struct end *end, struct ibv_sge *list, int count);
void post_recv(struct end *end, size_t offset, uint32_t length);

/* Has a make a request of the first bytes of its buffer on @address, which must end with @status. */
void access_at(enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey, uint32_t length,
	       enum ibv_wc_status status);

struct ibv_wc next_completion(struct ibv_cq *cq);
bool is_empty(struct ibv_cq *cq);

/* Wait for the next completion, which must be that of the oldest request and have @status. */
#define SEND_DONE(end, status) \
	expect_completion(end, (end)->send_cq, ++(end)->sends_done, status, __FILE__, __LINE__)
#define RECV_DONE(end, status) \
	expect_completion(end, (end)->recv_cq, ++(end)->recvs_done, status, __FILE__, __LINE__)
struct ibv_wc expect_completion(struct end *end, struct ibv_cq *cq, uint64_t id,
				enum ibv_wc_status status, const char *file, int line);

bool is_readable(int fd);
void set_nonblocking(int fd);
/* Waits for the next asynchronous event, which must be of @type, and acknowledges it. */
struct ibv_async_event expect_event(struct end *end, enum ibv_event_type type);

void fill(void *buffer, size_t length, uint64_t seed);
bool is_poison(const void *buffer, size_t length);
bool is_untouched(const struct end *end);

#endif
