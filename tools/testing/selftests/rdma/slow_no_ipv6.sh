#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A kernel that was booted with ipv6.disable=1.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

[[ ! -e /proc/net/if_inet6 ]] || skip "it needs RRDMA_APPEND=ipv6.disable=1"

set_up() {
	veth_cable
	configure a "address add 192.0.2.1/24 dev va" "link set va up"
	configure b "address add 192.0.2.2/24 dev vb" "link set vb up"
	add_link a ra va
	add_link b rb vb
}

first_gid() { wait_until grep -q 'ffff:c000:0201' /sys/class/infiniband/ra/ports/1/gids/0; }

rping_over_ipv4() {
	serve rping -s -a 192.0.2.2 -V -C 3
	call a rping -c -a 192.0.2.2 -v -V -C 3
	matches "$output" rdma-ping-2
}

ipv6_is_refused() {
	refused 'not supported|No such device|Cannot assign' inside a rping -c -a 2001:db8::2 -C 1
	refused 'not supported|No such device|Cannot assign' inside b rping -s -a 2001:db8::2
	refused . inside a mckey -m ff0e::1 -b 192.0.2.1 -s -C 1
}

add_case "GID 0 is the IPv4 address" first_gid
add_case "RC" traffic
add_suite "UD" ud
add_case "rping" rping_over_ipv4
add_case "IPv6 addresses give errors" ipv6_is_refused
run_cases set_up
