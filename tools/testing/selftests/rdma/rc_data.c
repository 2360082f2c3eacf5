// SPDX-License-Identifier: GPL-2.0
/* RC operations that succeed: what arrives, where, and in which order. */
#include "lib/transfer.h"

#define MAX_SGE 32
#define MAX_INLINE 512

static void sizes(const void *row)
{
	static const uint32_t lengths[] = {
		0, 1, 2, 3, 4, 5, 33, 1023, 1024, 1025, 2047, 2048, 2049, 3072, 65535, 65537,
		/* More packets than a batch, and more than a window. */
		300001,
	};
	const struct operation *operation = row;

	settings.buffer_size = 320 * KiB;
	connect_pair();
	FOR_EACH(length, lengths)
		transfer(&a, &b, operation->opcode, *length, 0);
	close_end(&a);
	close_end(&b);
}

static void small_path_mtus(void)
{
	for (settings.mtu = IBV_MTU_256; settings.mtu <= IBV_MTU_512; settings.mtu++) {
		connect_pair();
		for (int step = -1; step <= 1; step++)
			transfer_all((128 << settings.mtu) + step);
	}
}

static void inline_sizes(void)
{
	static const uint32_t lengths[] = { 0, 1, 63, 256, 257, MAX_INLINE };

	/* The longest then take two packets. */
	settings.mtu = IBV_MTU_256;
	settings.cap.max_inline_data = MAX_INLINE;
	connect_pair();
	FOR_EACH(operation, operations) {
		if (operation->opcode == IBV_WR_RDMA_READ || is_atomic(operation->opcode))
			continue;
		FOR_EACH(length, lengths)
			transfer(&a, &b, operation->opcode, *length, IBV_SEND_INLINE);
	}
}

static void inline_is_copied(void)
{
	char text[] = "as it was when posted";
	long long naks;
	struct request request;

	connect_pair();
	naks = counter(&a, "rcvd_rnr_err");
	prepare(&request, &a, IBV_WR_SEND, 0, sizeof(text));
	request.sge = (struct ibv_sge){ .addr = (uintptr_t)text, .length = sizeof(text) };
	request.wr.send_flags |= IBV_SEND_INLINE;
	post(&a, &request);
	explicit_bzero(text, sizeof(text));

	WAIT_FOR(counter(&a, "rcvd_rnr_err") > naks);
	post_recv(&b, 0, sizeof(text));
	RECV_DONE(&b, IBV_WC_SUCCESS);
	CHECK(!strcmp((char *)b.buffer, "as it was when posted"));
}

/* Pieces of uneven length, some empty, in falling order with gaps. Returns their total length. */
static uint32_t scatter(struct end *end, struct ibv_sge *list, uint32_t step)
{
	uint32_t total = 0;

	for (int i = 0; i < MAX_SGE; i++) {
		list[i] = sge_at(end, (MAX_SGE - i) * 3001, i % 7 == 3 ? 0 : (i * step) % 2500 + 1);
		total += list[i].length;
	}
	return total;
}

/* The list holds @data and nothing else of the buffer has changed. */
static void check_scattered(struct end *end, struct ibv_sge *list, uint8_t *data, uint32_t length)
{
	for (; length; list++) {
		uint32_t piece = list->length < length ? list->length : length;

		CHECK(!memcmp((void *)list->addr, data, piece));
		memset((void *)list->addr, POISON, piece);
		data += piece;
		length -= piece;
	}
	CHECK(is_untouched(end));
}

static void scatter_gather(const void *row)
{
	const struct operation *operation = row;
	struct ibv_sge local[MAX_SGE], remote[MAX_SGE];
	static uint8_t data[MAX_SGE * 2500];
	struct request request;
	uint32_t length;

	settings.cap.max_send_sge = settings.cap.max_recv_sge = MAX_SGE;
	connect_pair();
	length = scatter(&a, local, 37);
	fill(data, length, 1);
	remote[0] = sge_at(&b, 0, length);

	if (operation->opcode == IBV_WR_RDMA_READ)
		memcpy(b.buffer, data, length);
	else
		for (size_t i = 0, done = 0; i < MAX_SGE; done += local[i++].length)
			memcpy((void *)local[i].addr, data + done, local[i].length);
	if (operation->opcode == IBV_WR_SEND) {
		CHECK_GE(scatter(&b, remote, 611), length);
		post_recv_list(&b, remote, MAX_SGE);
	}

	prepare(&request, &a, operation->opcode, 0, length);
	request.wr.sg_list = local;
	request.wr.num_sge = MAX_SGE;
	post(&a, &request);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	if (operation->opcode == IBV_WR_SEND)
		CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, length);
	check_scattered(&a, local, data, length);
	check_scattered(&b, remote, data, length);
}

/* In a ring of such receives, some of the list entries lie across two pages. */
static void lists_in_every_slot(void)
{
	enum { PIECES = 8, PIECE = 16, LENGTH = PIECES * PIECE };
	struct ibv_sge list[PIECES];

	settings.cap.max_recv_sge = PIECES;
	connect_pair();
	for (uint32_t message = 0; message <= settings.cap.max_recv_wr; message++) {
		for (int i = 0; i < PIECES; i++)
			list[i] = sge_at(&b, (PIECES - i) * 2 * PIECE + message, PIECE);
		post_recv_list(&b, list, PIECES);
		fill(a.buffer, LENGTH, message);
		submit(&a, IBV_WR_SEND, 0, LENGTH);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, LENGTH);
		check_scattered(&b, list, a.buffer, LENGTH);
	}
}

static void empty_needs_no_key(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	struct request request;

	connect_pair();
	FOR_EACH(opcode, opcodes) {
		prepare(&request, &a, *opcode, 0, 0);
		set_target(&request, 0, 0);
		post(&a, &request);
		SEND_DONE(&a, IBV_WC_SUCCESS);
	}
}

static void iova(void)
{
	const uint64_t base = 0x123400000000 + 100;
	struct request request;
	struct ibv_mr *mr;

	connect_pair();
	CHECK(mr = ibv_reg_mr_iova(b.pd, b.buffer + 100, 9000, base, FULL_ACCESS));
	fill(a.buffer, 5000, 1);
	prepare(&request, &a, IBV_WR_RDMA_WRITE, 0, 5000);
	set_target(&request, base + 4000, mr->rkey);
	post(&a, &request);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(b.buffer + 4100, a.buffer, 5000));
	CHECK(is_poison(b.buffer, 4100) && is_poison(b.buffer + 9100, 4096));
}

static void atomics(void)
{
	struct request request;
	uint64_t *result, *target;

	connect_pair();
	transfer(&a, &b, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0);
	transfer(&a, &b, IBV_WR_ATOMIC_CMP_AND_SWP, 8, 0);

	result = (uint64_t *)a.buffer;
	target = (uint64_t *)b.buffer;
	*target = UINT64_MAX;
	submit(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(*result == UINT64_MAX && *target == 0);

	prepare(&request, &a, IBV_WR_ATOMIC_CMP_AND_SWP, 0, 8);
	request.wr.wr.atomic.compare_add = 1ULL << 63;
	request.wr.wr.atomic.swap = 7;
	post(&a, &request);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(*result == 0 && *target == 0);
}

/* Without the fence, the WRITE could take its data before the READ has brought it. */
static void fence(void)
{
	const size_t length = 48 * KiB;
	struct request read, write;

	connect_pair();
	for (int round = 0; round < 4; round++) {
		fill(b.buffer, length, round);
		prepare(&read, &a, IBV_WR_RDMA_READ, 0, length);
		prepare(&write, &a, IBV_WR_RDMA_WRITE, 0, length);
		set_target(&write, a.peer.buffer + length, a.peer.rkey);
		write.wr.send_flags |= IBV_SEND_FENCE;
		read.wr.next = &write.wr;
		post(&a, &read);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		CHECK(!memcmp(b.buffer + length, b.buffer, length));
	}
}

static void read_sees_write(void)
{
	const size_t length = 20000;
	struct request write, read;

	connect_pair();
	fill(a.buffer, length, 1);
	prepare(&write, &a, IBV_WR_RDMA_WRITE, 0, length);
	prepare(&read, &a, IBV_WR_RDMA_READ, length, length);
	set_target(&read, a.peer.buffer, a.peer.rkey);
	write.wr.next = &read.wr;
	post(&a, &write);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer + length, a.buffer, length));
}

static void reads_beyond_the_limit(const void *row)
{
	const size_t count = 60, length = 2000;
	struct request reads[count];

	settings.rd_atomic = *(const uint8_t *)row;
	connect_pair();
	fill(b.buffer, count * length, 1);
	for (size_t i = 0; i < count; i++) {
		prepare(&reads[i], &a, IBV_WR_RDMA_READ, i * length, length);
		reads[i].wr.next = i + 1 < count ? &reads[i + 1].wr : NULL;
	}
	post(&a, reads);
	for (size_t i = 0; i < count; i++)
		SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, b.buffer, count * length));
}

/* A completion promises that its slot is free, so the queue can be kept exactly full. */
static void full_queue(void)
{
	const size_t depth = 3, count = 300;

	settings.cap.max_send_wr = depth;
	connect_pair();
	fill(a.buffer, count * 100, 1);
	for (size_t i = 0; i < count + depth; i++) {
		if (i >= depth)
			SEND_DONE(&a, IBV_WC_SUCCESS);
		if (i < count)
			submit(&a, IBV_WR_RDMA_WRITE, i * 100, 100);
	}
	CHECK(!memcmp(a.buffer, b.buffer, count * 100));
}

static void unsignaled(const void *row)
{
	struct request request;

	settings.signal_all = *(const bool *)row;
	connect_pair();
	fill(a.buffer, 1100, 1);
	for (int i = 0; i < 10; i++) {
		prepare(&request, &a, IBV_WR_RDMA_WRITE, i * 100, 100);
		request.wr.send_flags = 0;
		post(&a, &request);
	}
	submit(&a, IBV_WR_RDMA_WRITE, 1000, 100);
	if (!settings.signal_all)
		a.sends_done = 10;
	while (a.sends_done < a.sends_posted)
		SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(is_empty(a.send_cq));
	CHECK(!memcmp(a.buffer, b.buffer, 1100));
}

/* The device may hold the last of them back for more, which never come. */
static void quick_stream(const void *row)
{
	size_t count = *(const size_t *)row, size = 64;
	struct request request;

	settings.cap.max_send_wr = count;
	connect_pair();
	fill(a.buffer, count * size, 1);
	for (size_t i = 0; i < count; i++) {
		prepare(&request, &a, IBV_WR_RDMA_WRITE, i * size, size);
		request.wr.send_flags = 0;
		post(&a, &request);
	}
	WAIT_FOR(!memcmp(a.buffer, b.buffer, count * size));
	CHECK(is_poison(b.buffer + count * size, size) && is_empty(a.send_cq));
}

static struct ibv_qp_ex *next_wr(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);

	qp->wr_id = ++a.sends_posted;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static struct ibv_qp_ex *start_wr_api(void)
{
	settings.wr_api = true;
	connect_pair();
	fill(a.buffer, 16000, 1);
	ibv_wr_start(ibv_qp_to_qp_ex(a.qp));
	return ibv_qp_to_qp_ex(a.qp);
}

static void finish_wr_api(struct ibv_qp_ex *qp)
{
	CHECK_EQ(ibv_wr_complete(qp), 0);
	while (a.sends_done < a.sends_posted)
		SEND_DONE(&a, IBV_WC_SUCCESS);
}

static void wr_api(void)
{
	struct ibv_qp_ex *qp = start_wr_api();
	uint64_t local = a.self.buffer, remote = a.peer.buffer;
	uint64_t *results = (uint64_t *)(a.buffer + 16000);
	uint64_t *target = (uint64_t *)(b.buffer + 16000);
	uint32_t lkey = a.mr->lkey, rkey = a.peer.rkey;

	post_recv(&b, 0, 3000);
	post_recv(&b, 3000, 3000);
	post_recv(&b, 0, 0);
	fill(b.buffer + 12000, 4000, 2);
	*target = 40;

	ibv_wr_send(next_wr());
	ibv_wr_set_sge(qp, lkey, local, 3000);
	ibv_wr_send_imm(next_wr(), 1234);
	ibv_wr_set_sge(qp, lkey, local + 3000, 3000);
	ibv_wr_rdma_write(next_wr(), rkey, remote + 6000);
	ibv_wr_set_sge(qp, lkey, local + 6000, 3000);
	ibv_wr_rdma_write_imm(next_wr(), rkey, remote + 9000, 5678);
	ibv_wr_set_sge(qp, lkey, local + 9000, 3000);
	ibv_wr_rdma_read(next_wr(), rkey, remote + 12000);
	ibv_wr_set_sge(qp, lkey, local + 12000, 4000);
	ibv_wr_atomic_fetch_add(next_wr(), rkey, remote + 16000, 2);
	ibv_wr_set_sge(qp, lkey, local + 16000, 8);
	ibv_wr_atomic_cmp_swp(next_wr(), rkey, remote + 16000, 42, 99);
	ibv_wr_set_sge(qp, lkey, local + 16008, 8);
	finish_wr_api(qp);

	CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, 3000);
	CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).imm_data, 1234);
	CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).imm_data, 5678);
	CHECK(!memcmp(a.buffer, b.buffer, 16000));
	CHECK(results[0] == 40 && results[1] == 42 && *target == 99);
}

/* The stock provider gets the total length of such a list wrong. */
static void wr_api_list(void)
{
	struct ibv_qp_ex *qp = start_wr_api();
	struct ibv_sge list[] = { sge_at(&a, 0, 10), sge_at(&a, 10, 2000), sge_at(&a, 2010, 1) };

	ibv_wr_rdma_write(next_wr(), a.peer.rkey, a.peer.buffer);
	ibv_wr_set_sge_list(qp, ARRAY_SIZE(list), list);
	finish_wr_api(qp);
	CHECK(!memcmp(a.buffer, b.buffer, 2011) && is_poison(b.buffer + 2011, 4096));
}

/* The stock provider does not flag such a request as inline. */
static void wr_api_inline(void)
{
	struct ibv_qp_ex *qp = start_wr_api();

	ibv_wr_rdma_write(next_wr(), a.peer.rkey, a.peer.buffer);
	ibv_wr_set_inline_data(qp, a.buffer, 33);
	finish_wr_api(qp);
	CHECK(!memcmp(a.buffer, b.buffer, 33) && is_poison(b.buffer + 33, 4096));
}

int main(int argc, char **argv)
{
	static const uint8_t read_limits[] = { 1, 16 };
	static const size_t stream_lengths[] = { 12, 100, 1000 };
	static const bool no = false, yes = true;

	choose_ends(argc, argv);
	FOR_EACH(operation, operations) {
		if (is_atomic(operation->opcode))
			continue;
		add_row(sizes, operation, "%s of 0 to 300,001 bytes", operation->name);
		if (operation->opcode != IBV_WR_SEND_WITH_IMM &&
		    operation->opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
			add_row(scatter_gather, operation, "%s with 32 SGEs", operation->name);
	}
	add_case(atomics, "atomics, with a sum that wraps and a comparison that fails");
	add_case(small_path_mtus, "path MTUs below the port's");
	add_case(inline_sizes, "inline data of 0 to 512 bytes");
	add_case(inline_is_copied, "inline data needs no MR, and survives a retry");
	add_case(lists_in_every_slot, "a scatter list in every slot of the receive queue");
	add_case(empty_needs_no_key, "an empty WRITE or READ needs no key");
	add_case(iova, "an MR with an address of its own");
	add_case(fence, "a fence waits for a READ");
	add_case(read_sees_write, "a READ sees the WRITE before it");
	FOR_EACH(limit, read_limits)
		add_row(reads_beyond_the_limit, limit, "60 READs with max_rd_atomic %u", *limit);
	add_case(full_queue, "a send queue that is kept full");
	add_row(unsignaled, &no, "unsignaled requests give no completion");
	add_row(unsignaled, &yes, "sq_sig_all signals every request");
	FOR_EACH(count, stream_lengths)
		add_row(quick_stream, count, "%zu unsignaled WRITEs arrive with nothing after them", *count);
	add_case(wr_api, "ibv_wr_*: every operation");
	add_case(wr_api_list, "ibv_wr_*: SGEs of different lengths");
	add_case(wr_api_inline, "ibv_wr_*: inline data");
	return run_cases();
}
