#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# As many READs and atomics outstanding as C rxe allows.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# It asks for the most that the device allows.
perftest() {
	client_server -x "$(gid_index ra 192.0.2.1)" "$(gid_index rb 192.0.2.2)" ib_read_bw -F -s 64 -n 500
	matches "$output" 'Outstand reads +: 128'
}

add_suite "by verbs" rd_atomic
add_case "by the RDMA CM" cm_rd_atomic
add_case "ib_read_bw" perftest
run_cases veth_pair
