#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NFS, iSER and SRP when things go wrong under I/O.
# shellcheck disable=SC2119,SC2120
# shellcheck source=tools/testing/selftests/rdma/storage_faults.bash
. "$(dirname "$0")/storage_faults.bash"

start_nfs() {
	local options=hard
	(($# == 0)) || options=soft,timeo=$wait_seconds,retrans=1
	start_nfs_server
	mount_nfs "$options"
	disk=$scratch/mount/file
	: >"$disk"
}

stop_nfs() {
	umount -f "$scratch/mount"
	stop_nfs_server
}

start_iser() {
	start_iser_target
	iser_login ${1:+2}
}

stop_iser() {
	iser_logout
	stop_iser_target
}

start_srp() {
	local patience=off
	(($# == 0)) || patience=2
	start_srp_target rb "$target"
	srp_login ra "dest=$target:5555" reconnect_delay=1 fast_io_fail_tmo="$patience"
}

stop_srp() {
	srp_logout
	stop_srp_target
}

has_struck() { rrdma -j fault | jq -e 'all(.struck == 1)' >/dev/null; }

# At one end, and then at the other. SRP's target ignores the error, so its initiator finds out only
# when a command has timed out.
qp_errors() {
	local device wait_seconds=$((3 * wait_seconds))
	for device in ra rb; do
		rrdma fault add "$device" event qp_fatal after 6
		wait_until has_struck
		rrdma fault clear
		goes_on
	done
}

# The target then fetches even small writes.
srp_without_immediate_data() {
	modprobe ib_srp use_imm_data=0
	start_srp
	moves_data "$disk" /dev/nullb0
	stop_srp
	wait_until only_the_stack_has_objects
}

for user in nfs:NFS iser:iSER srp:SRP; do
	add_case "${user#*:}: QP errors under I/O" survives "${user%:*}" qp_errors
	add_fault_cases "${user%:*}" "${user#*:}"
done
add_case "NFS: a hard mount outlasts its links" survives nfs new_cable
add_case "SRP: no immediate data" srp_without_immediate_data
run_cases set_up_storage
