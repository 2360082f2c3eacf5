// SPDX-License-Identifier: GPL-2.0
/*
 * churn workers SECONDS [ENDS]: keep starting processes that misuse the verbs, and killing them.
 * churn bystander SECONDS [ENDS]: keep one connection busy, and check all its data.
 *
 * A worker may fail or crash in any way. It only must not hang when it is killed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/qp_types.h"
#include "lib/transfer.h"
#include "lib/udmabuf.h"
#include "lib/xrc.h"

#define REGIONS 4

/* What all workers together have got done. */
static struct {
	_Atomic long connections, good, bad, regions, scribbles, targets;
} *tally;

/* The keys of each end's regions. They may be stale by the time that they are used. */
static _Atomic uint32_t keys[2][REGIONS];

/* With `type rrdma`, which has XRC and more kinds of region. */
static bool has_every_verb;
/* All workers share the XRC domain of this file. */
static int xrcd_file;
static _Atomic uint32_t latest_srq;

static void post_something(uint64_t *state, struct end *from, struct end *to, int side)
{
	const struct operation *operation = &operations[random_next(state) % ARRAY_SIZE(operations)];
	uint32_t length = is_atomic(operation->opcode) ? 8 : random_next(state) % (20 * KiB);
	struct ibv_sge room = sge_at(to, 0, 20 * KiB);
	struct ibv_recv_wr receive = { .sg_list = &room, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr *bad;
	struct request request;

	if (to->qp->srq)
		ibv_post_srq_recv(to->qp->srq, &receive, &bad_receive);
	else if (to->qp->qp_type != IBV_QPT_XRC_RECV)
		ibv_post_recv(to->qp, &receive, &bad_receive);
	prepare(&request, from, operation->opcode, 0, length);
	if (random_next(state) % 2) {
		request.sge.lkey = keys[side][random_next(state) % REGIONS] ?: from->mr->lkey;
		set_target(&request, to->self.buffer, keys[!side][random_next(state) % REGIONS] ?: to->mr->rkey);
	}
	request.wr.qp_type.xrc.remote_srqn = latest_srq;
	ibv_post_send(from->qp, &request.wr, &bad);
}

static void collect(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (int i = 0; i < 16 && ibv_poll_cq(cq, 1, &wc) == 1; i++)
		++*(wc.status ? &tally->bad : &tally->good);
}

/* Makes connections, and destroys them while they are busy. */
static void *connector(void *seed)
{
	for (uint64_t state = (uintptr_t)seed;; tally->connections++) {
		enum ibv_qp_type type = random_next(&state) % 4 ? IBV_QPT_RC : IBV_QPT_UC;
		struct ibv_srq_init_attr shared = { .attr = { .max_wr = 16, .max_sge = 1 } };
		struct ibv_srq *srq = type == IBV_QPT_RC && random_next(&state) % 2 ?
			ibv_create_srq(b.pd, &shared) : NULL;
		struct end ends[] = { a, b };

		FOR_EACH(end, ends) {
			CHECK(end->send_cq = end->recv_cq = ibv_create_cq(end->context, 16, NULL, end->channel, 0));
			ibv_req_notify_cq(end->send_cq, 0);
			end->qp = create_qp(end);
			replace_qp(end, type, end == ends ? NULL : srq, 0);
		}
		join_ends(&ends[0], &ends[1]);
		for (int steps = random_next(&state) % 24; steps > 0; steps--) {
			int side = random_next(&state) % 2;

			post_something(&state, &ends[side], &ends[!side], side);
			collect(ends[side].send_cq);
			if (random_next(&state) % 16 == 0)
				ibv_resize_cq(ends[side].send_cq, 8 + random_next(&state) % 200);
			if (random_next(&state) % 32 == 0)
				try_reconnect(&ends[side]);
		}
		FOR_EACH(end, ends) {
			ibv_destroy_qp(end->qp);
			ibv_destroy_cq(end->send_cq);
		}
		if (srq)
			ibv_destroy_srq(srq);
	}
	return NULL;
}

/* Likewise for XRC, whose SRQs and openings come and go under the connection. */
static void *xrc_connector(void *seed)
{
	for (uint64_t state = (uintptr_t)seed; has_every_verb; tally->targets++) {
		struct ibv_xrcd *xrcd = open_xrcd(&b, xrcd_file, O_CREAT);
		struct end ends[] = { a, b };

		FOR_EACH(end, ends)
			end->qp = create_qp(end);
		join_xrc(&ends[0], &ends[1], xrcd);
		for (int steps = random_next(&state) % 8; steps > 0; steps--) {
			struct ibv_qp *again = open_target(&b, xrcd, ends[1].self.qpn);

			CHECK(again && (again->srq = create_xrc_srq(&b, xrcd)));
			latest_srq = srq_number(again->srq);
			ibv_destroy_qp(ends[1].qp);
			ends[1].qp = again;
			post_something(&state, &ends[0], &ends[1], 0);
			usleep(random_next(&state) % 5000);
			ibv_destroy_srq(again->srq);
			collect(a.send_cq);
			collect(b.recv_cq);
		}
		FOR_EACH(end, ends)
			ibv_destroy_qp(end->qp);
		ibv_close_xrcd(xrcd);
	}
	return NULL;
}

static struct ibv_mr *new_region(uint64_t *state, struct end *end, int access)
{
	struct ibv_mr *mr;
	uint8_t *contents;
	int fd;

	switch (random_next(state) % (has_every_verb ? 4 : 3)) {
	case 2:
		return register_memory(end->pd, NULL, SIZE_MAX, access | IBV_ACCESS_ON_DEMAND);
	case 3:
		fd = make_udmabuf(settings.buffer_size, &contents);
		CHECK(mr = ibv_reg_dmabuf_mr(end->pd, 0, settings.buffer_size, end->self.buffer, fd, FULL_ACCESS));
		munmap(contents, settings.buffer_size);
		close(fd);
		return mr;
	default:
		return register_memory(end->pd, end->buffer, settings.buffer_size, access);
	}
}

/* Replaces regions, and takes pages away, under the connections that use them. */
static void *registrar(void *seed)
{
	struct ibv_mr *regions[2][REGIONS] = {};

	for (uint64_t state = (uintptr_t)seed;; tally->regions++) {
		int side = random_next(&state) % 2, slot = random_next(&state) % REGIONS;
		int access = FULL_ACCESS | (random_next(&state) % 2 ? IBV_ACCESS_ON_DEMAND : 0);
		struct end *end = side ? &b : &a;
		struct ibv_mr **mr = &regions[side][slot];

		if (!*mr || random_next(&state) % 2 ||
		    ibv_rereg_mr(*mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access)) {
			if (*mr)
				ibv_dereg_mr(*mr);
			*mr = new_region(&state, end, access);
		}
		keys[side][slot] = (*mr)->rkey;
		ibv_advise_mr(end->pd, random_next(&state) % 3, random_next(&state) % 2,
			      &(struct ibv_sge){ end->self.buffer, settings.buffer_size, (*mr)->lkey }, 1);
		madvise(end->buffer, settings.buffer_size, MADV_DONTNEED);
		usleep(random_next(&state) % 50000);
	}
	return NULL;
}

/* Through /proc, so that a ring that has just been unmapped gives an error and not a signal. */
static void scribble(uint64_t *state)
{
	FILE *maps = fopen("/proc/self/maps", "r"), *memory = fopen("/proc/self/mem", "r+");
	unsigned long start, end;
	char line[256];

	CHECK(maps && memory);
	while (fgets(line, sizeof(line), maps)) {
		uint32_t word = random_next(state) >> random_next(state) % 64;

		if (!strstr(line, "/uverbs") || sscanf(line, "%lx-%lx", &start, &end) != 2)
			continue;
		/* The indices and the first entries. */
		start += random_next(state) % 256 * 4;
		tally->scribbles += pwrite(fileno(memory), &word, 4, start) == 4;
	}
	fclose(maps);
	fclose(memory);
}

static _Noreturn void work(uint64_t seed)
{
	void *(*const jobs[])(void *) = { connector, connector, xrc_connector, registrar };
	struct ibv_device_attr device;
	pthread_t thread;

	CHECK(freopen("/dev/null", "w", stdout));
	settings.timeout = 12;
	open_end(&a);
	open_end(&b);
	CHECK_EQ(ibv_query_device(b.context, &device), 0);
	has_every_verb = device.device_cap_flags & IBV_DEVICE_XRC;
	FOR_EACH(job, jobs)
		CHECK_EQ(pthread_create(&thread, NULL, *job, (void *)random_next(&seed)), 0);
	for (bool scribbles = seed % 3 == 0;; usleep(100000))
		if (scribbles)
			scribble(&seed);
}

static void workers(double end)
{
	uint64_t state = first_seed();
	int count = 0;

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(tally != MAP_FAILED);
	xrcd_file = fileno(tmpfile());
	for (double late = end + wait_seconds(); now() < end || (!tally->good && now() < late); count++) {
		uint64_t seed = random_next(&state);
		pid_t worker = fork();

		CHECK(worker >= 0);
		if (!worker)
			work(seed);
		usleep(seed % (debug_kernel() ? 8000000 : 2000000));
		kill(worker, SIGKILL);
		WAIT_FOR(waitpid(worker, NULL, WNOHANG) == worker);
	}
	note("%s: %d processes, %ld connections, %ld of XRC, %ld regions, %ld scribbles, %ld good and %ld bad completions",
	     a.device, count, tally->connections, tally->targets, tally->regions, tally->scribbles,
	     tally->good, tally->bad);
	CHECK(tally->good > 0);
}

static void bystander(double end)
{
	uint64_t state = first_seed();
	int rounds = 0;

	settings.timeout = debug_kernel() ? 19 : 17;
	connect_pair();
	for (; now() < end; rounds++) {
		transfer_all(1 + random_next(&state) % (20 * KiB));
		usleep(200000);
	}
	note("the bystander checked %d rounds of every operation", rounds);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		FAIL("usage: churn workers|bystander SECONDS [DEVICE ADDRESS DEVICE ADDRESS]");
	choose_ends(argc - 2, argv + 2);
	settings.buffer_size = 32 * KiB;
	(strcmp(argv[1], "workers") ? bystander : workers)(now() + atoi(argv[2]));
	return 0;
}
