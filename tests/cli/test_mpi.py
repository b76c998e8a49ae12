"""Jobs of several processes, under real Open MPI."""

import json
import os
import unittest
from pathlib import Path

from program import MPIRUN, PROGRAM, QUICK, ProgramTest, needs_mpi

FAULTS = Path(PROGRAM).with_name("libmpi_faults.so")
PATTERNS = ["all-gather", "all-to-all", "broadcast", "gather", "scatter", "ring", "p2p", "ping-pong", "random"]


def setUpModule():
    os.environ["ASAN_OPTIONS"] = "detect_leaks=0"  # MPI's own


def copy(name, size, source="node1/host0", destination="node0/host0", **settings):
    return {"name": name, "size": size, "transfers": [{"from": source, "to": destination}], **settings}


@needs_mpi
class Job(ProgramTest):
    def test_every_pattern_is_validated_across_2_and_4_processes(self):
        tests = [{"name": pattern, "pattern": pattern} for pattern in PATTERNS]
        tests += [{"name": f"{name}-ring", "pattern": name, "algorithm": "ring"} for name in PATTERNS[:3]]
        tests += [{"name": "two-each", "pattern": "ag", "ranks": 8, "algorithm": ["direct", "ring"], "blocks": 3}]
        defaults = {"size": [1003, "1M"], "executor": ["parallel", "b2b"], "laps": 3}
        path = self.write("all.json", {"defaults": defaults, "tests": tests})
        for nodes in (2, 4):
            rows = self.rows("run", path, *QUICK, nodes=nodes)
            self.assertEqual({(row["status"], row["validated"]) for row in rows}, {("ok", "true")})
            self.assertEqual(len({row["test"] for row in rows}), len(tests))
            self.assertEqual({row["engine"] for row in rows if row["test"] != "random"}, {"mpi", "mixed"})
            self.assertEqual(rows[0]["from"], "+".join(f"node{node}/host0" for node in range(nodes)))
            self.assertIn("no node has engine nic", rows[0]["note"])

    def test_a_chain_of_engines_over_three_nodes(self):
        test = {
            "size": "64K",
            "per_transfer": True,
            "precision": "0.001%",
            "budget": "200ms",
            "buffers": {"a": "node2/host0", "b": "node1/host0", "c": "node1/host0"},
            "transfers": [
                {"name": "sum", "from": ["node2/host0", "node2/host0"], "to": "a"},
                {"name": "send", "from": "a", "to": "b", "after": "sum"},
                {"name": "copy", "from": "b", "to": "c", "after": "send"},
                {"from": "c", "after": "copy"},
            ],
        }
        (case,) = self.document("run", self.write("c.json", {"tests": [test]}), "--trace", "t.json", nodes=3)["cases"]
        self.assertTrue(case["validated"])
        self.assertEqual(sorted(one["by"] for one in case["transfers"]), ["node1/host0"] * 2 + ["node2/host0"] * 2)
        self.assertIn(case["slowest_node"], ("node1", "node2"))

    def test_what_cannot_cross_nodes_says_so(self):
        cases = {"engine=cpu": "cannot reach another node", "prelaunch=true": "no gates", "engine=nic": "not available"}
        cases |= {"by=destination": "only sends", "load=compute": "--fleet"}
        path = self.write("u.json", {"tests": [copy("one", 64)]})
        for setting, cause in cases.items():
            self.assertIn(cause, self.rows("run", path, "--set", setting, nodes=2, code=4)[0]["reason"])
        self.assertIn("start it with mpirun", self.rows("run", path, code=4)[0]["reason"])

    def test_an_output_that_needs_each_transfers_time_gets_it_from_every_node(self):
        path = self.write("t.json", {"tests": [copy("one", 64)]})
        self.xferlab("run", path, *QUICK, "-o", "r.transferbench", nodes=2)
        self.assertIn("Transfer 0", (self.folder / "r.transferbench").read_text())

    def test_other_commands_and_transferbench_ranks(self):
        self.assertEqual(len(self.document("topology", nodes=2)["nodes"]), 2)
        self.assertEqual(self.xferlab("presets", nodes=2).stdout, self.xferlab("presets").stdout)
        small = ("--set", "size=4K", *QUICK)
        line = ("run", "--line=1 1 C0 C0 C0", "--set", "prelaunch=true", *small, "--format", "transferbench")
        text = self.xferlab(*line, nodes=2).stdout
        self.assertIn("R1C0 -> R1C0:1 -> R1C0", text)
        self.assertIn("Executor: Rank 0 CPU 00", text)
        rows = self.rows("compare", "p2p", "--set-b", "executor=b2b", "--threshold=9999%", *small, nodes=2)
        self.assertEqual([row["a_status"] for row in rows], ["ok", "ok"])
        self.assertIn("4KiB", self.xferlab("tune", "ag", *small, nodes=2).stdout)

    def test_nodes_must_agree(self):
        first = self.write("a.json", {"tests": [copy("one", 64)]})
        other = self.write("b.json", {"tests": [copy("one", 128)]})
        for theirs, cause in (
            (["run", other], "do not agree on the text of a description"),
            (["run", first, "--set", "rounds=1"], "do not agree on --set"),
            (["plan", first], "do not agree on the command"),
            (["run", "absent.yaml"], "there is no file"),
        ):
            done = self.call(*MPIRUN, "-np", 1, PROGRAM, "run", first, ":", "-np", 1, PROGRAM, *theirs, code=2)
            self.assertRegex(done.stderr, f"node1 .*{cause}")
        self.assertEqual(self.xferlab("run", "absent.yaml", nodes=2, code=2).stderr.count("there is no file"), 1)

    def test_a_launch_that_mpi_does_not_join_is_refused(self):
        self.assertIn("--mpi=pmix", self.call("env", "SLURM_STEP_NUM_TASKS=2", PROGRAM, "keys", code=4).stderr)
        self.call("env", "SLURM_STEP_NUM_TASKS=2", "XFERLAB_MPI=0", PROGRAM, "keys")


@needs_mpi
class Failure(ProgramTest):
    def suffer(self, fault, tests, *arguments, victim=1, nodes=3, code=4):
        path = self.write("f.json", {"defaults": {"timeout": "2s"}, "tests": tests})
        command = [PROGRAM, "run", path, "-o", "r.json", *QUICK, *arguments]
        sick = ["env", f"LD_PRELOAD={FAULTS}", f"XFERLAB_TEST_FAULT={fault}"]
        words = [word for n in range(nodes) for word in (":", "-np", 1, *(sick if n == victim else ()), *command)]
        errors = self.call(*MPIRUN, *words[1:], code=code, timeout=100).stderr
        # A launcher ends the job with a signal once a process has died, or the leader has been given up.
        reported = 130 if fault == "die" else code
        return errors, self.document("report", "r.json", code=reported if victim != 0 else None)

    def between_two(self, fault, *middle, **how):
        errors, saved = self.suffer(fault, [copy("before", 64), *middle, copy("after", 64)], **how)
        self.assertEqual((saved["cases"][0]["test"], saved["cases"][0]["validated"]), ("before", True))
        self.assertNotIn("after", [case["test"] for case in saved["cases"]])
        self.assertTrue(saved["interrupted"])
        return errors, saved["cases"][-1]

    def test_wrong_data(self):
        errors, case = self.between_two("truncate", copy("bad", 12345, destination="node2/host0"), code=3)
        self.assertEqual((case["status"], case["time_us"]), ("invalid", None))
        self.assertRegex(errors, r"node2 \(.+\): transfer '#1' \(node1/host0 -> node2/host0\).*offset 12344")

    @unittest.skipIf(os.environ.get("XFERLAB_SANITIZED"), "a sanitizer cannot work under a limit on memory")
    def test_no_memory(self):
        errors, case = self.between_two(
            "starve", copy("trigger", 12345), copy("big", "512M", destination="node1/host0")
        )
        self.assertEqual((case["test"], case["status"]), ("big", "error"))
        self.assertRegex(errors, r"node1 \(.+\): cannot allocate")

    def test_a_hang(self):
        errors, case = self.between_two("hang", copy("stuck", 12345))
        self.assertEqual(case["status"], "timeout")
        self.assertRegex(errors, r"node1 \(.+\) did not answer")

    def test_a_death(self):
        errors, _ = self.between_two("die", copy("last", 12345), code=137)
        self.assertRegex(errors, r"node1 \(.+\) did not answer")

    def test_a_hang_of_the_leader(self):
        errors, case = self.between_two("hang", copy("stuck", 12345, "node0/host0", "node1/host0"), victim=0)
        self.assertRegex(case["reason"], r"^$|^node0 ")  # it has a row only if the launcher woke it before killing it
        self.assertRegex(errors, r"node0 \(.+\) did not answer")

    def test_a_hang_in_a_fleet(self):
        tests = [copy(name, 64, "host0", "host0") for name in ("before", "doomed")]
        errors, saved = self.suffer("hang", tests, "--fleet")
        self.assertEqual([one["node"] for one in saved["fleet"] if "hung or died" in one["problem"]], ["node1"])
        self.assertRegex(errors, r"node1 \(.+\) did not answer")
        self.assertEqual(
            [case["case_id"].split("/size")[0] for case in saved["cases"]],
            ["node0/before", "node1/before", "node2/before", "node0/doomed", "node2/doomed"],
        )


@needs_mpi
class Fleet(ProgramTest):
    def fleet(self, faults, *arguments, code):
        machine = self.write("m.json", {"base": "mi300x", "noise": {"round": 0.005}, "seed": 1, "faults": faults})
        how = ("--fleet", "--machine", machine, "--only", "gpu-links", "--set", "iterations=2")
        return self.xferlab("run", "healthcheck", *how, *arguments, nodes=4, code=code)

    def test_the_outlier_is_named_by_host_and_compare_finds_it(self):
        self.fleet([], "-o", "good.json", code=0)
        slow = {"from": "node2/gpu3", "to": "gpu5", "kind": "slow", "factor": 0.5}
        done = self.fleet([slow], "-o", "bad.json", code=1)
        host = os.uname().nodename
        self.assertIn(f"node2 ({host}): an outlier: gpu-links/pair=3-5", done.stderr)
        self.assertIn(f"node2 ({host}), gpu3 -> gpu5: ", done.stderr)
        self.assertEqual(self.xferlab("report", "bad.json", code=1).stdout, done.stdout)
        ranking = json.loads((self.folder / "bad.json").read_text())["fleet"]
        self.assertEqual([(one["node"], one["outlier"]) for one in ranking if one["outlier"]], [("node2", True)])
        self.assertAlmostEqual(ranking[0]["worst"], 0.5, delta=0.02)

        self.xferlab(
            "run", "healthcheck", "--machine=mi300x", "--only=gpu-links", "--set=iterations=2", "-o", "one.json"
        )
        for before in ("good.json", "one.json"):
            rows = self.rows("compare", before, "bad.json", code=1)
            self.assertEqual(len(rows), 4 * 56)
            worse = [row["b_case_id"] for row in rows if row["verdict"] == "worse"]
            self.assertEqual(worse, ["node2/gpu-links/pair=3-5/size=256MiB"])

    def test_wrong_data_on_one_node_is_its_row(self):
        self.fleet([{"from": "node1/gpu0", "to": "gpu1", "kind": "corrupt"}], "-o", "r.json", code=3)
        rows = self.rows("report", "r.json", code=3)
        self.assertEqual([row["node"] for row in rows if row["status"] != "ok"], ["node1"])
        self.assertEqual(len(rows), 4 * 56)


if __name__ == "__main__":
    unittest.main()
