# SPDX-License-Identifier: GPL-2.0
"""What it costs to spread a stream of WRITEs over many QPs.

The case `write-bw-256` has this figure too, but there C rxe takes most of the time, and the samples
that are compared are far apart.
"""

from dataclasses import replace

from measure import WARM_UP, cycles_per_second, measure
from samples import Sample
from study import interleave, show_rates
from testbed import Failure, Testbed, run
from workloads import RdmaBandwidth, Setting

MANY = RdmaBandwidth("write", 1280, path_mtu=1024, qps=256)


def beside_one(steady: bool) -> None:
    setting = Setting(*Testbed().switch("rust"), steady, 1, cycles_per_second())
    for end in (setting.client, setting.server):
        run(f"rrdma dev set {end.device} negotiate off")

    def megabits(workload: RdmaBandwidth) -> float:
        sample = measure(workload, setting, Sample(0, "subject", "many-qps"))
        if sample.error:
            raise Failure(sample.error)
        return sample.figures["bandwidth"] / 1e6

    if not steady:
        megabits(WARM_UP)
    one = replace(MANY, qps=1)
    rates = interleave(2 if steady else 24, (one, MANY, one), megabits)
    show_rates("64 KiB WRITEs, Mb/s", "QPs", ("1", "256", "1 (control)"), rates)
