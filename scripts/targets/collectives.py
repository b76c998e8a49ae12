"""What the steps of a collective cost on one GPU, and how near to its bound one of many ranks comes."""

import random
from collections.abc import Iterator
from functools import partial

from .batch import Target, judge
from .bench import KIB, MIB, Bench, Case, Finding, between


def each_further(steps: int, short: Case, long: Case) -> tuple[float, str]:
    """The difference leaves out the launch and the signal of the end."""
    detail = f"{short['time_us']:.1f} us, and {long['time_us']:.1f} with {steps} more"
    return (long["time_us"] - short["time_us"]) / steps, detail


def steps(bench: Bench) -> Iterator[Finding]:
    common: Case = {"engine": "kernel", "prelaunch": True, "iterations": 50}
    targets = []
    for ranks in (8, random.Random(bench.seed).choice((5, 6, 7))):
        own = {**common, "ranks": f"{ranks}@gpu0"}
        for pattern, count in (("all-gather", ranks - 1), ("all-reduce", 2 * (ranks - 1))):
            variants = {
                "one": {"pattern": "ring", "size": 8 * KIB},
                "all": {"pattern": pattern, "algorithm": "ring", "size": ranks * 8 * KIB},
            }
            name = f"a step of 8 KiB in a ring {pattern}, {ranks}@gpu0 (us)"
            targets.append(Target(name, {**own, "variants": variants}, partial(each_further, count - 1), 1.5, True))
        repeats = {**own, "pattern": "all-reduce", "size": 64 * KIB, "repeat": [1, 17]}
        name = f"each further repeat of a 64 KiB all-reduce, {ranks}@gpu0 (us)"
        targets.append(Target(name, repeats, partial(each_further, 16), 4, True))
    return judge(bench, targets)


def of_bound(case: Case) -> tuple[float, str]:
    return case["of_bound"], f"{case['time_us']:.0f} and {case['bound_us']:.0f} us"


def many_ranks(bench: Bench) -> Iterator[Finding]:
    draw = random.Random(bench.seed)
    targets = []
    for ranks, size in ((16, 96 * MIB), (draw.randrange(9, 16), between(draw, 64 * MIB, 128 * MIB) // 4 * 4)):
        test = {"pattern": "all-reduce", "ranks": f"{ranks}@gpu0", "size": size, "engine": "kernel", "iterations": 10}
        targets.append(Target(f"all-reduce of {size} B on {ranks}@gpu0, of its bound", test, of_bound, 0.9))
    return judge(bench, targets)
