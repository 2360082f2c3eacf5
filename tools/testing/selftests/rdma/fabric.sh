#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A simulated fat tree under stock opensm: the diagnostic tools, the verbs by LID, and faults.
# shellcheck disable=SC2016 # jq has variables of its own.
# shellcheck source=tools/testing/selftests/rdma/fabric.bash
. "$(dirname "$0")/fabric.bash"

# The programs exchange their addresses over TCP, which the veth pair is for.
set_up() {
	veth_cable
	bring_up a va 1
	bring_up b vb 2
	load_fat_tree
}

tear_down() { stop_manager; }

bad_loads() {
	refused 'loaded already' rrdma fabric load "$scratch/tree.net"
	refused 'line 2|:2:' rrdma fabric load - <<<$'Ca 1 "x"\n[2] "y"[1]'
	refused CAP_NET_ADMIN as_nobody rrdma fabric unload
	refused 'no cable' rrdma fabric link leaf1/0 down
	holds "$(as_nobody rrdma -j fabric)" 'length == 14 and (map(.dev // empty) | sort) == ["ra", "rb", "rc", "sm"]'
}

first_sweep() {
	matches "$(ibstat ra)" 'State: Initializing' 'Rate: 40'
	start_dump sm --json >"$scratch/dump"
	start_manager
	stop_dump
	manager_is_content
	matches "$dump_summary" ' 0 lost'
	# The manager has written the forwarding table of each switch.
	holds "$(<"$scratch/dump")" --slurp 'map(select(.dir == "send" and .attr_id == 25 and .method == 2)) | length >= 6'
}

tools() {
	local from to
	from=$(lid node1) to=$(lid node3)
	equal "$(diagnose iblinkinfo | grep -c 'Active/  LinkUp')" 32
	matches "$(diagnose ibtracert "$from" "$to")" 'leaf1.*spine[12].*leaf2.*node3'
	matches "$(diagnose ibroute "$(lid leaf2)")" "$(printf '0x%04x 001' "$to")" '14 valid lids'
	equal "$(diagnose saquery NR | grep -c 'NodeRecord dump')" 14
	matches "$(diagnose saquery --src-to-dst "$from:$to")" "dlid\\.+$to"$'\n' 'rate\.+0x87'
	matches "$(diagnose ibqueryerrors)" '14 nodes checked, 0 bad'
	rrdma fabric counter spine2/3 SymbolErrorCounter 77
	matches "$(diagnose perfquery "$(lid spine2)" 3)" 'SymbolErrorCounter:\.+77'
	matches "$(diagnose ibqueryerrors || true)" '"spine2".*port 3: \[SymbolErrorCounter == 77\]'
}

# pingpong PROGRAM [OPTION]...
pingpong() {
	client_server -i 1 1 "$@" -c -n 20
	matches "$output" '20 iters in'
	[[ $output != *'invalid data'* ]]
}

pingpongs() {
	pingpong ibv_rc_pingpong -s 20000
	pingpong ibv_uc_pingpong -s 20000
	pingpong ibv_srq_pingpong -q 4
	pingpong ibv_ud_pingpong -s 4096
	pingpong ibv_ud_pingpong -g 0
}

# Prints each switch port that has sent more than a megabyte.
busy_ports() {
	local switch port words lid
	for switch in leaf{1..4} spine{1,2}; do
		lid=$(lid "$switch")
		port=0
		while read -r words; do
			((++port, words < 250000)) || echo -n "$switch/$port "
		done < <(diagnose perfquery -x -a -l "$lid" | sed -n 's/^PortXmitData:\.*//p')
	done
}

route_counters() {
	client_server -i 1 1 ibv_rc_pingpong -n 2 -s 1000000
	local route
	route=$(for pair in "$(lid node1) $(lid node3)" "$(lid node3) $(lid node1)"; do
		# shellcheck disable=SC2086
		diagnose ibtracert $pair | awk -F'[][\"]' '/^\[/ { if (from) print from "/" $2; from = $(NF - 1) }'
	done | sort | tr '\n' ' ')
	matches "$route" '^(leaf[12]/. ){4}(spine./. ){2}$'
	equal "$(busy_ports)" "$route"
}

# The port by which leaf1 sends to rb.
uplink() { diagnose ibroute "$(lid leaf1)" "$(lid node3)" "$(lid node3)" | awk '/^0x/ { print $2 + 0 }'; }
leaves_by() { [[ $(uplink) == "$1" ]]; }
has_sent() { (($(hw_counter ra sent_pkts) > $1 + 200)); }

pulled_cable() {
	local port before traffic
	port=$(uplink) before=$(hw_counter ra sent_pkts)
	start_dump sm --method Trap >"$scratch/dump"
	fabric_verbs stream "${ends[@]}" >"$scratch/stream" &
	traffic=$!
	wait_until has_sent "$before"
	rrdma fabric link "leaf1/$port" down
	wait_until leaves_by $((7 - port))
	wait_until has_sent "$(hw_counter ra sent_pkts)"
	kill -USR1 "$traffic"
	wait "$traffic" || fail "$(<"$scratch/stream")"
	stop_dump
	matches "$(<"$scratch/dump")" 'Trap\(Notice\)'
	(($(hw_counter ra lost_link_not_ready) > 0))

	rrdma fabric link "leaf1/$((7 - port))" down
	fabric_verbs unreachable "${ends[@]}"
	matches "$(rrdma events ra)" 'link_not_active|lid_unreachable'
	rrdma fabric link leaf1/3 up
	rrdma fabric link leaf1/4 up
	wait_until all_active
	pingpong ibv_rc_pingpong
}

partitions() {
	stop_manager
	cat >"$scratch/partitions" <<-EOT
		Default=0x7fff : ALL=limited, SELF=full;
		Storage=0x0001 : 0x1000011=limited, 0x1000021=full, 0x1000031=limited;
	EOT
	# The switches would otherwise drop the packets first.
	start_manager --Pconfig "$scratch/partitions" --part_enforce off
	wait_until grep -qx 0x0001 /sys/class/infiniband/rb/ports/1/pkeys/1
	fabric_verbs partition ra fe80::100:11 rc fe80::100:21
	fabric_verbs limited "${ends[@]}"
	matches "$(diagnose smpquery portinfo "$(lid node3)")" 'PkeyViolations:\.+[1-9]'
}

# Neither the LIDs nor the order of the nodes is part of a subnet.
discover() { diagnose ibnetdiscover | tee "$scratch/found.net" | sed -E '/^#/d; s/(lid|lmc) [0-9]+//g' | sort; }

reloaded() {
	local first
	first=$(discover)
	stop_manager
	rrdma fabric unload
	[[ ! -e /sys/class/infiniband/ra ]]
	rrdma fabric load "$scratch/found.net" --attach sm=sm
	equal "$(discover)" "$first"
	matches "$first" 4xEDR 4xQDR '"node7"'
}

add_case "a load that is refused leaves the subnet as it was" bad_loads
add_case "opensm activates every port, and a snooper sees its sweep" first_sweep
add_case "the diagnostic tools give right answers" tools
add_case "the pingpong programs, by LID and with a GRH" pingpongs
add_case "just the ports on the route count the traffic" route_counters
add_suite "RC" rc_data "${ends[@]}"
add_suite "UC" uc "${ends[@]}"
add_case "a pulled cable loses no data, and a cut subnet stops the traffic" pulled_cable
add_case "a limited member reaches a full one, and not its like" partitions
add_case "what ibnetdiscover prints loads as the same subnet" reloaded
run_cases set_up
