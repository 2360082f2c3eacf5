// SPDX-License-Identifier: GPL-2.0
#include "events.h"

#include <linux/genetlink.h>
#include <stdarg.h>
#include <sys/socket.h>

#include "../../../../../include/uapi/rdma/rrdma.h"

static _Alignas(struct nlmsghdr) char buffer[32 * KiB];

static void ask(int fd, uint16_t family, uint8_t command, uint16_t flags)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr generic;
		struct nlattr attribute;
		char name[8];
	} request = {
		{ sizeof(request), family, NLM_F_REQUEST | flags, 0, 0 },
		{ .cmd = command, .version = 1 },
		{ NLA_HDRLEN + sizeof(RRDMA_GENL_NAME), CTRL_ATTR_FAMILY_NAME },
		RRDMA_GENL_NAME,
	};

	if (family != GENL_ID_CTRL)
		request.header.nlmsg_len = NLMSG_LENGTH(GENL_HDRLEN);
	CHECK_GE(send(fd, &request, request.header.nlmsg_len, 0), 0);
}

/* Copies an attribute, if the message has it. */
static void get(const struct nlmsghdr *message, uint16_t type, void *to, size_t room)
{
	const char *at = (char *)NLMSG_DATA(message) + GENL_HDRLEN;

	while (at < (char *)message + message->nlmsg_len) {
		const struct nlattr *attribute = (void *)at;

		if (attribute->nla_type == type) {
			CHECK_LE(attribute->nla_len - NLA_HDRLEN, room);
			memcpy(to, at + NLA_HDRLEN, attribute->nla_len - NLA_HDRLEN);
		}
		at += NLA_ALIGN(attribute->nla_len);
	}
}

#define GET(type, field) get(message, type, &(field), sizeof(field))

struct reason find_reason(pid_t pid, const char *name)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC), left;
	struct nlmsghdr *message = (void *)buffer;
	struct reason found = {};
	uint16_t family = 0;

	CHECK_GE(fd, 0);
	ask(fd, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);
	CHECK(recv(fd, buffer, sizeof(buffer), 0) > 0 && message->nlmsg_type == GENL_ID_CTRL);
	GET(CTRL_ATTR_FAMILY_ID, family);
	ask(fd, family, RRDMA_CMD_EVENT_GET, NLM_F_DUMP);
	for (;;) {
		CHECK_GE(left = recv(fd, buffer, sizeof(buffer), 0), 1);
		for (message = (void *)buffer; NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
			struct reason reason = {};

			if (message->nlmsg_type == NLMSG_DONE) {
				close(fd);
				return found;
			}
			CHECK_EQ(message->nlmsg_type, family);
			GET(RRDMA_ATTR_LOST, found.lost);
			GET(RRDMA_ATTR_COUNT, reason.count);
			GET(RRDMA_ATTR_CODE, reason.code);
			GET(RRDMA_ATTR_QPN, reason.qpn);
			GET(RRDMA_ATTR_PID, reason.pid);
			GET(RRDMA_ATTR_DEV_NAME, reason.device);
			GET(RRDMA_ATTR_REASON, reason.name);
			GET(RRDMA_ATTR_TEXT, reason.text);
			if (reason.count && reason.pid == (uint32_t)pid && (!name || !strcmp(reason.name, name)))
				found = reason;
		}
	}
}

struct reason expect_reason(const char *name, const char *format, ...)
{
	double deadline = now() + wait_seconds();
	struct reason reason;
	va_list arguments;
	char text[256];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	while (!(reason = find_reason(getpid(), name)).count) {
		if (now() > deadline)
			FAIL("no %s; the last event is \"%s\"", name, find_reason(getpid(), NULL).text);
		usleep(2000);
	}
	if (strcmp(reason.text, text))
		FAIL("%s says \"%s\", expected \"%s\"", name, reason.text, text);
	return reason;
}
