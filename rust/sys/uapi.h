/* SPDX-License-Identifier: GPL-2.0 */
/* The user ABI that rrdma implements. */

#include <uapi/rdma/ib_user_ioctl_cmds.h>
#include <uapi/rdma/ib_user_ioctl_verbs.h>
#include <uapi/rdma/ib_user_mad.h>
#include <uapi/rdma/ib_user_verbs.h>
#include <uapi/rdma/rdma_netlink.h>
#include <uapi/rdma/rdma_user_cm.h>
#include <uapi/rdma/rdma_user_ioctl_cmds.h>
#include <uapi/rdma/rdma_user_rxe.h>

#include "../../include/uapi/rdma/rrdma.h"
#include "../../include/uapi/rdma/rrdma_fabric.h"
