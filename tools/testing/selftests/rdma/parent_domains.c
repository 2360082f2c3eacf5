// SPDX-License-Identifier: GPL-2.0
/* Thread domains and parent domains. */
#include "lib/qp_types.h"
#include "lib/transfer.h"

static void stands_for_its_pd(void)
{
	struct ibv_parent_domain_init_attr init = {};

	open_end(&a);
	open_end(&b);
	CHECK_REFUSED(ibv_alloc_parent_domain(a.context, &init), EINVAL);
	init.pd = a.pd;
	CHECK(init.td = ibv_alloc_td(a.context, &(struct ibv_td_init_attr){}));
	CHECK(a.pd = ibv_alloc_parent_domain(a.context, &init));
	replace_qp(&a, IBV_QPT_RC, NULL, 0);
	join_ends(&a, &b);
	transfer_all(5000);

	CHECK_EQ(ibv_destroy_qp(a.qp), 0);
	CHECK_EQ(ibv_dereg_mr(a.mr), 0);
	CHECK_EQ(ibv_dealloc_td(init.td), EBUSY);
	CHECK_EQ(ibv_dealloc_pd(init.pd), EBUSY);
	CHECK_EQ(ibv_dealloc_pd(a.pd), 0);
	CHECK_EQ(ibv_dealloc_td(init.td), 0);
	CHECK_EQ(ibv_dealloc_pd(init.pd), 0);
}

int main(int argc, char **argv)
{
	choose_ends(argc, argv);
	add_case(stands_for_its_pd, "a parent domain stands for its PD, and keeps both of its parts");
	return run_cases();
}
