# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the tests of the InfiniBand fabric share: a fat tree, and its subnet manager.
#
#        spine1    spine2          Ports 3 and 4 of each leaf lead to the spines.
#   leaf1   leaf2   leaf3   leaf4
#   ra  rc  rb  .   .   .   .  sm

# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# The tools' own timeout is too short for a busy guest.
diagnose() { "$1" -C sm -t $((wait_seconds * 1000)) "${@:2}"; }

load_fat_tree() {
	"$here/fat-tree" 2 4 2 >"$scratch/tree.net"
	rrdma fabric load "$scratch/tree.net" --attach node1=ra --attach node2=rc --attach node3=rb --attach sm=sm
}

all_active() { rrdma -j fabric | jq -e 'all(.[].ports[]; .state == "Active")' >/dev/null; }

# start_manager [OPTION]...: it outlives the case, and sweeps only when a trap tells it to.
# -d2 flushes each line of its log.
start_manager() {
	(
		subnet_manager --sweep 0 -d2 "$@" &>/dev/null &
		echo $! >"$scratch/manager"
	)
	wait_until grep -qs 'SUBNET UP' "$scratch/opensm.log"
	wait_until all_active
}

has_ended() { [[ ! -e /proc/$1 || $(cat "/proc/$1/stat" 2>/dev/null) == *') Z '* ]]; }

stop_manager() {
	[[ -e $scratch/manager ]] || return 0
	local manager
	manager=$(<"$scratch/manager")
	kill -KILL "$manager" 2>/dev/null || true
	wait_until has_ended "$manager"
	rm -f "$scratch"/{manager,opensm.log,guid2lid,guid2mkey,neighbors}
}

manager_is_content() { ! grep ERR "$scratch/opensm.log" || fail "opensm complained"; }

# lid NODE
lid() { rrdma -j fabric | jq -e --arg node "$1" '.[] | select(.id == $node) | .ports[0].lid'; }

# ends: the arguments that put a C program on ra and rb.
# shellcheck disable=SC2034
ends=(ra fe80::100:11 rb fe80::100:31)
