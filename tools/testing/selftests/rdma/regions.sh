#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The verbs on regions and domains that only our own provider has.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"
RRDMA_LINK_TYPE=rrdma

add_suite "registering again" reregister
add_suite "advice" prefetch
add_suite "dma-bufs" dma_buf
add_suite "parent domains" parent_domains
run_cases veth_pair
