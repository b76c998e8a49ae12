"""The wide pass: odd cases beside their aligned twins and their bounds, worst first."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from .batch import Outcome, run_batch
from .bench import Bench, Case, Finding
from .odd_cases import REACH, Pair, odd_pairs

TIMING = {"iterations": 7, "warmup": 2, "rounds": 1, "timeout": "2s"}
BATCH = 200  # tests, which take far longer than starting a process does
RETRIED = 40  # of the worst, since one round is noisy
RETRY_SHARE = 0.2  # of the time budget
LEAST = 0.7
LEAST_BOUND_US = 50  # below this a launch, which no bound counts, is much of the time
OF_EACH_KIND = 2
LISTED = 25

Measured = tuple[Pair, Outcome]


def speed(case: Case) -> float:
    return float(1 / case["latency_ns"] if case["latency_ns"] else case["gb_per_s"])


def of_twin(outcome: Outcome) -> float:
    """A pairwise pattern has several cases on each side."""
    odd, twin = (sum(speed(case) for case in outcome.cases if case["variant"] == side) for side in ("odd", "twin"))
    return odd / twin


def odd_case(outcome: Outcome) -> Case:
    return next(case for case in outcome.cases if case["variant"] == "odd")


def of_bound(pair: Pair, outcome: Outcome) -> float:
    """A bound is for the best route, which a named algorithm need not take, and for more threads than one."""
    case = odd_case(outcome)
    judged = (case["bound_us"] or 0) >= LEAST_BOUND_US and "algorithm" not in pair.common and case["engine"] != "cpu"
    return float(case["of_bound"]) if judged else math.inf


def as_text(pair: Pair) -> str:
    """The odd case, as an entry of a description's tests."""
    return json.dumps(pair.common | pair.odd).replace('"', "")


def measure(bench: Bench, pairs: list[Pair], seconds: float, rounds: int = 1) -> dict[int, Outcome]:
    return run_batch(bench, [{**pair.test, **TIMING, "rounds": rounds} for pair in pairs], seconds)


def worst_first(title: str, scored: list[tuple[float, Measured]]) -> Iterator[Finding]:
    """A few of each kind, so that one weakness does not fill the list."""
    seen: Counter[str] = Counter()
    for score, (pair, outcome) in sorted(scored, key=lambda one: one[0]):
        if score < math.inf and seen[pair.kind] < OF_EACH_KIND and seen.total() < LISTED:
            seen[pair.kind] += 1
            detail = f"{odd_case(outcome)['time_us']:.1f} us: {as_text(pair)}"
            yield Finding(f"{pair.kind}, {title}", score, LEAST, detail=detail)


def wide_pass(bench: Bench) -> Iterator[Finding]:
    end = time.monotonic() + bench.seconds
    engines = [engine for engine in REACH if engine in bench.engines]
    if not engines:
        print("skipped: the wide pass has none of its engines")
        return
    pairs = odd_pairs(bench.seed, engines)
    measured: list[Measured] = []
    while (left := end - time.monotonic() - RETRY_SHARE * bench.seconds) > 0.05 * bench.seconds:
        batch = list(islice(pairs, BATCH))
        measured += [(batch[number], outcome) for number, outcome in measure(bench, batch, left).items()]
    ran = sorted((one for one in measured if one[1].cases), key=lambda one: of_twin(one[1]))
    for number, outcome in measure(bench, [pair for pair, _ in ran[:RETRIED]], end - time.monotonic(), 3).items():
        ran[number] = (ran[number][0], outcome)
        if not outcome.cases:
            measured.append(ran[number])
    ran = [one for one in ran if one[1].cases]

    for pair, outcome in measured:
        if not outcome.cases and not outcome.unsupported:
            yield Finding(f"{pair.kind}, failed", math.nan, LEAST, detail=f"{outcome.problem}: {as_text(pair)}")
    yield from worst_first("of its aligned twin", [(of_twin(one[1]), one) for one in ran])
    yield from worst_first("of its bound", [(of_bound(*one), one) for one in ran])
    refused = Counter(pair.kind for pair, outcome in measured if outcome.unsupported)
    detail = f"{sum(of_twin(outcome) < LEAST for _, outcome in ran)} under {LEAST} of their twins; unsupported: "
    detail += ", ".join(f"{count} {kind}" for kind, count in refused.most_common()) or "none"
    yield Finding(f"odd cases measured with seed {bench.seed}", len(ran), 1, detail=detail)
