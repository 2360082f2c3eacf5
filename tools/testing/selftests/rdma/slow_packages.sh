#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The packages of `make deb`, on a system that has only the C stack and cannot see the checkout.
# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "$0")/storage.bash"

release=$(uname -r)
# rdma-core's boot units ask for the first two.
kernel_users='ib_iser|rpcrdma|nvmet?-rdma|nfsd|nfsv4|brd|null_blk'

# An overlay does not show what is mounted on its lower layer, and so none of the guest's additions.
clean_system() {
	local directory needed kernel=/cache/kernel/stock/lib/modules/$release
	mapfile -t needed < <(grep -E "^[^:]*/($kernel_users)\.ko" "$RRDMA_TREES/c/lib/modules/$release/modules.dep" |
		grep -oE 'kernel/[^: ]+' | grep -v infiniband/core/ | sort -u)
	stack none
	cp /src/build/rrdma{,-provider,"-modules-$release"}_*.deb "$scratch"
	for directory in /usr /etc /var; do
		mkdir -p "/tmp/overlay$directory"/{upper,work}
		mount -t overlay -o "lowerdir=$directory,upperdir=/tmp/overlay$directory/upper" \
			-o "workdir=/tmp/overlay$directory/work" overlay "$directory"
	done
	for directory in /usr/lib/modules /run/bin /src; do
		mount -t tmpfs empty "$directory"
	done
	# Indexing all of the kernel's modules would take minutes.
	mkdir "/usr/lib/modules/$release"
	(cd "$kernel" && cp -r --parents -t "/usr/lib/modules/$release" kernel/drivers/net/veth.ko* \
		kernel/drivers/infiniband/{core,sw/rxe} kernel/net/ipv?/*udp_tunnel.ko* "${needed[@]}")
	touch "/usr/lib/modules/$release"/modules.{builtin,builtin.modinfo}
	(cd "/usr/lib/modules/$release" && find kernel -name '*.ko*' | sed 's/\.xz$//' >modules.order)
	depmod
	! modinfo rrdma_core && ! type rrdma
}

tear_down() {
	umount --lazy /usr/lib/modules /run/bin /src /usr /etc /var
	stack rust
}

installing() {
	matches "$(dpkg -i "$scratch"/*.deb)" 'the C ib_core no longer loads'
	matches "$(zcat /usr/share/man/man8/rrdma.8.gz)" '\.TH RRDMA'
	matches "$(</usr/share/doc/rrdma/copyright)" 'Files: nix-[0-9]' 'Permission is hereby granted'
	# Nothing is loaded yet: asking for a link brings in the modules.
	veth_pair
	[[ -d /sys/module/rrdma_roce && -d /sys/module/rdma_rxe ]]
}

storage() {
	set_up_storage
	matches "$(modinfo -n ib_core)" /updates/
	start_nvme_target /dev/nullb0
	connect_nvme --nr-io-queues 2
	moves_data "$disk" /dev/nullb0
	stop_nvme
	nfs_moves_data
	remove_network
	tear_down_storage
}

# start_unit INSTANCE: what systemd does for rdma-load-modules@INSTANCE.service.
start_unit() {
	local command
	read -ra command < <(sed -n "s/%I/$1/; s/^ExecStart=//p" /usr/lib/systemd/system/rdma-load-modules@.service)
	SYSTEMD_LOG_TARGET=console "${command[@]}" 2>&1
}

has_description() { [[ $(</sys/class/infiniband/rxe0/node_desc) == "$1" ]]; }

# A script for rxe, and then what udev and systemd do about the new device.
booting() {
	local properties log
	remove_network
	modprobe -r rdma_rxe rrdma_core
	[[ ! -d /sys/module/rrdma_core ]]
	hostname first
	SYSTEMD_LOG_TARGET=console SYSTEMD_LOG_LEVEL=warning /usr/lib/systemd/systemd-udevd &>"$scratch/udevd" &
	wait_until udevadm control --ping

	modprobe rdma_rxe
	ip -batch - <<-EOT
		link add v0 type veth peer v1
		address add 203.0.113.1/24 dev v0
		link set v0 up
		link set v1 up
	EOT
	rdma link add rxe0 type rxe netdev v0
	udevadm settle
	properties=$(udevadm info /sys/class/infiniband/rxe0)
	matches "$properties" NAME=rxe0 ID_RDMA_ROCE=1 'SYSTEMD_WANTS=.*rdma-ndd.service' \
		'SYSTEMD_WANTS=.*rdma-hw.target' 'SYSTEMD_WANTS=.*rdma-load-modules@roce.service'

	log=$(start_unit roce)
	equal "$log" ''
	log=$(start_unit rdma)
	matches "$log" "Inserted module 'ib_uverbs'" "Inserted module 'rdma_ucm'"
	matches "$log" "Inserted module 'ib_iser'" "Inserted module 'rpcrdma'"
	equal "$(grep -v '^Inserted' <<<"$log")" ''
	rdma-ndd --foreground &
	wait_until has_description 'first rxe0'

	gid_index rxe0 203.0.113.1 >/dev/null
	"${limit[@]}" rping -s -V -C 3 &
	wait_until has_listener rxe0
	matches "$("${limit[@]}" rping -c -a 203.0.113.1 -v -V -C 3)" rdma-ping-2
	matches "$(rrdma dev show rxe0)" negotiate

	ip link delete v0
	udevadm settle
	udevadm control --exit
	equal "$(<"$scratch/udevd")" ''
}

c_names() {
	local name
	for name in rdma_rxe rdma_ucm rdma_cm ib_cm ib_umad ib_uverbs ib_core; do
		modprobe "$name"
		matches "$(modinfo -n "$name")" /updates/
	done
	modprobe nvme-rdma
	veth_pair
	ping
}

ping() {
	gid_index rb 192.0.2.2 >/dev/null
	serve rping -s -V -C 3
	call a rping -c -a 192.0.2.2 -v -V -C 3
	matches "$output" rdma-ping-2
}

snooped_ping() {
	start_dump ra >"$scratch/dump"
	ping
	stop_dump
	matches "$(<"$scratch/dump")" '\(REQ\).*\(REP\).*\(RTU\)'
}

provider() {
	rdma link delete ra
	RRDMA_LINK_TYPE=rrdma add_link a ra va
	matches "$(ibv_devinfo -v -d ra)" 'hca_core_clock:\s+1000000'
	ping
}

# completes EXPECTED WORD...
completes() {
	COMP_WORDS=(rrdma "${@:2}") COMP_CWORD=$(($# - 1)) COMP_TYPE=9
	_clap_complete_rrdma rrdma "${COMP_WORDS[-1]}"
	equal "${COMPREPLY[*]}" "$1"
}

# shellcheck disable=SC2016
completion() {
	# shellcheck source=/dev/null
	. /usr/share/bash-completion/completions/rrdma
	completes dump -j mad d
	completes 'dcqcn dip delay default' cc set ra algorithm d
	rdma dev set ra name '$(false)'
	completes "'\$(false)'" dev show '$'
	completes rb dev show r
}

removing() {
	remove_network
	matches "$(dpkg -r rrdma rrdma-provider "rrdma-modules-$release")" 'can load again' 'still loaded'
	rmmod nvme_rdma ib_iser rpcrdma rdma_{rxe,ucm,cm} ib_{cm,umad,uverbs,core} rrdma_{roce,core}
	equal "$(find /usr/lib/modules /etc/libibverbs.d -name '*rrdma*' -o -path '*/updates/*')" ''
	veth_pair
	modprobe rdma_ucm
	[[ -d /sys/module/rdma_rxe && ! -d /sys/module/rrdma_core ]]
	ping
}

add_case "installing, and adding a link" installing
add_case "NVMe-oF and NFS move data" storage
add_case "rdma-core's udev rules and boot units" booting
add_case "the C stack's module names load rrdma, and its kernel users load" c_names
add_case "rping, under rrdma mad dump" snooped_ping
add_case "a link of type rrdma" provider
add_case "completion" completion
add_case "after removal, C rxe works again" removing
run_cases clean_system
