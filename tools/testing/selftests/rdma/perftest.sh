#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The stock perftest programs run to the end. Their speed is not judged.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# perftest PREFIX PROGRAM [OPTION]...: with a timeout that outlasts a stall of the guest.
perftest() {
	client_server -x "$(gid_index ra "${1}1")" "$(gid_index rb "${1}2")" "${@:2}" -F -u 20
}

# reported BYTES ITERATIONS: the times are `inf` if perftest cannot calibrate its clock on a busy host.
reported() { matches "$output" $'\n'" *$1 +$2 +([0-9]|inf)"; }

# The sweep starts at 2 bytes. The other run also covers IPv6.
all_sizes() {
	local size
	perftest 2001:db8:: "$1" -s 1 -n 5
	reported 1 5
	perftest 192.0.2. "$1" -a -n 5
	for ((size = 2; size <= 8 << 20; size *= 2)); do
		reported "$size" 5
	done
}

atomics() {
	perftest 192.0.2. "$1" -A "$2" -n 100
	reported 8 100
}

many_qps() {
	perftest 192.0.2. ib_write_bw -q 256 -s 1024 -n 5
	reported 1024 '(5|1280)'
}

both_ways() {
	perftest 2001:db8:: ib_write_bw -b -q 2 -n 10
	reported 65536 '(10|20)'
}

set_up() {
	veth_pair
	# A quarter as many packets keeps the sweeps short.
	ip -n a link set va mtu 9000
	ip -n b link set vb mtu 9000
}

for program in ib_{send,write,read}_{bw,lat}; do
	add_case "$program, 1 byte to 8 MiB" all_sizes "$program"
done
add_case "ib_atomic_bw" atomics ib_atomic_bw FETCH_AND_ADD
add_case "ib_atomic_lat" atomics ib_atomic_lat CMP_AND_SWAP
add_case "ib_write_bw with 256 QPs" many_qps
add_case "ib_write_bw both ways over IPv6" both_ways
run_cases set_up
