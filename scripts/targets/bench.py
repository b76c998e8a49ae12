"""What the benchmarks share."""

import json
import math
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Case = dict[str, Any]
KIB = 1 << 10
MIB = 1 << 20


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
    memcpy_peer: str | None
    rounds: int
    reruns: Path | None = None
    compute_units: int = 0
    engines: set[str] = field(default_factory=set)
    machine: str = "local"
    seed: int = 1
    seconds: float = 40
    presets: list[str] = field(default_factory=list)

    @property
    def has_tdm(self) -> bool:
        return "tdm" in self.engines

    def command(self, what: str, *options: str) -> list[str]:
        return [self.xferlab, "run", what, "--machine", self.machine, *options]

    def run(self, test: Case) -> list[Case]:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"tests": [test]}, file)
            file.flush()
            cases: list[Case] = json.loads(output_of(self.command(file.name, "--format", "json")))["cases"]
        if not all(case["validated"] for case in cases):
            raise RuntimeError(f"not validated: {test}")
        return cases

    def in_turns(self, ours: Callable[[], float], theirs: Callable[[], float]) -> tuple[float, float]:
        figures: tuple[list[float], list[float]] = ([], [])
        for turn in range(self.rounds):
            for side in (0, 1) if turn % 2 == 0 else (1, 0):
                figures[side].append((ours, theirs)[side]())
        return statistics.median(figures[0]), statistics.median(figures[1])


def output_of(command: list[str], **variables: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | variables).stdout


def wall_seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def cost(command: list[str], code: int = 0) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != code:
        raise RuntimeError(f"exit {child.returncode}: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def between(draw: random.Random, low: int, high: int) -> int:
    """Each doubling is as likely as any other."""
    return round(math.exp(draw.uniform(math.log(low), math.log(high))))


def copy(source: str, destination: str, **settings: object) -> Case:
    return {"transfers": [{"from": source, "to": destination}], **settings}


def transferbench_rate(command: list[str], **variables: str) -> float:
    return float(re.findall(r"Transfer 0+ +\S *(\S+) GB/s", output_of(command, **variables))[0])
