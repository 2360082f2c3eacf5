#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a kernel client is told, by the log of samples/rust/client.rs.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

module=rrdma_sample_client
# Its last send and the receive of that, and the three other receives.
drained='removed: 2 completed, 3 flushed'

tear_down() { [[ ! -d /sys/module/$module ]] || rmmod $module; }

log() { dmesg | sed -n "s/.*$module: //p" | tail -n "+$((seen + 1))" | paste -sd ';'; }
forget_log() { seen=$(dmesg | grep -c "$module: " || true); }
has_logged() { [[ $(log) == *"$1"* ]]; }

network() {
	tear_down
	veth_pair
	wait_until is_active ra
	wait_until is_active rb
	gid_index ra 192.0.2.1 >/dev/null
	gid_index rb 192.0.2.2 >/dev/null
	forget_log
}

loaded_after() {
	network
	modprobe rrdma_ibloop
	modprobe $module
	matches "$(rdma resource show qp link ra/1)" "comm \[${module::15}"
	rmmod $module
	equal "$(log)" "ra: added;rb: added;ra: $drained;rb: $drained"
	equal "$(rdma resource show qp | grep -c rrdma_sample)" 0
}

loaded_before() {
	network
	rdma link delete ra
	rdma link delete rb
	modprobe $module
	add_link a ra va
	rdma link delete ra
	equal "$(log)" "ra: added;ra: $drained"
}

netdev_deleted() {
	network
	modprobe $module
	ip -n a link delete va
	wait_until has_logged "ra: removed"
	wait_until has_logged "rb: removed"
}

events() {
	network
	modprobe $module
	forget_log
	rdma dev set ra name renamed
	equal "$(log)" "renamed: renamed"
	ip -n a link set va down
	wait_until has_logged "renamed: down"
	ip -n a link set va up
	wait_until has_logged "renamed: up"
}

driver_unloaded() {
	network
	modprobe $module
	forget_log
	[[ ! -d /sys/module/rdma_rxe ]] || rmmod rdma_rxe
	rmmod rrdma_roce
	equal "$(log)" "ra: $drained;rb: $drained"
	modprobe rrdma_roce
}

add_case "a client that is loaded later is told of the devices, and drains when it goes" loaded_after
add_case "one that is loaded first is told of a new link, and posts and drains in its removal" loaded_before
add_case "it is told when a netdev takes its link along" netdev_deleted
add_case "it hears of a new name and of the port's state" events
add_case "it can still post and drain when the driver is unloaded" driver_unloaded
run_cases true
