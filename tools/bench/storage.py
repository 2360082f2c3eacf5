# SPDX-License-Identifier: GPL-2.0
"""fio on the kernel's NVMe-oF, over each RDMA stack and over TCP."""

from study import column, compare, interleave, median, show
from testbed import figures, run

# As `nvme` takes them.
JOBS = {
    "4 KiB random read": "randread:4096:16:2000",
    "4 KiB random write": "randwrite:4096:16:2000",
    "128 KiB sequential read": "read:131072:4:128",
    "128 KiB sequential write": "write:131072:4:128",
}
# The stack that is loaded, and the transport.
VARIANTS = [("rust", "rdma"), ("c", "rdma"), ("c", "tcp")]


def requests_per_second(variant: tuple[str, str]) -> list[float]:
    stack, transport = variant
    run(f"tools/stack {stack}")
    jobs = " ".join(JOBS.values())
    return figures(f"env RRDMA_NVME_TRANSPORT={transport} tools/bench/nvme {jobs}")


def nvme(steady: bool) -> None:
    results = interleave(1 if steady else 3, VARIANTS, requests_per_second)
    rows = [["Job", "rrdma", "C rxe", "nvme-tcp", "rrdma / C rxe", "rrdma / TCP"]]
    for index, title in enumerate(JOBS):
        ours, rxe, tcp = (column(each, index) for each in results)
        rows.append([title, *map(median, (ours, rxe, tcp)), compare(ours, rxe), compare(ours, tcp)])
    show("NVMe-oF, requests a second", rows)
