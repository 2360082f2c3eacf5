#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# `rrdma fault` against stock programs. injection_storage.sh has the kernel's own users.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

has_struck() { holds "$(rrdma -j fault)" "map(.struck) == $1" && rrdma fault clear; }

rules() {
	rrdma fault add ra fail create_cq errno enospc after 2 times 3 pid $$
	matches "$(rrdma fault show ra)" \
		"^[0-9]+: ra: fail create_cq errno ENOSPC after 2 every 1 times 3 pid $$ struck 0$"
	refused CAP_NET_ADMIN as_nobody rrdma fault add ra drop any
	refused CAP_NET_ADMIN as_nobody rrdma fault show
	refused CAP_NET_ADMIN as_nobody rrdma fault clear ra
	refused 'no such fault' rrdma fault add ra fail qp_fatal
	refused 'no such errno' rrdma fault add ra fail reg_mr errno 512
	refused 'not of one QP' rrdma fault add ra fail reg_mr qp 2
	refused 'up to 32' rrdma dev set ra max_sge 33
	rrdma fault clear rb
	has_struck '[0]'
	equal "$(rrdma fault)" ""
}

refused_verb() {
	rrdma fault add ra fail reg_mr
	refused 'register MR' ibv_rc_pingpong -d ra
	has_struck '[1]'
}

# ping_fails REGEX FAULT...: rping's client, with that fault, says this and stops early.
ping_fails() {
	local said
	serve rping -s -a 192.0.2.2 -C 9
	rrdma fault add ra "${@:2}"
	said=$(inside a timeout 8 stdbuf -oL rping -c -a 192.0.2.2 -C 9 -v 2>&1 || true)
	matches "$said" 'rdma-ping-0' "$1"
	[[ $said != *rdma-ping-8* ]] || fail "it went on to the end"
	has_struck '[1]'
}

lost_messages() {
	serve rping -s -a 192.0.2.2 -C 2 -V
	rrdma fault add ra drop cm_rep
	rrdma fault add ra drop read_response_only
	call a rping -c -a 192.0.2.2 -C 2 -V
	has_struck '[1, 1]'
	matches "$(rrdma events ra)" 'injected_drop'
}

add_suite "what a program sees" injection
add_case "rules are checked, shown and cleared" rules
add_case "ibv_rc_pingpong meets a refused verb" refused_verb
add_case "rping survives a lost REP and a lost response" lost_messages
add_case "rping meets a failed completion" ping_fails 'failed status 10' complete rem_access_err after 3
add_case "rping meets a broken QP" ping_fails . event qp_fatal after 5
run_cases veth_pair
