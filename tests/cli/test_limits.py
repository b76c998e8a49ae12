"""Input past each stated limit. scripts/benchmark.py measures how soon, and in how little memory, it is refused."""

import sys
import unittest

from program import PROGRAM, ROOT, ProgramTest

sys.path.insert(0, str(ROOT / "scripts"))
from targets.excesses import EXCESSES  # noqa: E402

MI300X = ("--machine", "mi300x")
COPY = [{"from": "gpu0", "to": "gpu1"}]


class Limits(ProgramTest):
    def test_each_limit_is_named(self):
        for excess in EXCESSES:
            with self.subTest(excess.name):
                path = excess.write(self.folder)
                self.assertIn(excess.limit, self.xferlab("plan", path, "--machine", "mi300x", code=2).stderr)

    def refusal(self, test, *flags):
        return self.xferlab("plan", self.write("d.json", {"tests": [test]}), *MI300X, *flags, code=2).stderr

    def test_the_limits_of_a_matrix(self):
        for text, cause in (
            ("from,to,bytes\n0,1049,1\n", "m.csv:1:1: .*the limit is 1049"),
            ("0,5\n" + "5," * 10_000_000, "m.csv:2:1: .*limit of 10000000 cells"),
            ("\n" * 10_000_001, "m.csv: .*limit of 10000000 cells"),
        ):
            self.write("m.csv", text)
            self.assertRegex(self.refusal({"pattern": "aa", "matrix": "m.csv"}), cause)
        test = {"pattern": "aa", "ranks": 2, "matrix": [[0, "1TiB"], [1, 0]], "matrix_unit": 1025}
        self.assertRegex(self.refusal(test), "d.json:1:.*limit of 1024TiB")

    def test_the_limits_of_rows_and_steps(self):
        planes = {"rows": {"count": 2, "from_pitch": 16}, "planes": {"count": 100_001, "from_pitch": 100}}
        for test, cause in (
            ({"size": "1GiB", "rows": 2**20 + 1, "transfers": COPY}, "limit of 1024TiB"),
            ({"size": 8, "rows": 100_000_001, "transfers": COPY}, "limit of 100000000"),
            ({"size": 8, "transfers": COPY} | planes, "limit of 100000 planes"),
            ({"transfers": [{"compute": "31d", "on": "gpu0"}]}, "limit of 30 days"),
            ({"transfers": [{"pattern": "aa", "ranks": "1050@gpu0"}]}, "limit of 1100000"),
            ({"transfers": [{"pattern": "aa", "ranks": "1000@gpu0", "each": {"i": "1..4097"}}]}, "limit of 4096"),
        ):
            self.assertRegex(self.refusal(test), f"d.json:1:.*{cause}")

    def test_the_limit_of_a_range_from_the_command_line(self):
        test = {"each": {"i": [1]}, "transfers": COPY}
        self.assertRegex(self.refusal(test, "--var", "i=1..1000000000000"), ":1:.*limit of 100000 cases")

    def test_the_limit_of_a_models_layers(self):
        self.write("config.json", {"num_hidden_layers": 4097, "num_attention_heads": 1, "head_dim": 8})
        self.assertRegex(self.refusal({"kv_cache": "config.json", "transfers": COPY}), "config.json:1:.*limit of 4096")

    def test_the_limits_of_a_roster(self):
        self.xferlab("run", self.write("d.json", {"tests": [{"transfers": COPY}]}), *MI300X, "-o", "n0.json")
        for text, cause in (
            ("n0\nn[1-200000]\n", "hosts:2:1: .*limit of 200000"),
            ("n " * 200_001, "hosts:1:400001: .*limit of 200000"),
            ("n\n" * 200_001, "hosts:200001:1: .*limit of 200000"),
            ("n" * 254, "hosts:1:1: .*at most 253"),
            ("n0" + " " * 2**24, "hosts: .*limit of 16MiB"),
        ):
            self.write("hosts", text)
            self.assertRegex(self.xferlab("report", "n0.json", "--fleet", "--hosts", "hosts", code=2).stderr, cause)

    def test_the_limits_of_dma_latte(self):
        for name, value, limit in (
            ("NUM_GPUS", 16385, 16384),
            ("MAX_SIZE", "1025T", "1024TiB"),
            ("NUM_ITER", 10**9, 10**8),
        ):
            done = self.call("env", f"{name}={value}", PROGRAM, "as", "dma-latte", *MI300X, code=1)
            self.assertRegex(done.stderr, f"{name}:1:1: .*limit of {limit}")
        log = self.write(
            "a.txt", "Collective: P2pCopyLatencyMap\nsize,control,schedule,copy,sync\n" + "1,9,9,9,9\n" * 100_001
        )
        self.assertRegex(self.xferlab("compare", log, log, code=2).stderr, "a.txt:100003:1: .*limit of 100000 rows")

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
