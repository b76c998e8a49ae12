"""GPU copies beside nvbandwidth and TransferBench."""

import re
import tempfile
from collections.abc import Iterator

from .bench import Bench, Case, Finding, copy, output_of, transferbench_rate, wall_seconds


def host_link_ratio(bench: Bench, peer: str, name: str, test: Case) -> Finding:
    def theirs() -> float:
        text = output_of([peer, "--testcase", f"{name}_memcpy_ce"])
        return float(re.findall(r"^ *0 +(\d+\.\d+)", text, re.MULTILINE)[0])  # the matrix's first cell is gpu0's

    ours, other = bench.in_turns(lambda: float(bench.run(test)[0]["gb_per_s"]), theirs)
    return Finding(f"dma / nvbandwidth, {name}", ours / other, 0.98, detail=f"{ours:.1f} and {other:.1f} GB/s")


def host_link(bench: Bench) -> Iterator[Finding]:
    if bench.nvbandwidth is None:
        print("skipped: nvbandwidth was not found")
        return
    for name, ends in (("host_to_device", ("host0", "gpu0")), ("device_to_host", ("gpu0", "host0"))):
        # The size and the number of copies are nvbandwidth's defaults.
        yield host_link_ratio(
            bench, bench.nvbandwidth, name, copy(*ends, size="512MiB", engine="dma", iterations=48, rounds=1)
        )


def sweep_wall_time(bench: Bench) -> Iterator[Finding]:
    if bench.transferbench is None:
        print("skipped: TransferBench was not found")
        return
    peer: str = bench.transferbench
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as config:
        config.write("1 1 (G0->D0->G0)\n")
        config.flush()
        # Size 0 makes TransferBench sweep these sizes, with these numbers of runs.
        test = copy("gpu0", "gpu0", size="1KiB..512MiB", engine="dma", iterations=10, warmup=3, rounds=1)
        ours, theirs = bench.in_turns(
            lambda: wall_seconds(lambda: bench.run(test)),
            lambda: wall_seconds(lambda: output_of([peer, config.name, "0"])),
        )
    yield Finding(
        "wall time of a validated sweep / TransferBench's", ours / theirs, 0.25, True, f"{ours:.2f} and {theirs:.2f} s"
    )


TRANSFERBENCH_LINES = [
    "1 16 (G0->G0->G0)",
    "1 128 (G0->G0->G0)",
    "1 8 (C0->G0->G0)",
    "1 8 (G0->G0->C0)",
    "1 32 (G0G0G0->G0->G0)",
    "1 32 (G0->G0->G0G0)",
    "1 1 (C0->D0->G0)",
    "1 1 (G0->D0->G0)",
    "1 4 (C0->C0->C0)",
    "1 4 (C0C0->C0->C0C0)",
]


def line_ratio(bench: Bench, peer: str, line: str) -> Finding:
    ours, theirs = bench.in_turns(
        lambda: transferbench_rate([bench.xferlab, "run", "--line", line, "--format", "transferbench"]),
        lambda: transferbench_rate([peer, "cmdline", "256M", line]),
    )
    return Finding(f"xferlab / TransferBench, {line}", ours / theirs, 0.97, detail=f"{ours:.1f} and {theirs:.1f} GB/s")


def transferbench_lines(bench: Bench) -> Iterator[Finding]:
    if bench.transferbench is None:
        print("skipped: TransferBench was not found")
        return
    for line in TRANSFERBENCH_LINES:
        yield line_ratio(bench, bench.transferbench, line)


def tuned_transferbench(bench: Bench) -> Iterator[Finding]:
    if bench.transferbench is None:
        print("skipped: TransferBench was not found")
        return
    peer: str = bench.transferbench

    def theirs(size: str, blocks: int, unroll: int, threads: int) -> float:
        line = f"1 {blocks} (G0->G0->G0)"
        return transferbench_rate([peer, "cmdline", size, line], GFX_UNROLL=str(unroll), GFX_BLOCK_SIZE=str(threads))

    # Its settings are searched at a smaller size, since each of its runs takes seconds.
    settings = [
        (n * bench.compute_units, unroll, threads) for n in (1, 4) for unroll in (4, 8) for threads in (256, 512)
    ]
    best = max(settings, key=lambda one: theirs("256M", *one))
    test = copy("gpu0", "gpu0", size="1GiB", engine="kernel", rounds=1)
    ours, other = bench.in_turns(lambda: float(bench.run(test)[0]["gb_per_s"]), lambda: theirs("1G", *best))
    detail = f"{ours:.0f} and {other:.0f} GB/s; its blocks, unroll and threads: {best}"
    yield Finding("kernel / tuned TransferBench, 1 GiB within the GPU", ours / other, 1, detail=detail)
