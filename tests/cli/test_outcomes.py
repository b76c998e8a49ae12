"""What a run came to reaches every later command, and no output costs a file that is worth more."""

import itertools
import os
import subprocess
import unittest

from program import LINKS, PROGRAM, QUICK, ProgramTest, slow

ON = ("--machine", "mi300x")
RUN = ("run", *LINKS, *QUICK)
MISSED = ("--set", "expect={min_gb_per_s: 1000}")
COPY = {"size": "4K", "transfers": [{"from": "gpu0", "to": "gpu1"}]}
# The ways for nothing to run: unsupported, no memory, and skipped with and without a bound.
IDLE = (
    {"engine": "tdm"},
    {"size": "100T"},
    {"requires": {"gpus": 99}},
    {"requires": {"gpus": 99}, "expect": {"min_gpus": 99}},
)


class LaterCommands(ProgramTest):
    def test_report_exits_as_the_run_did(self):
        faulty = [("--machine", self.machine(1, [{"kind": kind}], name=kind)) for kind in ("corrupt", "hang")]
        runs = [(0, ON), (1, (*ON, *MISSED)), (3, faulty[0]), (4, faulty[1])]
        runs += [(4, (*ON, "--set", setting)) for setting in ("engine=tdm", "size=100T")]
        for number, (code, more) in enumerate(runs):
            for node in "ab":
                self.xferlab(*RUN, *more, "-o", self.write(f"{number}/{node}.json", ""), code=code)
            for how in ((), ("--strict",), ("--format", "csv")):
                self.xferlab("report", f"{number}/a.json", *how, code=code)
                self.xferlab("report", number, "--fleet", *how, code=code)
        self.xferlab("report", self.write("cut.json", self.read("0/a.json") | {"interrupted": True}), code=130)
        self.write("0/a.json.partial", self.read("cut.json"))
        self.assertIn("a.json.partial", self.xferlab("report", "0/a.json", code=4).stderr)

    def test_the_bounds_of_a_saved_b_and_of_the_latest_run_count(self):
        floor = {"expect": {"min_gb_per_s": 1000}}
        for bounded in (floor, floor | {"requires": {"gpus": 99}}):
            tests = [COPY | {"name": "fine"}, COPY | {"name": "bounded"} | bounded]
            run = ("run", self.write("d.json", {"tests": tests}), *ON)
            self.xferlab(*run, "--set", "expect=none", "-o", self.write("r/1.json", ""))
            self.xferlab(*run, "-o", self.write("r/2.json", ""), code=1)
            for command in (("compare", "r/1.json", "r/2.json"), ("compare", "r/1.json", "r"), ("trend", "r")):
                self.assertIn("2.json, ", self.document(*command, code=1)["summary"])
                self.xferlab(*command, "--only", "fine")
            self.xferlab("compare", "r/2.json", "r/1.json")

    def test_the_baseline_of_a_saved_b_is_not_asked_about(self):
        self.xferlab("run", *LINKS, *ON, "-o", "fast.json")
        slowed = ("--machine", self.machine(1, [slow(0.5)], {}))
        self.xferlab("run", *LINKS, *slowed, "--baseline", "fast.json", "-o", "slow.json", code=1)
        self.xferlab("compare", "slow.json", "slow.json")
        self.xferlab("compare", "slow.json", "slow.json", "--strict", code=1)


class KeptFiles(ProgramTest):
    def assert_kept(self, name, *command):
        path = self.folder / name
        before = path.read_bytes()
        for link in ("soft", "hard"):
            (self.folder / link).unlink(missing_ok=True)
        os.symlink(path, self.folder / "soft")
        os.link(path, self.folder / "hard")
        options = ["-o", "--trace"] if command[0] == "run" else ["-o"]
        names = (name, f"{self.folder}/../{self.folder.name}/{name}", "soft", "hard")
        for option, spelling in itertools.product(options, names):
            done = self.xferlab(*command, "--format", "json", option, spelling, code=2)
            self.assertIn("is an input", done.stderr, command)
            self.assertEqual(path.read_bytes(), before)

    def test_no_file_of_a_description_is_replaced(self):
        self.write("base.json", {"tests": [COPY | {"name": "copy", "engine_map": "map.csv"}]})
        self.write("map.csv", "0,4,1\n")
        self.write("matrix.csv", "0,4096\n4096,0\n")
        self.write("model/config.json", {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 64})
        cache = {"name": "kv", "kv_cache": {"config": "model", "tokens": 16}, "transfers": COPY["transfers"]}
        matrix = {"name": "matrix", "pattern": "all-to-all", "ranks": 2, "matrix": "matrix.csv"}
        self.write("d.json", {"extends": "base.json", "tests": [cache, matrix]})
        self.xferlab("run", "d.json", *ON, *QUICK)
        commands = itertools.cycle(("plan", "convert", "tune", "explain"))
        for name in ("d.json", "base.json", "map.csv", "matrix.csv", "model/config.json"):
            self.assert_kept(name, "run", "d.json", *ON)
            self.assert_kept(name, next(commands), "d.json", *ON)
        self.assert_kept("base.json", "run", "d.json", *ON, "--processes", 2)
        self.assert_kept("map.csv", "compare", "p2p", *ON, "--set-b", "engine_map=map.csv")

    def test_no_profile_is_replaced(self):
        copy = {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD (Pinned -> Device)", "ts": 1, "dur": 4}
        self.write("t.json", {"traceEvents": [copy | {"args": {"device": 0, "stream": 7, "bytes": 4096}}]})
        for command in ("run", "tune"):
            self.assert_kept("t.json", command, "t.json", *ON)

    def test_no_file_of_a_machine_is_replaced(self):
        self.write("topo.txt", "\tGPU0\tGPU1\nGPU0\t X \tNV18\nGPU1\tNV18\t X \n")
        self.write("m.json", {"base": "h100", "topology": "topo.txt"})
        for command in (("run", "p2p"), ("topology",), ("doctor",), ("calibrate",)):
            for name in ("m.json", "topo.txt"):
                self.assert_kept(name, *command, "--machine", "m.json")
        self.write("kfd/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\n")
        self.assert_kept("kfd/nodes/0/properties", "topology", "--machine", "kfd")

    def test_no_saved_results_that_are_read_are_replaced(self):
        for seed in range(2):
            self.xferlab(*RUN, "--machine", self.machine(seed), "-o", self.write(f"r/{seed}.json", ""))
        for command in (
            ("report", "r/1.json"),
            ("report", "r", "--fleet"),
            ("trend", "r"),
            ("compare", "r/0.json", "r/1.json"),
            (*RUN, *ON, "--baseline", "r"),
        ):
            self.assert_kept("r/1.json", *command)

    def test_a_run_in_which_nothing_ran_spares_good_results_and_is_not_hidden_by_them(self):
        good = ("run", self.write("good.json", {"tests": [COPY]}), *ON)
        self.xferlab(*good, "-o", self.write("nodes/other.json", ""))
        outputs = ("-o", "nodes/r.json", "-o", "r.csv", "-o", "r.prom", "--trace", "t.json")
        for idle, more in itertools.product(IDLE, ((), ("--processes", 2))):
            self.xferlab(*good, *outputs)
            self.xferlab("report", "nodes", "--fleet")
            before = {name: (self.folder / name).read_text() for name in ("nodes/r.json", "r.csv", "t.json")}
            done = self.xferlab("run", self.write("idle.json", {"tests": [COPY | idle]}), *ON, *outputs, *more, code=4)
            self.assertIn("r.json is left as it was", done.stderr)
            self.assertEqual({name: (self.folder / name).read_text() for name in before}, before)
            self.assertRegex((self.folder / "r.prom").read_text(), r"\nxferlab_exit_code.* 4\n")
            self.xferlab("report", "nodes/r.json.failed", code=4)
            self.assertIn("r.json.failed", self.xferlab("report", "nodes/r.json").stderr)
            self.xferlab("compare", "nodes/r.json", "nodes/other.json")
            self.xferlab("compare", "nodes/other.json", "nodes/r.json", code=4)
            self.xferlab("trend", "nodes", code=4)
            fleet = self.document("report", "nodes", "--fleet", code=None)["fleet"]
            self.assertEqual([one["node"] for one in fleet if one["outlier"]], ["r"])

    def test_so_do_the_other_commands(self):
        idle = self.write("idle.json", {"tests": [COPY | IDLE[1]]})
        self.xferlab("run", idle, *ON, "-o", "idle-results.json", code=4)
        self.xferlab(*RUN, *ON, "-o", "a.json")
        commands = (("tune", idle), ("explain", idle), ("compare", idle, idle), ("compare", "a.json", idle))
        for command in commands:
            for name in ("old.json", "old.md"):
                old = self.write(name, "old")
                self.xferlab(*command, *ON, "-o", old, code=4)
                self.assertEqual(old.read_text(), "old", command)
        self.xferlab("report", "idle-results.json", "-o", old, code=4)
        self.assertEqual(old.read_text(), "old")

    def test_a_hang_and_wrong_data_are_results(self):
        for kind, code in (("hang", 4), ("corrupt", 3)):
            self.xferlab(*RUN, *ON, "-o", "r.json")
            self.xferlab(*RUN, "--machine", self.machine(1, [{"kind": kind}]), "-o", "r.json", code=code)
            self.assertEqual(self.read("r.json")["exit_code"], code)

    def test_no_journal_stays_beside_a_complete_file(self):
        small = (self.write("d.json", {"tests": [COPY]}), *ON, *QUICK)
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for number, command in enumerate(
            (
                ("run", *small),
                ("run", *small, "--processes", "2"),
                ("run", *small, "--format", "csv", "-o", "/dev/full"),
                ("tune", *small),
                ("compare", *small, "--set-b", "iterations=3"),
                ("as", "transferbench", "cmdline", "1K", "1 1 G0 D0 G1", *ON),
            )
        ):
            for name in (f"{number}.json", f"{number}.csv"):
                words = [PROGRAM, *command, "-o", name]
                done = subprocess.run(words, cwd=self.folder, stdout=writer, stderr=subprocess.DEVNULL)
                self.assertNotEqual(done.returncode, 0)
                self.assertEqual([path.name for path in self.folder.glob(name + "*")], [name])


if __name__ == "__main__":
    unittest.main()
