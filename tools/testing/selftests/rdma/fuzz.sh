#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Generated bad input, with one seed after another. A failure names its seed.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# Programs whose requests are damaged. What becomes of them does not matter.
victims=(traffic 'ucmatose -s 192.0.2.2' 'smpquery -C ibloop0 -D portinfo 0,1' 'rdma resource show qp link ra/1'
	'rrdma dev set ra gso on' srq windows 'perfquery -C rb' cm_addresses ud 'rdma statistic show link ra/1'
	'rrdma mad dump ra -c 1' resize_cq 'rrdma cc set ra algorithm dcqcn' 'rdma link add rc type rxe netdev lo'
	'rdma dev set ra name rd' 'sample_counters own 1' 'rdma statistic qp set link ra/1 auto type on' 'sample_timestamps own 1')
# These run on the link of our own provider.
victims+=({xrc,reregister,prefetch,dma_buf}' own 203.0.113.1 own 203.0.113.1')
# These judge the results themselves. The other tests have run them with the first seed.
generators=(bad_packets bad_commands bad_netlink bad_rings cm_bad_input on_a_subnet)

on_a_subnet() {
	(subnet_manager --once)
	wait_until is_active ibloop1
	umad
}

fresh_stack() {
	stack rust
	veth_pair
	# For the calls that only our own provider makes.
	configure a "link add own type dummy" "address add 203.0.113.1/24 dev own" "link set own up"
	RRDMA_LINK_TYPE=rrdma add_link a own own
	modprobe rrdma_ibloop
	traffic
	(($(hw_counter rb rcvd_segments) > 0))
}

mutate() {
	local victim
	nsenter --net=/run/netns/b ucmatose &>/dev/null &
	for victim in "${victims[@]::$1}"; do
		# shellcheck disable=SC2086
		RRDMA_SEED=$((RRDMA_SEED++)) inside a timeout -s KILL $((wait_seconds / 15)) \
			env LD_PRELOAD="$programs/mutate.so" $victim &>/dev/null || true
	done
	stop_jobs
}

fuzz_for() {
	local end=$((SECONDS + $1)) round=0 counts
	export RRDMA_TALLY=$scratch/tally RRDMA_SEED=${RRDMA_SEED:-1}
	truncate -s 16 "$RRDMA_TALLY"
	while ((round == 0 || SECONDS < end)); do
		echo "seed $RRDMA_SEED"
		((round == 0)) || RRDMA_CASES=random "${generators[round % ${#generators[@]}]}"
		mutate $((round++ == 0 ? 5 : ${#victims[@]})) 2>/dev/null
		# Unloading shows that nothing is left in use.
		fresh_stack
	done
	read -ra counts < <(od -An -tu8 "$RRDMA_TALLY")
	echo "# $round rounds, ${counts[0]} damaged requests, ${counts[1]} of them accepted"
	((counts[1] > 0 && counts[1] < counts[0]))
}

add_case "generated input for $stress_seconds s" fuzz_for "$stress_seconds"
run_cases fresh_stack
