#!/usr/bin/env python3
"""Measures xferlab against its speed targets, beside whichever peers are installed.

Every figure is a ratio or a median over rounds in which the two sides take turns, since the host link is noisy.
"""

import argparse
import json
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
        yield host_link_ratio(bench, bench.nvbandwidth, name, copy(*ends, size="512MiB", engine="dma", iterations=48))


def sweep_wall_time(bench: Bench) -> Iterator[Finding]:
    if bench.transferbench is None:
        print("skipped: TransferBench was not found")
        return
    peer: str = bench.transferbench
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as config:
        config.write("1 1 (G0->D0->G0)\n")
        config.flush()
        # Size 0 makes TransferBench sweep these sizes, with these numbers of runs.
        test = copy("gpu0", "gpu0", size="1KiB..512MiB", engine="dma", iterations=10, warmup=3)
        ours, theirs = bench.in_turns(
            lambda: wall_seconds(lambda: bench.run(test)),
            lambda: wall_seconds(lambda: output_of([peer, config.name, "0"])),
        )
    yield Finding(
        "wall time of a validated sweep / TransferBench's", ours / theirs, 0.25, True, f"{ours:.2f} and {theirs:.2f} s"
    )


BENCHMARKS: dict[str, Callable[[Bench], Iterator[Finding]]] = {
    "within-gpu": within_gpu,
    "all-gather": small_all_gather,
    "host-link": host_link,
    "wall-time": sweep_wall_time,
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
        if not gpus:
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
