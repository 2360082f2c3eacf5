# SPDX-License-Identifier: GPL-2.0
"""The programs that make traffic: their command lines, and the figures that they yield.

No workload knows which RDMA stack is loaded, so all stacks get the same command lines.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import parse

Figures = dict[str, float]


@dataclass(frozen=True)
class Endpoint:
    """One end of the link."""

    namespace: str
    address: str
    device: str
    gid_index: int | None = None


@dataclass(frozen=True)
class Setting:
    """What a workload needs to know about the run."""

    client: Endpoint
    server: Endpoint
    one_cpu: bool
    scale: int
    cycles_per_second: float


@dataclass(frozen=True)
class Commands:
    """A server, the TCP port on which it listens once it is ready, and its client."""

    server: list[str]
    port: int
    client: list[str]


class Workload(Protocol):
    """A server and a client that measure something."""

    def commands(self, setting: Setting) -> Commands:
        """What to run."""

    def figures(self, output: str, setting: Setting) -> Figures:
        """The results in the client's output: bits or messages per second, or seconds."""


def _perftest(command: list[str], setting: Setting) -> Commands:
    def at(end: Endpoint) -> list[str]:
        return [*command, "-F", "-d", end.device, "-x", str(end.gid_index)]

    return Commands(at(setting.server), 18515, [*at(setting.client), setting.server.address])


@dataclass(frozen=True)
class RdmaBandwidth:
    """A stream of 64 KiB messages."""

    verb: str
    messages: int
    path_mtu: int
    qps: int = 1
    # How many messages one QP keeps posted.
    depth: int = 16
    # The ACK timeout is 4.096 µs times 2 to this power. The default is perftest's.
    timeout: int = 14

    def commands(self, setting: Setting) -> Commands:
        # Instruction time is steady, so a shorter run does, and it is slow to emulate.
        count = self.messages * setting.scale // (4 if setting.one_cpu else 1)
        # perftest counts for each QP, and takes no count below 5.
        sizes = (
            f"-n {count} -t {self.depth}"
            if self.qps == 1
            else f"-q {self.qps} -n {max(count // self.qps, 5)} -t 2"
        )
        command = f"ib_{self.verb}_bw -s 65536 {sizes} -u {self.timeout} -Q 1 -N"
        if setting.one_cpu:
            # Polling would take half of the CPU from a stack that works in kernel threads.
            # WRITE cannot wait for events, so it polls only while nothing else can run.
            command = f"chrt --idle 0 {command}" if self.verb == "write" else f"{command} -e"
        commands = _perftest(command.split(), setting)
        if setting.one_cpu and self.verb == "send":
            # The server spins to calibrate its clock once it has the last message, and would keep
            # the client from its last completions for a few time slices.
            return replace(commands, client=["nice", "-n", "-20", *commands.client])
        return commands

    def figures(self, output: str, setting: Setting) -> Figures:
        # perftest takes whatever MTU the port reports, even one that lags the netdev's.
        if (mtu := parse.perftest_mtu(output)) != self.path_mtu:
            raise parse.ParseError(f"the path MTU was {mtu}, not {self.path_mtu}")
        return {"bandwidth": parse.perftest_bits_per_second(output)}


@dataclass(frozen=True)
class RdmaRate:
    """A stream of 64-byte WRITEs.

    It keeps its priority on one CPU: at idle priority C rxe's worker preempts every post.
    """

    messages: int

    def commands(self, setting: Setting) -> Commands:
        count = self.messages * setting.scale // (2 if setting.one_cpu else 1)
        return _perftest(f"ib_write_bw -s 64 -n {count} -N".split(), setting)

    def figures(self, output: str, setting: Setting) -> Figures:
        return {"rate": parse.perftest_messages_per_second(output)}


@dataclass(frozen=True)
class RdmaLatency:
    """64-byte messages, one at a time."""

    verb: str
    messages: int

    def commands(self, setting: Setting) -> Commands:
        # Reporting in cycles spares each side a calibration of its clock.
        command = f"ib_{self.verb}_lat -s 64 -n {self.messages * setting.scale} -C".split()
        return _perftest([*command, "-e"] if setting.one_cpu else command, setting)

    def figures(self, output: str, setting: Setting) -> Figures:
        median, p99 = parse.perftest_latency_cycles(output)
        hz = setting.cycles_per_second
        return {"median": median / hz, "p99": p99 / hz}


@dataclass(frozen=True)
class TcpStream:
    """One second of writes of `size` bytes, with Nagle's algorithm off."""

    size: int

    def commands(self, setting: Setting) -> Commands:
        client = f"iperf3 -c {setting.server.address} -t 1 -l {self.size} -N --json"
        return Commands(["iperf3", "-s", "--one-off"], 5201, client.split())

    def figures(self, output: str, setting: Setting) -> Figures:
        bits = parse.iperf3_bits_per_second(output)
        return {"bandwidth": bits, "rate": bits / 8 / self.size}


@dataclass(frozen=True)
class TcpLatency:
    """One second of 64-byte ping-pong."""

    def commands(self, setting: Setting) -> Commands:
        client = f"qperf {setting.server.address} -t 1 -m 64 --unify_units -e 5 tcp_lat quit"
        return Commands(["qperf"], 19765, client.split())

    def figures(self, output: str, setting: Setting) -> Figures:
        one_way = parse.qperf_latency_seconds(output)
        return {"one-way": one_way, "round-trip": 2 * one_way}
