# SPDX-License-Identifier: GPL-2.0
"""In the guest: two namespaces on a veth pair, and running programs in them."""

import itertools
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address
from pathlib import Path

from workloads import Endpoint

# The selftests' network: namespace a has the client and the device ra, on the interface va.
CLIENT, SERVER = "a", "b"
ADDRESSES = {CLIENT: "192.0.2.1", SERVER: "192.0.2.2"}
SETUP_SECONDS = 30
STUDY_SECONDS = 600


class Failure(Exception):
    """A program failed or timed out."""


class Process:
    """A program that is killed, with its children, when the `with` block ends."""

    def __init__(self, command: list[str], namespace: str | None = None) -> None:
        self.name = f"{command[0]} in {namespace}" if namespace else " ".join(command)
        self._output = tempfile.TemporaryFile("a+", errors="replace")
        self._process = subprocess.Popen(
            ["ip", "netns", "exec", namespace, *command] if namespace else command,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._output.close()
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            # One that cannot be killed ends the run: no later sample could be trusted.
            self._process.wait(SETUP_SECONDS)

    def output(self) -> str:
        self._output.seek(0)
        return self._output.read()

    def finish(self, seconds: float) -> None:
        """Wait for the program to succeed, without polling: that would disturb it."""
        if self._process.returncode is None:
            with open(os.pidfd_open(self._process.pid), "rb", buffering=0) as exited:
                if not select.select([exited], [], [], seconds)[0]:
                    raise Failure(f"{self.name} timed out after {seconds} s")
        if status := self._process.wait():
            last_line = self.output().strip().rpartition("\n")[2].strip()
            raise Failure(f"{self.name} exited with status {status}: {last_line}")

    def await_listening(self, port: int) -> None:
        def listening() -> bool:
            if self._process.poll() is not None:
                self.finish(0)
                raise Failure(f"{self.name} exited before it listened")
            for table in ("tcp", "tcp6"):
                # The table vanishes if the program exits, which the next call notices.
                with suppress(OSError):
                    text = Path(f"/proc/{self._process.pid}/net/{table}").read_text()
                    if re.search(rf":{port:04X} 0+:0000 0A ", text):
                        return True
            return False

        await_condition(listening, f"{self.name} did not listen on port {port}")


def await_condition(condition: Callable[[], bool], complaint: str) -> None:
    deadline = time.monotonic() + SETUP_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(complaint)
        time.sleep(0.05)


def run(command: str, *lines: str, seconds: float = SETUP_SECONDS) -> str:
    """Run a command with these lines as its input, and return what it printed."""
    try:
        done = subprocess.run(
            command.split(),
            input="".join(f"{line}\n" for line in lines),
            capture_output=True,
            text=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{command} timed out after {seconds} s") from None
    if done.returncode:
        words = " ".join((done.stdout + done.stderr).split())
        raise Failure(f"{command} exited with status {done.returncode}: {words}")
    return done.stdout


def figures(command: str) -> list[float]:
    """Run one of our own programs, which print only numbers."""
    return [float(word) for word in run(command, seconds=STUDY_SECONDS).split()]


def remove_network() -> None:
    run("tools/stack none")
    run("ip -all netns delete")


def _gid_index(device: str, address: str) -> int | None:
    wanted = IPv6Address(f"::ffff:{address}")
    port = Path("/sys/class/infiniband", device, "ports/1")
    for index in itertools.count():
        try:
            if IPv6Address((port / f"gids/{index}").read_text().strip()) == wanted:
                return index
        except FileNotFoundError:
            break
    return None


def await_gid(device: str, address: str) -> int | None:
    """The GID appears a moment after the link."""
    await_condition(lambda: _gid_index(device, address) is not None, f"no GID for {address}")
    return _gid_index(device, address)


class Testbed:
    """The link, and the RDMA devices on it."""

    def __init__(self) -> None:
        self._mtu = 1500
        for name in ADDRESSES:
            run(f"ip netns add {name}")
        run("ip link add va netns a type veth peer vb netns b")
        for name, address in ADDRESSES.items():
            steps = (
                f"address add {address}/24 dev v{name}",
                f"link set v{name} up",
                "link set lo up",
            )
            run(f"ip -n {name} -batch -", *steps)

    def set_mtu(self, mtu: int) -> None:
        if mtu != self._mtu:
            for name in ADDRESSES:
                run(f"ip -n {name} link set v{name} mtu {mtu}")
            self._mtu = mtu

    def switch(self, stack: str | None, kind: str = "rxe") -> tuple[Endpoint, Endpoint]:
        """Load a stack afresh, or none, and return the client's and the server's endpoints."""
        run(f"tools/stack {stack or 'none'}")
        return self._endpoint(CLIENT, stack and kind), self._endpoint(SERVER, stack and kind)

    def _endpoint(self, name: str, kind: str | None) -> Endpoint:
        address, device = ADDRESSES[name], f"r{name}"
        if kind is None:
            return Endpoint(name, address, device)
        run(f"ip netns exec {name} rdma link add {device} type {kind} netdev v{name}")
        return Endpoint(name, address, device, await_gid(device, address))
