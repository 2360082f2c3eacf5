#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every perftest program with no option at all, against C rxe in a second guest.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

limit=(timeout 600)

# Until the peer's server is up, a client fails at once.
called() {
	"${limit[@]}" "$1" 192.0.2.2 &>"$scratch/client" && return
	grep -q "Couldn't connect" "$scratch/client" || fail "as client: $(<"$scratch/client")"
	return 1
}

# Be the peer's client, after which it becomes ours.
both_ways() {
	local server figures=$'\n'' *[0-9]+ +[0-9]+ +([0-9]|inf)'
	"${limit[@]}" "$1" &>"$scratch/server" &
	server=$!
	wait_until listens "$server"
	wait_seconds=300 wait_until called "$1"
	wait "$server" || fail "as server: $(<"$scratch/server")"
	matches "$(<"$scratch/client")" "$figures"
	matches "$(<"$scratch/server")" 'remote address'
}

for program in ib_{send,write,read,atomic}_{bw,lat}; do
	add_case "$program" both_ways "$program"
done
run_cases plug_in 1
