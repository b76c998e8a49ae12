import json
import unittest

from program import LINKS, QUICK, ProgramTest, slow


class Compare(ProgramTest):
    def test_identical_sides_pass_and_a_slow_link_is_caught(self):
        for seed in range(5):
            healthy = self.machine(seed)
            rows = self.rows("compare", "p2p", *LINKS, "--machine", healthy)
            self.assertEqual({row["verdict"] for row in rows}, {"same"})
            faulty = self.machine(seed + 100, [slow(0.9, from_="gpu2", to="gpu0")], name="faulty.json")
            rows = self.rows("compare", *LINKS, "--machine-a", healthy, "--machine-b", faulty, code=1)
            (worse,) = [row for row in rows if row["verdict"] == "worse"]
            self.assertEqual((worse["from"], worse["to"]), ("gpu2", "gpu0"))
            self.assertTrue(float(worse["ci_low"]) < 1 / 0.9 < float(worse["ci_high"]))
        self.xferlab("compare", *LINKS, "--machine-a", healthy, "--machine-b", faulty, "--threshold", "20%")

    def test_one_description_varied(self):
        arguments = ("compare", "ag", "--machine", "mi300x", "--set", "size=1K", "--set", "prelaunch=no")
        (row,) = self.rows(*arguments, "--set-a", "executor=parallel", "--set-b", "executor=b2b")
        self.assertEqual(
            (row["verdict"], row["differs"], row["simulated"]), ("better", "executor: parallel -> b2b", "true")
        )

    def test_saved_sides_in_every_spelling_give_one_output(self):
        for side in "ab":
            (self.folder / side).mkdir()
            for i in range(3):
                machine = self.machine(10 * ord(side) + i, noise={"process": 0.03})
                self.xferlab("run", *LINKS, "--machine", machine, "--output", f"{side}/{i}.json")
        a, b = ([f"{side}/{i}.json" for i in range(3)] for side in "ab")
        text = self.xferlab("compare", "a", "b").stdout
        self.assertIn("across processes", text)
        self.assertRegex(text, r"seed +970, 971, 972 +980, 981, 982")
        for spelling in (["a/*.json", "b/*.json"], [",".join(a), ",".join(b)], [*a, "--vs", *b]):
            self.assertEqual(self.xferlab("compare", *spelling).stdout, text)
        self.assertIn("twice", self.xferlab("compare", "a/0.json,a/0.json", "b", code=2).stderr)

    def test_a_folder_is_no_pattern_and_only_must_name_a_test(self):
        (self.folder / "runs[1]").mkdir()
        self.xferlab("run", *LINKS, "--machine", self.machine(), "-o", "runs[1]/r.json")
        self.xferlab("compare", "runs[1]", "runs[1]/r.json")
        self.xferlab("compare", "runs[1]", "runs[1]/r.json", "--only", "p2p", "--only", "typo", code=2)

    def test_missing_and_failed_rows_never_pass(self):
        self.xferlab("run", *LINKS, "--machine", "mi300x", "-o", "all.json")
        self.xferlab("run", *LINKS, "--machine", "mi300x", "--set", "size=[1K, 256M]", "-o", "more.json")
        self.assertIn("only B has", self.xferlab("compare", "all.json", "more.json").stdout)
        self.assertIn("6 unmatched", self.xferlab("compare", "more.json", "all.json", code=4).stderr)
        broken = self.machine(faults=[{"kind": "corrupt", "to": "gpu1"}], noise={})
        self.assertIn("B is invalid", self.xferlab("compare", "all.json", *LINKS, "--machine", broken, code=3).stdout)


class Acceptance(ProgramTest):
    def culprits(self, *faults):
        saved = self.document("run", "healthcheck", "--machine", self.machine(faults=faults), code=1 if faults else 0)
        return [finding["culprit"] for finding in saved["findings"]]

    def test_healthcheck_names_the_culprit_and_nothing_else(self):
        self.assertEqual(self.culprits(), [])
        self.assertEqual(self.culprits(slow(0.9, from_="gpu6", to="gpu1")), ["gpu6 -> gpu1"])
        self.assertEqual(self.culprits(slow(0.5, from_="host0", to="gpu2")), ["host0 -> gpu2"])
        self.assertEqual(self.culprits(slow(0.8, from_="gpu3")), ["gpu3"])
        both_ways = (slow(0.5, from_="gpu3"), slow(0.5, to="gpu3"))
        self.assertEqual(self.culprits(*both_ways, slow(0.5, from_="gpu0", to="gpu7")), ["gpu3", "gpu0 -> gpu7"])

    def test_floors_ceilings_and_rules_that_cannot_be_judged(self):
        def run(expect, code):
            done = self.xferlab(
                "run",
                "ag",
                "--machine",
                "mi300x",
                "--set",
                "size=1G",
                "--set",
                "executor=parallel",
                "--set",
                f"expect={json.dumps(expect)}",
                "-o",
                "r.json",
                code=code,
            )
            self.assertEqual(self.xferlab("report", "r.json", code=code).stdout, done.stdout)
            return done.stderr

        self.assertEqual(run({"min_busbw_gb_per_s": 300, "max_time_us": 3000, "min_gpus": 8}, 0), "")
        self.assertIn("under the floor of 400", run({"min_busbw_gb_per_s": 400}, 1))
        self.assertIn("over the ceiling of 10", run({"max_p99_us": 10}, 1))
        self.assertIn("gpus is 8", run({"min_gpus": 9}, 1))
        self.assertIn("no peer", run({"min_of_peers": 0.5}, 1))

    def test_a_run_against_a_baseline(self):
        self.xferlab("run", "p2p", "--machine", self.machine(1), "-o", "good.json")
        self.xferlab("run", "p2p", "--machine", self.machine(2), "--baseline", "good.json")
        faulty = self.machine(3, [slow(0.9, from_="gpu2", to="gpu0")])
        rows = self.rows("run", "p2p", "--machine", faulty, "--baseline", "good.json", code=1)
        self.assertEqual([(row["from"], row["to"]) for row in rows if row["verdict"] == "worse"], [("gpu2", "gpu0")])

    def test_wrong_data_in_the_baseline_is_not_this_machines(self):
        broken = self.machine(faults=[{"kind": "corrupt", "from": "gpu2", "to": "gpu0"}])
        self.xferlab("run", *LINKS, "--machine", broken, "-o", "bad.json", code=3)
        done = self.xferlab("run", *LINKS, "--machine", self.machine(), "--baseline", "bad.json", code=4)
        self.assertIn("it failed in the baseline", done.stderr)

    def test_the_edges_of_a_ring_are_each_others_peers(self):
        ring = {"pattern": "ring", "size": "64M", "per_transfer": True, "expect": {"min_of_peers": 0.9}}
        path = self.write("ring.json", {"tests": [ring]})
        self.xferlab("run", path, "--machine", self.machine())
        done = self.xferlab("run", path, "--machine", self.machine(faults=[slow(0.5, from_="gpu2")]), code=1)
        self.assertRegex(
            done.stderr, r": gpu2 -> gpu3: [\d.]+ GB/s is (49|50|51)[\d.]+% of its peers' median, under 90%\n"
        )
        chained = ("--set", "pattern=ag", "--set", "algorithm=ring")
        self.assertIn("cannot be judged", self.xferlab("run", path, "--machine", "mi300x", *chained, code=1).stderr)


class Mended(ProgramTest):
    def test_a_slow_direction_leaves_the_other_alone(self):
        test = {
            "size": "64M",
            "per_transfer": True,
            "transfers": [{"from": "gpu0", "to": "gpu1"}, {"from": "gpu1", "to": "gpu0"}],
        }
        what = self.write("d.json", {"tests": [test]})

        def times(*faults):
            (case,) = self.document("run", what, "--machine", self.machine(faults=faults, noise={}))["cases"]
            return [one["mean_us"] for one in case["transfers"]]

        healthy, faulty = times(), times({"kind": "slow", "factor": 0.5, "from": "gpu0", "to": "gpu1"})
        self.assertGreater(faulty[0], 1.8 * healthy[0])
        self.assertTrue(0.95 < faulty[1] / healthy[1] <= 1)  # it gains what both ways at once had cost

    def test_a_carriage_return_in_a_name_is_converted(self):
        test = {"name": "a\rb", "size": 64, "transfers": [{"to": "host0"}], "variants": {"c\rd": {}}}
        self.xferlab("convert", self.write("d.json", {"tests": [test]}), "-o", "plain.yaml")
        (case,) = self.document("plan", "plain.yaml")["cases"]
        self.assertEqual((case["test"], case["variant"][:3]), ("a\rb", "c\rd"))

    def test_a_run_of_nothing_leaves_good_results(self):
        self.write("r.json", "good")
        what = self.write("d.json", {"tests": [{"requires": {"gpus": 99}, "transfers": [{"to": "host0"}]}]})
        self.xferlab("run", what, "-o", "r.json", code=4)
        self.assertEqual((self.folder / "r.json").read_text(), "good")


class Tune(ProgramTest):
    def test_tuning_all_gather(self):
        common = ("--machine", "mi300x", "--set", "iterations=1", "--set", "warmup=0", "--set", "rounds=1")
        winners = self.rows("tune", "ag", *common, "--set", "engine=sdma", "-o", "tuned.yaml", "-o", "tuned.json")
        self.assertEqual(list(dict.fromkeys(row["executor"] for row in winners)), ["b2b", "broadcast", "parallel"])
        best = {}
        for row in self.rows("run", "ag", *common):
            best[row["size_bytes"]] = min(float(row["time_us"]), best.get(row["size_bytes"], 1e9))
        tuned = self.rows("run", "tuned.yaml", "--machine", "mi300x")
        self.assertEqual([row["time_us"] for row in tuned], [row["time_us"] for row in winners])
        self.assertEqual(self.rows("run", "tuned.json", "--machine", "mi300x"), tuned)
        for row in tuned:
            self.assertLessEqual(float(row["time_us"]), 1.03 * best.pop(row["size_bytes"]))
        self.assertEqual(best, {})
        (between,) = self.rows("run", "tuned.yaml", "--machine", "mi300x", "--set", "size=3G")
        self.assertEqual(between["executor"], "parallel")

    def test_a_list_of_methods_is_a_choice_and_a_list_of_work_an_average(self):
        test = {"pattern": "all-gather", "size": "4M", "ranks": [3, 4], "algorithm": ["ring", "direct"]}
        what = self.write("d.json", {"tests": [test | {"iterations": 1, "rounds": 1}]})
        (winner,) = self.rows("tune", what, "--machine", "mi300x", "-o", "tuned.yaml")
        self.assertIn("algorithm=direct", winner["settings"])
        self.assertEqual(winner["cases"], "2")
        self.assertEqual(
            [row["algorithm"] for row in self.rows("run", "tuned.yaml", "--machine", "mi300x")], ["direct"] * 2
        )

    def test_methods_that_differ_only_in_their_engines_are_both_tried(self):
        test = {
            "size": "16M",
            "issuer": "gpu",
            "channels": 2,
            "engine_id": [[0, 0], [0, 2]],
            "transfers": [{"from": "gpu0", "to": "gpu0"}],
        }
        (winner,) = self.rows("tune", self.write("d.json", {"tests": [test]}), "--machine", "mi300x", *QUICK)
        self.assertIn("engine_id=[0, 2]", winner["settings"])

    def test_tuning_keeps_the_rest_of_a_description_and_what_is_pinned(self):
        transfers = [{"name": "in", "from": "$h", "to": "b.1"}, {"from": "b.1", "to": ["$h", "$h"], "after": "in"}]
        test = {
            "size": "4K",
            "each": {"h": "hosts"},
            "buffers": {"b": {"at": "host0", "chunks": 2}},
            "transfers": transfers,
            "variants": {"one": {"workers": 1}, "odd": {"size": 4097}},
        }
        path = self.write("d.json", {"defaults": {"iterations": 3}, "tests": [test]})
        self.xferlab("tune", path, "--set", "prelaunch=false", "--set", "engine=cpu", "-o", "tuned.yaml")
        rows = self.rows("run", "tuned.yaml")
        self.assertEqual(
            [(r["variant"], r["moved_bytes"], r["prelaunch"]) for r in rows[:2]],
            [("one", "12288", "false"), ("odd", "12291", "false")],
        )
        self.assertIn("not available", self.xferlab("tune", path, "--set", "engine=nic", code=4).stderr)

    def test_a_size_that_cannot_run_gets_its_own_reason(self):
        arguments = ("tune", "ag", "--machine", "mi300x", "--set", "executor=parallel", "--set", "iterations=1")
        self.assertEqual(len(self.rows(*arguments, "--set", "size=[4,1M]")), 1)
        (failure,) = self.document(*arguments, "--set", "size=[4K,1T]", code=4)["failures"]
        self.assertIn("size=1TiB", failure["case_id"])

    def test_the_report_gives_the_size_and_the_executor_that_ran(self):
        arguments = ("tune", "--line=-1 (G0 D0 G1G2 1 2M)", "--machine", "mi300x")
        (row,) = self.rows(*arguments)
        self.assertEqual((row["size_bytes"], row["executor"]), ("2097152", "b2b"))
        self.assertIn("this ran with executor b2b", self.xferlab(*arguments).stdout)


class Trace(ProgramTest):
    def test_a_trace_shows_commands_in_the_order_that_signals_enforce(self):
        transfers = [{"name": "in", "from": "gpu0", "to": "b"}, {"from": "b", "to": "gpu2", "after": "in"}]
        test = {"size": "1M", "prelaunch": True, "buffers": {"b": "gpu1"}, "transfers": transfers}
        self.xferlab("run", self.write("d.json", {"tests": [test]}), "--machine", "mi300x", "--trace", "t.json")
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        self.assertIn("SIMULATED", events[0]["args"]["name"])
        spans = [event for event in events if event["ph"] == "X"]
        first, second = (span for span in spans if span["name"].startswith("copy 1MiB"))
        (trigger,) = (span for span in spans if span["name"] == "trigger")
        self.assertAlmostEqual(first["dur"], 2**20 / 48.65e3, delta=0.5)
        self.assertTrue(trigger["ts"] < first["ts"] < first["ts"] + first["dur"] < second["ts"])
        self.assertEqual(sum(span["name"].startswith("completion") for span in spans), 2)

    def test_a_trace_on_cpus_covers_every_queue(self):
        self.xferlab(
            "run",
            "aa",
            "--set",
            "ranks=3@host0",
            "--set",
            "size=3M",
            "--set",
            "executor=b2b",
            "--set",
            "prelaunch=no",
            "--trace",
            "t.json",
        )
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        self.assertEqual(sum(event["name"].count("copy 1MiB") for event in events), 6)


if __name__ == "__main__":
    unittest.main()
