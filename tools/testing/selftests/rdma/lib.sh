# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the tests share: cases and KTAP output, checks, and networks. Tests run in a guest, and
# take over its RDMA links and network namespaces.
set -uo pipefail

# skip REASON: end the test, with kselftest's status for that.
skip() {
	printf 'KTAP version 1\n1..0 # SKIP %s\n' "$1"
	exit 4
}

here=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
programs=${RRDMA_PROGRAMS:-$here}
PATH=$programs:$PATH:/usr/sbin

# tools/vm has set its own guests up. The first test does that for any other.
if [[ -z ${RRDMA_KERNEL-} ]]; then
	((EUID == 0)) || skip "it needs root"
	[[ $(</proc/cmdline) == *virtme* || -n ${RRDMA_TAKE_OVER-} ]] ||
		skip "it takes over the kernel's RDMA stack: use virtme-ng, or set RRDMA_TAKE_OVER=1"
	[[ -e $programs/rrdma_core.ko ]] || skip "it was built without rrdma's modules"
	# These are kselftest's runner's. virtme-ng's output can be opened only once, so a process
	# that kept them would leave the next test without any.
	exec 3>&- 4>&-
	export RRDMA_TREES=/run/rrdma/trees RRDMA_KERNEL=stock
	[[ ! -e /sys/kernel/debug/kmemleak ]] || RRDMA_KERNEL=debug
	[[ -d $RRDMA_TREES ]] || "$here/set-up-guest" "$programs" || exit
fi

# Seconds to wait for something that must happen. Only a fault takes this long.
wait_seconds=30
[[ $RRDMA_KERNEL == stock ]] || wait_seconds=180

# How long the tests that have no natural end go on.
stress_seconds=5
[[ $RRDMA_KERNEL == stock ]] || stress_seconds=600
stress_seconds=${RRDMA_STRESS_SECONDS:-$stress_seconds}

# What a stock program is run under.
limit=(timeout $((5 * wait_seconds)))

# Cases

titles=() commands=() runners=()

# add_case TITLE COMMAND...: a case that passes unless a command in it fails. Its output is shown
# if it fails; lines that start with '# ' are always shown.
add_case() {
	local command=("${@:2}")
	titles+=("$1") commands+=("${command[*]@Q}") runners+=(run_plain)
}

# add_suite TITLE COMMAND...: a case that prints KTAP of its own.
add_suite() {
	add_case "$@"
	runners[-1]=run_nested
}

# The status must not be tested by the caller's `if` or `||`, which would turn off `set -e`.
strictly() (
	set -eE
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
	trap stop_jobs EXIT
	eval "$1"
)

stop_jobs() {
	local job
	for job in $(jobs -pr); do
		kill "$job" 2>/dev/null || true
	done
	wait
}

run_plain() {
	local status line
	strictly "$1" >"$scratch/case.log" 2>&1
	status=$?
	while IFS= read -r line || [[ -n $line ]]; do
		if ((status != 0)) || [[ $line == '# '* ]]; then
			echo "# ${line#'# '}"
		fi
	done <"$scratch/case.log"
	return "$status"
}

run_nested() {
	local line
	eval "$1" 2>&1 | while IFS= read -r line; do
		echo "  $line"
	done
}

# A test that changes more than the network has one of its own.
tear_down() { :; }

# run_cases SETUP...: run the command SETUP, then the cases. Fails if any did.
run_cases() {
	local i status failed=0
	scratch=$(mktemp -d)
	trap 'remove_network; tear_down; rm -rf "$scratch"' EXIT
	echo "KTAP version 1"
	echo "1..${#titles[@]}"
	run_plain "${*@Q}"
	status=$?
	((status == 0)) || return
	for i in "${!titles[@]}"; do
		"${runners[i]}" "${commands[i]}"
		status=$?
		((status == 0)) || { failed=1 && printf 'not '; }
		echo "ok $((i + 1)) ${titles[i]}"
	done
	return "$failed"
}

# Checks

fail() {
	echo "$*" >&2
	exit 1
}

# equal ACTUAL EXPECTED
equal() { [[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', expected '$2'"; }

# matches TEXT REGEX...
matches() {
	local regex
	for regex in "${@:2}"; do
		[[ $1 =~ $regex ]] || fail "line ${BASH_LINENO[0]}: nothing matches '$regex' in: $1"
	done
}

# holds JSON [JQ_OPTION]... FILTER
holds() { jq -e "${@:2}" <<<"$1" >/dev/null || fail "not true: ${*: -1}"$'\n'"of: ${1::4000}"; }

# refused REGEX COMMAND...: the command fails, with a message that matches.
refused() {
	local output
	if output=$("${@:2}" 2>&1); then
		fail "succeeded, but should not have: ${*:2}"
	fi
	matches "$output" "$1"
}

# wait_until COMMAND...
wait_until() {
	local deadline=$((SECONDS + wait_seconds))
	until "$@"; do
		((SECONDS < deadline)) || fail "timed out waiting until: $*"
		sleep 0.1
	done
}

# Networks

# inside NAMESPACE COMMAND...: quicker than `ip netns exec`, but /sys stays the caller's.
inside() { nsenter --net="/run/netns/$1" "${@:2}"; }

# configure NAMESPACE IP_COMMAND...: several `ip` commands for the price of one process.
configure() { printf '%s\n' "${@:2}" | ip -n "$1" -batch -; }

remove_network() {
	local path
	[[ ! -d /sys/module/rrdma_ibloop ]] || rmmod rrdma_ibloop
	[[ ! -d /sys/module/rrdma_fabric ]] || rmmod rrdma_fabric
	for path in /sys/class/infiniband/*; do
		# One whose netdev has just gone may be deleted meanwhile.
		[[ ! -e $path ]] || rdma link delete "${path##*/}" || wait_until test ! -e "$path"
	done
	for path in /run/netns/*; do
		[[ ! -e $path ]] || echo "netns delete ${path##*/}"
	done | ip -batch -
}

# veth_cable [OPTION]...: namespaces a and b, joined by the interfaces va and vb, which are down.
# shellcheck disable=SC2120
veth_cable() {
	remove_network
	ip -batch - <<-EOT
		netns add a
		netns add b
		link add va netns a address 02:00:00:00:00:01 $* type veth peer vb netns b address 02:00:00:00:00:02 $*
	EOT
}

# bring_up NAMESPACE INTERFACE N: give it the addresses 192.0.2.N and 2001:db8::N.
bring_up() {
	configure "$1" "link set lo up" "address add 192.0.2.$3/24 dev $2" \
		"address add 2001:db8::$3/64 dev $2 nodad" "link set $2 up"
}

# add_link NAMESPACE DEVICE INTERFACE
add_link() { inside "$1" rdma link add "$2" type "${RRDMA_LINK_TYPE:-rxe}" netdev "$3"; }

# The usual network: device ra on va (192.0.2.1, 2001:db8::1) in namespace a, and rb on vb
# (192.0.2.2, 2001:db8::2) in b.
veth_pair() {
	veth_cable
	bring_up a va 1
	bring_up b vb 2
	add_link a ra va
	add_link b rb vb
}

# The arguments that put a C program on that network's IPv6 addresses.
# shellcheck disable=SC2034
over_ipv6=(ra 2001:db8::1 rb 2001:db8::2)

# segment NAMESPACE INTERFACE: make it send packets, where it would pass on a batch whole.
segment() { inside "$1" ethtool -K "$2" tx-udp-segmentation off; }

# Neighbours are fixed, so that nothing but RoCE depends on what a test does to the links.
attach_to_router() {
	local ns=$1 network=$2 host=$3
	local mac=02:00:00:00:00:0$host gateway=$network.254
	configure r "link add to_$ns address 02:00:00:00:00:fe type veth peer v$ns netns $ns address $mac" \
		"link set to_$ns addrgenmode none" "address add $gateway/24 dev to_$ns" \
		"link set to_$ns up" "neighbour add $network.$host lladdr $mac dev to_$ns"
	configure "$ns" "address add $network.$host/24 dev v$ns" "link set v$ns up" \
		"neighbour add $gateway lladdr 02:00:00:00:00:fe dev v$ns" "route add default via $gateway"
	segment "$ns" "v$ns"
	add_link "$ns" "r$ns" "v$ns"
}

# A qdisc would treat a GSO batch as one packet, so it sits on a router, and the senders segment:
#
#   ra, va 192.0.2.1 -- to_a [namespace r] to_b -- vb 198.51.100.2, rb
routed_pair() {
	remove_network
	printf 'netns add %s\n' a r b | ip -batch -
	inside r sysctl -qw net.ipv4.ip_forward=1
	attach_to_router a 192.0.2 1
	attach_to_router b 198.51.100 2
}

# has_gid DEVICE ADDRESS_PATTERN: the address is as sysfs prints it. Sets gid_index.
has_gid() {
	local gid
	# Slot 0 comes last, since it may only be standing in for a link-local address.
	for gid_index in {1..254} 0; do
		read -r gid <"/sys/class/infiniband/$1/ports/1/gids/$gid_index"
		# shellcheck disable=SC2053
		[[ $gid != $2 ]] || return 0
	done
	return 1
}

# gid_index DEVICE ADDRESS: for an IPv4 address, or one of the form 2001:db8::N.
gid_index() {
	local gid octets
	if [[ $2 == *:* ]]; then
		printf -v gid '2001:0db8:0000:0000:0000:0000:0000:%04x' "0x${2##*:}"
	else
		IFS=. read -ra octets <<<"$2"
		printf -v gid '0000:0000:0000:0000:0000:ffff:%02x%02x:%02x%02x' "${octets[@]}"
	fi
	wait_until has_gid "$1" "$gid"
	echo "$gid_index"
}

is_active() { [[ $(<"/sys/class/infiniband/$1/ports/1/state") == *ACTIVE ]]; }

# hw_counter DEVICE NAME
hw_counter() { echo "$(<"/sys/class/infiniband/$1/ports/1/hw_counters/$2")"; }
mad_count() { echo $(($(hw_counter "$1" mad_sent) + $(hw_counter "$1" mad_rcvd))); }

# Programs

as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }

# subnet_manager [OPTION]...: opensm on ibloop0, or on the node "sm" of fat-tree.
# It takes the place of the shell that runs it.
subnet_manager() {
	OSM_CACHE_DIR=$scratch OSM_TMP_DIR=$scratch exec opensm --guid 0x0200000000000011 \
		--timeout $((wait_seconds * 100)) --log_file "$scratch/opensm.log" --erase_log_file "$@"
}

# start_dump ARGUMENT...: start `rrdma mad dump`, and wait until it listens. Sets dump to its id.
start_dump() {
	: >"$scratch/dump.err"
	rrdma mad dump "$@" 2>"$scratch/dump.err" &
	dump=$!
	wait_until grep -q listening "$scratch/dump.err"
}

# Sets dump_summary to its last words.
stop_dump() {
	kill "$dump"
	wait "$dump"
	# shellcheck disable=SC2034
	dump_summary=$(tail -n 1 "$scratch/dump.err")
}

# listens PID [PORT]: the namespace of the process has a TCP listener, by default on perftest's port.
listens() {
	local port
	printf -v port %04X "${2:-18515}"
	[[ -e /proc/$1/net/tcp ]] || fail "the server has exited: $(<"$scratch/server")"
	[[ $(<"/proc/$1/net/tcp")$(<"/proc/$1/net/tcp6") =~ :$port\ 0+:0000\ 0A ]]
}

is_in_netns() { [[ /proc/$1/ns/net -ef /run/netns/$2 || ! -e /proc/$1/ns/net ]]; }

# client_server GID_OPTION INDEX_A INDEX_B PROGRAM [OPTION]...: run a stock program as a server on
# rb and as a client on ra. Both must succeed. Sets output to what they printed.
client_server() {
	local option=$1 index_a=$2 index_b=$3 server status=0
	shift 3
	nsenter --net=/run/netns/b "${limit[@]}" "$@" -d rb "$option" "$index_b" &>"$scratch/server" &
	server=$!
	wait_until is_in_netns "$server" b
	wait_until listens "$server"
	output=$(inside a "${limit[@]}" "$@" -d ra "$option" "$index_a" 192.0.2.2 2>&1) || status=$?
	((status != 0)) || wait "$server" || status=$?
	output+=$'\n'$(<"$scratch/server")
	((status == 0)) || fail "$output"$'\n'"$1 failed with status $status"
}

# has_listener DEVICE
has_listener() { [[ $(rdma resource show cm_id link "$1") == *LISTEN* ]]; }

# serve COMMAND...: start a server in b that uses the RDMA CM. Sets server.
serve() {
	nsenter --net=/run/netns/b "${limit[@]}" "$@" &>"$scratch/server" &
	server=$!
	wait_until has_listener rb
}

# call NAMESPACE COMMAND...: run the client. Both must succeed. Sets output to what they printed.
call() {
	local status=0
	output=$(inside "$1" "${limit[@]}" "${@:2}" 2>&1) || status=$?
	((status != 0)) || wait "$server" || status=$?
	output+=$'\n'$(<"$scratch/server")
	((status == 0)) || fail "$output"$'\n'"$2 failed with status $status"
}

hold_ends=()

# hold_objects: start `hold`, which keeps a connection from ra to rb open until it is ended.
# Sets holder to its process id, and held to its description of the objects on ra.
hold_objects() {
	exec {holder_output}< <(exec hold "${hold_ends[@]}")
	# shellcheck disable=SC2034
	holder=$!
	read -r -t "$wait_seconds" -u "$holder_output" held
	[[ $held == '{'* ]] || fail "$held"
}

# Skips the test unless `tools/vm run --cable` has given it an eth0 that leads to a second guest.
needs_peer() {
	modprobe -q virtio_net || true
	[[ $(cat /sys/class/net/eth0/address 2>/dev/null) == 52:54:00:00:00:0[12] ]] ||
		skip "it needs a second guest"
}

# plug_in N: the device named cable, on the eth0 that `tools/vm run --cable` gives, with the
# addresses 192.0.2.N and 2001:db8::N.
plug_in() {
	remove_network
	needs_peer
	ip -batch - <<-EOT
		address replace 192.0.2.$1/24 dev eth0
		address replace 2001:db8::$1/64 dev eth0 nodad
		link set eth0 up
	EOT
	rdma link add cable type rxe netdev eth0
}

# name_host first|second: give both ends of the cable names, and this guest one of them.
name_host() {
	printf '127.0.0.1 localhost\n192.0.2.1 first\n192.0.2.2 second\n' >/tmp/hosts
	mount --bind /tmp/hosts /etc/hosts
	hostname "$1"
}
