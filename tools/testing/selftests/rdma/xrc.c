// SPDX-License-Identifier: GPL-2.0
/* XRC. The initiator is on a, and the target and its SRQs on b. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_ether.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/events.h"
#include "lib/qp_types.h"
#include "lib/xrc.h"

#define LENGTH 5000

static struct ibv_xrcd *xrcd;
static struct ibv_srq *srq;

static void start_with(int fd)
{
	open_end(&a);
	open_end(&b);
	xrcd = open_xrcd(&b, fd, O_CREAT);
	join_xrc(&a, &b, xrcd);
	CHECK(srq = create_xrc_srq(&b, xrcd));
}

static void start(void)
{
	start_with(-1);
}

/* Another user of b's target, with a PD, a CQ and memory of its own. */
static struct ibv_srq *open_other(struct end *other, int fd)
{
	struct ibv_xrcd *same;

	*other = b;
	open_end(other);
	CHECK(same = open_xrcd(other, fd, 0));
	CHECK(other->qp = open_target(other, same, b.self.qpn));
	return create_xrc_srq(other, same);
}

static void receive(struct end *end, struct ibv_srq *to, uint32_t length)
{
	struct ibv_sge sge = sge_at(end, 0, length);
	struct ibv_recv_wr wr = { .wr_id = ++end->recvs_posted, .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK_EQ(ibv_post_srq_recv(to, &wr, &bad), 0);
}

/* On the bytes at @offset of a's buffer, and the first of @owner's. */
static void ask(enum ibv_wr_opcode opcode, size_t offset, uint32_t length, uint32_t number,
		const struct identity *owner)
{
	struct request request;

	prepare(&request, &a, opcode, offset, length);
	set_target(&request, owner->buffer, owner->rkey);
	request.wr.qp_type.xrc.remote_srqn = number;
	request.wr.imm_data = 0x1234;
	post(&a, &request);
}

static void exercise(struct end *end, struct ibv_srq *to, uint32_t length)
{
	static const enum ibv_wr_opcode messages[] = { IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM };
	static int seed;
	uint64_t word;

	FOR_EACH(opcode, messages) {
		struct ibv_wc wc;

		fill(a.buffer, length, ++seed);
		receive(end, to, length);
		ask(*opcode, 0, length, srq_number(to), &end->self);
		SEND_DONE(&a, IBV_WC_SUCCESS);
		wc = RECV_DONE(end, IBV_WC_SUCCESS);
		CHECK(wc.byte_len == length && wc.imm_data == 0x1234);
		CHECK(!memcmp(a.buffer, end->buffer, length));
	}
	fill(end->buffer, length, ++seed);
	ask(IBV_WR_RDMA_READ, 0, length, srq_number(to), &end->self);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(!memcmp(a.buffer, end->buffer, length));

	word = *(uint64_t *)end->buffer;
	ask(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8, srq_number(to), &end->self);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK(*(uint64_t *)a.buffer == word && *(uint64_t *)end->buffer == word + 1);
}

static void every_operation(void)
{
	static const uint32_t lengths[] = { 1, 1024, 1025, 100 * KiB };

	start();
	FOR_EACH(length, lengths)
		exercise(&b, srq, *length);
}

static void on_demand(void)
{
	long long before;

	settings.on_demand = true;
	start();
	before = counter(&b, "rcvd_not_resident");
	fill(a.buffer, 100 * KiB, 1);
	receive(&b, srq, 100 * KiB);
	CHECK_EQ(madvise(b.buffer, settings.buffer_size, MADV_DONTNEED), 0);
	ask(IBV_WR_SEND, 0, 100 * KiB, srq_number(srq), &b.self);
	RECV_DONE(&b, IBV_WC_SUCCESS);
	CHECK_GE(counter(&b, "rcvd_not_resident") - before, 1);
	CHECK(!memcmp(a.buffer, b.buffer, 100 * KiB));
}

/* READs of two PDs are answered in turn, and again where their responses are lost. */
static void two_srqs_under_loss(void)
{
	int fd = fileno(tmpfile());
	struct ibv_srq *second;
	struct end other;

	settings.timeout = 15;
	start_with(fd);
	second = open_other(&other, fd);
	undo_with("tc -n a qdisc delete dev va root; tc -n b qdisc delete dev vb root");
	sh("tc -n a qdisc add dev va root netem loss 3%% seed 1; tc -n b qdisc add dev vb root netem loss 3%% seed 2");
	for (int round = 0; round < 5; round++) {
		exercise(&b, srq, LENGTH);
		exercise(&other, second, LENGTH);
		for (int i = 0; i < 8; i++)
			ask(IBV_WR_RDMA_READ, i * LENGTH, LENGTH, srq_number(i % 2 ? second : srq),
			    i % 2 ? &other.self : &b.self);
		for (int i = 0; i < 8; i++) {
			SEND_DONE(&a, IBV_WC_SUCCESS);
			CHECK(!memcmp(a.buffer + i * LENGTH, i % 2 ? other.buffer : b.buffer, LENGTH));
		}
	}
}

static void key_of_another_srq(void)
{
	int fd = fileno(tmpfile());
	struct end other;

	start_with(fd);
	fill(a.buffer, LENGTH, 1);
	ask(IBV_WR_RDMA_WRITE, 0, LENGTH, srq_number(open_other(&other, fd)), &b.self);
	SEND_DONE(&a, IBV_WC_REM_ACCESS_ERR);
	CHECK(is_untouched(&b) && is_untouched(&other));
	CHECK(expect_event(&b, IBV_EVENT_QP_ACCESS_ERR).element.qp == b.qp);
	CHECK(expect_event(&other, IBV_EVENT_QP_ACCESS_ERR).element.qp == other.qp);
}

static void srq_of_another_domain(void)
{
	struct ibv_srq *foreign;

	start();
	foreign = create_xrc_srq(&b, open_xrcd(&b, -1, O_CREAT));
	receive(&b, foreign, LENGTH);
	fill(a.buffer, LENGTH, 1);
	ask(IBV_WR_SEND, 0, LENGTH, srq_number(foreign), &b.self);
	SEND_DONE(&a, IBV_WC_REM_INV_REQ_ERR);
	expect_reason("unknown_srq", "a request names SRQ %u, which the QP's XRC domain does not have",
		      srq_number(foreign));
	CHECK(is_untouched(&b) && is_empty(b.recv_cq));
}

static void short_receive(void)
{
	start();
	receive(&b, srq, 2000);
	ask(IBV_WR_SEND, 0, LENGTH, srq_number(srq), &b.self);
	SEND_DONE(&a, IBV_WC_REM_INV_REQ_ERR);
	RECV_DONE(&b, IBV_WC_LOC_LEN_ERR);
}

static void injected_loss(void)
{
	start();
	settings.timeout = 14;
	CHECK(try_reconnect(&a));
	undo_with("rrdma fault clear rb");
	sh("rrdma fault add rb drop write_only");
	ask(IBV_WR_RDMA_WRITE, 0, 8, srq_number(srq), &b.self);
	SEND_DONE(&a, IBV_WC_SUCCESS);
	CHECK_EQ(find_reason(getpid(), "injected_drop").count, 1);
}

static void plain_rc_peer(void)
{
	start();
	replace_qp(&a, IBV_QPT_RC, NULL, 0);
	settings.timeout = 12;
	connect_end(&a, &b.self);
	fill(a.buffer, 20 * KiB, 1);
	submit(&a, IBV_WR_RDMA_WRITE, 0, 20 * KiB);
	SEND_DONE(&a, IBV_WC_RETRY_EXC_ERR);
	CHECK_GE(find_reason(getpid(), "wrong_transport").count, 1);
	CHECK(is_untouched(&b));
}

/* A child makes and connects the target. It outlives that process, and ends with its last opening. */
static void shared_between_processes(void)
{
	char path[] = "/tmp/xrcd-XXXXXX";
	int fd = mkstemp(path), up[2], down[2], status;
	struct identity target;

	open_end(&a);
	replace_qp(&a, IBV_QPT_XRC_SEND, NULL, 0);
	CHECK(fd >= 0 && !pipe(up) && !pipe(down));
	if (!fork()) {
		open_end(&b);
		CHECK(xrcd = open_xrcd(&b, open(path, O_RDONLY), O_CREAT | O_EXCL));
		CHECK(b.qp = create_target(&b, xrcd));
		b.self.qpn = b.qp->qp_num;
		connect_end(&b, &a.self);
		_exit(write(up[1], &b.self, sizeof(b.self)) < 0 || read(down[0], &status, 1) != 1);
	}
	close(up[1]);
	CHECK_EQ(read(up[0], &target, sizeof(target)), sizeof(target));
	CHECK_EQ(unlink(path), 0);
	open_end(&b);
	CHECK(xrcd = open_xrcd(&b, fd, 0));
	CHECK(b.qp = open_target(&b, xrcd, target.qpn));
	CHECK(srq = create_xrc_srq(&b, xrcd));
	CHECK(write(down[1], "", 1) == 1 && wait(&status) > 0 && status == 0);

	connect_end(&a, &target);
	CHECK_EQ(state_of(&b), IBV_QPS_RTS);
	exercise(&b, srq, LENGTH);
	CHECK_EQ(ibv_destroy_qp(b.qp), 0);
	CHECK_REFUSED(open_target(&b, xrcd, target.qpn), EINVAL);
	expect_reason("unknown_xrc_target", "open_qp gave EINVAL: the XRC domain has no receiving QP with number %u",
		      target.qpn);
}

static void files(void)
{
	int fd = fileno(tmpfile());

	open_end(&a);
	open_end(&b);
	CHECK_REFUSED(open_xrcd(&b, 999, O_CREAT), EBADF);
	expect_reason("xrcd_bad_file", "open_xrcd gave EBADF: file 999 is not open");
	CHECK_REFUSED(open_xrcd(&b, fd, 0), EAGAIN);
	expect_reason("xrcd_missing", "open_xrcd gave EAGAIN: file %d has no XRC domain on this device", fd);
	CHECK(xrcd = open_xrcd(&b, fd, O_CREAT | O_EXCL));
	CHECK_REFUSED(open_xrcd(&b, fd, O_CREAT | O_EXCL), EINVAL);
	expect_reason("xrcd_exists", "open_xrcd gave EINVAL: file %d has an XRC domain already", fd);
	CHECK_REFUSED(open_xrcd(&a, fd, 0), EAGAIN);
	CHECK_EQ(ibv_close_xrcd(xrcd), 0);
	CHECK_REFUSED(open_xrcd(&b, fd, 0), EAGAIN);
	/* The context must end with its file all the same, which the script checks. */
	CHECK(open_xrcd(&b, b.context->cmd_fd, O_CREAT));
}

static void lifetimes(void)
{
	struct ibv_qp_init_attr init = { .cap.max_send_wr = 1, .qp_type = IBV_QPT_RC };
	struct ibv_send_wr send = {}, *bad_send;
	struct ibv_recv_wr wr = {}, *bad;

	start();
	init.send_cq = init.recv_cq = b.send_cq;
	init.srq = srq;
	CHECK_REFUSED(ibv_create_qp(b.pd, &init), EINVAL);
	expect_reason("xrc_srq_on_qp", "create_qp gave EINVAL: an XRC SRQ cannot be given to a QP");
	CHECK_EQ(ibv_post_send(b.qp, &send, &bad_send), EINVAL);
	CHECK_EQ(ibv_post_recv(b.qp, &wr, &bad), EINVAL);
	CHECK_EQ(ibv_post_recv(a.qp, &wr, &bad), EINVAL);

	CHECK_EQ(ibv_destroy_cq(b.recv_cq), EBUSY);
	CHECK_EQ(ibv_close_xrcd(xrcd), EBUSY);
	CHECK_EQ(ibv_destroy_srq(srq), 0);
	CHECK_EQ(ibv_close_xrcd(xrcd), EBUSY);
	CHECK_EQ(ibv_destroy_qp(b.qp), 0);
	CHECK_EQ(ibv_close_xrcd(xrcd), 0);
}

static void listed_and_limited(void)
{
	start();
	sh("rdma resource show qp link ra | grep -q 'lqpn %u rqpn %u type XRC_INI state RTS'", a.self.qpn, b.self.qpn);
	sh("rdma resource show qp link rb | grep -q 'lqpn %u rqpn %u type XRC_TGT state RTS'", b.self.qpn, a.self.qpn);
	sh("rdma resource show srq dev rb | grep -q 'type XRC .*cqn %u .*pid %d'", b.recv_cq->handle, getpid());
	sh("rdma resource show rb | grep -q 'xrcd 1'");
	undo_with("rrdma dev set rb max_xrcd 1048576");
	sh("rrdma dev set rb max_xrcd 1");
	CHECK_REFUSED(open_xrcd(&b, -1, O_CREAT), ENOMEM);
	expect_reason("too_many_objects", "open_xrcd gave ENOMEM: the device has reached max_xrcd, which is 1");
}

/* Each packet of a request has an XRCETH right behind its BTH. A response has none. */
static void on_the_wire(void)
{
	static const struct { uint8_t opcode, headers; bool is_request; } expected[] = {
		{ 0xa0, 16, true }, { 0xa1, 16, true }, { 0xa3, 20, true }, { 0xb1, 16, false },
		{ 0xa6, 32, true }, { 0xa7, 16, true }, { 0xa9, 20, true },
		{ 0xac, 32, true }, { 0xad, 16, false }, { 0xae, 12, false }, { 0xaf, 16, false },
		{ 0xb4, 44, true }, { 0xb2, 24, false },
	};
	uint8_t packet[2 * KiB], *bth = packet + 28;
	uint32_t seen = 0, wanted = 0;
	int tap, length;

	start();
	enter_netns("b");
	CHECK_GE(tap = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_ALL)), 0);
	exercise(&b, srq, 3 * KiB);
	/* In any order: the requester may ask for an acknowledgement in mid-message, or send again. */
	while ((length = recv(tap, packet, sizeof(packet), 0)) >= 0) {
		if (packet[0] != 0x45 || packet[9] != IPPROTO_UDP)
			continue;
		CHECK_EQ(bth[0] >> 5, 5);
		seen |= 1u << (bth[0] & 31);
		FOR_EACH(kind, expected) {
			if (kind->opcode != bth[0])
				continue;
			CHECK_EQ((length - 28 - 4) % KiB, kind->headers);
			if (kind->is_request)
				CHECK_EQ(ntohl(*(uint32_t *)(bth + 12)), srq_number(srq));
			if (kind->is_request && kind->headers >= 32)
				CHECK(be64toh(*(uint64_t *)(bth + 16)) == b.self.buffer);
		}
	}
	FOR_EACH(kind, expected)
		wanted |= 1u << (kind->opcode & 31);
	CHECK_EQ(seen, wanted);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(every_operation, "every operation");
	add_case(on_the_wire, "the opcodes and the XRCETH on the wire");
	add_case(on_demand, "a receive whose pages are absent");
	add_case(two_srqs_under_loss, "one connection serves the SRQs of two contexts, under loss");
	add_case(key_of_another_srq, "a key holds only with its own PD's SRQ, and all openers hear of the error");
	add_case(srq_of_another_domain, "the SRQ of another domain cannot be reached");
	add_case(short_receive, "a receive that fails completes in its SRQ's CQ");
	add_case(injected_loss, "rrdma fault drops an opcode of XRC by its name");
	add_case(plain_rc_peer, "a target takes no packet of RC");
	add_case(shared_between_processes, "a target outlives its maker, while another process has it open");
	add_case(files, "opening a domain by its file");
	add_case(lifetimes, "what cannot be combined, posted or destroyed");
	add_case(listed_and_limited, "rdma resource lists the objects, and max_xrcd limits them");
	return run_cases();
}
