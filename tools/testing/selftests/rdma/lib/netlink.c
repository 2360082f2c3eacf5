// SPDX-License-Identifier: GPL-2.0
#include "netlink.h"

#include <linux/genetlink.h>
#include <sys/socket.h>

union buffer {
	struct nlmsghdr header;
	uint8_t bytes[32 * KiB];
};

static int fd;
static union buffer request;
/* The first message of the last answer. It is empty if that was only the errno. */
static union buffer answer;
static bool explained;

void nl_open(int protocol)
{
	int on = 1;

	CHECK((fd = socket(AF_NETLINK, SOCK_RAW, protocol)) >= 0);
	CHECK(!setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)));
}

void nl_begin(uint16_t type, uint16_t flags)
{
	memset(&request, 0, request.header.nlmsg_len);
	request.header.nlmsg_len = NLMSG_HDRLEN;
	request.header.nlmsg_type = type;
	request.header.nlmsg_flags = NLM_F_REQUEST | flags;
}

static void begin_command(uint16_t family, uint8_t command, uint16_t flags)
{
	nl_begin(family, flags);
	*(struct genlmsghdr *)NLMSG_DATA(&request) = (struct genlmsghdr){ .cmd = command };
	request.header.nlmsg_len += GENL_HDRLEN;
}

void nl_begin_generic(const char *family, uint8_t command, uint16_t flags)
{
	size_t at = NLMSG_HDRLEN + GENL_HDRLEN;
	struct nlattr *attr;

	begin_command(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	nl_put_string(CTRL_ATTR_FAMILY_NAME, family);
	CHECK_EQ(nl_ask(), 0);
	do {
		CHECK(at < answer.header.nlmsg_len);
		attr = (struct nlattr *)(answer.bytes + at);
		at += NLA_ALIGN(attr->nla_len);
	} while (attr->nla_type != CTRL_ATTR_FAMILY_ID);
	begin_command(*(uint16_t *)(attr + 1), command, flags);
}

struct nlattr *nl_put(uint16_t type, const void *value, size_t size)
{
	struct nlattr *attr = (struct nlattr *)(request.bytes + request.header.nlmsg_len);

	*attr = (struct nlattr){ .nla_len = NLA_HDRLEN + size, .nla_type = type };
	memcpy(attr + 1, value, size);
	request.header.nlmsg_len += NLA_ALIGN(attr->nla_len);
	return attr;
}

struct nlattr *nl_put_u32(uint16_t type, uint32_t value)
{
	return nl_put(type, &value, sizeof(value));
}

void nl_put_string(uint16_t type, const char *text)
{
	nl_put(type, text, strlen(text) + 1);
}

void nl_submit(void)
{
	CHECK_EQ(send(fd, &request, request.header.nlmsg_len, 0), request.header.nlmsg_len);
}

int nl_collect(void)
{
	static union buffer reply;
	struct nlmsghdr *message;
	int error = -1, length;

	answer.header.nlmsg_len = 0;
	/* The kernel answers within the calls, so an empty socket means that it has finished. */
	while ((length = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT)) > 0) {
		for (message = &reply.header; NLMSG_OK(message, (unsigned int)length) && length > 0;
		     message = NLMSG_NEXT(message, length)) {
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE) {
				error = -*(int *)NLMSG_DATA(message);
				explained = message->nlmsg_flags & NLM_F_ACK_TLVS;
			} else if (!answer.header.nlmsg_len) {
				memcpy(&answer, message, message->nlmsg_len);
			}
		}
	}
	CHECK_GE(error, 0);
	return error;
}

int nl_ask(void)
{
	nl_submit();
	return nl_collect();
}

bool nl_explained(void)
{
	return explained;
}

bool nl_answer_has(const char *text)
{
	return memmem(&answer, answer.header.nlmsg_len, text, strlen(text) + 1);
}
