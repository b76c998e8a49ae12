"""`xferlab as nvbandwidth` beside the real one, over all of the testcases that it lists."""

import json
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from .bench import Bench, Finding, output_of


@dataclass
class Side:
    command: list[str]
    figures: dict[str, list[float]] = field(default_factory=dict)
    waived: set[str] = field(default_factory=set)

    def run(self) -> float:
        """Notes each testcase's sum, and gives the seconds taken."""
        start = time.perf_counter()
        text = output_of(self.command)
        seconds = time.perf_counter() - start
        for case in json.loads(text)["nvbandwidth"]["testcases"]:
            if case["status"] == "Passed":
                self.figures.setdefault(case["name"], []).append(case["sum"])
            elif case["status"] == "Waived":
                self.waived.add(case["name"])
            else:
                raise RuntimeError(f"{self.command[0]}: {case}")
        return seconds


def every_testcase(bench: Bench, buffer_mib: int = 512) -> Iterator[Finding]:
    if bench.nvbandwidth is None:
        print("skipped: nvbandwidth was not found")
        return
    # Indices and default sizes differ between its versions, and names do not.
    names = re.findall(r"^\d+, (\w+):", output_of([bench.nvbandwidth, "--list"]), re.MULTILINE)
    arguments = ["--json", "--bufferSize", str(buffer_mib), "--testcase", *names]
    ours, theirs = Side([bench.xferlab, "as", "nvbandwidth", *arguments]), Side([bench.nvbandwidth, *arguments])
    seconds, their_seconds = bench.in_turns(ours.run, theirs.run)
    for name in (name for name in theirs.figures if name in ours.figures):
        own, other = statistics.median(ours.figures[name]), statistics.median(theirs.figures[name])
        if "latency" in name:
            yield Finding(f"{name}, difference", abs(own / other - 1), 0.03, True, f"{own:.0f} and {other:.0f} ns")
        else:
            yield Finding(f"{name} / nvbandwidth's", own / other, 0.98, detail=f"{own:.1f} and {other:.1f} GB/s")
    differing = sorted(ours.waived ^ theirs.waived)
    detail = ", ".join(differing) or f"both waive {len(ours.waived)}"
    yield Finding("testcases that only one of the two waives", len(differing), 0, True, detail)
    detail = f"{seconds:.1f} and {their_seconds:.1f} s"
    yield Finding("wall time of all testcases / nvbandwidth's", seconds / their_seconds, 1, True, detail)
