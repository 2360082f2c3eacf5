#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NVMe-oF when things go wrong under I/O, and when memory is short.
# shellcheck source=tools/testing/selftests/rdma/storage_faults.bash
. "$(dirname "$0")/storage_faults.bash"

set_up() {
	set_up_storage
	# How long a host waits for a target that has gone. It is 60 s by default.
	echo 30 >/sys/module/nvme_core/parameters/admin_timeout
}

polled_queues() {
	start_nvme_target
	connect_nvme --nr-poll-queues 1
	crosses tx $((1 << 20)) polled_io "$disk"
	moves_data "$disk" /dev/nullb0
	stop_nvme
}

shared_receives() {
	modprobe -r nvmet-rdma
	modprobe nvmet-rdma use_srq=1
	start_nvme_target
	connect_nvme
	matches "$(rdma resource show srq dev rb)" '\[nvmet_rdma\]'
	moves_data "$disk" /dev/nullb0
	stop_nvme
	wait_until only_the_stack_has_objects
	modprobe -r nvmet-rdma
	modprobe nvmet-rdma
}

start_nvme() {
	start_nvme_target
	connect_nvme ${1:+--ctrl-loss-tmo 2}
}

resets() {
	local i
	for i in 1 2 3; do
		nvme reset "$(compgen -G '/dev/nvme[0-9]')"
		goes_on
	done
}

restart() {
	close_nvme_port
	sleep 2
	open_nvme_port
}

is_unlisted() { ! rdma link show "$1" &>/dev/null; }

# The host's link stays until the host has given up on its last command, but lets go of its netdev
# and its addresses at once. With the far end down, that command cannot be answered.
netdev_goes_first() {
	ip link set vb down
	rdma link delete ra &
	wait_until is_unlisted ra
	"${limit[@]}" ip link delete va
	[[ -e /sys/class/infiniband/ra ]] || fail "deleting the netdev has waited for its link"
	equal "$(sort -u /sys/class/infiniband/ra/ports/1/gids/{0,1})" 0000:0000:0000:0000:0000:0000:0000:0000
	wait $!
}

# A disk that keeps nothing, since this guest's memory could not.
nvme_writeback() {
	local megabytes
	megabytes=$(more_than_memory)
	put "$config/nullb/sink" size=$((megabytes + 1)) irqmode=2 memory_backed=0 power=1
	start_nvme_target /dev/sink
	connect_nvme
	crosses tx $((megabytes << 20)) dd if=/dev/zero of="$disk" bs=1M count="$megabytes" conv=fsync status=none
	stop_nvme
	rmdir "$config/nullb/sink"
}

sent_segments() { rdma -j statistic show link ra/1 | jq -e '.[0].sent_segments'; }
has_segments_after() { (($(sent_segments) > $1)); }

# The delay keeps the large pages that a link already has in use, so that it needs more.
slow_segments() {
	local i
	wait_until has_segments_after "$(sent_segments)"
	tc qdisc add dev va root netem delay 5ms
	tc qdisc add dev vb root netem delay 5ms
	for i in 1 2 3 4 5; do
		goes_on
	done
	wait_until has_segments_after "$(sent_segments)"
	tc qdisc delete dev va root
	tc qdisc delete dev vb root
}

# Each packet then needs a buffer of more than a page. With new modules no CPU has one yet.
no_scatter_gather() {
	local i
	unloading
	modprobe -a nvme-rdma nvmet-rdma
	new_cable
	for i in va vb; do
		ip link set "$i" mtu 9000
		ethtool -K "$i" sg off >/dev/null
	done
	fragmented 1 survives nvme goes_on
}

unloading() {
	modprobe -r nvme-rdma nvmet-rdma
	stack none
	[[ ! -d /sys/module/rrdma_core ]]
	stack rust
}

add_case "polled queues" polled_queues
add_case "a target with SRQs" shared_receives
add_case "controller resets under I/O" survives nvme resets
add_case "a restart of the target under I/O" survives nvme restart
add_fault_cases nvme NVMe-oF
add_case "deleting the netdevs while the host's link is being deleted" loses nvme netdev_goes_first
add_case "writing more than there is memory to an NVMe-oF disk" nvme_writeback
if [[ $RRDMA_KERNEL == debug ]]; then
	add_case "I/O goes on with no large pages to be had" survives nvme fragmented 2 slow_segments
	add_case "and with only single pages, in jumbo frames without scatter-gather" no_scatter_gather
fi
add_case "the modules unload" unloading
run_cases set_up
