// SPDX-License-Identifier: GPL-2.0
/* On-demand paging: regions that are not pinned, and follow their owner's mappings. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/qp_types.h"
#include "lib/transfer.h"

#define PAGE 4096UL

static void start(size_t size)
{
	settings.buffer_size = size;
	settings.on_demand = true;
	settings.rnr_retry = RNR_RETRY_FOREVER;
	connect_pair();
}

static size_t resident_pages(void *start, size_t size)
{
	unsigned char *pages = malloc(size / PAGE);
	size_t count = 0;

	CHECK_EQ(mincore(start, size, pages), 0);
	for (size_t i = 0; i < size / PAGE; i++)
		count += pages[i] & 1;
	return count;
}

/* The buffers are shared memory, so this takes the pages out of the page tables but keeps the data. */
static void unmap_pages(void)
{
	CHECK_EQ(madvise(a.buffer, settings.buffer_size, MADV_DONTNEED), 0);
	CHECK_EQ(madvise(b.buffer, settings.buffer_size, MADV_DONTNEED), 0);
}

static void every_operation(void)
{
	long long before;

	start(256 * KiB);
	before = counter(&b, "rcvd_not_resident");
	FOR_EACH(operation, operations) {
		struct transfer one = { operation->opcode, 200 * KiB + 1, 0, 1 + operation->opcode };

		doing("%s", operation->name);
		transfer_prepare(&one, &a, REQUESTER);
		transfer_prepare(&one, &b, RESPONDER);
		unmap_pages();
		transfer_request(&one, &a);
		transfer_verify(&one, &a, REQUESTER);
		transfer_verify(&one, &b, RESPONDER);
	}
	CHECK_GE(counter(&b, "rcvd_not_resident") - before, (long long)ARRAY_SIZE(operations));
	CHECK_EQ(read_number("VmPin:", "/proc/self/status"), 0);
}

/* A response that misses makes the requester go back. It must not do so for every page. */
static void long_read(void)
{
	struct transfer read = { IBV_WR_RDMA_READ, 64 * PAGE, 0, 1 };
	long long before;

	start(128 * PAGE);
	transfer_prepare(&read, &a, REQUESTER);
	transfer_prepare(&read, &b, RESPONDER);
	unmap_pages();
	before = counter(&a, "completer_retry_err");
	transfer_request(&read, &a);
	CHECK_LE(counter(&a, "completer_retry_err") - before, 16);
	transfer_verify(&read, &a, REQUESTER);
}

static void *keep_unmapping(void *unused)
{
	for (int i = 0; i < 300; i++) {
		unmap_pages();
		usleep(3000);
	}
	return unused;
}

static void invalidation_under_traffic(void)
{
	pthread_t thread;

	start(128 * KiB);
	CHECK_EQ(pthread_create(&thread, NULL, keep_unmapping, NULL), 0);
	while (pthread_tryjoin_np(thread, NULL))
		transfer_all(100 * KiB);
}

static void write_to(void *target, struct ibv_mr *mr, uint32_t length, enum ibv_wc_status status)
{
	access_at(IBV_WR_RDMA_WRITE, (uintptr_t)target, mr->rkey, length, status);
}

static struct ibv_mr *on_demand(void *start, size_t size)
{
	return register_memory(b.pd, start, size, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
}

/* Without privilege, and far beyond RLIMIT_MEMLOCK. */
static void only_what_is_used(void)
{
	uint8_t *sparse = map_memory(GiB);

	/* A kernel without huge pages does not know this advice. */
	CHECK(!madvise(sparse, GiB, MADV_NOHUGEPAGE) || errno == EINVAL);
	become_nobody();
	start(64 * KiB);
	fill(a.buffer, 16 * PAGE, 1);
	write_to(sparse + GiB / 2, on_demand(sparse, GiB), 16 * PAGE, IBV_WC_SUCCESS);
	CHECK_EQ(resident_pages(sparse, GiB), 16);
	CHECK(!memcmp(sparse + GiB / 2, a.buffer, 16 * PAGE));
}

static void new_mapping(void)
{
	uint8_t *page = map_memory(PAGE);
	struct ibv_mr *mr;

	start(PAGE);
	mr = on_demand(page, PAGE);
	write_to(page, mr, 100, IBV_WC_SUCCESS);
	CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
	write_to(page + 200, mr, 100, IBV_WC_SUCCESS);
	CHECK(!page[0] && is_poison(page + 200, 100));
}

static void fork_keeps_its_copy(void)
{
	uint8_t *page = map_memory(PAGE);
	struct ibv_mr *mr;
	int go[2], status;

	start(PAGE);
	mr = on_demand(page, PAGE);
	write_to(page, mr, 100, IBV_WC_SUCCESS);
	CHECK_EQ(pipe(go), 0);
	if (!fork())
		_exit(read(go[0], &status, 1) != 1 || !is_poison(page, 100));
	fill(a.buffer, 100, 1);
	write_to(page, mr, 100, IBV_WC_SUCCESS);
	CHECK(!memcmp(page, a.buffer, 100));
	CHECK_EQ(write(go[1], "", 1), 1);
	CHECK(wait(&status) > 0 && !status);
}

/* One packet spans a good page and one that has been made read-only. */
static void read_only_page(void)
{
	uint8_t *pages = map_memory(2 * PAGE);
	struct ibv_mr *mr;

	start(PAGE);
	mr = on_demand(pages, 2 * PAGE);
	write_to(pages + PAGE - 50, mr, 100, IBV_WC_SUCCESS);
	CHECK_EQ(mprotect(pages + PAGE, PAGE, PROT_READ), 0);
	fill(a.buffer, 100, 1);
	write_to(pages + PAGE - 50, mr, 100, IBV_WC_REM_ACCESS_ERR);
	CHECK(is_poison(pages + PAGE - 50, 100));
}

static void unmapped_source(void)
{
	start(4 * PAGE);
	CHECK_EQ(munmap(a.buffer + 2 * PAGE, PAGE), 0);
	submit(&a, IBV_WR_RDMA_WRITE, 0, 4 * PAGE);
	SEND_DONE(&a, IBV_WC_LOC_PROT_ERR);
}

static void unmapped_receive(void)
{
	start(PAGE);
	CHECK_EQ(munmap(b.buffer, PAGE), 0);
	post_recv(&b, 0, 100);
	submit(&a, IBV_WR_SEND, 0, 100);
	RECV_DONE(&b, IBV_WC_LOC_PROT_ERR);
}

static void bad_ranges(void)
{
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND;

	open_end(&b);
	CHECK_REFUSED(ibv_reg_mr(b.pd, NULL, SIZE_MAX - 1, access), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(b.pd, b.buffer, 0, access), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(b.pd, (void *)-PAGE, PAGE - 1, access), EINVAL);
}

/* A fault would ignore the tag of a pointer, where the notifier would miss its page being freed. */
static void kernel_addresses(void)
{
	const int access = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE;

	start(PAGE);
	CHECK_REFUSED(ibv_reg_mr(b.pd, (void *)0xffff888000000000, PAGE, access), EFAULT);
	CHECK_REFUSED(ibv_reg_mr(b.pd, (void *)((uintptr_t)b.buffer | 1ul << 60), PAGE, access), EFAULT);
}

static void implicit_region(void)
{
	uint8_t *heap = malloc(100), stack[100] = {}, *mapped;
	struct ibv_mr *mr;
	int go[2], status;

	start(PAGE);
	mr = on_demand(NULL, SIZE_MAX);
	mapped = map_memory(PAGE);
	fill(a.buffer, PAGE, 1);
	uint8_t *const targets[] = { heap, stack, mapped };

	FOR_EACH(target, targets) {
		write_to(*target, mr, 100, IBV_WC_SUCCESS);
		CHECK(!memcmp(*target, a.buffer, 100));
	}

	doing("a new mapping in the same place");
	CHECK(mmap(mapped, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == mapped);
	write_to(mapped + 200, mr, 100, IBV_WC_SUCCESS);
	CHECK(!mapped[0] && !memcmp(mapped + 200, a.buffer, 100));

	doing("fork");
	CHECK_EQ(pipe(go), 0);
	if (!fork())
		_exit(read(go[0], stack, 1) != 1 || mapped[0] || mapped[1]);
	write_to(mapped, mr, 100, IBV_WC_SUCCESS);
	CHECK(!memcmp(mapped, a.buffer, 100));
	CHECK(write(go[1], "", 1) == 1 && wait(&status) > 0 && status == 0);

	doing("munmap");
	CHECK_EQ(munmap(mapped, PAGE), 0);
	write_to(mapped, mr, 100, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(read_number("VmPin:", "/proc/self/status"), 0);
}

static void implicit_region_ends_with_user_space(void)
{
	start(PAGE);
	access_at(IBV_WR_RDMA_READ, 0xffffffff81000000, on_demand(NULL, SIZE_MAX)->rkey, 8, IBV_WC_REM_ACCESS_ERR);
	CHECK(is_untouched(&a));
}

/* Nothing is sent again on UC, so every packet that meets an absent page must be kept. */
static void unreliable_connection(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM };

	settings.buffer_size = MiB;
	settings.on_demand = true;
	connect_pair_as(IBV_QPT_UC, 0);
	FOR_EACH(opcode, opcodes) {
		long long before = counter(&b, "rcvd_not_resident");

		fill(a.buffer, MiB, 1 + *opcode);
		post_recv(&b, 0, MiB);
		CHECK_EQ(madvise(b.buffer, MiB, MADV_DONTNEED), 0);
		submit(&a, *opcode, 0, MiB);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		CHECK_EQ(RECV_DONE(&b, IBV_WC_SUCCESS).byte_len, MiB);
		CHECK(!memcmp(a.buffer, b.buffer, MiB));
		CHECK_GE(counter(&b, "rcvd_not_resident") - before, 1);
		CHECK_LE(counter(&b, "rcvd_not_resident") - before, 8);
	}
}

int main(void)
{
	add_case(every_operation, "every operation, with no page present");
	add_case(long_read, "a long READ waits for its pages, and does not go back for each");
	add_case(invalidation_under_traffic, "pages that keep going away under traffic");
	add_case(only_what_is_used, "only the pages of a message come in");
	add_case(new_mapping, "a region follows a new mapping");
	add_case(fork_keeps_its_copy, "a write after fork does not reach the child");
	add_case(read_only_page, "a read-only page is an access error, and nothing is written");
	add_case(unmapped_source, "sending from a hole");
	add_case(unmapped_receive, "receiving into a hole");
	add_case(implicit_region, "an implicit region follows mmap, fork and munmap");
	add_case(implicit_region_ends_with_user_space, "an implicit region has none of the kernel's memory");
	add_case(unreliable_connection, "UC receives and WRITEs of 1 MiB, with no page present");
	add_case(bad_ranges, "ranges that cannot be registered");
	add_case(kernel_addresses, "the kernel's addresses and tagged ones are refused");
	return run_cases();
}
