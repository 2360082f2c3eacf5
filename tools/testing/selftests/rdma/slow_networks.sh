#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kinds of network that networks.sh leaves out.
exec "$(dirname "$0")/networks.sh" macvlan vlan_on_macvlan bond vxlan
