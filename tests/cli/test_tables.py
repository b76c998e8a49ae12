"""Tables for people: the answer comes first, a sweep fits on a screen, and nothing doubtful is left out."""

import random
import re
import unittest

from program import ProgramTest

ONCE = ("--set", "rounds=1", "--set", "iterations=1", "--set", "warmup=0")
MI300X = ("--machine", "mi300x")
SWEEP = {"name": "t", "pattern": "all-gather", "ranks": 4, "size": ["4KiB", "64KiB", "1MiB", "16MiB"]}
WAYS = {"executor": ["parallel", "b2b"], "prelaunch": [False, True]}
CELL = r"(?:invalid|timeout|error|unsupported) \(\d+\)|(?:missed )?(?:\(\d+\) )*~?\*?[\d.]+"


def cells_by_size(text, ways):
    lines = re.findall(r"^ +(?:\(\d+\) )*(\d+[KMG]iB)  (.*)", text, re.M)
    return {size: re.findall(CELL, rest)[:ways] for size, rest in lines}


def sentences(text):
    return " ".join(text.split())


class Tables(ProgramTest):
    def saved(self, *tests, code=0):
        return self.document("run", self.write("d.json", {"tests": tests}), *MI300X, *ONCE, code=code)

    def report(self, results, *flags, code=0):
        return self.xferlab("report", self.write("r.json", results), *flags, code=code).stdout

    def assert_fits_a_screen(self, done):
        lines = (done.stdout + done.stderr).splitlines()
        self.assertLessEqual(len(lines), 45, done.stdout)
        self.assertLessEqual(max(map(len, lines)), 120, done.stdout)

    def test_a_variant_that_is_named_like_a_flag_keeps_its_name(self):
        ways = {"true": {"executor": "parallel"}, "false": {"executor": "b2b"}}
        test = {"pattern": "ag", "size": ["8KiB", "8MiB"], "variants": ways}
        shown = self.xferlab("run", self.write("d.json", {"tests": [test]}), "--machine", "mi300x").stdout
        self.assertIn("Fastest: false at 8KiB; true at 8MiB", shown)

    def test_the_three_presets_fit_on_a_screen(self):
        for machine in ("mi300x", "h100"):
            for preset in ("ag", "aa", "p2p"):
                with self.subTest(machine=machine, preset=preset):
                    done = self.xferlab("run", preset, "--machine", machine, *ONCE)
                    self.assert_fits_a_screen(done)
                    self.assertIn("Times are simulated, not measured", done.stdout)

    def test_a_wide_table_leaves_out_what_follows_from_its_other_columns(self):
        results = self.document("run", "overlap", *MI300X, *ONCE)
        text = self.report(results)
        self.assertLessEqual(max(map(len, text.splitlines())), 120, text)
        self.assertIn("The largest gain is 1.48x over kernel", text)
        self.assertRegex(text, "variant .* load .* time_us .* alone_us +transfer_slowdown +load_slowdown")
        self.assertRegex(self.report(results, "--verbose"), "workers +threads .* speedup")

    def test_they_fit_with_all_that_one_real_gpu_adds(self):
        results = self.document("run", "ag", "--machine", "h100", "--set", "ranks=8@gpu0", *ONCE)
        draw = random.Random(1)
        for case in (case for case in results["cases"] if case["status"] == "ok"):
            time, spread = case["time_us"], draw.choice([0.01, 0.01, 0.3])
            middles = [time * (1 + spread * step) for step in (-1, 0, 1)]
            slow_runs = draw.choice([0] * 5 + [6])
            case["rounds"] = [{"samples_us": [one] * (20 - slow_runs) + [3 * one] * slow_runs} for one in middles]
            case["notes"] = case["notes"][:1] + ["a GPU was throttled: power"] * (case["size_bytes"] >= 2**30)
            if case["engine"] == "dma":
                case |= {"caveats": ["runtime-chosen"], "observed": "" if case["graph"] else "compute units"}
        done = self.xferlab("report", self.write("r.json", results))
        self.assert_fits_a_screen(done)
        for words in ("co-located", "throttled", "observed: compute units", "unsteady", "has no broadcast", "off by"):
            self.assertEqual(done.stdout.count(words), 1, words)

    def test_a_call_that_a_copy_engine_carried_out_needs_no_note(self):
        results = self.saved(SWEEP)
        for observed, has_note in (("copy engine", False), ("copy engine and compute units", True)):
            for case in results["cases"]:
                case |= {"caveats": ["runtime-chosen"], "observed": observed}
            self.assertEqual("runtime-chosen" in self.report(results), has_note, observed)

    def test_the_sentence_names_the_crossovers_and_the_gain(self):
        results = self.saved(SWEEP | WAYS)
        times = [[40, 20, 30, 10], [40, 20, 30, 15], [40, 20, 12, 15], [90, 80, 200, 190]]
        for case, time in zip(results["cases"], (time for line in times for time in line), strict=True):
            case["rounds"] = [{"samples_us": [time]}]
        text = self.report(results)
        self.assertIn(
            "Fastest: b2b + prelaunch up to 64KiB; b2b at 1MiB; parallel + prelaunch at 16MiB. "
            "The largest gain is 4.00x over parallel at 4KiB.",
            sentences(text),
        )
        self.assertEqual(cells_by_size(text, 4)["1MiB"], ["40.00", "20.00", "*12.00", "15.00"])
        self.assertRegex(text, r"gain +busbw +of_bound\n")
        self.assertRegex(text, r"15\.00 +3\.33x +65\.54 ")

    def test_noise_makes_no_crossover(self):
        results = self.saved(SWEEP | {"executor": ["parallel", "b2b"]})
        for case, time in zip(results["cases"], (20, 10, 10, 10.1, 20, 10, 20, 10), strict=True):
            case["rounds"] = [{"samples_us": [time * factor]} for factor in (0.99, 1, 1.01)]
        self.assertIn("Fastest, or within noise of it: b2b at every size.", self.report(results))

    def test_no_doubtful_case_is_hidden(self):
        results = self.saved(SWEEP | WAYS)
        for seed in range(8):
            draw = random.Random(seed)
            cases, marks = [dict(case) for case in results["cases"]], []
            for case in cases:
                fate = draw.choice(["fine"] * 5 + ["invalid", "timeout", "unsupported", "noisy", "note", "missed"])
                if case["size_bytes"] == 4096:
                    fate = "fine"
                marks.append({"fine": r"^\*?[\d.]+$", "noisy": "^~", "note": r"^\(\d+\) "}.get(fate, f"^{fate} "))
                if fate == "noisy":
                    case["rounds"] = [{"samples_us": [case["time_us"] * factor]} for factor in (0.5, 1, 2)]
                elif fate == "note":
                    case["notes"] = [f"a part of {case['case_id']} is not validated"]
                elif fate == "missed":
                    case["expectation"] = "missed"
                elif fate != "fine":
                    case |= {"status": fate, "reason": f"the cause in {case['case_id']}"}
            text = self.report(results | {"cases": cases}, code=None)
            shown = [cell for line in cells_by_size(text, 4).values() for cell in line]
            for case, mark, cell in zip(cases, marks, shown, strict=True):
                self.assertRegex(cell, mark, text)
                for words in filter(None, [case["reason"], *case["notes"]]):
                    self.assertIn(f"{re.search(r'[(][0-9]+[)]', cell)[0]} {words}", sentences(text))

    def test_a_matrix_names_its_slowest_link_and_marks_a_failed_one(self):
        faults = [{"from": "gpu2", "to": "gpu1", "kind": "slow", "factor": 0.5}]
        faults += [{"from": "gpu0", "to": "gpu3", "kind": "corrupt"}]
        machine = self.write("m.json", {"base": "mi300x", "faults": faults})
        text = self.xferlab("run", "p2p", "--machine", machine, "--set", "ranks=4", *ONCE, code=3).stdout
        self.assertRegex(sentences(text), r"at 256MiB: median 48\.5.*; slowest 24\.3.* for gpu2 -> gpu1\.")
        self.assertEqual(len(re.findall(r"^  gpu0 .* invalid \(\d\)$", text, re.M)), 2)

    def test_a_note_is_said_once_and_a_detail_only_if_asked(self):
        ring = {"pattern": "ring", "ranks": "2@gpu0", "size": "1MiB"}
        copy = {"name": "c", "transfers": [{"from": "gpu0", "to": "gpu1"}], "phases": True, "prelaunch": True}
        tests = [ring | {"name": "a"}, ring | {"name": "b", "size": "2MiB"}]
        self.assertEqual(self.report(self.saved(*tests)).count("Note: the ranks are co-located"), 1)
        results = self.saved(*tests, copy)
        text = self.report(results)
        (number,) = re.findall(r"(\(\d\)) the ranks are co-located", text)
        self.assertEqual([line[0] for line in text.splitlines() if line.endswith(number)], ["a", "b"])
        self.assertNotIn("control_us is not part", text)
        self.assertIn("control_us is not part", self.report(results, "--verbose"))

    def test_the_long_table_is_there_when_asked_for(self):
        results = self.saved(SWEEP | WAYS)
        for flags, heading in (
            (["--verbose"], r"time_us .* GB/s +algbw +busbw .* mechanism"),
            (["--columns", "p99_us,algbw_gb_per_s"], r"prelaunch +p99_us +algbw +status\n"),
        ):
            text = self.report(results, *flags)
            self.assertRegex(text, heading)
            self.assertEqual(len(re.findall(r"iB +(?:parallel|b2b) ", text)), 16)
        self.assertIn("did you mean 'time_us'", self.xferlab("run", "ag", "--columns", "time_u", code=2).stderr)

    def test_only_the_same_work_has_a_speed_up(self):
        staged = [{"name": "out", "from": "gpu0", "to": "stop"}, {"from": "stop", "to": "gpu1", "after": "out"}]
        variants = {
            "up": {"transfers": [{"from": "host0", "to": "gpu0"}]},
            "down": {"transfers": [{"from": "gpu0", "to": "host0"}]},
            "direct": {"transfers": [{"from": "gpu0", "to": "gpu1"}]},
            "twice": {"transfers": [{"from": "gpu0", "to": "gpu1"}] * 2},
            "staged": {"buffers": {"stop": "host0"}, "transfers": staged},
        }
        results = self.saved({"name": "t", "variants": variants})
        speedups = [case["speedup"] for case in results["cases"]]
        self.assertEqual(speedups[:4], [None, None, 1, None])
        self.assertLess(speedups[4], 0.7)
        up, down = results["cases"][:2]
        old = results | {"cases": [case | {"baseline": up["case_id"]} for case in (up, down)]}
        self.assertNotRegex(self.report(old), "speedup|Fastest|faster")

    def test_a_page_starts_with_its_charts_and_related_ways_share_a_colour(self):
        page = self.report(self.saved(SWEEP | WAYS), "--format", "html")
        self.assertLess(page.index("Fastest: "), page.index("<figure"))
        self.assertLess(page.rindex("<figure"), page.index("<table"))
        keys = re.findall(r'<path d="M0 4H26" stroke="(\S+)"[^>]*dasharray="([^"]+)"/></svg>([^<]+)', page)
        strokes = {name: (colour, dashes) for colour, dashes, name in keys}
        self.assertEqual(len(set(strokes.values())), 5)
        self.assertEqual(strokes["b2b"][0], strokes["b2b + prelaunch"][0])
        self.assertNotEqual(strokes["b2b"][0], strokes["parallel"][0])
        self.assertEqual(page.partition("<details>")[2].count("<tr>"), 17)


if __name__ == "__main__":
    unittest.main()
