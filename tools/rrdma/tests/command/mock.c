// SPDX-License-Identifier: GPL-2.0

/*
 * Preloaded into rrdma, this puts the test in the kernel's place: the command's standard input
 * becomes its netlink socket and its snoop stream. It has one device, mock0, with two ports.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <rdma/rrdma.h>

static int fail(int error)
{
	errno = error;
	return -1;
}

int socket(int domain, int type, int protocol)
{
	/* NETLINK_RDMA above all, which would load the C stack. */
	if (domain != AF_NETLINK || protocol != NETLINK_GENERIC)
		abort();
	return dup(STDIN_FILENO);
}

int setsockopt(int fd, int level, int name, const void *value, socklen_t length)
{
	if (level == SOL_SOCKET && name == SO_SNDBUFFORCE) {
		if (getenv("MOCK_TRACE"))
			dprintf(STDERR_FILENO, "send buffer %d\n", *(const int *)value);
		return getenv("MOCK_UNPRIVILEGED") ? fail(EPERM) : 0;
	}
	if (level == SOL_NETLINK && (name == NETLINK_EXT_ACK || name == NETLINK_CAP_ACK))
		return 0;
	return fail(ENOPROTOOPT);
}

int open64(const char *path, int flags, ...)
{
	int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
	const char *error = getenv("MOCK_OPEN_ERRNO");
	va_list rest;
	mode_t mode;

	va_start(rest, flags);
	mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	if (strcmp(path, RRDMA_SNOOP_PATH))
		return next(path, flags, mode);
	if (error)
		return fail(atoi(error));
	fcntl(STDIN_FILENO, F_SETFL, flags & O_NONBLOCK);
	return dup(STDIN_FILENO);
}

int ioctl(int fd, unsigned long request, const struct rrdma_snoop_attach *attach)
{
	if (request != RRDMA_SNOOP_ATTACH)
		return fail(ENOTTY);
	if (strcmp(attach->device, "mock0"))
		return fail(ENODEV);
	if (attach->port < 1 || attach->port > 2 || attach->reserved)
		return fail(EINVAL);
	if (getenv("MOCK_TRACE"))
		dprintf(STDERR_FILENO, "port %u qps %u directions %u records %u\n", attach->port,
			attach->qps, attach->directions, attach->records);
	return 0;
}
