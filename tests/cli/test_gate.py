"""Runs of several processes, soaks and deadlines, and what `compare` refuses."""

import datetime
import os
import signal
import subprocess
import time
import unittest
from pathlib import Path

from program import LINKS, NOISE, PROGRAM, QUICK, ProgramTest, slow, wait_for

DRIFT = NOISE | {"process": 0.01}
COPY = [{"from": "host0", "to": "host0"}]
SHORT = {"name": "short", "size": 64, "transfers": COPY}
ENDLESS = {"name": "endless", "size": 64, "warmup": 10**8, "transfers": COPY, "expect": {"min_gb_per_s": 0}}


class Processes(ProgramTest):
    def side(self, name, seed, *more, faults=()):
        machine = self.machine(seed, faults, DRIFT)
        self.xferlab("run", *LINKS, "--machine", machine, "--processes", 10, "-o", name, *more)

    def test_one_file_knows_each_rounds_process_and_when_it_started(self):
        before = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=1)
        self.side("a.json", 1)
        saved = self.read("a.json")
        self.assertTrue(
            before < datetime.datetime.fromisoformat(saved["started"]) < datetime.datetime.now(datetime.UTC)
        )
        for case in saved["cases"]:
            self.assertEqual([one["process"] for one in case["rounds"]], sorted(list(range(10)) * 3))
            self.assertEqual(len({one["samples_us"][0] for one in case["rounds"]}), 30)
            self.assertEqual((case["processes"], case["samples"]), (10, 600))
        self.assertEqual(self.document("report", "a.json"), saved)
        self.side("again.json", 1)
        self.assertEqual(self.read("again.json")["cases"], saved["cases"])
        self.assertEqual(list(self.folder.glob("*.partial")), [])

    def test_a_link_that_is_slow_in_some_processes_is_worse(self):
        self.side("a.json", 1)
        self.side("b.json", 2)
        saved = self.read("b.json")
        for one in saved["cases"][0]["rounds"]:
            one["samples_us"] = [time * (3 if one["process"] % 4 == 0 else 1) for time in one["samples_us"]]
        self.write("b.json", saved)
        rows = self.rows("compare", "a.json", "b.json", code=1)
        self.assertEqual([row["verdict"] == "worse" for row in rows], [True] + [False] * (len(rows) - 1))
        self.assertIn("3 of 10 processes", rows[0]["reason"])

    def test_the_gate_settles(self):
        self.side("a.json", 1)
        self.side("b.json", 2)
        rows = self.rows("compare", "a.json", "b.json", "--strict")
        self.assertEqual({(row["verdict"], row["a_count"], row["b_count"]) for row in rows}, {("same", "10", "10")})
        self.assertRegex(self.xferlab("compare", "a.json", "b.json").stdout, r"\APASS \(SIMULATED\): 6 rows, 6 same\n")
        self.side("c.json", 3, faults=[slow(0.93, from_="gpu1", to="gpu2")])
        text = self.xferlab("compare", "a.json", "c.json", "--format", "md", code=1).stdout
        self.assertRegex(text, r"\A\*\*FAIL .* 1 worse, 5 same; worse: .*gpu1 -> gpu2")

    def test_precision_adds_processes_and_not_rounds(self):
        noisy = ("--machine", self.machine(noise={"process": 0.03}), "--processes", 2)
        for case in self.document("run", *LINKS, *noisy, "--set", "precision=2%", "--set", "budget=1h")["cases"]:
            self.assertGreaterEqual(case["processes"], 5)
            self.assertEqual((len(case["rounds"]), case["note"]), (3 * case["processes"], ""))
            self.assertLessEqual(case["margin"], 0.02)
        for row in self.rows("run", *LINKS, *noisy, "--set", "precision=0.01%", "--set", "budget=1us"):
            self.assertEqual(row["processes"], "2")
            self.assertIn("budget ended", row["note"])

    def test_errors_and_warnings_are_told_once(self):
        done = self.xferlab("run", "p2p", "--processes", 3, "--set", "sise=1", code=2)
        self.assertEqual(done.stderr.count("unknown key"), 1)
        path = self.write("t.json", {"tests": [SHORT, SHORT | {"name": "needy", "requires": {"gpus": 99}}]})
        self.assertEqual(self.xferlab("run", path, "--processes", 3, "--format", "csv").stderr.count("skipped"), 1)
        self.assertIn(
            "must be a file", self.call(PROGRAM, "run", "/dev/stdin", "--processes=2", input="", code=2).stderr
        )
        broken = self.machine(faults=[{"kind": "corrupt", "to": "gpu1", "from": "gpu0"}])
        self.xferlab("run", *LINKS, "--machine", broken, "--processes", 2, code=3)

    def test_a_noisy_row_is_marked(self):
        self.assertIn("ok, noisy", self.xferlab("run", *LINKS, "--machine", self.machine(noise={"round": 0.2})).stdout)
        self.assertNotIn("noisy", self.xferlab("run", *LINKS, "--machine", self.machine(noise={"round": 0.002})).stdout)


class Sides(ProgramTest):
    def setUp(self):
        super().setUp()
        for seed, name in enumerate(("a.json", "b.json", "c.json")):
            self.xferlab("run", *LINKS, "--machine", self.machine(seed, noise={"process": 0.03}), "-o", name)

    def edited(self, name, edit):
        saved = self.read("b.json")
        edit(saved)
        return self.write(name, saved).name

    def test_one_process_a_side_says_what_to_run_and_strict_fails_it(self):
        done = self.xferlab("compare", "a.json", "b.json")
        self.assertRegex(done.stdout, r"\AINCONCLUSIVE")
        self.assertIn("--processes 10", done.stderr)
        self.assertIn("6 rows inconclusive", self.xferlab("compare", "a.json", "b.json", "--strict", code=1).stderr)
        against = ("run", *LINKS, "--machine", "m.json", "--baseline", "a.json")
        self.assertIn("--processes 10", self.xferlab(*against).stderr)
        self.xferlab(*against, "--strict", "-o", "r.json", code=1)
        self.assertEqual(len(self.document("report", "r.json", "--strict", code=1)["findings"]), 1)

    def test_strict_fails_a_row_that_only_b_has(self):
        self.xferlab("run", *LINKS, "--machine", "mi300x", "-o", "few.json")
        more = ("run", *LINKS, "--machine", "mi300x", "--set", "ranks=3", "--set", "size=[1K, 256M]")
        self.xferlab(*more, "--baseline", "few.json", "-o", "more.json")
        self.assertIn("6 rows unmatched", self.xferlab(*more, "--baseline", "few.json", "--strict", code=1).stderr)
        self.xferlab("compare", "few.json", "more.json", "--strict", code=1)

    def test_report_exits_as_the_run_did(self):
        self.xferlab("run", *LINKS, "--machine", "mi300x", "--set", "size=[1K, 256M]", "-o", "more.json")
        for code, more in (
            (0, ()),
            (1, ("--set", "expect={min_gpus: 9}")),
            (3, ("--machine", self.machine(faults=[{"kind": "corrupt"}]))),
            (4, ("--baseline", "more.json")),
        ):
            machine = () if "--machine" in more else ("--machine", "mi300x")
            self.xferlab("run", *LINKS, *machine, *more, "-o", "r.json", code=code)
            self.xferlab("report", "r.json", code=code)
            self.xferlab("report", "r.json", "--strict", code=code)

    def test_an_interrupted_side_fails_by_name(self):
        cut = self.edited("cut.json", lambda saved: saved.update(interrupted=True, cases=saved["cases"][:2]))
        for command in (
            ("compare", cut, "a.json"),
            ("compare", "a.json", f"c.json,{cut}"),
            ("run", *LINKS, "--machine", "mi300x", "--baseline", cut),
        ):
            self.assertIn("cut.json: this run was interrupted", self.xferlab(*command, code=4).stderr)
        (self.folder / cut).rename(self.folder / "b.json.partial")
        self.assertIn("b.json.partial", self.xferlab("compare", "a.json", "b.json", code=4).stderr)

    def test_a_repeated_id_is_refused_by_name(self):
        twice = self.edited("twice.json", lambda saved: saved["cases"].append(saved["cases"][0]))
        self.assertRegex(self.xferlab("compare", "a.json", twice, code=2).stderr, "twice.json.*'p2p/pair=0-1.*repeated")

    def test_only_reruns_are_pooled(self):
        far = self.edited("far.json", lambda saved: saved["machine"]["environment"].update(hostname="far-away"))
        self.assertRegex(self.xferlab("compare", "a.json", f"c.json,{far}", code=2).stderr, "far.json from .*far-away")
        self.xferlab("compare", "a.json", far)
        twin = self.edited("twin.json", lambda saved: None)
        self.assertIn("twin.json is a copy", self.xferlab("compare", "a.json", f"b.json,{twin}", code=2).stderr)
        short = self.edited("short.json", lambda saved: saved["cases"].pop())
        self.assertIn("short.json: it lacks", self.xferlab("compare", "a.json", f"c.json,{short}", code=4).stderr)


class Soaks(ProgramTest):
    def start(self, *arguments):
        child = subprocess.Popen([PROGRAM, "run", *map(str, arguments)], cwd=self.folder, stdout=subprocess.PIPE)
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child

    def rounds_kept(self):
        path = self.folder / "r.json.partial"
        return path.read_text().count("samples_us") if path.exists() else 0

    def worker_of(self, child):
        return int(Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text())

    def test_a_soak_lasts_and_stays_small(self):
        start = time.monotonic()
        one = ("--line=1 1 G0 D0 G1", "--set", "size=64", *QUICK)
        (case,) = self.document("run", *one, "--machine", self.machine(), "--duration", "2s")["cases"]
        self.assertGreater(time.monotonic() - start, 2)
        self.assertIn(len(case["rounds"]), range(33, 65))
        self.assertIn("even sample", case["note"])

    def test_wrong_data_late_in_a_soak_ends_it(self):
        broken = self.machine(faults=[{"kind": "corrupt", "after_rounds": 70}])
        rows = self.rows("run", *LINKS, *QUICK, "--machine", broken, "--duration", "1h", code=3)
        self.assertEqual({row["status"] for row in rows}, {"invalid"})

    def test_a_link_that_is_slow_only_at_the_end_is_named(self):
        late = self.machine(faults=[slow(0.8, from_="gpu2", to="gpu0", after_rounds=54)])
        bounded = ("--set", "rounds=60", "--set", "iterations=5", "--set", "expect={min_of_peers: 0.9}")
        (finding,) = self.document("run", *LINKS, "--machine", late, *bounded, code=1)["findings"]
        self.assertEqual(finding["culprit"], "gpu2 -> gpu0")
        self.assertIn("in its last rounds", finding["reason"])

    def test_an_interrupted_soak_keeps_what_it_has(self):
        for more in ((), ("--processes", 2)):
            child = self.start(*LINKS, *QUICK, "--machine", "mi300x", "--duration", "1h", "-o", "r.json", *more)
            wait_for(lambda: self.rounds_kept() > 30)
            child.send_signal(signal.SIGINT)
            self.assertEqual(child.wait(), 130)
            self.assertEqual([len(case["rounds"]) > 4 for case in self.read("r.json")["cases"]], [True] * 6)

    def test_a_deadline_ends_a_process_that_answers_nothing(self):
        path = self.write("t.json", {"tests": [SHORT, ENDLESS]})
        child = self.start(path, "--deadline", "1h", "-o", "r.json", "-o", "r.prom")
        wait_for(self.rounds_kept)
        os.kill(self.worker_of(child), signal.SIGSTOP)
        child.send_signal(signal.SIGALRM)  # the hour is up
        self.assertEqual(child.wait(timeout=60), 4)
        saved = self.read("r.json")
        self.assertEqual(
            [(one["status"], one["expectation"]) for one in saved["cases"]], [("ok", None), ("timeout", "missed")]
        )
        self.assertEqual([one["culprit"] for one in saved["findings"]], ["the run"])
        self.assertRegex((self.folder / "r.prom").read_text(), r"xferlab_passed\S+ 0\n")
        self.xferlab("report", "r.json", "--strict", code=4)

    def test_a_deadline_passes_by_itself_or_not_at_all(self):
        path = self.write("t.json", {"tests": [SHORT, ENDLESS]})
        for more in ((), ("--fleet",)):
            self.assertIn("deadline of 300ms", self.xferlab("run", path, "--deadline", "300ms", *more, code=4).stderr)
        self.xferlab("run", path, "--only", "short", "--deadline", "1h")
        self.xferlab("run", path, "--deadline", "", code=2)

    def test_a_signal_to_the_measuring_process_alone_interrupts_the_run(self):
        child = self.start(self.write("t.json", {"tests": [SHORT, ENDLESS]}), "--processes", 2, "-o", "r.json")
        wait_for(self.rounds_kept)
        os.kill(self.worker_of(child), signal.SIGTERM)
        self.assertEqual((child.wait(timeout=60), self.read("r.json")["verdict"]), (130, "interrupted"))

    def test_a_process_that_dies_fails_the_run(self):
        child = self.start(self.write("t.json", {"tests": [SHORT, ENDLESS]}), "--processes", 2, "-o", "r.json")
        wait_for(self.rounds_kept)
        os.kill(self.worker_of(child), signal.SIGKILL)
        self.assertEqual(child.wait(timeout=60), 4)
        self.assertEqual([one["status"] for one in self.read("r.json")["cases"]], ["ok", "error"])


if __name__ == "__main__":
    unittest.main()
