#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NVMe-oF when things go wrong under I/O, and when memory is short.
# shellcheck source=tools/testing/selftests/rdma/storage.bash
. "$(dirname "$0")/storage.bash"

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

# Writes and compares until told to stop, or until that fails. Each round adds a line to a file.
keep_busy() {
	: >"$scratch/rounds"
	rm -f "$scratch/stop"
	(
		trap - ERR EXIT
		for ((round = 0; ; round++)); do
			[[ ! -e $scratch/stop ]] || exit 0
			dd if="$scratch/random" of="$scratch/part" bs=4k skip=$((round % 512)) count=256 status=none
			dd if="$scratch/part" of="$disk" bs=128k oflag=direct conv=nocreat status=none || exit 2
			direct "$disk" 1M >"$scratch/part-back" || exit 2
			cmp "$scratch/part" "$scratch/part-back" || exit 1
			echo >>"$scratch/rounds"
		done
	) &
	busy=$!
	goes_on
}

has_rounds() { (($(wc -l <"$scratch/rounds") >= $1)); }
goes_on() { wait_until has_rounds $(($(wc -l <"$scratch/rounds") + 2)); }

# survives COMMAND...: I/O is held up by it at most.
survives() {
	start_nvme_target
	connect_nvme
	keep_busy
	"$@"
	goes_on
	touch "$scratch/stop"
	wait "$busy"
	stop_nvme
	wait_until only_the_stack_has_objects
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

loss() {
	local i
	for i in va vb; do
		ethtool -K "$i" tx-udp-segmentation off
		tc qdisc add dev "$i" root netem loss 2%
	done
	for i in 1 2 3; do goes_on; done
	matches "$(tc -s qdisc show dev va)" 'dropped [1-9]'
	for i in va vb; do tc qdisc delete dev "$i" root; done
}

# loses COMMAND...: it deletes something, and I/O fails. New links then work.
loses() {
	local status=0
	start_nvme_target
	connect_nvme --ctrl-loss-tmo 2
	keep_busy
	"$@"
	wait "$busy" || status=$?
	equal "$status" 2
	stop_nvme
	ip link delete va 2>/dev/null || true
	wait_seconds=$((3 * wait_seconds)) wait_until test ! -e /sys/class/infiniband/ra -a ! -e /sys/class/infiniband/rb
	lay_cable
	start_nvme_target
	connect_nvme
	moves_data "$disk" /dev/nullb0
	stop_nvme
	wait_until only_the_stack_has_objects
}

is_unlisted() { ! rdma link show "$1" &>/dev/null; }

# The host's link stays until the host has given up on its last command, but lets go of its netdev
# at once. With the far end down, that command cannot be answered.
netdev_goes_first() {
	ip link set vb down
	rdma link delete ra &
	wait_until is_unlisted ra
	"${limit[@]}" ip link delete va
	[[ -e /sys/class/infiniband/ra ]] || fail "deleting the netdev has waited for its link"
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

unloading() {
	modprobe -r nvme-rdma nvmet-rdma
	stack none
	[[ ! -d /sys/module/rrdma_core ]]
	stack rust
}

add_case "polled queues" polled_queues
add_case "a target with SRQs" shared_receives
add_case "controller resets under I/O" survives resets
add_case "a restart of the target under I/O" survives restart
add_case "packet loss under I/O" survives loss
add_case "deleting the host's link under I/O" loses "${limit[@]}" rdma link delete ra
add_case "deleting the target's link under I/O" loses "${limit[@]}" rdma link delete rb
add_case "deleting the netdevs under I/O" loses "${limit[@]}" ip link delete va
add_case "deleting the netdevs while the host's link is being deleted" loses netdev_goes_first
add_case "writing more than there is memory to an NVMe-oF disk" nvme_writeback
add_case "the modules unload" unloading
run_cases set_up
