#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's own test suite: those of its tests that pyverbs/*.txt name, and that match the argument
# if there is one.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# run_suite TYPE PATTERN: on a link of that type.
run_suite() {
	local names
	names=$(grep -E "^tests.*($2)" "$here/pyverbs/$1.txt")
	RRDMA_LINK_TYPE=$1 veth_pair
	ip netns exec a python3 -B "$here/pyverbs/run.py" ra "$(gid_index ra 192.0.2.1)" <<<"$names"
}

huge_pages() { [[ ! -e /proc/sys/vm/nr_hugepages ]] || sysctl -qw vm.nr_hugepages="$1"; }
tear_down() { huge_pages 0; }

add_suite "with the stock provider" run_suite rxe "${1-}"
add_suite "what only our provider has" run_suite rrdma "${1-}"
run_cases huge_pages 8
