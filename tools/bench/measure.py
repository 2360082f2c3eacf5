# SPDX-License-Identifier: GPL-2.0
"""In the guest: take the samples of a plan. They go to standard output, progress to errors."""

import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from cases import CASES
from parse import CalibrationError, ParseError
from plan import Plan
from samples import Sample
from testbed import SETUP_SECONDS, Failure, Process, Testbed, run
from workloads import Figures, RdmaBandwidth, Setting, Workload

SAMPLE_SECONDS = 120
CALIBRATION_ATTEMPTS = 8
WARM_UP = RdmaBandwidth("write", messages=16, path_mtu=1024)


def cycles_per_second() -> float:
    """The rate of the counter that perftest reads."""
    mhz = re.findall(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())
    return float(mhz[0]) * 1e6


def ceiling(path_mtu: int) -> float:
    """The bits per second that the CRC and the copies allow."""
    run(f"modprobe rrdma_bench_ceiling packet={path_mtu}")
    run("rmmod rrdma_bench_ceiling")
    size, nanoseconds = re.findall(r"(\d+) bytes in (\d+) ns", run("dmesg --read-clear"))[-1]
    return 8e9 * int(size) / int(nanoseconds)


def use_standard_wire(setting: Setting, standard: bool = True) -> None:
    for end in (setting.client, setting.server):
        run(f"rrdma dev set {end.device} negotiate {'off' if standard else 'on'}")


def record(sample: Sample) -> None:
    print(sample.to_json(), flush=True)


def serve_and_call(workload: Workload, setting: Setting, sample: Sample) -> None:
    """Run the server and the client, and keep what they print in `sample`."""
    commands = workload.commands(setting)
    sample.command = shlex.join(commands.client)
    with Process(commands.server, setting.server.namespace) as server:
        try:
            server.await_listening(commands.port)
            with Process(commands.client, setting.client.namespace) as client:
                try:
                    client.finish(SAMPLE_SECONDS * setting.scale)
                finally:
                    sample.client_output = client.output()
            server.finish(SETUP_SECONDS)
        finally:
            sample.server_output = server.output()


def measure(workload: Workload, setting: Setting, blank: Sample) -> Sample:
    """Fill in a copy of `blank`.

    When the host preempts the guest, perftest may fail to calibrate its clock. That happens
    after the traffic and whatever its speed, so trying again favours nobody.
    """
    for attempts_left in reversed(range(CALIBRATION_ATTEMPTS)):
        sample = replace(blank)
        try:
            serve_and_call(workload, setting, sample)
            sample.figures = workload.figures(sample.client_output, setting)
        except (Failure, ParseError) as error:
            if isinstance(error, CalibrationError) and attempts_left:
                record(replace(sample, set_aside=str(error)))
                continue
            sample.error = str(error)
        break
    return sample


def figures_of(workload: Workload, setting: Setting) -> Figures:
    """Measure for a study, which ends if a sample fails."""
    sample = measure(workload, setting, Sample(0, "subject", "study"))
    if sample.error:
        raise Failure(sample.error)
    return sample.figures


def take_turn(plan: Plan, testbed: Testbed, round_: int, contender: str) -> list[Sample]:
    """Measure every case for one contender."""
    stack = plan.stack(contender)
    blanks = [Sample(round_, contender, name) for name in plan.measurable]
    setup = Sample(round_, contender, "set-up")
    try:
        testbed.set_mtu(1500)
        setting = Setting(*testbed.switch(stack), plan.one_cpu, plan.scale, cycles_per_second())
        if stack == "rust" and contender == "subject":
            use_standard_wire(setting)
        if stack and plan.clock == "wall":
            # The emulator has yet to translate the code that was just loaded.
            serve_and_call(WARM_UP, setting, setup)
    except Failure as error:
        setup.error = str(error)
        record(setup)
        return [setup]

    samples = []
    # Cases that have the same workload, as several do for TCP, share one run of it.
    done: dict[tuple[Workload, int, bool], Sample] = {}
    for blank in blanks:
        case = CASES[blank.case]
        workload = case.rdma if stack else case.tcp
        key = (workload, case.mtu, case.local)
        if key not in done:
            testbed.set_mtu(case.mtu)
            where = replace(setting, server=setting.client) if case.local else setting
            done[key] = sample = measure(workload, where, blank)
            is_ours = stack == "rust" and contender == "subject"
            if is_ours and isinstance(workload, RdmaBandwidth) and not case.local:
                sample.figures["ceiling"] = ceiling(workload.path_mtu)
        samples.append(replace(done[key], case=blank.case))
        record(samples[-1])
    return samples


def main() -> None:
    plan = Plan.load(Path(sys.argv[1]))
    testbed = Testbed()
    for round_, contender in plan.turns():
        print(f"  round {round_} of {plan.rounds}: {plan.label(contender)}", file=sys.stderr)
        for sample in take_turn(plan, testbed, round_, contender):
            if sample.error:
                print(f"    {sample.case} failed: {sample.error}", file=sys.stderr)


if __name__ == "__main__":
    main()
