// SPDX-License-Identifier: GPL-2.0
/*
 * goodput write|send|read RAMP SECONDS DEVICE ADDRESS [DEVICE ADDRESS]...
 *
 * From each device but the first, keep 64 KiB messages going to the first, and compare the data of
 * each. Prints each sender's bits per second, over SECONDS that begin after RAMP seconds.
 */
#include <poll.h>

#include "lib/rc.h"

#define MESSAGE (64 * KiB)
#define DEPTH 16
#define MAX_SENDERS 8

static enum ibv_wr_opcode opcode;

static struct stream {
	struct end near, far;
	long long counted;
} streams[MAX_SENDERS];

static size_t slot(uint64_t message)
{
	return message % DEPTH * MESSAGE;
}

static void post_next(struct stream *stream)
{
	struct end *source = opcode == IBV_WR_RDMA_READ ? &stream->far : &stream->near;
	uint64_t message = stream->near.sends_posted;

	/* Every packet differs from what its place held before. */
	for (size_t at = 0; at < MESSAGE; at += KiB)
		*(uint64_t *)(source->buffer + slot(message) + at) = message;
	if (opcode == IBV_WR_SEND)
		post_recv(&stream->far, slot(message), MESSAGE);
	submit(&stream->near, opcode, slot(message), MESSAGE);
}

/* Sleeps between completions, since the stack may need the only CPU. Returns how many it took. */
static int collect(struct stream *stream)
{
	struct end *near = &stream->near;
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;
	int count = 0;

	CHECK_EQ(ibv_get_cq_event(near->channel, &cq, &context), 0);
	ibv_ack_cq_events(cq, 1);
	CHECK_EQ(ibv_req_notify_cq(cq, 0), 0);
	for (; count < DEPTH && ibv_poll_cq(cq, 1, &wc) == 1; count++) {
		size_t at = slot(near->sends_done++);

		if (wc.status)
			FAIL("%s: %s", near->device, ibv_wc_status_str(wc.status));
		if (opcode == IBV_WR_SEND)
			RECV_DONE(&stream->far, IBV_WC_SUCCESS);
		CHECK(!memcmp(near->buffer + at, stream->far.buffer + at, MESSAGE));
	}
	for (int i = 0; i < count; i++)
		post_next(stream);
	return count;
}

static void open_stream(struct stream *stream, char **receiver, char **sender)
{
	stream->far = (struct end){ .device = receiver[0], .address = receiver[1] };
	stream->near = (struct end){ .device = sender[0], .address = sender[1] };
	open_end(&stream->far);
	open_end(&stream->near);
	fill(stream->far.buffer, settings.buffer_size, 1);
	fill(stream->near.buffer, settings.buffer_size, 2);
	connect_end(&stream->far, &stream->near.self);
	connect_end(&stream->near, &stream->far.self);
	CHECK_EQ(ibv_req_notify_cq(stream->near.send_cq, 0), 0);
}

int main(int argc, char **argv)
{
	int count = (argc - 6) / 2;
	struct pollfd channels[MAX_SENDERS];
	double ramp_end, first = 0, last = 0;

	if (count < 1 || count > MAX_SENDERS || argc % 2)
		FAIL("usage: goodput write|send|read RAMP SECONDS DEVICE ADDRESS [DEVICE ADDRESS]...");
	opcode = *argv[1] == 'w' ? IBV_WR_RDMA_WRITE : *argv[1] == 's' ? IBV_WR_SEND : IBV_WR_RDMA_READ;
	settings.buffer_size = DEPTH * MESSAGE;
	/* 67 ms, as perftest has it. */
	settings.timeout = 14;
	for (int i = 0; i < count; i++) {
		open_stream(&streams[i], argv + 4, argv + 6 + 2 * i);
		channels[i] = (struct pollfd){ streams[i].near.channel->fd, POLLIN, 0 };
	}
	for (int i = 0; i < count * DEPTH; i++)
		post_next(&streams[i % count]);

	/* The time runs from one batch of completions to another, so that none is counted in part. */
	ramp_end = now() + atof(argv[2]);
	while (!first || last - first < atof(argv[3])) {
		CHECK_GE(poll(channels, count, wait_seconds() * 1000), 1);
		for (int i = 0; i < count; i++) {
			double time = now();
			int done = channels[i].revents ? collect(&streams[i]) : 0;

			if (done && first) {
				streams[i].counted += done;
				last = time;
			} else if (done && time >= ramp_end) {
				first = time;
			}
		}
	}
	for (int i = 0; i < count; i++)
		printf("%.0f\n", streams[i].counted * MESSAGE * 8 / (last - first));
	return 0;
}
