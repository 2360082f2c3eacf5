# SPDX-License-Identifier: GPL-2.0
"""fetch-pinned, against a stand-in for a mirror and for Debian's snapshot archive."""

import hashlib
import os
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

TIME = "20260102T030405Z"
POOL = "pool/main/l/linux"
FILES = {
    "linux-a_1-1~bpo13+1_all.deb": b"first",
    "linux-b_1-1~bpo13+1_all.deb": b"second",
}
FIRST, SECOND = FILES


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path)
        self.server.requests.append(path)
        answer = self.server.answers.get(path)
        body = answer if isinstance(answer, bytes) else b""
        if isinstance(answer, str):
            self.send_response(302)
            self.send_header("Location", answer)
        else:
            self.send_response(404 if answer is None else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class FetchPinned(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(
            self.enterContext(tempfile.TemporaryDirectory(suffix=" with a space"))
        )
        self.server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        self.server.answers, self.server.requests = {}, []
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.shutdown)

    def on_mirror(self, name, content):
        self.server.answers[f"/debian/{POOL}/{name}"] = content

    def in_snapshot(self, name, content):
        """The snapshot archive redirects to a file that is named after its hash."""
        stored = f"/file/{hashlib.sha1(content).hexdigest()}"
        self.server.answers[f"/archive/debian/{TIME}/{POOL}/{name}"] = stored
        self.server.answers[stored] = content

    def fetch(self):
        """Returns the process, and the files that it has left."""
        pins, out = self.scratch / "pins", self.scratch / "out"
        lines = ["# A comment", f"snapshot {TIME}"]
        lines += [
            f"{hashlib.sha256(data).hexdigest()} {POOL}/{n}"
            for n, data in FILES.items()
        ]
        pins.write_text("\n".join(lines) + "\n")
        base = f"http://127.0.0.1:{self.server.server_port}"
        process = subprocess.run(
            [Path(__file__).with_name("fetch-pinned"), pins, out, f"{base}/debian"],
            env={
                "PATH": os.environ["PATH"],
                "RRDMA_SNAPSHOT": f"{base}/archive/debian",
            },
            capture_output=True,
            text=True,
        )
        return process, {path.name: path.read_bytes() for path in out.iterdir()}

    def test_only_what_the_mirror_has_dropped_comes_from_the_snapshot(self):
        self.on_mirror(FIRST, FILES[FIRST])
        for name, content in FILES.items():
            self.in_snapshot(name, content)
        process, files = self.fetch()
        self.assertEqual((process.returncode, files), (0, FILES), process.stderr)
        asked = [path for path in self.server.requests if path.startswith("/archive/")]
        self.assertEqual(asked, [f"/archive/debian/{TIME}/{POOL}/{SECOND}"])

    def test_a_file_that_has_changed_on_the_mirror_comes_from_the_snapshot(self):
        self.on_mirror(FIRST, b"other")
        self.on_mirror(SECOND, FILES[SECOND])
        self.in_snapshot(FIRST, FILES[FIRST])
        process, files = self.fetch()
        self.assertEqual((process.returncode, files), (0, FILES), process.stderr)

    def test_a_wrong_file_in_the_snapshot_is_not_kept(self):
        self.in_snapshot(FIRST, b"other")
        process, files = self.fetch()
        self.assertEqual((process.returncode, files), (1, {}))
        self.assertIn("Hash Sum mismatch", process.stderr)

    def test_a_file_that_neither_has_is_named(self):
        self.on_mirror(FIRST, FILES[FIRST])
        process, _ = self.fetch()
        self.assertEqual(process.returncode, 1)
        self.assertIn(f"neither has {SECOND}", process.stderr)
