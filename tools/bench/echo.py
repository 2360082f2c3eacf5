# SPDX-License-Identifier: GPL-2.0
"""A READ's round trip beside that of an ICMP echo, which shows what the network stack alone costs.

Both are one system call, whose packet the other namespace answers from its softirq.
"""

import parse
from cases import CASES
from measure import WARM_UP, cycles_per_second, measure, use_standard_wire
from samples import Sample
from study import interleave, show_rates
from testbed import Failure, Testbed, run
from workloads import Figures, Setting, Workload

# The stack that each loads.
VARIANTS = {"C rxe": "c", "rrdma": "rust", "ICMP echo": None, "C rxe (control)": "c"}


def _figures(workload: Workload, setting: Setting) -> Figures:
    sample = measure(workload, setting, Sample(0, "subject", "echo"))
    if sample.error:
        raise Failure(sample.error)
    return sample.figures


def beside_read(steady: bool) -> None:
    testbed = Testbed()

    def microseconds(stack: str | None) -> float:
        setting = Setting(*testbed.switch(stack), steady, 1, cycles_per_second())
        if stack is None:
            ping = f"ping -f -q -s 64 -c 500 {setting.server.address}"
            output = run(f"ip netns exec {setting.client.namespace} {ping}")
            return parse.ping_least_seconds(output) * 1e6
        if stack == "rust":
            use_standard_wire(setting)
        if not steady:
            _figures(WARM_UP, setting)
        return _figures(CASES["read-lat"].rdma, setting)["median"] * 1e6

    times = interleave(2 if steady else 16, list(VARIANTS.values()), microseconds)
    show_rates("The median READ and the quickest echo, µs", "Round trip", list(VARIANTS), times)
