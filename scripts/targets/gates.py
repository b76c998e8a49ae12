"""How often gates, fleets and trends are wrong: on saved reruns, live, and on simulated machines."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .bench import Bench, Case, Finding, copy, cost, output_of, wall_seconds

NOISE = {"sample": 0.03, "round": 0.01, "process": 0.01}


def judge(bench: Bench, *arguments: object) -> tuple[int, Case]:
    command = [bench.xferlab, *map(str, arguments), "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    return done.returncode, json.loads(done.stdout)


def share_of_same(trials: Sequence[tuple[int, Case]]) -> float:
    return statistics.fmean(row["verdict"] == "same" for _, report in trials for row in report["cases"])


def slowed(path: Path, row: int, factor: float, folder: str) -> Path:
    saved = json.loads(path.read_text())
    for one in saved["cases"][row]["rounds"]:
        one["samples_us"] = [time * factor for time in one["samples_us"]]
    changed = Path(folder) / path.name
    changed.write_text(json.dumps(saved))
    return changed


def saved_reruns(bench: Bench) -> Iterator[Finding]:
    """Consecutive processes of one real machine, with nothing changed. Each row in turn is made slower."""
    if bench.reruns is None:
        print("skipped: reruns needs --reruns")
        return
    files = sorted(bench.reruns.glob("*.json"))
    rows = len(json.loads(files[0].read_text())["cases"])
    for count, step, factor, alarms, caught in ((1, 2, 1.3, 2 / 60, 0.75), (10, 1, 1.1, 1 / 30, 0.9)):
        starts = range(0, len(files) - 2 * count + 1, step)
        sides = [(files[i : i + count], files[i + count : i + 2 * count]) for i in starts]
        trials = [judge(bench, "compare", *a, "--vs", *b) for a, b in sides]
        name = f"{count} a side, {len(sides)} pairs"
        yield Finding(f"{name}: share that exit 1", statistics.mean(code for code, _ in trials), alarms, at_most=True)
        if count > 1:
            yield Finding(f"{name}: share of rows 'same'", share_of_same(trials), 0.6)
        hits = []
        with tempfile.TemporaryDirectory() as folder:
            for turn, (a, b) in enumerate(sides * 3):
                row = turn % rows
                _, report = judge(bench, "compare", *a, "--vs", *(slowed(path, row, factor, folder) for path in b))
                hits.append(report["cases"][row]["verdict"] == "worse")
        yield Finding(f"{name}: a row {factor - 1:.0%} slower is caught", statistics.mean(hits), caught)
    trends = [judge(bench, "trend", *files[i : i + 30])[0] for i in range(len(files) - 29)]
    yield Finding(f"trend over 30, {len(trends)} times: share that exit 1", statistics.mean(trends), 1 / 30, True)


def live_gate(bench: Bench) -> Iterator[Finding]:
    """The README's recipe, six times, with nothing changed."""
    tests = [
        copy("host0", "gpu0"),
        copy("gpu0", "host0"),
        {"transfers": [{"from": "host0", "to": "gpu0"}, {"from": "gpu0", "to": "host0"}]},
        copy("gpu0", "gpu0", engine=["dma", "kernel"]),
        {"pattern": "all-gather", "ranks": "8@gpu0", "engine": "kernel", "prelaunch": True},
    ]
    with tempfile.TemporaryDirectory() as folder:
        description = Path(folder) / "gate.json"
        description.write_text(json.dumps({"defaults": {"size": ["4KiB", "1MiB", "64MiB"]}, "tests": tests}))

        def run(side: int) -> float:
            command = [bench.xferlab, "run", str(description), "--processes", "10", "-o", f"{folder}/{side}.json"]
            return wall_seconds(lambda: output_of(command))

        yield Finding("a side of ten processes (s)", max(run(side) for side in range(7)), 30, at_most=True)
        trials = [judge(bench, "compare", f"{folder}/{side}.json", f"{folder}/{side + 1}.json") for side in range(6)]
    detail = f"{share_of_same(trials):.0%} of rows 'same'"
    for row in (row for _, report in trials for row in report["cases"] if row["verdict"] == "worse"):
        detail += f"; {row['case_id']} at {row['ratio']:.3f} {row['reason']}"
    yield Finding("the recipe: false alarms in 6", sum(code for code, _ in trials), 0, True, detail)


def save_simulated(bench: Bench, path: Path, seed: int, slow: tuple[int, int, float] | None) -> None:
    faults = [{"kind": "slow", "from": f"gpu{slow[0]}", "to": f"gpu{slow[1]}", "factor": slow[2]}] if slow else []
    with tempfile.NamedTemporaryFile("w") as machine:
        json.dump({"base": "mi300x", "seed": seed, "noise": NOISE, "faults": faults}, machine)
        machine.flush()
        output_of([bench.xferlab, "run", "p2p", "--machine", machine.name, "-o", str(path)])


def simulated_fleet(bench: Bench) -> Iterator[Finding]:
    bad = {7: (2, 5, 0.7), 30: (0, 1, 0.7), 51: (6, 3, 0.7)}
    with tempfile.TemporaryDirectory() as folder:
        for node in range(64):
            save_simulated(bench, Path(folder) / f"n{node}.json", node, bad.get(node))
        named = {
            (one["culprit"], one["reason"].split("slow there: ")[-1])
            for one in judge(bench, "report", folder, "--fleet")[1]["findings"]
        }
        wrong = named ^ {(f"n{node}", f"gpu{a} -> gpu{b}") for node, (a, b, _) in bad.items()}
        yield Finding("64 nodes, 3 with a slow link: wrong or missing findings", len(wrong), 0, at_most=True)
        for node in range(64, 1000):
            text = (Path(folder) / f"n{node % 64}.json").read_text()  # which needs a host, or it is a mere copy
            named_text = text.replace('"environment":{', f'"environment":{{"hostname":"n{node}",', 1)
            (Path(folder) / f"n{node}.json").write_text(named_text)
        for form in ("table", "json"):
            seconds, mebibytes = cost([bench.xferlab, "report", folder, "--fleet", "--format", form], code=1)
            yield Finding(f"1,000 files of 112 cases, as {form} (s)", seconds, 30, at_most=True)
            yield Finding("its peak memory (MiB)", mebibytes, 1024, at_most=True)


def simulated_trend(bench: Bench) -> Iterator[Finding]:
    """Five histories of 30 runs of each kind."""
    for name, slow in (("no change", None), ("a link 8% slower from run 18", (2, 5, 1 / 1.08))):
        wrong = 0
        for trial in range(5):
            with tempfile.TemporaryDirectory() as folder:
                for run in range(1, 31):
                    save_simulated(bench, Path(folder) / f"{run}.json", 100 * trial + run, slow if run >= 18 else None)
                changed = [row for row in judge(bench, "trend", folder)[1]["cases"] if row["since"]]
            found = [(row["case_id"], row["verdict"], row["since"]) for row in changed]
            right = [[("p2p/pair=2-5/size=256MiB", "worse", f"{run}.json")] for run in (17, 18, 19)] if slow else [[]]
            wrong += found not in right
        yield Finding(f"{name}: wrong trends in 5", wrong, 0, at_most=True)
