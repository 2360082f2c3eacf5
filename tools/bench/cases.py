# SPDX-License-Identifier: GPL-2.0
"""What is measured. Run as a program, this lists the cases."""

from dataclasses import dataclass, replace

from workloads import RdmaBandwidth, RdmaLatency, RdmaRate, TcpLatency, TcpStream, Workload


@dataclass(frozen=True)
class Row:
    """A row of the report: a figure of the RDMA workload, and the TCP figure to set beside it."""

    suffix: str
    figure: str
    tcp_figure: str | None
    unit: str
    unit_size: float


@dataclass(frozen=True)
class Case:
    """An RDMA workload and its nearest TCP equivalent."""

    title: str
    rdma: Workload
    tcp: Workload
    rows: tuple[Row, ...]
    mtu: int = 1500
    needs_two_cpus: bool = False
    # Whether the server runs beside the client, on the same device.
    local: bool = False


def _bandwidth(verb: str, mtu: int, messages: int) -> Case:
    return Case(
        f"64 KiB {verb.upper()}, MTU {mtu}",
        RdmaBandwidth(verb, messages, path_mtu={1500: 1024, 9000: 4096}[mtu]),
        TcpStream(65536),
        (Row("", "bandwidth", "bandwidth", "Mb/s", 1e6),),
        mtu,
    )


def _latency(verb: str, tcp_figure: str, *, needs_two_cpus: bool = False) -> Case:
    return Case(
        f"64 B {verb.upper()} latency",
        RdmaLatency(verb, 500),
        TcpLatency(),
        (
            Row(", median", "median", tcp_figure, "µs", 1e-6),
            Row(", 99th percentile", "p99", None, "µs", 1e-6),
        ),
        needs_two_cpus=needs_two_cpus,
    )


MANY_QPS = RdmaBandwidth("write", 1280, path_mtu=1024, qps=256)

CASES = {
    "write-bw": _bandwidth("write", 1500, 512),
    "send-bw": _bandwidth("send", 1500, 512),
    "read-bw": _bandwidth("read", 1500, 512),
    "write-bw-9000": _bandwidth("write", 9000, 512),
    "write-bw-local": replace(
        _bandwidth("write", 1500, 256), title="64 KiB WRITE within a device", local=True
    ),
    "write-bw-256": replace(
        _bandwidth("write", 1500, 0),
        title="64 KiB WRITE, 256 QPs",
        # In C rxe a QP can wait longer for its turn than the default timeout. It then sends most
        # packets several times, and often ends with an error completion.
        rdma=replace(MANY_QPS, timeout=20),
    ),
    "write-rate": Case(
        "64 B WRITE rate",
        RdmaRate(4000),
        TcpStream(64),
        (Row("", "rate", "rate", "1000/s", 1e3),),
    ),
    "send-lat": _latency("send", "one-way"),
    # Both sides spin on memory. On one CPU that measures the scheduler's time slice.
    "write-lat": _latency("write", "one-way", needs_two_cpus=True),
    "read-lat": _latency("read", "round-trip"),
}

if __name__ == "__main__":
    for name, case in CASES.items():
        print(f"{name:16}{case.title}")
