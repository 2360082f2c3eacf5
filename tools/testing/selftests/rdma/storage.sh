#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kernel's own modules for NVMe-oF, NFS, iSER, SRP and RDS move data. slow_storage.sh has the faults.
# shellcheck disable=SC2119
# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "$0")/storage.bash"

nvme_data() {
	start_nvme_target
	matches "$(nvme discover "${nvme_options[@]}" --trsvcid 4420)" "subnqn: +$nqn"
	refused 'could not add' timeout 10 nvme connect "${nvme_options[@]}" --trsvcid 4421 --nqn "$nqn"
	matches "$(dmesg | tail -n 3)" 'nothing listens on that port'
	cm_dma_key
	connect_nvme
	moves_data "$disk" /dev/nullb0
	matches "$(rdma resource show qp link ra)" 'type RC state RTS .*\[nvme_rdma\]'
	matches "$(rdma resource show cm_id link rb)" 'state LISTEN .*\[nvmet_rdma\]'
	stop_nvme
	wait_until only_the_stack_has_objects
}

iser_data() {
	local iqn=iqn.2026-01.org.example:rrdma daemon
	local group=$config/target/iscsi/$iqn/tpgt_1 node=(iscsiadm -m node -T "$iqn" -p "$target:3260" -I iser)
	start_scsi_target
	modprobe -a ib_isert ib_iser
	put "$group/lun/lun_0"
	ln -s "$scsi_disk" "$group/lun/lun_0/disk"
	put "$group/attrib" authentication=0 generate_node_acls=1 demo_mode_write_protect=0
	put "$group/np/$target:3260" iser=1
	put "$group" enable=1
	mount -t tmpfs iscsi /etc/iscsi
	mkdir -p /run/lock
	echo "InitiatorName=$iqn-host" >/etc/iscsi/initiatorname.iscsi
	: >/etc/iscsi/iscsid.conf
	mount -t tmpfs iscsi /var/lib
	# On its way out it signals its whole process group.
	setsid iscsid --foreground &
	daemon=$!
	wait_until grep -q ISCSIADM /proc/net/unix
	"${node[@]}" -o new
	"${node[@]}" --login
	wait_until has_scsi_disk
	moves_data "$disk" /dev/nullb0
	"${node[@]}" --logout
	kill "$daemon"
	wait "$daemon" || true
	umount /etc/iscsi /var/lib
	rm "$group/lun/lun_0/disk"
	rmdir "$group"/{np/*,lun/lun_0,} "${group%/*}" "$config/target/iscsi"
	stop_scsi_target
	modprobe -r ib_isert ib_iser
	wait_until only_the_stack_has_objects
}

lacks_scsi_disk() { ! has_scsi_disk; }

srp_data() {
	local gid guid group
	start_scsi_target
	modprobe -a ib_srpt ib_srp
	gid=$(</sys/class/infiniband/rb/ports/1/gids/0) guid=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
	group=$config/target/srpt/${gid:20}/tpgt_1
	put "$group/lun/lun_0"
	ln -s "$scsi_disk" "$group/lun/lun_0/disk"
	# The target names an initiator by the address that it has connected to.
	put "$group/acls/$target/lun_0"
	ln -s "$group/lun/lun_0" "$group/acls/$target/lun_0/disk"
	put "$group" enable=1
	put "$config/target/srpt/discovery_auth" rdma_cm_port=5555
	echo "id_ext=$guid,ioc_guid=$guid,dest=$target:5555" >/sys/class/infiniband_srp/srp-ra-1/add_target
	wait_until has_scsi_disk
	moves_data "$disk" /dev/nullb0
	echo 1 >"$(compgen -G '/sys/class/srp_remote_ports/*/delete')"
	wait_until lacks_scsi_disk
	rm "$group"/{"acls/$target",lun}/lun_0/disk
	rmdir "$group"/{"acls/$target"{/lun_0,},lun/lun_0,} "${group%/*}" "$config/target/srpt"
	stop_scsi_target
	modprobe -r ib_srpt ib_srp
	wait_until only_the_stack_has_objects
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
add_case "RDS" rds_data
add_case "9pnet_rdma loads" plan9
run_cases set_up_storage
