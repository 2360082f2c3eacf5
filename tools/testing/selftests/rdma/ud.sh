#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unreliable datagrams: over the wire, and between two QPs of one device.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

pingpong() {
	client_server -g "$(gid_index ra 192.0.2.1)" "$(gid_index rb 192.0.2.2)" \
		ibv_ud_pingpong -c -e -n 50 -s 1024
	matches "$output" '50 iters in'
}

dropped_mads() { matches "$(rrdma events rb)" 'mad_dropped.* mad_truncated' 'mad_dropped.* mad_oversized'; }

add_suite "over IPv4" ud
add_case "the MADs of odd lengths have made events" dropped_mads
add_suite "over IPv6" ud ra 2001:db8::1 rb 2001:db8::2
add_suite "within a device" ud ra 192.0.2.1 ra 192.0.2.1
add_case "ibv_ud_pingpong" pingpong
run_cases veth_pair
