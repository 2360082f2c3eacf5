#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Large segments, batches, carried ACKs and wide windows, each under what the stack can do to them.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

set_up() {
	veth_pair
	modprobe -qa xfrm_user nf_tables
	rdma statistic set link ra/1 optional-counters sent_batches
	rdma statistic set link rb/1 optional-counters rcvd_batches
}

ipv6() { RRDMA_CASES=anywhere "$1" "${over_ipv6[@]}"; }

add_suite "large segments" segments
add_suite "large segments over IPv6" ipv6 segments
add_suite "slices" slices
add_suite "slices over IPv6" ipv6 slices
add_suite "without scatter-gather" linear
add_suite "carried ACKs and wide windows" round_trips
add_suite "firewalls, IPsec policy, qdiscs and captures" filters
run_cases set_up
