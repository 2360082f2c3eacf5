#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# UCX, libfabric, qperf, fio and Open MPI, with their default settings. The MPI job spans this guest
# and the one that runs slow_applications-peer.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"

# moves DEVICE BYTES COMMAND...: the device sends or receives at least that much meanwhile.
moves() {
	local before after
	before=$(($(hw_counter "$1" sent_bytes) + $(hw_counter "$1" rcvd_bytes)))
	"${@:3}"
	after=$(($(hw_counter "$1" sent_bytes) + $(hw_counter "$1" rcvd_bytes)))
	echo "# $1 moved $((after - before)) bytes"
	((after - before >= $2))
}

has_tcp_listener() { [[ -n $(inside b ss -Htln "sport = :$1") ]]; }

# serve_tcp PORT COMMAND...: like serve, for a server that is found over TCP.
serve_tcp() {
	nsenter --net=/run/netns/b "${limit[@]}" "${@:2}" </dev/ptmx &>"$scratch/server" &
	server=$!
	wait_until has_tcp_listener "$1"
}

# Without a terminal for its input, it would take itself for a rank of an MPI job.
ucx() {
	export UCX_TLS=rc_verbs,ud_verbs
	UCX_NET_DEVICES=rb:1 serve_tcp 13337 ucx_perftest
	UCX_NET_DEVICES=ra:1 call a ucx_perftest 192.0.2.2 -t tag_bw -s 16384 -n 200 -w 10 </dev/ptmx
	matches "$output" 'Final: +200 '
}

libfabric() {
	local command=(fi_pingpong -p 'verbs;ofi_rxm' -e rdm -S 65536 -I 50 -c)
	serve_tcp 47592 "${command[@]}" -d rb
	call a "${command[@]}" -d ra 192.0.2.2
	matches "$output" '64k +50 +=50 '
}

# Its client crashes after it has printed the result, on any device.
qperf_bandwidth() {
	serve_tcp 19765 qperf
	matches "$(inside a "${limit[@]}" stdbuf -o0 qperf 192.0.2.2 -cm1 -t 1 -m 4096 rc_bw 2>&1)" 'bw += +[1-9]'
}

fio_engine() {
	local command=(fio --name=job --thread --ioengine=rdma --port=8998 --bs=16k --size=1m)
	serve "${command[@]}" --rw=read --iodepth=64
	call a "${command[@]}" --rw=write --iodepth=1 --hostname=192.0.2.2 --verb=write
	matches "$output" 'WRITE: .*io=1024KiB'
}

peer_answers() { "$here/remote-shell" second true 2>/dev/null; }

open_mpi() {
	plug_in 1
	name_host first
	wait_until peer_answers
	moves cable $((20 << 20)) mpi_job
}

mpi_job() {
	output=$("${limit[@]}" mpirun --allow-run-as-root --host first,second \
		--mca plm_ssh_agent "$here/remote-shell" --mca pml ucx --mca pml_ucx_tls any \
		--mca pml_ucx_devices any -x UCX_TLS=rc_verbs,ud_verbs,self \
		"$programs/mpi/exchange" 2>&1) || fail "$output"
	matches "$output" 'rank 0 on first: ok' 'rank 1 on second: ok'
}

add_case "ucx_perftest" moves ra $((200 * 16384)) ucx
add_case "fi_pingpong" moves ra $((100 * 65536)) libfabric
add_case "qperf" moves ra 40960 qperf_bandwidth
add_case "fio" moves ra $((1 << 20)) fio_engine
add_case "Open MPI over UCX, across two guests" open_mpi
run_cases veth_pair
