"""Strided copies: `rows` and `planes`."""

import random
import unittest

from program import QUICK, ProgramTest

SIM = ("--machine", "mi300x")
ROOM = 600


def bytes_of(transfer, side):
    """The positions of an end, in the order of its rows."""
    name, offset = transfer[side].split("+")
    rows, planes, pitch = transfer["rows"], transfer["planes"], f"{side}_pitch"
    return [
        (name, int(offset) + plane * planes[pitch] + row * rows[pitch] + column)
        for plane in range(planes["count"])
        for row in range(rows["count"])
        for column in range(transfer["size"])
    ]


def random_copy(chance, source, destination, unit):
    """Few pitches, so that copies often share one, and often do not."""
    size, count = chance.choice((1, 3, 4, 8, 12)), chance.choice((1, 2, 5, 7))
    copy = {"size": size, "rows": {"count": count}, "planes": {"count": chance.choice((1, 1, 2))}}
    if chance.random() < 0.2:
        size, count = 4 * chance.randint(1, 100), 1
        copy = {"size": size, "rows": {"count": 1}, "planes": {"count": 1}}
    for side, name in (("from", source), ("to", destination)):
        pitch = copy["rows"][f"{side}_pitch"] = max(size + -size % unit, chance.choice((1, 12, 16, 16, 32)))
        plane = copy["planes"][f"{side}_pitch"] = pitch * (count + chance.choice((0, 1)) * (size < 100))
        copy[side] = f"{name}+{unit * chance.randint(0, (ROOM - plane * copy['planes']['count']) // unit)}"
    return copy


def chains(seed, places, unit=1, count=150):
    """Copies in a row among a few buffers, so that rows of one pitch land on, and are read from, those of another."""
    chance = random.Random(seed)
    tests = []
    for number in range(count):
        transfers = [random_copy(chance, *chance.sample("abc", 2), unit) for _ in range(chance.randint(1, 6))]
        for step, transfer in enumerate(transfers):
            transfer |= {"name": f"t{step}"} | ({"after": f"t{step - 1}"} if step else {})
        if number % 4 == 0:
            transfers.append({"from": ["a", "b"][: chance.randint(1, 2)], "size": ROOM, "after": transfers[-1]["name"]})
            transfers[-1] |= {"engine": "auto" if "host" in places[0] else "kernel"}
        buffers = {name: {"at": place, "size": ROOM} for name, place in zip("abc", places, strict=True)}
        tests.append({"name": f"c{number}", "buffers": buffers, "transfers": transfers})
    return tests


class Rows(ProgramTest):
    def describe(self, *tests, **defaults):
        return self.write("t.json", {"defaults": defaults, "tests": [{"name": "t"} | test for test in tests]})

    def assert_valid(self, rows):
        self.assertEqual({(row["status"], row["reason"]) for row in rows}, {("ok", "")})

    def test_a_slice_is_one_command_that_moves_all_of_its_rows(self):
        test = {"size": "8KiB", "rows": {"count": 4096, "from_pitch": "10KiB"}}
        path = self.describe(
            test | {"transfers": [{"from": "gpu0", "to": "gpu1"}], "engine": ["sdma", "dma", "kernel"]}
        )
        self.assertEqual(self.xferlab("plan", path, *SIM).stdout.count("4096 rows of 8KiB (pitch 10KiB -> 8KiB)"), 3)
        rows = self.rows("run", path, *SIM, *QUICK)
        self.assert_valid(rows)
        self.assertEqual({(row["size_bytes"], row["moved_bytes"]) for row in rows}, {("8192", str(32 << 20))})

    def test_random_chains_validate_on_real_bytes(self):
        # A case with a sum or a read takes only whole words.
        rows = self.rows("run", self.describe(*chains(1, ["host0"] * 3), workers=2), *QUICK, code=None)
        self.assert_valid(row for row in rows if "multiples of 4" not in row["reason"])
        self.assertGreater(sum(row["status"] == "ok" for row in rows), 100)

    def test_random_chains_validate_in_simulation_with_real_and_described_bytes(self):
        for ballast in ({}, {"ballast": {"at": "gpu3", "size": "8GiB"}}):
            tests = chains(2, ["gpu0", "gpu1", "gpu2"], unit=4, count=60)
            tests = [test | {"buffers": test["buffers"] | ballast} for test in tests]
            rows = self.rows("run", self.describe(*tests, engine=["sdma", "kernel"]), *SIM, *QUICK, code=None)
            self.assert_valid(row for row in rows if "multiples of 4" not in row["reason"])
            self.assertGreater(sum(row["status"] == "ok" for row in rows), 80)

    def test_copies_race_exactly_when_they_share_a_byte(self):
        chance = random.Random(3)
        verdicts = set()
        for _ in range(60):
            first, second = random_copy(chance, "a", "b", 1), random_copy(chance, *chance.choice(("ab", "ba")), 1)
            written = [set(bytes_of(one, "to")) for one in (first, second)]
            read = [set(bytes_of(one, "from")) for one in (first, second)]
            races = bool(written[0] & (written[1] | read[1]) or written[1] & read[0])
            buffers = {name: {"at": "host0", "size": ROOM} for name in "ab"}
            done = self.xferlab("plan", self.describe({"buffers": buffers, "transfers": [first, second]}), code=None)
            self.assertEqual("race on" in done.stderr, races, (first, second))
            verdicts.add(done.returncode)
        self.assertEqual(verdicts, {0, 2})

    def test_a_goal_is_checked_through_rows(self):
        def broadcast(second):
            half = {"size": 16, "rows": {"count": 64, "from_pitch": 32}}
            back = {"size": 16, "rows": {"count": 64, "to_pitch": 32}, "after": ["even", "odd"]}
            transfers = [half | {"name": "even", "from": "in0", "to": "b"}]
            transfers += [half | {"name": "odd", "from": "in0+16", "to": "b+1024"}]
            transfers += [back | {"from": "b", "to": "out1"}, back | {"from": second, "to": "out1+16"}]
            test = {"goal": "broadcast", "ranks": "2@host0", "size": 2048, "buffers": {"b": "host0"}}
            return self.describe(test | {"transfers": transfers})

        self.assert_valid(self.rows("run", broadcast("b+1024"), *QUICK))
        self.assertIn("misses its goal", self.xferlab("plan", broadcast("b"), code=2).stderr)

    def test_patterns_and_blocks_take_rows_and_convert(self):
        shape = {"size": 1024, "rows": {"count": 9, "from_pitch": 2048}, "planes": 2}
        copy = {"transfers": [{"from": "gpu0", "to": "gpu1"}]}
        tests = [{"pattern": "all-gather", "algorithm": "ring", "ranks": 4}, {"pattern": "p2p", "ranks": 2}]
        tests += [copy | {"blocks": {"count": 3, "to": "shuffled"}}, {"transfers": [{"pattern": "all-to-all"}]}]
        tests = [test | {"name": f"t{number}"} for number, test in enumerate(tests)]
        plain = self.rows("run", self.describe(*tests, size=1024), *SIM, *QUICK)
        rows = self.rows("run", self.describe(*tests, **shape), *SIM, *QUICK)
        self.assert_valid(rows)
        self.assertEqual([int(row["moved_bytes"]) for row in rows], [18 * int(row["moved_bytes"]) for row in plain])
        self.assertAlmostEqual(float(rows[0]["algbw_gb_per_s"]) * float(rows[0]["time_us"]), 18 * 1.024, delta=0.2)
        converted = self.write("c.yaml", self.xferlab("convert", "t.json", *SIM).stdout)
        again = self.rows("run", converted, *SIM, *QUICK)
        self.assertEqual([row["moved_bytes"] for row in again], [row["moved_bytes"] for row in rows])

    def test_a_million_narrow_rows_are_followed_as_a_whole(self):
        slices = {"each": {"c": "0..3"}, "from": "gpu$c", "to": "m+${16*c}", "name": "in"}
        slices |= {"rows": {"count": 1 << 20, "to_pitch": 64}}
        test = {"size": 16, "buffers": {"m": {"at": "gpu4", "size": "64MiB"}}}
        whole = {"from": "m", "to": "host0", "size": "64MiB", "after": "in"}
        self.assert_valid(self.rows("run", self.describe(test | {"transfers": [slices, whole]}), *SIM, *QUICK))
        other = whole | {"size": 16, "rows": {"count": 1 << 20, "from_pitch": 48}}
        (row,) = self.rows("run", self.describe(test | {"transfers": [slices, other]}), *SIM, code=None)
        self.assertIn("rows of another pitch", row["reason"])

    def test_the_bound_is_that_of_the_same_bytes_without_gaps(self):
        def bound(test):
            return self.rows("run", self.describe(test), *SIM, *QUICK)[0]["bound_us"]

        rows = {"size": 1024, "rows": {"count": 1 << 20, "from_pitch": 2048}}
        halves = [{"from": source, "to": "gpu0"} for source in ("m", "m+1024")]
        whole = {"buffers": {"m": {"at": "gpu0", "size": "2GiB"}}, "engine": "kernel"}
        expected = bound(whole | {"size": "2GiB", "transfers": halves[:1]})
        self.assertEqual(bound(whole | rows | {"transfers": halves}), expected)
        whole["buffers"]["b"] = {"at": "gpu0", "size": "1GiB"}
        hops = [rows | {"name": "in", "from": "m", "to": "b"}, {"from": "b", "to": "gpu0", "after": "in"}]
        plain = whole | {"size": "1GiB", "transfers": halves[:1]}
        self.assertEqual(bound(plain | {"transfers": hops}), bound(plain))
        pair = {"pattern": "p2p", "ranks": 2}
        self.assertEqual(bound(pair | rows), bound(pair | {"size": "1GiB"}))

    def test_tune_keeps_a_shape_and_stages_pageable_memory(self):
        rows = {"size": 64, "rows": {"count": 100_000, "to_pitch": 512}}
        tests = [rows | {"transfers": [{"from": "gpu0", "to": to}]} for to in ("host0:pageable", "host0:mapped")]
        tests.append({"size": 6_400_000, "transfers": [{"from": "host0:pageable", "to": "gpu0"}]})
        tests = [test | {"name": f"t{number}"} for number, test in enumerate(tests)]
        self.xferlab("tune", self.describe(*tests), "--machine=h100", *QUICK, "-o", "tuned.yaml")
        tuned = self.document("run", "tuned.yaml", "--machine=h100", *QUICK)["cases"]
        engines = ("dma", "dma", "staged")  # rows stay as given, since the simulator has no cost for them
        self.assertEqual(
            [(row["engine"], row["moved_bytes"]) for row in tuned], [(engine, 6_400_000) for engine in engines]
        )
        self.assertEqual(["to_pitch" in row["rows"] for row in tuned], [True, True, False])

    def test_a_corrupt_link_is_caught(self):
        machine = self.machine(faults=[{"kind": "corrupt", "from": "gpu0", "to": "gpu1"}])
        test = {"size": 16, "rows": {"count": [3, 1 << 24], "to_pitch": 48}, "engine": ["sdma", "kernel"]}
        path = self.describe(test | {"transfers": [{"from": "gpu0", "to": "gpu1"}]})
        rows = self.rows("run", path, "--machine", machine, *QUICK, code=None)
        self.assertEqual([row["status"] for row in rows], ["invalid"] * 4)

    def test_what_an_engine_cannot_do_is_unsupported(self):
        copy = {"size": 64, "rows": {"count": 4, "from_pitch": 128}, "transfers": [{"from": "gpu0", "to": "gpu1"}]}
        for change, reason in (
            ({"rows": {"count": 4, "from_pitch": 130}}, "multiples of 4"),
            ({"issuer": "gpu"}, "no command for rows"),
            ({"graph": True}, "no command for rows"),
            ({"executor": "broadcast"}, "no broadcast of rows"),
            ({"transfers": [{"from": ["gpu0", "gpu1"], "to": "gpu1"}]}, "are for copies"),
        ):
            (row,) = self.rows("run", self.describe(copy | change), *SIM, code=None)
            self.assertEqual(row["status"], "unsupported")
            self.assertIn(reason, row["reason"])

    def test_mistakes_are_located(self):
        copy = {"size": 64, "transfers": [{"from": "host0", "to": "b"}], "buffers": {"b": {"at": "host0", "size": 256}}}
        for change, message in (
            ({"rows": {"count": 4, "to_pitch": 63}}, "the rows would overlap"),
            ({"rows": 2, "planes": {"count": 2, "from_pitch": 100}}, "the planes would overlap"),
            ({"rows": {"count": 4, "to_pitch": 65}}, "run past the end"),
            ({"rows": {"count": 4, "pitch": 65}}, "'pitch'"),
            ({"rows": {"from_pitch": 65}}, "'count'"),
            ({"rows": {"count": 10**8, "from_pitch": "1TiB"}}, "size limit"),
        ):
            self.assertRegex(self.xferlab("plan", self.describe(copy | change), code=2).stderr, f"t.json:1.*{message}")


if __name__ == "__main__":
    unittest.main()
