#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Real programs, each with a check that its bytes went by RDMA. Two of them span this guest and the
# one that runs slow_applications-peer.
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

# Within one machine UCX would choose shared memory. Without a terminal for its input, it would take
# itself for a rank of an MPI job.
ucx() {
	"$here/remote-shell" second 'ucx_perftest </dev/ptmx' &>"$scratch/server" &
	server=$!
	wait_until "$here/remote-shell" second "ss -Htln 'sport = :13337' | grep -q ."
	output=$("${limit[@]}" ucx_perftest 192.0.2.2 -t tag_bw -s 16384 -n 200 -w 10 2>&1 </dev/ptmx) || fail "$output"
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

# machine NAMESPACE OPTION...: a virtual machine that never runs, with its monitor on the input.
machine() {
	inside "$1" "${limit[@]}" qemu-system-x86_64 -machine microvm -accel tcg -m 16 -nodefaults -display none -S \
		-monitor stdio "${@:2}"
}

migration() {
	head -c 4M /dev/urandom >"$scratch/sent"
	{
		wait_until test -e "$scratch/migrated"
		printf '%s\n' "pmemsave 0x400000 0x400000 \"$scratch/arrived\"" quit
	} | machine b -incoming rdma:192.0.2.2:4444 &>"$scratch/server" &
	server=$!
	wait_until has_listener rb
	printf '%s\n' 'migrate rdma:192.0.2.2:4444' 'info migrate' quit |
		machine a -device "loader,file=$scratch/sent,addr=0x400000,force-raw=on" | grep -a 'Migration status: completed'
	touch "$scratch/migrated"
	wait "$server"
	cmp "$scratch/sent" "$scratch/arrived"
}

iser() {
	local admin=(inside b tgtadm --lld iser --tid 1) name=iqn.2026-01.test:disk initiator=iqn.2026-01.test:host test
	head -c 4M /dev/urandom >"$scratch/disk"
	# It ignores SIGTERM.
	limit=(timeout --kill-after=5 "${limit[-1]}")
	serve tgtd --foreground
	wait_until "${admin[@]}" --mode target --op new --targetname $name
	"${admin[@]}" --mode logicalunit --op new --lun 1 --backing-store "$scratch/disk"
	"${admin[@]}" --mode target --op bind --initiator-address ALL
	# Over iSER, this release of tgt admits only the initiators that it knows by name as well.
	"${admin[@]}" --mode target --op bind --initiator-name $initiator
	# The first test reads blocks and has the target compare them. The second fills 256 with 0xa6.
	for test in Verify10 Write10; do
		matches "$(inside a "${limit[@]}" iscsi-test-cu -i $initiator --dataloss --test "SCSI.$test.Simple" \
			"iser://192.0.2.2/$name/1")" 'Simple \.\.\.passed' 'tests +1 +1 +1 +0 '
	done
	cmp -n $((256 * 512)) "$scratch/disk" <(tr '\0' '\246' </dev/zero)
	"${admin[@]}" --mode target --op delete --force
	inside b tgtadm --mode system --op delete
}

# With Debian's librdmacm, iperf3 stalls on any device once one of its select() calls has timed out.
rsockets() {
	local lib=/cache/newest-rdma-core/build/lib
	local command=(env "LD_LIBRARY_PATH=$lib" "LD_PRELOAD=$lib/librspreload.so" iperf3)
	serve "${command[@]}" --server --one-off --bind 192.0.2.2
	call a "${command[@]}" --client 192.0.2.2 --bytes 4M
	matches "$output" 'iperf Done'
}

# Its server opens a TCP port after it listens, and its client tries that only once.
connection_times() {
	local before
	before=$(mad_count ra)
	serve cmtime -c 100
	wait_until listens "$server" 7471
	call a cmtime -c 100 -s 192.0.2.2
	matches "$output" 'qp_conn +100'
	(($(mad_count ra) - before >= 300))
}

io_stream() {
	serve riostream -S 65536 -C 10 -I 2 -T v
	call a riostream -S 65536 -C 10 -I 2 -T v -s 192.0.2.2
	matches "$output" 'custom +64k'
}

perftest() {
	client_server -x "$(gid_index ra 192.0.2.1)" "$(gid_index rb 192.0.2.2)" "$@" -F -s 16384 -n 200
	matches "$output" ' 16384 +[24]00 '
}

with_our_provider() {
	RRDMA_LINK_TYPE=rrdma veth_pair
	"$@"
}

peer_answers() { "$here/remote-shell" second true 2>/dev/null; }

# with_peer BYTES COMMAND...
with_peer() {
	plug_in 1
	name_host first
	wait_until peer_answers
	moves cable "$@"
}

mpi_job() {
	output=$("${limit[@]}" mpirun --allow-run-as-root --host first,second \
		--mca plm_ssh_agent "$here/remote-shell" --mca pml ucx --mca pml_ucx_tls any \
		--mca pml_ucx_devices any \
		"$programs/mpi/exchange" 2>&1) || fail "$output"
	matches "$output" 'rank 0 on first: ok' 'rank 1 on second: ok'
}

add_case "fi_pingpong" moves ra $((100 * 65536)) libfabric
add_case "qperf" moves ra 40960 qperf_bandwidth
add_case "fio" moves ra $((1 << 20)) fio_engine
add_case "QEMU's migration" moves ra $((4 << 20)) migration
add_case "tgt and libiscsi over iSER" moves ra $((64 << 20)) iser
add_case "iperf3 under librspreload" moves ra $((3 << 20)) rsockets
add_case "cmtime" connection_times
add_case "riostream" moves ra $((20 * 65536)) io_stream
bytes=$((200 * 16384))
add_case "ib_write_bw --odp" moves ra $bytes perftest ib_write_bw --odp
add_case "ib_send_bw --use-srq" moves ra $bytes perftest ib_send_bw --use-srq
add_case "ib_write_bw --post_list" moves ra $bytes perftest ib_write_bw --post_list 10
add_case "ib_read_bw --mr_per_qp" moves ra $bytes perftest ib_read_bw --mr_per_qp --qp 2
for program in ib_{send,write,read}_bw; do
	add_case "$program -c XRC" with_our_provider moves ra $bytes perftest "$program" -c XRC
done
add_case "ucx_perftest with its default transports, across two guests" with_peer $((200 * 16384)) ucx
add_case "Open MPI over UCX, across two guests" with_peer $((20 << 20)) mpi_job
run_cases veth_pair
