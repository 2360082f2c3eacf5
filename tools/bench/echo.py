# SPDX-License-Identifier: GPL-2.0
"""A READ's round trip beside that of an ICMP echo, which shows what the network stack alone costs.

Both are one system call, whose packet the other namespace answers from its softirq.
"""

import parse
from cases import CASES
from measure import WARM_UP, cycles_per_second, figures_of, use_standard_wire
from study import interleave, show_rates
from testbed import Testbed, run
from workloads import Setting

# The stack that each loads.
VARIANTS = {"C rxe": "c", "rrdma": "rust", "ICMP echo": None, "C rxe (control)": "c"}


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
            figures_of(WARM_UP, setting)
        return figures_of(CASES["read-lat"].rdma, setting)["median"] * 1e6

    times = interleave(2 if steady else 16, list(VARIANTS.values()), microseconds)
    show_rates("The median READ and the quickest echo, µs", "Round trip", list(VARIANTS), times)
