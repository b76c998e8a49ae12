"""tune, where links are unequal."""

import unittest

from program import QUICK, ProgramTest, slow

PINNED = ("--set", "engine=sdma", "--set", "executor=parallel", "--set", "prelaunch=true", "--set", "size=256M", *QUICK)


class Detours(ProgramTest):
    def tuned(self, preset, *faults):
        self.machine(faults=faults, noise={})
        [case, *_] = self.document("tune", preset, "--machine", "m.json", *PINNED, "-o", "tuned.yaml")["cases"]
        return case

    def test_a_slow_link_is_found_and_gone_round(self):
        case = self.tuned("all-gather", slow(0.25, from_="gpu2", to="gpu5"))
        self.assertLess(case["time_us"], 900)
        self.assertAlmostEqual(case["floor_us"], 7 * 2**25 / 6.25 / 48.65e3, delta=3)
        [row] = self.rows("run", "tuned.yaml", "--machine", "m.json", "--only", "all-gather-detours")
        self.assertAlmostEqual(float(row["time_us"]), case["time_us"], delta=1)
        self.assertIn("goal: all-gather", (self.folder / "tuned.yaml").read_text())

    def test_chunks_that_no_other_rank_holds_are_relayed(self):
        for preset, most in (("all-to-all", 1000), ("all-reduce", 2200)):
            case = self.tuned(preset, slow(0.25, from_="gpu2", to="gpu5"), slow(0.5, from_="gpu0", to="gpu1"))
            self.assertLess(case["time_us"], most, preset)
            self.assertLess(case["of_floor"], 1)

    def test_only_the_winner_is_held_to_the_bounds(self):
        self.machine(faults=[slow(0.25, from_="gpu2", to="gpu5")], noise={})
        bound = ("--set", "expect={max_time_us: 950}")
        self.xferlab("tune", "all-gather", "--machine", "m.json", *PINNED, *bound, "-o", "tuned.yaml")
        self.assertEqual([row["expectation"] for row in self.rows("run", "tuned.yaml", "--machine", "m.json")], ["met"])

    def test_a_roots_work_is_shared_out(self):
        for preset in (self.write("b.yaml", "tests: [{pattern: broadcast, root: 3}]"), "reduce"):
            self.assertLess(self.tuned(preset)["time_us"], 1900, preset)

    def test_a_schedule_of_ones_own_is_challenged_too(self):
        self.xferlab("convert", "all-gather", "--machine", "mi300x", *PINNED, "-o", "own.yaml")
        self.assertLess(self.tuned("own.yaml", slow(0.25, from_="gpu2", to="gpu5"))["time_us"], 900)

    def test_the_floor_is_below_the_winner(self):
        for machine, ranks in (("mi250", "[gpu0, gpu1, gpu6]"), ("b200", "4")):
            settings = ("--set", f"ranks={ranks}", "--set", "size=192M", "--set", "prelaunch=true", *QUICK)
            case = self.document("tune", "all-gather", "--only", "all-gather", "--machine", machine, *settings)[
                "cases"
            ][0]
            self.assertTrue(0.3 < case["of_floor"] < 1, case)

    def test_wrong_data_on_a_link_that_was_only_measured_fails_the_run(self):
        self.machine(faults=[{"kind": "corrupt", "from": "gpu2", "to": "gpu0"}], noise={})
        ring = self.write("r.yaml", "tests: [{pattern: all-gather, algorithm: ring, ranks: 4}]")
        self.xferlab("run", ring, "--machine", "m.json", *PINNED)
        self.assertIn("gpu2", self.xferlab("tune", ring, "--machine", "m.json", *PINNED, code=3).stderr)

    def test_equal_links_get_no_detour(self):
        case = self.tuned("all-gather")
        self.assertNotIn("detours", case["settings"])
        self.assertGreater(case["of_floor"], 0.9)


if __name__ == "__main__":
    unittest.main()
