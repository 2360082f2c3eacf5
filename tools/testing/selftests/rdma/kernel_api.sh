#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What safe kernel code can do with the API. The cases are in module/.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

tear_down() { [[ ! -d /sys/module/rrdma_selftest ]] || rmmod rrdma_selftest; }

set_up() {
	veth_pair
	modprobe rrdma_ibloop
}

# load CASE
load() {
	tear_down
	inside b modprobe rrdma_selftest case="$1" || fail "$(dmesg | grep rrdma_selftest:)"
}

open_file() {
	local file
	load 1
	mknod "$scratch/node" c "$(awk '$2 == "rrdma_selftest" { print $1 }' /proc/devices)" 0
	exec {file}<"$scratch/node"
	refused 'in use' rmmod rrdma_selftest
	exec {file}<&-
	rmmod rrdma_selftest
}

dumps() { load 1 && parked_dumps; }

straggler() {
	load 7
	rmmod rrdma_selftest
	matches "$(dmesg | grep rrdma_selftest: | tail -n 1)" 'has outlasted'
}

kernel_listener() {
	load 10
	matches "$(rdma resource show cm_id link rb)" 'LISTEN.*\[rrdma_selftest\]'
	matches "$(inside a "${limit[@]}" rdma_client -s 192.0.2.2)" 'rdma_client: end 0'
	rdma link delete rb
	wait_until log_has 'rrdma_selftest: the listener got event 11'
	rmmod rrdma_selftest
}

full_queue() {
	load 13
	matches "$(rrdma events)" 'qp [0-9]+ queue_full\(43\): post_send gave ENOSPC'
}

log_has() { [[ $(dmesg) == *"$1"* ]]; }

add_case "an open file holds the module that registered it" open_file
add_suite "unfinished dumps" dumps
add_case "an agent cannot cancel another's send" load 6
add_case "a snooper drops Snoops of any QP, whose destructors sleep" load 2
add_case "a snooper is refused what would sleep, and drops an agent" load 3
add_case "a handler sends, cancels, registers and drops its agent" load 4
add_case "a handler waits for a lock that a sender holds" load 5
add_case "unloading waits for a handler that has dropped its agent" straggler
add_case "two kernel IDs connect, echo and disconnect; a handler drops its own" load 8
add_case "a request that a handler drops is rejected" load 9
add_case "a fast region scatters a chain of WRITEs, is invalidated by the peer, and is read" load 11
add_case "a key that is invalidated or stale, and a range or a right that was not lent" load 12
add_case "a chain stops at the first request that is refused; draining in each context" full_queue
add_case "a kernel listener serves rdma_client, and hears that its device goes" kernel_listener
run_cases set_up
