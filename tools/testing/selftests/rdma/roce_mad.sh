#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Management on a RoCE port: QP1, device settings, and verbs for the kernel.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

stock_tools() {
	local output counters=/sys/class/infiniband/ra/ports/1/counters
	traffic
	matches "$(ibstat ra)" 'State: Active' 'Link layer: Ethernet'
	output=$(perfquery -t $((wait_seconds * 1000)) -C ra -x)
	(($(<$counters/port_xmit_packets) > 100))
	matches "$output" "PortXmitPkts:\.+$(<$counters/port_xmit_packets)"$'\n' \
		"PortRcvData:\.+$(<$counters/port_rcv_data)"$'\n'
	# A wait for the timeout would outlast the limit.
	refused 'not supported' timeout "$wait_seconds" smpquery -t 1000000 -C ra -D nodeinfo 0
}

# echoes FROM_ADDRESS TO_DEVICE TO_ADDRESS
echoes() {
	: >"$scratch/server"
	mad_echo "$2" >"$scratch/server" &
	wait_until grep -q ready "$scratch/server"
	mad_echo ra "$(gid_index ra "$1")" "$3"
}

after_down_and_up() {
	configure a "link set va down" "link set va up"
	wait_until is_active ra
	echoes 192.0.2.1 rb 192.0.2.2
}

# What veth counts is batches.
batches() { [[ $(inside a cat /proc/net/dev) =~ va:\ *([0-9]+\ +){9}([0-9]+) ]] && echo "${BASH_REMATCH[2]}"; }

packets_per_batch() {
	local packets frames
	packets=$(hw_counter ra sent_pkts) frames=$(batches)
	traffic
	echo $(((100 * ($(hw_counter ra sent_pkts) - packets)) / ($(batches) - frames)))
}

gso() {
	matches "$(inside a rrdma dev)" 'ra: gso on' 'rb: gso on'
	(($(packets_per_batch) > 150))
	rrdma dev set ra gso off
	holds "$(as_nobody rrdma -j dev)" 'map([.ifname, .settings.gso]) == [["ra", false], ["rb", true]]'
	(($(packets_per_batch) <= 100))
	refused CAP_NET_ADMIN as_nobody rrdma dev set ra gso on
	refused gso rrdma dev set ra gso on nonesuch 1
	refused nonesuch rrdma dev show nonesuch
	matches "$(rrdma dev show ra)" 'ra: gso off'
}

# kernel_verbs FROM TO
kernel_verbs() {
	local before
	before=$(rdma resource)
	modprobe rrdma_sample_verbs
	rmmod rrdma_sample_verbs
	matches "$(dmesg)" "FETCH_ADD from $1 to $2: all correct"
	equal "$(rdma resource)" "$before"
}

one_device() {
	rdma link delete rb
	kernel_verbs ra ra
}

add_case "ibstat and perfquery work, and SMP tools fail at once" stock_tools
add_case "MADs and RMPP over IPv4" echoes 192.0.2.1 rb 192.0.2.2
add_case "MADs and RMPP over IPv6" echoes 2001:db8::1 rb 2001:db8::2
add_case "MADs and RMPP within a device" echoes 192.0.2.1 ra 192.0.2.1
add_case "the gso setting" gso
add_case "the sample's kernel verbs, over the wire" kernel_verbs ra rb
add_case "QP1 works after the netdev was down" after_down_and_up
add_case "the sample's kernel verbs, within a device" one_device
run_cases veth_pair
