/* SPDX-License-Identifier: GPL-2.0 */
/* XRC, which needs a link of type rrdma. Those that make an object give NULL if refused. */
#ifndef XRC_H
#define XRC_H

#include "rc.h"

struct ibv_xrcd *open_xrcd(struct end *end, int fd, int flags);
/* Its receives use the end's PD, and complete in its receive CQ. */
struct ibv_srq *create_xrc_srq(struct end *end, struct ibv_xrcd *xrcd);
struct ibv_qp *create_target(struct end *end, struct ibv_xrcd *xrcd);
struct ibv_qp *open_target(struct end *end, struct ibv_xrcd *xrcd, uint32_t qpn);
uint32_t srq_number(struct ibv_srq *srq);
/* Gives two open ends an initiator and a target of @xrcd, and connects them. */
void join_xrc(struct end *initiator, struct end *target, struct ibv_xrcd *xrcd);

#endif
