#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our provider on the newest libibverbs, and each of its two builds on the other's libibverbs.
# shellcheck source=tools/testing/selftests/rdma/lib.sh
. "$(dirname "$0")/lib.sh"
RRDMA_LINK_TYPE=rrdma

declare -A library=([debian]=/usr/lib/x86_64-linux-gnu [newest]=/cache/newest-rdma-core/build/lib)
# It uses the private ABI too.
declare -A devinfo=([debian]=ibv_devinfo [newest]=/cache/newest-rdma-core/build/bin/ibv_devinfo)
declare -A provider=([debian]=/src/build/provider [newest]=/src/build/newest/provider)
declare -A release=(
	[debian]=$(dpkg-query --show --showformat '${Version}' libibverbs1 | cut -d. -f1)
	[newest]=$(sed -n 's/^Version: 1\.[0-9]*\.\([0-9]*\).*/\1/p' "${library[newest]}/pkgconfig/libibverbs.pc")
)

# Debian's providers do not fit the newest libibverbs, so `with` names the two that are needed.
set_up() {
	mount -t tmpfs drivers /etc/libibverbs.d
	veth_pair
}

tear_down() { umount /etc/libibverbs.d; }

# with LIBRARY PROVIDER COMMAND...
with() { LD_LIBRARY_PATH=${library[$1]} RDMAV_DRIVERS=rxe:${provider[$2]}/librrdma "${@:3}"; }

newest() {
	((release[newest] > release[debian]))
	matches "$(with newest newest ldd "$programs/posting")" "${library[newest]}/libibverbs.so.1"
	matches "$(with newest newest "${devinfo[newest]}" -v -d ra 2>&1)" '^hca_id' 'hca_core_clock:\s+1000000'
}

# mismatch LIBRARY PROVIDER
mismatch() {
	local message="the provider is for rdma-core ${release[$2]}, but libibverbs is from rdma-core ${release[$1]}"
	refused "^rrdma: $message" with "$1" "$2" "${devinfo[$1]}" -d ra
	refused "$message.*problem +ra/1 provider" with "$1" "$2" inside a rrdma doctor ra
}

add_case "the newest libibverbs opens a device" newest
add_case "an upgraded libibverbs says that the provider is too old" mismatch newest debian
add_case "Debian's says that the provider is too new" mismatch debian newest
for test in provider measure; do
	add_suite "$test.sh on the newest libibverbs" with newest newest "$here/$test.sh"
done
run_cases set_up
