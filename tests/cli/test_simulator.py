"""The simulator's faults, its waits under a load, the assumed costs that it names, and the work that it saves."""

import json
import random
import re
import unittest

from program import ProgramTest, slow

LINK = {"from": "gpu0", "to": "gpu1"}
# It is too small to show in any figure, but has every run simulated.
FAINT_NOISE = {"sample": 1e-12}


class SimulatorTest(ProgramTest):
    def cases(self, test, code=0, **machine):
        self.write("m.json", {"base": "mi300x", "seed": 1, **machine})
        self.write("t.json", {"tests": [test]})
        return self.document("run", "t.json", "--machine", "m.json", code=code)["cases"]

    def samples(self, test, **machine):
        return [time for one in self.cases(test, **machine)[0]["rounds"] for time in one["samples_us"]]


class Faults(SimulatorTest):
    def test_a_share_strikes_that_many_runs_as_the_seed_chooses(self):
        test = {"size": "16MiB", "rounds": 2, "iterations": 200, "transfers": [LINK]}
        (healthy,) = set(self.samples(test))
        for where in (LINK, {"part": "gpu0 <-> gpu1"}):
            for fault in (slow(0.1, **where), {"kind": "delay", "time": "5ms", **where}):
                with self.subTest(fault):
                    first, again, other = (
                        [time > 2 * healthy for time in self.samples(test, faults=[fault | {"share": 0.2}], seed=seed)]
                        for seed in (1, 1, 2)
                    )
                    self.assertAlmostEqual(sum(first) / len(first), 0.2, delta=0.07)
                    self.assertEqual(first, again)
                    self.assertNotEqual(first, other)

    def test_a_delay_is_paid_once_by_what_crosses_it(self):
        upload = {"from": "host0", "to": "gpu0"}
        for how, transfer, where, added in (
            ({"engine": "sdma"}, LINK, LINK, 40),
            ({"engine": "sdma"}, LINK, {"from": "gpu1", "to": "gpu0"}, 0),
            ({"engine": "sdma", "issuer": "gpu"}, LINK, LINK, 40),
            ({"engine": "sdma", "engine_id": 4}, LINK, {"part": "gpu0 engine 4"}, 40),
            ({"engine": "sdma", "engine_id": 6}, LINK, {"part": "gpu0 engine 4"}, 0),
            ({"engine": "dma"}, upload, {"part": "switch0 <-> host0"}, 40),
            ({"engine": "dma"}, upload, {"part": "host0 memory"}, 40),
            ({"engine": "kernel"}, LINK, {"part": "gpu0 <-> gpu1"}, 40),
            ({"engine": "kernel"}, LINK, {"part": "gpu0 <-> gpu2"}, 0),
            ({"engine": "kernel"}, {"from": "gpu0", "to": "gpu0"}, {"part": "gpu0 memory"}, 40),
            ({"engine": "nic"}, LINK, {"part": "nic0 <-> network"}, 40),
        ):
            with self.subTest(how=how, where=where):
                test = {"size": "1MiB", "transfers": [transfer], **how}
                late = self.samples(test, faults=[{"kind": "delay", "time": "40us", **where}])
                self.assertAlmostEqual(late[0] - self.samples(test)[0], added, delta=0.01)

    def test_a_delay_adds_to_each_dependent_load(self):
        test = {"pattern": "latency", "ranks": ["gpu0", "gpu1"], "size": "64KiB", "loads": 500}
        delay = {"kind": "delay", "time": "40us", "from": "gpu1", "to": "gpu0"}
        late, healthy = self.cases(test, faults=[delay]), self.cases(test)
        self.assertEqual(
            [round(a["latency_ns"] - b["latency_ns"]) for a, b in zip(late, healthy, strict=True)], [40000, 0]
        )

    def test_bad_faults_are_refused_with_their_cause(self):
        for fault, cause in (
            ({"kind": "delay"}, "needs 'time'"),
            ({"kind": "drop", "time": "1us"}, "only a delay has a 'time'"),
            ({"kind": "delay", "time": "1us", "factor": 0.5}, "only a slow link"),
            ({"kind": "delay", "time": "1us", "from": "gpu0", "to": "gpu0"}, "part: gpu0 memory"),
            (slow(0.5, share=10), "out of range"),
        ):
            self.assertIn(cause, self.xferlab("run", "p2p", "--machine", self.machine(faults=[fault]), code=2).stderr)


class SimulatedOnce(SimulatorTest):
    def test_one_run_gives_the_figures_of_all(self):
        gather = {"pattern": "all-gather", "ranks": 3, "size": "48KiB", "rounds": 2, "iterations": 3}
        for test in (
            gather | {"engine": ["sdma", "dma", "kernel"], "prelaunch": [False, True], "warmup": [0, 2]},
            gather | {"engine": "kernel", "load": "memory"},
            gather | {"pattern": "all-reduce", "algorithm": "ring", "per_transfer": True},
        ):
            for once, every in zip(self.cases(test), self.cases(test, noise=FAINT_NOISE), strict=True):
                self.assertEqual([len(one["samples_us"]) for one in once["rounds"]], [3, 3])
                for column in ("time_us", "submit_us", "alone_us", "load_covered"):
                    self.assertAlmostEqual(once.get(column) or 0, every.get(column) or 0, delta=0.002, msg=test)

    def test_a_fault_that_comes_late_is_still_found(self):
        test = {"size": "4KiB", "rounds": 3, "iterations": 6, "warmup": 2, "transfers": [LINK]}
        for when in ({}, {"after": 7}, {"after_rounds": 2}, {"share": 0.9}):
            for kind in ("drop", "corrupt"):
                (case,) = self.cases(test, code=3, faults=[{"kind": kind, **LINK, **when}])
                self.assertEqual(case["status"], "invalid")

    def test_a_read_of_any_size_is_checked(self):
        for size in ("4KiB", "100GiB"):
            test = {"engine": "kernel", "size": size, "transfers": [{"from": "gpu0", "by": "gpu1"}]}
            self.assertTrue(self.cases(test)[0]["validated"])
            for kind in ("drop", "corrupt"):
                (case,) = self.cases(test, code=3, faults=[{"kind": kind, **LINK}], noise={"sample": 0.03})
                self.assertIn("did not read its sources", case["reason"])

    def test_a_read_is_right_however_its_bytes_came_there(self):
        halves = [{"name": f"in{i}", "from": f"a.{i}", "to": f"b.{i}"} for i in range(2)]
        test = {"engine": "kernel", "size": "1GiB", "buffers": {name: {"at": "gpu0", "chunks": 2} for name in "ab"}}
        test["transfers"] = [*halves, {"from": "b", "size": "2GiB", "after": ["in0", "in1"]}]
        self.assertTrue(self.cases(test)[0]["validated"])


def fair_ends(flows, rates):
    """When each (bytes, channels) ends under max-min fairness, worked out afresh after every end."""
    left, ends, now = {i: size for i, (size, _) in enumerate(flows)}, {}, 0
    while left:
        spare, speeds = dict(rates), {}
        while waiting := [i for i in left if i not in speeds]:
            users = {channel: [i for i in waiting if channel in flows[i][1]] for channel in spare}
            level, full = min((spare[channel] / len(own), channel) for channel, own in users.items() if own)
            for i in users[full]:
                speeds[i] = level
                for channel in flows[i][1]:
                    spare[channel] -= level
        step = min(left[i] / speeds[i] for i in left)
        now += step
        left = {i: size - speeds[i] * step for i, size in left.items()}
        for i in [i for i, size in left.items() if size < 1]:
            ends[i] = now
            del left[i]
    return [ends[i] for i in range(len(flows))]


class Sharing(SimulatorTest):
    def ends(self, seed, count):
        """Of random copies through a switch, as simulated and as they should be."""
        draw = random.Random(seed)
        pairs = [draw.sample(range(8), 2) for _ in range(count)]
        flows = [(draw.randrange(64, 512) << 20, (f"from{a}", f"to{b}")) for a, b in pairs]
        transfers = [
            {"from": f"gpu{a}", "to": f"gpu{b}", "size": size} for (a, b), (size, _) in zip(pairs, flows, strict=True)
        ]
        test = {"engine": "kernel", "prelaunch": True, "per_transfer": True, "transfers": transfers}
        model = {"nvlink_gb_per_s": 0.1, "nvlink_duplex_gb_per_s": 0.1}
        (case,) = self.cases(test | {"timeout": "1000s"}, base="h100", model=model)
        rates = {f"{side}{gpu}": 18 * 100 for side in ("from", "to") for gpu in range(8)}
        return zip([one["mean_us"] for one in case["transfers"]], fair_ends(flows, rates), strict=True)

    def test_shares_are_exactly_fair(self):
        for seed in range(12):
            for simulated, fair in self.ends(seed, 5 + 5 * seed):
                self.assertAlmostEqual(simulated / fair, 1, delta=1e-3, msg=seed)

    def test_shares_in_a_crowd_are_nearly_fair(self):
        for simulated, fair in self.ends(1, 240):
            self.assertAlmostEqual(simulated / fair, 1, delta=0.025)


class UnderALoad(SimulatorTest):
    def test_kernels_wait_for_compute_units_and_copy_engines_do_not(self):
        test = {"pattern": "all-gather", "load": ["compute", "memory"]}
        test["variants"] = {"gated": {"size": "4MiB", "prelaunch": True}, "launched": {"size": "64MiB"}}
        for case in self.cases(test | {"engine": ["sdma", "dma", "kernel"]}):
            if case["engine"] == "kernel":
                self.assertTrue(1.3 < case["transfer_slowdown"] < 16, case["transfer_slowdown"])
                self.assertIn("gated_unit_wait_us" if case["prelaunch"] else "unit_wait_us", case["assumed_costs"])
            else:
                self.assertLess(case["transfer_slowdown"], 1.01)

    def test_each_kernel_waits_once(self):
        local = {"from": "gpu0", "to": "gpu0"}
        for engine, transfers, kernels in (("kernel", [local] * 3, 1), ("dma", [local] * 3, 3), ("dma", [LINK], 0)):
            test = {"engine": engine, "executor": "b2b", "size": "4KiB", "load": "compute", "transfers": transfers}
            (case,) = self.cases(test, base="h100", model={"unit_wait_us": 1000})
            self.assertEqual(round((case["time_us"] - case["alone_us"]) / 1000), kernels)


class AssumedCosts(SimulatorTest):
    def test_the_cost_that_makes_back_to_back_copies_slow_is_named(self):
        test = {"pattern": "all-gather", "size": "4KiB", "prelaunch": True, "executor": "b2b"}
        (case,) = self.cases(test, base="mi355x")
        self.assertIn("issue_us", case["assumed_costs"])
        self.assertNotIn("doorbell_us", case["assumed_costs"])  # it comes before the clock starts
        self.assertIn("issue_us", json.dumps(case["notes"]))

    def test_a_row_names_just_those_that_move_it(self):
        """Against machine files that each make one cost worse. All of these are assumed on mi250."""
        usual = {"poll_us": 1.81, "fetch_us": 2.24, "doorbell_us": 0.517, "issue_us": 0.238, "signal_us": 2.54}
        usual |= {"launch_us": 5.91, "kernel_signal_us": 0.826, "broadcast_load": 3.15, "call_us": 5.47}
        worse = {name: 1.5 * value for name, value in usual.items()}
        worse |= {"block_gb_per_s": 20 / 1.5, "hbm_gb_per_s": 1230 / 1.5, "host_memory_gb_per_s": 300 / 1.5}
        test = {"pattern": "all-gather", "ranks": 4, "size": ["4KiB", "64MiB"], "prelaunch": [False, True]}
        test["variants"] = {
            "packets": {"engine": "sdma", "executor": ["b2b", "broadcast"]},
            "calls": {"engine": "dma"},
            "blocks": {"engine": "kernel", "workers": 1},
        }
        cases = self.cases(test, base="mi250")
        for name, value in worse.items():
            for case, varied in zip(cases, self.cases(test, base="mi250", model={name: value}), strict=True):
                moves = abs(varied["time_us"] / case["time_us"] - 1) > 0.025
                self.assertEqual(name in case.get("assumed_costs", []), moves, (name, case["case_id"]))

    def test_finding_them_does_not_time_a_case_out(self):
        test = {"size": "1GiB", "engine": "kernel", "transfers": [{"from": "gpu0", "to": "gpu0"}]}
        (roomy,) = self.cases(test, base="a100")
        (tight,) = self.cases(test | {"timeout": f"{1.1 * roomy['time_us']:.0f}us"}, base="a100")
        self.assertEqual(tight["assumed_costs"], ["hbm_gb_per_s"])


class Growth(SimulatorTest):
    def waits(self, test, **machine):
        self.write("m.json", {"base": "mi300x", **machine})
        self.write("t.json", {"tests": [test]})
        (case,) = self.document("plan", "t.json", "--machine", "m.json")["cases"]
        return sum(command["op"] == "wait" for queue in case["queues"] for command in queue["commands"])

    def test_repeats_in_chunks_are_valid(self):
        test = {"pattern": "all-gather", "size": "256MiB", "chunk_size": "256KiB", "repeat": 2, "executor": "b2b"}
        self.assertTrue(self.cases(test)[0]["validated"])

    def test_many_queues_do_not_each_wait_for_each_between_repeats(self):
        test = {"pattern": "all-to-all", "size": "256MiB", "executor": "parallel"}
        self.assertLessEqual(self.waits(test | {"repeat": 3}, nodes=2), 2 * 2 * 16 * 15)
        once, thrice = self.cases(test | {"repeat": [1, 3]}, nodes=2)
        self.assertTrue(thrice["validated"])
        self.assertAlmostEqual(thrice["time_us"] / once["time_us"], 3, delta=0.3)

    def test_repeats_of_any_dependencies_end(self):
        """A queue's first copy of a repeat may wait for another queue's, and a later one for nothing."""
        tests = []
        for seed in range(150):
            draw = random.Random(seed)
            gpus = [f"node{node}/gpu{gpu}" for node in range(draw.choice((1, 2))) for gpu in range(5)]
            transfers = []
            for index in range(draw.randrange(4, 36)):
                source, destination = draw.sample(gpus, 2)
                after = [f"t{draw.randrange(index)}"] if index and draw.random() < 0.4 else []
                transfers.append({"name": f"t{index}", "from": source, "to": destination, "after": after})
            keys = {"executor": draw.choice(("b2b", "parallel")), "repeat": 3, "iterations": 1, "rounds": 1}
            tests.append({"name": f"seed{seed}", "size": 1000, "transfers": transfers, **keys})
        self.write("t.json", {"tests": tests})
        for base in ("h100", "mi300x"):
            self.write("m.json", {"base": base, "nodes": 2})
            cases = self.document("run", "t.json", "--machine", "m.json")["cases"]
            self.assertEqual([case["validated"] for case in cases], [True] * len(tests))

    def test_the_waits_between_repeats_are_a_small_part_of_their_time(self):
        for base, keys in (("h100", {}), ("h100", {"executor": "b2b"}), ("mi300x", {}), ("mi300x", {"engine": "dma"})):
            for pattern in ("all-to-all", "all-gather"):
                with self.subTest(base=base, keys=keys, pattern=pattern):
                    once, often = self.cases(
                        {"pattern": pattern, "size": "128MiB", "repeat": [1, 4], **keys}, base=base
                    )
                    self.assertLess(often["time_us"] / once["time_us"], 4 * 1.6)

    def test_the_queue_that_waits_for_all_does_not_enlarge_the_rings_of_the_others(self):
        test = {"pattern": "all-to-all", "size": "32MiB", "executor": "parallel", "repeat": 4}
        hang = {"kind": "hang", "from": "node1/gpu0", "to": "node1/gpu1"}
        (case,) = self.cases(test, code=4, nodes=4, faults=[hang])
        self.assertEqual(set(re.findall(r"node1/gpu1\); ring of (\d+) bytes", case["reason"])), {"65536"})

    def test_a_trace_of_many_signals_sees_each_when_it_comes(self):
        count = 5000
        ends = [{"name": f"t{i}", "from": f"gpu{i % 2}", "to": f"gpu{1 - i % 2}"} for i in range(count)]
        chain = [one | {"after": [f"t{i - 1}"] if i else []} for i, one in enumerate(ends)]
        self.write("t.json", {"tests": [{"size": "1MiB", "executor": "b2b", "transfers": chain, "prelaunch": False}]})
        for base in ("h100", "mi300x"):
            self.xferlab("run", "t.json", "--machine", base, "--trace", "trace.json")
            events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
            times = [one["ts"] for one in events if re.fullmatch(r"(dependency|completion) s\d+", one["name"])]
            self.assertEqual(len(set(times)), count)

    def test_many_chunks_do_not_each_wait_for_each(self):
        """No data pass from the first copy to the second, so only `after` orders them."""
        first = {"name": "first", "from": "in0.1", "to": "out1.0"}
        test = {"goal": "all-to-all", "ranks": 2, "size": "512MiB", "chunk_size": "1MiB"}
        test["transfers"] = [first, {"from": "in1.0", "to": "out0.1", "after": "first"}]
        self.write("t.json", {"tests": [test]})
        (plan,) = self.document("plan", "t.json", "--machine", "mi300x")["cases"]
        self.assertLess(sum(len(one.get("after", [])) for one in plan["transfers"]), 2 * 256)
        (case,) = self.cases(test)
        self.assertGreater(case["time_us"], 2 * 2**28 / 50e3)


if __name__ == "__main__":
    unittest.main()
