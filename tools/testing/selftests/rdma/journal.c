// SPDX-License-Identifier: GPL-2.0
/* The record of events: who sees what, and what a flood can do to it. */
#include <sys/klog.h>
#include <sys/wait.h>

#include "lib/events.h"
#include "lib/packet.h"

/* Several times what the record holds. */
#define FLOOD 1000
#define SYSLOG_ACTION_SIZE_UNREAD 9

/* Returns the process that has done it. */
static pid_t in_child(void (*run)(void))
{
	pid_t child = fork();
	int status;

	CHECK_GE(child, 0);
	if (!child) {
		run();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && !status);
	return child;
}

static void register_nothing(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_device(a.device));

	CHECK_REFUSED(ibv_reg_mr(pd, (void *)0x7000, 0, 0), EINVAL);
}

static void register_nothing_as_nobody(void)
{
	become_nobody();
	register_nothing();
}

static void visibility(void)
{
	pid_t roots = in_child(register_nothing), nobodys = in_child(register_nothing_as_nobody);

	CHECK(strstr(find_reason(roots, NULL).text, "at 0x7000 "));
	CHECK(strstr(find_reason(nobodys, NULL).text, "at (hidden) "));
	become_nobody();
	CHECK_EQ(find_reason(roots, NULL).count, 0);
	CHECK_EQ(find_reason(0, NULL).count, 0);
	CHECK(strstr(find_reason(nobodys, NULL).text, "at 0x7000 "));
}

/* Each packet makes an event that is like no other: half of them the kernel's, and half our own. */
static void bad_packets(void)
{
	long long strays = counter(&b, "rcvd_unknown_qp"), early = counter(&b, "rcvd_wrong_state");
	pid_t other = in_child(register_nothing_as_nobody);
	uint64_t lost = find_reason(0, NULL).lost;
	struct identity from, to;
	struct packet packet;
	int logged;

	enter_netns("a");
	open_end(&a);
	open_end(&b);
	register_nothing();
	CHECK_GE(logged = klogctl(SYSLOG_ACTION_SIZE_UNREAD, NULL, 0), 0);
	for (int i = 0; i < FLOOD; i++) {
		from = a.self;
		to = b.self;
		if (i % 2) {
			to.qpn = 0x800000 + i;
		} else {
			from.gid = gid_of("2001:db8::1:0");
			put_be(from.gid.raw + 14, 2, i);
			to.gid = gid_of("2001:db8::2");
		}
		packet_start(&packet, &from, &to, OP_SEND_ONLY, 0);
		packet_finish(&packet);
		packet_send(&packet);
		/* The first of each kind resolves the neighbour. */
		if (i == 1)
			WAIT_FOR(counter(&b, "rcvd_unknown_qp") > strays &&
				 counter(&b, "rcvd_wrong_state") > early);
	}
	WAIT_FOR(counter(&b, "rcvd_unknown_qp") >= strays + FLOOD / 2);
	WAIT_FOR(counter(&b, "rcvd_wrong_state") >= early + FLOOD / 2);

	CHECK(strstr(find_reason(0, "unknown_qp").text, "does not exist (from 192.0.2.1)"));
	CHECK_EQ(find_reason(getpid(), "qp_not_ready").count, 1);
	CHECK_GE(find_reason(0, NULL).lost, lost + FLOOD - 256);
	CHECK_EQ(find_reason(other, "mr_bad_range").count, 1);
	CHECK_EQ(find_reason(getpid(), "mr_bad_range").count, 1);
	/* Less than a byte for each packet: the links may have something of their own to say. */
	CHECK_LE(klogctl(SYSLOG_ACTION_SIZE_UNREAD, NULL, 0), logged + FLOOD / 2);
}

static void bad_verbs(void)
{
	pid_t other = in_child(register_nothing);
	struct ibv_context *context = open_device(a.device);

	register_nothing();
	for (int i = 0; i < FLOOD; i++)
		CHECK_REFUSED(ibv_create_cq(context, (1 << 30) + i, NULL, NULL, 0), EINVAL);
	expect_reason("over_limit", "create_cq gave EINVAL: %d is more than max_cqe, which is 4194303",
		      (1 << 30) + FLOOD - 1);
	CHECK_EQ(find_reason(other, "mr_bad_range").count, 1);
	CHECK_EQ(find_reason(getpid(), "mr_bad_range").count, 1);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(visibility, "a user sees only its own, and root no other user's addresses");
	add_case(bad_packets, "a flood of packets pushes out no local event, and is not logged");
	add_case(bad_verbs, "a flood of refusals pushes out no other process or reason");
	return run_cases();
}
