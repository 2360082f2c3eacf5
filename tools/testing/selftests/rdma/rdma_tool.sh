#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What iproute2 shows is true, both plain and as JSON.
# shellcheck disable=SC2016 # jq has variables of its own.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

rxe_counters=(sent_pkts rcvd_pkts duplicate_request out_of_seq_request rcvd_rnr_err send_rnr_err
	rcvd_seq_err ack_deferred retry_exceeded_err retry_rnr_exceeded_err completer_retry_err
	send_err link_downed rdma_sends rdma_recvs sent_bytes rcvd_bytes)
drop_counters=(rcvd_icrc_err rcvd_malformed rcvd_unknown_qp rcvd_pkey_err rcvd_wrong_peer
	rcvd_wrong_state rcvd_stale_response rcvd_invalid_request rcvd_access_err rcvd_bad_response
	rcvd_not_resident rcvd_no_buffer rcvd_no_link rcvd_qkey_err rcvd_no_recv cq_overflow
	mad_truncated mad_unclaimed)

devices() {
	local guid
	guid=$(</sys/class/infiniband/ra/node_guid)
	matches "$(rdma dev)" "[0-9]+: ra: node_type ca [^:]*node_guid $guid" '[0-9]+: rb: '
	holds "$(rdma -j dev)" --arg guid "$guid" 'map(.ifname) == ["ra", "rb"] and
		.[0].node_guid == $guid and .[1].node_guid != $guid and .[0].node_type == "ca"'
}

shows_state() { [[ $(rdma link show ra/1) == *"state $1 "* ]]; }

links() {
	local index
	index=$(ip -n a -o link show va)
	wait_until shows_state ACTIVE
	matches "$(inside a rdma link)" 'link ra/1 state ACTIVE physical_state LINK_UP netdev va'
	holds "$(inside a rdma -j link show ra/1)" --argjson index "${index%%:*}" 'length == 1 and
		(.[0] | .port == 1 and .state == "ACTIVE" and .netdev == "va" and .netdev_index == $index)'
	ip -n b link set vb down
	wait_until shows_state DOWN
	ip -n b link set vb up
	wait_until shows_state ACTIVE
}

shows_summary() { [[ $(rdma -j resource show ra) == "$1" ]]; }

summary() {
	local before
	before=$(rdma -j resource show ra)
	hold_objects
	holds "$(rdma -j resource show ra)" --argjson before "$before" '.[0] as $now |
		[("pd", "cq", "qp", "mr", "ctx") | $now[.] - $before[0][.]] == [1, 2, 1, 1, 1]'
	matches "$(rdma resource show ra)" 'ra: .*pd [1-9].* cq [2-9].* qp [1-9].* mr [1-9].*ctx 1'
	kill -KILL "$holder"
	wait_until shows_summary "$before"
}

# objects KIND FILTER: FILTER holds for the list of those that belong to `hold`.
objects() {
	local place=(dev ra)
	[[ $1 != qp ]] || place=(link ra/1)
	holds "$(rdma -j resource show "$1" "${place[@]}")" --argjson held "$held" \
		"map(select(.pid == \$held.pid and .comm == \"hold\" and .ifname == \"ra\")) | $2"
	plain=$(rdma resource show "$1" "${place[@]}")
	matches "$plain" "pid $holder comm hold"
}

field() { [[ $held =~ \"$1\":([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }

details() {
	hold_objects
	objects qp 'length == 1 and (.[0] | .lqpn == $held.lqpn and .rqpn == $held.rqpn and
		.type == "RC" and .state == "RTS" and .port == 1 and
		."sq-psn" == $held.sq_psn and ."rq-psn" == $held.rq_psn)'
	matches "$plain" "link ra/1 lqpn $(field lqpn) rqpn $(field rqpn) type RC state RTS"
	objects cq 'length == 2 and all(.cqe == $held.cqe and .users == 1) and .[0].cqn != .[1].cqn'
	matches "$plain" "cqe $(field cqe) users 1"
	objects mr 'length == 1 and .[0].mrlen == $held.mrlen'
	matches "$plain" "mrlen $(field mrlen)"
	objects pd 'length == 1 and .[0].users == 2'
	matches "$plain" 'users 2'
	objects ctx 'length == 1 and (.[0] | has("ctxn"))'
	matches "$(rdma resource show qp link ra/1 lqpn "$(field lqpn)")" "rqpn $(field rqpn) "
	kill "$holder"
}

# statistics NAME...: each is shown, with the value that sysfs has.
statistics() {
	local plain json name value
	plain=$(rdma statistic show link ra/1)
	json=$(rdma -j statistic show link ra/1)
	for name; do
		read -r value <"/sys/class/infiniband/ra/ports/1/hw_counters/$name"
		matches "$plain" " $name $value( |\$)"
		matches "$json" "\"$name\":${value}[,}]"
	done
}

# Every link is made anew, so that the counts are those of one run of `traffic`.
traffic_statistics() {
	veth_pair
	traffic
	statistics "${rxe_counters[@]}"
	holds "$(rdma -j statistic show)" '.[0] as $a | .[1] as $b | length == 2 and
		$a.sent_pkts > 100 and $a.sent_pkts == $b.rcvd_pkts and $a.rcvd_pkts == $b.sent_pkts and
		$a.sent_bytes > 100000 and $b.rcvd_bytes > 100000 and $a.rdma_sends > 0 and
		$a.rdma_sends == $b.rdma_recvs and $a.rdma_recvs == $b.rdma_sends and
		$a.sent_offers + $b.sent_offers > 0 and $a.retry_exceeded_err == 0 and $a.send_err == 0'
}

system() {
	matches "$(rdma system)" 'netns shared' 'copy-on-fork on'
	# iproute2 6.15 prints plain text here even with -j.
	matches "$(rdma -j system)" 'netns[ ":]+shared' 'copy-on-fork[ ":]+on'
}

add_case "dev" devices
add_case "link" links
add_case "resource: the summary, with a process and after it is killed" summary
add_case "resource: qp, cq, mr, pd and ctx" details
add_case "statistic: the counters that rxe has" traffic_statistics
add_case "statistic: the counters of drops" statistics "${drop_counters[@]}"
add_case "system" system
run_cases veth_pair
