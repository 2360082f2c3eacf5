// SPDX-License-Identifier: GPL-2.0
/* The queues that a program shares with the kernel, filled with what no provider would write. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/transfer.h"

#include <rdma/rdma_user_rxe.h>

/* The opcode for a fast registration, whose request holds a kernel pointer. */
#define KERNEL_ONLY_OPCODE 0x20

/* In the order in which open_end() has them mapped. */
enum { SEND_CQ, RECV_CQ, RQ, SQ, RING_COUNT };

static struct ring {
	struct rxe_queue_buf *shared;
	size_t size;
	off_t offset;
} rings[RING_COUNT];
static size_t ring_count;

/* The provider keeps its rings to itself, so stand in for the C library and note those of a. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);

	if (a.context && fd == a.context->cmd_fd && ring_count < RING_COUNT)
		rings[ring_count++] = (struct ring){ start, size, offset };
	return start;
}

typeof(mmap64) mmap64 __attribute__((alias("mmap"), copy(mmap)));

static void start(void)
{
	connect_pair();
	CHECK_EQ(ring_count, RING_COUNT);
	fill(a.buffer, 4096, 1);
}

/* 0, or the errno. */
static int ring_doorbell(void)
{
	struct ib_uverbs_post_send_resp response;
	struct ib_uverbs_post_send body = {
		.response = (uintptr_t)&response,
		.qp_handle = a.qp->handle,
		.wqe_size = sizeof(struct ibv_send_wr),
	};
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint8_t body[sizeof(body)];
	} message = { .header = { IB_USER_VERBS_CMD_POST_SEND, sizeof(message) / 4, 1 } };

	memcpy(message.body, &body, sizeof(body));
	return write(a.context->cmd_fd, &message, sizeof(message)) < 0 ? errno : 0;
}

/* Fills the first slot with a good WRITE of 100 bytes, but does not publish it. */
static struct rxe_send_wqe *first_wqe(void)
{
	struct rxe_send_wqe *wqe = (struct rxe_send_wqe *)rings[SQ].shared->data;

	wqe->wr.wr_id = ++a.sends_posted;
	wqe->wr.opcode = IBV_WR_RDMA_WRITE;
	wqe->wr.send_flags = IBV_SEND_SIGNALED;
	wqe->wr.wr.rdma.remote_addr = wqe->iova = a.peer.buffer;
	wqe->wr.wr.rdma.rkey = a.peer.rkey;
	wqe->dma.length = wqe->dma.resid = 100;
	wqe->dma.num_sge = 1;
	wqe->dma.sge[0] = (struct rxe_sge){ a.self.buffer, 100, a.mr->lkey };
	return wqe;
}

static void publish(uint32_t producer)
{
	__atomic_store_n(&rings[SQ].shared->producer_index, producer, __ATOMIC_RELEASE);
	CHECK_EQ(ring_doorbell(), 0);
}

static void expect_written(void)
{
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, b.buffer, 100));
	CHECK(is_poison(b.buffer + 100, settings.buffer_size - 100));
}

static void good_wqe(void)
{
	start();
	first_wqe();
	publish(1);
	expect_written();
}

static const struct bad_wqe {
	const char *name;
	uint32_t opcode, flags, num_sge, length;
} bad_wqes[] = {
	{ "an unknown opcode", UINT32_MAX, 0, 1, 100 },
	{ "an opcode of the kernel's own", KERNEL_ONLY_OPCODE, 0, 1, 100 },
	{ "more SGEs than any QP has", IBV_WR_RDMA_WRITE, 0, 33, 100 },
	{ "an SGE count that overflows", IBV_WR_RDMA_WRITE, 0, 1U << 28, 100 },
	{ "more inline data than any QP has", IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, 0, 513 },
	{ "an inline length that overflows", IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, 0, UINT32_MAX },
};

static void bad_wqe(const void *row)
{
	const struct bad_wqe *bad = row;
	struct rxe_send_wqe *wqe;

	start();
	wqe = first_wqe();
	wqe->wr.opcode = bad->opcode;
	wqe->wr.send_flags |= bad->flags;
	wqe->dma.num_sge = bad->num_sge;
	wqe->dma.length = wqe->dma.resid = bad->length;
	publish(1);
	SEND_DONE(&a, IBV_WC_LOC_QP_OP_ERR);
	CHECK(is_untouched(&b));
}

static void lengths_overflow(void)
{
	struct rxe_send_wqe *wqe;

	start();
	wqe = first_wqe();
	wqe->dma.num_sge = 2;
	wqe->dma.sge[1] = (struct rxe_sge){ a.self.buffer, UINT32_MAX - 49, a.mr->lkey };
	publish(1);
	CHECK(next_completion(a.send_cq).status != IBV_WC_SUCCESS);
	CHECK(is_untouched(&b));
}

static void progress_fields(void)
{
	struct rxe_send_wqe *wqe;

	start();
	wqe = first_wqe();
	memset(&wqe->status, 0xff, (void *)&wqe->dma - (void *)&wqe->status);
	wqe->dma.resid = wqe->dma.cur_sge = wqe->dma.sge_offset = UINT32_MAX;
	publish(1);
	expect_written();
}

static void header_fields(void)
{
	struct rxe_queue_buf *sq;

	start();
	sq = rings[SQ].shared;
	first_wqe();
	sq->log2_elem_size = sq->index_mask = UINT32_MAX;
	sq->consumer_index = 0x12345678;
	publish(1);
	expect_written();
}

static void index_beyond_the_ring(void)
{
	start();
	first_wqe();
	publish(0xffff0001);
	expect_written();
}

static void bad_receive(void)
{
	start();
	memset(a.buffer, POISON, settings.buffer_size);
	fill(b.buffer, 100, 1);
	post_recv(&a, 0, 100);
	((struct rxe_recv_wqe *)rings[RQ].shared->data)->dma.num_sge = 1U << 28;
	submit(&b, IBV_WR_SEND, 0, 100);
	RECV_DONE(&a, IBV_WC_LOC_QP_OP_ERR);
	CHECK(next_completion(b.send_cq).status != IBV_WC_SUCCESS);
	CHECK(is_untouched(&a));
}

static bool can_map(int fd, size_t size, off_t offset)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset) != MAP_FAILED;
}

static void bad_mappings(void)
{
	struct ring *sq = &rings[SQ];

	start();
	CHECK(!can_map(a.context->cmd_fd, 4096, 1L << 50));
	CHECK(!can_map(a.context->cmd_fd, sq->size + 1 * MiB, sq->offset));
	CHECK(!can_map(open_device(a.device)->cmd_fd, sq->size, sq->offset));
	CHECK(mremap(sq->shared, sq->size, sq->size + 1 * MiB, MREMAP_MAYMOVE) == MAP_FAILED);
	transfer_all(100);
}

static void mappings_outlive_objects(void)
{
	void *copies[RING_COUNT];

	start();
	for (int i = 0; i < RING_COUNT; i++)
		copies[i] = map_memory(rings[i].size);
	/* The provider unmaps only the addresses that it knows. */
	for (int i = 0; i < RING_COUNT; i++)
		CHECK(mremap(rings[i].shared, rings[i].size, rings[i].size,
			     MREMAP_MAYMOVE | MREMAP_FIXED, copies[i]) == copies[i]);
	close_end(&a);

	/* Had the pages been freed, the new rings would now be likely to get them. */
	connect_pair();
	for (int i = 0; i < RING_COUNT; i++)
		memset(copies[i], POISON, rings[i].size);
	transfer_all(100);
	for (int i = 0; i < RING_COUNT; i++)
		CHECK(is_poison(copies[i], rings[i].size));
}

/* Every slot is then a WRITE of no bytes, and most are in pages that do not exist. */
static void untouched_slots(void)
{
	uint32_t count = 500;

	settings.cap.max_send_wr = count;
	start();
	publish(count);
	WAIT_FOR(__atomic_load_n(&rings[SQ].shared->consumer_index, __ATOMIC_ACQUIRE) == count);
	CHECK(is_untouched(&b) && is_empty(a.send_cq));
	transfer_all(100);
}

/* Each fault may be the first, in a mapping that has been split, copied or made twice. */
static void views_agree(void)
{
	const size_t page = 4 * KiB;
	volatile uint8_t *first, *second;
	size_t pages;
	pid_t child;
	int status;

	settings.cap.max_send_wr = 4000;
	start();
	first = (uint8_t *)rings[SQ].shared;
	pages = rings[SQ].size / page;
	second = mmap(NULL, rings[SQ].size, PROT_READ | PROT_WRITE, MAP_SHARED, a.context->cmd_fd,
		      rings[SQ].offset);
	CHECK(second != MAP_FAILED);
	CHECK_EQ(munmap((void *)second, 2 * page), 0);
	CHECK((child = fork()) >= 0);
	for (size_t i = 2; i < pages; i++)
		(child ? first : second)[i * page + !child] = i | 1;
	if (!child)
		_exit(0);
	CHECK(waitpid(child, &status, 0) == child && !status);
	for (size_t i = 2; i < pages; i++) {
		CHECK_EQ(second[i * page], (uint8_t)(i | 1));
		CHECK_EQ(first[i * page + 1], (uint8_t)(i | 1));
		CHECK_EQ(first[i * page + 2], 0);
	}
}

static _Atomic bool stop;

/* Small values make likely opcodes, counts and indices. */
static void *scribble(void *unused)
{
	for (uint64_t state = first_seed(); !stop;) {
		struct ring *ring = &rings[random_next(&state) % RING_COUNT];
		volatile uint32_t *words = (uint32_t *)ring->shared;
		uint32_t value = random_next(&state);

		words[random_next(&state) % (ring->size / 4)] = value % 4 ? value >> 29 : value;
	}
	return unused;
}

static void scribbled_while_in_use(void)
{
	int rounds = debug_kernel() ? 50 : 200, connected = 0;
	pthread_t thread;

	settings.timeout = 8;
	start();
	CHECK_EQ(pthread_create(&thread, NULL, scribble, NULL), 0);
	for (int round = 0; round < rounds; round++) {
		/* A scribble may stop a QP before it is up. */
		if (!try_reconnect(&a) || !try_reconnect(&b))
			continue;
		connected++;
		while (!is_empty(b.send_cq))
			continue;
		submit(&b, IBV_WR_SEND, 0, 100);
		first_wqe();
		rings[SQ].shared->producer_index = round;
		ring_doorbell();
	}
	stop = true;
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK(connected > 0);
	close_end(&a);

	/* Nothing but the one good WRITE had a key. */
	CHECK(is_poison(b.buffer + 4096, settings.buffer_size - 4096));
	settings.timeout = 20;
	connect_pair();
	transfer_all(100);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(good_wqe, "a good WQE written by hand");
	FOR_EACH(bad, bad_wqes)
		add_row(bad_wqe, bad, "a WQE with %s", bad->name);
	add_case(lengths_overflow, "a WQE whose lengths overflow when added");
	add_case(progress_fields, "progress is not kept in the WQE");
	add_case(header_fields, "geometry and the consumer index are not read from the ring");
	add_case(index_beyond_the_ring, "a producer index is masked");
	add_case(bad_receive, "a receive with too many SGEs");
	add_case(bad_mappings, "only a context's own rings can be mapped, and no more than those");
	add_case(mappings_outlive_objects, "a mapping outlives its object and its context");
	add_case(untouched_slots, "slots that were published but never written");
	add_case(views_agree, "all mappings of a ring get the same pages");
	add_case(scribbled_while_in_use, "random scribbles on rings that are in use");
	return run_cases();
}
