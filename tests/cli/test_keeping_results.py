"""Results are never lost, and files of every released format version still open."""

import json
import os
import re
import signal
import subprocess
import time
import unittest

from program import PROGRAM, QUICK, ROOT, ProgramTest

COPY = [{"from": "host0", "to": "host0"}]
SWEEP = {"name": "sweep", "size": "1K..8K", "transfers": COPY}
ENDLESS = {"name": "endless", "size": 64, "warmup": 10**8, "rounds": 10**8, "transfers": COPY}


class NeverLost(ProgramTest):
    def kill_once_kept(self, pattern, row, *arguments, how=signal.SIGKILL):
        environment = os.environ | {"TMPDIR": str(self.folder)}
        with subprocess.Popen([PROGRAM, *arguments], cwd=self.folder, env=environment) as child:
            try:
                for _ in range(6000):
                    time.sleep(0.05)
                    for file in self.folder.glob(pattern):
                        text = file.read_text()
                        if text.endswith("}\n  ]\n}\n") and re.search(row, text):
                            return file
                    self.assertIsNone(child.poll())
            finally:
                child.send_signal(how)
        self.fail("no rows were kept")

    def kill_after_the_sweep(self, pattern, *arguments):
        self.write("t.json", {"tests": [SWEEP, ENDLESS]})
        return self.kill_once_kept(pattern, "size=8KiB", "run", "t.json", *arguments)

    def test_a_killed_sweep_keeps_its_rows_and_the_old_file(self):
        old = self.write("old.csv", "old")
        self.kill_after_the_sweep("r.json.partial", "-o", "old.csv", "-o", "r.json")
        self.assertEqual([row["validated"] for row in self.rows("report", "r.json", code=130)], ["true"] * 4)
        self.assertIn("interrupted", self.xferlab("report", "r.json.partial", code=130).stdout)
        self.assertEqual(old.read_text(), "old")
        self.xferlab("run", "t.json", "--only", "sweep", "--set", "size=1K", "-o", "r.json")
        self.assertEqual(len(self.rows("report", "r.json.partial.1", code=130)), 4)

    def test_an_interrupt_before_the_first_row_spares_the_old_file(self):
        old = self.write("old.json", "old")
        path = self.write("t.json", {"tests": [ENDLESS]})
        reader, terminal = os.openpty()
        with subprocess.Popen([PROGRAM, "run", path, "-o", old], stdout=subprocess.DEVNULL, stderr=terminal) as child:
            os.read(reader, 1)  # the progress bar
            child.terminate()
        os.close(reader)
        os.close(terminal)
        self.assertEqual((child.returncode, old.read_text()), (130, "old"))

    def test_it_does_so_with_no_output_file(self):
        self.assertEqual(len(self.rows("report", self.kill_after_the_sweep("xferlab-*.partial"), code=130)), 4)

    def test_a_killed_tuning_keeps_the_finalists_of_each_size_and_variant(self):
        sweep = SWEEP | {"size": ["4K", "8K"], "variants": {"near": {}, "far": {"from_offset": 64}}}
        self.write("t.json", {"tests": [sweep, ENDLESS]})
        last = 'sweep/far/[^"]*size=8KiB'
        kept = self.kill_once_kept("best.yaml.partial", last, "tune", "t.json", "-o", "best.yaml")
        rows = self.rows("report", kept, code=130)
        self.assertEqual(len({row["case_id"] for row in rows}), len(rows))
        self.assertEqual(
            {(row["test"], row["size_bytes"], row["validated"]) for row in rows},
            {(f"sweep/{variant}", size, "true") for variant in ("near", "far") for size in ("4096", "8192")},
        )

    def test_an_interrupted_tuning_spares_the_old_table_and_claims_only_its_sizes(self):
        self.write("t.json", {"tests": [{"pattern": "ag", "size": "1K..1G", "iterations": 4, "rounds": 1}]})
        old = self.write("old.yaml", "old")
        arguments = ("tune", "t.json", "--machine", "mi300x", "-o", "new.json", "-o", "old.yaml")
        self.kill_once_kept("new.json.partial", "size=2KiB", *arguments, how=signal.SIGINT)
        self.assertEqual(old.read_text(), "old")
        self.assertIn("up_to", json.loads((self.folder / "new.json").read_text())["tests"][0]["by_size"][-1])

    def test_one_output_cannot_replace_another_or_an_input(self):
        machine = self.write("m.json", {"base": "mi300x"})
        self.xferlab("run", "p2p", "--machine", machine, "-o", "r.json", "--trace", "./r.json", code=2)
        self.xferlab("topology", "--machine", machine, "-o", machine, code=2)

    def test_a_failed_write_hides_neither_wrong_data_nor_the_trace(self):
        machine = self.write("m.json", {"base": "mi300x", "faults": [{"kind": "corrupt"}]})
        arguments = ("p2p", "--set", "ranks=2", "--set", "size=1K", "--machine", machine, "--trace", "trace.json")
        self.assertIn("No space left", self.xferlab("run", *arguments, "-o", "/dev/full", code=3).stderr)
        self.assertTrue((self.folder / "trace.json").exists())

    def test_a_killed_comparison_keeps_both_sides(self):
        self.write("t.json", {"tests": [SWEEP]})
        arguments = ("t.json", "--set-b", "iterations=3", "--rounds", "1000", "-o", "c.md")
        kept = self.kill_once_kept("c.md.b.partial", "size=8KiB", "compare", *arguments)
        cases = self.document("report", kept, code=130)["cases"]
        self.assertEqual({len(one["rounds"][0]["samples_us"]) for one in cases}, {3})
        self.assertEqual([row["validated"] for row in self.rows("report", "c.md.a.partial", code=130)], ["true"] * 4)

    def test_a_finished_run_leaves_only_its_outputs(self):
        self.xferlab("run", self.write("t.json", {"tests": [SWEEP]}), "-o", "r.json")
        simulated = ("p2p", "--machine", "mi210", "--set", "size=1K", *QUICK)
        self.xferlab("tune", *simulated)
        self.xferlab("compare", *simulated, "--set-b", "size=1K")
        self.assertEqual(sorted(file.name for file in self.folder.iterdir()), ["r.json", "t.json"])

    def test_a_draft_of_another_container_with_the_same_process_id_is_left_alone(self):
        script = 'echo theirs > .xferlab-$$.tmp; exec "$@"'
        self.call("sh", "-c", script, "sh", PROGRAM, "topology", "--machine", "h100", "-o", "r.json")
        self.assertEqual([file.read_text() for file in self.folder.glob(".*")], ["theirs\n"])

    def test_a_path_is_checked_before_the_run(self):
        path = self.write("t.json", {"tests": [ENDLESS]})
        self.assertIn("cannot write", self.call(PROGRAM, "run", path, "-o", "no/r.json", code=2, timeout=60).stderr)

    def test_a_full_disk(self):
        path = self.write("t.json", {"tests": [SWEEP]})
        done = self.xferlab("run", path, "--format", "csv", "-o", "/dev/full", "-o", "r.json", code=4)
        self.assertIn("cannot write /dev/full: No space left on device", done.stderr)
        self.assertEqual((len(done.stdout.splitlines()), len(self.rows("report", "r.json"))), (5, 4))

        # Room for some rows only: the old file stays whole, and so do the rows that fitted.
        old = (self.folder / "r.json").read_text()
        done = self.call("prlimit", f"--fsize={len(old) * 2 // 3}", PROGRAM, "run", path, "-o", "r.json", code=4)
        self.assertIn("the rows are in r.json.partial", done.stderr)
        self.assertEqual((self.folder / "r.json").read_text(), old)
        self.assertIn(len(self.rows("report", "r.json.partial", code=130)), (1, 2))

    def test_a_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        command = [PROGRAM, "run", self.write("t.json", {"tests": [SWEEP]}), "-o", self.folder / "r.json"]
        done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
        os.close(writer)
        self.assertEqual(done.returncode, 4)
        self.assertIn("cannot write to standard output: Broken pipe", done.stderr)
        self.assertEqual(len(self.rows("report", "r.json")), 4)


class Formats(ProgramTest):
    def assert_holds(self, now, then, where):
        """A later release may add to a document, but not drop or change anything."""
        if isinstance(then, dict):
            if "bound_us" in then and "bottleneck_us" not in then:  # what the second release meant by a bound
                names = {"bound_us": "bottleneck_us", "of_bound": "of_bottleneck"}
                then = {names.get(key, key): value for key, value in then.items()}
            # The first release's margin was that of another figure than time_us.
            for key in then.keys() - {"margin"}:
                self.assert_holds(now.get(key), then[key], f"{where}.{key}")
        elif isinstance(then, list):
            self.assertEqual(len(now), len(then), where)
            for index, value in enumerate(then):
                self.assert_holds(now[index], value, f"{where}[{index}]")
        elif isinstance(then, float):
            self.assertAlmostEqual(now, then, delta=abs(then) * 1e-9, msg=where)
        else:
            self.assertEqual(now, then, where)

    def test_the_files_of_every_version_open_whole(self):
        versions = sorted((ROOT / "tests/formats").iterdir())
        self.assertTrue(versions)
        for folder in versions:
            for name in ("results.json", "fleet.json", "cluster.json"):
                now = self.document("report", folder / name, code=None)
                self.assert_holds(now, json.loads((folder / name).read_text()), name)
            machine = ("--machine", folder / "machine.yaml")
            now = self.rows("run", folder / "description.yaml", *machine, *QUICK, code=3)
            then = self.rows("report", folder / "results.json", code=3)
            for row in then:  # the simulator has since learnt to run kernels
                row["status"] = "ok" if row["engine"] == "kernel" else row["status"]
            for column in ("case_id", "status", "from", "to", "moved_bytes", "engine", "executor"):
                self.assertEqual([row[column] for row in now], [row[column] for row in then])

    def test_a_newer_version_is_refused_by_name(self):
        for command in (
            ("plan", self.write("d.yaml", "version: 2\nnew_key: 1\n")),
            ("topology", "--machine", self.write("m.yaml", "version: 2\nbase: mi999\n")),
            ("report", self.write("r.json", {"format": 2})),
        ):
            self.assertIn("this file has format version 2", self.xferlab(*command, code=2).stderr)


if __name__ == "__main__":
    unittest.main()
