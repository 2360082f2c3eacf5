#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What udev rules and monitors read of a device. With `--stack c`, all but the last case hold too.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

device=/sys/class/infiniband/rxe0
rdma_rename=/usr/lib/udev/rdma_rename

set_up() {
	veth_cable
	bring_up a va 1
	add_link a rxe0 va
}

parent() {
	equal "$(<$device/parent)" va
	configure a "link set va down" "link set va name renamed"
	equal "$(<$device/parent)" renamed
}

node_description() {
	equal "$(<$device/node_desc)" rxe
	printf 'first rxe0' >$device/node_desc
	equal "$(<$device/node_desc)" 'first rxe0'
	printf '%0100d' 0 >$device/node_desc
	equal "$(<$device/node_desc)" "$(printf '%064d' 0)"
	printf 'a\377' >$device/node_desc
	matches "$(<$device/node_desc)" '^a[^0]+$'
	refused 'Permission denied' as_nobody tee $device/node_desc </dev/null
}

uevent() {
	equal "$(<$device/uevent)" NAME=rxe0
	stdbuf -oL udevadm monitor --kernel --property --subsystem-match=infiniband >"$scratch/events" &
	wait_until grep -q '^KERNEL - ' "$scratch/events"
	rdma dev set rxe0 name other
	equal "$(</sys/class/infiniband/other/uevent)" NAME=other
	rdma link delete other
	add_link a rxe0 renamed
	wait_until grep -q NAME=rxe0 "$scratch/events"
	equal "$(grep -E '^(ACTION|NAME)=' "$scratch/events" | xargs)" \
		'ACTION=move NAME=other ACTION=remove NAME=other ACTION=add NAME=rxe0'
}

counters() {
	cd $device/ports/1/counters
	equal "$(echo *)" "$(echo VL15_dropped excessive_buffer_overrun_errors link_{downed,error_recovery} \
		local_link_integrity_errors multicast_{rcv,xmit}_packets \
		port_rcv_{constraint_errors,data,errors,packets,remote_physical_errors,switch_relay_errors} \
		port_xmit_{constraint_errors,data,discards,packets,wait} symbol_error unicast_{rcv,xmit}_packets)"
	equal "$(cat ./* | grep -cxE '[0-9]+')" 21
}

udev_properties() { matches "$(udevadm test $device 2>&1)" ID_RDMA_ROCE=1; }

chosen_name() {
	$rdma_rename rxe0 NAME_GUID
	equal "$(ls /sys/class/infiniband)" rxe0
}

infiniband() {
	local device=/sys/class/infiniband/ibloop0
	modprobe rrdma_ibloop
	[[ ! -e $device/parent ]]
	equal "$(<$device/node_desc)" ibloop0
	printf 'first ibloop0' >$device/node_desc
	matches "$(smpquery -C ibloop1 -D nodedesc 0,1)" '\.first ibloop0$'
	equal "$($rdma_rename ibloop0 NAME_GUID)" ibx0200000000000010
}

add_case "parent follows the interface's name" parent
add_case "node_desc" node_description
add_case "uevents have NAME" uevent
add_case "all 21 standard counters" counters
add_case "rdma-core's udev rules see RoCE" udev_properties
add_case "rdma_rename keeps the name of a link" chosen_name
add_case "InfiniBand: SMPs read node_desc, and rdma_rename replaces the driver's name" infiniband
run_cases set_up
