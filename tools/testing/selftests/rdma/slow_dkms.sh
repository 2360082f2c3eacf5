#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The module trees that DKMS has left on the system of tools/package/test-dkms.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

tear_down() { stack rust; }

# loads TREE rust|c: a script for rxe gets that stack, and moves data.
loads() {
	local loaded=c
	remove_network
	stack none
	ln -sfn "/src/build/dkms/$1" "/usr/lib/modules/$(uname -r)"
	modprobe -a rdma_rxe rdma_ucm
	[[ ! -d /sys/module/rrdma_core ]] || loaded=rust
	equal "$loaded" "$2"
	veth_pair
	gid_index rb 192.0.2.2 >/dev/null
	serve rping -s -V -C 3
	call a rping -c -a 192.0.2.2 -v -V -C 3
	matches "$output" rdma-ping-2
}

add_case "a kernel that DKMS has refused keeps a working C stack" loads refused c
add_case "what DKMS has built loads, and moves data" loads built rust
add_case "after removal, C rxe works again" loads removed c
run_cases true
