/* SPDX-License-Identifier: GPL-2.0 */
/* Ends whose QPs are not the plain RC ones that open_end() makes. */
#ifndef QP_TYPES_H
#define QP_TYPES_H

#include "rc.h"

#define QKEY 0x11111111
#define GRH_SIZE 40
#define MULTICAST_QP 0xffffff

/* Gives an open end a new QP. @operations are those that the ibv_wr_* calls may post. */
void replace_qp(struct end *end, enum ibv_qp_type type, struct ibv_srq *srq, uint64_t operations);
/* Connects two open ends with RC or UC QPs. */
void join_ends(struct end *one, struct end *other);
/* Opens a and b with such QPs, and connects them. */
void connect_pair_as(enum ibv_qp_type type, uint64_t operations);

/* Gives an open end a UD QP that is ready to send. */
void make_datagram_qp(struct end *end);
/* NULL if that is refused. */
struct ibv_ah *handle_to(struct end *end, const char *address);
/* A signaled SEND of the first bytes of the buffer. */
void prepare_datagram(struct request *request, struct end *end, struct ibv_ah *ah, uint32_t qpn,
		      uint32_t length);

#endif
