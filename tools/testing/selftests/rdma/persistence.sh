#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# FLUSH for persistence, on the NVDIMM that RRDMA_NVDIMM gives a guest. To compare with C rxe:
# RRDMA_CASES="as C rxe" run --stack c persistence
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

[[ -e /sys/firmware/acpi/tables/NFIT ]] || skip "it needs an NVDIMM"

# What `ndctl create-namespace --mode devdax` does.
set_up() {
	local bus=/sys/bus/nd
	modprobe -a nfit dax_pmem device_dax
	wait_until test -e $bus/devices/dax0.0 -a -e $bus/devices/namespace0.0
	if [[ ! -e /dev/dax0.0 ]]; then
		[[ ! -e $bus/devices/namespace0.0/driver ]] || echo namespace0.0 >$bus/devices/namespace0.0/driver/unbind
		cat /proc/sys/kernel/random/uuid >$bus/devices/dax0.0/uuid
		echo pmem >$bus/devices/dax0.0/mode
		echo namespace0.0 >$bus/devices/dax0.0/namespace
		echo dax0.0 >$bus/drivers/dax_pmem/bind
	fi
	wait_until test -c /dev/dax0.0
	veth_pair
}

add_suite "FLUSH" persistence /dev/dax0.0
run_cases set_up
