"""The Python module's run() and use_tuning()."""

import os
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from arrays import needs_gpu, needs_module, torch, xferlab
from program import ProgramTest, wait_for

HOST = {"tests": [{"name": "t", "size": "1MiB", "transfers": [{"from": "host0", "to": "host0"}]}]}


@needs_module
class Run(ProgramTest):
    def test_rows_are_typed_and_hold_what_the_program_prints(self):
        rows = xferlab.run("p2p", machine="mi300x", set={"size": "1MiB", "ranks": ["gpu0", "gpu1"], "rounds": 2})
        printed = self.rows(*"run p2p --machine mi300x --set size=1MiB --set ranks=[gpu0,gpu1] --set rounds=2".split())
        self.assertEqual([row["case_id"] for row in rows], [row["case_id"] for row in printed])
        self.assertLessEqual(set(printed[0]), set(rows[0]))
        self.assertAlmostEqual(rows[0]["time_us"], float(printed[0]["time_us"]), places=5)
        for column, value in {
            "size_bytes": 1 << 20,
            "simulated": True,
            "status": "ok",
            "reason": None,
            "round_count": 2,
        }.items():
            self.assertEqual((type(rows[0][column]), rows[0][column]), (type(value), value))
        self.assertIs(type(rows[0]["gb_per_s"]), float)
        with self.assertRaises(KeyError):
            rows[0]["gb_per_sec"]

    def test_a_failing_case_is_a_row_with_the_same_columns_and_bad_input_raises(self):
        other = {"name": "u", "each": {"g": ["gpu99"]}, "transfers": [{"from": "host0", "to": "$g"}]}
        both = {"tests": [*HOST["tests"], other]}
        good, bad = xferlab.run(both, machine="h100")
        self.assertEqual((good["each_g"], bad["each_g"], bad["time_us"]), (None, "gpu99", None))
        self.assertEqual((list(good), bad["status"]), (list(bad), "unsupported"))
        self.assertEqual([row["test"] for row in xferlab.run(both, machine="h100", only="u")], ["u"])
        with self.assertRaisesRegex(ValueError, "did you mean 'size'"):
            xferlab.run(HOST, set={"sise": 1})
        with self.assertRaisesRegex(ValueError, "no machine"):
            xferlab.run(HOST, machine="abacus")

    def test_the_verdict_comes_with_the_rows(self):
        healthy = xferlab.run("healthcheck", machine="mi300x", only="gpu-links")
        self.assertEqual((healthy.passed, healthy.exit_code), (True, 0))
        machine = self.write("gone.json", {"base": "mi300x", "parts": {"gpu3": "none"}})
        rows = xferlab.run("healthcheck", machine=machine, only="gpu-links")
        self.assertEqual(({row["status"] for row in rows}, rows.passed, rows.exit_code), ({"ok"}, False, 1))
        self.assertRegex(rows.summary, "^SIMULATED: .*GPU")
        with self.assertRaisesRegex(RuntimeError, "nothing ran"):
            xferlab.run({"tests": [HOST["tests"][0] | {"requires": {"gpus": 9}}]}, machine="h100")

    def test_it_releases_the_interpreter_and_leaves_the_callers_processors(self):
        busy = {"tests": [{"name": "t", "transfers": [{"compute": "100ms", "on": "host0"}]}]}
        with ThreadPoolExecutor(1) as pool:
            caller = pool.submit(threading.get_native_id).result()
            threads = set(os.listdir("/proc/self/task"))
            run, seen = pool.submit(xferlab.run, busy, set={"rounds": 1, "iterations": 3, "warmup": 0}), []
            while not run.done():
                seen.append(os.sched_getaffinity(caller))
                time.sleep(0.001)
            self.assertEqual(run.result()[0]["status"], "ok")
            self.assertGreater(len(seen), 5)
            self.assertTrue(all(one == os.sched_getaffinity(0) for one in seen))
            wait_for(lambda: set(os.listdir("/proc/self/task")) <= threads)

    @needs_gpu
    def test_it_leaves_the_current_gpu(self):
        for device in range(torch.cuda.device_count()):
            with torch.cuda.device(device):
                kept, processors = torch.ones(4, device="cuda"), os.sched_getaffinity(0)
                rows = xferlab.run("host-device", only="host-to-device", set={"size": "4KiB"})
                self.assertEqual({row["status"] for row in rows}, {"ok"})
                self.assertEqual((torch.cuda.current_device(), os.sched_getaffinity(0)), (device, processors))
                self.assertEqual(kept.sum().item(), 4)


@needs_module
class Tuning(ProgramTest):
    def test_a_file_that_cannot_serve_is_refused_with_the_cause(self):
        self.write("host.json", HOST)
        self.xferlab("tune", "host.json", "--set", "size=4KiB", "--set", "rounds=1", "-o", "here.yaml")
        self.xferlab(
            "tune",
            "library",
            "--machine",
            "h100",
            "--only",
            "list-4",
            "--set",
            "size=16KiB",
            "-o",
            "model.json",
        )
        copies = self.read("model.json")["x-tuned"]["copies"]
        self.assertEqual([(one["layout"], one["runs"], one["run_bytes"]) for one in copies], [("list", 4, 16384)] * 3)
        self.assertLessEqual({"dma", "kernel"}, set(copies[0]["times_us"]))
        for name, cause in (
            ("host.json", "not a description that 'xferlab tune --output' wrote"),
            ("here.yaml", "no plain copy with a GPU"),
            ("model.json", "simulated machine"),
            ("none.yaml", "none.yaml"),
        ):
            with self.subTest(name), self.assertRaisesRegex(ValueError, cause):
                xferlab.use_tuning(self.folder / name)

    def test_ways_that_cannot_win_without_prelaunch_are_timed_all_the_same(self):
        self.xferlab("tune", "library", "--machine", "h100", "--only", "list-4", "-o", "t.json")
        copies = self.read("t.json")["x-tuned"]["copies"]
        self.assertEqual([{"dma", "kernel"} <= set(one["times_us"]) for one in copies], [True] * 9)

    @needs_gpu
    def test_copies_take_the_tuned_way(self):
        self.xferlab("tune", "library", "--only", "pageable", "--set", "size=4MiB", "-o", "tuned.json")
        self.addCleanup(xferlab.use_tuning, None)
        document = self.read("tuned.json")
        source = torch.arange(1 << 20, dtype=torch.float32)
        for way in ("dma", "staged"):
            for one in document["x-tuned"]["copies"]:
                one["times_us"] |= {"dma": 2, "staged": 2, way: 1}
            xferlab.use_tuning(self.write("tuned.json", document))
            there, back = torch.zeros_like(source, device="cuda"), torch.zeros_like(source)
            for dst, src in ((there, source), (back, there)):
                self.assertRegex(xferlab.explain(dst, src), f"^{way}: .*; as tuned$")
                xferlab.copy(dst, src)
            self.assertTrue(torch.equal(back, source))


if __name__ == "__main__":
    unittest.main()
