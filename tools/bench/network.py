# SPDX-License-Identifier: GPL-2.0
"""Loss and congestion. The qdiscs are on a router, and the senders segment their batches."""

import json
import sys
from functools import partial
from itertools import product

from study import Series, column, compare, interleave, median, show, span
from testbed import Failure, await_gid, figures, run

# netem's options for the impaired network, and for the one that it is compared with.
IMPAIRMENTS = {
    "0.1% loss": ("loss 0.1%", ""),
    "1% loss": ("loss 1%", ""),
    "5% loss": ("loss 5%", ""),
    "5% reordering": ("delay 1ms reorder 5%", "delay 1ms"),
}
# Instruction time needs as many: which packets are lost decides how often C rxe times out.
LOSS_ROUNDS = 12

# An algorithm that is unstable can pass one round by luck.
INCAST_ROUNDS = 4
BOTTLENECK_BITS = 20e6
QUEUE_PACKETS = 40
# A frame that carries 1,024 bytes of payload.
FRAME = 1082
PLAIN_QUEUE = f"pfifo limit {QUEUE_PACKETS}"
MARKING_QUEUE = (
    f"red limit {QUEUE_PACKETS * FRAME} min {8 * FRAME} max {24 * FRAME} avpkt {FRAME} "
    "burst 10 probability 0.2 bandwidth 20mbit ecn"
)


class Star:
    """Hosts h0, h1 and so on, each on a link of its own to the router r. h0 receives."""

    def __init__(self, senders: int) -> None:
        self.hosts = {f"h{n}": f"192.0.2.{4 * n + 2}" for n in range(senders + 1)}
        run("ip netns add r")
        run("ip netns exec r sysctl -qw net.ipv4.ip_forward=1")
        for n, (host, address) in enumerate(self.hosts.items()):
            gateway, mac = f"192.0.2.{4 * n + 1}", "02:00:00:00:00:0"
            run(f"ip netns add {host}")
            # Neighbours are fixed, so that only RoCE meets the qdiscs.
            run(
                "ip -n r -batch -",
                f"link add {host} address {mac}1 type veth peer eth netns {host} address {mac}2",
                f"link set {host} addrgenmode none",
                f"address add {gateway}/30 dev {host}",
                f"link set {host} up",
                f"neighbour add {address} lladdr {mac}2 dev {host}",
            )
            run(
                f"ip -n {host} -batch -",
                f"address add {address}/30 dev eth",
                "link set eth up",
                f"neighbour add {gateway} lladdr {mac}1 dev eth",
                f"route add default via {gateway}",
            )
            run(f"ip netns exec {host} ethtool -K eth tx-udp-segmentation off")

    def switch(self, stack: str) -> None:
        run(f"tools/stack {stack}")
        for host, address in self.hosts.items():
            run(f"ip netns exec {host} rdma link add {host} type rxe netdev eth")
            await_gid(host, address)

    @staticmethod
    def shape(host: str, *qdiscs: str) -> None:
        """Put new qdiscs on the way to a host, each within the last."""
        parents = ["root", *(f"parent {n}:" for n in range(1, len(qdiscs)))]
        run(
            "tc -n r -batch -",
            f"qdisc replace dev {host} root handle 9: pfifo",
            f"qdisc delete dev {host} root",
            *(
                f"qdisc add dev {host} {parent} handle {n + 1}: {qdisc}"
                for n, (parent, qdisc) in enumerate(zip(parents, qdiscs, strict=True))
            ),
        )

    @staticmethod
    def dropped(host: str) -> int:
        return int(json.loads(run(f"tc -n r -j -s qdisc show dev {host}"))[0]["drops"])

    def goodput(self, verb: str, ramp: float, seconds: float) -> list[float]:
        ends = " ".join(f"{host} {address}" for host, address in self.hosts.items())
        return figures(f"goodput {verb} {ramp} {seconds} {ends}")

    def rxe_goodput(self, ramp: float, seconds: float) -> list[float]:
        """C rxe may run out of retries, which is a result and no fault of the run."""
        try:
            return self.goodput("write", ramp, seconds)
        except Failure as failure:
            print(f"  C rxe: {failure}", file=sys.stderr)
            return []


def loss(_steady: bool) -> None:
    star = Star(senders=1)
    columns = [("rust", "write"), ("rust", "send"), ("rust", "read"), ("c", "write")]
    # Over the impaired network, and over the other.
    results: dict[tuple[str, str, str], tuple[Series, Series]] = {
        (name, *each): ({}, {}) for name in IMPAIRMENTS for each in columns
    }
    drops = dict.fromkeys(IMPAIRMENTS, 0)

    def measure(name: str, stack: str, verb: str, options: str) -> list[float]:
        for host in star.hosts:
            star.shape(host, f"netem limit 100000 {options}")
        if stack == "c":
            # C rxe's figure depends on how many of its losses end in a timeout.
            return star.rxe_goodput(0.2, 6 if options == "loss 1%" else 1)
        rates = star.goodput(verb, 0.2, 1)
        drops[name] += sum(map(star.dropped, star.hosts))
        return rates

    for round_, stack in product(range(LOSS_ROUNDS), ("rust", "c")):
        star.switch(stack)
        for name, verb in product(IMPAIRMENTS, (verb for its, verb in columns if its == stack)):
            # The wall clock drifts within seconds, so the two are adjacent, and lead in turn.
            pair = list(zip(IMPAIRMENTS[name], results[name, stack, verb], strict=True))
            for options, series in reversed(pair) if round_ % 2 else pair:
                series.update({round_: rate for rate in measure(name, stack, verb, options)})

    heading = ["Each way", "WRITE", "SEND", "READ", "C rxe WRITE"]
    rates, shares = [[*heading, "WRITE / C rxe"]], [[*heading, "Drops"]]

    def add_rates(label: str, row: list[Series]) -> None:
        rates.append([label, *(median(each, 1e6) for each in row), compare(row[0], row[-1])])

    add_rates("No loss", [results["5% loss", *each][1] for each in columns])
    for name in IMPAIRMENTS:
        pairs = [results[name, *each] for each in columns]
        add_rates(name, [impaired for impaired, _ in pairs])
        shares.append([name, *(compare(*pair) for pair in pairs), f"{drops[name]:,}"])
    show(f"Goodput of 64 KiB messages in Mb/s, in {LOSS_ROUNDS} rounds", rates)
    show("The share of the unimpaired goodput that is kept", shares)


def share_bottleneck(star: Star, algorithm: str) -> list[float]:
    """The share of the link that is used, the Jain index, and the drops."""
    star.switch("c" if algorithm == "C rxe" else "rust")
    queue = MARKING_QUEUE if algorithm in ("dcqcn", "dip", "ldcp") else PLAIN_QUEUE
    star.shape("h0", f"tbf rate {BOTTLENECK_BITS:.0f} burst 4k limit 1m", queue)
    if algorithm == "C rxe":
        rates = star.rxe_goodput(2, 6)
    else:
        for host in star.hosts:
            run(f"rrdma cc set {host} algorithm {algorithm}")
        rates = star.goodput("write", 2, 6)
    if not rates:
        return []
    used = sum(rates) * FRAME / 1024 / BOTTLENECK_BITS
    jain = sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates))
    return [used, jain, star.dropped("h0")]


def incast(_steady: bool) -> None:
    star = Star(senders=4)

    algorithms = ("none", "dcqcn", "dip", "ldcp", "delay", "C rxe")
    results = interleave(INCAST_ROUNDS, algorithms, partial(share_bottleneck, star))
    rows = [["Algorithm", "Utilisation", "Jain index", "Drops", "Failed rounds"]]
    for name, rounds in zip(algorithms, results, strict=True):
        ranges = (span(column(rounds, n), form) for n, form in enumerate((".1%", ".3f", ",")))
        rows.append([name, *ranges, str(list(rounds.values()).count([]))])
    title = f"4 senders write into 20 Mb/s, with a queue of {QUEUE_PACKETS} packets"
    show(f"{title}, in {INCAST_ROUNDS} rounds", rows)
