import re
import unittest

from program import PROGRAM, ProgramTest

HEADER = "size(B),time(us),algbw(GB/s),busbw(GB/s)"
MODES = {
    ("ag", "pcpy"): ("AllgatherPcpy", 56),
    ("ag", "bcst"): ("AllgatherBcst", 32),
    ("ag", "b2b"): ("AllgatherNwayB2b", 8),
    ("aa", "pcpy"): ("AlltoallPcpy", 56),
    ("aa", "swap"): ("AlltoallSwap", 28),
    ("aa", "b2b"): ("AlltoallNwayB2b", 8),
}
SMALL = {"MIN_SIZE": 65536, "MAX_SIZE": 131072, "NUM_ITER": 7}


def table(times, ranks=8, title="AllgatherPcpy"):
    rows = (
        f"{size},{us:.2f},{(ranks - 1) * size / ranks / us / 1e3:.2f},{size / ranks / us / 1e3:.2f}\n"
        for size, us in times.items()
    )
    return f"Collective: {title}\n\n{HEADER}\n{''.join(rows)}"


class Link(ProgramTest):
    def setUp(self):
        super().setUp()
        (self.folder / "sdma_collective").symlink_to(PROGRAM)

    def latte(self, *arguments, code=0, **variables):
        words = [f"{name}={value}" for name, value in ({"XFERLAB_MACHINE": "mi300x"} | SMALL | variables).items()]
        return self.call("env", *words, "./sdma_collective", *arguments, code=code)

    def case(self, **variables):
        self.latte("-o", "r.json", **variables)
        return self.read("r.json")["cases"][0]

    def test_each_variant_prints_its_layout_and_our_figures(self):
        for (kind, variant), (title, _) in MODES.items():
            text = self.latte(COLLECTIVE_TYPE=kind, VARIANT=variant, PRELAUNCH=1, MULTI_SIGNAL=1).stdout
            settings = (f"executor={variant}", "prelaunch=true", "multi_signal=true", "size=[64K,128K]", "iterations=2")
            rows = self.rows("run", kind, "--machine=mi300x", *(f"--set={one}" for one in settings))
            remark, rest = text.split("\n", 1)
            self.assertRegex(remark, "^# .*SIMULATED")
            self.assertEqual(rest, table({int(row["size_bytes"]): float(row["time_us"]) for row in rows}, title=title))

    def test_phases_are_in_nanoseconds(self):
        lines = self.latte("-o", "r.json", COLLECTIVE_TYPE="p2p", VARIANT="latency", SRC_GPU=3).stdout.splitlines()
        self.assertEqual(lines[1:4], ["Collective: P2pCopyLatencyMap", "", "size,control,schedule,copy,sync"])
        for line, row in zip(lines[4:], self.rows("report", "r.json"), strict=True):
            self.assertEqual((row["from"], row["to"], row["size_bytes"]), ("gpu3", "gpu1", line.split(",")[0]))
            for cell, name in zip(line.split(",")[1:], ("control", "schedule", "copy", "sync"), strict=True):
                self.assertAlmostEqual(float(cell), 1e3 * float(row[f"{name}_us"]), delta=0.1)

    def test_verbose_has_a_time_for_each_command(self):
        for (kind, variant), (_, commands) in MODES.items():
            row, detail = self.latte(COLLECTIVE_TYPE=kind, VARIANT=variant, SDMA_VERBOSE="").stdout.splitlines()[4:6]
            self.assertRegex(detail, r"^  control\(ns\)=\d+ schedule_copy\(ns\)=\d+( xfer\d+\(ns\)=\d+)+$")
            control, rest, *times = map(int, re.findall(r"=(\d+)", detail))
            self.assertEqual((len(times), times), (commands, sorted(times)))
            self.assertAlmostEqual(times[-1], rest, delta=10)
            self.assertAlmostEqual(control + rest, 1e3 * float(row.split(",")[1]), delta=10)

    def test_with_prelaunch_no_command_ends_before_its_copy_can(self):
        detail = self.latte(PRELAUNCH=1, SDMA_VERBOSE=1, MIN_SIZE="1M", MAX_SIZE="1M").stdout.splitlines()[5]
        self.assertGreater(int(re.search(r"xfer0\(ns\)=(\d+)", detail)[1]), 2**17 / 64)

    def test_variables_become_settings(self):
        case = self.case(VARIANT="b2b", GPU_LIST="1,4,6,7", B2B_WAYS=2, B2B_DMA="4,6", SYNC_TYPE=1, NUM_ITER=9)
        self.assertEqual(
            [case[key] for key in ("placement", "ways", "engine_id", "sync", "samples", "warmup", "validated")],
            ["[gpu1, gpu4, gpu6, gpu7]", 2, "[4, 6]", "fence2", 4, 5, True],
        )
        self.assertEqual(self.case(NUM_GPUS=3, MIN_SIZE=128, MAX_SIZE=200)["size_bytes"], 126)
        self.assertTrue(self.case(VARIANT="bcst", GPU_LIST="2,3,5")["validated"])
        self.write("map.csv", "".join(f"{a},2,{b}\n" for a in range(8) for b in range(8) if a != b))
        large = {"MIN_SIZE": 2**26, "MAX_SIZE": 2**26}
        self.assertGreater(self.case(SDMA_MAP="map.csv", **large)["time_us"], 3 * self.case(**large)["time_us"])

    def test_it_refuses_and_skips_as_the_original_does(self):
        bad = ({"VARIANT": "swap"}, {"SDMA_MAP": "none.csv"}, {"NUM_ITER": "x"}, {"MIN_SIZE": 4}, {"GPU_LIST": "1,1"})
        for variables in (*bad, {"XFERLAB_MACHINE": "h100"}):
            done = self.latte(code=1, **variables)
            self.assertEqual((done.stdout, done.stderr[:8]), ("", "[ERROR] "))
        for variables in ({"NUM_GPUS": 9}, {"GPU_LIST": "0,8"}, {"VARIANT": "b2b", "B2B_WAYS": 4}):
            self.assertRegex(self.latte(**variables).stdout, r"\ASkipping execution: .*\n\Z")
        done = self.latte(NUM_ITER=5)
        self.assertEqual((done.stdout, done.stderr[:6]), (table({}), "[WARN]"))

    def test_a_misaligned_swap_is_left_out_and_wrong_data_fails(self):
        done = self.latte(COLLECTIVE_TYPE="aa", VARIANT="swap", MIN_SIZE=128, MAX_SIZE=512)
        self.assertEqual(re.findall(r"^(\d+),", done.stdout, re.M), ["512"])
        self.assertEqual(done.stderr.count("[WARN]"), 2)
        broken = self.machine(faults=[{"kind": "corrupt", "to": "gpu0"}], noise={})
        self.assertIn("FAILED", self.latte(XFERLAB_MACHINE=broken, code=1).stderr)

    def test_its_own_output_is_a_side(self):
        for variables in ({}, {"SDMA_VERBOSE": 1}, {"COLLECTIVE_TYPE": "p2p", "VARIANT": "latency"}):
            self.write("out.txt", self.latte("-o", "r.json", **variables).stdout)
            document = self.document("compare", "out.txt", "r.json")
            self.assertTrue(document["a"]["machine"]["simulated"])
            self.assertEqual([round(row["ratio"], 1) for row in document["cases"]], [1, 1])


class Logs(ProgramTest):
    def setUp(self):
        super().setUp()
        ways = ("--set=size=[64K,4M]", "--set=prelaunch=false", "--set=iterations=2")
        cases = self.document("run", "ag", "--machine=mi300x", *ways, "-o", "ours.json")["cases"]
        self.times = {case["size_bytes"]: case["time_us"] for case in cases if case["executor"] == "parallel"}

    def compared(self, text, code=0):
        return [row for row in self.rows("compare", self.write("a.txt", text), "ours.json", code=code) if row["ratio"]]

    def test_a_row_meets_the_case_of_its_variant(self):
        rows = self.compared(table(self.times | {2**30: 3000}))
        self.assertEqual([(row["executor"], round(float(row["ratio"]), 2)) for row in rows], [("parallel", 1)] * 2)
        self.assertTrue(all("parallel" in row["b_case_id"] for row in rows))
        twice_as_fast = table({size: us / 2 for size, us in self.times.items()})
        self.assertEqual([row["verdict"] for row in self.compared(twice_as_fast, code=1)], ["worse"] * 2)
        both = table(self.times) + table({2**22: 900}, title="AllgatherNwayB2b")
        self.assertEqual(len(self.compared(both)), 3)

    def test_a_row_may_have_been_launched_like_any_of_its_partners(self):
        ways = ("--set=size=4K", "--set=executor=parallel", "--set=prelaunch=[false,true]", "--set=iterations=2")
        cases = self.document("run", "ag", "--machine=mi300x", *ways, "-o", "ours.json")["cases"]
        times = {case["prelaunch"]: case["time_us"] for case in cases}

        def verdicts(us, code=0):
            return {row["verdict"] for row in self.compared(table({4096: us}), code=code)}

        self.assertEqual(verdicts(times[True]), {"inconclusive"})
        self.assertEqual(verdicts(times[False]), {"inconclusive"})
        self.assertEqual(verdicts(times[True] / 2, code=1), {"worse"})
        self.assertEqual(verdicts(times[False] * 2), {"better"})
        self.xferlab("compare", "ours.json", self.write("a.txt", table({4096: times[False]})))

    def test_the_rates_give_the_count_of_gpus(self):
        for text in (table(self.times, ranks=4), table(self.times, title="AlltoallPcpy")):
            rows = self.rows("compare", self.write("a.txt", text), "ours.json", code=4)
            self.assertTrue(all(bool(row["a_time_us"]) != bool(row["b_time_us"]) for row in rows))

    def test_logs_of_other_gpus_are_partners_by_name(self):
        slower = {size: 2 * us for size, us in self.times.items()}
        sides = self.write("a.txt", table(self.times | {2**30: 3000}, 4)), self.write("b.txt", table(slower))
        *partners, alone = self.rows("compare", *sides, code=4)
        self.assertEqual(
            [(row["verdict"], row["differs"]) for row in partners], [("different", "ranks: 4 GPUs -> 8 GPUs")] * 2
        )
        self.assertTrue(all(row["a_time_us"] and row["b_time_us"] for row in partners))
        self.assertEqual((float(alone["a_time_us"]), alone["reason"]), (3000, "only A has this case, with 4 ranks"))
        judged = self.rows("compare", *sides, "--by-name", code=None)
        self.assertEqual([row["verdict"] for row in judged], ["worse", "worse", "unmatched"])
        text = self.xferlab("compare", self.write("a.txt", table(self.times | {2**30: 3000})), "ours.json").stdout
        self.assertIn("on 8 GPUs at 1GiB in 3000.00 us", text)

    def test_two_logs_of_two_variants_are_compared(self):
        slower = table({size: 2 * us for size, us in self.times.items()}, title="AllgatherBcst")
        rows = self.rows("compare", self.write("a.txt", table(self.times)), self.write("b.txt", slower), code=1)
        self.assertEqual([row["differs"] for row in rows], ["executor: parallel -> broadcast"] * 2)

    def test_it_is_read_as_people_save_it(self):
        text = table(self.times)
        clean = self.compared(text)
        for other in (
            "\ufeff" + text.replace("\n", "\r\n"),
            text.replace(",", ";").replace(".", ","),
            text.replace(",", "\t").upper(),
            text.replace(",", ", "),
            re.sub(r"(?m)^(.*?),(.*)$", r"\2,note,\1", text),
            "Monday, 8 GPUs\n[WARN] no map\n" + text.replace("\n", "\n,,,\n") + "2 runs done\n",
        ):
            self.assertEqual(self.compared(other), clean, other)

    def test_damage_is_located(self):
        text = table(self.times)
        for other, message in (
            (text[:-6], ":5:1: .*3 cells"),
            (text.replace("65536", "6553"), ":4:1: .*do not follow"),
            (text.replace("Pcpy", "Ring"), ":1:1: .*no collective"),
            (text.split("\n", 1)[1], ":2:1: .*says what ran"),
            (text.replace("65536", "n/a"), ":4:1: .*expected a number"),
            (text.replace(HEADER, "size(B),time(us)"), ":4:1: .*needs a header"),
            (table({}), "no row"),
            (text + "\n" * 2**24, "over the limit"),
        ):
            self.assertRegex(self.xferlab("compare", self.write("a.txt", other), "ours.json", code=2).stderr, message)
        self.compared(text + "for size: 1024, GPU 1 to GPU 2 FAILED\n", code=4)


if __name__ == "__main__":
    unittest.main()
