// SPDX-License-Identifier: GPL-2.0
/* Page faults of on-demand regions: what they cost, and what a slow or stalled one holds up. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lib/qp_types.h"
#include "lib/transfer.h"

#define PAGE 4096UL
#define SIZE (16 * PAGE)

static struct ibv_mr *on_demand(void *start)
{
	return register_memory(b.pd, start, SIZE, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
}

static void write_to(struct ibv_mr *mr)
{
	struct request request;

	fill(a.buffer, SIZE, 1);
	prepare(&request, &a, IBV_WR_RDMA_WRITE, 0, SIZE);
	set_target(&request, (uintptr_t)mr->addr, mr->rkey);
	post(&a, &request);
}

static void expect_written(struct ibv_mr *mr)
{
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(mr->addr, a.buffer, SIZE));
}

/* With the RNR timer that the CM sets, no retry to spend on it, and no timeout to make up for a drop. */
static void first_touch(const void *negotiate)
{
	long long naks = counter(&b, "send_rnr_err");
	struct ibv_sge sge;
	struct ibv_mr *mr;

	settings.min_rnr_timer = settings.rnr_retry = settings.timeout = 0;
	sh("rrdma dev set ra negotiate %s", (const char *)negotiate);
	connect_pair();
	write_to(mr = on_demand(map_memory(SIZE)));
	expect_written(mr);

	mr = on_demand(map_memory(SIZE));
	sge = (struct ibv_sge){ (uintptr_t)mr->addr, SIZE, mr->lkey };
	post_recv_list(&b, &sge, 1);
	submit(&a, IBV_WR_SEND, 0, SIZE);
	expect_written(mr);
	CHECK_EQ(counter(&b, "send_rnr_err"), naks);
}

static void unreliable_first_touch(void)
{
	struct ibv_mr *mr;

	connect_pair_as(IBV_QPT_UC, 0);
	write_to(mr = on_demand(map_memory(SIZE)));
	post_recv(&b, 0, 0);
	submit(&a, IBV_WR_SEND, 0, 0);
	RECV_DONE(&b, IBV_WC_SUCCESS);
	expect_written(mr);
}

static void resident(void)
{
	long long misses = counter(&b, "rcvd_not_resident");
	struct ibv_mr *mr;

	connect_pair();
	write_to(mr = on_demand(memset(map_memory(SIZE), 1, SIZE)));
	expect_written(mr);
	CHECK_EQ(counter(&b, "rcvd_not_resident"), misses);
}

/* Memory whose faults are heard of on a descriptor, and not answered. */
struct trap {
	void *memory;
	int fd;
};

static struct trap userfault_trap(void)
{
	struct trap trap = { map_memory(SIZE), syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK) };

	CHECK(trap.fd >= 0);
	CHECK_EQ(ioctl(trap.fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), 0);
	CHECK_EQ(ioctl(trap.fd, UFFDIO_REGISTER, &(struct uffdio_register){
		.range = { (uintptr_t)trap.memory, SIZE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	}), 0);
	return trap;
}

static void answer(int fuse, const struct fuse_in_header *request, const void *body, size_t size)
{
	struct fuse_out_header header = {
		.len = sizeof(header) + size,
		.error = body ? 0 : -ENOSYS,
		.unique = request->unique,
	};
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)body, size } };

	CHECK_EQ(writev(fuse, parts, 2), header.len);
}

#define ANSWER(type, ...) answer(fuse, request, &(type){ __VA_ARGS__ }, sizeof(type))

/* The root of the file system is the one file. This ends once that is open. */
static void *serve_fuse(void *descriptor)
{
	static union {
		struct fuse_in_header header;
		char bytes[FUSE_MIN_READ_BUFFER + 4 * KiB];
	} buffer;
	const struct fuse_in_header *request = &buffer.header;
	int fuse = *(int *)descriptor;

	do {
		CHECK(read(fuse, &buffer, sizeof(buffer)) > 0);
		if (request->opcode == FUSE_INIT)
			ANSWER(struct fuse_init_out, .major = 7, .minor = 31, .max_write = PAGE);
		else if (request->opcode == FUSE_GETATTR)
			ANSWER(struct fuse_attr_out, .attr_valid = 1000,
			       .attr = { .ino = 1, .size = SIZE, .mode = S_IFREG | 0666, .nlink = 1 });
		else if (request->opcode == FUSE_OPEN)
			ANSWER(struct fuse_open_out, .open_flags = FOPEN_NOFLUSH);
		else
			answer(fuse, request, NULL, 0);
	} while (request->opcode != FUSE_OPEN);
	return NULL;
}

static struct trap fuse_trap(void)
{
	struct trap trap = { .fd = open("/dev/fuse", O_RDWR | O_CLOEXEC) };
	char path[] = "/tmp/fuse-XXXXXX", options[80];
	struct stat status;
	pthread_t server;
	int file;

	CHECK(trap.fd >= 0 && mkstemp(path) >= 0);
	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", trap.fd);
	CHECK_EQ(mount("stall", path, "fuse", 0, options), 0);
	CHECK_EQ(pthread_create(&server, NULL, serve_fuse, &trap.fd), 0);
	CHECK_EQ(stat(path, &status), 0);
	CHECK((file = open(path, O_RDONLY | O_CLOEXEC)) >= 0);
	CHECK_EQ(pthread_join(server, NULL), 0);
	trap.memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
	CHECK(trap.memory != MAP_FAILED && !umount2(path, MNT_DETACH) && !unlink(path));
	return trap;
}

static struct ibv_mr *spring(struct trap trap)
{
	struct ibv_mr *mr = on_demand(trap.memory);

	write_to(mr);
	WAIT_FOR(is_readable(trap.fd));
	return mr;
}

static void supply(struct trap trap)
{
	CHECK_EQ(ioctl(trap.fd, UFFDIO_COPY, &(struct uffdio_copy){
		.dst = (uintptr_t)trap.memory, .src = (uintptr_t)b.buffer, .len = SIZE,
	}), 0);
}

static void post_copy(void)
{
	struct trap trap = userfault_trap();
	struct ibv_mr *mr;

	settings.rnr_retry = 0;
	connect_pair();
	mr = spring(trap);
	supply(trap);
	expect_written(mr);
}

/* Silence would use the retries up in half a second. */
static void outlasts_retries(void)
{
	struct trap trap = userfault_trap();
	long long naks = counter(&a, "rcvd_rnr_err");
	struct ibv_mr *mr;

	settings.timeout = debug_kernel() ? 16 : 14;
	connect_pair();
	mr = spring(trap);
	WAIT_FOR(counter(&a, "rcvd_rnr_err") > naks + 30);
	supply(trap);
	expect_written(mr);
}

static void stalled(struct trap trap)
{
	struct ibv_mr *mr;
	struct end stuck;

	connect_pair();
	mr = spring(trap);
	stuck = b;

	doing("using another QP of the process, which has page faults too");
	connect_pair();
	write_to(on_demand(map_memory(SIZE)));
	SEND_DONE(&a, IBV_WC_SUCCESS);

	doing("destroying what the fault is for");
	CHECK_EQ(ibv_dereg_mr(mr), 0);
	CHECK_EQ(ibv_destroy_qp(stuck.qp), 0);

	doing("deleting the link under another");
	spring(userfault_trap());
	sh("rdma link delete rb && ip -n b link set vb alias free");
	sh("ip netns exec b rdma link add rb type ${RRDMA_LINK_TYPE:-rxe} netdev vb");
}

static void stalled_by_fuse(void)
{
	stalled(fuse_trap());
}

static void stalled_by_userfaultfd(void)
{
	stalled(userfault_trap());
}

/* More than one user may have threads for. */
static void many_stalls(void)
{
	struct trap trap = userfault_trap();
	struct end requesters[140];
	struct ibv_mr *mr;

	connect_pair();
	mr = on_demand(trap.memory);
	FOR_EACH(requester, requesters) {
		a.qp = create_qp(&a);
		b.qp = create_qp(&b);
		a.self.qpn = a.qp->qp_num;
		b.self.qpn = b.qp->qp_num;
		join_ends(&a, &b);
		write_to(mr);
		*requester = a;
	}
	WAIT_FOR(is_readable(trap.fd));
	supply(trap);
	FOR_EACH(requester, requesters)
		CHECK_EQ(next_completion(requester->send_cq).status, IBV_WC_SUCCESS);
}

static void netdev_deleted(void)
{
	connect_pair();
	spring(fuse_trap());
	sh("ip -n b link delete vb");
	/* A work item deletes the link, outside the RTNL. */
	WAIT_FOR(access("/sys/class/infiniband/rb", F_OK));
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_row(first_touch, "off", "the first touch of a page costs no RNR NAK and no timeout");
	add_row(first_touch, "on", "nor between two ends that negotiate");
	add_case(unreliable_first_touch, "nor does it cost UC a message");
	add_case(resident, "pages that are resident at registration need no fault");
	add_case(post_copy, "a userfaultfd supplies the pages");
	add_case(outlasts_retries, "a fault may outlast the requester's retries");
	add_case(many_stalls, "faults beyond a user's threads wait their turn");
	add_case(stalled_by_userfaultfd, "a stalled userfaultfd holds up only its QP");
	add_case(stalled_by_fuse, "a stalled FUSE server holds up only its QP");
	/* This takes the network away. */
	add_case(netdev_deleted, "the netdev can be deleted under a stalled fault");
	return run_cases();
}
