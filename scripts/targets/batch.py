"""Many tests in few processes, since starting a GPU's runtime takes longer than most cases do."""

import json
import math
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .bench import Bench, Case, Finding

SOUND = ("ok", "unsupported")


@dataclass
class Outcome:
    cases: list[Case] = field(default_factory=list)  # all of the test's, or else none
    problem: str = ""
    unsupported: bool = False


def outcome_of(cases: list[Case]) -> Outcome:
    bad = [case for case in cases if case["status"] != "ok"]
    if not bad:
        return Outcome(cases)
    worst = min(bad, key=lambda case: case["status"] in SOUND)
    return Outcome([], f"{worst['status']}: {worst['reason']}", worst["status"] in SOUND)


def run_process(bench: Bench, tests: dict[int, Case], seconds: float) -> tuple[dict[int, Outcome], str]:
    """The outcome of each test that has rows, and standard error. A test's line in the file is its position plus 2."""
    lines = ",\n".join(json.dumps({"name": f"t{number}", **test}) for number, test in tests.items())
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "batch.json").write_text(f'{{"tests": [\n{lines}\n]}}')
        command = bench.command("batch.json", "--format", "json", "--deadline", f"{seconds:.3f}s")
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    rows: dict[int, list[Case]] = {}
    for case in json.loads(done.stdout)["cases"] if done.stdout else []:
        rows.setdefault(int(case["test"][1:]), []).append(case)
    return {number: outcome_of(cases) for number, cases in rows.items()}, done.stderr


def run_batch(bench: Bench, tests: Sequence[Case], seconds: float = 3600) -> dict[int, Outcome]:
    """By position, without those that there was no time for.

    A case that fails may break its process for the later ones, so a process is believed only of its first failure.
    """
    end = time.monotonic() + seconds
    pending = dict(enumerate(tests))
    outcomes: dict[int, Outcome] = {}
    while pending and (left := end - time.monotonic()) > 0.01:
        own, errors = run_process(bench, pending, left)
        settled = {number: one for number, one in own.items() if one.cases or one.unsupported}
        failed = [number for number in pending if number not in settled]
        if failed and not own:
            line = re.search(r"batch\.json:(\d+):\d+: error: (.*)", errors)
            if line is None and time.monotonic() < end:
                return outcomes | {number: Outcome(problem=errors.strip()) for number in pending}
            if line:
                settled[failed[int(line[1]) - 2]] = Outcome(problem=f"refused: {line[2]}")
        elif failed:
            first = own.get(failed[0], Outcome(problem="it has no rows"))
            if "deadline of" not in first.problem or time.monotonic() < end:
                settled[failed[0]] = first
        outcomes |= settled
        pending = {number: test for number, test in pending.items() if number not in settled}
    return outcomes


@dataclass
class Target:
    name: str
    test: Case
    figure: Callable[..., tuple[float, str]]  # the value and a detail, from the test's cases
    limit: float
    at_most: bool = False


def judge(bench: Bench, targets: Sequence[Target]) -> Iterator[Finding]:
    outcomes = run_batch(bench, [{"rounds": bench.rounds, **target.test} for target in targets])
    for number, target in enumerate(targets):
        outcome = outcomes.get(number, Outcome(problem="there was no time for it"))
        value, detail = target.figure(*outcome.cases) if outcome.cases else (math.nan, outcome.problem)
        yield Finding(target.name, value, target.limit, target.at_most, detail)
