#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each tracepoint tells of a stock program's connection, through tracefs.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

tracing=/sys/kernel/tracing

grep -qw tracefs /proc/filesystems || skip "the kernel has no tracing"

tear_down() { echo 0 >$tracing/events/rrdma/enable; }

ping_with_loss() {
	serve rping -s -a 192.0.2.2 -C 2 -S 100
	rrdma fault add ra drop read_response_only
	call a rping -c -a 192.0.2.2 -C 2 -S 100
}

traces() {
	local ra rb
	ra=$(rrdma -j dev ra | jq '.[0].ifindex') rb=$(rrdma -j dev rb | jq '.[0].ifindex')
	: >$tracing/trace
	echo 1 >$tracing/events/rrdma/enable
	ping_with_loss
	tear_down
	matches "$(<$tracing/trace)" \
		"rrdma_qp_state: dev=$ra qpn=[0-9]+ state=RTS" \
		"rrdma_post_send: dev=$rb qpn=[0-9]+ wr_id=[0-9a-fx]+ opcode=2 signaled=1" \
		"rrdma_post_recv: dev=$rb qpn=[0-9]{1,8} wr_id=" \
		"rrdma_completion: dev=$rb qpn=[0-9]+ wr_id=[0-9a-fx]+ opcode=2 status=0 vendor_err=0 len=100" \
		"rrdma_packet_out: dev=$rb qpn=[0-9]+ opcode=0x0c psn=[0-9]+ len=0" \
		"rrdma_packet_in: dev=$rb qpn=[0-9]+ opcode=0x10 psn=[0-9]+ len=100" \
		"rrdma_retransmit: dev=$rb qpn=[0-9]+ how=[a-z]" \
		"rrdma_cm: dev=$ra sent=1 message=REQ local_id=0x" \
		"rrdma_cm: dev=$ra sent=0 message=REP local_id=0x" \
		"rrdma_mad: dev=$rb port=1 sent=0 mgmt_class=0x07 method=0x03 attr_id=0x0010"
	# The kernel's IDs are pointers.
	equal "$(grep -E 'qpn=1 wr_id=' $tracing/trace | grep -oE 'wr_id=\S+' | sort -u)" wr_id=0x0
	: >$tracing/trace
	traffic
	equal "$(grep -c rrdma_ $tracing/trace || true)" 0
}

set_up() {
	mountpoint -q $tracing || mount -t tracefs tracefs $tracing
	veth_pair
}

add_case "each is hit while on, and none while off" traces
run_cases set_up
