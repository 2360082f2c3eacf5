#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The stock programs that use the RDMA CM, between two namespaces.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# pair REGEX CLIENT_OPTIONS COMMAND...: the command is the server, and with the options the client.
pair() {
	local options
	read -ra options <<<"$2"
	serve "${@:3}"
	call a "${@:3}" "${options[@]}"
	matches "$output" "$1"
}

# rping_from NAMESPACE ADDRESS
rping_from() {
	serve rping -s -a :: -V -C 5
	call "$1" rping -c -a "$2" -v -V -C 5
	matches "$output" rdma-ping-4
}

handshake() {
	local dump
	rrdma mad dump ra >"$scratch/dump" 2>"$scratch/notes" &
	dump=$!
	wait_until grep -q listening "$scratch/notes"
	rping_from a 192.0.2.2
	wait_until grep -q DREP "$scratch/dump"
	kill "$dump"
	matches "$(<"$scratch/dump")" \
		'send [^(]*\(REQ\).*destination 192.0.2.2:7174.*recv [^(]*\(REP\).*send [^(]*\(RTU\).*\(DREQ\).*\(DREP\)'
}

is_joined() { [[ $(ip -n b maddress show dev vb) == *239.1.2.3* ]]; }

multicast() {
	local before
	before=$(ip -n b maddress show dev vb)
	nsenter --net=/run/netns/b "${limit[@]}" mckey -m 239.1.2.3 -b 192.0.2.2 -C 5 &>"$scratch/server" &
	server=$!
	wait_until is_joined
	call a mckey -m 239.1.2.3 -b 192.0.2.1 -C 5 -s
	matches "$output" 'receiving data transfers.*test complete'
	wait_until has_groups "$before"
}

has_groups() { [[ $(ip -n b maddress show dev vb) == "$1" ]]; }

words() { echo "$(<"/sys/class/infiniband/own/ports/1/counters/port_$1_data")"; }

# Nobody reads the other end of the interface, so nothing gets through that goes to it.
own_address() {
	modprobe tun
	configure b "tuntap add mode tun name tun" "address add 203.0.113.1/24 dev tun" "link set tun up"
	add_link b own tun
	gid_index own 203.0.113.1 >/dev/null
	rping_from b 203.0.113.1
	wait_until has_balance
	ip -n b link delete tun
	wait_until test ! -e /sys/class/infiniband/own
}

has_balance() { (($(words xmit) > 0 && $(words xmit) == $(words rcv))); }

over_vlan() {
	local ns host=0
	for ns in a b; do
		configure "$ns" "link add link v$ns name tagged type vlan id 7" \
			"address add 198.51.100.$((++host))/24 dev tagged" "link set tagged up"
	done
	gid_index rb 198.51.100.2 >/dev/null
	rping_from a 198.51.100.2
	# Only frames with the tag reach the VLAN interface. Each ping is six requests.
	matches "$(inside b cat /proc/net/dev)" 'tagged: *[0-9]+ +([0-9]+)'
	((BASH_REMATCH[1] >= 30))
}

# Its server opens a TCP port after it listens, and its client tries that only once.
timed_connections() {
	serve cmtime -c 20
	wait_until listens "$server" 7471
	call a cmtime -c 20 -s 192.0.2.2
	matches "$output" 'qp_conn +20'
}

# An ID is in CONNECT from its REQ on, so ask the QPs.
is_connected() { [[ $(rdma resource show qp link "$1") == *'type RC state RTS'* ]]; }

# Starts an rping that does not end by itself. Sets client and server.
start_endless() {
	serve rping -s
	nsenter --net=/run/netns/a "${limit[@]}" rping -c -a 192.0.2.2 &>"$scratch/client" &
	client=$!
	wait_until is_connected rb
	wait_until is_connected ra
}

resources() {
	local qp
	qp=$(rdma -j resource show qp link ra | jq '.[] | select(.type == "RC").lqpn')
	# shellcheck disable=SC2016
	holds "$(rdma -j resource show cm_id link ra)" --argjson qp "$qp" 'length == 1 and (.[0] |
		.lqpn == $qp and .ps == "TCP" and .comm == "rping" and ."dst-addr" == "192.0.2.2:7174")'
	holds "$(rdma -j resource show cm_id link rb)" 'map(.state) | sort == ["CONNECT", "LISTEN"]'
	holds "$(rdma -j resource show rb)" '.[0].cm_id == 2'
}

down_and_up() {
	start_endless
	configure a "link set va down" "link set va up"
	kill "$client" "$server" 2>/dev/null || true
	wait "$client" "$server" || true
	rping_from a 192.0.2.2
}

has_ended() { [[ ! -e /proc/$1 ]]; }

# A busy rping may end on a failed verb before it reads the event, so an idle one shows that.
removed_under_traffic() {
	start_endless
	resources
	nsenter --net=/run/netns/a "${limit[@]}" rping -s -a 192.0.2.1 &>"$scratch/idle" &
	wait_until has_listener ra
	ip -n a link delete va
	wait_until grep -q 'detected device removal' "$scratch/idle"
	wait_until has_ended "$client"
	wait_until has_ended "$server"
}

add_case "rping, whose handshake the MAD dump shows" handshake
add_case "rping over IPv6" rping_from a 2001:db8::2
add_case "rping to the loopback address" rping_from b 127.0.0.1
add_case "rping within a device on a tun interface: it receives what it sends" own_address
add_case "rping over a VLAN" over_vlan
add_case "mckey, which leaves no filter behind" multicast
add_case "ucmatose, moving its IDs to another channel" \
	pair 'test complete' "-s 192.0.2.2" ucmatose -c 4 -m
add_case "udaddy" pair 'data transfers complete' "-s 192.0.2.2" udaddy -c 2
add_case "rstream" pair 'custom +4k' "-s 192.0.2.2" rstream -S 4096 -C 20 -T v
add_case "cmtime" timed_connections
add_case "ib_write_bw -R" pair ' 4096 +50 ' 192.0.2.2 ib_write_bw -R -F -s 4096 -n 50
add_case "rping after the interface has gone down and up under another" down_and_up
add_case "rdma resource shows rping's IDs, and deleting the interface tells them" removed_under_traffic
run_cases veth_pair
