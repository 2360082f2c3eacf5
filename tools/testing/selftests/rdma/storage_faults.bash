# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Things that go wrong under I/O, for any of the kernel's users.
#
# The test has two functions for a USER. `start_USER` starts its target, connects, and sets disk; with
# the argument `impatient`, I/O fails soon after the target has gone. `stop_USER` undoes that.

# shellcheck source=tools/testing/selftests/rdma/scsi.bash
. "$(dirname "${BASH_SOURCE[0]}")/scsi.bash"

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

# survives USER COMMAND...: I/O is held up by it at most.
survives() {
	"start_$1"
	keep_busy
	"${@:2}"
	goes_on
	touch "$scratch/stop"
	wait "$busy"
	"stop_$1"
	wait_until only_the_stack_has_objects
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

new_cable() {
	ip link delete va 2>/dev/null || true
	wait_seconds=$((3 * wait_seconds)) wait_until test ! -e /sys/class/infiniband/ra -a ! -e /sys/class/infiniband/rb
	lay_cable
}

# loses USER COMMAND...: it deletes something, and I/O fails. New links then work.
loses() {
	local status=0
	"start_$1" impatient
	keep_busy
	"${@:2}"
	wait "$busy" || status=$?
	equal "$status" 2
	"stop_$1"
	new_cable
	survives "$1" true
}

# add_fault_cases USER TITLE
add_fault_cases() {
	add_case "$2: packet loss under I/O" survives "$1" loss
	add_case "$2: deleting the host's link under I/O" loses "$1" "${limit[@]}" rdma link delete ra
	add_case "$2: deleting the target's link under I/O" loses "$1" "${limit[@]}" rdma link delete rb
	add_case "$2: deleting the netdevs under I/O" loses "$1" "${limit[@]}" ip link delete va
}
