#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The defaults of a port's connections, in rdma_cm's configfs directory. The first case also
# passes with `run --stack c`.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

top=/sys/kernel/config/rdma_cm
port=$top/ra/ports/1

set_up() {
	veth_pair
	modprobe rdma_cm
	mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
}

tear_down() {
	rmdir "$top"/*/ 2>/dev/null
	rmmod rdma_cm ib_cm ib_core 2>/dev/null
}

put() { printf '%b' "$2" | tee "$1"; }

settings() {
	local bad
	refused 'No such device' mkdir $top/none
	mkdir $top/ra
	equal "$(cd $top && echo ra/*/*/*)" 'ra/ports/1/default_roce_mode ra/ports/1/default_roce_tos'
	equal "$(<$port/default_roce_mode) $(<$port/default_roce_tos)" 'RoCE v2 0'
	put $port/default_roce_mode 'RoCE v2\n'
	refused 'Invalid argument' put $port/default_roce_mode 'IB/RoCE v1\n'
	put $port/default_roce_tos '0x6a\n'
	for bad in 256 -1 word '1 2'; do
		refused 'Invalid argument|out of range' put $port/default_roce_tos "$bad"
	done
	# As cma_roce_tos does, which removes the directory after each use.
	rmdir $top/ra
	mkdir $top/ra
	equal "$(<$port/default_roce_tos)" 106
	rmdir $top/ra
}

# Counts the RC packets in each direction by their DSCP, while a connection is made and used.
# classes DSCP COMMAND...
classes() {
	local direction
	inside b nft -f - <<-EOT
		flush ruleset
		table inet t {
			chain input { type filter hook input priority 0; udp dport 4791 @th,64,8 < 0x20 ip dscp $1 counter accept; udp dport 4791 @th,64,8 < 0x20 counter; }
			chain output { type filter hook output priority 0; udp dport 4791 @th,64,8 < 0x20 ip dscp $1 counter accept; udp dport 4791 @th,64,8 < 0x20 counter; }
		}
	EOT
	serve ucmatose
	call a ucmatose -s 192.0.2.2 "${@:2}"
	for direction in input output; do
		matches "$(inside b nft list chain inet t $direction)" 'packets [1-9][0-9]* bytes [0-9]+ accept.*packets 0 bytes 0'
	done
}

on_the_wire() {
	mkdir $top/ra
	put $port/default_roce_tos ' 104\r\n'
	rmdir $top/ra
	classes 26
	classes 8 -t 32
}

device_goes() {
	mkdir $top/ra
	rdma link delete ra
	refused 'No such device' cat $port/default_roce_tos
	refused 'in use' rmmod rdma_cm
	add_link a ra va
	equal "$(<$port/default_roce_tos)" 0
	rmdir $top/ra
}

add_case "the files, and what they take" settings
add_case "both directions carry the default class, unless the program has chosen one" on_the_wire
add_case "a directory outlives its device" device_goes
run_cases set_up
