#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The same traffic on each kind of network that people have, over IPv4 and IPv6.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# build LINK TOP COMMAND...: in both namespaces, run the `ip` commands, in which @ is the letter of
# the namespace and % the other's number. TOP gets the addresses, and LINK the link.
build() {
	local ns host=0 commands
	veth_cable
	for ns in a b; do
		((++host))
		commands=("${@:3}")
		commands=("${commands[@]//@/$ns}")
		commands=("${commands[@]//%/$((3 - host))}")
		configure "$ns" "${commands[@]//=/$host}" "link set v$ns up"
		bring_up "$ns" "${2//@/$ns}" "$host"
		add_link "$ns" "r$ns" "${1//@/$ns}"
	done
}

vlan() { build v@ top "link add link v@ name top type vlan id 7"; }
macvlan() { build v@ top "link add link v@ name top type macvlan mode bridge"; }
bond() { build top top "link add top type bond mode active-backup" "link set v@ master top"; }
vrf() { build v@ v@ "link add red up type vrf table 10" "link set v@ master red"; }

vlan_on_macvlan() {
	build v@ top "link add link v@ name middle up type macvlan" \
		"link add link middle name top type vlan id 7"
}

vxlan() {
	build top top "address add 203.0.113.=/24 dev v@" \
		"link add top type vxlan id 7 remote 203.0.113.% dstport 4789 dev v@"
}

# ping_by_cm NAMESPACE SOURCE DESTINATION
ping_by_cm() {
	serve rping -s -a "$3" -V -C 2
	call "$1" rping -c -I "$2" -a "$3" -v -V -C 2
	matches "$output" rdma-ping-1
}

both_families() {
	traffic
	traffic "${over_ipv6[@]}"
	ping_by_cm "$1" 192.0.2.1 192.0.2.2
	ping_by_cm "$1" 2001:db8::1 2001:db8::2
}

on() {
	local program
	"$1"
	both_families a
	# Segmented batches have checksums, and so reach the driver by another way.
	segment a va
	traffic
	traffic "${over_ipv6[@]}"
	RRDMA_CASES="both ends once" multicast
	[[ $1 != vxlan ]] || export TUNNEL=1
	for program in queues annex; do
		RRDMA_CASES=anywhere "$program"
		RRDMA_CASES=anywhere "$program" "${over_ipv6[@]}"
	done
}

# one_namespace [IP_COMMAND]...: both ends of the cable are in b.
# shellcheck disable=SC2120
one_namespace() {
	veth_cable
	ip -n a link set va netns b
	(($# == 0)) || configure b "$@"
	bring_up b va 1
	bring_up b vb 2
	add_link b ra va
	add_link b rb vb
	both_families b
}

is_settled() { [[ -z $(ip -n "$1" -6 address show tentative) ]]; }

as_beginners_do() {
	one_namespace
	wait_until is_settled b
	traffic ra fe80::ff:fe00:1 rb fe80::ff:fe00:2
	serve rping -s -V -C 2
	call b rping -c -a 192.0.2.2 -V -C 2
}

lacks_gid() { ! has_gid "$@"; }

# The VLAN gets the peer's addresses.
with_a_twin() {
	veth_pair
	configure a "link add link va name twin type vlan id 7" "$@"
}

vlan_in_another_namespace() {
	with_a_twin "address add 203.0.113.1/24 dev twin"
	gid_index ra 203.0.113.1 >/dev/null
	ip netns add c
	ip -n a link set twin netns c
	bring_up c twin 2
	# The table has been read again once this shows.
	ip -n a address add 192.0.2.7/24 dev va
	gid_index ra 192.0.2.7 >/dev/null
	lacks_gid ra '*:ffff:c000:0202'
	both_families a
}

peer_address_in_a_vrf() {
	with_a_twin "link add red up type vrf table 10" "link set twin master red"
	bring_up a twin 2
	gid_index ra 192.0.2.2 >/dev/null
	both_families a
	serve rping -s -V -C 2
	call a rping -c -a 192.0.2.2 -V -C 2
}

# A VLAN has the link-local address of its parent.
link_local_beside_a_vlan() {
	veth_pair
	ip -n b link add link vb name tagged up type vlan id 7
	wait_until is_settled a
	wait_until is_settled b
	serve rping -s -a :: -V -C 2
	call a rping -c -a fe80::ff:fe00:2%va -V -C 2
}

vlan_with_a_link_of_its_own() {
	vlan
	gid_index rb 192.0.2.2 >/dev/null
	add_link b own top
	wait_until lacks_gid rb '*:ffff:c000:0202'
	traffic ra 192.0.2.1 own 192.0.2.2
	rdma link delete own
	traffic
}

many_addresses() {
	veth_pair
	printf 'address add 192.0.2.%s/24 dev vb\n' {101..200} | ip -n b -batch -
	traffic ra 192.0.2.1 rb 192.0.2.200
	ping_by_cm a 192.0.2.1 192.0.2.200
}

# The rules are there before the link, so that its hook is the newest of the last priority.
firewall() {
	veth_cable
	bring_up a va 1
	bring_up b vb 2
	inside b nft -f - <<-EOT
		table inet filter {
			chain tracked { type filter hook input priority 0; ct state new counter; }
			chain last { type filter hook input priority 2147483647; udp dport 4791 counter; }
		}
	EOT
	add_link a ra va
	add_link b rb vb
	traffic
	traffic "${over_ipv6[@]}"
	matches "$(inside b nft list chain inet filter last)" 'packets [1-9][0-9]'
	matches "$(inside b cat /proc/net/nf_conntrack)" \
		'udp +17 [0-9]+ src=192.0.2.1 dst=192.0.2.2 sport=[0-9]+ dport=4791' \
		'udp +17 [0-9]+ src=2001:[0-9a-f:]*:0001 dst=[0-9a-f:]* sport=[0-9]+ dport=4791'
}

# The link is deleted only after its netdev has left, by when the namespace may be ending. It has a
# UDP table of its own, which is freed with it.
namespace_ends_first() {
	local round
	remove_network
	for ((round = 0; round < 5; round++)); do
		sysctl -qw net.ipv4.udp_child_hash_entries=128
		printf 'netns add %s\n' a b | ip -batch -
		sysctl -qw net.ipv4.udp_child_hash_entries=0
		ip -n a link add va type dummy
		add_link a ra va
		ip -n a link set va netns b
		printf 'netns delete %s\n' a b | ip -batch -
	done
	wait_until test ! -e /sys/class/infiniband/ra
}

# Each kind takes a minute or two under emulation, so slow_networks.sh names the other four.
kinds=("$@")
(($# > 0)) || kinds=(vlan vrf)
for network in "${kinds[@]}"; do
	add_case "$network" on "$network"
done
if (($# > 0)); then
	run_cases remove_network
	exit
fi
add_case "two links in one namespace" as_beginners_do
add_case "two links in one VRF" one_namespace "link add red up type vrf table 10" \
	"link set va master red" "link set vb master red"
add_case "a VLAN that is moved to another namespace is not the link's" vlan_in_another_namespace
add_case "the peer's address is also ours, in a VRF" peer_address_in_a_vrf
add_case "the CM answers by the interface that was asked" link_local_beside_a_vlan
add_case "a VLAN with a link of its own" vlan_with_a_link_of_its_own
add_case "the last of 100 addresses" many_addresses
add_case "conntrack and the firewall's last rules see every packet" firewall
add_case "a namespace that ends before its link has gone" namespace_ends_first
run_cases remove_network
