"""`of_bound` is the least time for a case's work over its time, so it ranks rivals as their times do."""

import itertools
import os
import random
import unittest

from program import ProgramTest

ONCE = {"rounds": 1, "iterations": 1, "warmup": 0}
MI300X = ("--machine", "mi300x")
COLLECTIVES = ["all-gather", "all-to-all", "all-reduce", "reduce-scatter", "reduce", "broadcast", "gather", "scatter"]
MACHINES = [{"base": "mi300x"}, {"base": "h100"}, {"base": "mi210"}, {"base": "mi250"}, {"base": "mi300x", "nodes": 2}]
SEEDS = int(os.environ.get("XFERLAB_RIVALS", "8"))  # for each machine


def method(draw):
    own = {
        "engine": draw.choice(["auto", "auto", "kernel", "dma"]),
        "executor": draw.choice(["parallel", "b2b", "auto"]),
    }
    return own | draw.choice([{}, {"prelaunch": True}, {"by": "destination"}, {"queues": 2}, {"workers": 2}])


def collective_rivals(draw, gpus):
    work = {"pattern": draw.choice(COLLECTIVES), "size": draw.choice(["48KiB", "96MiB", "384MiB"])}
    work["ranks"] = draw.choice([draw.sample(gpus, draw.randint(2, 4)), draw.choices(gpus[:2], k=4), gpus])
    work |= draw.choice([{}, {}, {"repeat": 2}, {"blocks": 2}])
    algorithms = ["direct", "direct", "ring", "hierarchical"]
    own_executor = {"all-gather": "broadcast", "broadcast": "broadcast", "all-to-all": "swap"}.get(work["pattern"])
    extras = [{}, {}, {"executor": own_executor or "parallel"}, {"chunk_size": "32MiB"}]
    return [work | method(draw) | {"algorithm": draw.choice(algorithms)} | draw.choice(extras) for _ in range(6)]


def listed_rivals(draw, gpus):
    """The same bytes between the same places: whole, cut into pieces, and with some pieces relayed."""
    moves = [draw.sample([*gpus[:4], gpus[0].replace("gpu", "host")], 2) for _ in range(draw.randint(1, 2))]
    rivals = []
    for pieces, relayed in ((1, 0), (1, 1), (2, 0), (2, 1), (4, 3)):
        buffers, transfers = {}, []
        for (move, (source, to)), piece in itertools.product(enumerate(moves), range(pieces)):
            name = f"m{move}p{piece}"
            if piece < relayed:
                buffers[name] = draw.choice(gpus)
                transfers += [{"name": name, "from": source, "to": name}, {"from": name, "to": to, "after": name}]
            else:
                transfers.append({"from": source, "to": to})
        own = {"size": f"{256 // pieces}MiB", "transfers": transfers} | ({"buffers": buffers} if buffers else {})
        rivals.append(own | method(draw))
    return rivals


class WorkBound(ProgramTest):
    def cases(self, tests, machine=MI300X, code=0):
        path = self.write("d.json", {"defaults": ONCE, "tests": tests})
        return self.document("run", path, *machine, code=code)["cases"]

    def test_generated_rivals_share_a_bound_that_none_beats(self):
        compared = 0
        for number, machine in enumerate(MACHINES):
            nodes = [f"node{node}/" for node in range(2)] if "nodes" in machine else [""]
            gpus = [f"{node}gpu{gpu}" for gpu in range(4 // len(nodes)) for node in nodes]
            families = []
            for seed in range(SEEDS):
                draw = random.Random(1000 * number + seed)
                families.append((listed_rivals if seed % 4 == 3 else collective_rivals)(draw, gpus))
            # Each is a test of its own, so that none can learn its bound from a rival.
            tests = [own | {"name": f"{i}-{j}"} for i, family in enumerate(families) for j, own in enumerate(family)]
            cases = self.cases(tests, ("--machine", self.write("m.json", machine)), code=None)
            self.assertLessEqual({case["status"] for case in cases}, {"ok", "unsupported"})
            ran = [case for case in cases if case["status"] == "ok"]
            for family, group in itertools.groupby(ran, lambda case: int(case["test"].split("-")[0])):
                rivals = sorted(group, key=lambda case: case["time_us"])
                with self.subTest(machine=machine, work=families[family][0]):
                    self.assertEqual(len({case["bound_us"] for case in rivals}), 1)
                    shares = [case["of_bound"] for case in rivals]
                    self.assertEqual(shares, sorted(shares, reverse=True))
                    self.assertLessEqual(shares[0], 1)
                    if "pattern" in families[family][0]:
                        self.assertLessEqual(rivals[0]["bound_us"], rivals[0]["time_us"])
                compared += len(rivals) - 1
        self.assertGreater(compared, 2 * SEEDS * len(MACHINES))

    def test_bounds_are_those_worked_out_by_hand(self):
        gib, link, duplex = 2**30 / 1e3, 48.65, 46.4
        fan_out = {"transfers": [{"from": "gpu0", "to": ["gpu1", "gpu2"]}]}
        for test, least_us in (
            ({"pattern": "all-gather"}, gib / 8 / duplex),
            ({"pattern": "all-to-all", "executor": "swap"}, gib / 8 / duplex),
            ({"pattern": "all-reduce", "ranks": 4, "algorithm": "ring", "engine": "kernel"}, 2 * gib / 4 / duplex),
            ({"pattern": "broadcast"}, gib / 7 / link),
            ({"pattern": "gather", "repeat": 3}, 3 * gib / 8 / link),
            ({"pattern": "all-gather", "ranks": "4@gpu0"}, (1 + 3) * gib / 4180),
            (fan_out | {"times": 2}, 2 * gib / link),
            ({"transfers": [{"exchange": ["gpu0", "gpu1"]}]}, gib / duplex),
            ({"transfers": [{"from": "gpu0", "to": "gpu0"}]}, 2 * gib / 4180),
        ):
            with self.subTest(test):
                (case,) = self.cases([test | {"size": "1GiB"}])
                self.assertAlmostEqual(case["bound_us"], least_us, delta=0.01)

    def test_rows_that_are_packed_on_their_way_have_the_bound_of_their_bytes(self):
        tests = []
        for count, offset in itertools.product((2, 3, 16), (0, 900)):
            rows = {"count": count, "from_pitch": 1024}
            pack = {"name": "pack", "from": f"a+{offset}", "to": "stop", "rows": rows}
            unpack = {"from": "stop", "to": f"b+{offset}", "rows": {"count": count, "to_pitch": 1000}, "after": "pack"}
            buffers = {name: {"at": "gpu0", "size": "32KiB"} for name in ("a", "stop", "b")}
            tests.append({"size": 256, "engine": "kernel", "buffers": buffers, "transfers": [pack, unpack]})
        for case in self.cases(tests):
            self.assertAlmostEqual(case["bound_us"] * 4180e3, case["moved_bytes"], delta=0.01)

    def test_bytes_are_followed_through_an_exchange(self):
        test = {"size": "1GiB", "engine": "kernel", "buffers": {"a": "gpu0", "b": "gpu1"}}
        swap = {"name": "swap", "exchange": ["a", "b"]}
        first, second = self.cases(
            [
                test | {"transfers": [swap | {"exchange": ends}, {"from": "a", "to": "gpu2", "after": "swap"}]}
                for ends in (["a", "b"], ["b", "a"])
            ]
        )
        self.assertEqual(first["bound_us"], second["bound_us"])

    def test_a_step_has_the_bound_of_its_pattern_or_of_its_computing(self):
        rivals = {"ranks": 4, "size": "256MiB", "engine": "kernel", "algorithm": ["direct", "ring"]}
        steps = [{"name": "sum", "pattern": "all-reduce"}, {"compute": "100us", "on": "ranks", "after": "sum"}]
        cases = self.cases([rivals | {"name": "whole", "pattern": "all-reduce"}, rivals | {"transfers": steps}])
        self.assertEqual(len({case["bound_us"] for case in cases}), 1)
        self.assertLess(cases[3]["speedup"], 1)
        steps[1]["compute"] = "20ms"
        self.assertEqual([case["bound_us"] for case in self.cases([rivals | {"transfers": steps}])], [20000] * 2)

    def test_a_map_that_crowds_one_engine_misses_the_expectation_that_the_default_meets(self):
        crowded = self.write("map.csv", "".join(f"{a},2,{b}\n" for a, b in itertools.permutations(range(8), 2)))
        test = {"pattern": "all-gather", "size": "512MiB", "expect": {"min_of_bound": 0.9}}
        good, bad = self.cases([test | {"engine_map": ["auto", str(crowded)]}], code=1)
        self.assertGreater(bad["time_us"], 5 * good["time_us"])
        self.assertAlmostEqual(bad["of_bound"] * bad["time_us"], good["of_bound"] * good["time_us"])
        self.assertEqual((good["expectation"], bad["expectation"]), ("met", "missed"))
        self.assertGreater(bad["of_bottleneck"], 0.99)
        self.assertEqual((good["bottleneck"], bad["bottleneck"]), ("28 links, equally", "8 engines, equally"))

    def test_a_schedule_that_takes_more_routes_stops_at_one_and_says_so(self):
        relay = [{"name": "out", "from": "gpu0", "to": "stop"}, {"from": "stop", "to": "gpu1", "after": "out"}]
        direct = [{"from": "gpu0", "to": "gpu1", "size": "512MiB"}]
        (case,) = self.cases([{"size": "128MiB", "buffers": {"stop": "gpu2"}, "transfers": relay + direct}])
        self.assertLess(case["time_us"], case["bound_us"])
        self.assertEqual(case["of_bound"], 1)
        self.assertIn("of_bound stops at 1", self.xferlab("run", "d.json", *MI300X).stdout)

    def test_old_results_keep_a_bound_only_where_it_is_that_of_the_work(self):
        copies = [{"name": to, "transfers": [{"from": "gpu0", "to": to}]} for to in ("gpu1", "gpu0")]
        self.write("d.json", {"defaults": ONCE, "tests": [*copies, {"pattern": "all-gather", "executor": "b2b"}]})
        saved = self.document("run", "d.json", *MI300X)
        busiest = []
        for case in saved["cases"]:
            busiest.append(case.pop("bottleneck_us"))
            case["bound_us"], case["of_bound"] = busiest[-1], case.pop("of_bottleneck")
        reread = self.document("report", self.write("old.json", saved))
        self.assertEqual([case["bottleneck_us"] for case in reread["cases"]], busiest)
        self.assertEqual([case["bound_us"] for case in reread["cases"]], [busiest[0], None, None])
        self.assertEqual(self.document("report", self.write("again.json", reread))["cases"], reread["cases"])

    def test_explain_blames_no_one_of_links_that_are_equally_busy(self):
        def explanation(test):
            self.write("d.json", {"defaults": ONCE, "tests": [test | {"size": "512MiB"}]})
            return self.document("explain", "d.json", *MI300X)["cases"][0]["explanation"]

        even = explanation({"pattern": "all-gather", "ranks": 5})
        self.assertIn("All of its 10 links are equally busy", even)
        self.assertNotIn("gpu0", even)
        copies = [{"from": "gpu0", "to": to} for to in ("gpu1", "gpu2", "gpu3")]
        lesser = [{"from": "gpu4", "to": "gpu5", "size": "1MiB"}]
        self.assertIn("3 links that are equally busy: gpu0 -> gpu1, ", explanation({"transfers": copies + lesser}))
        self.assertIn("limited by gpu0 -> gpu1.", explanation({"transfers": copies[:1] + lesser}))
        self.assertRegex(explanation({"transfers": copies, "engine_id": 4}), "engine 4.*itself needs")

    def test_links_that_a_map_leaves_out_keep_clear_of_its_engines(self):
        def engines(test):
            path = self.write("d.json", {"tests": [{"size": "1MiB"} | test]})
            queues = self.document("plan", path, *MI300X)["cases"][0]["queues"]
            return [queue["engine_id"] for queue in queues if queue["device"] == "gpu3"]

        scatter = {"pattern": "scatter", "root": 3}
        peers = [f"gpu{(3 + hop) % 8}" for hop in range(1, 8)]
        usual = engines(scatter)
        draw = random.Random(1)
        for count in (1, 1, 2, 3, 5, 6):
            chosen = dict(zip(draw.sample(peers, count), draw.sample(range(2, 16), count), strict=True))
            with self.subTest(chosen):
                given = engines(scatter | {"engine_map": {"gpu3": chosen}})
                self.assertEqual(len(set(given)), 7)
                for peer, before, after in zip(peers, usual, given, strict=True):
                    if peer in chosen or before not in chosen.values():
                        self.assertEqual(after, chosen.get(peer, before))
        taken = {"engine_map": {"gpu3": {peers[0]: usual[1]}}}
        self.assertEqual(engines(scatter | taken)[:2], [usual[1], usual[0]])
        self.assertEqual(engines({"transfers": [{"from": "gpu3", "to": peers[1]}]} | taken), [usual[1]])


if __name__ == "__main__":
    unittest.main()
