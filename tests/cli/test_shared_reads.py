"""What `executor: auto` makes of bytes that go to several places."""

import random
import unittest

from program import QUICK, ProgramTest

FAN = {"from": "gpu0", "to": ["gpu0", "gpu1", "gpu2"]}


class SharedReads(ProgramTest):
    def cases(self, tests, machine="h100"):
        path = self.write("t.json", {"defaults": {"size": "8MiB"}, "tests": tests})
        return self.document("run", path, "--machine", machine, *QUICK, code=None)["cases"]

    def test_auto_broadcasts_only_where_the_engine_gains_and_can(self):
        skewed = {"buffers": {"out": {"at": "gpu0", "size": "9MiB"}}}
        skewed["transfers"] = [{"from": "gpu0", "to": ["gpu0", "out+4"]}]
        expected = [
            ("broadcast", {"transfers": [FAN], "engine": "kernel"}),
            ("broadcast", {"transfers": [FAN], "engine": "tdm"}),
            ("broadcast", {"transfers": [FAN], "engine": "kernel", "blocks": 4}),
            ("broadcast", {"transfers": [{"from": ["host0"] * 2, "to": ["host0"] * 2}]}),
            ("broadcast", {"pattern": "all-gather", "engine": "kernel"}),
            ("broadcast", {**skewed, "engine": "kernel"}),
            ("parallel", {**skewed, "engine": "tdm"}),
            ("parallel", {"transfers": [FAN], "engine": "dma"}),
            ("parallel", {"transfers": [FAN], "engine": "kernel", "executor": "parallel"}),
            ("parallel", {"transfers": [FAN], "engine": "kernel", "queues": 2}),
            ("parallel", {"transfers": [FAN], "engine": "kernel", "protocol": "ll128"}),
            ("parallel", {"pattern": "all-gather", "engine": "kernel", "algorithm": "ring"}),
            ("parallel", {"pattern": "all-gather", "ranks": "4@host0"}),
            ("parallel", {"pattern": "all-to-all", "engine": "kernel"}),
        ]
        cases = self.cases([test for _, test in expected])
        self.assertEqual([(case["executor"], case["reason"]) for case in cases], [(name, "") for name, _ in expected])
        self.assertEqual(self.cases([{"transfers": [FAN]}], "mi300x")[0]["executor"], "parallel")

    def test_auto_runs_whatever_parallel_does_and_is_no_slower(self):
        draw = random.Random(1)
        tests = []
        for _ in range(60):
            ends = [f"gpu{draw.randrange(2)}" for _ in range(draw.randint(2, 11))]
            listed = {"transfers": [{"from": ["gpu0"] * draw.choice((0, 1, 1, 3)), "to": ends}]}
            pattern = {"pattern": draw.choice(("all-gather", "broadcast")), "ranks": f"{len(ends)}@gpu0"}
            test = draw.choice((listed, pattern | {"repeat": draw.randint(1, 2)}))
            test |= {"engine": draw.choice(("kernel", "tdm")), "size": 4 * draw.randrange(1 << 20, 1 << 24)}
            tests.append(test | {"blocks": draw.choice((1, 1, 3)), "executor": ["parallel", "auto"]})
        cases = self.cases(tests)
        pairs = [pair for pair in zip(cases[::2], cases[1::2], strict=True) if pair[0]["validated"]]
        self.assertGreater(sum(auto["executor"] == "broadcast" for _, auto in pairs), 20)
        for parallel, auto in pairs:
            self.assertTrue(auto["validated"], auto["reason"])
            self.assertLessEqual(auto["time_us"], 1.02 * parallel["time_us"], auto["case_id"])

    def test_convert_keeps_a_choice_of_parallel(self):
        path = self.write("t.json", {"tests": [{"transfers": [FAN], "engine": "kernel", "executor": "parallel"}]})
        converted = self.write("c.yaml", self.xferlab("convert", path, "--machine", "h100").stdout)
        self.assertEqual(self.rows("run", converted, "--machine", "h100", *QUICK)[0]["executor"], "parallel")


if __name__ == "__main__":
    unittest.main()
