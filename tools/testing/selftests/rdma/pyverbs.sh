#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A quick part of rdma-core's own test suite. slow_pyverbs.sh has the whole.
exec "$(dirname "$0")/slow_pyverbs.sh" \
	'test_(addr|cq|mr|pd)\..*(create_ah|dereg|resize_cq|alloc_pd)|test_query_device_ex$|test_odp_rc_mixed_mr|test_rdmacm_sync|test_mr_rereg_access$'
