#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stock opensm and the stock diagnostic tools on the ibloop ports, watched by `rrdma mad dump`.
# shellcheck disable=SC2016 # jq has variables of its own.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# The tools' own timeout is too short for a busy guest.
slow=(-t $((wait_seconds * 1000)))

set_up() {
	remove_network
	modprobe rrdma_ibloop
}

before_a_manager() {
	matches "$(ibstat ibloop0)" 'State: Initializing' 'Physical state: LinkUp' 'Base lid: 0'
	matches "$(rdma link show ibloop1/1)" 'lid 0 .*state INIT physical_state LINK_UP'
	matches "$(smpdump -C ibloop0 -D 0,1 0x11)" '^0101 0101 0200 0000 0000 0020'
	matches "$(smpquery "${slow[@]}" -C ibloop0 -D nodedesc 0)" '\.ibloop0'
	matches "$(ibnetdiscover "${slow[@]}" -C ibloop0)" \
		'\[1\]\(200000000000011\)\s+"H-0200000000000020"\[1\]' '# "ibloop1"'
}

with_a_manager() {
	local manager
	start_dump ibloop0 --json -w "$scratch/subnet.pcap" >"$scratch/dump"
	subnet_manager --sweep 0 &
	manager=$!
	wait_until is_active ibloop0
	wait_until is_active ibloop1
	matches "$(ibstat ibloop0)" 'State: Active' 'Base lid: 1' 'SM lid: 1'
	matches "$(ibstat ibloop1)" 'State: Active' 'Base lid: 2' 'SM lid: 1'
	matches "$(smpquery "${slow[@]}" -C ibloop0 portinfo 2)" 'LinkState:\.+Active'
	matches "$(sminfo "${slow[@]}" -C ibloop1)" 'sm lid 1 .*SMINFO_MASTER'
	matches "$(sminfo "${slow[@]}" -C ibloop0 -D 0)" 'SMINFO_MASTER'
	matches "$(saquery "${slow[@]}" -C ibloop1 NR)" 'ibloop0' 'ibloop1'
	equal "$(saquery "${slow[@]}" -C ibloop1 PR | grep -c 'PathRecord dump')" 4
	kill "$manager"
	wait "$manager"
	grep -q "SUBNET UP" "$scratch/opensm.log"
	! grep ERR "$scratch/opensm.log" || fail "opensm complained"
	stop_dump
	matches "$dump_summary" '[1-9][0-9]+ MADs, 0 lost'
}

# The dump is of the case before.
what_the_dump_saw() {
	holds "$(<"$scratch/dump")" --slurp '
		(map(select(.local)) | group_by(.dir) | map(length) | length == 2 and .[0] == .[1]) and
		any(.qp == "smi" and .dir == "send" and .mgmt_class == 129 and .method == 2) and
		any(.qp == "gsi" and .dir == "send" and .mgmt_class == 3 and .rmpp_header.segment == 2) and
		all(.status == 0 and (.tid | test("^0x[0-9a-f]{16}$")))'
	matches "$(tshark -r "$scratch/subnet.pcap" 2>/dev/null)" \
		'SubnGet\(NodeInfo\)' 'SubnSet\(PortInfo\)' 'SubnAdmGetTableResp\(NodeRecord\)'
}

pong() { ibping "${slow[@]}" -C ibloop0 -c 1 2 | grep -q '1 received'; }

ping_and_count() {
	local sent
	ibping -C ibloop1 -S &
	wait_until pong
	stop_jobs
	# Neither query is counted in its own answer as sent, and each is as received.
	sent=$(</sys/class/infiniband/ibloop1/ports/1/counters/port_xmit_packets)
	matches "$(perfquery "${slow[@]}" -C ibloop0 -x 2 1)" "PortXmitPkts:\.+$((sent + 1))"$'\n'
	perfquery "${slow[@]}" -C ibloop0 -R 2 1
	matches "$(perfquery "${slow[@]}" -C ibloop0 2 1)" "PortRcvPkts:\.+2"$'\n'
}

stalled_dump() {
	local before
	before=$(mad_count ibloop0)
	start_dump ibloop0 --buffer 4 >"$scratch/dump"
	kill -STOP "$dump"
	matches "$(ibnetdiscover "${slow[@]}" -C ibloop0)" '# "ibloop1"'
	kill -CONT "$dump"
	stop_dump
	equal "$dump_summary" "4 MADs, $(($(mad_count ibloop0) - before - 4)) lost"
	matches "$(<"$scratch/dump")" 'send smi .*\[local\] SMP-DR Get\(NodeInfo\)' 'lost'
}

kernel_snoopers() {
	local sent received log mark="selftest: kernel snoopers, $EPOCHREALTIME"
	echo "$mark" >/dev/kmsg
	sent=$(hw_counter ibloop1 mad_sent) received=$(hw_counter ibloop1 mad_rcvd)
	modprobe rrdma_sample_snooper snoopers=8
	ibnetdiscover "${slow[@]}" -C ibloop0 >/dev/null
	sent=$(($(hw_counter ibloop1 mad_sent) - sent))
	received=$(($(hw_counter ibloop1 mad_rcvd) - received))
	# The device goes first, under its snoopers.
	rmmod rrdma_ibloop rrdma_sample_snooper
	log=$(dmesg) && log=${log##*"$mark"}
	((sent > 1))
	equal "$(grep -c "ibloop1/1 smi: $sent sent, $received received" <<<"$log")" 8
	# This snooper drops its own registration in its first call.
	equal "$(grep -c 'ibloop1/1 smi: first MAD: class 0x81' <<<"$log")" 1
}

add_case "ibstat, smpdump, smpquery and ibnetdiscover, before a subnet manager" before_a_manager
add_case "opensm activates both ports; sminfo and saquery" with_a_manager
add_case "the dump has local, SMP and RMPP MADs, and tshark decodes its pcap" what_the_dump_saw
add_case "ibping and perfquery" ping_and_count
add_case "a stalled dump holds nobody up, and reports its losses" stalled_dump
add_case "the sample's kernel snoopers" kernel_snoopers
run_cases set_up
