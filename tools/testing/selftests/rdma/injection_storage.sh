#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Faults reach the kernel's own users: NVMe-oF recovers from them with its data intact.
# shellcheck disable=SC2119
# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "$0")/storage.bash"

nvme_recovers() {
	start_nvme_target
	connect_nvme
	# The first attempt to reconnect fails too.
	rrdma fault add ra fail create_qp
	rrdma fault add ra event qp_fatal after 6
	wait_until dd if="$scratch/random" of="$disk" bs=64k count=16 oflag=direct conv=nocreat status=none
	holds "$(rrdma -j fault)" 'map(.struck) == [1, 1]'
	cmp <(direct /dev/nullb0 1M) <(head -c 1M "$scratch/random")
	cmp <(direct "$disk" 1M) <(head -c 1M "$scratch/random")
	matches "$(rrdma events ra)" 'injected_event' 'create_qp gave ENOMEM: fault rule'
	rrdma fault clear
	stop_nvme
}

add_case "NVMe-oF recovers from a QP error" nvme_recovers
run_cases set_up_storage
