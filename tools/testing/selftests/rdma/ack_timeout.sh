#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RC toward a peer that answers late, or never.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

add_suite "timeouts and retries" ack_timeout
run_cases routed_pair
