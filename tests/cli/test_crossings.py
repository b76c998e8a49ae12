"""Any valid description runs, or is refused when it is planned, and every command says the same of it.

XFERLAB_SEED chooses other descriptions, and XFERLAB_CROSSINGS another number of them for each machine.
"""

import json
import math
import os
import re
import unittest
from collections import Counter

from crossings import SHAPING, Generator
from program import ProgramTest

SEED = os.environ.get("XFERLAB_SEED", "1")
COUNT = os.environ.get("XFERLAB_CROSSINGS")
BATCH = 25  # tests in a description
STEPS = 16  # settings that each test is offered

HOST = ["host0", "host0", "host0", "host0", "host0:pageable", "host0:mapped", "disk0"]
ONE_GPU = ["gpu0", "gpu0", "gpu0", "gpu0", "gpu0", "host0", "host0", "host0", "host0:pageable", "gpu0:managed"]
NODE = [*ONE_GPU, "gpu1", "gpu1", "gpu1", "gpu2", "gpu2", "gpu5", "gpu5", "host1", "gpu1:fine"]
CLUSTER = ["node0/gpu0", "node0/gpu1", "node0/host0", "node1/gpu0", "node1/gpu1", "node1/host0", "node1/nic1"]

# Crossings that have gone wrong, and that chance would seldom meet. Each must run.
RARE = {
    "mi300x": [
        "pattern: all-reduce, size: 64KiB, engine: sdma, issuer: gpu",
        "pattern: broadcast, size: 4KiB, engine: sdma, issuer: gpu, depth: 2, blocks: 1",
        "pattern: all-gather, size: 64MiB, chunk_size: 64KiB, repeat: 2, executor: b2b",
        "pattern: all-reduce, size: 4KiB, executor: parallel, ranks: 3@host0",
        "pattern: ring, ranks: [gpu0, host1], size: 4KiB, engine: nic, peer_engine_id: 2",
        "size: 4KiB, issuer: gpu, workers: 3, by_size: [{from_offset: 4}], transfers: [{from: gpu0, to: gpu1}]",
        "size: 4KiB, transfers: [{from: gpu0, to: gpu1}, {from: host0, to: host1}]",
        "size: 4KiB, issuer: gpu, phases: [false, true], transfers: [{from: gpu0, to: gpu1}]",
        "size: 4KiB, issuer: [host, gpu], buffers: {a: gpu0}, transfers: [{from: a, to: gpu1, engine: kernel}]",
        "size: 96KiB, issuer: [host, gpu], buffers: {a: {at: gpu0, chunks: 3}}, transfers: [{to: a.1}]",
        "size: 4KiB, issuer: gpu, transfers: [{from: gpu0, to: gpu1}, {compute: 5us, on: gpu2}]",
        "repeat: 2, transfers: [{compute: 5us, on: gpu0}]",
        "pattern: broadcast, ranks: 3, root: [3, 2], size: 4KiB",
        "pattern: latency, ranks: 2, size: 4KiB, loads: 64, algorithm: [ring, direct]",
        "pattern: latency, ranks: 3, size: 1MiB, loads: 131072, expect: {max_latency_ns: 100}",
        "pattern: all-reduce, ranks: 4, size: 4KiB, algorithm: hierarchical, engine: kernel",
        "size: 4KiB, repeat: 2, buffers: {a: gpu1}, transfers: [{from: gpu0, to: a}]",
        "goal: broadcast, ranks: 3, size: 4KiB, executor: b2b, transfers: [{from: in0, to: out1}, "
        "{from: in0, to: out2, group: 5}]",
        "size: 4KiB, expect: {min_of_bound: 9, where_known: true}, transfers: [{from: 'gpu0:managed', to: gpu1}]",
    ],
    "two-nodes": ["pattern: all-reduce, size: 64KiB, algorithm: hierarchical, engine: kernel"],
    "cpu": [
        "size: 4KiB, transfers: [{exchange: [host0, host0]}, {from: host0, to: host0}]",
        "size: 4KiB, recopy: true, transfers: [{from: host0, to: host0}]",
    ],
    "gpu": [
        "pattern: all-reduce, ranks: 8@gpu0, size: 96KiB, engine: dma, prelaunch: true, timeout: 2s",
        "size: 1K, disks: ., repeat: [1, 2], transfers: [{from: disk0, to: host0}, {from: gpu0, to: 'host0:pageable'}]",
    ],
}

# Crossings that would run on a simulated machine even if they were planned wrongly, with what their plans must say.
SAID = {
    "mi300x": {
        "issuer: gpu, phases: true, transfers: [{from: gpu0, to: gpu1}]": "has no timestamps",
        # The kernel that sums is the one queue with a fence. The host waits for it to reach a gate.
        "issuer: gpu, pattern: reduce, ranks: 2": '"fence", "commands": [{"op": "wait", "signal": 2, "role": "gate"}',
        "pattern: latency, ranks: [gpu0, host0], loads: 64": '"from": "gpu0", "to": "host0"',
    },
    "h100": {
        "engine: dma, batch_order: any, repeat: 2, blocks: 4, transfers: [{from: gpu0, to: gpu1}]": "read too early",
    },
    "two-nodes": {"pattern: ring, ranks: [node0/gpu0, node1/gpu0], repeat: 2": "learns by an MPI message"},
}

# What a row says of its case whatever the clock did.
UNTIMED = ("case_id", "status", "reason", "validated", "from", "to", "ranks", "size_bytes", "moved_bytes", "executor")
UNTIMED += ("engine", "prelaunch", "link", "baseline", "expectation", "bound_us", "bottleneck", "route", "swept")
UNTIMED += ("bottleneck_us",)
JOB = ("test", "variant", "size_bytes", "block_count", "placement", "pair", "repeat", "dtype", "from_offset", "load")
CONVERTED = ("status", "validated", "moved_bytes", "executor", "engine", "prelaunch", "bottleneck_us")


def line_of(test):
    return test if isinstance(test, str) else json.dumps(test)


def name_of(test):
    return re.search(r'name"?: "?(\w+)', line_of(test))[1]


def culprits(results, simulated):
    """Which parts explain a miss depends on the times, so on a real machine only the kinds of finding are the same."""
    return {(finding["culprit"] if simulated else "", finding["kind"]) for finding in results["findings"]}


def idle_settings(case):
    return sum(bool(re.search("do(es)? nothing", note)) for note in case["notes"])


def job_of(row):
    return tuple(str(row.get(key)) for key in JOB)


def commands_of(case):
    """Its queues, with the buffers numbered as they come."""
    numbers = {}
    for queue in case["queues"]:
        for command in queue["commands"]:
            for span in command.get("from", []) + command.get("to", []):
                span["buffer"] = numbers.setdefault(span["buffer"], len(numbers))
    return case["queues"]


def keeps_expectations(row):
    """A converted case has no peers and no rivals, may be no collective, and names what stood in."""
    return "stand_in" not in row and not re.search("of_peers|speedup|busbw|algbw|latency", str(row["expect"]))


def converts(case):
    """Loads are no transfers, and only a collective has one engine do another's sums."""
    has_staged_step = case["pattern"] == case["goal"] == "none" and "cannot sum, so" in str(case["notes"])
    return case["status"] == "ok" and case["pattern"] != "latency" and not has_staged_step


class Fault(Exception):
    def __init__(self, what, test=None):
        super().__init__(what)
        self.test = test


def require_same(what, ours, theirs, columns=None):
    if [row["case_id"] for row in ours] != [row["case_id"] for row in theirs]:
        raise Fault(f"{what} has other cases")
    for row, other in zip(ours, theirs, strict=True):
        require_same_row(what, row, other, columns)


def differ(one, other):
    both_figures = isinstance(one, float) and isinstance(other, float)
    return not math.isclose(one, other, rel_tol=1e-6) if both_figures else one != other


def require_same_row(what, row, other, columns=None):
    columns = columns or row.keys() | other.keys()
    if differences := {key: (row.get(key), other.get(key)) for key in columns if differ(row.get(key), other.get(key))}:
        raise Fault(f"{what} differs in {row['case_id']}: {str(differences)[:1500]}", row["test"])


class Crossings(ProgramTest):
    machine = ()
    simulated = False
    batch = BATCH
    tune_every = 1
    twin = None  # a simulated machine that finds bad input, since each start on a GPU takes a second

    def on(self, command, file, *arguments, codes=(0,)):
        done = self.xferlab(command, file, *self.machine, *arguments, code=None)
        if done.returncode not in codes:
            raise Fault(f"{command} {' '.join(arguments)} exits {done.returncode}: {done.stderr[-1000:]}")
        return done

    def ask(self, command, file, *arguments, codes=(0,)):
        return json.loads(self.on(command, file, "--format", "json", *arguments, codes=codes).stdout)

    def describe(self, tests):
        return self.write("d.yaml", "tests:\n" + "".join(f"- {line_of(test)}\n" for test in tests))

    def plan_without_bad_input(self, tests, machine):
        while tests:
            done = self.xferlab("plan", self.describe(tests), *machine, "--format", "json", code=None)
            if done.returncode != 2:
                return tests, done
            located = re.search(r"d\.yaml:(\d+):\d+", done.stderr)
            self.assertTrue(located, f"plan's refusal has no location: {done.stderr}")
            tests = [test for line, test in enumerate(tests, 2) if line != int(located[1])]
        return [], None

    def runnable(self, tests):
        """Those that `plan` accepts, by name, with their idle settings. It must give a reason for any other."""
        if self.twin:
            parts = (tests[first : first + BATCH] for first in range(0, len(tests), BATCH))
            tests = [test for part in parts for test in self.plan_without_bad_input(part, self.twin)[0]]
        tests, done = self.plan_without_bad_input(tests, self.machine)
        if not tests:
            return {}
        if not done.stdout:
            raise Fault(f"plan exits {done.returncode}: {done.stderr}\n" + "\n".join(map(line_of, tests)))
        cases = json.loads(done.stdout)["cases"]
        for case in cases:
            if case["status"] != "ok" and not (case["status"] == "unsupported" and case["reason"]):
                culprit = next(line_of(test) for test in tests if name_of(test) == case["test"])
                raise Fault(f"plan gives {case['status']}: {case['reason']}\n  {culprit}")
        return {case["test"]: idle_settings(case) for case in cases if case["status"] == "ok"}

    def grow(self, generator, count):
        """Tests that are offered one setting after another, and mostly keep those that run and have an effect."""
        tests = []
        idle = {}
        while len(tests) < count:
            fresh = [generator.test(f"x{len(tests)}_{number}") for number in range(2 * (count - len(tests)))]
            accepted = self.runnable(fresh)
            idle |= accepted
            tests += [test for test in fresh if test["name"] in accepted]
        tests = tests[:count]
        for _ in range(STEPS):
            larger = [generator.with_one_more(test) for test in tests]
            accepted = self.runnable(larger)
            for number, test in enumerate(larger):
                if accepted.get(test["name"], math.inf) <= idle[test["name"]] + generator.chance(0.1):
                    tests[number], idle[test["name"]] = test, accepted[test["name"]]
        return tests

    def check_run(self, file, plan):
        code = self.on("run", file, "--output", "run.json", codes=(0, 1, 3, 4)).returncode
        results = self.read("run.json")
        require_same("the run", plan, results["cases"], ("status", "reason"))
        for row in results["cases"]:
            if row["status"] == "ok" and not row["validated"] and not row.get("partly_validated"):
                raise Fault(f"{row['case_id']} is not validated", row["test"])
        if code > 1:
            raise Fault(f"run exits {code}: {results['summary']}")

        saved = self.document("report", "run.json", code=code)
        require_same("report", results["cases"], saved["cases"])
        if saved != results:
            raise Fault(f"report differs in {[key for key in results if results[key] != saved.get(key)]}")

        for option in (("--deadline", "10min"), ("--processes", "2")):
            other = self.ask("run", file, *option, codes=(code,))
            exact = self.simulated and option[0] == "--deadline"
            require_same(option[0], results["cases"], other["cases"], UNTIMED)
            for row, again in zip(results["cases"], other["cases"], strict=True):
                if exact:
                    require_same_row(option[0], row, again)
            if culprits(other, self.simulated) != culprits(results, self.simulated) or (
                exact and other["findings"] != results["findings"]
            ):
                found = [one for one in other["findings"] if one not in results["findings"]]
                raise Fault(f"{option[0]} finds {found}, and the run {results['findings']}")
        return results["cases"]

    def check_convert(self, file, plan, rows):
        if not any(map(converts, plan)):
            return
        self.on("convert", file, "--output", "converted.yaml")
        plans, runs = (
            {
                f"{case['test']}/{case['variant']}": case
                for case in self.ask(command, "converted.yaml", codes=(0, 1, 3, 4))["cases"]
            }
            for command in ("plan", "run")
        )
        for case, row in zip(plan, rows, strict=True):
            if not converts(case):
                continue
            if case["case_id"] not in runs:
                raise Fault(f"convert loses {case['case_id']}", case["test"])
            again = runs[case["case_id"]]
            if again["status"] != "ok":
                raise Fault(f"convert's {case['case_id']} is {again['status']}: {again['reason']}", case["test"])
            require_same_row("convert", row, again, CONVERTED + (("mechanism",) if self.simulated else ()))
            if keeps_expectations(row):
                require_same_row("convert", row, again, ("expect", "expectation"))
            if idle_settings(again) > idle_settings(row):
                raise Fault(f"convert gives {case['case_id']} idle settings: {again['notes']}", case["test"])
            if len(plans[case["case_id"]].get("buffers", ())) > len(case.get("buffers", ())):
                raise Fault(f"convert gives {case['case_id']} more buffers", case["test"])
            # A simulated GPU's clock ticks, so its times depend a little on when they start.
            if self.simulated and abs(row["time_us"] - again["time_us"]) > 0.002:
                raise Fault(f"{case['case_id']} takes {row['time_us']}, converted {again['time_us']}", case["test"])
            if "queues" in case and commands_of(case) != commands_of(plans[case["case_id"]]):
                raise Fault(f"convert gives {case['case_id']} other queues", case["test"])

    def check_tune(self, file, rows):
        self.on("tune", file, "--output", "tuned.yaml", codes=(0, 1))
        jobs = {job_of(row) for row in self.ask("run", "tuned.yaml", codes=(0, 1))["cases"] if row["validated"]}
        for row in rows:
            if row["validated"] and job_of(row) not in jobs:
                raise Fault(f"the tuned description does not do {row['case_id']}", row["test"])

    def check(self, tests):
        file = self.describe(tests)
        plan = self.ask("plan", file)["cases"]
        rows = self.check_run(file, plan)
        self.check_convert(file, plan, rows)
        self.on("explain", file, codes=(0, 1))
        tuned = tests[:: self.tune_every]
        names = set(map(name_of, tuned))
        self.check_tune(self.describe(tuned), [row for row in rows if row["test"] in names])

    def faults_of(self, tests):
        """Each with the fewest tests that show it."""
        try:
            self.check(tests)
            return []
        except Fault as fault:
            print(fault, flush=True)  # finding its test can take minutes
            if named := [test for test in tests if name_of(test) == fault.test]:
                others = [test for test in tests if test not in named]
                return [f"{fault}\n  {line_of(named[0])}", *(self.faults_of(others) if others else [])]
            halves = (tests[: len(tests) // 2], tests[len(tests) // 2 :]) if len(tests) > 1 else ()
            narrower = [one for half in halves for one in self.faults_of(half)]
            return narrower or ["\n  ".join([str(fault), *map(line_of, tests)])]

    def unsaid(self, name):
        faults = []
        for text, words in SAID.get(name, {}).items():
            file = self.describe([f"{{size: 4KiB, {text}}}"])
            if words not in json.dumps(self.ask("plan", file, codes=(0, 4))["cases"]):
                faults.append(f"plan does not say {words}\n  {text}")
        return faults

    def cross(self, name, places, count):
        schema = json.loads(self.xferlab("schema").stdout)
        count = int(COUNT or count)
        rare = [
            f"{{name: rare{number}, {text}, iterations: 2, warmup: 0, rounds: 1}}"
            for number, text in enumerate(RARE.get(name, []))
        ]
        self.assertEqual(set(self.runnable(rare)), set(map(name_of, rare)))
        faults = (self.faults_of(rare) if rare else []) + self.unsaid(name)
        used = Counter()
        # A budget is real time, so one that ran out would make two simulated runs differ.
        budget = "1min" if self.simulated else "1ms"
        for first in range(0, count, self.batch):
            generator = Generator(schema, places, f"{SEED} {name} {first}", budget)
            tests = self.grow(generator, min(self.batch, count - first))
            used.update(re.findall(r'"(\w+)":', json.dumps(tests)))
            faults += self.faults_of(tests)
        if faults:
            self.fail(f"{len(faults)} faults on {name}:\n" + "\n".join(faults))
        return set(generator.settings) - set(used)

    def simulate(self, machine, count, places=NODE):
        self.machine, self.simulated = ("--machine", machine), True
        return self.cross(str(machine).rsplit("/", 1)[-1], places, count)

    def gpus(self):
        return self.document("topology")["gpus"]

    def test_cpu(self):
        if self.gpus():
            self.skipTest("this machine's ranks are GPUs")
        self.cross("cpu", HOST, 400)

    def test_mi300x(self):
        unused = self.simulate("mi300x", 700) - set(SHAPING)
        self.assertTrue(COUNT or not unused, f"these keys were never crossed: {unused}")

    def test_h100(self):
        self.simulate("h100", 400)

    def test_other_machines(self):
        for machine in ("mi355x", "mi210", "mi250", "b200"):
            with self.subTest(machine):
                self.simulate(machine, 75)

    def test_cluster(self):
        self.simulate(self.write("two-nodes", "{base: mi300x, nodes: 2}"), 200, CLUSTER)

    def test_gpu(self):
        if not self.gpus():
            self.skipTest("this machine has no GPU")
        self.batch, self.tune_every = 1000, 5
        self.twin = ("--machine", self.write("twin.yaml", "{base: h100, gpus: 1}"))
        self.cross("gpu", [*ONE_GPU, *ONE_GPU, "disk0"], 1000)


if __name__ == "__main__":
    unittest.main()
