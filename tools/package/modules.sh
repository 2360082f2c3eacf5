# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# The modules that are installed. The samples and the tests are not.
module_names=(rrdma_{core,roce,fabric,ibloop} ib_{core,uverbs,umad,cm} rdma_{cm,ucm,rxe})
