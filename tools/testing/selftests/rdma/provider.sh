#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our libibverbs provider, on the suites that reach each of its verbs. `run --type rrdma` puts any
# other test on it.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"
RRDMA_LINK_TYPE=rrdma

add_suite "posting" posting
add_suite "completion events" completions
add_suite "SRQ" srq
add_suite "resizing a CQ" resize_cq
add_suite "memory windows" windows
add_suite "FLUSH and ATOMIC WRITE" placement
run_cases veth_pair
