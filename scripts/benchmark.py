#!/usr/bin/env python3
"""Measures xferlab against its speed targets, beside whichever peers are installed.

Every figure is a ratio or a median over rounds in which the two sides take turns, since the host link is noisy.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Case = dict[str, Any]


@dataclass
class Finding:
    name: str
    value: float
    target: float
    at_most: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.target if self.at_most else self.value >= self.target


@dataclass
class Bench:
    xferlab: str
    nvbandwidth: str | None
    transferbench: str | None
    rounds: int

    def run(self, test: Case) -> list[Case]:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"tests": [test]}, file)
            file.flush()
            cases: list[Case] = json.loads(output_of([self.xferlab, "run", file.name, "--format", "json"]))["cases"]
        if not all(case["validated"] for case in cases):
            raise SystemExit(f"not validated: {test}")
        return cases

    def in_turns(self, ours: Callable[[], float], theirs: Callable[[], float]) -> tuple[float, float]:
        figures: tuple[list[float], list[float]] = ([], [])
        for turn in range(self.rounds):
            for side in (0, 1) if turn % 2 == 0 else (1, 0):
                figures[side].append((ours, theirs)[side]())
        return statistics.median(figures[0]), statistics.median(figures[1])


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wall_seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def copy(source: str, destination: str, **settings: object) -> Case:
    return {"transfers": [{"from": source, "to": destination}], **settings}


def within_gpu(bench: Bench) -> Iterator[Finding]:
    dma, kernel = bench.run(copy("gpu0", "gpu0", size="1GiB", engine=["dma", "kernel"], rounds=bench.rounds))
    detail = f"{kernel['gb_per_s']:.0f} and {dma['gb_per_s']:.0f} GB/s"
    yield Finding("kernel / runtime's copy, 1 GiB within the GPU", kernel["speedup"], 0.98, detail=detail)


def small_all_gather(bench: Bench) -> Iterator[Finding]:
    gather = {"pattern": "all-gather", "ranks": "8@gpu0", "size": "8KiB", "iterations": 100, "rounds": bench.rounds}
    for case in bench.run(
        {**gather, "engine": "kernel", "prelaunch": True, "executor": ["parallel", "broadcast", "b2b"]}
    ):
        yield Finding(
            f"8 KiB all-gather, prelaunched kernel, {case['executor']} (us)", case["time_us"], 5, at_most=True
        )
    variants = {"parallel": {}, "armed": {"executor": "b2b", "prelaunch": True}}
    parallel, armed = bench.run({**gather, "engine": "dma", "variants": variants})
    detail = f"{armed['time_us']:.0f} and {parallel['time_us']:.0f} us"
    yield Finding("8 KiB all-gather, dma: prelaunched b2b over parallel", armed["speedup"], 4, detail=detail)


def host_link_ratio(bench: Bench, peer: str, name: str, test: Case) -> Finding:
    def theirs() -> float:
        text = output_of([peer, "--testcase", f"{name}_memcpy_ce"])
        return float(re.findall(r"^SUM \S+ (\S+)", text, re.MULTILINE)[0])

    ours, other = bench.in_turns(lambda: float(bench.run(test)[0]["gb_per_s"]), theirs)
    return Finding(f"dma / nvbandwidth, {name}", ours / other, 0.98, detail=f"{ours:.1f} and {other:.1f} GB/s")


def host_link(bench: Bench) -> Iterator[Finding]:
    if bench.nvbandwidth is None:
        print("skipped: nvbandwidth was not found")
        return
    for name, ends in (("host_to_device", ("host0", "gpu0")), ("device_to_host", ("gpu0", "host0"))):
        # The size and the number of copies are nvbandwidth's defaults.
        yield host_link_ratio(
            bench, bench.nvbandwidth, name, copy(*ends, size="512MiB", engine="dma", iterations=48, rounds=1)
        )


def sweep_wall_time(bench: Bench) -> Iterator[Finding]:
    if bench.transferbench is None:
        print("skipped: TransferBench was not found")
        return
    peer: str = bench.transferbench
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as config:
        config.write("1 1 (G0->D0->G0)\n")
        config.flush()
        # Size 0 makes TransferBench sweep these sizes, with these numbers of runs.
        test = copy("gpu0", "gpu0", size="1KiB..512MiB", engine="dma", iterations=10, warmup=3, rounds=1)
        ours, theirs = bench.in_turns(
            lambda: wall_seconds(lambda: bench.run(test)),
            lambda: wall_seconds(lambda: output_of([peer, config.name, "0"])),
        )
    yield Finding(
        "wall time of a validated sweep / TransferBench's", ours / theirs, 0.25, True, f"{ours:.2f} and {theirs:.2f} s"
    )


TRANSFERBENCH_LINES = [
    "1 16 (G0->G0->G0)",
    "1 128 (G0->G0->G0)",
    "1 8 (C0->G0->G0)",
    "1 8 (G0->G0->C0)",
    "1 32 (G0G0G0->G0->G0)",
    "1 32 (G0->G0->G0G0)",
    "1 1 (C0->D0->G0)",
    "1 1 (G0->D0->G0)",
    "1 4 (C0->C0->C0)",
    "1 4 (C0C0->C0->C0C0)",
]


def line_ratio(bench: Bench, peer: str, line: str) -> Finding:
    def rate(command: list[str]) -> float:
        return float(re.findall(r"Transfer 0+ +\S *(\S+) GB/s", output_of(command))[0])

    ours, theirs = bench.in_turns(
        lambda: rate([bench.xferlab, "run", "--line", line, "--format", "transferbench"]),
        lambda: rate([peer, "cmdline", "256M", line]),
    )
    return Finding(f"xferlab / TransferBench, {line}", ours / theirs, 0.97, detail=f"{ours:.1f} and {theirs:.1f} GB/s")


def transferbench_lines(bench: Bench) -> Iterator[Finding]:
    if bench.transferbench is None:
        print("skipped: TransferBench was not found")
        return
    for line in TRANSFERBENCH_LINES:
        yield line_ratio(bench, bench.transferbench, line)


def simulated_sweep(bench: Bench) -> Iterator[Finding]:
    start = time.perf_counter()
    child = subprocess.Popen([bench.xferlab, "run", "all-gather", "--machine", "mi300x"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit("the simulated sweep failed")
    yield Finding("simulated all-gather sweep to 2 GiB (s)", time.perf_counter() - start, 20, at_most=True)
    yield Finding("its peak memory (MiB)", usage.ru_maxrss / 1024, 1024, at_most=True)


def verdicts_of(bench: Bench, *arguments: str) -> list[str]:
    done = subprocess.run([bench.xferlab, "compare", *arguments, "--format", "json"], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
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


Benchmark = Callable[[Bench], Iterator[Finding]]
ON_GPU: dict[str, Benchmark] = {
    "within-gpu": within_gpu,
    "all-gather": small_all_gather,
    "host-link": host_link,
    "wall-time": sweep_wall_time,
    "gpu-noise": gpu_noise,
    "lines": transferbench_lines,
}
BENCHMARKS: dict[str, Benchmark] = {
    **ON_GPU,
    "simulation": simulated_sweep,
    "verdicts": seeded_verdicts,
    "cpu-noise": cpu_noise,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(BENCHMARKS))
    parser.add_argument("--xferlab", default=str(Path(__file__).resolve().parents[1] / "build" / "xferlab"))
    parser.add_argument("--nvbandwidth", default=shutil.which("nvbandwidth"))
    parser.add_argument("--transferbench", default=shutil.which("TransferBenchCuda") or shutil.which("TransferBench"))
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    bench = Bench(arguments.xferlab, arguments.nvbandwidth, arguments.transferbench, arguments.rounds)
    gpus = json.loads(output_of([bench.xferlab, "topology", "--format", "json"]))["gpus"]
    print(f"GPU: {gpus[0]['model'] if gpus else 'none'}")

    all_met = True
    for name in arguments.only or BENCHMARKS:
        if name in ON_GPU and not gpus:
            print(f"skipped: {name} needs a GPU")
            continue
        for finding in BENCHMARKS[name](bench):
            bound = f"{'<=' if finding.at_most else '>='} {finding.target:g}"
            verdict = "met" if finding.met else "MISSED"
            print(f"{finding.name:<62}{finding.value:8.3f}  {bound:<8}{verdict:<8}{finding.detail}", flush=True)
            all_met = all_met and finding.met
    return 0 if all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
