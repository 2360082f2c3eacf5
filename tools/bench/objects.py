# SPDX-License-Identifier: GPL-2.0
"""What objects cost to make and to keep."""

import time

from study import column, compare, interleave, median, show
from testbed import Testbed, figures, run


def settled(command: str) -> list[float]:
    """What the last run left for RCU to free would be taken off this one's memory."""
    time.sleep(6)
    return figures(command)


def beside_rxe(_steady: bool) -> None:
    testbed = Testbed()

    def measure(stack: str) -> list[float]:
        testbed.switch(stack)
        if stack == "c":
            run("modprobe rdma_ucm")
        return [
            settled("objects mrs 20000")[2],
            settled("objects qps 1000")[2],
            settled("objects used-qps 1000")[2],
            figures("objects region 256")[0],
            figures("connections 1000")[0],
        ]

    ours, theirs = interleave(3, ("rust", "c"), measure)
    titles = (
        ("Kernel bytes for an MR of one page", 1.0),
        ("Kernel bytes for an idle RC QP", 1.0),
        ("Kernel bytes for one whose rings have been used", 1.0),
        ("Milliseconds to register 256 MiB", 1e-3),
        ("Seconds for 1,000 connections", 1.0),
    )
    rows = [["Cost", "rrdma", "C rxe", "rrdma / C rxe"]]
    for index, (title, unit) in enumerate(titles):
        top, bottom = column(ours, index), column(theirs, index)
        rows.append([title, median(top, unit), median(bottom, unit), compare(top, bottom)])
    show(f"Objects, in {len(ours)} rounds", rows)


def scaling(_steady: bool) -> None:
    Testbed().switch("rust")
    rows = [["Objects", "µs to make one", "µs to destroy one", "Kernel bytes for one"]]
    for kind, count in (("QPs", 1000), ("QPs", 10_000), ("MRs", 10_000), ("MRs", 100_000)):
        make, destroy, memory = settled(f"objects {kind.lower()} {count}")
        each = (make / count * 1e6, destroy / count * 1e6, memory)
        rows.append([f"{count:,} {kind}", *(f"{figure:,.0f}" for figure in each)])
    show("Many objects, beside a tenth of that", rows)
