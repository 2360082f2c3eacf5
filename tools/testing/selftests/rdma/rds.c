// SPDX-License-Identifier: GPL-2.0
/* rds ADDRESS ADDRESS: messages and RDMA between two RDS sockets, over the RDMA transport. */
#include <arpa/inet.h>
#include <linux/rds.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "lib/harness.h"

#define LARGEST (128 * KiB)

static struct sockaddr_in addresses[2];
static int sockets[2];
static uint8_t sent[LARGEST] __attribute__((aligned(4096)));
static uint8_t received[LARGEST] __attribute__((aligned(4096)));

static void open_sockets(void)
{
	int transport = RDS_TRANS_IB, room = 4 * LARGEST;
	struct timeval patience = { .tv_sec = 30 };

	for (int i = 0; i < 2; i++) {
		CHECK_GE(sockets[i] = socket(AF_RDS, SOCK_SEQPACKET, 0), 0);
		CHECK_EQ(setsockopt(sockets[i], SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(int)), 0);
		CHECK_EQ(setsockopt(sockets[i], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(int)), 0);
		CHECK_EQ(setsockopt(sockets[i], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), 0);
		CHECK_EQ(bind(sockets[i], (void *)&addresses[i], sizeof(addresses[i])), 0);
	}
}

static void scramble(void)
{
	for (size_t i = 0; i < LARGEST; i++)
		sent[i] = random();
}

static void messages(void)
{
	static const long sizes[] = { 1, 1000, 4096, 4097, 70001, LARGEST };

	open_sockets();
	for (int round = 0; round < 6; round++) {
		FOR_EACH(size, sizes) {
			struct iovec pieces[] = { { sent, *size / 3 }, { sent + *size / 3, *size - *size / 3 } };
			struct msghdr message = {
				.msg_name = &addresses[1], .msg_namelen = sizeof(addresses[1]),
				.msg_iov = pieces, .msg_iovlen = 2,
			};

			scramble();
			CHECK_EQ(sendmsg(sockets[0], &message, 0), *size);
			CHECK_EQ(recv(sockets[1], received, LARGEST, 0), *size);
			CHECK(!memcmp(sent, received, *size));
		}
	}
}

/* The message follows the WRITE, and so tells the receiver that it is done. */
static void rdma_write(void)
{
	rds_rdma_cookie_t cookie;
	struct rds_get_mr_args region = {
		.vec = { (uintptr_t)received, LARGEST }, .cookie_addr = (uintptr_t)&cookie,
		.flags = RDS_RDMA_READWRITE,
	};
	struct rds_iovec local[] = { { (uintptr_t)sent, 5000 }, { (uintptr_t)sent + 5000, LARGEST - 5000 } };
	struct rds_rdma_args write = {
		.remote_vec = { 0, LARGEST }, .local_vec_addr = (uintptr_t)local, .nr_local = 2,
		.flags = RDS_RDMA_READWRITE,
	};
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(write)) + CMSG_SPACE(sizeof(region))];
	} control = {};
	char note = 'x';
	struct iovec piece = { &note, 1 };
	struct msghdr message = {
		.msg_namelen = sizeof(addresses[0]), .msg_iov = &piece, .msg_iovlen = 1,
		.msg_control = &control,
	};

	open_sockets();
	/* A region is registered through a connection, so that must be up. */
	CHECK_EQ(sendto(sockets[1], &note, 1, 0, (void *)&addresses[0], sizeof(addresses[0])), 1);
	CHECK_EQ(recv(sockets[0], &note, 1, 0), 1);

	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(region)), SOL_RDS, RDS_CMSG_RDMA_MAP };
	memcpy(CMSG_DATA(&control.header), &region, sizeof(region));
	message.msg_name = &addresses[0];
	message.msg_controllen = CMSG_SPACE(sizeof(region));
	CHECK_EQ(sendmsg(sockets[1], &message, 0), 1);
	CHECK_EQ(recv(sockets[0], &note, 1, 0), 1);

	scramble();
	write.cookie = cookie;
	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(write)), SOL_RDS, RDS_CMSG_RDMA_ARGS };
	memcpy(CMSG_DATA(&control.header), &write, sizeof(write));
	message.msg_name = &addresses[1];
	message.msg_controllen = CMSG_SPACE(sizeof(write));
	CHECK_EQ(sendmsg(sockets[0], &message, 0), 1);
	CHECK_EQ(recv(sockets[1], &note, 1, 0), 1);
	CHECK(!memcmp(sent, received, LARGEST));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		FAIL("usage: rds ADDRESS ADDRESS");
	for (int i = 0; i < 2; i++) {
		addresses[i] = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(4000) };
		addresses[i].sin_addr.s_addr = inet_addr(argv[1 + i]);
	}
	add_case(messages, "messages of 1 byte to 128 KiB");
	add_case(rdma_write, "a WRITE to a region that the peer has lent");
	return run_cases();
}
