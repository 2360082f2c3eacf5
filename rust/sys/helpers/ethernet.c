// SPDX-License-Identifier: GPL-2.0

#include <linux/if_arp.h>
#include <linux/if_vlan.h>

bool rrdma_helper_netdev_is_ethernet(const struct net_device *dev) { return dev->type == ARPHRD_ETHER; }
u16 rrdma_helper_vlan_dev_vlan_id(const struct net_device *dev) { return vlan_dev_vlan_id(dev); }
bool rrdma_helper_skb_mac_header_was_set(const struct sk_buff *skb) { return skb_mac_header_was_set(skb); }
u8 *rrdma_helper_skb_mac_header(const struct sk_buff *skb) { return skb_mac_header(skb); }
