#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kernel's own modules for NVMe-oF, NFS, iSER, SRP and RDS move data. slow_storage.sh has the faults.
# shellcheck disable=SC2119
# shellcheck source=tools/testing/selftests/rdma/scsi.bash
. "$(dirname "$0")/scsi.bash"

nvme_data() {
	start_nvme_target
	matches "$(nvme discover "${nvme_options[@]}" --trsvcid 4420)" "subnqn: +$nqn"
	refused 'could not add' timeout 10 nvme connect "${nvme_options[@]}" --trsvcid 4421 --nqn "$nqn"
	matches "$(dmesg | tail -n 3)" 'nothing listens on that port'
	[[ $family == ipv6 ]] || cm_dma_key
	connect_nvme
	moves_data "$disk" /dev/nullb0
	matches "$(rdma resource show qp link ra)" 'type RC state RTS .*\[nvme_rdma\]'
	matches "$(rdma resource show cm_id link rb)" 'state LISTEN .*\[nvmet_rdma\]'
	stop_nvme
	wait_until only_the_stack_has_objects
}

iser_data() {
	start_iser_target
	iser_login
	moves_data "$disk" /dev/nullb0
	iser_logout
	stop_iser_target
	wait_until only_the_stack_has_objects
}

srp_data() {
	# The target names an initiator by the address that it has connected to.
	start_srp_target rb "$target"
	srp_login ra "dest=$target_host:5555"
	moves_data "$disk" /dev/nullb0
	srp_logout
	stop_srp_target
	wait_until only_the_stack_has_objects
}

# The addresses are written in full, as sysfs and the SRP target write them.
over_ipv6() {
	choose_ends 2001:0db8:0000:0000:0000:0000:0000:000{1,2} va
	add_rules -6
	ip -6 -batch - <<-EOT
		address add $host/64 dev va nodad
		address add $target/64 dev vb nodad
		route add $target dev va src $host table 100
		route add $host dev vb src $target table 100
	EOT
	wait_until has_gid ra "$host"
	wait_until has_gid rb "$target"
	nvme_data
	nfs_moves_data
	iser_data
	srp_data
	delete_rules -6
}

rds_data() {
	modprobe rds_rdma
	crosses tx $((1 << 20)) rds "$host" "$target"
	# RDS does not wait for its connections when it is unloaded, so they must have gone.
	rdma link delete ra
	rdma link delete rb
	sleep 1
	modprobe -r rds_rdma
}

plan9() {
	modprobe 9pnet_rdma
	modprobe -r 9pnet_rdma
}

add_case "NVMe-oF: discovery, a closed port, and data" nvme_data
add_case "NFS 4.2" nfs_moves_data
add_case "iSER" iser_data
add_case "SRP" srp_data
add_case "NVMe-oF, NFS, iSER and SRP over IPv6" over_ipv6
add_case "RDS" rds_data
add_case "9pnet_rdma loads" plan9
run_cases set_up_storage
