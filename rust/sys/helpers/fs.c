// SPDX-License-Identifier: GPL-2.0

#include <linux/anon_inodes.h>
#include <linux/configfs.h>
#include <linux/device.h>
#include <linux/fs.h>
#include <linux/poll.h>
#include <linux/sysfs.h>

const __poll_t RRDMA_CONST_EPOLLIN = EPOLLIN;
const __poll_t RRDMA_CONST_EPOLLRDNORM = EPOLLRDNORM;
const __poll_t RRDMA_CONST_EPOLLOUT = EPOLLOUT;
const __poll_t RRDMA_CONST_EPOLLWRNORM = EPOLLWRNORM;
const __poll_t RRDMA_CONST_EPOLLERR = EPOLLERR;
const __poll_t RRDMA_CONST_EPOLLHUP = EPOLLHUP;

unsigned int rrdma_helper_iminor(const struct inode *inode) { return iminor(inode); }
dev_t rrdma_helper_mkdev(unsigned int major, unsigned int minor) { return MKDEV(major, minor); }
u64 rrdma_helper_huge_encode_dev(dev_t dev) { return huge_encode_dev(dev); }
void rrdma_helper_kill_fasync_readable(struct fasync_struct **list) { kill_fasync(list, SIGIO, POLL_IN); }
void rrdma_helper_sysfs_attr_init(struct attribute *attr) { sysfs_attr_init(attr); }

void rrdma_helper_dev_set_uevent_suppress(struct device *dev, int suppress)
{
	dev_set_uevent_suppress(dev, suppress);
}

const fmode_t RRDMA_CONST_FMODE_WRITE = FMODE_WRITE;

fmode_t rrdma_helper_file_mode(const struct file *file) { return file->f_mode; }
const struct path *rrdma_helper_file_path(const struct file *file) { return &file->f_path; }
struct inode *rrdma_helper_file_inode(const struct file *file) { return file_inode(file); }
void rrdma_helper_configfs_init_mutex(struct configfs_subsystem *subsystem) { mutex_init(&subsystem->su_mutex); }

void rrdma_helper_configfs_add_default_group(struct config_group *child, struct config_group *parent)
{
	configfs_add_default_group(child, parent);
}
