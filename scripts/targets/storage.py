"""Engine file beside fio, with direct I/O at the same depth, in the temporary folder ($TMPDIR)."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from .bench import Bench, Finding, copy, output_of

FILE_BYTES = 128 << 20
PASSES = 6
DEPTH = 8


def our_rate(bench: Bench, folder: str, request: int, writes: bool) -> float:
    """Over all the timed runs, since fio gives a mean."""
    source, destination = ("host0", "disk0") if writes else ("disk0", "host0")
    settings = {"size": FILE_BYTES, "request_size": request, "workers": DEPTH, "disks": [folder]}
    (case,) = bench.run(copy(source, destination, **settings, iterations=PASSES, warmup=1, rounds=1))
    if case["page_cache"] != "bypassed":
        raise RuntimeError(f"{folder} has no direct I/O; set TMPDIR to a folder on a disk")
    samples: list[float] = case["rounds"][0]["samples_us"]
    return FILE_BYTES * len(samples) / sum(samples) / 1e3


def fio_rate(folder: str, request: int, writes: bool) -> float:
    """On a new file that has been written once, as ours is."""
    path, verb = Path(folder) / "fio.dat", "write" if writes else "read"
    command = ["fio", "--name=peer", f"--filename={path}", f"--size={FILE_BYTES}", f"--bs={request}", f"--rw={verb}"]
    command += ["--direct=1", "--ioengine=libaio", f"--iodepth={DEPTH}", "--overwrite=1", "--output-format=json"]
    output_of(command)
    # Its buffers get huge pages, as ours do. Without them large requests may run at half the rate.
    report = output_of([*command, f"--loops={PASSES}"], GLIBC_TUNABLES="glibc.malloc.hugetlb=1")
    rate: float = json.loads(report)["jobs"][0][verb]["bw_bytes"]
    path.unlink()
    return rate / 1e9


def beside_fio(bench: Bench) -> Iterator[Finding]:
    if not shutil.which("fio"):
        print("skipped: fio was not found")
        return
    with tempfile.TemporaryDirectory() as folder:
        for request, writes in product((128 << 10, 4 << 20), (False, True)):
            job = (folder, request, writes)
            ours, theirs = bench.in_turns(partial(our_rate, bench, *job), partial(fio_rate, *job))
            name = f"file / fio, {'writing' if writes else 'reading'} {request >> 10} KiB, {DEPTH} in flight"
            yield Finding(name, ours / theirs, 0.95, detail=f"{ours:.2f} and {theirs:.2f} GB/s")
