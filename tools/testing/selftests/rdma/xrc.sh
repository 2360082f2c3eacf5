#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# XRC, by the verbs and under stock programs.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"
RRDMA_LINK_TYPE=rrdma

set_up() {
	veth_pair
	segment a va
	segment b vb
}

is_idle() { [[ $(rdma resource show rb) == *' ctx 0 srq 0 ' ]]; }

pingpong() {
	client_server -g "$(gid_index ra 192.0.2.1)" "$(gid_index rb 192.0.2.2)" ibv_xsrq_pingpong -n 20
	matches "$output" success
}

by_rdma_cm() {
	serve rdma_xserver -c x
	call a rdma_xclient -c x -s 192.0.2.2
	matches "$output" 'rdma_xclient: end 0' 'rdma_xserver: end 0'
}

not_on_type_rxe() {
	RRDMA_LINK_TYPE=rxe veth_pair
	[[ $(ibv_devinfo -v -d ra) != *$'\tXRC\n'* ]]
	refused 'XRC Domain' ibv_xsrq_pingpong -d ra
}

advertised() { matches "$(ibv_devinfo -v -d ra)" $'\tXRC\n'; }

add_suite "the verbs" xrc
add_case "nothing is left behind" wait_until is_idle
add_case "ibv_devinfo shows it" advertised
add_case "ibv_xsrq_pingpong" pingpong
add_case "rdma_xserver and rdma_xclient" by_rdma_cm
add_case "a link of type rxe does not have it" not_on_type_rxe
run_cases set_up
