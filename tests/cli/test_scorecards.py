"""JUnit XML and Prometheus's text, read back by those formats' own parsers."""

import shutil
import unittest

from program import LINKS, ProgramTest, slow

try:
    import junitparser
    from prometheus_client.parser import text_string_to_metric_families
except ImportError:
    junitparser = None

NAME = 'a "b" <c> & ]]> \\n {d="e"}, é\t\uffff\nf'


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
        if shutil.which("promtool"):
            self.call("promtool", "check", "metrics", input=text)
        gauges = {family.name: family.samples for family in text_string_to_metric_families(text)}
        for samples in gauges.values():
            self.assertEqual(len({tuple(sample.labels.items()) for sample in samples}), len(samples))
        self.assertEqual((gauges["xferlab_exit_code"][0].value, gauges["xferlab_passed"][0].value), (code, code == 0))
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
            self.xferlab("report", "r.json", "--format", "junit").stdout, (self.folder / "s.xml").read_text()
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

    def test_users_text_stays_text(self):
        test = {"name": NAME, "pattern": "ring", "size": "1K", "expect": {"min_gpus": 9}}
        _, gauges = self.score("run", self.write("t.json", {"tests": [test]}), "--machine", "mi300x", code=1)
        spelled = NAME.replace("\t", r"\x09").replace("\uffff", r"\xef\xbf\xbf")
        self.assertEqual([case.classname for case in self.cases], [spelled.replace("\n", r"\x0a")])
        self.assertEqual(gauges["xferlab_case_ok"][0].labels["test"], spelled)


if __name__ == "__main__":
    if junitparser is None:
        print("SKIPPED: Python has no junitparser, or no prometheus_client")
    else:
        unittest.main()
