# SPDX-License-Identifier: GPL-2.0
"""Read the figures out of what perftest, iperf3, qperf and ping print."""

import json
import math
import re


class ParseError(Exception):
    """The output holds no usable result."""


class CalibrationError(ParseError):
    """The traffic ran, but perftest could not calibrate its clock to report on it."""


def _positive(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ParseError(f"{text!r} is not a number") from None
    if not 0 < value < math.inf:
        raise ParseError(f"the result is {text}")
    return value


def _perftest_column(output: str, heading: str) -> float:
    """The number under `heading` in perftest's table, which has one row."""
    table = re.search(r"^ *(#bytes .*)\n(?:[^\d\s].*\n)*? *(\d.*)$", output, re.MULTILINE)
    if not table:
        raise ParseError("perftest printed no result")
    # A heading may hold spaces, but then it ends in a unit.
    headings = re.findall(r"#\w+|\S.*?\]", table[1])
    row = table[2].split()
    if heading not in headings or len(row) != len(headings):
        raise ParseError(f"perftest printed no {heading}")
    return _positive(row[headings.index(heading)])


def _perftest_rate(output: str, heading: str) -> float:
    if "Correlation coefficient" in output:
        raise CalibrationError("perftest could not calibrate its clock")
    return _perftest_column(output, heading)


def perftest_mtu(output: str) -> int:
    """The path MTU that a perftest run used."""
    match = re.search(r"Mtu\s*: (\d+)\[B\]", output)
    if not match:
        raise ParseError("perftest printed no MTU")
    return int(match[1])


def perftest_bits_per_second(output: str) -> float:
    """The average bandwidth of an ib_*_bw run."""
    return _perftest_rate(output, "BW average[MiB/sec]") * 8 * 2**20


def perftest_messages_per_second(output: str) -> float:
    """The message rate of an ib_*_bw run."""
    return _perftest_rate(output, "MsgRate[Mpps]") * 1e6


def perftest_latency_cycles(output: str) -> tuple[float, float]:
    """The median and the 99th percentile of an `ib_*_lat -C` run.

    perftest heads the columns "usec" even when they hold cycles.
    """
    return (
        _perftest_column(output, "t_typical[usec]"),
        _perftest_column(output, "99% percentile[usec]"),
    )


def iperf3_bits_per_second(output: str) -> float:
    """What the receiver of an `iperf3 --json` run got."""
    try:
        return _positive(json.loads(output)["end"]["sum_received"]["bits_per_second"])
    except (ValueError, KeyError, TypeError):
        raise ParseError("iperf3 printed no result") from None


def qperf_latency_seconds(output: str) -> float:
    """Half of the mean round trip of a `qperf --unify_units tcp_lat` run."""
    match = re.search(r"latency\s*=\s*(\S+) ns$", output, re.MULTILINE)
    if not match:
        raise ParseError("qperf printed no result")
    return _positive(match[1].replace(",", "")) / 1e9


def ping_least_seconds(output: str) -> float:
    """The shortest round trip of a `ping` run."""
    match = re.search(r"^rtt min/\S+ = ([^/]+)/\S+ ms", output, re.MULTILINE)
    if not match:
        raise ParseError("ping printed no result")
    return _positive(match[1]) / 1e3
