#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# `rdma statistic qp`, and optional counters.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# start_qps TYPE...: start `exercise` with a pair of QPs of each type. Sets qps to their numbers on
# ra, and pid to its process id.
start_qps() {
	coproc exerciser { exec exercise "$@"; }
	# shellcheck disable=SC2154
	pid=$exerciser_PID
	read -ra qps -t "$wait_seconds" -u "${exerciser[0]}"
	equal "${#qps[@]}" $#
}

# write_on INDEX: that QP sends 3 packets, of 3148 bytes in all.
write_on() {
	local answer
	echo "$1" >&"${exerciser[1]}"
	read -r -t "$wait_seconds" -u "${exerciser[0]}" answer
	equal "$answer" written
}

groups() { holds "$(rdma -j statistic qp show link ra/1)" "$1"; }
has_no_group() { [[ -z $(rdma statistic qp show link ra/1) ]]; }

stop_qps() {
	kill "$pid"
	wait "$pid" || true
	wait_until has_no_group
}

manual() {
	local before counter
	start_qps uc uc uc
	write_on 0
	before=$(hw_counter ra sent_pkts)
	rdma statistic qp bind link ra/1 lqpn "${qps[0]}"
	counter=$(rdma -j statistic qp show link ra/1 | jq '.[0].cntn')
	rdma statistic qp bind link ra/1 lqpn "${qps[1]}" cntn "$counter"
	write_on 0
	write_on 1
	write_on 2
	groups "length == 1 and .[0].lqpn == ([${qps[0]}, ${qps[1]}] | sort)"
	groups '.[0] | .sent_pkts == 6 and .sent_bytes == 6296 and .rcvd_pkts == 0 and (has("link_downed") | not)'
	equal "$(hw_counter ra sent_pkts)" $((before + 9))

	refused 'bound already' rdma statistic qp bind link ra/1 lqpn "${qps[0]}"
	refused 'no QP 0' rdma statistic qp bind link ra/1 lqpn 0
	refused 'no counter 999' rdma statistic qp bind link ra/1 lqpn "${qps[2]}" cntn 999
	refused 'not bound to' rdma statistic qp unbind link ra/1 cntn "$counter" lqpn "${qps[2]}"
	refused 'is bound' rdma statistic qp set link ra/1 auto type on
	refused CAP_NET_ADMIN as_nobody rdma statistic qp unbind link ra/1 cntn "$counter" lqpn "${qps[0]}"

	rdma statistic qp unbind link ra/1 cntn "$counter" lqpn "${qps[0]}"
	write_on 0
	groups ".[0] | .lqpn == [${qps[1]}] and .sent_pkts == 6"
	rdma statistic qp unbind link ra/1 cntn "$counter"
	has_no_group
	stop_qps
}

automatic() {
	rdma statistic qp set link ra/1 auto type,pid on
	matches "$(rdma statistic qp mode link ra/1)" 'auto (type,pid|pid,type)'
	start_qps uc rc uc
	write_on 0
	write_on 2
	groups "all(.pid == $pid)"
	groups '(map({(."qp-type"): (.lqpn | length)}) | add) ==
		{UC: 2, RC: 1} and map(select(."qp-type" == "UC"))[0].sent_pkts == 6'
	refused 'auto mode' rdma statistic qp bind link ra/1 lqpn 1
	stop_qps
	rdma statistic qp set link ra/1 auto off
	matches "$(rdma statistic qp mode link ra/1)" 'auto off'
}

large_group() {
	local types
	read -ra types <<<"$(printf 'uc %.0s' {1..120})"
	rdma statistic qp set link ra/1 auto type on
	start_qps "${types[@]}"
	groups '(map(.cntn) | unique | length) == 1 and (map(.lqpn[]) | length == 120 and unique == .)'
	stop_qps
	rdma statistic qp set link ra/1 auto off
}

optional() {
	matches "$(rdma statistic mode supported link ra/1)" sent_batches rcvd_batches local_pkts local_bytes
	start_qps uc
	write_on 0
	holds "$(rdma -j statistic show link ra/1)" '.[0] | has("sent_batches") | not'
	rdma statistic set link ra/1 optional-counters sent_batches,local_pkts
	matches "$(rdma statistic mode link ra/1)" 'optional-counters\s+sent_batches,\s*local_pkts'
	rdma statistic qp bind link ra/1 lqpn "${qps[0]}"
	# UC negotiates nothing, so each of its three packets is a batch of its own.
	write_on 0
	holds "$(rdma -j statistic show link ra/1)" '.[0] | .sent_batches == 3 and .local_pkts == 0 and
		(has("rcvd_batches") | not)'
	groups '.[0] | .sent_batches == 3 and .sent_pkts == 3'
	refused CAP_NET_ADMIN as_nobody rdma statistic unset link ra/1 optional-counters
	rdma statistic unset link ra/1 optional-counters
	write_on 0
	rdma statistic set link ra/1 optional-counters sent_batches,local_pkts,local_bytes
	holds "$(rdma -j statistic show link ra/1)" '.[0].sent_batches == 3'
	stop_qps

	sample_counters ra "$(gid_index ra 192.0.2.1)"
	holds "$(rdma -j statistic show link ra/1)" '.[0] | .local_pkts == 12 and .local_bytes == 12592'
}

RRDMA_LINK_TYPE=rrdma
add_case "binding by hand" manual
add_case "binding by type and process" automatic
add_case "a group too large for one message" large_group
add_case "optional counters" optional
run_cases veth_pair
