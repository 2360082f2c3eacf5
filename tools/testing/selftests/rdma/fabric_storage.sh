#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The stock SRP modules on a simulated fat tree. There they use no IP address, but path records and
# the InfiniBand CM.
# shellcheck disable=SC2119
# shellcheck source=tools/testing/selftests/rdma/scsi.bash
. "$(dirname "$0")/scsi.bash"
# shellcheck source=tools/testing/selftests/rdma/fabric.bash
. "$(dirname "$0")/fabric.bash"

set_up() {
	remove_network
	load_storage
	load_fat_tree
	start_manager
}

tear_down() {
	stop_manager
	unload_storage
}

# As that of storage.bash, by the port's counters. They count words of four bytes.
crosses() {
	local -A names=([tx]=xmit [rx]=rcv)
	local before counter=/sys/class/infiniband/ra/ports/1/counters/port_${names[$1]}_data
	before=$(<"$counter")
	"${@:3}"
	((($(<"$counter") - before) * 4 >= $2)) || fail "$counter has risen too little during: ${*:3}"
}

# ra may log in at rb.
start_target() {
	start_srp_target rb "$(port_guid ra)"
	gid=$(tr -d : </sys/class/infiniband/rb/ports/1/gids/0)
}

# log_in DEVICE [GID [SERVICE]]
log_in() { srp_login "$1" "dgid=${2:-$gid},pkey=ffff,service_id=${3:-$srp_guid}" reconnect_delay=1 fast_io_fail_tmo=off; }

stop_target() {
	srp_logout
	stop_srp_target
	wait_until has_no_connections
}

has_no_connections() { rdma -j resource | jq -e 'all(.qp == 2 and .cm_id == 0 and .srq == 0)' >/dev/null; }

data() {
	start_target
	log_in ra
	moves_data "$disk" /dev/nullb0
	matches "$(rdma resource show qp link ra/1)" 'type RC state RTS .*\[ib_srp\]'
	stop_target
}

refusals() {
	start_target
	refused 'Invalid argument' log_in ra fe800000000000000000000000000bad
	refused 'Connection reset' log_in ra "$gid" bad
	matches "$(dmesg | tail -n 5)" 'REJ reason 0x8'
	# The reason is the target's, from the private data of its REJ.
	refused 'Connection reset' log_in rc
	matches "$(dmesg | tail -n 5)" 'SRP LOGIN from .* REJECTED, reason 0x00010006'
	stop_target
}

lacks_sessions() { [[ $(rdma resource show qp link rb/1) != *ib_srpt* ]]; }

target_restart() {
	start_target
	log_in ra
	put "$srp_group" enable=0
	wait_until lacks_sessions
	put "$srp_group" enable=1
	moves_data "$disk" /dev/nullb0
	stop_target
}

has_read() { (($(awk '{ print $3 }' "/sys/block/${disk##*/}/stat") > 8192)); }

unloaded_under_io() {
	local reader round
	start_target
	log_in ra
	# One pass over the disk can end before the subnet has gone.
	for ((round = 0; round < 200; round++)); do
		dd if="$disk" of=/dev/null bs=64k iflag=direct status=none || exit
	done 2>"$scratch/reader" &
	reader=$!
	wait_until has_read
	rrdma fabric unload
	refused '' wait "$reader"
	lacks_scsi_disk
	srp_logout
	stop_srp_target
}

add_case "SRP moves data" data
[[ $RRDMA_KERNEL != debug ]] || add_case "and does so with only single pages to be had" fragmented 1 data
add_case "a login with no path, no such service or no permission is refused" refusals
add_case "the target ends the session, and the initiator logs in again" target_restart
add_case "the subnet is unloaded under I/O" unloaded_under_io
run_cases set_up
