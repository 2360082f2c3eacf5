# SPDX-License-Identifier: GPL-2.0
"""studies.py CLOCK NAME...: in the guest, run these studies. Each prints its tables."""

import sys

import costs
import echo
import fabric
import many_qps
import network
import objects
import storage
import table
from report import TITLES
from testbed import remove_network

STUDIES = {
    "table": table.table,
    "snooping": costs.snooping,
    "observing": costs.observing,
    "objects": objects.beside_rxe,
    "scaling": objects.scaling,
    "many-qps": many_qps.beside_one,
    "echo": echo.beside_read,
    "loss": network.loss,
    "incast": network.incast,
    "nvme": storage.nvme,
    "fabric": fabric.scale,
}

if __name__ == "__main__":
    clock, *names = sys.argv[1:]
    print(f"\n### {TITLES[clock]}")
    for name in names:
        STUDIES[name](clock == "instructions")
        remove_network()
