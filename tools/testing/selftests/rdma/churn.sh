#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Everything comes and goes at once, under traffic and loss, beside a connection that must not notice.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# set_up TYPE: that of the two links that stay.
set_up() {
	local ns
	RRDMA_LINK_TYPE=$1 veth_pair
	traffic
	# It drops whole batches, which is a loss like any other for what is tested here.
	for ns in a b; do
		tc -n $ns qdisc add dev v$ns root netem loss 1% seed 1
	done
}

# until_the_end NAME: repeat a function at least once, and say how often.
until_the_end() {
	local rounds=0
	while ((rounds++ == 0 || SECONDS < end)); do
		"$1" >/dev/null
	done
	echo "# $1: $((rounds - 1)) rounds"
}

# A second network, which is taken apart under its programs in one way after another.
networks() {
	local pids=() ns host=0
	ip -batch - <<<$'netns add c\nnetns add d\nlink add vc netns c type veth peer vd netns d'
	for ns in c d; do
		bring_up $ns v$ns $((++host))
		add_link $ns r$ns v$ns
	done
	nsenter --net=/run/netns/d rping -s -P 2>/dev/null &
	pids+=($!)
	sleep $((wait_seconds / 15))
	nsenter --net=/run/netns/c rping -c -a 192.0.2.2 -S 4000 2>/dev/null &
	pids+=($!)
	rrdma mad dump rc 2>/dev/null &
	pids+=($!)
	sleep $((wait_seconds / 15))
	case $((rounds % 5)) in
	0) configure c "address flush dev vc" "link set vc down" "link set vc mtu 1300" "link set vc up" ;;
	1) rdma link delete rc ;;
	2) ip -n d link delete vd ;;
	3) ip netns delete c ;;
	esac
	sleep 0.$((rounds % 7))
	kill -KILL "${pids[@]}" 2>/dev/null || true
	wait "${pids[@]}" 2>/dev/null || true
	ip -force -batch - <<<$'netns delete c\nnetns delete d' 2>/dev/null || true
	wait_until has_only 'ra rb'
}

has_only() {
	local paths=(/sys/class/infiniband/r?)
	[[ ${paths[*]##*/} == "$1" ]]
}

observers() {
	modprobe rrdma_sample_snooper
	timeout -s KILL $((wait_seconds / 15)) rrdma mad dump rb 2>/dev/null &
	# Devices vanish under these.
	perfquery -C rb 2>&1 || true
	printf 'resource show %s\n' qp mr cq cm_id | rdma -force -batch /dev/stdin 2>&1 || true
	rmmod rrdma_sample_snooper
	wait
	sleep 1
}

is_idle() { [[ $(rdma resource show ra) == "$1" ]]; }

churn_for() {
	local end pids=() pid idle
	set_up "$2"
	end=$((SECONDS + $1))
	idle=$(rdma resource show ra)
	for job in "churn bystander $1" "churn workers $1" "until_the_end networks" "until_the_end observers"; do
		$job &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	wait_until is_idle "$idle"
	matches "$(tc -n a -s qdisc show dev va)" '([0-9]+) pkt \(dropped ([0-9]+)'
	echo "# va: ${BASH_REMATCH[2]} batches dropped, ${BASH_REMATCH[1]} packets passed"
	(($(hw_counter rb rcvd_segments) > 0))
}

half=$(((stress_seconds + 1) / 2))
add_case "churn for $half s, with the stock provider" churn_for "$half" rxe
add_case "churn for $half s, with ours" churn_for "$half" rrdma
run_cases true
