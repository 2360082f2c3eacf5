#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Allocations and copies fail, one at a time. What a failure leaks, kmemleak finds afterwards.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

[[ $RRDMA_KERNEL == debug && -d /sys/kernel/debug/failslab ]] || skip "it needs fault injection and kmemleak"

# The stock provider makes the same calls, but cannot make them all.
RRDMA_LINK_TYPE=rrdma

set_up() {
	local knobs cache
	veth_pair
	# Every failure is unwound through several grace periods.
	echo 1 >/sys/kernel/rcu_expedited
	for knobs in /sys/kernel/debug/{failslab,fail_page_alloc,fail_usercopy}; do
		# By default each fault prints a stack trace, and allocations that can sleep are spared.
		echo 0 >"$knobs/verbose"
		[[ ! -e $knobs/ignore-gfp-wait ]] || echo N >"$knobs/ignore-gfp-wait"
	done
	# kmemleak makes an allocation for each of ours, and gets over a fault by itself. Spare those,
	# and the fields of trace events, for lack of which the kernel warns when any module loads.
	for cache in /sys/kernel/slab/*; do
		[[ $cache == */kmemleak_* || $cache == */ftrace_event_field ]] || echo 1 >"$cache/failslab"
	done
	echo Y >/sys/kernel/debug/failslab/cache-filter
}

tear_down() {
	echo N >/sys/kernel/debug/failslab/cache-filter
	echo 0 >/sys/kernel/rcu_expedited
}

new_link() {
	rdma link delete ra
	setup_no_memory link
	add_link a ra va
	traffic
}

# Each is then loaded for good, as the next needs it.
modules() {
	local name
	stack none
	for name in rrdma_{core,roce,fabric,ibloop}; do
		setup_no_memory module "$(modinfo -n "$name")" "$name"
		modprobe "$name"
	done
	veth_pair
	traffic
}

add_suite "verbs" no_memory
add_suite "connections" cm_no_memory
add_case "adding a link" new_link
add_case "loading the modules" modules
run_cases set_up
