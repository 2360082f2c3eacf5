# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The SCSI target, with iSER and SRP in front of it, and their initiators.

# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "${BASH_SOURCE[0]}")/storage.bash"

scsi_disk=$config/target/core/iblock_0/disk

start_scsi_target() {
	modprobe -a target_core_iblock sd_mod
	put "$scsi_disk" control=udev_path=/dev/nullb0 enable=1
}

stop_scsi_target() { rmdir "$scsi_disk" "${scsi_disk%/*}"; }

# It sets disk. The node comes before the disk's size is known.
has_scsi_disk() { disk=$(compgen -G '/dev/sd?') && [[ -b $disk && $(<"/sys/block/${disk##*/}/size") != 0 ]]; }
lacks_scsi_disk() { ! compgen -G '/dev/sd?' >/dev/null; }

# iSER

iqn=iqn.2026-01.org.example:rrdma
iser_group=$config/target/iscsi/$iqn/tpgt_1

start_iser_target() {
	start_scsi_target
	modprobe ib_isert
	put "$iser_group/lun/lun_0"
	ln -s "$scsi_disk" "$iser_group/lun/lun_0/disk"
	put "$iser_group/attrib" authentication=0 generate_node_acls=1 demo_mode_write_protect=0
	put "$iser_group/np/$target_host:3260" iser=1
	put "$iser_group" enable=1
}

stop_iser_target() {
	rm "$iser_group/lun/lun_0/disk"
	rmdir "$iser_group"/{np/*,lun/lun_0,} "${iser_group%/*}" "$config/target/iscsi"
	stop_scsi_target
	modprobe -r ib_isert
}

iser_node() { iscsiadm -m node -T "$iqn" -p "$target_host:3260" -I iser "$@"; }

# iser_login [SECONDS]: how long I/O is to wait for a lost session.
iser_login() {
	modprobe ib_iser
	mount -t tmpfs iscsi /etc/iscsi
	mkdir -p /run/lock
	echo "InitiatorName=$iqn-host" >/etc/iscsi/initiatorname.iscsi
	echo "node.session.timeo.replacement_timeout = ${1:-600}" >/etc/iscsi/iscsid.conf
	mount -t tmpfs iscsi /var/lib
	# On its way out it signals its whole process group.
	setsid iscsid --foreground &
	iscsid=$!
	wait_until grep -q ISCSIADM /proc/net/unix
	iser_node -o new
	iser_node --login
	wait_until has_scsi_disk
}

iser_logout() {
	iser_node --logout
	kill "$iscsid"
	wait "$iscsid" || true
	umount /etc/iscsi /var/lib
	wait_until modprobe -r ib_iser
}

# SRP

# port_guid DEVICE: as the target writes it.
port_guid() { cut -d: -f5- "/sys/class/infiniband/$1/ports/1/gids/0"; }

# start_srp_target DEVICE INITIATOR: sets srp_guid, which names it and its service.
start_srp_target() {
	start_scsi_target
	modprobe ib_srpt
	srp_guid=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
	srp_group=$config/target/srpt/$(port_guid "$1")/tpgt_1
	put "$srp_group/lun/lun_0"
	ln -s "$scsi_disk" "$srp_group/lun/lun_0/disk"
	put "$srp_group/acls/$2/lun_0"
	ln -s "$srp_group/lun/lun_0" "$srp_group/acls/$2/lun_0/disk"
	put "$srp_group" enable=1
	put "$config/target/srpt/discovery_auth" rdma_cm_port=5555
}

stop_srp_target() {
	rm "$srp_group"/{acls/*,lun}/lun_0/disk
	rmdir "$srp_group"/{acls/*{/lun_0,},lun/lun_0,} "${srp_group%/*}" "$config/target/srpt"
	stop_scsi_target
	modprobe -r ib_srpt
}

# srp_login DEVICE OPTIONS [TIMEOUT=SECONDS]...
srp_login() {
	modprobe ib_srp
	echo "id_ext=$srp_guid,ioc_guid=$srp_guid,$2" >"/sys/class/infiniband_srp/srp-$1-1/add_target" || return
	wait_until has_scsi_disk
	put /sys/class/srp_remote_ports/* "${@:3}"
}

# The session may have gone by itself, or be going.
srp_logout() {
	tee /sys/class/srp_remote_ports/*/delete <<<1 &>/dev/null || true
	wait_until lacks_scsi_disk
	wait_until modprobe -r ib_srp
}
