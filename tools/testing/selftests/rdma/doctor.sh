#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# `rrdma doctor`. Each case breaks one thing, expects that one problem, and mends it. This test ends
# with the Rust stack loaded.
# shellcheck disable=SC2016 # The advice has commands in backquotes.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# The peer need not have a device. Beyond b, which is also a router, c has 198.51.100.3.
set_up() {
	# Loading the providers for hardware would take most of the time of each run.
	mkdir "$scratch/drivers"
	cp /etc/libibverbs.d/{rxe,rrdma}.driver "$scratch/drivers"
	mount --bind "$scratch/drivers" /etc/libibverbs.d

	veth_cable
	ip netns add c
	configure b "link add to_c type veth peer vc netns c" "address add 198.51.100.2/24 dev to_c" \
		"link set to_c up"
	configure c "address add 198.51.100.3/24 dev vc" "link set vc up" "route add default via 198.51.100.2"
	inside b sysctl -qw net.ipv4.ip_forward=1 net.ipv4.icmp_ratemask=0
	inside a sysctl -qw net.ipv6.conf.va.{accept_dad=0,keep_addr_on_down=1}
	bring_up a va 1
	bring_up b vb 2
	configure a "route add 198.51.100.0/24 via 192.0.2.2" "link add spare type veth peer spare_peer" \
		"address add 203.0.113.1/24 dev spare" "link set spare_peer up" "link set spare up"
	add_link a ra va
	wait_until is_active ra
	wait_until has_gid ra 'fe80:*'
}

tear_down() {
	[[ ! $scratch/drivers -ef /etc/libibverbs.d ]] || umount /etc/libibverbs.d
	[[ -d /sys/module/rrdma_roce ]] || stack rust
}

doctor() { inside a rrdma doctor "$@"; }

# finds CHECKS REGEX COMMAND...: just those checks have a problem, and the output matches.
finds() {
	local output status=0 line found=()
	output=$("${@:3}" 2>&1) || status=$?
	echo "$output"
	while read -r line; do
		[[ ! $line =~ ^problem\ +([^ ]+/1\ )?([a-z-]+): ]] || found+=("${BASH_REMATCH[2]}")
	done <<<"$output"
	equal "$status: ${found[*]}" "$((${#1} > 0)): $1"
	matches "$output" "$2"
}

sound() {
	finds '' 'ok +ra/1 gid-index: use index 1 \(192.0.2.1 on va\)' doctor
	holds "$(doctor ra/1 --json --peer 192.0.2.2 -g 1)" '
		map(.check) == ["stack", "memlock", "device", "netdev", "gid", "node", "provider",
			"gid-index", "route", "neighbour", "mtu"] and
		all(.status == "ok" and .advice == null) and (.[-1] | .dev == "ra" and .port == 1)'
	finds '' 'use index 2 .*at 02:00:00:00:00:02.*ok +ra/1 mtu: .* 1108 bytes' doctor --peer 2001:db8::2
	finds '' 'use index 0 .*ok +ra/1 mtu' doctor --peer fe80::ff:fe00:2
	finds '' 'the device itself' doctor --peer ::ffff:c000:201
	finds '' 'by va via 192.0.2.2.*ok +ra/1 mtu' \
		inside a setpriv --reuid=65534 rrdma doctor --peer 198.51.100.3
}

no_device() {
	finds device 'no device rb.*choose from ra/1' doctor rb
	finds device 'ra has no port 2' doctor ra/2
	finds device "link add '\\\$\\(x\\)' type" doctor '$(x)'
	holds "$(doctor -j $'\e[2J' || true)" '.[-1] | .status == "problem" and (.text + .advice | test("\u001b") | not)'
}

elsewhere() {
	# An interface of the same name is not the device's.
	ip -n c link add va type veth peer other
	finds '' 'warning +ra/1 namespace' inside c rrdma doctor
	finds route 'in the namespace of its netdev' inside c rrdma doctor --peer 192.0.2.2
}

# with_spare NAME [TYPE]: a second device, for a case to break.
with_spare() {
	RRDMA_LINK_TYPE=${2-rxe} add_link a "$1" spare
	wait_until is_active "$1"
}

netdev() {
	with_spare rs
	ip -n a link set spare down
	finds netdev 'rs/1 netdev: spare is down.*`ip link set spare up`' doctor --peer 192.0.2.2
	finds '' 'found ra/1' doctor ra
	configure a "link set spare_peer down" "link set spare up"
	finds netdev 'spare has no carrier' doctor
	configure a "link set spare mtu 339" "link set spare_peer up"
	wait_until is_active rs
	finds netdev 'MTU of 339' doctor
	ip -n a link set spare mtu 1500
	rdma link delete rs
}

gid() {
	configure a "link set spare addrgenmode none" "address flush dev spare"
	with_spare rs
	finds gid 'empty.*`ip address add ADDRESS/PREFIX dev spare`' doctor
	configure a "address add fe80::9/64 dev spare nodad"
	wait_until has_gid rs 'fe80:*'
	finds gid 'only a link-local GID' doctor
	configure a "address add 2001:db8:1::1/64 dev spare nodad"
	wait_until has_gid rs '2001:*'
	finds gid '203.0.113.2 is IPv4, and the port has no such GID' doctor rs --peer 203.0.113.2
	configure a "address add 203.0.113.1/24 dev spare"
	wait_until has_gid rs '*:cb00:7101'
	finds '' 'warning +rs/1 gid-index: .* not at index 1.*use index [2-9] \(203.0.113.1' doctor
	rdma link delete rs
}

gid_index_meant() {
	finds gid-index 'index 9 is empty.*use index 1 ' doctor ra -g 9
	finds gid-index 'index 0 .* is link-local IPv6, but 192.0.2.2 is IPv4.*-g 1' doctor ra -g 0 --peer 192.0.2.2
	configure a "link add link va name upper type macvlan" "link set upper addrgenmode none" \
		"address add 10.0.0.1/24 dev upper" "link set upper up"
	finds gid-index '\(10.0.0.1 on upper\) has no route.*-g 1' \
		doctor ra -g "$(gid_index ra 10.0.0.1)" --peer 192.0.2.2
	ip -n a link delete upper
}

memlock() {
	local low=(inside a prlimit --memlock=65536)
	finds memlock 'is 64 KiB.*limits.conf' "${low[@]}" setpriv --reuid=65534 rrdma doctor
	finds memlock 'is 64 KiB' "${low[@]}" unshare --map-root-user rrdma doctor
	finds '' 'warning +memlock' "${low[@]}" rrdma doctor
}

# hiding PATH: run the doctor where that file is empty.
hiding() {
	inside a unshare --mount sh -c 'mount --bind /dev/null "$0" && exec rrdma doctor' "$1"
}

provider() {
	local folder=/usr/lib/x86_64-linux-gnu
	with_spare rs rrdma
	finds provider 'rs/1 provider: .* no rrdma provider.*rrdma-provider' hiding /etc/libibverbs.d/rrdma.driver
	rdma link delete rs
	finds provider 'no rxe provider.*ibverbs-providers' hiding $folder/libibverbs/librxe-rdmav*.so
	finds provider 'libibverbs does not work.*libibverbs1' hiding $folder/libibverbs.so.1
}

# The loader tells a release by the name of the library's file. slow_rdma_core.sh has two real ones.
other_release() {
	with_spare rs rrdma
	cp /usr/lib/x86_64-linux-gnu/libibverbs.so.1 "$scratch/libibverbs.so.1.14.55.0"
	ln -s libibverbs.so.1.14.55.0 "$scratch/libibverbs.so.1"
	finds provider 'provider is for rdma-core [0-9]+, but libibverbs is from rdma-core 55.*rs/1 provider' \
		inside a env LD_LIBRARY_PATH="$scratch" rrdma doctor
	mv "$scratch"/libibverbs.so.1{.14.55.0,}
	finds '' 'ok +rs/1 provider' inside a env LD_LIBRARY_PATH="$scratch" rrdma doctor rs
	finds provider 'does not load: .*librrdma-provider.so' hiding "$(provider_folder)/librrdma-provider.so"
	rdma link delete rs
}

provider_folder() { sed 's|^driver \(.*\)/.*|\1|' /etc/libibverbs.d/rrdma.driver; }

node() {
	chmod 600 /dev/infiniband/uverbs*
	finds node '`chmod a\+rw /dev/infiniband/uverbs' inside a setpriv --reuid=65534 rrdma doctor
	chmod 666 /dev/infiniband/uverbs*
}

is_taken() { [[ $(<"/proc/$1/net/udp") == *:12B7\ * ]]; }

udp_port() {
	nsenter --net=/run/netns/c occupy_port &
	wait_until is_in_netns $! c
	wait_until is_taken $!
	finds udp-port "4791 is taken by occupy_port \\(pid $!\\)" inside c rrdma doctor
}

route() {
	finds route 'no route to 10.9.9.9.*`ip route add 10.9.9.9 via GATEWAY dev va`' doctor --peer 10.9.9.9
	finds route 'no route to 2001:db8:9::9' doctor --peer 2001:db8:9::9
	finds route 'leaves by spare, which has no RDMA link' doctor --peer 203.0.113.2
	ip -n a route add 10.9.9.9 via 192.0.2.2
	finds route 'the router 192.0.2.2 cannot reach 10.9.9.9' doctor --peer 10.9.9.9
	with_spare rs
	finds route 'another device.*use rs' doctor ra --peer 203.0.113.2
	ip -n a link set lo down
	finds route '`ip link set lo up`' doctor ra --peer 203.0.113.1
	ip -n a link set lo up
	rdma link delete rs
}

neighbour() {
	finds neighbour '192.0.2.9 does not answer on va' doctor --peer 192.0.2.9
	# An entry for a host that has gone, which the kernel soon gives up on.
	configure a "ntable change name arp_cache dev va delay_probe 100 retrans 100" \
		"neighbour replace 192.0.2.8 lladdr 02:00:00:00:00:08 nud stale dev va"
	finds neighbour '192.0.2.8 does not answer on va' doctor --peer 192.0.2.8
}

mtu() {
	ip -n b link set to_c mtu 1087
	finds mtu '1088 bytes.* whose MTU is 1087.*`ip link set va mtu 596`' doctor --peer 198.51.100.3
	ip -n a link set va mtu 2200
	finds mtu '2132 bytes.* vanish .* 1108 arrive.*`ip link set va mtu 1280`' doctor --peer 2001:db8::2
	ip -n a link set va mtu 500
	ip -n b route add blackhole 198.51.100.9
	finds '' 'warning +ra/1 mtu: .* does not answer probes' doctor --peer 198.51.100.9
	ip -n a link set va mtu 1500
}

subnet() {
	modprobe rrdma_ibloop
	finds subnet 'ibloop0/1 subnet: no subnet manager.*opensm' doctor ibloop0
	rmmod rrdma_ibloop
}

# It neither loads a stack nor uses the one that it finds.
other_stacks() {
	local before
	rdma link delete ra
	finds device 'no RDMA device.*`rdma link add rxe0 ' doctor
	stack c
	before=$(</proc/modules)
	finds stack 'the C stack is loaded' doctor --peer 192.0.2.2
	equal "$(</proc/modules)" "$before"

	# The advice works as it is given.
	[[ $(doctor || true) =~ \`(rmmod [a-z_ ]+)\` ]]
	${BASH_REMATCH[1]}
	before=$(</proc/modules)
	finds stack 'no RDMA stack is loaded.*`modprobe -a rrdma_core rrdma_roce`' doctor ra
	equal "$(</proc/modules)" "$before"
}

add_case "a sound set-up, with and without a peer" sound
add_case "a device or port that is not there" no_device
add_case "a device of another network namespace" elsewhere
add_case "a netdev that is down, has no carrier or is too small" netdev
add_case "no usable GID" gid
add_case "a GID index that is not the one meant" gid_index_meant
add_case "a low RLIMIT_MEMLOCK" memlock
add_case "a missing provider" provider
add_case "a provider for another release of libibverbs" other_release
add_case "a node that the user may not open" node
add_case "port 4791 is taken" udp_port
add_case "no route, or one that leads elsewhere" route
add_case "a neighbour that does not answer" neighbour
add_case "a path whose MTU is too small, or that gives no answer" mtu
add_case "no subnet manager" subnet
add_case "no device, the C stack, and no stack" other_stacks
run_cases set_up
