# SPDX-License-Identifier: GPL-2.0
"""The parsers, on output in the form that the programs print."""

import unittest

import parse

BANDWIDTH = (
    " #bytes     #iterations    BW peak[MiB/sec]    BW average[MiB/sec]   MsgRate[Mpps]\n"
    " 65536      128              0.00               12.50  \t\t     0.000200\n"
)
LATENCY = (
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]"
    "    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] \n"
    " 64      500          169660.00        210816.00      184444.00  \t       184534.12"
    "     \t8367.01\t\t205948.00 \t\t210816.00\n"
)
MISCALIBRATED = "Correlation coefficient r^2: 0.41 < 0.9\n"


class ParseTest(unittest.TestCase):
    def test_perftest(self) -> None:
        self.assertEqual(parse.perftest_bits_per_second(BANDWIDTH), 100 * 2**20)
        self.assertAlmostEqual(parse.perftest_messages_per_second(BANDWIDTH), 200)
        self.assertEqual(parse.perftest_latency_cycles(LATENCY), (184444, 205948))
        self.assertEqual(parse.perftest_mtu(" Mtu             : 4096[B]\n"), 4096)

    def test_calibration_matters_only_to_rates(self) -> None:
        with self.assertRaises(parse.CalibrationError):
            parse.perftest_bits_per_second(MISCALIBRATED + BANDWIDTH)
        noisy = LATENCY.replace("\n", "\n" + MISCALIBRATED, 1)
        self.assertEqual(parse.perftest_latency_cycles(noisy), (184444, 205948))

    def test_perftest_without_a_usable_result(self) -> None:
        unusable = [BANDWIDTH.replace("12.50", value) for value in ("0.00", "inf", "-nan", "")]
        for output in ("", BANDWIDTH.splitlines(keepends=True)[0], LATENCY, *unusable):
            with self.subTest(output), self.assertRaises(parse.ParseError):
                parse.perftest_bits_per_second(output)

    def test_iperf3(self) -> None:
        output = '{"end": {"sum_received": {"bits_per_second": 2.5e9}}}'
        self.assertEqual(parse.iperf3_bits_per_second(output), 2.5e9)
        for output in ("", '{"end": {}, "error": "unable to connect to server"}'):
            with self.subTest(output), self.assertRaises(parse.ParseError):
                parse.iperf3_bits_per_second(output)

    def test_qperf(self) -> None:
        output = "tcp_lat:\n    latency  =  72722 ns\nquit:\n"
        self.assertAlmostEqual(parse.qperf_latency_seconds(output), 72.722e-6, places=12)
        with self.assertRaises(parse.ParseError):
            parse.qperf_latency_seconds("tcp_lat:\n")

    def test_ping(self) -> None:
        output = "rtt min/avg/max/mdev = 0.033/0.037/0.911/0.020 ms, ipg/ewma 0.110/0.036 ms\n"
        self.assertAlmostEqual(parse.ping_least_seconds(output), 33e-6, places=12)
        with self.assertRaises(parse.ParseError):
            parse.ping_least_seconds("500 packets transmitted, 0 received, 100% packet loss\n")
