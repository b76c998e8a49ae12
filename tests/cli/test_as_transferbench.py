"""`xferlab as transferbench`, and what the suites that read TransferBench's output rely on."""

import csv
import os
import re
import signal
import statistics
import subprocess
import time
import unittest
from unittest import mock

from program import PROGRAM, ProgramTest, slow

# ROCm's acceptance suite ignores the exit code, and fails a node whose output has one of these, in any letter case.
ALARMS = ("test fail ", "test error ", "abort", "traceback", "no such file", "fatal")
BRIEF = {"NUM_ITERATIONS": 2, "NUM_WARMUPS": 0}
PRESETS = {
    "p2p": {"NUM_GPU_DEVICES": 2},
    "a2a": {"NUM_GPU_DEVICES": 2},
    "a2asweep": {"NUM_GPU_DEVICES": 2, "NUM_SUB_EXECS": 4, "UNROLLS": 2},
    "scaling": {"NUM_GPU_DEVICES": 2, "SWEEP_MIN": 32},
    "schmoo": {"SWEEP_MIN": 32},
}


def numbers(text, start):
    """Those of the first line that begins so, after its borders."""
    lines = (line.replace("│", " ").strip() for line in text.splitlines())
    line = next(line for line in lines if line.startswith(start))
    return [float(word) for word in re.findall(r"\d+\.\d+", line)]


class AsTransferBench(ProgramTest):
    def act(self, *arguments, machine="mi300x", code=0, **variables):
        with mock.patch.dict(os.environ, {name: str(value) for name, value in (BRIEF | variables).items()}):
            done = self.xferlab("as", "transferbench", *arguments, "--machine", machine, code=code)
        alarmed = any(word in done.stdout.lower() for word in ALARMS)
        self.assertEqual(alarmed, code != 0, done.stdout)
        return done

    def measure(self, *arguments, **how):
        text = self.act(*arguments, "--output", "r.csv", "--output=r.json", **how).stdout
        self.assertRegex(text, r"\Axferlab .* SIMULATED")
        with (self.folder / "r.csv").open() as file:
            return text, list(csv.DictReader(file))

    def described(self, *arguments, **how):
        path = self.write("d.yaml", self.act(*arguments, "--describe", **how).stdout)
        return self.document("plan", path, "--machine", how.get("machine", "mi300x"))["cases"]

    def faulty(self, *faults, base="mi300x", **keys):
        return self.write("m.json", {"base": base, "faults": list(faults), **keys})

    def assertFigures(self, found, expected, delta=0.006):
        self.assertEqual(len(found), len(expected), found)
        for one, other in zip(found, expected, strict=True):
            self.assertAlmostEqual(one, other, delta=delta)

    def test_p2p_has_four_numbers_in_its_averages_and_the_last_is_between_gpus(self):
        for base in ("mi300x", "h100"):
            machine = self.faulty(slow(0.5, from_="gpu2", to="gpu0"), base=base)
            text, rows = self.measure("p2p", machine=machine, NUM_GPU_DEVICES=3)
            rate = {row["test"]: float(row["gb_per_s"]) for row in rows}
            one_way = [rate[f"gpu{a}-to-gpu{b}"] for a in range(3) for b in range(3) if a != b]
            self.assertFigures(numbers(text, "Averages (During UniDir):")[3:], [statistics.mean(one_way)])
            self.assertFigures(numbers(text, "GPU 02  ->")[2:], [rate[f"gpu2-to-gpu{b}"] for b in range(3)])
            both = text[text.index("Bidirectional") :]
            out = [numbers(both, f"GPU 0{a}  ->") for a in range(3)]
            self.assertFigures(numbers(both, "Averages (During  BiDir):")[3:], [statistics.mean(sum(out, []))], 0.011)
            self.assertFigures([out[0][0]], [rate["gpu0-and-gpu1"] / 2])
            self.assertLess(out[2][0], 0.7 * out[0][1])
            self.assertEqual(numbers(both, "GPU 00 <- ")[1], out[2][0])
            self.assertFigures(numbers(both, "GPU 00 <->")[1:], [out[0][1] + out[2][0]], 0.011)
            self.assertIn("were not measured", text)

    def test_a2a_totals_what_each_gpu_sends_and_receives(self):
        text, (row,) = self.measure("a2a", machine=self.faulty(slow(0.5, from_="gpu1", to="gpu6")))
        transfers = self.read("r.json")["cases"][0]["transfers"]
        rate = {(one["from"][3], one["to"][3]): one["bytes"] / one["mean_us"] / 1e3 for one in transfers}
        received = [sum(value for (_, to), value in rate.items() if to == gpu) for gpu in "01234567"]
        self.assertRegex(text, r"RTotal +│( +[\d.]+){8} ")
        self.assertFigures(numbers(text, "RTotal")[:9], [*received, sum(received)])
        sent = [value for (sender, _), value in rate.items() if sender == "1"]
        self.assertFigures(numbers(text, "GPU 01"), [*sent, sum(sent), 7 * rate["1", "6"]])
        self.assertFigures(numbers(text, "Average   bandwidth (GPU Timed):"), [sum(received) / 56])
        self.assertFigures(numbers(text, "Aggregate bandwidth (CPU Timed):"), [float(row["gb_per_s"])])
        self.assertIn("timed by the host", text)

    def test_a2a_variables(self):
        def first(machine="mi300x", **variables):
            transfers = self.described("a2a", machine=machine, **{"NUM_GPU_DEVICES": 3} | variables)[0]["transfers"]
            return len(transfers), *(transfers[0][key] for key in ("from", "by", "to", "engine"))

        self.assertEqual(first(), (6, ["gpu0:uncached"], "gpu0", ["gpu1:uncached"], "kernel"))
        self.assertEqual(first("h100", USE_REMOTE_READ=1, USE_DMA_EXEC=1), (6, ["gpu0"], "gpu1", ["gpu1"], "dma"))
        self.assertEqual(first(MEM_TYPE=1, A2A_LOCAL=1, A2A_MODE=1), (9, ["gpu0:fine"], "gpu0", [], "kernel"))
        self.assertEqual(
            first(USE_FINE_GRAIN=0, A2A_MODE="2:2", NUM_QUEUE_PAIRS=1),
            (9, ["gpu0", "gpu0"], "gpu0", ["gpu1", "gpu0"], "kernel"),
        )
        broken = self.faulty(parts={"gpu0 <-> gpu1": "none"})
        self.assertEqual([first(broken, A2A_DIRECT=direct)[0] for direct in (1, 0)], [4, 6])

    def test_a2asweep_shows_the_slowest_gpu(self):
        machine = self.faulty(slow(0.5, from_="gpu1", to="gpu0"))
        sweep = {"machine": machine, "NUM_GPU_DEVICES": 3, "NUM_SUB_EXECS": "1,4", "UNROLLS": "2,3"}
        text, rows = self.measure("a2asweep", **sweep)
        self.assertIn("#CUs\\Unroll  2(Min) \n", text)
        self.assertEqual([(row["workers"], row["clock"]) for row in rows], [("1", "gpu"), ("4", "gpu")])
        slowest = numbers(text, "4 ")
        self.assertFigures(numbers(text, "1 ") + slowest, [float(row["gb_per_s"]) / 3 for row in rows])
        done = self.act("a2asweep", SHOW_MIN_ONLY=0, **sweep)
        low, high = numbers(done.stdout, "4 ")
        self.assertFigures([low], slowest, 0.2)
        self.assertGreater(high, 1.8 * low)
        self.assertIn("the rest of UNROLLS is left out", done.stderr)
        spray = self.described("a2asweep", USE_SPRAY=1, NUM_SUB_EXECS=2, UNROLLS=1)[0]["transfers"]
        self.assertEqual((len(spray), len(spray[0]["from"]), len(spray[0]["to"])), (8, 7, 7))

    def test_scaling_has_gpu0_third_in_its_best_row(self):
        text, rows = self.measure("scaling", NUM_GPU_DEVICES=2, SWEEP_MIN=31, GFX_UNROLL=32, GFX_TEMPORAL=3)
        best = re.search(r"^ Best +(?:[\d.]+\( *\d+\) +){2}([\d.]+)\( *(\d+)\)", text, re.M)
        local = max(float(row["gb_per_s"]) for row in rows if row["to"] == "gpu0")
        self.assertFigures([float(best[1]), int(best[2])], [local, 32])
        case = self.read("r.json")["cases"][0]
        self.assertEqual([case[key] for key in ("threads", "unroll", "hints", "clock")], [1024, 8, "streaming", "gpu"])

    def test_schmoo_has_six_figures_after_the_count(self):
        text, rows = self.measure("schmoo", "9M", SWEEP_MIN=32, LOCAL_IDX=2, REMOTE_IDX=5)
        self.assertEqual(
            [row["from"] + ">" + row["to"] for row in rows],
            ["gpu2>none", "none>gpu2", "gpu2>gpu2", "gpu5>none", "none>gpu5", "gpu2>gpu5"],
        )
        self.assertFigures(numbers(text, "32 "), [float(row["gb_per_s"]) for row in rows])

    def test_healthcheck_names_what_misses_its_floor(self):
        machine = self.faulty(slow(0.9, from_="gpu3", to="gpu5"), slow(0.85, from_="host0", to="gpu1"))
        done = self.act("healthcheck", "--output", "r.json", machine=machine, code=1)
        self.assertEqual(re.findall(r"\.{8}(\w+)", done.stdout), ["PASS"] * 4 + ["FAIL", "PASS", "PASS", "FAIL"])
        self.assertRegex(done.stdout, r"\n GPU 01: Measured:  47\.\d\d GB/s +Criteria:  48\.50 GB/s\n")
        saved = self.read("r.json")
        self.assertEqual((saved["verdict"], saved["findings"][-1]["culprit"]), ("fail", "GPU 03 to GPU 05"))
        self.assertIn("NUM_ITERATIONS is set, and has no effect", done.stderr)
        self.assertIn("found 7", self.act("healthcheck", machine=self.faulty(gpus=7), code=1).stdout)

    def test_healthcheck_holds_other_gpus_to_their_hardware(self):
        self.assertEqual(self.act("healthcheck", machine=self.faulty(base="h100", gpus=2)).stdout.count("PASS"), 8)
        machine = self.faulty(slow(0.5, from_="gpu1", to="gpu0"), base="h100", gpus=2)
        self.assertIn("\n GPU 01 to GPU 00: Measured", self.act("healthcheck", machine=machine, code=1).stdout)

    def test_healthcheck_does_not_fail_what_has_no_floor(self):
        text = self.act(
            "healthcheck",
            machine=self.faulty(base="h100", gpus=2, parts={"gpu0 memory": "none", "gpu1 memory": "none"}),
        ).stdout
        self.assertEqual(re.findall(r"\.\.([A-Z ]+)", text), ["NOT JUDGED"] * 4 + ["PASS"] * 4)
        self.assertNotIn("FAIL", text)

    def test_wrong_data_leaves_no_summary_to_pass(self):
        machine = self.faulty({"kind": "corrupt", "from": "gpu0", "to": "gpu1"}, gpus=2, base="h100")
        others = {("healthcheck",): {}, ("cmdline", "9M", "1 4 G0 G0 G1"): {}}
        for arguments, variables in ({(name, "9M"): own for name, own in PRESETS.items()} | others).items():
            with self.subTest(arguments[0]):
                text = self.act(*arguments, machine=machine, code=1, **variables).stdout
                self.assertRegex(text, r"\[ERROR\] .*: invalid: .*wrong data")
                self.assertNotRegex(text, r"Averages|RTotal|Best|Aggregate|\n +32( +[\d.]+){6} +\n|all copies.*PASS")

    def test_a_file_has_the_gpus_time_for_a_transfer_and_the_hosts_for_the_aggregate(self):
        path = self.write("a.cfg", "\ufeff## first\r\n1 4 (G0->G0->G0)\r\n\r\n2 4 (G0 G0 G1) (G0 G0 G2)\r\n")
        text, rows = self.measure(path, "16m")
        self.assertEqual([row["clock"] for row in rows], ["gpu", "host", "host"])
        self.assertFigures(numbers(text, "Transfer 0")[:1], [float(rows[0]["gb_per_s"])])
        self.assertFigures(numbers(text, "Aggregate (CPU)")[:1], [float(rows[1]["gb_per_s"])])
        self.assertEqual(re.findall(r"^(?:##|Test ).*", text, re.M), ["## first", "Test 1:", "Test 2:"])
        self.assertIn("by the host, with their launch, in test2.", text)
        self.assertEqual({row["clock"] for row in self.measure(path, "16m", USE_HIP_EVENTS=0)[1]}, {"host"})

    def test_size_0_sweeps_and_a_count_of_0_shows_the_best(self):
        sweep = {"SWEEP_MIN_POW2": 24, "SWEEP_MAX_POW2": 24, "SAMPLING_FACTOR": 2, "MAX_VAR_SUBEXEC": 3}
        text = self.act("cmdline", "0", "1", "0", "G0", "G0", "G0", **sweep).stdout
        self.assertEqual(re.findall(r"(\d+) bytes │ G0 -> G0:(\d)", text), [("16777216", "3"), ("25165824", "3")])
        self.assertEqual(self.act("cmdline", "0", "-1 (G0 D0 G1 1 4K)").stdout.count("Test "), 1)

    def test_dryrun_and_no_arguments(self):
        text = self.act("dryrun", "1M", "2 4 (G[0,9]P2->D0.2->G1G2)", "(N G0 C1)").stdout
        self.assertEqual(
            text.splitlines()[3:],
            [
                "Transfer     0: (G0P2->D0.2->G1G2)",
                "Transfer     1: (G9P2->D0.2->G1G2)",
                "Transfer     2: (N->G0->C1)",
            ],
        )
        self.assertRegex(self.act().stdout, r"(?s)Usage:.* 8 GPU device\(s\).*\n GPU 01 \| XGMI-1 \| N/A ")
        self.assertIn("\nNumGpus,8\n", self.act(OUTPUT_TO_CSV=1).stdout)

    def test_a_variable_applies_or_gets_a_warning(self):
        done = self.act("a2a", "9M", "-o", "r.json", NUM_GPU_DEVICES=2, P2P_MODE=1, CU_MASK=1, GFX_TEMPORAL=1)
        self.assertEqual(
            sorted(re.findall(r"(\w+) is set, and has no effect", done.stderr)), ["CU_MASK", "GFX_TEMPORAL", "P2P_MODE"]
        )
        self.assertRegex(done.stdout, r"\nNUM_GPU_DEVICES += +2 : ")
        self.assertEqual(
            sorted(remark.split("=")[0] for remark in self.read("r.json")["remarks"]),
            ["NUM_GPU_DEVICES", "NUM_ITERATIONS", "NUM_WARMUPS"],
        )
        text = self.act("a2a", "9M", NUM_GPU_DEVICES=2, HIDE_ENV=1, OUTPUT_TO_CSV=1).stdout
        self.assertRegex(text, r"(?s)SIMULATED.*\n +RTotal , +[\d.]+ , ")
        self.assertNotIn("NUM_GPU_DEVICES", text)
        self.assertIn("GFX_UNROLL is set", self.act("cmdline", "9M", "1 1 G0 D0 G1", GFX_UNROLL=2).stderr)

    def test_what_cannot_run_is_an_error(self):
        for arguments, variables, cause in (
            (["smoketest"], {}, "but not smoketest; 'xferlab run smoketest'"),
            (["a2b"], {}, "did you mean 'a2a'"),
            (["p2p", "64MB"], {}, "would not read '64MB'"),
            (["p2p", "6"], {}, "multiple of 4"),
            (["p2p", "0"], {}, "a size above 0"),
            (["p2p", "--machin"], {}, "did you mean '--machine'"),
            (["p2p"], {"NUM_GPU_DEVICES": 9}, "NUM_GPU_DEVICES"),
            (["p2p"], {"USE_GPU_DMA": "yes"}, "USE_GPU_DMA"),
            (["a2a"], {"NUM_GPU_DEVICES": 1}, "no pair"),
            (["schmoo"], {"SWEEP_MIN": 33}, "above SWEEP_MAX"),
            (["cmdline", "1 4 G0 G0 G1"], {}, "takes a size and then a test"),
            (["cmdline", "1M", "1 4 G0 X0 G1"], {}, "cmdline:1:8: unknown executor"),
            (["cmdline", "1M", "1 4 G0 G0 G9"], {}, "there is no gpu9"),
            (["cmdline", "1M", "1 4 R0G0 R0N R1G0"], {}, "requires 2 nodes"),
            (["a2a", "--output", "missing/r.json"], {}, "missing"),
        ):
            with self.subTest(arguments, **variables):
                self.assertIn(cause, self.act(*arguments, code=1, **variables).stdout)

    def test_a_link_acts_as_it_and_moves_real_bytes(self):
        link = self.folder / "TransferBench"
        link.symlink_to(os.path.abspath(PROGRAM))
        text = self.call(link, "cmdline", "64K", "1 1 (C0->C0->C0)", "--output", "r.json").stdout
        self.assertNotIn("SIMULATED", text)
        self.assertIn("65536 bytes │ C0 -> C0:1 -> C0\n", text)
        self.assertEqual(
            [(row["validated"], row["samples"]) for row in self.rows("report", "r.json")], [("true", "10")]
        )
        self.assertIn("SIMULATED", self.xferlab("as", "--machine", "h100", "TransferBenchCuda").stdout)
        self.assertIn("did you mean 'transferbench'", self.xferlab("as", "transferbnch", code=2).stderr)

    def test_a_negative_count_of_iterations_is_seconds(self):
        line = ("cmdline", "1M", "1 4 (G0->G0->G1)")
        start = time.monotonic()
        text, [row] = self.measure(*line, NUM_ITERATIONS=-1, USE_HIP_EVENTS=0)
        self.assertGreater(time.monotonic() - start, 1)
        self.assertGreater(int(row["samples"]), 10)
        self.assertRegex(text, r"NUM_ITERATIONS += +-1 : seconds")
        self.assertIn("NUM_ITERATIONS", self.act(*line, NUM_ITERATIONS="-soon", code=1).stdout)

    def test_an_interrupt_keeps_the_rows_and_prints_no_summary(self):
        command = [os.path.abspath(PROGRAM), "as", "transferbench", "scaling", "--machine", "mi300x", "-o", "r.json"]
        environment = os.environ | {"SWEEP_MAX": "100", "NUM_ITERATIONS": "500"}
        with subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True) as running:
            while running.poll() is None and not (self.folder / "r.json.partial").exists():
                time.sleep(0.02)
            running.send_signal(signal.SIGINT)
            text = running.communicate()[0]
        self.assertEqual(running.returncode, 130)
        self.assertIn("fatal: the run was interrupted", text)
        self.assertNotIn("Best", text)
        self.assertTrue(self.read("r.json")["interrupted"])


if __name__ == "__main__":
    unittest.main()
