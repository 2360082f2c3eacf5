#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What scripts written for C rxe do with modules. This test ends with the Rust stack loaded.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

names=(rdma_rxe rdma_ucm rdma_cm ib_cm ib_umad ib_uverbs ib_core)

loaded() { awk '$1 ~ /^(r?rdma|i[bw])_/ { print $1 }' /proc/modules | sort | xargs; }

set_up() {
	stack rust
	veth_cable
	bring_up a va 1
	bring_up b vb 2
}

tear_down() { stack rust; }

add_links() {
	add_link a ra va
	add_link b rb vb
}

# loads NAME MODULES
loads() {
	stack none
	modprobe "$1"
	equal "$(loaded)" "$2"
	[[ -d /sys/module/$1 ]]
	modprobe -r "$1"
	[[ ! -d /sys/module/$1 ]]
}

all_names() {
	stack none
	modprobe -a "${names[@]}"
	add_links
	traffic
	refused 'in use' modprobe -r ib_core
	modprobe -r "${names[@]}" rrdma_core
	equal "$(loaded)" ''
}

on_demand() {
	stack none
	rdma link
	equal "$(loaded)" rrdma_core
	add_links
	matches "$(lsmod)" $'\nrdma_rxe '
	modprobe -r rdma_rxe
	[[ ! -d /sys/module/rdma_rxe && ! -d /sys/module/rrdma_roce ]]
	equal "$(rdma link)" ''
}

unloading_deletes_links() {
	stack rust
	modprobe -a rdma_rxe rrdma_ibloop
	RRDMA_LINK_TYPE=rxe add_link a ra va
	RRDMA_LINK_TYPE=rrdma add_link b rb vb
	rmmod rdma_rxe
	equal "$(cd /sys/class/infiniband && echo *)" 'ibloop0 ibloop1 rb'
}

kernel_user() {
	stack rust
	add_links
	refused 'Unknown symbol' modprobe iw_cm
	[[ ! -d /sys/module/iw_cm ]]
	traffic
}

c_stack() {
	stack c
	matches "$(modinfo -n rdma_rxe)" /kernel/drivers/
	[[ $(loaded) != *rrdma* ]]
	stack none
	rdma link
	equal "$(loaded)" ib_core
}

RRDMA_LINK_TYPE=rxe
add_case "modprobe ib_core, and -r" loads ib_core 'ib_core rrdma_core'
add_case "modprobe ib_uverbs, and -r" loads ib_uverbs 'ib_core ib_uverbs rrdma_core'
add_case "modprobe ib_umad, and -r" loads ib_umad 'ib_core ib_umad rrdma_core'
add_case "modprobe ib_cm, and -r" loads ib_cm 'ib_cm ib_core rrdma_core'
add_case "modprobe rdma_cm, and -r" loads rdma_cm 'ib_cm ib_core rdma_cm rrdma_core'
add_case "modprobe rdma_ucm, and -r" loads rdma_ucm 'ib_cm ib_core ib_uverbs rdma_cm rdma_ucm rrdma_core'
add_case "modprobe rdma_rxe, and -r" loads rdma_rxe 'ib_core rdma_rxe rrdma_core rrdma_roce'
add_case "traffic with all of them loaded" all_names
add_case "adding a link loads rdma_rxe" on_demand
add_case "rmmod rdma_rxe deletes the links of type rxe, and no other device" unloading_deletes_links
add_case "a module that needs more of the C stack fails to load, and does no harm" kernel_user
add_case "tools/stack c gives the names back to the C stack" c_stack
run_cases set_up
