/* SPDX-License-Identifier: GPL-2.0 */
/* Netlink requests made by hand, one at a time, on one socket. */
#ifndef NETLINK_H
#define NETLINK_H

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "harness.h"

#define NLDEV(command) RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_##command)

void nl_open(int protocol);

void nl_begin(uint16_t type, uint16_t flags);
/* Begins a request to the generic family of that name. */
void nl_begin_generic(const char *family, uint8_t command, uint16_t flags);
struct nlattr *nl_put(uint16_t type, const void *value, size_t size);
struct nlattr *nl_put_u32(uint16_t type, uint32_t value);
void nl_put_string(uint16_t type, const char *text);

void nl_submit(void);
/* Reads the answer, and returns the errno that ends it. */
int nl_collect(void);
/* nl_submit(), then nl_collect(). */
int nl_ask(void);
/* Whether that errno came with a message. */
bool nl_explained(void);
/* Whether the answer began with a message that has this string in it. */
bool nl_answer_has(const char *text);

#endif
