#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The stock ib_ipoib on a simulated fat tree, and the RDMA CM by its addresses and by GID.
# shellcheck disable=SC2119
# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "$0")/storage.bash"
# shellcheck source=tools/testing/selftests/rdma/fabric.bash
. "$(dirname "$0")/fabric.bash"

# interface DEVICE: the name of its IPoIB interface.
interface() {
	local guid
	guid=$(cut -d: -f7- "/sys/class/infiniband/$1/ports/1/gids/0" | sed -E 's/(..)(..)/\1:\2/; s/(..)$/:\1/')
	ip -j link | jq -er --arg guid "$guid" '.[] | select(.address // "" | endswith($guid)) | .ifname'
}

# IPoIB has a listener of its own, which has no pid.
has_listener() { rdma resource show cm_id link "$1" | grep 'LISTEN.* pid ' >/dev/null; }

reaches() { inside "$1" ping -c 1 -W 1 "${@:2}" >/dev/null; }

# ra and rb have the usual addresses in a and b. rc has 192.0.2.3 here, for NVMe-oF's target.
set_up() {
	remove_network
	load_storage
	load_fat_tree
	modprobe ib_ipoib
	start_manager
	ip -batch - <<-EOT
		netns add a
		netns add b
		link set $(interface ra) netns a name va
		link set $(interface rb) netns b name vb
		link set $(interface rc) name vc up
		link set $(interface sm) name vs up
		address add 192.0.2.3/24 dev vc
		address add 192.0.2.4/24 dev vs
	EOT
	bring_up a va 1
	bring_up b vb 2
	wait_until reaches a 192.0.2.2
}

tear_down() {
	stop_manager
	modprobe -r ib_ipoib
	unload_storage
}

datagram_mode() {
	matches "$(inside a ping -c 3 -i 0.2 -s 5000 -p 5a 192.0.2.2)" ' 0% packet loss'
	wait_until reaches b 2001:db8::1
	matches "$(inside a ethtool -i va)" 'driver: ib_ipoib'
	matches "$(diagnose saquery -g)" 'ff12:401b:ffff::ffff:ffff'
	# An interface joins several groups at once, and would hide a failure by trying again.
	equal "$(dmesg | grep 'join failed.*status -22')" ""
}

# rping_to ADDRESS
rping_to() {
	serve rping -s -a "$1" -V -C 3
	call a rping -c -a "$1" -v -V -C 3
	matches "$output" rdma-ping-2
}

connections() {
	rping_to 192.0.2.2
	rping_to 2001:db8::2
	refused 'REJECTED' inside a rping -c -a 192.0.2.2 -C 1
	serve udaddy -b 192.0.2.2 -C 2
	call a udaddy -s 192.0.2.2 -C 2
	matches "$output" 'test complete'
}

by_gid() {
	serve ucmatose -f gid -b fe80::100:31 -P ib -C 2
	call a ucmatose -f gid -s fe80::100:31 -b fe80::100:11 -P ib -C 2
	matches "$output" 'data transfers complete'
}

# Anybody can make a namespace, and listen there on any port number.
stranger() {
	unshare --net ucmatose -f gid -b fe80::100:31 -P tcp -p 7174 &>"$scratch/stranger" &
	wait_until has_listener rb
	refused REJECTED inside a "${limit[@]}" rping -c -a 192.0.2.2 -C 1
	matches "$(rrdma events ra | tail -n 1)" cm_no_listener
}

pings_itself() { "${limit[@]}" rping -c -a 127.0.0.1 -C 1 &>/dev/null; }

loopback() {
	ip link set lo up
	rping -s -a 127.0.0.1 -C 1 &>"$scratch/server" &
	wait_until pings_itself
}

has_group() { [[ $(diagnose saquery -g) == *ff12:4001:ffff::f01:203* ]]; }
lacks_group() { ! has_group; }

multicast() {
	nsenter --net=/run/netns/b "${limit[@]}" mckey -m 239.1.2.3 -b 192.0.2.2 -C 5 &>"$scratch/server" &
	server=$!
	wait_until has_group
	call a mckey -m 239.1.2.3 -b 192.0.2.1 -C 5 -s
	matches "$output" 'receiving data transfers.*test complete'
	wait_until lacks_group
}

# nvme-rdma and its target keep to the first namespace.
nvme_over_ipoib() {
	local before counter=/sys/class/infiniband/sm/ports/1/counters/port_xmit_data
	choose_ends 192.0.2.4 192.0.2.3 vs
	start_nvme_target
	connect_nvme --host-traddr "$host"
	before=$(<"$counter")
	dd if="$scratch/random" of="$disk" bs=256k count=4 oflag=direct status=none
	(($(<"$counter") - before > 1048576 / 4))
	cmp <(direct /dev/nullb0 1M) <(head -c 1M "$scratch/random")
	cmp <(direct "$disk" 1M) <(head -c 1M "$scratch/random")
	stop_nvme
}

connected_mode() {
	local ns
	for ns in a b; do
		configure $ns "link set v$ns down" "link set v$ns type ipoib mode connected" "link set v$ns mtu 65520 up"
	done
	wait_until reaches a 192.0.2.2
	matches "$(inside a ping -c 3 -i 0.2 -M 'do' -s 60000 192.0.2.2)" ' 0% packet loss'
	matches "$(rdma resource show qp link ra/1)" 'type RC state RTS'
}

new_manager() {
	stop_manager
	start_manager --reassign_lids
	inside a ip neighbour flush all
	wait_until reaches a 192.0.2.3
}

unloaded_under_traffic() {
	nsenter --net=/run/netns/a ping -f -w "$wait_seconds" 192.0.2.2 &>/dev/null &
	serve rping -s -a 192.0.2.2
	nsenter --net=/run/netns/a "${limit[@]}" rping -c -a 192.0.2.2 -v >"$scratch/client" 2>&1 &
	wait_until grep -q rdma-ping-9 "$scratch/client"
	kill -HUP "$(<"$scratch/manager")"
	rrdma fabric unload
	refused 'does not exist' ip -n a link show va
}

add_case "ping over IPv4 and IPv6" datagram_mode
add_case "rping and udaddy" connections
add_case "ucmatose by AF_IB" by_gid
add_case "a listener by GID in a namespace of its own takes no requests" stranger
add_case "rping by the loopback address" loopback
add_case "a group is joined at the subnet administrator, and left" multicast
add_case "NVMe-oF" nvme_over_ipoib
add_case "connected mode" connected_mode
add_case "a new subnet manager has the groups joined again" new_manager
add_case "the subnet is unloaded under traffic and a sweep" unloaded_under_traffic
run_cases set_up
