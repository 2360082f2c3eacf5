// SPDX-License-Identifier: GPL-2.0

#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/netdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/sch_generic.h>

const u32 RRDMA_CONST_IF_READY = IF_READY;
const u32 RRDMA_CONST_IN6_ADDR_GEN_MODE_NONE = IN6_ADDR_GEN_MODE_NONE;

bool rrdma_helper_backlog_is_scheduled(int cpu) { return test_bit(NAPI_STATE_SCHED, &per_cpu(softnet_data, cpu).backlog.state); }
bool rrdma_helper_softnet_has_polls(int cpu) { return !list_empty(&per_cpu(softnet_data, cpu).poll_list); }
bool rrdma_helper_softnet_is_polling(int cpu) { return READ_ONCE(per_cpu(softnet_data, cpu).in_net_rx_action); }

void rrdma_helper_dev_hold(struct net_device *dev) { dev_hold(dev); }
void rrdma_helper_dev_put(struct net_device *dev) { dev_put(dev); }
bool rrdma_helper_netdev_is_registered(const struct net_device *dev) { return READ_ONCE(dev->reg_state) == NETREG_REGISTERED; }
struct net *rrdma_helper_dev_net(const struct net_device *dev) { return dev_net(dev); }
int rrdma_helper_netdev_ifindex(const struct net_device *dev) { return READ_ONCE(dev->ifindex); }
unsigned int rrdma_helper_netdev_mtu(const struct net_device *dev) { return READ_ONCE(dev->mtu); }
const char *rrdma_helper_netdev_name(const struct net_device *dev) { return dev->name; }
const u8 *rrdma_helper_netdev_addr(const struct net_device *dev) { return dev->dev_addr; }
const u8 *rrdma_helper_netdev_broadcast(const struct net_device *dev) { return dev->broadcast; }
bool rrdma_helper_netdev_is_infiniband(const struct net_device *dev) { return READ_ONCE(dev->type) == ARPHRD_INFINIBAND; }
u8 rrdma_helper_netdev_addr_len(const struct net_device *dev) { return dev->addr_len; }
bool rrdma_helper_netdev_has_sg(const struct net_device *dev) { return READ_ONCE(dev->features) & NETIF_F_SG; }
bool rrdma_helper_netif_running(const struct net_device *dev) { return netif_running(dev); }
bool rrdma_helper_netif_carrier_ok(const struct net_device *dev) { return netif_carrier_ok(dev); }
bool rrdma_helper_is_vlan_dev(const struct net_device *dev) { return is_vlan_dev(dev); }
bool rrdma_helper_netif_is_macvlan(const struct net_device *dev) { return netif_is_macvlan(dev); }
bool rrdma_helper_netif_is_l3_master(const struct net_device *dev) { return netif_is_l3_master(dev); }
unsigned int rrdma_helper_netdev_needed_headroom(const struct net_device *dev) { return READ_ONCE(dev->needed_headroom); }
struct list_head *rrdma_helper_netdev_lowers(struct net_device *dev) { return &dev->adj_list.lower; }
struct list_head *rrdma_helper_netdev_uppers(struct net_device *dev) { return &dev->adj_list.upper; }

struct net_device *rrdma_helper_netdev_notifier_info_to_dev(const void *info)
{
	return netdev_notifier_info_to_dev(info);
}

struct in_device *rrdma_helper_in_dev_get_rcu(const struct net_device *dev) { return __in_dev_get_rcu(dev); }
struct in_ifaddr *rrdma_helper_in_ifaddr_first(struct in_device *dev) { return rcu_dereference(dev->ifa_list); }
struct in_ifaddr *rrdma_helper_in_ifaddr_next(struct in_ifaddr *ifa) { return rcu_dereference(ifa->ifa_next); }
__be32 rrdma_helper_in_ifaddr_local(const struct in_ifaddr *ifa) { return ifa->ifa_local; }

struct inet6_dev *rrdma_helper_in6_dev_get_rcu(const struct net_device *dev) { return __in6_dev_get(dev); }
u32 rrdma_helper_inet6_dev_flags(const struct inet6_dev *dev) { return READ_ONCE(dev->if_flags); }
s32 rrdma_helper_inet6_dev_disabled(const struct inet6_dev *dev) { return READ_ONCE(dev->cnf.disable_ipv6); }
u32 rrdma_helper_inet6_dev_addr_gen_mode(const struct inet6_dev *dev) { return READ_ONCE(dev->cnf.addr_gen_mode); }
const u8 *rrdma_helper_inet6_ifaddr_addr(const struct inet6_ifaddr *ifa) { return ifa->addr.s6_addr; }
u32 rrdma_helper_inet6_ifaddr_flags(const struct inet6_ifaddr *ifa) { return READ_ONCE(ifa->flags); }

struct inet6_ifaddr *rrdma_helper_inet6_ifaddr_first(struct inet6_dev *dev)
{
	return list_first_or_null_rcu(&dev->addr_list, struct inet6_ifaddr, if_list);
}

struct inet6_ifaddr *rrdma_helper_inet6_ifaddr_next(struct inet6_dev *dev, struct inet6_ifaddr *ifa)
{
	return list_next_or_null_rcu(&dev->addr_list, &ifa->if_list, struct inet6_ifaddr, if_list);
}

const int RRDMA_CONST_PCPU_STAT_TSTATS = NETDEV_PCPU_STAT_TSTATS;
const int RRDMA_CONST_PCPU_STAT_DSTATS = NETDEV_PCPU_STAT_DSTATS;

bool rrdma_helper_netdev_has_qdisc(const struct net_device *dev) { return rcu_dereference(dev->qdisc)->enqueue; }
int rrdma_helper_netdev_pcpu_stat_type(const struct net_device *dev) { return dev->pcpu_stat_type; }
u64 rrdma_helper_netdev_tstats_tx_packets(const struct net_device *dev) { return u64_stats_read(&raw_cpu_ptr(dev->tstats)->tx_packets); }
u64 rrdma_helper_netdev_dstats_tx_packets(const struct net_device *dev) { return u64_stats_read(&raw_cpu_ptr(dev->dstats)->tx_packets); }
u64 rrdma_helper_netdev_tx_dropped(const struct net_device *dev) { return DEV_STATS_READ(dev, tx_dropped); }
u64 rrdma_helper_netdev_tx_aborted(const struct net_device *dev) { return DEV_STATS_READ(dev, tx_aborted_errors); }
