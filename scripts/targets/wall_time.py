"""How long whole commands take, with planning, filling and checking."""

import json
import math
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Case, Finding, copy, output_of


def timed(bench: Bench, name: str, what: str | Case, limit: float) -> Finding:
    """`what` is a preset or a test. One that outlasts the time budget is stopped."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(what, str):
            (Path(folder) / "test.json").write_text(json.dumps({"tests": [what]}))
            what = "test.json"
        start = time.perf_counter()
        command = bench.command(what, "--format", "json", "--deadline", f"{bench.seconds}s")
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    cases = json.loads(done.stdout)["cases"] if done.stdout else []
    detail = f"{sum(case['validated'] for case in cases)} of {len(cases)} cases ran"
    if seconds >= bench.seconds:
        return Finding(name, math.inf, limit, True, f"stopped after {seconds:.0f} s; {detail}")
    failed = [case for case in cases if case["status"] not in ("ok", "unsupported")]
    if failed or done.returncode not in (0, 1, 4):
        reason = f"{failed[0]['case_id']}: {failed[0]['reason']}" if failed else done.stderr.strip()
        return Finding(name, math.nan, limit, True, f"{seconds:.1f} s; {reason}")
    return Finding(name, seconds, limit, True, detail)


def many_blocks(bench: Bench) -> Iterator[Finding]:
    yield timed(bench, "wall time of one plain copy (s)", copy("gpu0", "gpu0", size=1001, engine="kernel"), 2)
    for source in ("host0", "gpu0"):
        test = copy(source, "gpu0", size=1001, blocks={"count": 100_000, "from": "strided"}, engine="kernel")
        yield timed(bench, f"wall time of 100,000 blocks, {source} to gpu0 (s)", test, 2)
    test = copy("gpu0", "host0", size=1001, blocks={"count": 100_000, "to": "shuffled"}, engine="kernel")
    yield timed(bench, "wall time of 100,000 blocks, gpu0 to host0 (s)", test, 2)
    yield timed(bench, "wall time of run kv-cache (s)", "kv-cache", 10)


def presets(bench: Bench) -> Iterator[Finding]:
    for name in bench.presets or re.findall(r"^\S+", output_of([bench.xferlab, "presets"]), re.MULTILINE):
        yield timed(bench, f"wall time of run {name} (s)", name, bench.seconds)
