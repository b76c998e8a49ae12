"""`xferlab as transferbench`, and what the suites that read TransferBench's output rely on."""

import csv
import os
import random
import re
import signal
import statistics
import subprocess
import time
import unittest
from unittest import mock

from program import PROGRAM, ROOT, ProgramTest, slow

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


class DropInTest(ProgramTest):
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


class AsTransferBench(DropInTest):
    def test_p2p_has_four_numbers_in_its_averages_and_the_last_is_between_gpus(self):
        for base in ("mi300x", "h100"):
            machine = self.faulty(slow(0.5, from_="gpu2", to="gpu0"), base=base)
            text, rows = self.measure("p2p", machine=machine, NUM_GPU_DEVICES=3)
            rate = {row["test"]: float(row["gb_per_s"]) for row in rows}
            one_way = [rate[f"gpu{a}-to-gpu{b}"] for a in range(3) for b in range(3) if a != b]
            self.assertFigures(numbers(text, "Averages (During UniDir):")[3:], [statistics.mean(one_way)])
            self.assertFigures(numbers(text, "GPU 02  ->")[2:], [rate[f"gpu2-to-gpu{b}"] for b in range(3)])
            both = text[text.index("Bidirectional") :]
            out = [numbers(both, f"GPU 0{a}  ->")[2:] for a in range(3)]
            self.assertFigures(numbers(both, "Averages (During  BiDir):")[3:], [statistics.mean(sum(out, []))], 0.011)
            self.assertFigures([out[0][0]], [rate["gpu0-and-gpu1"] / 2])
            self.assertLess(out[2][0], 0.7 * out[0][1])
            self.assertEqual(numbers(both, "GPU 00 <- ")[3], out[2][0])
            self.assertFigures(numbers(both, "GPU 00 <->")[3:], [out[0][1] + out[2][0]], 0.011)

    def test_p2p_measures_between_cpus_and_gpus_and_says_what_worked(self):
        machine = self.faulty(slow(0.25, from_="host0", to="gpu1"), gpus=2)
        for variables, worker, said in (
            ({}, ("gpu1", "kernel"), "from a CPU to a GPU is made by that GPU's kernel"),
            ({"USE_GPU_DMA": 1}, ("gpu1", "sdma"), "from a CPU to a GPU is made by that GPU's copy engine"),
            ({"USE_REMOTE_READ": 1}, ("gpu1", "kernel"), "from a GPU to a CPU is made by that GPU's kernel"),
            ({"GPU_MEM_TYPE": 3}, ("host0", "cpu"), None),
        ):
            with self.subTest(**variables):
                text, rows = self.measure("p2p", machine=machine, NUM_CPU_DEVICES=1, **variables)
                saved = self.read("r.json")
                (upload,) = next(case for case in saved["cases"] if case["test"] == "host0-to-gpu1")["transfers"]
                self.assertEqual((upload["by"], upload["engine"]), worker)
                rate = {row["test"]: float(row["gb_per_s"]) for row in rows}
                uploads = [rate["host0-to-gpu0"], rate["host0-to-gpu1"]]
                self.assertLess(uploads[1], 0.6 * uploads[0])
                self.assertFigures(numbers(text, "CPU 00  ->")[1:], uploads)
                self.assertFigures(numbers(text, "Averages (During UniDir):")[:1], [statistics.mean(uploads)])
                self.assertEqual(len(numbers(text, "Averages (During  BiDir):")), 3)
                self.assertNotRegex(text, r" 0\.00\b")
                for words in (text, " ".join(saved["remarks"])):
                    self.assertIn(said, words) if said else self.assertNotIn("CPU threads", words)

    def test_a2a_has_no_total_for_a_gpu_that_it_leaves_out(self):
        machine = self.faulty(gpus=3, parts={"gpu0 <-> gpu2": "none", "gpu1 <-> gpu2": "none"})
        text = self.act("a2a", machine=machine).stdout
        self.assertEqual((numbers(text, "GPU 02"), len(numbers(text, "RTotal"))), ([], 4))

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

    def test_healthcheck_does_not_hold_a_plain_kernel_to_the_floors_of_a_tuned_one(self):
        for factor, code in ((0.8, 0), (0.6, 1)):
            self.act("healthcheck", machine=self.faulty(slow(factor, part="gpu2 memory")), code=code)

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
        done = self.act("a2a", "9M", "-o", "r.json", NUM_GPU_DEVICES=2, P2P_MODE=1, TB_VERBOSE=1, CLOSEST_NIC=1)
        self.assertEqual(
            sorted(re.findall(r"(\w+) is set, and has no effect", done.stderr)),
            ["CLOSEST_NIC", "P2P_MODE", "TB_VERBOSE"],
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
            (["rings"], {}, "but not rings; 'xferlab run rings'"),
            (["a2a", "1M", "many"], {}, "the argument for NUM_SUB_EXEC"),
            (["a2a", "1M", "8"], {"NUM_SUB_EXEC": 4}, "stands for NUM_SUB_EXEC, which is set to 4"),
            (["a2a"], {"GFX_TEMPORAL": 1}, "GFX_TEMPORAL=1"),
            (["a2a"], {"NUM_SUBITERATIONS": 0}, "NUM_SUBITERATIONS"),
            (["p2p"], {"NUM_SUBITERATIONS": 500000}, "NUM_SUBITERATIONS=500000 makes"),
            (["a2a"], {"SHOW_DETAILS": 1, "SHOW_PERCENTILES": "50,100"}, "SHOW_PERCENTILES"),
            (["smoketest"], {"TEST_LIST": "3-17"}, "TEST_LIST"),
            (["smoketest"], {"SIZE_LIST": "1K,64MB"}, "would not read '64MB'"),
            (["smoketest", "4"], {"TEST_LIST": "gfx"}, "would test nothing"),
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
        noisy = self.machine()  # so that every run is simulated, which takes long enough to interrupt
        command = [os.path.abspath(PROGRAM), "as", "transferbench", "scaling", "--machine", noisy, "-o", "r.json"]
        environment = os.environ | {"SWEEP_MAX": "100", "NUM_ITERATIONS": "5000"}
        with subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True) as running:
            while running.poll() is None and not (self.folder / "r.json.partial").exists():
                time.sleep(0.02)
            running.send_signal(signal.SIGINT)
            text = running.communicate()[0]
        self.assertEqual(running.returncode, 130)
        self.assertIn("fatal: the run was interrupted", text)
        self.assertNotIn("Best", text)
        self.assertTrue(self.read("r.json")["interrupted"])


class BadInput(DropInTest):
    def test_its_line_has_the_place_and_the_cause_and_no_second_mark(self):
        self.write("error: 1.cfg", "1 -4 (G0 D0 G1)\n")
        line = self.act("error: 1.cfg", code=1).stdout
        self.assertRegex(line, r"\A\[ERROR\] fatal: error: 1\.cfg:1:\d+: (?!error).*cannot be negative.*\n\Z")


class Runs(DropInTest):
    def test_each_run_and_the_percentiles_of_each_transfer(self):
        draw = random.Random(1)
        for seed in range(8):
            count, percents = draw.choice([1, 2, 9, 10, 25]), sorted(draw.sample(range(1, 100), 2))
            variables = {"NUM_ITERATIONS": count, "NUM_SUBITERATIONS": 1 + seed % 3, "ALWAYS_VALIDATE": seed % 2}
            variables |= {"SHOW_ITERATIONS": 1, "SHOW_PERCENTILES": f"{percents[1]}, {percents[0]}"}
            with self.subTest(**variables):
                machine = self.machine(seed, [slow(0.5, from_="gpu2", to="gpu3")])
                text = self.act("cmdline", "2G", "2 8 (G0 G0 G1) (G2 G2 G3)", machine=machine, **variables).stdout
                means = []
                for part in text.split("Executor:")[1:]:
                    runs = re.findall(r"Iter (\d+) +│ +([\d.]+) GB/s │ +([\d.]+) ms", part)
                    order, rates, times = ([float(run[i]) for run in runs] for i in range(3))
                    self.assertEqual((sorted(order), times), (list(range(1, count + 1)), sorted(times)))
                    self.assertEqual(len(set(times)) > 1, count > 1)
                    rate, mean = numbers(part, "Transfer")
                    self.assertFigures([mean], [statistics.mean(times)], 0.002)
                    spread = statistics.mean((one - rate) ** 2 for one in rates) ** 0.5
                    self.assertFigures(numbers(part, "StandardDev"), [spread, statistics.pstdev(times)], 0.002)
                    cuts = statistics.quantiles(times, n=100, method="inclusive") if count > 1 else times * 99
                    self.assertEqual(re.findall(r" p(\d+) ", part), list(map(str, percents)))
                    shown = [numbers(part, f"p{percent} ")[1] for percent in percents]
                    self.assertFigures(shown, [cuts[percent - 1] for percent in percents], 0.002)
                    means.append(mean)
                self.assertAlmostEqual(means[1] / means[0], 2, delta=0.3)

    def test_p2p_shows_the_spread_and_a_timed_run_its_percentiles(self):
        few = {"NUM_CPU_DEVICES": 0, "NUM_GPU_DEVICES": 2, "NUM_ITERATIONS": 5, "P2P_MODE": 1}
        text, _ = self.measure("p2p", machine=self.machine(), SHOW_ITERATIONS=1, **few)
        case = self.read("r.json")["cases"][1]
        rates = [2**28 / us / 1e3 for us in case["rounds"][0]["samples_us"]]
        shown = [numbers(text, f"GPU 00 {word}")[1] for word in ("min", "max", " sd")]
        self.assertFigures(shown, [min(rates), max(rates), statistics.pstdev(rates)], 0.02)
        timed = {"NUM_ITERATIONS": -1, "USE_HIP_EVENTS": 0, "SHOW_PERCENTILES": "1,99"}
        text = self.act("cmdline", "1G", "1 8 G0 G0 G1", machine=self.machine(), **timed).stdout
        self.assertLess(numbers(text, "p1 ")[1], 0.97 * numbers(text, "Transfer 0")[1])
        self.assertGreater(numbers(text, "p99 ")[1], 1.03 * numbers(text, "Transfer 0")[1])

    def test_subiterations_share_the_time_of_one_launch(self):
        line = ("cmdline", "64K", "2 4 (G0 G0 G1) (G2 D2 G3G4)")
        once = self.act(*line).stdout
        text, [row] = self.measure(*line, NUM_SUBITERATIONS=50)
        self.assertEqual(re.findall(r"\d+ bytes │ G.*", text), re.findall(r"\d+ bytes │ G.*", once))
        self.assertFigures(numbers(text, "Aggregate (CPU)")[:1], [50 * 2 * 65536 / float(row["time_us"]) / 1e3])
        self.assertGreater(numbers(text, "Transfer 0")[0], 2 * numbers(once, "Transfer 0")[0])

    def test_subiterations_leave_the_rates_of_long_transfers_alone(self):
        for name, variables in PRESETS.items():
            with self.subTest(name):
                once, often = (self.act(name, NUM_SUBITERATIONS=n, **variables).stdout for n in (1, 3))
                figures = [re.findall(r"\d+\.\d\d+", text) for text in (once, often)]
                for one, other in zip(*figures, strict=True):
                    self.assertAlmostEqual(float(other) / float(one), 1, delta=0.02)

    def test_always_validate_leaves_no_run_between_the_validated_ones(self):
        self.measure("cmdline", "1M", "1 1 G0 D0 G1", NUM_ITERATIONS=5, ALWAYS_VALIDATE=1)
        self.assertEqual([len(one["samples_us"]) for one in self.read("r.json")["cases"][0]["rounds"]], [1] * 5)

    def test_the_arguments_after_the_size_stand_for_variables(self):
        for name, arguments in (
            ("a2a", {"NUM_SUB_EXEC": 3}),
            ("scaling", {"SWEEP_MAX": 2, "LOCAL_IDX": 5}),
            ("schmoo", {"LOCAL_IDX": 4, "REMOTE_IDX": 6, "SWEEP_MAX": 2}),
        ):
            with self.subTest(name):
                done = self.act(name, "1M", *arguments.values())
                self.assertEqual((done.stdout, done.stderr), (self.act(name, "1M", **arguments).stdout, ""))
                self.assertNotEqual(done.stdout, self.act(name, "1M").stdout)
                self.assertIn("'7' follows the last", self.act(name, "1M", *arguments.values(), 7).stderr)

    def test_healthcheck_takes_the_floors_of_its_links(self):
        text = self.act("healthcheck", LIMIT_UDIR=10, LIMIT_A2A=60.5, code=1).stdout
        self.assertEqual(re.findall(r"\.{8}(\w+)", text), ["PASS"] * 7 + ["FAIL"])
        self.assertIn("Criteria:  60.50 GB/s", text)


class SmokeTest(DropInTest):
    def grid(self, *arguments, **how):
        text = self.act("smoketest", *arguments, **how).stdout
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line[:2] == "| "]
        return text, [[row[3], *row[5:]] for row in rows[1:]]

    def test_it_passes_and_skips_the_sizes_that_do_not_suit_a_kernel(self):
        for machine in ("mi300x", "h100"):
            text, marks = self.grid(machine=machine)
            self.assertEqual(marks, [["***", "**.", ".**"]] * 8)
            self.assertIn("\n| Copy (D2D) (Remote Read ) | ALL |  04  | *** |  12  | **. | .** |\n", text)
            self.assertTrue(text.endswith("|\nAll tests passed\n"))

    def test_wrong_data_fails_the_tests_that_cross_that_link(self):
        for source, target, failing in (
            ("host0", "gpu1", {1}),
            ("gpu2", "host0", {2}),
            ("gpu1", "gpu2", {3, 4, 5, 6, 7, 8}),
            ("gpu2", "gpu0", {5, 6, 7, 8}),
        ):
            with self.subTest(source=source, target=target):
                machine = self.faulty({"kind": "corrupt", "from": source, "to": target})
                text, marks = self.grid("1M", machine=machine, code=1)
                self.assertEqual(marks, [["F" if test in failing else "*"] * 3 for test in range(1, 9)])
                self.assertIn(f"[WARN] {3 * len(failing)} Tests FAILED", text)
                self.assertNotIn("passed", text)

    def test_its_variables(self):
        for chosen, tests in (("fast", {1, 2, 7, 8, 9, 10, 15, 16}), ("dma", range(1, 9)), ("2,11-12", {2, 11, 12})):
            _, marks = self.grid(TEST_LIST=chosen, SIZE_LIST="4K,1M", GFX_SE_LIST=2, SE_MAX_BYTES="1M")
            self.assertEqual(marks, [["**" if n + k in tests else ".." for k in (0, 8)] for n in range(1, 9)])
        machine = self.faulty({"kind": "corrupt", "from": "host0", "to": "gpu1"}, gpus=3)
        _, marks = self.grid("1M", machine=machine, code=1, RUN_PARALLEL=0)
        self.assertEqual(([row[0] for row in marks[:3]], len(marks)), (["*", "F", "*"], 6 * 3 + 2))

    def test_who_works(self):
        def cases(number, **variables):
            described = self.described("smoketest", "1M", machine=self.faulty(gpus=2), TEST_LIST=number, **variables)
            keys = ("from", "by", "to", "engine")
            return [["".join("".join(one[key]) + " " for key in keys) for one in c["transfers"]] for c in described]

        self.assertEqual(cases(3), [["gpu0 gpu0 gpu1 sdma ", "gpu1 gpu1 gpu0 sdma "]])
        self.assertEqual(cases(4, USE_BDMA=1), [["gpu1 gpu0 gpu0 dma ", "gpu0 gpu1 gpu1 dma "]])
        gathers = [[f"gpu{a} gpu{b} gpu{b} kernel " for a in range(2)] for b in range(2)]
        self.assertEqual(cases(14, GFX_SE_LIST=4), gathers)
        self.assertEqual(cases(16, GFX_SE_LIST=4), [gathers[0] + gathers[1]])

    def test_it_takes_the_environment_of_a_preflight_check(self):
        variables = {"ALWAYS_VALIDATE": 1, "USE_REMOTE_READ": 1, "BLOCK_BYTES": 256, "RUN_PARALLEL": 1, "USE_BDMA": 0}
        variables |= {"SIZE_LIST": "1K,16M", "TB_NUM_RANKS": 1, "TB_RANK": 0, "TB_MASTER_PORT": 29500}
        self.assertIn("All tests passed", self.act("smoketest", **variables).stdout)


class Variables(DropInTest):
    """Each that `envvars` lists does as its heading says."""

    LINE = ("cmdline", "64K", "3 1 (G0 G0 G1) (G2 T2 G3) (G4 N4 G5)")
    # Where one that applies has an effect, with a value that it does not have by default.
    EFFECTS = (
        (LINE, {}, "NUM_ITERATIONS=3 NUM_WARMUPS=1 BYTE_OFFSET=4 NUM_SUBITERATIONS=2 SHOW_ITERATIONS=1 HIDE_ENV=0"),
        (LINE, {}, "IB_GID_INDEX=1 NIC_CHUNK_BYTES=4096 NIC_SERVICE_LEVEL=1 NIC_TRAFFIC_CLASS=1 SHOW_PERCENTILES=50"),
        (LINE, {"NUM_ITERATIONS": 3}, "OUTPUT_TO_CSV=1 SHOW_BORDERS=0 ALWAYS_VALIDATE=1"),
        (("cmdline", "64K", "1 1 G0 G0 G1"), {}, "GFX_BLOCK_SIZE=64 GFX_UNROLL=1 GFX_TEMPORAL=3 USE_HIP_EVENTS=0"),
        (("cmdline", "64K", "1 0 G0 G0 G1"), {"MAX_VAR_SUBEXEC": 3}, "MIN_VAR_SUBEXEC=2 MAX_VAR_SUBEXEC=2"),
        (("cmdline", "0", "1 1 G0 D0 G1"), {}, "SWEEP_MIN_POW2=20 SWEEP_MAX_POW2=12 SAMPLING_FACTOR=2"),
    )

    def listed(self, heading):
        (part,) = (part for part in self.act("envvars").stdout.split("\n\n") if part.startswith(heading))
        return dict(re.findall(r"^  (\w+) +- .*?(?:; (\d+) is accepted)?$", part, re.M))

    def outcome(self, arguments, variables):
        how = {"machine": "h100", "HIDE_ENV": 1} | variables
        return self.act(*arguments, **how).stdout, self.act(*arguments, "--describe", **how).stdout

    def test_one_that_applies_changes_what_runs_or_is_shown(self):
        tried = {"TB_STORAGE_PATHS"}  # with the other tests of storage
        for arguments, variables, settings in self.EFFECTS:
            usual = self.outcome(arguments, variables)
            for name, value in (setting.split("=") for setting in settings.split()):
                with self.subTest(name):
                    self.assertNotEqual(self.outcome(arguments, variables | {name: value}), usual)
                    self.assertIn(name, self.act(*arguments, machine="h100", code=1, **{name: "some"}).stdout)
                tried.add(name)
        self.assertEqual(tried, set(self.listed("These apply:")))

    def test_one_that_does_nothing_gets_a_warning(self):
        names = self.listed("These have no effect") | self.listed("These apply to the presets")
        done = self.act(*self.LINE, machine="h100", **dict.fromkeys(names, 2))
        self.assertEqual(set(re.findall(r"(\w+) is set, and has no effect", done.stderr)), set(names) - {"VERBOSE"})
        self.assertEqual(done.stdout, self.act(*self.LINE, machine="h100").stdout)

    def test_one_that_would_change_the_measurement_is_refused_by_name(self):
        refused = self.listed("These are refused")
        self.assertLessEqual({"CU_MASK", "FILL_PATTERN", "USE_SINGLE_STREAM", "TB_NUM_RANKS"}, set(refused))
        for name in set(refused) - {"TB_SHOW_ALL_NUMA"}:  # which matters only where a NUMA node has no processors
            with self.subTest(name):
                self.assertIn(
                    f"measure with {name}=2:", self.act(*self.LINE, machine="h100", code=1, **{name: 2}).stdout
                )
        usual = {name: value for name, value in refused.items() if value}
        self.assertNotIn("cannot", self.act(*self.LINE, machine="h100", **usual).stderr)
        for preset in (*PRESETS, "healthcheck", "smoketest"):
            self.assertIn("CU_MASK=3", self.act(preset, code=1, CU_MASK=3).stdout)
        self.assertIn("CU_MASK is set", self.act("cmdline", "1M", "1 1 G0 D0 G1", CU_MASK=3).stderr)

    def test_the_manual_names_those_that_are_not_of_a_preset(self):
        manual = set(re.findall(r"`(\w+)", (ROOT / "docs/reference/transferbench.md").read_text()))
        for heading in ("These apply:", "The GPU's runtime", "These have no effect", "These are refused"):
            self.assertEqual(set(self.listed(heading)) - manual, set())


if __name__ == "__main__":
    unittest.main()
