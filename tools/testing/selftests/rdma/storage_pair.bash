# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the two guests of slow_storage_interop.sh share. Each is a server and a host in turn.

# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "${BASH_SOURCE[0]}")/storage.bash"

shell_port=2222

# join_pair N: plug in as 192.0.2.N.
join_pair() {
	plug_in "$1"
	ip link set eth0 mtu 9000
	load_storage
}

# Runs what remote-shell sends over the cable, which is all the network that a guest has.
# nc ignores SIGCHLD, and with that mount could not wait for its helper. It would prefer its own env.
serve_shell() { exec timeout 7200 busybox nc -ll -p "$shell_port" -e /usr/bin/env --default-signal=CHLD bash; }

far_disk() { "$here/remote-shell" "$target" dd if="$1" bs=1M count="$2" iflag=direct,count_bytes status=none; }
far_file() { "$here/remote-shell" "$target" head -c "$2" "$1"; }

use_nvme() {
	matches "$(nvme discover "${nvme_options[@]}" --trsvcid 4420)" "subnqn: +$nqn"
	connect_nvme --nr-io-queues 2
	moves_data "$disk" /dev/nullb0 far_disk
	disconnect_nvme
}

use_nfs() {
	mount_nfs hard
	moves_data "$scratch/mount/file" "$exported/file" far_file
	rm "$scratch/mount/file"
	umount "$scratch/mount"
}
