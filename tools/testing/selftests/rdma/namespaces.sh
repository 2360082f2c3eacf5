#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Devices that belong to one network namespace.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# Devices one and two are at home in the first namespace, which can also be named.
set_up() {
	veth_cable
	ip -batch - <<-EOT
		netns attach first 1
		link add one type dummy
		link add two type dummy
	EOT
	add_link first one one
	add_link first two two
}

tear_down() { rdma system set netns shared; }

# sees NAMESPACE NAMES: netlink and a sysfs that is mounted there agree on its devices.
sees() {
	local listed
	listed=$(inside "$1" rdma dev | cut -d: -f2 | sort | xargs)
	[[ $listed == "$2" && $(ip netns exec "$1" ls /sys/class/infiniband | xargs) == "$2" ]]
}

shared() {
	sees a 'one two'
	refused 'shared|not supported' rdma dev set one netns a
	refused 'CAP_NET_ADMIN|not permitted' as_nobody rdma system set netns exclusive
}

exclusive() {
	rdma system set netns exclusive
	matches "$(rdma system)" 'netns exclusive'
	rdma dev set one netns a
	sees a one
	sees first two
	matches "$(inside a ibv_devinfo -l)" '1 HCA found:\s+one'
	refused 'No such device' dd if=/dev/infiniband/uverbs0 count=0
	refused 'No such device' dd if=/dev/infiniband/umad0 count=0
	refused 'no device one' rrdma dev show one
}

sockets() {
	rdma dev set two netns b
	socket_home
}

same_names() {
	inside a rdma dev set one name same
	inside b rdma dev set two name same
	refused 'in use|exists' inside a rdma dev set same netns b
	refused 'same name|exists' rdma system set netns shared
	sees a same
	sees b same
}

namespace_ends() {
	inside a rdma dev set same netns first
	ip netns delete b
	wait_until sees first 'ibdev0 same'
	matches "$(rdma link show ibdev0/1)" 'netdev two'
}

# A link is at home where it was added.
moving_under_a_program() {
	ip -batch - <<<$'link delete one\nlink delete two'
	veth_pair
	ip netns attach first 1
	sees a ra
	inside a rdma dev set ra netns first
	inside b rdma dev set rb netns first
	lose_device "rdma dev set ra netns a"
	rdma system set netns shared
	sees b 'ra rb'
	traffic
}

add_case "at first, every namespace sees every device" shared
add_case "in the exclusive mode, only a device's home does" exclusive
add_case "a socket keeps the view of the namespace that it was made in" sockets
add_case "one name in two namespaces" same_names
add_case "a device whose namespace ends comes back, under a free name" namespace_ends
add_case "a program loses a device that moves away" moving_under_a_program
run_cases set_up
