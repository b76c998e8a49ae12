"""A verdict or a ranking claims no more than was checked or modelled."""

import unittest

from program import QUICK, ProgramTest

SIMULATED = ("--machine", "mi300x", *QUICK)
OUT = {"name": "out", "from": "a", "to": "b"}
BACK = {"name": "back", "from": "b", "to": "a", "after": "out"}
ONWARD = {"name": "onward", "from": "a", "to": "gpu2", "after": "back"}
UNSEEN = {
    "round trip": [OUT, BACK],
    "round trip that is used up": [OUT, BACK, ONWARD, {"from": "gpu3", "to": "a", "after": "onward"}],
    "overwritten": [OUT, {"from": "gpu2", "to": "b", "after": "out"}],
    "overwritten by turns": [OUT, {"from": "gpu2", "to": "b", "after": "out", "times": 2}],
    "again by another engine": [OUT, {"from": "a", "to": "b", "after": "out", "engine": "kernel"}],
}


class ClaimTest(ProgramTest):
    def description(self, name="t.json", **test):
        return self.write(name, {"tests": [{"name": "t", "size": "4K", **test}]})


class UncheckedData(ClaimTest):
    def listed(self, transfers, **test):
        return self.description(buffers={"a": "gpu0", "b": "gpu1"}, transfers=transfers, **test)

    def test_they_are_not_said_to_have_arrived(self):
        for name, transfers in UNSEEN.items():
            with self.subTest(name):
                document = self.document("run", self.listed(transfers), *SIMULATED)
                self.assertEqual(document["verdict"], "inconclusive")
                self.assertNotIn("arrived", document["summary"])
                self.assertEqual([(case["status"], case["validated"]) for case in document["cases"]], [("ok", False)])

    def test_they_meet_no_expectation_and_fail_a_strict_run(self):
        self.xferlab("run", self.listed([OUT, BACK]), *SIMULATED, "--strict", code=1)
        done = self.xferlab("run", self.listed([OUT, BACK], expect={"min_gb_per_s": 0.001}), *SIMULATED, code=1)
        self.assertIn("only part of its data", done.stdout)

    def test_saved_results_keep_the_doubt(self):
        text = self.xferlab("run", self.listed([OUT, BACK]), *SIMULATED, "-o", "r.json").stdout
        self.assertEqual(self.xferlab("report", "r.json").stdout, text)

    def test_a_link_that_drops_them_is_not_the_same_as_a_healthy_one(self):
        drops = self.machine(faults=[{"kind": "drop", "from": "gpu1", "to": "gpu0"}], noise={})
        (row,) = self.rows("compare", self.listed([OUT, BACK]), "--machine-a=mi300x", "--machine-b", drops)
        self.assertEqual(row["verdict"], "inconclusive")
        self.xferlab("run", self.listed([OUT, BACK | {"to": "gpu0"}]), "--machine", drops, *QUICK, code=3)

    def test_turns_of_one_copy_are_validated_by_the_last(self):
        path = self.listed([OUT | {"times": 3}], expect={"min_gb_per_s": 0.001})
        self.xferlab("convert", path, "--machine=mi300x", "-o", "turns.yaml")
        for description in (path, "turns.yaml"):
            document = self.document("run", description, *SIMULATED)
            self.assertEqual((document["verdict"], document["cases"][0]["validated"]), ("pass", True))


class UnmodelledCosts(ClaimTest):
    def strided(self, **test):
        rows = {"count": 256, "from_pitch": 128}
        return self.description(size=16, rows=rows, transfers=[{"from": "gpu0", "to": "host0"}], **test)

    def test_rows_have_no_winner(self):
        self.xferlab("run", self.strided(engine=["dma", "kernel"]), *SIMULATED, "-o", "r.json")
        text = self.xferlab("report", "r.json").stdout
        self.assertRegex(text, "Not ranked .*: dma, kernel")
        self.assertNotRegex(text, r"[Ff]astest|gain|\*")
        self.assertEqual([case["speedup"] for case in self.read("r.json")["cases"]], [None, None])

    def test_the_read_pointer_leaves_the_race_to_the_others(self):
        variants = {"host": {}, "gpu": {"issuer": "gpu"}, "early": {"issuer": "gpu", "completion": "read-pointer"}}
        run = ("run", self.description(transfers=[{"from": "gpu0", "to": "gpu1"}], variants=variants), *SIMULATED)
        rows = self.rows(*run)
        self.assertEqual(min(rows, key=lambda row: float(row["time_us"]))["variant"], "early")
        self.assertEqual([bool(row["speedup"]) for row in rows], [True, True, False])
        self.assertRegex(self.xferlab(*run).stdout, r"Fastest: gpu\.(.|\n)*Not ranked .*: early")

    def test_compare_does_not_judge_between_engines(self):
        (row,) = self.rows("compare", self.strided(), *SIMULATED, "--set-a=engine=kernel", "--set-b=engine=dma")
        self.assertEqual(row["verdict"], "inconclusive")

    def test_tune_keeps_what_was_given(self):
        (row,) = self.rows("tune", self.strided(), *SIMULATED)
        self.assertEqual((row["settings"], float(row["gain"]), row["runner_up"]), (row["given"], 1, ""))
        self.assertIn("no choice is ranked", self.xferlab("tune", self.strided(), *SIMULATED).stdout)


class NotesInComparisons(ClaimTest):
    def compare(self, sizes, *more):
        path = self.description(size=sizes, transfers=[{"from": "gpu0", "to": "gpu1"}], laps=3)
        self.xferlab("run", path, "--machine=mi300x", "--set=iterations=2", "-o", "a.json")
        results = self.read("a.json")
        results["cases"][0]["notes"].append("a GPU was throttled")
        return self.xferlab("compare", "a.json", self.write("b.json", results), *more).stdout

    def test_each_note_is_said_once_with_its_side(self):
        text = self.compare([64, 128])
        self.assertEqual(text.count("laps does nothing"), 1)
        self.assertRegex(text, r"size=64B .*\((\d)\)\n(.|\n)*\(\1\) in B, a GPU was throttled")
        first, _ = self.document("compare", "a.json", "b.json")["cases"]
        self.assertEqual(first["b_note"], first["a_note"] + "; a GPU was throttled")

    def test_rows_that_are_left_out_keep_their_notes(self):
        self.assertIn("Note on 1 of those: in B, a GPU was throttled", self.compare(list(range(64, 1664, 64))))


if __name__ == "__main__":
    unittest.main()
