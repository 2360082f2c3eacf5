#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each mistake has a reason of its own, which `rrdma events` shows afterwards to those who may see it.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

began_ns=${EPOCHREALTIME/./}000

shows_them_all() {
	local events
	events=$(rrdma events --json | jq -s --argjson began "$began_ns" 'map(select(.time_ns > $began))')
	holds "$events" 'map(select(.pid) | .reason) | unique | length >= 44'
	holds "$events" 'any(.reason == "qp_attr_missing" and .code == 26 and .dev == "ra" and
		.qpn > 1 and .pid > 1 and .count == 2 and (.text | endswith("IBV_QP_MIN_RNR_TIMER")))'
	holds "$events" 'any(.reason == "cm_bad_call" and .dev == null and .qpn == null)'
}

shows_one_device() {
	local lines
	lines=$(rrdma events rb)
	matches "$lines" '[0-9:.]{15} rb pid [0-9]+ qp [0-9]+ remote_past_mr\(102\): WRITE of 4096 bytes'
	[[ $lines != *' ra '* ]] || fail "it shows ra too: $lines"
	refused 'no device nothing' rrdma events nothing
}

follows() {
	rrdma events ra --follow >/tmp/followed &
	wait_until grep -q qp_attr_missing /tmp/followed
	refused 'create CQ' ibv_rc_pingpong -d ra -r 9999999
	wait_until grep -q '10000000 is more than max_cqe' /tmp/followed
	equal "$(sort /tmp/followed | uniq -d)" ""
}

# The mistake of `make demo`.
no_gid_index() {
	nsenter --net=/run/netns/b ibv_rc_pingpong -d rb &>"$scratch/server" &
	wait_until is_in_netns $! b
	wait_until listens $!
	refused 'remote address' inside a ibv_rc_pingpong -d ra 192.0.2.2
	matches "$(rrdma events rb)" "pid [0-9]+ qp [0-9]+ grh_required"
}

add_suite "mistakes with the verbs" reasons
add_suite "mistakes with the CM" cm_reasons
add_case "the command shows a different reason for each" shows_them_all
add_case "it shows one device's" shows_one_device
add_case "it follows" follows
add_case "a stock program is given no GID index" no_gid_index
add_suite "the record" journal
run_cases veth_pair
