"""Reading a large trace, and replays and advice against the programs that were traced."""

import gzip
import importlib.util
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Finding, cost, output_of

OPERATION = (
    '{"ph": "X", "cat": "cpu_op", "name": "aten::linear", "pid": 9, "tid": 9, "ts": %d.125, "dur": 3.5, "args": '
    '{"External id": %d, "Input type": ["float", "float", "float"], "Input Dims": [[64, 512], [512, 512], [512]]}},\n'
)
COPY = (
    '{"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD (Pinned -> Device)", "pid": 0, "tid": 7, "ts": %d.5, '
    '"dur": 2.25, "args": {"device": 0, "stream": 7, "correlation": %d, "bytes": 65536}},\n'
)


def write_trace(path: Path, operations_per_copy: int, size: int = 10**9) -> None:
    with path.open("w") as file:
        written, number = file.write('{"schemaVersion": 1, "traceEvents": [\n'), 0
        while written < size:
            number += 1
            written += file.write(OPERATION % (5 * number, number) * operations_per_copy + COPY % (5 * number, number))
        file.write("{}]}\n")


def large_trace(bench: Bench) -> Iterator[Finding]:
    for name, operations in (("one event in 100 a copy", 99), ("all copies", 0)):
        with tempfile.TemporaryDirectory() as folder:
            write_trace(path := Path(folder) / "trace.json", operations)
            seconds, mebibytes = cost([bench.xferlab, "plan", str(path), "--machine", "h100"])
        yield Finding(f"planning a trace of 1 GB, {name} (s)", seconds, 30, True)
        yield Finding(f"planning a trace of 1 GB, {name} (MiB)", mebibytes, 1024, True)


def traced_programs(bench: Bench) -> Iterator[Finding]:
    if importlib.util.find_spec("torch") is None:
        print("skipped: traced programs need PyTorch")
        return
    with tempfile.TemporaryDirectory() as folder:
        script, packages = Path(__file__).with_name("traced_programs.py"), Path(bench.xferlab).parent / "python"
        output_of([sys.executable, str(script), folder], PYTHONPATH=str(packages))
        for name, times in json.loads((Path(folder) / "times.json").read_text()).items():
            trace = str(Path(folder) / f"{name}.json.gz")
            with gzip.open(trace) as file:
                recorded = sum(one["dur"] for one in json.load(file)["traceEvents"] if one.get("cat") == "gpu_memcpy")
            replay = json.loads(output_of([bench.xferlab, "run", trace, "--format", "json"]))["cases"][0]["time_us"]
            group = json.loads(output_of([bench.xferlab, "tune", trace, "--format", "json"]))["groups"][0]
            advice, promised = group["advice"], group["copy_time_saved_us"]
            detail = f"replayed in {replay:.0f} us, traced in {recorded:.0f}; advice: {advice}"
            if name == "streamed_weights":
                yield Finding(
                    "large pinned copies: replay off the trace by", abs(replay / recorded - 1), 0.15, True, detail
                )
                continue
            after = times.get(advice, times["as_is"])
            real, of_steps = (times["as_is"][part] - after[part] for part in ("copies", "steps"))
            detail += f", promised {promised:.0f} us, real {real:.0f} of copy time and {of_steps:.0f} of step time"
            detail += "" if advice in times else "; that version did not run"
            yield Finding(f"{name}: real saving / promised", real / promised if promised else 0, 0.7, False, detail)
