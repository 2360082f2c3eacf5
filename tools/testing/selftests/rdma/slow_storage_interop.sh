#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NVMe-oF and NFS with C rxe, which runs slow_storage_interop-peer in a second guest.
# shellcheck source=tools/testing/selftests/rdma/storage_pair.bash
. "$(dirname "$0")/storage_pair.bash"

needs_peer
peer=192.0.2.2
# What the peer can keep of a file, in MiB.
peer_room=1500
(($(more_than_memory) <= peer_room)) || skip "it needs RRDMA_MEMORY=1G, or less"

on_peer() { "$here/remote-shell" "$peer" "$@"; }
peer_answers() { on_peer true 2>/dev/null; }

set_up() {
	join_pair 1
	# The other guest may still be booting.
	wait_seconds=600 wait_until peer_answers
	matches "$(on_peer modinfo -n rdma_rxe)" /kernel/drivers/infiniband/sw/rxe/
}

tear_down() {
	ip -batch - <<<$'address flush dev eth0\nlink set eth0 down mtu 1500'
	unload_storage
}

as_host() {
	choose_ends 192.0.2.1 "$peer" eth0
	"$1"
}

# peer_runs FUNCTION: the peer is the host, and compares its data through a shell here.
peer_runs() {
	local shell
	serve_shell &
	shell=$!
	wait_until listens "$shell" "$shell_port"
	matches "$(on_peer "$here/slow_storage_interop-peer" "$1")" 'status 0$'
	kill "$shell"
	wait "$shell" || true
}

nvme_target() {
	choose_ends "$peer" 192.0.2.1 eth0
	start_nvme_target /dev/nullb0
	peer_runs use_nvme
	stop_nvme_target
}

nfs_server() {
	choose_ends "$peer" 192.0.2.1 eth0
	start_nfs_server
	peer_runs use_nfs
	stop_nfs_server
}

# Leaves 20 MiB available.
take_memory() {
	mkdir "$scratch/taken"
	mount -t tmpfs -o size=100% taken "$scratch/taken"
	head -c "$(awk '/^MemAvailable/ { print ($2 > 20480 ? $2 - 20480 : 0) "K" }' /proc/meminfo)" /dev/zero >"$scratch/taken/file"
}

nfs_writeback() {
	local copies=() megabytes sum
	for ((megabytes = $(more_than_memory); megabytes > 0; megabytes -= 4)); do
		copies+=("$scratch/random")
	done
	mount_nfs hard
	take_memory
	crosses tx $((${#copies[@]} << 22)) \
		dd if=<(cat "${copies[@]}") of="$scratch/mount/large" bs=1M conv=fsync status=none
	umount "$scratch/taken"
	sum=$(cat "${copies[@]}" | cksum)
	equal "$(on_peer cksum "$exported/large")" "$sum $exported/large"
	rm "$scratch/mount/large"
	umount "$scratch/mount"
}

released() {
	wait_until modprobe -r rpcrdma
	wait_until only_the_stack_has_objects
	equal "$(on_peer dmesg | grep -E 'WARNING|BUG|Call Trace')" ''
}

# First, while no CPU has pages for packets. The NIC cannot gather, and scatters what it receives.
[[ $RRDMA_KERNEL != debug ]] || add_case "NVMe-oF, with only single pages to be had" fragmented 1 as_host use_nvme
add_case "NVMe-oF, with a C target" as_host use_nvme
add_case "NVMe-oF, with a C host" nvme_target
add_case "NFS, with a C client" nfs_server
add_case "NFS, with a C server" as_host use_nfs
add_case "writing more than there is memory to an NFS mount, with 20 MiB available" as_host nfs_writeback
add_case "every object is released, and the peer's kernel has no complaint" released
run_cases set_up
