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
    use_standard_wire(setting)

    def megabits(workload: RdmaBandwidth) -> float:
        return figures_of(workload, setting)["bandwidth"] / 1e6

    if not steady:
        megabits(WARM_UP)
    one = replace(MANY_QPS, qps=1)
    rates = interleave(2 if steady else 24, (one, MANY_QPS, one), megabits)
    show_rates("64 KiB WRITEs, Mb/s", "QPs", ("1", "256", "1 (control)"), rates)
