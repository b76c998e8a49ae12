#!/usr/bin/env python3
"""Fits the simulated MI300X to DMA-Latte's published tables, and prints its error against them.

Nothing else is fitted to. The fit runs the real simulator, and its result belongs in data/hardware.yaml.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Model = dict[str, float]

FITTED = "broadcast_load packet_us doorbell_us fetch_us poll_us issue_us latency_us signal_us host_line_us".split()

# Measured on 8 x MI300X: PERFORMANCE.md of github.com/AMDResearch/AMD-DMA-Latte, at commit 893db061cdbd.
# In both tables the first row is for 1 KiB, and each next one for twice the size.

# How many times faster than `parallel` without prelaunch an all-gather is, by executor and prelaunch.
VARIANTS = [("parallel", True), ("broadcast", False), ("broadcast", True), ("b2b", False), ("b2b", True)]
SPEEDUPS = [
    (2.87, 1.59, 3.67, 2.58, 4.10),
    (3.01, 1.67, 3.83, 2.65, 4.22),
    (2.90, 1.64, 3.78, 2.59, 4.13),
    (2.82, 1.64, 3.81, 2.60, 4.23),
    (3.17, 1.79, 4.10, 2.81, 4.47),
    (2.99, 1.78, 3.95, 2.85, 4.49),
    (3.21, 1.76, 4.01, 2.84, 4.46),
    (3.48, 2.05, 4.52, 3.07, 4.58),
    (3.59, 2.00, 4.33, 2.64, 3.58),
    (3.31, 1.96, 3.73, 2.05, 1.58),
    (3.22, 1.75, 2.93, 1.56, 1.84),
    (2.71, 1.44, 2.16, 1.00, 1.13),
    (2.29, 1.10, 1.23, 0.61, 0.65),
    (1.83, 0.81, 0.94, 0.39, 0.40),
    (1.54, 0.67, 0.75, 0.27, 0.27),
    (1.24, 0.52, 0.55, 0.19, 0.20),
    (1.11, 0.46, 0.48, 0.17, 0.17),
    (1.05, 0.44, 0.45, 0.16, 0.16),
    (1.03, 0.43, 0.44, 0.15, 0.15),
    (1.02, 0.43, 0.43, 0.15, 0.15),
    (1.02, 0.43, 0.43, 0.15, 0.15),
    (1.01, 0.42, 0.43, 0.13, 0.15),
]

# The per cent of one copy's time that each phase takes.
PHASES = ["control", "schedule", "copy", "sync"]
SHARES = [
    (5, 31, 29, 35),
    (4, 31, 29, 35),
    (5, 30, 30, 36),
    (4, 31, 30, 35),
    (4, 30, 33, 33),
    (4, 28, 36, 32),
    (4, 23, 46, 27),
    (7, 20, 51, 22),
    (3, 17, 62, 18),
    (2, 13, 72, 13),
    (1, 10, 79, 10),
    (1, 5, 89, 5),
    (1, 3, 93, 3),
    (0, 1, 97, 1),
    (0, 1, 98, 1),
    (0, 0, 99, 0),
    (0, 0, 100, 0),
]


@dataclass
class Errors:
    speedups: list[float]  # relative, of every variant but the baseline
    shares: list[float]  # in points
    winners: int
    sizes: int
    small_copy_us: float

    def loss(self) -> float:
        # Robust, because the published table has an outlier or two. A point of share weighs as 6% of speed-up.
        residuals = [error / 0.06 for error in self.speedups] + self.shares
        return sum(math.sqrt(1 + residual**2) for residual in residuals)

    def __str__(self) -> str:
        return (
            f"speed-ups: median error {statistics.median(self.speedups):.1%}, "
            f"90th percentile {p90(self.speedups):.1%}\n"
            f"same winner: {self.winners} of {self.sizes} sizes\n"
            f"phase shares: 90th percentile {p90(self.shares):.2f} points\n"
            f"smallest copy: {self.small_copy_us:.2f} us"
        )


def p90(values: list[float]) -> float:
    return statistics.quantiles(values, n=10, method="inclusive")[-1]


def simulate(xferlab: str, preset: str, model: Model) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as machine:
        json.dump({"base": "mi300x", "model": model, "real_bytes": 0}, machine)
        machine.flush()
        once = ["--set", "rounds=1", "--set", "iterations=1", "--set", "warmup=0"]
        return json.loads(
            subprocess.check_output([xferlab, "run", preset, "--machine", machine.name, "--format", "json", *once])
        )


def measure(xferlab: str, model: Model) -> Errors:
    gathers = simulate(xferlab, "all-gather", model)["cases"]
    speedup = {(case["size_bytes"], case["executor"], case["prelaunch"]): case["speedup"] for case in gathers}
    copies = {case["size_bytes"]: case for case in simulate(xferlab, "phases", model)["cases"]}
    errors = Errors([], [], 0, len(SPEEDUPS), copies[1024]["time_us"])
    for row, published in enumerate(SPEEDUPS):
        ours = [speedup[1024 << row, executor, prelaunch] for executor, prelaunch in VARIANTS]
        errors.speedups += [abs(own / theirs - 1) for own, theirs in zip(ours, published, strict=True)]
        errors.winners += max(ours) > 1 and published[ours.index(max(ours))] == max(published)
    for row, shares in enumerate(SHARES):
        times = [copies[1024 << row][f"{phase}_us"] for phase in PHASES]
        errors.shares += [abs(100 * own / sum(times) - theirs) for own, theirs in zip(times, shares, strict=True)]
    return errors


def fit(xferlab: str, model: Model) -> Model:
    """A pattern search: try each cost a step up and down, and shorten the step when nothing helps."""
    best = measure(xferlab, model).loss()
    step = 1.3
    while step > 1.01:
        improved = False
        for name in FITTED:
            for factor in (step, 1 / step):
                trial = {**model, name: float(f"{model[name] * factor:.3g}")}
                loss = measure(xferlab, trial).loss()
                if loss < best - 0.05:
                    model, best, improved = trial, loss, True
                    break
        if not improved:
            step = math.sqrt(step)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--xferlab", default=str(Path(__file__).resolve().parents[1] / "build" / "xferlab"))
    parser.add_argument("--check", action="store_true", help="only print the error of the model that is built in")
    arguments = parser.parse_args()
    environment = simulate(arguments.xferlab, "phases", {})["machine"]["environment"]
    model = {name: environment[f"model_{name}"] for name in FITTED}
    if not arguments.check:
        model = fit(arguments.xferlab, model)
    print(json.dumps(model))
    print(measure(arguments.xferlab, model))


if __name__ == "__main__":
    main()
