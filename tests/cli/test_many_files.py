"""A file from each node of a fleet, and a file from each night."""

import os
import random
import shutil
import unittest

from program import LINKS, NOISE, QUICK, ROOT, ProgramTest, slow

SLOW_LINK = {"from_": "gpu2", "to": "gpu0"}
RERUNS = ROOT.parent / "shared/data/h100-reruns.tar.xz"
TRIALS = int(os.environ.get("XFERLAB_TRIALS", "3"))


class ManyFiles(ProgramTest):
    def save(self, name, seed, faults=(), *more, code=0, **environment):
        machine = self.machine(seed, faults, NOISE | {"process": 0.01})
        saved = self.document("run", *LINKS, "--machine", machine, *more, code=code)
        saved["machine"]["environment"].update(environment)
        return self.write(name, saved)


class Fleet(ManyFiles):
    def setUp(self):
        super().setUp()
        for node in range(8):
            self.save(f"nodes/n{node}.json", node)

    def outliers(self, *more, code=1):
        saved = self.document("report", "nodes", "--fleet", *more, code=code)
        return {one["node"]: one["problem"] for one in saved["fleet"] if one["outlier"]}

    def test_bad_nodes_and_their_links_are_named_and_no_others(self):
        self.assertEqual(self.outliers(code=0), {})
        self.save("nodes/n3.json", 3, [slow(0.7, **SLOW_LINK), slow(0.7, from_="gpu0", to="gpu1")])
        self.save("nodes/n6.json", 6, [slow(0.5, after=17, **SLOW_LINK)])
        outliers = self.outliers("-o", "nodes/fleet.json")
        self.assertEqual(outliers.keys(), {"n3", "n6"})
        self.assertEqual(set(outliers["n3"].split("slow there: ")[1].split(", ")), {"gpu2 -> gpu0", "gpu0 -> gpu1"})
        self.assertRegex(outliers["n6"], "slowest fifth.*gpu2 -> gpu0")
        self.assertEqual(self.outliers("-o", "nodes/fleet.json"), outliers)
        self.assertEqual(self.document("report", "nodes/fleet.json", code=1), self.read("nodes/fleet.json"))
        self.xferlab("report", "nodes/fleet.json", "--strict", code=1)

    def test_a_node_goes_by_its_host_name_or_else_its_file(self):
        for node, name in enumerate(("alpha", "twin", "twin", "localhost")):
            self.save(f"nodes/n{node}.json", node, hostname=name)
        self.save("nodes/rack/n7.JSON", 9)
        names = {one["node"] for one in self.document("report", "nodes", "--fleet")["fleet"]}
        self.assertEqual(names, {"alpha", "twin", "n3", "n4", "n5", "n6", "nodes/n7", "nodes/rack/n7"})

    def test_missing_cases_and_unreadable_files_are_findings(self):
        self.write("nodes/n0.json", "")
        self.write("nodes/n1.json", (self.folder / "nodes/n1.json").read_text()[:999])
        self.save("nodes/n2.json", 2, (), "--set", "ranks=2")
        self.write("nodes/n3.json.partial", self.read("nodes/n3.json") | {"interrupted": True})
        self.save("nodes/n4.json", 4, (), "--set", "ranks=[gpu3, gpu4, gpu5]")
        outliers = self.outliers()
        causes = ("cannot be read", "cannot be read", "is missing there", "did not finish", "other places")
        self.assertEqual(len(outliers), len(causes))
        for node, cause in enumerate(causes):
            self.assertIn(cause, outliers[f"n{node}"])

    def test_the_results_of_another_description_blame_only_their_own_node(self):
        self.xferlab("run", "ag", "--machine", "mi300x", "--set", "size=1M", *QUICK, "-o", "nodes/stray.json")
        outliers = self.outliers()
        self.assertEqual(outliers.keys(), {"stray"})
        self.assertIn("is missing there", outliers["stray"])

    def test_nodes_that_ran_nothing_fail_even_beside_one_that_has_its_own_fault(self):
        self.write("d.json", {"tests": [{"pattern": "ag", "size": "1M", "engine": ["tdm"]}]})
        for node in range(8):
            saved = self.document("run", "d.json", "--machine", "a100" if node else "h100", *QUICK, code=None)
            self.write(f"nodes/n{node}.json", saved | {"interrupted": node == 0})
        self.assertEqual(len(self.outliers(code=None)), 8)

    def test_a_nodes_own_findings_and_wrong_data_count(self):
        self.save("nodes/n1.json", 1, [slow(0.9, **SLOW_LINK)], "--set", "expect={min_of_peers: 0.95}", code=1)
        self.assertIn("n1, gpu2 -> gpu0: ", self.xferlab("report", "nodes", "--fleet", code=1).stderr)
        self.save("nodes/n2.json", 2, [{"kind": "corrupt"}], code=3)
        self.assertIn("n2", self.outliers(code=3))


class Trend(ManyFiles):
    def history(self, factors, seed=1, drift=0.01):
        """A run for each factor on one link's time. The names are not in the order of the runs."""
        model = self.document("run", *LINKS, "--machine", "mi300x")
        model["machine"]["drift"] = drift
        draw = random.Random(seed)
        shutil.rmtree(self.folder / "runs", ignore_errors=True)
        for run, factor in enumerate(factors):
            model["started"] = f"2026-01-01T00:{run:02}:00Z"
            model["machine"]["environment"] = {"driver": "old" if run < 17 else "new", "seed": run, "noise": "1%"}
            for case in model["cases"]:
                level = 100 * draw.gauss(1, 0.01) * (factor if case["pair"] == "2-0" else 1)
                case["rounds"] = [{"samples_us": [level * draw.gauss(1, 0.003)]} for _ in range(3)]
            self.write(f"runs/{99 - run}.json", model)

    def link(self, *more, code=0):
        rows = self.rows("trend", "runs", *more, code=code)
        (own,) = (row for row in rows if row["from"] == "gpu2" and row["to"] == "gpu0")
        self.assertEqual({row["since"] for row in rows if row is not own}, {""})
        return own

    def test_a_step_is_dated_and_explained(self):
        self.history([1] * 17 + [1.08] * 13)
        row = self.link("-o", "t.html", code=1)
        self.assertEqual((row["verdict"], row["since"], row["changed"]), ("worse", "82.json", "driver: old -> new"))
        self.assertAlmostEqual(float(row["ratio"]), 1.08, delta=0.015)
        self.assertEqual((self.folder / "t.html").read_text().count("<circle"), 30)
        self.assertEqual(self.link("--threshold", "15%")["verdict"], "same")

    def test_only_what_stays_worse_fails(self):
        for factors, verdict, since in (
            ([1] * 30, "same", ""),
            ([1] * 12 + [1.5] + [1] * 17, "same", ""),
            ([1] * 10 + [1.2] * 10 + [1] * 10, "same", ""),
            ([1] * 10 + [0.8] * 20, "better", "89.json"),
            ([1] * 29 + [1.5], "inconclusive", "70.json"),
            ([1] * 28 + [1.5] * 2, "worse", "71.json"),
            ([1] * 28 + [1.3, 1.6], "worse", "71.json"),
            ([1] * 8 + [2, 1.4], "worse", "91.json"),
            ([1] * 8 + [2, 1.25, 2.5, 1.4], "worse", "91.json"),
            ([1] * 6 + [2, 1.5, 2.5, 1.3, 1.8, 1.15, 2.2, 1.5], "worse", "93.json"),
            ([1] * 10 + [1.3] * 19 + [1.15], "worse", "89.json"),
            ([1] * 10 + [1.3] * 19 + [1], "inconclusive", "70.json"),
            ([1] * 10 + [1.3] * 10 + [1.1] * 10, "worse", "89.json"),
            ([1] * 10 + [0.7] * 10 + [0.8] * 10, "worse", "79.json"),
        ):
            with self.subTest(factors):
                self.history(factors)
                row = self.link(code=1 if verdict == "worse" else 0)
                self.assertEqual((row["verdict"], row["since"]), (verdict, since))
        for slope in ([1.006**run for run in range(30)], [1.06**run for run in range(8)]):
            self.history(slope)
            self.assertEqual(self.link(code=1)["verdict"], "worse")

    def test_a_lone_run_that_is_far_slower_fails_at_once(self):
        for runs, factor, drift in ((2, 10, None), (3, 10, 0.01), (4, 2, None), (5, 2, None), (12, 2, 0.01)):
            with self.subTest(runs):
                self.history([1] * (runs - 1) + [factor], drift=drift)
                row = self.link(code=1)
                self.assertEqual((row["verdict"], row["since"]), ("worse", f"{100 - runs}.json"))

    def hosts(self, folder, runs):
        """Each run is a file's name, its host, and a factor on every time."""
        model = self.document("run", *LINKS, "--set", "ranks=2", "--machine", "mi300x")
        for minute, (name, host, factor) in enumerate(runs):
            model["started"] = f"2026-01-01T00:{minute:02}:00Z"
            model["machine"]["environment"] = {"hostname": host}
            for case in model["cases"]:
                case["rounds"] = [{"samples_us": [100 * factor + minute / 100]}] * 3
            self.write(f"{folder}/{name}.json", model)

    def test_each_host_has_its_own_history(self):
        def factor(node, night):
            return 1.5 if node == 0 or (node == 2 and night > 2) else 1  # n0 was always slower

        pairs = [(node, night) for night in range(6) for node in range(5)]
        spell = ("n{}", "N{}.example.org")
        self.hosts("nights", [(f"{b}-{a}", spell[b % 2].format(a), factor(a, b)) for a, b in pairs])
        self.hosts("nodes", [(f"n{a}/{b}", f"n{a}", factor(a, b)) for a, b in sorted(pairs)])
        for folder, since in (("nights", "3-2.json"), ("nodes", "nodes/n2/3.json")):
            rows = self.rows("trend", folder, "-o", "t.html", "-o", "t.prom", code=1)
            changes = {(row["hostname"], row["verdict"], row["since"]) for row in rows if row["verdict"] != "same"}
            self.assertEqual((len(rows), changes), (10, {("n2", "worse", since)}))
            self.assertEqual((self.folder / "t.html").read_text().count("<circle"), 12)
            self.assertRegex((self.folder / "t.prom").read_text(), 'hostname="n2",verdict="worse"')

    def test_a_container_whose_name_changes_has_one_history(self):
        for nights_of_a_name in (1, 4):
            self.hosts("runs", [(n, f"pod{n // nights_of_a_name}", 1.5 if n > 3 else 1) for n in range(8)])
            self.assertEqual({row["since"] for row in self.rows("trend", "runs", code=1)}, {"4.json"})

    def test_a_link_that_is_slow_on_some_nights_is_named(self):
        draw = random.Random(28)
        choices = [range(0, 60, 6), range(5, 60, 6), range(41, 60, 2), [*range(20, 25), *range(48, 53)]]
        choices.append([2, 13, 20, 21, 22, 25, 49, 50, 53, 59])
        for nights in choices + [sorted(draw.sample(range(60), 10)) for _ in range(TRIALS)]:
            with self.subTest(nights):
                self.history([2 if night in nights else 1 for night in range(60)], draw.random())
                row = self.link(code=1)
                self.assertEqual(row["verdict"], "worse")
                self.assertIn("comes and goes", row["reason"])
                self.assertAlmostEqual(float(row["ratio"]), 2, delta=0.06)

    def test_steady_nights_rare_spikes_and_old_faults_are_not(self):
        spikes = [2 if night in (20, 50) else 1 for night in range(60)]
        mended = [2, 1] * 15 + [1] * 30
        for seed, factors in enumerate([spikes, mended] + [[1] * 60] * TRIALS):
            with self.subTest(seed):
                self.history(factors, seed)
                self.assertIn(self.link()["verdict"], ("same", "better") if factors is mended else ("same",))
        self.history([1.5] * 30 + [1] * 20 + [1.5] + [1] * 9)
        self.assertEqual(self.link()["verdict"], "better")

    def test_a_real_machine_may_have_a_tail_and_a_lucky_start(self):
        tail = [1, 1.03, 1.25, 0.98, 1.02, 1.35] * 3 + [1]
        for factors, code in ((tail, 0), ([0.93] * 2 + [1] * 20, 0), ([1, 1.03, 2] * 6 + [1], 1)):
            with self.subTest(factors):
                self.history(factors, drift=None)
                self.link(code=code)

    def test_a_case_that_fails_or_misses_its_bounds_now_and_then_or_last(self):
        def spoil(runs, change):
            self.history([1] * 12)
            for run in runs:
                saved = self.read(f"runs/{99 - run}.json")
                next(case for case in saved["cases"] if case["pair"] == "2-0").update(change)
                self.write(f"runs/{99 - run}.json", saved)

        missed = {"expectation": "missed", "misses": "under the floor"}
        for change in ({"status": "timeout", "reason": "it hung"}, missed):
            spoil((3, 6, 9), change)
            self.assertIn("3 of its last 9 runs are bad", self.link(code=1)["reason"])
            spoil((6,), change)
            self.assertEqual(self.link()["verdict"], "same")
        spoil((11,), missed)
        self.assertEqual(self.link(code=1)["reason"], "the latest run missed its expectations: under the floor")

    def test_a_damaged_file_is_a_finding_and_another_kind_is_passed_over(self):
        self.history([1] * 8 + [1.5] * 4)
        self.write("runs/notes.json", {"rack": 3})
        self.write("runs/95.json", (self.folder / "runs/95.json").read_text()[:5000])
        for _ in range(2):
            report = self.document("trend", "runs", "-o", "runs/trend.json", code=1)
            self.assertEqual([one["culprit"] for one in report["findings"]], ["runs/95.json"])
            self.assertEqual(report["remarks"], ["Passed over, as not results: runs/notes.json"])
            self.assertEqual([row["since"] for row in report["cases"] if row["since"]], ["91.json"])
        self.history([1] * 8)
        self.write("runs/50.json", "")
        self.assertIn("50.json", self.xferlab("trend", "runs", code=1).stderr)

    @unittest.skipUnless(RERUNS.exists(), "there are no saved reruns")
    def test_real_reruns_raise_no_alarm(self):
        shutil.unpack_archive(RERUNS, self.folder / "runs")
        files = sorted((self.folder / "runs").glob("*.json"))
        # Among these, one copy is slow in every third run, and another starts with two fast ones.
        for start, count in ((0, 120), (5, 12), (8, 16), (69, 30)):
            self.xferlab("trend", *files[start : start + count])

    def test_a_copy_is_no_second_run_and_a_run_cut_short_no_pass(self):
        self.history([1] * 8 + [1.5])
        latest = self.read("runs/91.json")
        self.write("runs/latest.json", latest)
        self.xferlab("trend", "runs", code=2)
        self.history([1] * 9)
        latest = self.read("runs/91.json")
        latest["findings"] = [{"culprit": "the run", "reason": "the deadline passed", "kind": "incomplete"}]
        self.write("runs/91.json", latest)
        self.xferlab("trend", "runs", code=4)

    def test_runs_with_no_time_go_by_name_as_people_number_them(self):
        for run in range(1, 13):
            saved = self.read(self.save("r.json", run, [slow(0.8, **SLOW_LINK)] if run >= 10 else []))
            del saved["started"]
            self.write(f"runs/run{run}.json", saved)
        changed = [(row["from"], row["to"], row["since"]) for row in self.rows("trend", "runs", code=1) if row["since"]]
        self.assertEqual(changed, [("gpu2", "gpu0", "run10.json")])

    def test_a_case_that_has_broken_or_gone_fails(self):
        for run in range(4):
            self.save(f"runs/{run}.json", run)
        self.save("runs/4.json", 4, (), "--set", "ranks=2")
        gone = [row["since"] for row in self.rows("trend", "runs", code=4) if row["verdict"] == "unmatched"]
        self.assertEqual(gone, ["4.json"] * 4)
        self.save("runs/5.json", 5, [{"kind": "corrupt"}], code=3)
        self.xferlab("trend", "runs", code=3)
        self.assertIn("two runs", self.xferlab("trend", "runs/0.json", code=2).stderr)


if __name__ == "__main__":
    unittest.main()
