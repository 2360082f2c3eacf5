# SPDX-License-Identifier: GPL-2.0
"""Simulated subnets: how long opensm's first sweep takes, and what a large subnet costs."""

import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from study import number, show
from testbed import STUDY_SECONDS, Failure, Process, await_condition, run

TOPOLOGY = Path("/tmp/fat-tree.net")
LOAD = f"rrdma fabric load {TOPOLOGY} --attach sm=sm"


def write_fat_tree(spines: int, leaves: int, hosts: int) -> None:
    TOPOLOGY.write_text(run(f"tools/testing/selftests/rdma/fat-tree {spines} {leaves} {hosts}"))


def sweep_seconds(prefix: str = "") -> float:
    """By opensm's own log, which leaves out how long it takes to start and to exit."""
    with TemporaryDirectory() as cache:
        log = Path(cache, "log")
        opensm = f"opensm --once --timeout 30000 --log_file {log}"
        within = f"env --chdir {cache} OSM_CACHE_DIR={cache} OSM_TMP_DIR={cache}"
        run(f"{within} {prefix} {opensm}", seconds=STUDY_SECONDS)
        text = log.read_text()

    def moment(words: str) -> float:
        line = re.search(rf"(\d+):(\d+):(\d+) (\d+) .*{words}", text)
        if line is None or "ERR" in text:
            raise Failure(f"opensm's sweep has failed: {text[-1000:]}")
        hours, minutes, seconds, microseconds = map(int, line.groups())
        return 3600 * hours + 60 * minutes + seconds + microseconds / 1e6

    return (moment("SUBNET UP") - moment("Entering DISCOVERING state")) % (24 * 3600)


def beside_ibsim() -> tuple[float, float]:
    """The first sweep of 2,000 nodes, on rrdma and on ibsim."""
    write_fat_tree(spines=20, leaves=60, hosts=32)
    run("tools/stack rust")
    run(LOAD)
    ours = sweep_seconds()
    run("tools/stack none")
    with Process(["stdbuf", "-oL", "ibsim", "-s", "-n", str(TOPOLOGY)]) as ibsim:
        await_condition(lambda: "simulator ready" in ibsim.output(), "ibsim did not start")
        return ours, sweep_seconds("SIM_HOST=sm ibsim-run")


def vmalloc_bytes() -> int:
    lines = Path("/proc/vmallocinfo").read_text()
    return 4096 * sum(map(int, re.findall(r"pages=(\d+)", lines)))


def kernel_bytes() -> int:
    slab = re.findall(r"SUnreclaim: +(\d+)", Path("/proc/meminfo").read_text())
    return 1024 * int(slab[0]) + vmalloc_bytes()


def scale(_steady: bool) -> None:
    rows = [["Adapters", "Load, s", "Memory, kB", "First sweep, s", "Memory after it, kB"]]
    for leaves in (10, 100):
        write_fat_tree(spines=4, leaves=leaves, hosts=100)
        run("tools/stack rust")
        # The first device sets up what all share.
        run("modprobe rrdma_ibloop")
        run("rmmod rrdma_ibloop")
        before, start = kernel_bytes(), time.monotonic()
        run(LOAD)
        load, loaded = time.monotonic() - start, kernel_bytes() - before
        figures = (load, loaded / 1e3, sweep_seconds(), (kernel_bytes() - before) / 1e3)
        rows.append([f"{100 * leaves:,}", *map(number, figures)])
    show("A fat tree with 100 adapters on each leaf, and 4 spines", rows)
