#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a QP waits for, and who has to wait with it: CPUs and page faults.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

add_suite "CPUs" cpus
add_suite "CPUs within a device" cpus ra 192.0.2.1 ra 192.0.2.1
# Last, because it ends by deleting the network.
add_suite "page faults" stalls
run_cases veth_pair
