// SPDX-License-Identifier: GPL-2.0
/* polled_io DISK: write to it and read that back, by requests whose completions are polled for. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/harness.h"

#define SIZE (64 * KiB)

static uint8_t written[SIZE] __attribute__((aligned(4096)));
static uint8_t read_back[SIZE] __attribute__((aligned(4096)));
static struct io_uring_params layout = { .flags = IORING_SETUP_IOPOLL | IORING_SETUP_NO_SQARRAY };
static struct io_uring_sqe *request;
static const char *path;
static char *rings;
static int ring, disk;

#define WORD(offset) ((_Atomic unsigned int *)(rings + (offset)))

static void transfer(int opcode, void *buffer, off_t offset)
{
	struct io_uring_cqe *completions = (void *)(rings + layout.cq_off.cqes);

	*request = (struct io_uring_sqe){
		.opcode = opcode, .fd = disk, .addr = (uintptr_t)buffer, .len = SIZE, .off = offset,
	};
	++*WORD(layout.sq_off.tail);
	CHECK_EQ(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0), 1);
	while (*WORD(layout.cq_off.head) == *WORD(layout.cq_off.tail))
		CHECK_GE(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0), 0);
	CHECK_EQ(completions[*WORD(layout.cq_off.head) % layout.cq_entries].res, SIZE);
	++*WORD(layout.cq_off.head);
}

static void round_trips(void)
{
	CHECK_GE(disk = open(path, O_RDWR | O_DIRECT), 0);
	CHECK_GE(ring = syscall(SYS_io_uring_setup, 1, &layout), 0);
	rings = mmap(NULL, 4 * KiB, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	request = mmap(NULL, 4 * KiB, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	CHECK(rings != MAP_FAILED && request != MAP_FAILED);
	for (int i = 0; i < 32; i++) {
		for (size_t at = 0; at < SIZE; at++)
			written[at] = random();
		transfer(IORING_OP_WRITE, written, i * SIZE);
		transfer(IORING_OP_READ, read_back, i * SIZE);
		CHECK(!memcmp(written, read_back, SIZE));
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		FAIL("usage: polled_io DISK");
	path = argv[1];
	add_case(round_trips, "what is written is read back");
	return run_cases();
}
