"""JUnit XML and Prometheus's text, read back by those formats' own parsers."""

import shutil
import unittest

from program import LINKS, NOISE, PROGRAM, ProgramTest, slow

try:
    import junitparser
    from prometheus_client.parser import text_string_to_metric_families
except ImportError:
    junitparser = None

DRIFT = NOISE | {"process": 0.03}
NAME = 'a "b" <c> & ]]> \\n {d="e"}, é\t\uffff\nf'


@unittest.skipUnless(junitparser, "Python has no junitparser, or no prometheus_client")
class Scorecards(ProgramTest):
    def score(self, *arguments, code=0):
        """The results of the checks that did not pass, and each gauge's samples."""
        self.xferlab(*arguments, "-o", "s.xml", "-o", "s.prom", code=code)
        suites = junitparser.JUnitXml.fromfile(str(self.folder / "s.xml"))
        self.cases = [case for suite in suites for case in suite]
        results = {case.name: case.result[0] for case in self.cases if case.result}
        failed = [one for case in self.cases for one in case.result if not isinstance(one, junitparser.Skipped)]
        self.assertEqual((suites.tests, suites.failures + suites.errors), (len(self.cases), len(failed)))
        self.assertEqual(bool(failed), code != 0)
        text = (self.folder / "s.prom").read_text()
        gauges = {family.name: family.samples for family in text_string_to_metric_families(text)}
        for samples in gauges.values():
            self.assertEqual(len({tuple(sample.labels.items()) for sample in samples}), len(samples))
        passed = gauges["xferlab_verdict"][0].labels["verdict"] == "pass"
        self.assertEqual((gauges["xferlab_exit_code"][0].value, gauges["xferlab_passed"][0].value), (code, passed))
        self.assertFalse(passed and code != 0)
        return results, gauges

    def test_a_run(self):
        machine = self.machine(faults=[slow(0.5, from_="gpu2", to="gpu0")])
        bounded = ("run", *LINKS, "--machine", machine, "--set", "expect={min_gb_per_s: 40}")
        results, gauges = self.score(*bounded, "-o", "r.json", code=1)
        self.assertEqual(list(results), ["p2p/pair=2-0/size=256MiB"])
        self.assertRegex(results["p2p/pair=2-0/size=256MiB"].message, "^SIMULATED: gpu2 -> gpu0: .*under the floor")
        for case, sample in zip(self.read("r.json")["cases"], gauges["xferlab_case_bytes_per_second"], strict=True):
            self.assertEqual((sample.labels["case_id"], sample.labels["simulated"]), (case["case_id"], "true"))
            self.assertAlmostEqual(sample.value / 1e9, case["gb_per_s"])
        self.assertEqual(
            self.xferlab("report", "r.json", "--format", "junit", code=1).stdout, (self.folder / "s.xml").read_text()
        )

    def test_what_fails_with_no_case_to_blame_still_fails(self):
        needy = {"name": "needy", "requires": {"gpus": 99}, "pattern": "p2p"}
        self.score("run", self.write("t.json", {"tests": [needy]}), code=4)
        tests = [needy | {"expect": {"min_gpus": 99}}, {"pattern": "ring", "size": "1K"}]
        self.score("run", self.write("t.json", {"tests": tests}), "--machine", "mi300x", code=1)

    def test_a_comparison_a_trend_and_a_fleet(self):
        for run in range(8):
            faults = [slow(0.7, from_="gpu2", to="gpu0")] if run > 5 else []
            self.xferlab("run", *LINKS, "--machine", self.machine(run, faults), "-o", self.write(f"r/{run}.json", ""))
        self.score("compare", "r/0.json,r/1.json,r/2.json", "r/3.json,r/4.json,r/5.json")
        for command in (("compare", "r/0.json", "r/7.json"), ("trend", "r")):
            results, gauges = self.score(*command, code=1)
            self.assertIsInstance(results["p2p/pair=2-0/size=256MiB"], junitparser.Failure)
            self.assertAlmostEqual(max(one.value for one in gauges["xferlab_case_time_ratio"]), 1 / 0.7, delta=0.05)
        results, gauges = self.score("report", "r", "--fleet", code=1)
        self.assertEqual((results.keys(), len(self.cases)), ({"6", "7"}, 8))
        self.assertEqual({one.labels["node"] for one in gauges["xferlab_node_ok"] if not one.value}, {"6", "7"})

    def test_an_inconclusive_verdict_is_no_pass(self):
        bounded = ("run", *LINKS, "--set", "expect={min_gpus: 2}", "--machine")
        for seed in (1, 2):
            self.xferlab(*bounded, self.machine(seed, noise=DRIFT), "-o", self.write(f"r/{seed}.json", ""))
        for command in (
            ("compare", "r/1.json", "r/2.json"),
            ("trend", "r"),
            (*bounded, "m.json", "--baseline", "r/1.json", "-o", "against.json"),
            ("report", "against.json"),
        ):
            results, gauges = self.score(*command)
            self.assertEqual(gauges["xferlab_verdict"][0].labels["verdict"], "inconclusive")
            self.assertEqual((gauges["xferlab_passed"][0].value, len(results)), (0, 6))

    def test_a_node_on_which_nothing_ran_is_not_ok(self):
        for node in range(2):
            saved = self.write(f"r/{node}.json", "")
            self.xferlab("run", *LINKS, "--machine", "a100", "--set", "engine=sdma", "-o", saved, code=4)
        _, gauges = self.score("report", "r", "--fleet", code=4)
        self.assertEqual([one.value for one in gauges["xferlab_node_ok"]], [0, 0])

    def test_different_requests_share_no_series(self):
        tests = [{"name": name, "pattern": "ring", "size": "1K", "ranks": 2} for name in "ab"]
        self.write("one/d.json", {"tests": tests})
        self.write("two/d.json", {"tests": tests})
        self.write("three/d.json", {"defaults": {"expect": {"min_gpus": 9}}, "tests": tests})
        on = ("--machine", "mi300x")
        for folder in ("one", "two", "three"):
            for seed in range(2):
                how = ("--machine", self.machine(seed), "-o", self.write(f"{folder}/runs/{seed}.json", ""))
                self.xferlab("run", f"{folder}/d.json", *how, code=None)
        preset = ("run", "ag", *on, "--set")
        commands = [(".", (*preset, setting)) for setting in ("size=1K", "size=2K")]
        commands += [(".", (*preset, "size=1K", "--set", "iterations=3"))]
        commands += [(folder, ("run", "d.json", *on)) for folder in ("one", "three")]
        commands += [(".", ("run", f"--line=1 1 G0 D0 G{to}", "--set", "size=1K", *on)) for to in (1, 2)]
        commands += [(".", ("run", "one/d.json", *on, "--only", test)) for test in "ab"]
        commands += [(".", ("run", "one/d.json", "--machine", "h100")), (".", ("run", "one/d.json", *on, "--fleet"))]
        commands += [(".", ("run", "one/d.json", *on, "--baseline", "one/runs/0.json"))]
        commands += [(".", ("as", "transferbench", "cmdline", size, "1 1 G0 D0 G1", *on)) for size in ("1K", "2K")]
        for folder in ("one", "two", "three"):
            commands += [(".", ("run", f"{folder}/d.json", *on)), (".", ("trend", f"{folder}/runs"))]
            commands += [(".", ("report", f"{folder}/runs/0.json")), (".", ("report", f"{folder}/runs", "--fleet"))]
            commands += [(".", ("compare", f"{folder}/runs/0.json", f"{folder}/runs/1.json"))]
        commands += [(".", ("compare", "one/d.json", *on, "--set-b", f"iterations={count}")) for count in (2, 3)]
        seen, helps = {}, {}
        for number, (folder, command) in enumerate(commands):
            path = self.folder / f"{number}.prom"
            self.call("env", "-C", folder, PROGRAM, *command, "-o", path, code=None)
            for family in text_string_to_metric_families(path.read_text()):
                self.assertEqual(helps.setdefault(family.name, family.documentation), family.documentation)
                for sample in family.samples:
                    self.assertEqual(seen.setdefault((sample.name, frozenset(sample.labels.items())), number), number)

    def test_a_rerun_has_the_same_series_whether_it_passes_or_fails(self):
        bounded = ("run", *LINKS, "--machine", "m.json", "--set", "expect={min_gb_per_s: 40}", "-o", "r.json")
        self.machine(1)
        labels = self.score(*bounded)[1]["xferlab_passed"][0].labels
        self.assertEqual(labels["description"], "preset p2p")
        self.machine(2, [slow(0.5)])
        for command in (bounded, ("report", "r.json")):
            self.assertEqual(self.score(*command, code=1)[1]["xferlab_passed"][0].labels, labels)

    def test_users_text_stays_text(self):
        test = {"name": NAME, "pattern": "ring", "size": "1K", "expect": {"min_gpus": 9}}
        _, gauges = self.score("run", self.write("t.json", {"tests": [test]}), "--machine", "mi300x", code=1)
        spelled = NAME.replace("\t", r"\x09").replace("\uffff", r"\xef\xbf\xbf")
        self.assertEqual([case.classname for case in self.cases], [spelled.replace("\n", r"\x0a")])
        self.assertEqual(gauges["xferlab_case_ok"][0].labels["test"], spelled)

    @unittest.skipUnless(shutil.which("promtool"), "promtool was not found")
    def test_promtool_accepts_the_metrics(self):
        test = {"name": NAME, "pattern": "p2p", "ranks": 3, "size": "1M", "expect": {"min_gb_per_s": 1000}}
        for what, code in ((LINKS, 0), ([self.write("t.json", {"tests": [test]})], 1)):
            self.score("run", *what, "--machine", self.machine(), code=code)
            self.call("promtool", "check", "metrics", input=(self.folder / "s.prom").read_text())


if __name__ == "__main__":
    unittest.main()
