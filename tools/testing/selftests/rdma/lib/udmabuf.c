// SPDX-License-Identifier: GPL-2.0
#include "udmabuf.h"

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

int make_udmabuf(size_t size, uint8_t **contents)
{
	int exporter = open("/dev/udmabuf", O_RDWR), memory = memfd_create("buffer", MFD_ALLOW_SEALING), fd;

	CHECK(exporter >= 0 && memory >= 0);
	CHECK_EQ(ftruncate(memory, size), 0);
	CHECK_EQ(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	CHECK_GE(fd = ioctl(exporter, UDMABUF_CREATE, &(struct udmabuf_create){ .memfd = memory, .size = size }), 0);
	*contents = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	CHECK(*contents != MAP_FAILED);
	close(memory);
	close(exporter);
	return fd;
}
