"""The simulation's cost, and how often `compare` is wrong."""

import itertools
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Case, Finding, copy, cost, output_of


def simulated_sweep(bench: Bench) -> Iterator[Finding]:
    seconds, mebibytes = cost([bench.xferlab, "run", "all-gather", "--machine", "mi300x"])
    yield Finding("simulated all-gather sweep to 2 GiB (s)", seconds, 20, at_most=True)
    yield Finding("its peak memory (MiB)", mebibytes, 1024, at_most=True)


def verdicts_of(bench: Bench, *arguments: str) -> list[str]:
    done = subprocess.run([bench.xferlab, "compare", *arguments, "--format", "json"], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    return [case["verdict"] for case in json.loads(done.stdout)["cases"]]


def seeded_verdicts(bench: Bench) -> Iterator[Finding]:
    """100 trials of each kind, on all 56 links of a simulated MI300X."""
    links = ["p2p", "--set", "size=256MiB"]
    noise = {"sample": 0.03, "round": 0.01}
    slow_link = {"from": "gpu2", "to": "gpu5", "kind": "slow", "factor": 0.9}
    seeds = itertools.count()
    with tempfile.TemporaryDirectory() as folder:

        def machine(**keys: object) -> str:
            seed = next(seeds)
            path = Path(folder) / f"machine-{seed}.json"
            path.write_text(json.dumps({"base": "mi300x", "seed": seed, "noise": noise, **keys}))
            return str(path)

        def five_saved_runs(side: str) -> str:
            paths = [f"{folder}/{side}{i}.json" for i in range(5)]
            for path in paths:
                drifting = machine(noise={**noise, "process": 0.03})
                output_of([bench.xferlab, "run", *links, "--machine", drifting, "--output", path])
            return ",".join(paths)

        trials = [verdicts_of(bench, *links, "--machine-a", machine(), "--machine-b", machine()) for _ in range(100)]
        yield Finding("identical sides: false alarms in 100", sum("worse" in t for t in trials), 2, at_most=True)
        yield Finding(
            "identical sides: share of rows 'same'", statistics.mean(v == "same" for t in trials for v in t), 0.8
        )
        trials = [
            verdicts_of(bench, *links, "--machine-a", machine(), "--machine-b", machine(faults=[slow_link]))
            for _ in range(100)
        ]
        yield Finding("one link 10% slower: caught in 100", sum(t[2 * 7 + 4] == "worse" for t in trials), 95)
        trials = [verdicts_of(bench, five_saved_runs("a"), five_saved_runs("b")) for _ in range(100)]
        yield Finding(
            "five files a side, 3% drift: false alarms in 100", sum("worse" in t for t in trials), 5, at_most=True
        )


def self_comparison(bench: Bench, name: str, tests: list[Case]) -> Iterator[Finding]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"defaults": {"size": ["4KiB", "256KiB", "8MiB"], "iterations": 10}, "tests": tests}, file)
        file.flush()
        trials = [verdicts_of(bench, file.name, file.name) for _ in range(20)]
    detail = f"{statistics.mean(v == 'same' for t in trials for v in t):.0%} of rows 'same'"
    yield Finding(f"{name} against itself: false alarms in 20", sum("worse" in t for t in trials), 1, True, detail)


def cpu_noise(bench: Bench) -> Iterator[Finding]:
    return self_comparison(bench, "cpu", [copy("host0", "host0"), {"pattern": "all-gather", "ranks": "4@host0"}])


def gpu_noise(bench: Bench) -> Iterator[Finding]:
    engines = ["dma", "kernel"]
    return self_comparison(bench, "GPU", [copy("host0", "gpu0", engine=engines), copy("gpu0", "gpu0", engine=engines)])
