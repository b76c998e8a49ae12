"""The benchmarks' own logic, on simulated machines. No speed is judged here."""

import sys
import unittest
from itertools import islice

from program import PROGRAM, ROOT, ProgramTest

sys.path.insert(0, str(ROOT / "scripts"))
from targets.batch import run_batch  # noqa: E402
from targets.bench import Bench, copy  # noqa: E402
from targets.odd_cases import PATTERNS, odd_pairs  # noqa: E402


class Benchmarks(ProgramTest):
    def test_a_failing_case_does_not_lose_the_rest(self):
        machine = self.machine(faults=[{"kind": "corrupt", "from": "gpu0", "to": "gpu2"}])
        bench = Bench(PROGRAM, None, None, None, 1, machine=str(machine))
        good = copy("gpu0", "gpu1", size=4096)
        tests = [good, {**good, "sise": 1}, copy("gpu0", "gpu2", size=4096), copy("gpu0", "gpu99"), good]
        outcomes = run_batch(bench, tests)
        self.assertEqual([len(outcomes[i].cases) for i in range(5)], [1, 0, 0, 0, 1])
        self.assertEqual([outcomes[i].problem.split(":")[0] for i in (1, 2, 3)], ["refused", "invalid", "unsupported"])

    def test_the_wide_pass_draws_every_pattern_and_all_of_its_cases_run(self):
        pairs = list(islice(odd_pairs(5, ["kernel", "staged"]), 27))
        self.assertLessEqual({f"kernel {pattern}" for pattern in PATTERNS}, {pair.kind for pair in pairs})
        bench = Bench(PROGRAM, None, None, None, 1, machine="h100")
        outcomes = run_batch(bench, [{**pair.test, "rounds": 1, "iterations": 1, "warmup": 0} for pair in pairs])
        self.assertEqual([outcomes[i].problem for i in range(len(pairs))], [""] * len(pairs))

    def test_simulated_figures_are_labelled(self):
        script = [sys.executable, "-B", ROOT / "scripts" / "benchmark.py", "--xferlab", PROGRAM, "--rounds", 1]
        lines = self.call(*script, "--machine", "h100", "--only", "many-ranks", code=None).stdout.splitlines()
        self.assertEqual(len(lines), 3)
        for line in lines:
            self.assertRegex(line, "^SIMULATED (?!.*FAILED)")


if __name__ == "__main__":
    unittest.main()
