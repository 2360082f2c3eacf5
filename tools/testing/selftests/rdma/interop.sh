#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RC, UD, MADs and the CM with C rxe, which runs interop-peer in a second guest at the other end of eth0.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

needs_peer

peer_answers() { (: <>/dev/tcp/192.0.2.2/18516) 2>/dev/null; }

set_up() {
	plug_in 1
	# The other guest may still be booting.
	wait_seconds=300 wait_until peer_answers
}

unplug() { ip -batch - <<<$'address flush dev eth0\nlink set eth0 down'; }

pingpong() {
	matches "$(timeout $((5 * wait_seconds)) ibv_rc_pingpong -d cable -g "$(gid_index cable 192.0.2.1)" \
		-c -e -n 50 192.0.2.2 2>&1)" '50 iters in'
}

datagrams() {
	matches "$(timeout $((5 * wait_seconds)) ibv_ud_pingpong -d cable -g "$(gid_index cable 192.0.2.1)" \
		-c -e -n 50 -s 1021 -p 18517 192.0.2.2 2>&1)" '50 iters in'
}

# The C MAD layer matches an ACK to its transfer by the GID in the GRH, which IPv4 does not have.
mads() { mad_echo cable "$(gid_index cable 2001:db8::1)" 2001:db8::2; }

# both_ways REGEX SERVER CLIENT: be the peer's client, after which it becomes ours.
both_ways() {
	local server client pid
	read -ra server <<<"$2"
	read -ra client <<<"$3"
	"${limit[@]}" "${server[@]}" &>"$scratch/server" &
	pid=$!
	wait_until has_listener cable
	"${limit[@]}" "${client[@]}" 192.0.2.2 &>"$scratch/client" || fail "as client: $(<"$scratch/client")"
	wait "$pid" || fail "as server: $(<"$scratch/server")"
	matches "$(<"$scratch/client")" "$1"
	matches "$(<"$scratch/server")" "$1"
}

# An offer would also have ended the peer's QP.
no_offers() {
	matches "$(rrdma dev show cable)" 'negotiate on'
	equal "$(hw_counter cable sent_offers)" 0
}

add_suite "every operation, both ways" interop
add_case "ibv_rc_pingpong" pingpong
add_case "ibv_ud_pingpong" datagrams
add_case "MADs and RMPP, both ways, with the C MAD layer" mads
add_case "rping, both ways" both_ways rdma-ping-4 "rping -s -v -V -C 5" "rping -c -v -V -C 5 -a"
add_case "udaddy, both ways" both_ways 'data transfers complete' udaddy "udaddy -s"
add_case "rstream, both ways" both_ways 'custom +4k' "rstream -S 4096 -C 20 -T v" \
	"rstream -S 4096 -C 20 -T v -s"
add_case "no feature was offered to it" no_offers
run_cases set_up
status=$?
# Other tests use the same addresses.
[[ ! -e /sys/class/net/eth0 ]] || unplug
((status == 0))
