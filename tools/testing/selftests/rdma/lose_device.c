// SPDX-License-Identifier: GPL-2.0
/*
 * lose_device COMMAND: keep a connection busy, and run COMMAND, which takes the device ra away.
 * It must not wait for this program, which must learn of the loss and come to no harm.
 */
#include <poll.h>
#include <pthread.h>

#include "lib/transfer.h"

static _Atomic bool reader_woke;

static void *blocked_reader(void *unused)
{
	struct ibv_cq *cq;
	void *context;

	CHECK_ERRNO(ibv_get_cq_event(a.channel, &cq, &context), EIO);
	reader_woke = true;
	return unused;
}

/* Keeps ringing the doorbell while the device goes, until that fails. */
static void *busy_writer(void *unused)
{
	struct ibv_send_wr *bad;
	struct request request;
	struct ibv_wc wc;

	prepare(&request, &a, IBV_WR_RDMA_WRITE, 0, 8 * KiB);
	while (ibv_post_send(a.qp, &request.wr, &bad) != EIO) {
		ibv_poll_cq(a.send_cq, 1, &wc);
		usleep(5000);
		/* A full queue rings no doorbell. */
		if (ibv_req_notify_cq(a.recv_cq, 1) == EIO)
			break;
	}
	return unused;
}

static bool commands_fail(void)
{
	struct ibv_port_attr port;

	return ibv_query_port(a.context, 1, &port) == EIO;
}

static void expect_fatal_event(void)
{
	struct ibv_async_event event;

	/* The port, its addresses and the QP may all fail first. */
	do {
		WAIT_FOR(is_readable(a.context->async_fd));
		CHECK_EQ(ibv_get_async_event(a.context, &event), 0);
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
}

static void expect_events_to_end(void)
{
	struct pollfd events = { .fd = a.context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	while (!ibv_get_async_event(a.context, &event))
		ibv_ack_async_event(&event);
	CHECK_EQ(errno, EIO);
	CHECK(poll(&events, 1, 0) == 1 && (events.revents & POLLERR));
}

int main(int argc, char **argv)
{
	pthread_t reader, writer;

	if (argc != 2)
		FAIL("usage: lose_device COMMAND");
	alarm(6 * wait_seconds());
	connect_pair();
	transfer_all(5000);
	/* With no receive posted, this keeps a timer and incoming packets going. */
	submit(&b, IBV_WR_SEND, 0, 100);
	CHECK_EQ(pthread_create(&reader, NULL, blocked_reader, NULL), 0);
	CHECK_EQ(pthread_create(&writer, NULL, busy_writer, NULL), 0);

	sh("%s", argv[1]);

	expect_fatal_event();
	WAIT_FOR(commands_fail());
	WAIT_FOR(reader_woke);
	WAIT_FOR(!pthread_tryjoin_np(writer, NULL));
	expect_events_to_end();
	CHECK_REFUSED(ibv_alloc_pd(a.context), EIO);
	CHECK_REFUSED(ibv_create_cq(a.context, 1, NULL, NULL, 0), EIO);
	CHECK_REFUSED(ibv_reg_mr(a.pd, a.buffer, 100, 0), EIO);
	CHECK_EQ(touch_rings(), 8);
	/* At most the buffer of b is still pinned. */
	WAIT_FOR(read_number("VmPin:", "/proc/self/status") * KiB <= settings.buffer_size);
	CHECK_EQ(ibv_close_device(a.context), 0);
	return 0;
}
