// SPDX-License-Identifier: GPL-2.0
/* Regions of dma-bufs, which udmabuf exports. */
#include <sys/mman.h>

#include "lib/events.h"
#include "lib/rc.h"
#include "lib/udmabuf.h"

#define SIZE (128 * KiB)
#define OFFSET (8 * KiB + 24)
#define LENGTH (100 * KiB)
#define IOVA (0x77000000 + 24)

static uint8_t *contents;
static int fd;

static struct ibv_mr *start(void)
{
	struct ibv_mr *mr;

	connect_pair();
	fd = make_udmabuf(SIZE, &contents);
	memset(contents, POISON, SIZE);
	CHECK(mr = ibv_reg_dmabuf_mr(b.pd, OFFSET, LENGTH, IOVA, fd, FULL_ACCESS));
	return mr;
}

static void data(void)
{
	struct ibv_mr *mr = start();
	struct ibv_sge all = { IOVA, LENGTH, mr->lkey };
	struct request request;
	uint64_t word;

	fill(a.buffer, LENGTH, 1);
	access_at(IBV_WR_RDMA_WRITE, IOVA, mr->rkey, LENGTH, IBV_WC_SUCCESS);
	CHECK(!memcmp(contents + OFFSET, a.buffer, LENGTH));
	CHECK(is_poison(contents, OFFSET) && is_poison(contents + OFFSET + LENGTH, SIZE - OFFSET - LENGTH));

	fill(contents, SIZE, 2);
	access_at(IBV_WR_RDMA_READ, IOVA, mr->rkey, LENGTH, IBV_WC_SUCCESS);
	CHECK(!memcmp(contents + OFFSET, a.buffer, LENGTH));
	word = *(uint64_t *)(contents + OFFSET);
	access_at(IBV_WR_ATOMIC_FETCH_AND_ADD, IOVA, mr->rkey, 8, IBV_WC_SUCCESS);
	CHECK(*(uint64_t *)(contents + OFFSET) == word + 1);

	doing("a receive, and a send");
	fill(a.buffer, LENGTH, 3);
	post_recv_list(&b, &all, 1);
	submit(&a, IBV_WR_SEND, 0, LENGTH);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	RECV_DONE(&b, IBV_WC_SUCCESS);
	CHECK(!memcmp(contents + OFFSET, a.buffer, LENGTH));
	fill(contents, SIZE, 4);
	post_recv(&a, 0, LENGTH);
	prepare(&request, &b, IBV_WR_SEND, 0, LENGTH);
	request.sge = all;
	post(&b, &request);
	RECV_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(contents + OFFSET, a.buffer, LENGTH));

	access_at(IBV_WR_RDMA_WRITE, IOVA + 1, mr->rkey, LENGTH, IBV_WC_REM_ACCESS_ERR);
}

static long long buffers(void)
{
	return read_number("Total ", "/sys/kernel/debug/dma_buf/bufinfo");
}

static void exporter_goes(void)
{
	struct ibv_mr *mr = start();
	long long before = buffers();

	CHECK_EQ(close(fd), 0);
	CHECK_EQ(munmap(contents, SIZE), 0);
	fill(a.buffer, LENGTH, 1);
	fill(b.buffer, LENGTH, 1);
	access_at(IBV_WR_RDMA_WRITE, IOVA, mr->rkey, LENGTH, IBV_WC_SUCCESS);
	memset(a.buffer, 0, LENGTH);
	access_at(IBV_WR_RDMA_READ, IOVA, mr->rkey, LENGTH, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, b.buffer, LENGTH));
	CHECK_GE(buffers(), 1);
	CHECK_EQ(ibv_dereg_mr(mr), 0);
	WAIT_FOR(buffers() < before);
}

static void refusals(void)
{
	struct ibv_mr *mr = start();

	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 0, SIZE, 0, STDOUT_FILENO, 0), EINVAL);
	expect_reason("not_a_dmabuf", "reg_dmabuf_mr gave EINVAL: file 1 is not a dma-buf");
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 1, SIZE, 1, fd, 0), EINVAL);
	expect_reason("dmabuf_range", "reg_dmabuf_mr gave EINVAL: %lu bytes at offset 1 are none, or do not fit a dma-buf of %lu",
		      SIZE, SIZE);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 0, SIZE, 0, -1, 0), EBADF);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 0, 0, 0, fd, 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, -4096, 8192, 0, fd, 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 0, SIZE, 1, fd, 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 0, SIZE, 0, fd, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(b.pd, 0, SIZE, 0, fd, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_INPUT);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(data, "every kind of access, within its bounds");
	add_case(exporter_goes, "the region keeps the buffer when all others have let go, and then frees it");
	add_case(refusals, "what cannot be registered");
	return run_cases();
}
