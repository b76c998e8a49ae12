#!/usr/bin/env python3
"""Fits the simulated MI300X to DMA-Latte's published tables, and prints its error against them.

DATA is a folder with two tables taken from PERFORMANCE.md of github.com/AMDResearch/AMD-DMA-Latte:
all-gather-speedup.csv (size_bytes, then pcpy, bcst and b2b, each also with _prelaunch) and phases.csv (size_bytes, then
the per cent of control, schedule, copy and sync). Nothing else is fitted to. The fit runs the real simulator, and its
result belongs in data/hardware.yaml.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Model = dict[str, float]
Table = dict[int, dict[str, float]]

FITTED = "broadcast_load packet_us doorbell_us fetch_us poll_us issue_us latency_us signal_us host_line_us".split()
VARIANTS = {"parallel": "pcpy", "broadcast": "bcst", "b2b": "b2b"}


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


def read_table(path: Path) -> Table:
    with path.open(newline="") as file:
        return {int(row.pop("size_bytes")): {k: float(v) for k, v in row.items()} for row in csv.DictReader(file)}


def simulate(xferlab: str, preset: str, model: Model) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as machine:
        json.dump({"base": "mi300x", "model": model, "real_bytes": 0}, machine)
        machine.flush()
        once = ["--set", "rounds=1", "--set", "iterations=1", "--set", "warmup=0"]
        return json.loads(
            subprocess.check_output([xferlab, "run", preset, "--machine", machine.name, "--format", "json", *once])
        )


def measure(xferlab: str, model: Model, speedups: Table, shares: Table) -> Errors:
    ours: Table = {}
    for case in simulate(xferlab, "all-gather", model)["cases"]:
        variant = VARIANTS[case["executor"]] + ("_prelaunch" if case["prelaunch"] else "")
        ours.setdefault(case["size_bytes"], {})[variant] = case["speedup"]
    phases = {case["size_bytes"]: case for case in simulate(xferlab, "phases", model)["cases"]}
    errors = Errors([], [], 0, len(speedups), phases[min(phases)]["time_us"])
    for size, published in speedups.items():
        errors.speedups += [abs(ours[size][name] / value - 1) for name, value in published.items() if name != "pcpy"]
        errors.winners += published[max(ours[size], key=ours[size].__getitem__)] == max(published.values())
    for size, published in shares.items():
        total = sum(phases[size][f"{name}_us"] for name in published)
        errors.shares += [abs(100 * phases[size][f"{name}_us"] / total - value) for name, value in published.items()]
    return errors


def fit(xferlab: str, model: Model, speedups: Table, shares: Table) -> Model:
    """A pattern search: try each cost a step up and down, and shorten the step when nothing helps."""
    best = measure(xferlab, model, speedups, shares).loss()
    step = 1.3
    while step > 1.01:
        improved = False
        for name in FITTED:
            for factor in (step, 1 / step):
                trial = {**model, name: float(f"{model[name] * factor:.3g}")}
                loss = measure(xferlab, trial, speedups, shares).loss()
                if loss < best - 0.05:
                    model, best, improved = trial, loss, True
                    break
        if not improved:
            step = math.sqrt(step)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--xferlab", default=str(Path(__file__).resolve().parents[1] / "build" / "xferlab"))
    parser.add_argument("--check", action="store_true", help="only print the error of the model that is built in")
    arguments = parser.parse_args()
    speedups = read_table(arguments.data / "all-gather-speedup.csv")
    shares = read_table(arguments.data / "phases.csv")
    environment = simulate(arguments.xferlab, "phases", {})["machine"]["environment"]
    model = {name: environment[f"model_{name}"] for name in FITTED}
    if not arguments.check:
        model = fit(arguments.xferlab, model, speedups, shares)
    print(json.dumps(model))
    print(measure(arguments.xferlab, model, speedups, shares))


if __name__ == "__main__":
    main()
