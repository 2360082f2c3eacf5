#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What lies between a QP and the wire: neighbours, queues and headers.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

set_up() {
	veth_cable numtxqueues 2 numrxqueues 2
	bring_up a va 1
	bring_up b vb 2
	add_link a ra va
	add_link b rb vb
}

for program in neighbours queues annex; do
	add_suite "$program over IPv4" "$program"
	add_suite "$program over IPv6" "$program" "${over_ipv6[@]}"
done
run_cases set_up
