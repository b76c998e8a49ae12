"""Input past each stated limit. scripts/benchmark.py measures how soon, and in how little memory, it is refused."""

import sys
import unittest

from program import ROOT, ProgramTest

sys.path.insert(0, str(ROOT / "scripts"))
from targets.excesses import EXCESSES  # noqa: E402


class Limits(ProgramTest):
    def test_each_limit_is_named(self):
        for excess in EXCESSES:
            with self.subTest(excess.name):
                path = excess.write(self.folder)
                self.assertIn(excess.limit, self.xferlab("plan", path, "--machine", "mi300x", code=2).stderr)

    def test_a_long_plan_is_a_summary(self):
        cluster = ("--machine", self.write("m.yaml", "base: mi300x\nnodes: 8\n"))
        path = self.write("t.yaml", "tests: [{pattern: aa, size: 64M}]")
        text = self.xferlab("plan", path, *cluster).stdout
        self.assertLess(len(text.splitlines()), 15)
        self.assertRegex(text, r"nic +3584 +3584 +3.5 GiB")
        self.assertRegex(text, r"0\.\.7 +504 +1.0 GiB +448.0 MiB +448.0 MiB")
        (case,) = self.document("plan", path, *cluster, "--node", "3")["cases"]
        self.assertEqual((case["from"], len(case["queues"])), ("node0..7/gpu0..7", 504))


if __name__ == "__main__":
    unittest.main()
