// SPDX-License-Identifier: GPL-2.0
/* The umad and issm files of the two active ibloop ports, with good input and with bad. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "lib/mad.h"

#define IS_SM 2
#define MAX_REASSEMBLIES 128

static struct agent client, server;
static void *volatile no_memory = (void *)8;

static void start(uint8_t class, enum role role)
{
	client = open_agent("ibloop0", class, role);
	server = open_agent("ibloop1", class, SERVER);
}

static struct message to_server(uint8_t method, uint32_t tid, int length)
{
	struct message message = make_message(&client, method, tid, length);

	address_to_lid(&message, "ibloop1");
	return message;
}

/* 0, or the errno. */
static int write_raw(struct message *message, int length)
{
	return write(client.fd, message->umad, sizeof(*message->umad) + length) < 0 ? errno : 0;
}

static void claims(void)
{
	struct agent other;

	start(PLAIN_CLASS, CLIENT);
	CHECK_EQ(try_agent(&other, "ibloop1", PLAIN_CLASS, SERVER), EINVAL);
	CHECK_EQ(try_agent(&other, "ibloop1", 0x70, SERVER), EINVAL);
	CHECK_EQ(try_agent(&other, "ibloop1", PLAIN_CLASS + 1, SERVER), 0);
	CHECK_EQ(try_agent(&other, "ibloop0", PLAIN_CLASS, SERVER), 0);
	CHECK_EQ(umad_unregister(server.port, server.id), 0);
	CHECK_ERRNO(umad_unregister(server.port, server.id), EINVAL);
	CHECK_EQ(try_agent(&other, "ibloop1", PLAIN_CLASS, SERVER), 0);

	for (int id = 1; id < 32; id++)
		CHECK_EQ(umad_register(client.port, PLAIN_CLASS, 1, 0, NULL), id);
	CHECK(umad_register(client.port, PLAIN_CLASS, 1, 0, NULL) < 0);
}

static void same_tid_from_two_agents(void)
{
	struct agent second = open_agent("ibloop0", PLAIN_CLASS, CLIENT);
	struct message request, arrived[2];

	start(PLAIN_CLASS, CLIENT);
	request = to_server(UMAD_METHOD_GET, 5, MAD_SIZE);
	ask(&client, &request);
	CHECK_EQ(write_raw(&request, MAD_SIZE), EINVAL);
	ask(&second, &request);
	FOR_EACH(message, arrived)
		*message = receive_message(&server);
	for (int i = 1; i >= 0; i--) {
		arrived[i].mad->data[0] = i;
		turn_around(&arrived[i]);
		send_message(&server, &arrived[i], 0, 0);
	}
	CHECK_EQ(receive_message(&client).mad->data[0], 0);
	CHECK_EQ(receive_message(&second).mad->data[0], 1);
}

static void unclaimed_get(void)
{
	struct message request;

	client = open_agent("ibloop0", PLAIN_CLASS, CLIENT);
	request = to_server(UMAD_METHOD_GET, 1, MAD_SIZE);
	ask(&client, &request);
	CHECK_EQ(be16toh(receive_message(&client).mad->mad_hdr.status),
		 UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

static void unregistering_cancels(void)
{
	long long before = device_counter("ibloop0", "mad_unmatched_response");
	struct message request;

	start(PLAIN_CLASS, CLIENT);
	request = to_server(UMAD_METHOD_GET, 1, MAD_SIZE);
	ask(&client, &request);
	request = receive_message(&server);
	CHECK_EQ(umad_unregister(client.port, client.id), 0);
	turn_around(&request);
	send_message(&server, &request, 0, 0);
	expect_counter("ibloop0", "mad_unmatched_response", before + 1);
	CHECK(!has_message(&client));
}

static const int lengths[] = { MAD_SIZE + 1, RMPP_DATA + 64 * RMPP_SEGMENT, 300000 };

static void both_ways(const void *row)
{
	int length = *(const int *)row;
	struct message request, arrived, response;

	start(RMPP_CLASS, CLIENT);
	request = to_server(UMAD_METHOD_GET, 1, length);
	ask(&client, &request);
	/* Neither a bad buffer nor a short one loses the message. */
	WAIT_FOR(has_message(&server));
	CHECK_ERRNO(read(server.fd, no_memory, 4096), EFAULT);
	CHECK_ERRNO(read(server.fd, new_message(0).umad, sizeof(*request.umad) + 100), EINVAL);
	arrived = receive_message(&server);
	turn_around(&arrived);
	send_message(&server, &arrived, 0, 3);
	response = receive_message(&client);
	CHECK_EQ(response.length, length);
	CHECK(!memcmp(response.mad->data, request.mad->data, length - RMPP_DATA));
}

static struct message segment(uint32_t tid, uint8_t flags, uint32_t number, uint32_t length)
{
	struct message message = to_server(UMAD_METHOD_SEND, tid, MAD_SIZE);

	message.mad->rmpp_hdr = (struct umad_rmpp_hdr){
		.rmpp_version = 1,
		.rmpp_type = RMPP_TYPE_DATA,
		.rmpp_rtime_flags = RMPP_ACTIVE | flags,
		.seg_num = htobe32(number),
		.paylen_newwin = htobe32(length),
	};
	return message;
}

static const struct bad_segment {
	const char *name;
	uint8_t version, type, flags;
	uint32_t number, length;
} bad_segments[] = {
	{ "a first segment with number 2", 1, RMPP_TYPE_DATA, RMPP_FIRST, 2, 0 },
	{ "segment 1 without the First flag", 1, RMPP_TYPE_DATA, 0, 1, 0 },
	{ "a last segment longer than a MAD", 1, RMPP_TYPE_DATA, RMPP_FIRST | RMPP_LAST, 1, 5000 },
	{ "RMPP version 2", 2, RMPP_TYPE_DATA, RMPP_FIRST, 1, 0 },
	{ "an unknown RMPP type", 1, 9, RMPP_FIRST, 1, 0 },
};

static void bad_segment(const void *row)
{
	long long before = device_counter("ibloop1", "mad_rmpp_malformed");
	const struct bad_segment *bad = row;
	struct message message;

	start(RMPP_CLASS, OWN_RMPP);
	message = segment(1, bad->flags, bad->number, bad->length);
	message.mad->rmpp_hdr.rmpp_version = bad->version;
	message.mad->rmpp_hdr.rmpp_type = bad->type;
	send_message(&client, &message, 0, 0);
	CHECK_EQ(receive_message(&client).mad->rmpp_hdr.rmpp_type, RMPP_TYPE_ABORT);
	expect_counter("ibloop1", "mad_rmpp_malformed", before + 1);
	CHECK(!has_message(&server));
}

static void unfinished_transfers(void)
{
	long long before = device_counter("ibloop1", "mad_rmpp_refused");
	int count = 4 * MAX_REASSEMBLIES;

	start(RMPP_CLASS, OWN_RMPP);
	for (int tid = 0; tid < count; tid++) {
		struct message message = segment(tid, RMPP_FIRST, 1, 0);

		send_message(&client, &message, 0, 0);
		CHECK_EQ(receive_message(&client).mad->rmpp_hdr.rmpp_type,
			 tid < MAX_REASSEMBLIES ? RMPP_TYPE_ACK : RMPP_TYPE_STOP);
	}
	expect_counter("ibloop1", "mad_rmpp_refused", before + count - MAX_REASSEMBLIES);
}

/* One short transfer at a time: each has 40 s, and the debug kernel needs longer for several MiB. */
static void reader_that_never_reads(void)
{
	long long before = device_counter("ibloop1", "mad_agent_dropped");
	int length = 256 * KiB, room = 4 * MiB / length;

	start(RMPP_CLASS, CLIENT);
	for (int tid = 0; tid < room + 2; tid++) {
		struct message message = to_server(UMAD_METHOD_SEND, tid, length);
		long long received = device_counter("ibloop1", "mad_rcvd");

		send_message(&client, &message, 0, 3);
		WAIT_FOR(device_counter("ibloop1", "mad_rcvd") >= received + length / RMPP_SEGMENT);
	}
	expect_counter("ibloop1", "mad_agent_dropped", before + 2);
}

static void bad_writes(void)
{
	struct message message;

	start(PLAIN_CLASS, CLIENT);
	message = to_server(UMAD_METHOD_SEND, 1, MAD_SIZE);
	CHECK_EQ(write_raw(&message, 35), EINVAL);
	CHECK_EQ(write_raw(&message, MAD_SIZE + 1), EINVAL);
	CHECK_ERRNO(write(client.fd, no_memory, 320), EFAULT);
	message.umad->agent_id = 1;
	CHECK_EQ(write_raw(&message, MAD_SIZE), EIO);
	message.umad->agent_id = 32;
	CHECK_EQ(write_raw(&message, MAD_SIZE), EINVAL);
	CHECK_ERRNO(ioctl(client.fd, _IO(0x1b, 3)), EINVAL);
	CHECK_ERRNO(ioctl(client.fd, _IO(0x1b, 99)), ENOTTY);
	CHECK(!has_message(&server));
}

/* Their headers are mostly plausible, so that they get past the first checks. */
static void random_mads(void)
{
	struct agent smi = open_agent("ibloop0", UMAD_CLASS_SUBN_DIRECTED_ROUTE, CLIENT);
	long long before = device_counter("ibloop1", "mad_rcvd");
	int count = debug_kernel() ? 500 : 2000, taken = 0;
	struct message message, directed;
	uint64_t state = first_seed();

	start(RMPP_CLASS, OWN_RMPP);
	for (int i = 0; i < count; i++) {
		uint64_t bits = random_next(&state);

		message = segment(bits % 8, bits >> 3 & 6, bits >> 6 & 3, bits >> 8 & 511);
		message.mad->rmpp_hdr.rmpp_type = bits >> 17 & 1 ?: bits >> 18 & 7;
		((uint8_t *)message.mad)[(bits >> 21) % 48] ^= bits >> 32 & 1 ? bits >> 33 : 0;
		message.mad->mad_hdr.mgmt_class = RMPP_CLASS;
		taken += !write_raw(&message, MAD_SIZE);

		/* Only Gets: a Set would take the port down. */
		directed = make_smp(bits >> 41 & 3, i);
		((uint8_t *)directed.mad)[4 + (bits >> 43) % 32] ^= bits >> 56;
		umad_send(smi.port, smi.id, directed.umad, MAD_SIZE, 0, 0);
	}
	CHECK_GE(taken, count / 2);
	WAIT_FOR(device_counter("ibloop1", "mad_rcvd") >= before + count / 4);
	directed = make_smp(1, count);
	send_message(&smi, &directed, 1000, wait_seconds());
	CHECK_EQ(umad_status(receive_message(&smi).umad), 0);
}

static uint32_t capabilities(void)
{
	umad_port_t port;

	CHECK_EQ(umad_get_port("ibloop1", 1, &port), 0);
	return be32toh(port.capmask);
}

static int open_issm(int flags)
{
	char path[100];

	CHECK_EQ(umad_get_issm_path("ibloop1", 1, path, sizeof(path)), 0);
	return open(path, O_RDWR | flags);
}

static void *wait_for_issm(void *unused)
{
	return open_issm(0) < 0 ? (void *)(long)errno : unused;
}

static void issm(void)
{
	pthread_t waiter;
	void *error;
	int fd;

	CHECK(!(capabilities() & IS_SM));
	fd = open_issm(0);
	CHECK(capabilities() & IS_SM);
	CHECK_ERRNO(open_issm(O_NONBLOCK), EAGAIN);
	close(fd);
	CHECK(!(capabilities() & IS_SM));

	fd = open_issm(0);
	CHECK_EQ(pthread_create(&waiter, NULL, wait_for_issm, NULL), 0);
	usleep(100000);
	CHECK_EQ(pthread_tryjoin_np(waiter, &error), EBUSY);
	close(fd);
	CHECK(!pthread_join(waiter, &error) && !error);
	CHECK(capabilities() & IS_SM);
}

static void *wait_for_end(void *fd)
{
	char buffer[16 * KiB];
	ssize_t length;

	CHECK_EQ(fcntl((long)fd, F_SETFL, 0), 0);
	while ((length = read((long)fd, buffer, sizeof(buffer))) > 0)
		continue;
	return (void *)(long)(length ? errno : 0);
}

static void *keep_sending(void *unused)
{
	struct message message = to_server(UMAD_METHOD_SEND, 0, MAD_SIZE);
	int error;

	/* Until it fails for another reason than that the queues are full */
	for (int tid = 100; !(error = write_raw(&message, MAD_SIZE)) || error == ENOMEM; tid++) {
		message.mad->mad_hdr.tid = htobe64(tid);
		usleep(1000);
	}
	return error == EIO ? unused : (void *)(long)error;
}

static void removal(void)
{
	struct agent raw = open_agent("ibloop0", RMPP_CLASS, OWN_RMPP);
	struct message request, half;
	struct {
		void *(*run)(void *);
		long argument, result;
		pthread_t thread;
	} waiters[] = {
		{ .run = wait_for_end, .argument = snoop("ibloop0", 0) },
		{ .run = wait_for_end, .result = EIO },
		{ .run = wait_for_issm, .result = ENXIO },
		{ .run = keep_sending },
	};
	int idle = snoop("ibloop1", 4);
	void *result;

	start(RMPP_CLASS, CLIENT);
	waiters[1].argument = server.fd;
	request = to_server(UMAD_METHOD_GET, 1, 10000);
	ask(&client, &request);
	half = segment(2, RMPP_FIRST, 1, 0);
	send_message(&raw, &half, 0, 0);
	CHECK_GE(open_issm(0), 0);
	FOR_EACH(waiter, waiters)
		CHECK_EQ(pthread_create(&waiter->thread, NULL, waiter->run,
					(void *)waiter->argument), 0);
	usleep(300000);

	sh("rmmod rrdma_ibloop");
	FOR_EACH(waiter, waiters) {
		CHECK_EQ(pthread_join(waiter->thread, &result), 0);
		CHECK_EQ((long)result, waiter->result);
	}
	/* What a stream holds can still be read. */
	CHECK_EQ(next_record(idle).length, MAD_SIZE);
	CHECK(umad_register(client.port, PLAIN_CLASS, 1, 0, NULL) < 0);
}

int main(void)
{
	sh("rrdma dev set ibloop0 qp_error_every 0 drop_every 0");
	sh("rrdma dev set ibloop1 qp_error_every 0 drop_every 0");
	add_case(claims, "a method has one agent, and a file has 32");
	add_case(same_tid_from_two_agents, "responses find their agents by TID");
	add_case(unclaimed_get, "an unclaimed Get is answered as unsupported");
	add_case(unregistering_cancels, "unregistering cancels an agent's requests");
	FOR_EACH(length, lengths)
		add_row(both_ways, length, "RMPP, %d bytes each way", *length);
	FOR_EACH(bad, bad_segments)
		add_row(bad_segment, bad, "aborted and counted: %s", bad->name);
	add_case(unfinished_transfers, "unfinished transfers are bounded");
	add_case(reader_that_never_reads, "what an agent leaves unread is bounded");
	add_case(bad_writes, "bad writes and ioctls");
	add_case(random_mads, "random MADs");
	add_case(issm, "issm is exclusive, and sets IsSM");
	/* This comes last, since it leaves no ports. */
	add_case(removal, "removing the device under agents, transfers and snoopers");
	return run_cases();
}
