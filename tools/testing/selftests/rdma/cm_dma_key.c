// SPDX-License-Identifier: GPL-2.0
/*
 * cm_dma_key: the DMA key of the NVMe target at port 4420 of 192.0.2.2, on rb, opens nothing for a
 * peer or for a user's QP.
 */
#include <elf.h>

#include "lib/cm.h"

/* The second MiB of RAM, on an x86-64 with four levels of page tables and no randomised layout. */
#define FIXED_RAM 0xffff888000100000

static uint64_t buffer;

/* One that the key does open for its owner. kcore lists the RAM of the direct map last. */
static uint64_t kernel_address(void)
{
	FILE *core = fopen("/proc/kcore", "r");
	Elf64_Ehdr header;
	Elf64_Phdr segment, ram = {};

	/* The debug kernel has no kcore, and has that layout. */
	if (!core)
		return FIXED_RAM;
	CHECK(fread(&header, sizeof(header), 1, core) == 1);
	for (int i = 0; i < header.e_phnum; i++) {
		CHECK(fread(&segment, sizeof(segment), 1, core) == 1);
		if (segment.p_type == PT_LOAD && segment.p_paddr != -1ULL)
			ram = segment;
	}
	CHECK(ram.p_vaddr);
	return ram.p_vaddr;
}

static struct rdma_cm_id *connect_to_target(void)
{
	struct rdma_cm_id *id = new_id_on(new_channel(), RDMA_PS_TCP);
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1 }, .sq_sig_all = 1 };
	/* The format, the queue's number and its two sizes. */
	uint16_t admin_queue[16] = { 0, 0, htole16(32), htole16(31) };
	struct rdma_conn_param terms = {
		.private_data = admin_queue, .private_data_len = sizeof(admin_queue),
		.retry_count = 7,
	};

	/* From the target's own address, so that this QP is on the device that has the key. */
	CHECK_EQ(rdma_resolve_addr(id, address(SERVER, 0), address(SERVER, 4420), 5000), 0);
	EXPECT(id, ADDR_RESOLVED, 0);
	CHECK_EQ(rdma_resolve_route(id, 1000), 0);
	EXPECT(id, ROUTE_RESOLVED, 0);
	CHECK_EQ(rdma_create_qp(id, NULL, &init), 0);
	CHECK_EQ(rdma_connect(id, &terms), 0);
	EXPECT(id, ESTABLISHED, 0);
	return id;
}

static uint32_t dma_key(void)
{
	long long key;

	sh("printf '%%d\n' $(rdma resource show mr dev rb | "
	   "sed -n 's/.*lkey \\(0x[0-9a-f]*\\).*\\[nvmet_rdma\\].*/\\1/p') >/tmp/dma_key");
	CHECK_GE(key = read_number("", "/tmp/dma_key"), 1);
	return key;
}

static const struct attempt {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_status status;
} attempts[] = {
	{ "a peer's WRITE", IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR },
	{ "a user's SEND", IBV_WR_SEND, IBV_WC_LOC_PROT_ERR },
};

static void is_refused(const void *row)
{
	const struct attempt *attempt = row;
	struct rdma_cm_id *id = connect_to_target();
	struct ibv_mr *own = ibv_reg_mr(id->pd, &buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge sge = { kernel_address(), sizeof(buffer), dma_key() };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = attempt->opcode,
		.wr.rdma = { sge.addr, sge.lkey },
	};
	struct ibv_wc wc;

	CHECK(own);
	if (attempt->opcode == IBV_WR_RDMA_WRITE)
		sge = (struct ibv_sge){ (uintptr_t)&buffer, sizeof(buffer), own->lkey };
	CHECK_EQ(ibv_post_send(id->qp, &wr, &bad), 0);
	WAIT_FOR(ibv_poll_cq(id->send_cq, 1, &wc) == 1);
	CHECK_EQ(wc.status, attempt->status);
}

int main(void)
{
	FOR_EACH(attempt, attempts)
		add_row(is_refused, attempt, "%s", attempt->name);
	return run_cases();
}
