"""What is said, once, about things that were left out or cannot be known."""

import resource
import unittest

from program import PROGRAM, QUICK, ProgramTest, slow

ONE = ("p2p", "--set", "ranks=2", "--set", "size=1M")


class Messages(ProgramTest):
    def test_a_skipped_test_is_named_once(self):
        self.write("a.yaml", "tests: [{name: big, requires: {gpus: 99}, pattern: ag}, {pattern: ag, size: 1K}]")
        for form in ("table", "csv"):
            done = self.xferlab("run", "a.yaml", "--machine", "mi300x", *QUICK, "--format", form)
            self.assertEqual((done.stdout + done.stderr).count("big: "), 1, form)

    def test_a_fault_on_a_node_that_is_not_there_gets_a_warning(self):
        machine = self.machine(faults=[slow(0.5, from_="node2/gpu0")])
        self.assertIn("the job has no node2", self.xferlab("run", *ONE, *QUICK, "--machine", machine).stderr)

    def test_a_range_in_a_pattern_picks_files(self):
        for name in ("01", "02", "07"):
            self.xferlab(
                "run", *ONE, "--machine", self.machine(seed=int(name)), "-o", self.write(f"night/{name}.json", "")
            )
        text = self.xferlab("report", "night/0[1-5].json", "--fleet", "--format", "csv").stdout
        self.assertEqual([name for name in ("01", "02", "07") if f"\n{name}/" in text], ["01", "02"])

    def test_a_table_gives_no_tail_of_few_runs(self):
        def tails(iterations):
            self.write("a.yaml", f"tests: [{{size: 1K, rounds: 1, iterations: {iterations}, pattern: ag}}]")
            lines = self.xferlab("run", "a.yaml", "--machine", "mi300x").stdout
            return "p99" in lines

        self.assertEqual((tails(51), tails(200)), (False, True))

    def test_running_out_of_memory_is_said_in_words(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))

        self.write("a.yaml", "tests: [{pattern: aa, ranks: 1024@gpu0, size: 1M}]")
        done = self.call(PROGRAM, "plan", "a.yaml", "--machine", "mi300x", code=4, preexec_fn=limit)
        self.assertIn("out of memory", done.stderr)


if __name__ == "__main__":
    unittest.main()
