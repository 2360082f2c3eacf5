# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the tests of the kernel's own RDMA users share: a network, disks, targets and their hosts.

# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

type nvme exportfs iscsiadm &>/dev/null || skip "it needs nvme-cli, nfs-kernel-server and open-iscsi"
modinfo nvme-rdma &>/dev/null || skip "the kernel has no nvme-rdma"

config=/sys/kernel/config
nqn=nqn.2026-01.org.example:rrdma
nvme_transport=${RRDMA_NVME_TRANSPORT:-rdma}

# choose_ends HOST TARGET INTERFACE: their addresses, and the interface that the host sends by.
# target_host is the target's address as it stands before a colon.
choose_ends() {
	host=$1 target=$2 host_interface=$3 target_host=$2 family=ipv4 nfs_protocol=rdma
	[[ $2 != *:* ]] || target_host=[$2] family=ipv6 nfs_protocol=rdma6
	nvme_options=(--transport "$nvme_transport" --traddr "$target" --hostnqn "$nqn-host"
		--hostid 00000000-0000-4000-8000-000000000001)
}

choose_ends 192.0.2.1 192.0.2.2 va

# put DIRECTORY FILE=VALUE...: make a directory of configfs, and set its attributes.
put() {
	local pair
	[[ -d $1 ]] || mkdir -p "$1"
	for pair in "${@:2}"; do
		printf %s "${pair#*=}" >"$1/${pair%%=*}"
	done
}

# fragmented ORDER COMMAND...: meanwhile, what cannot sleep gets no block of pages of that order or
# more. It needs the debug kernel.
fragmented() (
	knobs=/sys/kernel/debug/fail_page_alloc
	trap 'put "$knobs" probability=0; stop_jobs' EXIT
	put "$knobs" verbose=0 ignore-gfp-wait=Y min-order="$1" times=-1 probability=100
	"${@:2}"
)

# The network

# Most of these users work only in the first namespace, so both ends of the cable are there. Rules
# ahead of the local table make their traffic cross it.
add_rules() {
	ip "$1" -batch - <<-EOT
		rule add pref 100 lookup local
		rule add pref 10 iif lo lookup 100
		rule delete pref 0
	EOT
}

delete_rules() {
	ip "$1" -force -batch - <<-EOT
		rule add pref 0 lookup local
		rule delete pref 10
		rule delete pref 100
	EOT
}

lay_cable() {
	ip -batch - <<-EOT
		link add va type veth peer vb
		address add $host/24 dev va
		address add $target/24 dev vb
		link set va up
		link set vb up
		route add $target dev va src $host table 100
		route add $host dev vb src $target table 100
	EOT
	sysctl -qw net.ipv4.conf.v{a,b}.accept_local=1
	plug ra va
	plug rb vb
}

# plug DEVICE INTERFACE
plug() {
	rdma link add "$1" type "${RRDMA_LINK_TYPE:-rxe}" netdev "$2"
	wait_until is_active "$1"
}

load_storage() {
	modprobe -a configfs brd nvme-rdma nvmet-rdma
	mountpoint -q "$config" || mount -t configfs configfs "$config"
	# It completes from a timer's hard interrupt, where the targets then post.
	modprobe null_blk nr_devices=1 gb=4 memory_backed=1 irqmode=2 completion_nsec=20000
	head -c 4M /dev/urandom >"$scratch/random"
}

unload_storage() { modprobe -r nvme-rdma nvmet-rdma null_blk brd; }

# One guest as both ends.
set_up_storage() {
	remove_network
	load_storage
	add_rules -4
	lay_cable
}

tear_down_storage() {
	delete_rules -4
	ip link delete va
	unload_storage
}

tear_down() { tear_down_storage; }

# crosses tx|rx BYTES COMMAND...: the command makes the host's interface send or receive that much, at least.
crosses() {
	local before counter=/sys/class/net/$host_interface/statistics/$1_bytes
	before=$(<"$counter")
	"${@:3}"
	(($(<"$counter") - before >= $2)) || fail "$counter has risen too little during: ${*:3}"
}

# only_the_stack_has_objects: the MAD layer's are all that is left on each device.
only_the_stack_has_objects() {
	rdma -j resource | jq -e 'all(.pd == 1 and .qp == 1 and .cm_id == 0 and .mr <= 1 and .srq == 0)' >/dev/null
}

# Data

# direct FILE BYTES: print that much of it, past the page cache.
direct() { dd if="$1" bs=1M count="$2" iflag=direct,count_bytes status=none; }
first_bytes() { head -c "$2" "$1"; }

more_than_memory() { awk '/^MemTotal/ { print int($2 / 1024 * 1.2) }' /proc/meminfo; }

# moves_data NEAR FAR [READER]: write to NEAR in requests of each size, compare at FAR, and read it
# back. Each size gets other data. The page cache makes the scattered requests.
moves_data() {
	local how size bytes flag skip=0
	for how in 512:16384:direct 4096:65536:direct 28672:573440:direct 1048576:2097152:direct 1048576:2097152:nocache; do
		IFS=: read -r size bytes flag <<<"$how"
		((skip += 4099))
		dd if="$scratch/random" of="$scratch/data" bs=1M skip="$skip" count="$bytes" \
			iflag=skip_bytes,count_bytes status=none
		crosses tx "$bytes" dd if="$scratch/data" of="$1" bs="$size" oflag="$flag" conv=notrunc,fsync status=none
		cmp "$scratch/data" <("${3:-direct}" "$2" "$bytes")
		[[ $flag == direct ]] || dd if="$1" iflag=nocache count=0 status=none
		crosses rx "$bytes" dd if="$1" of="$scratch/back" bs="$size" count="$bytes" iflag="$flag",count_bytes status=none
		cmp "$scratch/data" "$scratch/back"
	done
}

# NVMe-oF

nvme_port=$config/nvmet/ports/1 nvme_subsystem=$config/nvmet/subsystems/$nqn

# start_nvme_target [DISK]
start_nvme_target() {
	put "$nvme_subsystem" attr_allow_any_host=1
	put "$nvme_subsystem/namespaces/1" device_path="${1:-/dev/nullb0}" enable=1
	put "$nvme_port" addr_trtype="$nvme_transport" addr_adrfam="$family" addr_traddr="$target" addr_trsvcid=4420
	open_nvme_port
}

open_nvme_port() { ln -s "$nvme_subsystem" "$nvme_port/subsystems/"; }
close_nvme_port() { rm -f "$nvme_port/subsystems/$nqn"; }

has_nvme_disk() { disk=$(compgen -G '/dev/nvme*n1') && [[ -b $disk ]]; }

# connect_nvme [OPTION]...: sets disk.
connect_nvme() {
	nvme connect "${nvme_options[@]}" --trsvcid 4420 --nqn "$nqn" --reconnect-delay 1 "$@"
	wait_until has_nvme_disk
}

disconnect_nvme() { nvme disconnect --nqn "$nqn" >/dev/null; }

stop_nvme_target() {
	close_nvme_port
	rmdir "$nvme_port" "$nvme_subsystem"{/namespaces/1,}
}

stop_nvme() {
	disconnect_nvme
	stop_nvme_target
}

# NFS

exported=/tmp/exported

# Exports a new file system in memory, at $exported.
start_nfs_server() {
	modprobe -a nfsd rpcrdma
	mkdir -p "$exported"
	mount -t tmpfs -o size=90% exported "$exported"
	mount -t tmpfs state /var/lib/nfs
	mount -t nfsd nfsd /proc/fs/nfsd
	: >/var/lib/nfs/etab
	exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check,async "*:$exported"
	rpc.mountd --foreground --no-nfs-version 3 &
	mountd=$!
	rpc.nfsd --no-nfs-version 3 --no-udp --rdma=20049 --grace-time 10 --lease-time 10 2
}

# mount_nfs OPTIONS: mounts that at $scratch/mount.
mount_nfs() {
	modprobe -a nfsv4 rpcrdma
	mkdir -p "$scratch/mount"
	mount -t nfs4 -o "vers=4.2,proto=$nfs_protocol,port=20049,$1" "$target_host:/" "$scratch/mount"
}

stop_nfs_server() {
	rpc.nfsd 0
	exportfs -ua
	kill "$mountd"
	wait "$mountd" || true
	umount /proc/fs/nfsd /var/lib/nfs "$exported"
	wait_until modprobe -r rpcrdma
}

# One guest as both ends.
nfs_moves_data() {
	start_nfs_server
	mount_nfs hard
	moves_data "$scratch/mount/file" "$exported/file" first_bytes
	matches "$(rdma resource show qp)" '\[rpcrdma\]'
	umount "$scratch/mount"
	stop_nfs_server
	wait_until only_the_stack_has_objects
}
