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

    def test_equal_links_get_no_detour(self):
        case = self.tuned("all-gather")
        self.assertNotIn("detours", case["settings"])
        self.assertGreater(case["of_floor"], 0.9)


if __name__ == "__main__":
    unittest.main()
