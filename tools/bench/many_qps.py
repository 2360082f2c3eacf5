# SPDX-License-Identifier: GPL-2.0
"""What it costs to spread a stream of WRITEs over many QPs.

The case `write-bw-256` has this figure too, but there C rxe takes most of the time, and the samples
that are compared are far apart.
"""

from dataclasses import replace

from cases import MANY_QPS
from measure import WARM_UP, cycles_per_second, figures_of, use_standard_wire
from study import interleave, show_rates
from testbed import Testbed
from workloads import RdmaBandwidth, Setting


def beside_one(steady: bool) -> None:
    setting = Setting(*Testbed().switch("rust"), steady, 1, cycles_per_second())

    def megabits(variant: tuple[RdmaBandwidth, bool]) -> float:
        workload, standard = variant
        use_standard_wire(setting, standard)
        return figures_of(workload, setting)["bandwidth"] / 1e6

    if not steady:
        figures_of(WARM_UP, setting)
    one = replace(MANY_QPS, qps=1)
    variants = {
        "1": (one, True),
        "256": (MANY_QPS, True),
        "256, negotiating": (MANY_QPS, False),
        "1 (control)": (one, True),
    }
    rates = interleave(2 if steady else 24, list(variants.values()), megabits)
    show_rates("64 KiB WRITEs, Mb/s", "QPs", list(variants), rates)
