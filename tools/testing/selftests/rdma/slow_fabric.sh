#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The simulated subnet under opensm's routing engines and its own test, perftest, and at a large size.
# shellcheck source=tools/testing/selftests/rdma/fabric.bash
. "$(dirname "$0")/fabric.bash"

wait_seconds=$((10 * wait_seconds))

set_up() {
	veth_cable
	bring_up a va 1
	bring_up b vb 2
}

tear_down() {
	stop_manager
	wait_until rdma system set netns shared
}

unload() {
	stop_manager
	[[ ! -e /sys/class/infiniband/sm ]] || rrdma fabric unload
}

# engine NAME [OPTION]...
engine() {
	unload
	load_fat_tree
	start_manager --routing_engine "$1,no_fallback" "${@:2}"
	manager_is_content
	grep -q "$1 tables configured on all switches" "$scratch/opensm.log"
	client_server -i 1 1 ibv_rc_pingpong -c -n 20
}

up_down() {
	printf '%s\n' 0x100001 0x100002 >"$scratch/roots"
	engine updn --root_guid_file "$scratch/roots"
}

# The first run takes an inventory, which the second compares the subnet with.
opensm_tests_itself() {
	local flow
	for flow in c a; do
		matches "$(osmtest -g 0x1000011 -t 10000 -f $flow -i "$scratch/inventory" -l "$scratch/osmtest.log")" '" PASS'
	done
}

# perftest PROGRAM [OPTION]...
perftest() {
	client_server -i 1 1 "$@" -F -n 200
	matches "$output" 'Link type +: IB' $'\n'' [0-9]+ +200 +[0-9]'
}

# The mode can change only while there is one namespace.
moved() {
	unload
	remove_network
	wait_until rdma system set netns exclusive
	set_up
	load_fat_tree
	start_manager
	rdma dev set ra netns a
	rdma dev set rb netns b
	equal "$(ls /sys/class/infiniband)" $'rc\nsm'
	client_server -i 1 1 ibv_rc_pingpong -c -n 20
}

two_ports() {
	unload
	rrdma fabric load - --attach sm=sm --attach x=ra --attach y=rb <<-EOT
		Switch 8 "switch"
		[1] "x"[1]
		[2] "x"[2]
		[3] "y"[2]
		[4] "sm"[1]

		Ca 2 "x"

		Ca 2 "y"

		caguid=0x0200000000000010
		Ca 1 "sm"
	EOT
	subnet_manager --once >/dev/null &
	wait $!
	matches "$(ibstat rb)" 'Port 1:.*Down.*Port 2:.*Active'
	client_server -i 1 2 ibv_rc_pingpong -c -n 20
	client_server -i 2 2 ibv_ud_pingpong -c -n 20
}

large() {
	unload
	"$here/fat-tree" 4 10 100 >"$scratch/tree.net"
	rrdma fabric load "$scratch/tree.net" --attach node1=ra --attach node500=rb --attach sm=sm
	subnet_manager --once >/dev/null &
	wait $!
	manager_is_content
	all_active
	client_server -i 1 1 ibv_rc_pingpong -c -n 20
}

add_case "the minhop engine" engine minhop
add_case "osmtest" opensm_tests_itself
add_case "the updn engine" up_down
add_case "the ftree engine" engine ftree
for program in ib_{send,write,read,atomic}_{bw,lat}; do
	add_case "$program" perftest "$program"
done
add_case "ib_send_bw over UD" perftest ib_send_bw -c UD
add_case "adapters with two ports" two_ports
add_case "1,000 adapters" large
add_case "adapters are moved to network namespaces" moved
run_cases set_up
