"""Engine cpu beside glibc's memcpy and TransferBench's CPU executor."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from .bench import Bench, Case, Finding, copy, output_of, transferbench_rate

IN_CACHE = 256 << 10  # for each thread
OUT_OF_CACHE = 512 << 20


def copies(bench: Bench, size: int, threads: int) -> Iterator[Finding]:
    runs = 5 if size == OUT_OF_CACHE else 500
    test = copy("host0", "host0", size=size, workers=threads, iterations=runs, rounds=1)
    peers: dict[str, Callable[[], float]] = {}
    if bench.memcpy_peer:
        memcpy = [bench.memcpy_peer, str(size), str(threads), str(runs)]
        peers["memcpy"] = lambda: float(output_of(memcpy))
    if other := bench.transferbench:
        command = [other, "cmdline", str(size), f"1 {threads} (C0->C0->C0)"]
        peers["TransferBench"] = lambda: transferbench_rate(command, NUM_ITERATIONS=str(runs))
    for name, peer in peers.items():
        ours, theirs = bench.in_turns(lambda: float(bench.run(test)[0]["gb_per_s"]), peer)
        where = "out of" if size == OUT_OF_CACHE else "in"
        detail = f"{ours:.1f} and {theirs:.1f} GB/s"
        # In cache both sides run the same instructions, so "not behind" allows for noise.
        yield Finding(f"cpu / {name}, {threads} of the threads, {where} cache", ours / theirs, 0.97, detail=detail)


def host_copies(bench: Bench) -> Iterator[Finding]:
    for name, peer in (("memcpy_peer", bench.memcpy_peer), ("TransferBench", bench.transferbench)):
        if peer is None:
            print(f"skipped: {name} was not found")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        for size in (IN_CACHE * threads, OUT_OF_CACHE):
            yield from copies(bench, size, threads)


def host_sums(bench: Bench) -> Iterator[Finding]:
    """Traffic is the bytes read and written."""
    settings = {"size": OUT_OF_CACHE // 4, "iterations": 5, "rounds": 1}

    def traffic(sources: int, dtype: str) -> float:
        test: Case = {**settings, "dtype": dtype, "transfers": [{"from": ["host0"] * sources, "to": "host0"}]}
        return (sources + 1) * float(bench.run(test)[0]["gb_per_s"])

    for sources, dtype in product((2, 8), ("f32", "f16", "bf16")):
        summed, copied = bench.in_turns(partial(traffic, sources, dtype), partial(traffic, 1, "f32"))
        detail = f"{summed:.1f} and {copied:.1f} GB/s"
        yield Finding(f"cpu sum of {sources} in {dtype} / copy, traffic", summed / copied, 0.8, detail=detail)
