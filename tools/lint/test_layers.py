# SPDX-License-Identifier: GPL-2.0
import tempfile
import unittest
from pathlib import Path

import layers

ROOT = "mod a;\npub mod b;\nmod c;\npub use c::{One, Two};\n"


def problems(rules=None, **files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"lib": ROOT, "a": "", "b": "", "c": "", **files}.items():
            path = Path(folder, name.replace("_", "/") + ".rs")
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return "\n".join(layers.check(Path(folder, "lib.rs"), rules or {}))


class Layers(unittest.TestCase):
    def test_a_chain_passes(self):
        rules = {"layers": [["a"], ["b"], ["c"]]}
        self.assertEqual(
            problems(rules, a="use crate::{b::{c, X}, One};", b="use crate::c;"), ""
        )

    def test_a_circle_is_found_however_it_is_written(self):
        for way_back in [
            {"c": "use crate::a::X;"},
            {"c": "use crate::{\n    b::{Y, Z},\n    a,\n};"},
            {"c": "fn f() { super::a::g() }"},
            {"c_inner": "use super::super::a::X;"},
        ]:
            with self.subTest(way_back):
                self.assertIn("circle", problems(a="use crate::Two;", **way_back))

    def test_comments_strings_and_siblings_are_no_imports(self):
        text = '// crate::a\nconst S: &str = "crate::a";'
        self.assertEqual(
            problems(a="use crate::c;", c=text, c_inner="use super::a;"), ""
        )

    def test_reaching_up_or_sideways_fails(self):
        rules = {"layers": [["a"], ["b", "c"]]}
        self.assertIn("`b` uses `a`", problems(rules, b="use crate::a;"))
        self.assertIn("`b` uses `c`", problems(rules, b="use crate::One;"))

    def test_a_module_needs_a_layer(self):
        self.assertIn("`c` is not both", problems({"layers": [["a"], ["b"]]}))

    def test_a_forbidden_word_fails_in_code_only(self):
        rules = {"forbidden": ["(?i)udp"]}
        self.assertIn("names `Udp`", problems(rules, a_inner="struct UdpPort;"))
        self.assertEqual(problems(rules, a="// UDP"), "")
