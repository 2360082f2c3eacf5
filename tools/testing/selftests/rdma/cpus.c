// SPDX-License-Identifier: GPL-2.0
/* Where timers and leftover work run, and that an idle QP has none. */
#include <sched.h>

#include "lib/qp_types.h"

#define FAIR_SERVER "/sys/kernel/debug/sched/fair_server/cpu1/runtime"

static bool has_timer(void)
{
	return !system("grep -q rrdma_roce /proc/timer_list");
}

static void idle_in_error(void)
{
	struct ibv_qp *qps[200];

	open_end(&a);
	FOR_EACH(qp, qps) {
		a.qp = *qp = create_qp(&a);
		move_to(&a, IBV_QPS_INIT);
		move_to(&a, IBV_QPS_ERR);
	}
	for (int round = 0; round < 3; round++) {
		WAIT_FOR(!has_timer());
		usleep(300000);
		CHECK(!has_timer());
		FOR_EACH(qp, qps) {
			a.qp = *qp;
			post_recv(&a, 0, 100);
			RECV_DONE(&a, IBV_WC_WR_FLUSH_ERR);
		}
	}
}

/* Otherwise the case above would pass whatever the driver did. */
static void timers_show(void)
{
	open_end(&a);
	open_end(&b);
	connect_end(&a, &b.self);
	submit(&a, IBV_WR_SEND, 0, 100);
	CHECK(has_timer());
}

/* At every distance in time from the moment at which the driver stops looking. */
static void never_missed(void)
{
	open_end(&a);
	move_to(&a, IBV_QPS_INIT);
	move_to(&a, IBV_QPS_ERR);
	for (int pause = 0; pause < 2000; pause += 5) {
		post_recv(&a, 0, 100);
		RECV_DONE(&a, IBV_WC_WR_FLUSH_ERR);
		usleep(pause);
	}
}

/* From here on no ordinary thread runs on this CPU, for as long as this one does not sleep. */
static void take_cpu(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(1, &set);
	CHECK_EQ(sched_setaffinity(0, sizeof(set), &set), 0);
	CHECK_EQ(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), 0);
}

static void spin_on(struct ibv_cq *cq)
{
	double deadline = now() + wait_seconds();
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		CHECK(now() < deadline);
	CHECK_EQ(wc.status, IBV_WC_SUCCESS);
}

/* The message is longer than a turn can send. On RC it first meets an RNR NAK, and so a timer. */
static void real_time(const void *row)
{
	enum ibv_qp_type type = *(const enum ibv_qp_type *)row;

	settings.buffer_size = MiB;
	connect_pair_as(type, 0);
	fill(a.buffer, MiB, 1);
	take_cpu();
	for (int i = 0; i < 3; i++) {
		if (type == IBV_QPT_UC)
			post_recv(&b, 0, MiB);
		submit(&a, IBV_WR_SEND, 0, MiB);
		if (type == IBV_QPT_RC)
			post_recv(&b, 0, MiB);
		spin_on(a.send_cq);
		spin_on(b.recv_cq);
	}
	CHECK(!memcmp(a.buffer, b.buffer, MiB));
}

int main(int argc, char **argv)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };
	long long share = read_number("", FAIR_SERVER);
	int status;

	choose_ends(argc, argv);
	add_case(timers_show, "a QP that awaits an answer has a timer");
	add_case(idle_in_error, "QPs in the error state have none, and still flush receives");
	add_case(never_missed, "no receive is missed, whenever it is posted");
	FOR_EACH(type, types)
		add_row(real_time, type, "%s under a real-time thread that polls",
			*type == IBV_QPT_RC ? "RC" : "UC");
	/* The scheduler would otherwise let starved threads run once a second. */
	write_file(FAIR_SERVER, "0");
	status = run_cases();
	sh("echo %lld >" FAIR_SERVER, share);
	return status;
}
