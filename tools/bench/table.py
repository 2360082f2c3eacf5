# SPDX-License-Identifier: GPL-2.0
"""The table of `make bench`: rrdma beside TCP, and beside C rxe. One sample of each figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import fabric
import network
import objects
import storage
from measure import cycles_per_second, figures_of, use_standard_wire
from study import number, show
from testbed import ADDRESSES, Process, Testbed, remove_network, run
from workloads import RdmaBandwidth, RdmaLatency, RdmaRate, Setting, TcpLatency, TcpStream, Workload

VERBS = ("write", "send", "read")


@dataclass(frozen=True)
class Row:
    case: str
    ours: float
    rival: str
    theirs: float

    def cells(self) -> list[str]:
        ratio = self.ours / self.theirs
        return [self.case, number(self.ours), self.rival, number(self.theirs), f"{ratio:.2f}"]


def at_both_ends(command: str) -> None:
    for name in ADDRESSES:
        run(f"ip netns exec {name} {command.format(f'v{name}')}")


@contextmanager
def cut_up() -> Iterator[None]:
    at_both_ends("ethtool -K {} tso off tx-udp-segmentation off gro on")
    yield
    at_both_ends("ethtool -K {} tso on tx-udp-segmentation on gro off")


@contextmanager
def delayed() -> Iterator[None]:
    at_both_ends("tc qdisc add dev {} root netem delay 5ms limit 100000")
    # The clock of an idle guest follows the host's.
    with Process(["chrt", "--idle", "0", "sh", "-c", "while :; do :; done"]):
        yield
    at_both_ends("tc qdisc delete dev {} root")


def megabits(workload: Workload, setting: Setting) -> float:
    return figures_of(workload, setting)["bandwidth"] / 1e6


def beside_tcp(setting: Setting, where: str, messages: int, depth: int = 16) -> Iterator[Row]:
    tcp = megabits(TcpStream(65536), setting)
    for verb in VERBS:
        ours = megabits(RdmaBandwidth(verb, messages, 1024, depth=depth), setting)
        yield Row(f"64 KiB {verb.upper()}{where}, Mb/s", ours, "TCP", tcp)


def on_veth(steady: bool) -> Iterator[Row]:
    testbed = Testbed()

    def switch(stack: str) -> Setting:
        return Setting(*testbed.switch(stack), steady, 1, cycles_per_second())

    def as_rxe_can(setting: Setting, is_ours: bool) -> tuple[float, float, float]:
        rate = figures_of(RdmaRate(4000), setting)["rate"] / 1e3
        memory = objects.settled("objects qps 4000")[2]
        if is_ours:
            use_standard_wire(setting)
        return megabits(RdmaBandwidth("write", 512, 1024), setting), rate, memory

    setting = switch("rust")
    yield from beside_tcp(setting, "", 4096)
    with cut_up():
        yield from beside_tcp(setting, ", cut up", 1024)
    with delayed():
        yield from beside_tcp(setting, ", 10 ms away", 16384, depth=128)
    ours = figures_of(RdmaLatency("send", 1000), setting)["median"]
    tcp = figures_of(TcpLatency(), setting)["one-way"]
    yield Row("64-byte SEND and its answer, µs", 2e6 * ours, "TCP", 2e6 * tcp)

    titles = (
        "64 KiB WRITE with `negotiate off`, Mb/s",
        "64-byte WRITEs, 1,000/s",
        "Kernel memory of an idle QP, bytes",
    )
    both = as_rxe_can(setting, is_ours=True), as_rxe_can(switch("c"), is_ours=False)
    for title, ours, theirs in zip(titles, *both, strict=True):
        yield Row(title, ours, "C rxe", theirs)


def nvme() -> Iterator[Row]:
    ours, rxe, tcp = map(storage.requests_per_second, storage.VARIANTS)
    for index, job in enumerate(storage.JOBS):
        for rival, theirs in (("nvme-tcp", tcp), ("C rxe", rxe)):
            yield Row(f"NVMe-oF, {job}, requests/s", ours[index], rival, theirs[index])


def loss() -> Iterator[Row]:
    star = network.Star(senders=1)
    star.switch("rust")

    def goodput(options: str) -> float:
        for host in star.hosts:
            star.shape(host, f"netem limit 100000 {options}")
        return star.goodput("write", 0.2, 2)[0] / 1e6

    yield Row("Goodput at 1% loss, Mb/s", goodput("loss 1%"), "No loss", goodput(""))


def incast() -> Iterator[Row]:
    used = network.share_bottleneck(network.Star(senders=4), "ldcp")[0]
    link = network.BOTTLENECK_BITS / 1e6
    yield Row("Four senders into one link, Mb/s", used * link, "The link", link)


def subnet() -> Iterator[Row]:
    ours, ibsim = fabric.beside_ibsim()
    yield Row("opensm's first sweep of 2,000 nodes, s", ours, "ibsim", ibsim)


def table(steady: bool) -> None:
    rows = [["Case", "rrdma", "Beside", "Its figure", "Ratio"]]
    try:
        for part in (on_veth(steady), nvme(), loss(), incast(), subnet()):
            rows.extend(row.cells() for row in part)
            remove_network()
    finally:
        show("rrdma beside TCP and C rxe", rows)
