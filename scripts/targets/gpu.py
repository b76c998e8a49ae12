"""One GPU against its own limits."""

import re
from collections.abc import Iterator

from .bench import Bench, Case, Finding, copy, output_of


def rates_of(ours: Case, theirs: Case) -> str:
    return f"{ours['gb_per_s']:.0f} and {theirs['gb_per_s']:.0f} GB/s"


def within_gpu(bench: Bench) -> Iterator[Finding]:
    large = copy("gpu0", "gpu0", size="1GiB", rounds=bench.rounds)
    dma, kernel = bench.run({**large, "engine": ["dma", "kernel"]})
    detail = rates_of(kernel, dma)
    yield Finding("kernel / runtime's copy, 1 GiB within the GPU", kernel["speedup"], 0.98, detail=detail)
    for case in bench.run({**large, "engine": ["kernel", "tdm"] if bench.has_tdm else "kernel", "workers": 16}):
        yield Finding(f"the same from 16 blocks, {case['engine']} (GB/s)", case["gb_per_s"], 750)
    rates = [bench.run({**large, "engine": "kernel", "rounds": 3})[0]["gb_per_s"] for _ in range(5)]
    yield Finding("spread of five runs of that copy (%)", 100 * (max(rates) / min(rates) - 1), 0.5, at_most=True)


def misaligned(bench: Bench) -> Iterator[Finding]:
    targets = {"kernel": 1.0, "tdm": 0.8} if bench.has_tdm else {"kernel": 1.0}
    for offset in (1, 4):
        test = copy("gpu0", "gpu0", size="256MiB", from_offset=offset, rounds=bench.rounds)
        dma, *others = bench.run({**test, "engine": ["dma", *targets]})
        for (engine, target), case in zip(targets.items(), others, strict=True):
            name = f"{engine} / runtime's copy, 256 MiB from offset {offset}"
            yield Finding(name, case["speedup"], target, detail=rates_of(case, dma))


def all_to_all(bench: Bench) -> Iterator[Finding]:
    variants = {"dma": {"engine": "dma", "executor": "parallel"}} | {
        executor: {"engine": "kernel", "executor": executor} for executor in ("parallel", "swap")
    }
    exchange = {"pattern": "all-to-all", "ranks": "8@gpu0", "size": "256MiB", "rounds": bench.rounds}
    dma, *kernels = bench.run({**exchange, "variants": variants})
    for case in kernels:
        name = f"256 MiB all-to-all: {case['executor']} kernel / dma"
        yield Finding(name, case["speedup"], 0.98, detail=rates_of(case, dma))


def by_gpu_clock(bench: Bench) -> Iterator[Finding]:
    if bench.nvbandwidth is None:
        print("skipped: nvbandwidth was not found")
        return
    test = copy("gpu0", "gpu0", size="1GiB", engine="kernel", clock="gpu", rounds=1)
    peer = [bench.nvbandwidth, "-t", "device_local_copy", "-b", "1024"]
    ours, theirs = bench.in_turns(
        lambda: float(bench.run(test)[0]["gb_per_s"]),
        lambda: float(re.findall(r"SUM device_local_copy (\S+)", output_of(peer))[0]),
    )
    name = "kernel / nvbandwidth, 1 GiB within the GPU, by its clock"
    yield Finding(name, ours / theirs, 1.0, detail=f"{ours:.0f} and {theirs:.0f} GB/s")


def kv_cache(bench: Bench) -> Iterator[Finding]:
    variants = {
        "call": {"engine": "dma", "executor": "parallel"},
        "armed": {"engine": "dma", "prelaunch": True},
        "kernel": {"engine": "kernel"},
        "contiguous": {"engine": "dma", "blocks": {"count": 1024, "merge": True}},
    }
    for source, destination, side in (("host0", "gpu0", "from"), ("gpu0", "host0", "to")):
        for size in ("4KiB", "32KiB"):
            blocks = {"count": 1024, side: "shuffled"}
            test = copy(source, destination, size=size, blocks=blocks, variants=variants, rounds=bench.rounds)
            call, armed, kernel, whole = (case["gb_per_s"] for case in bench.run(test))
            name = f"1024 x {size}, {source} to {destination}"
            yield Finding(
                f"{name}: kernel / contiguous", kernel / whole, 0.8, detail=f"{kernel:.1f} and {whole:.1f} GB/s"
            )
            if size == "4KiB":  # with larger blocks the link itself is less than ten times faster
                yield Finding(
                    f"{name}: prelaunched b2b / a call each",
                    armed / call,
                    10,
                    detail=f"{armed:.1f} and {call:.1f} GB/s",
                )


def small_download(bench: Bench) -> Iterator[Finding]:
    test = copy("gpu0", "host0", size="4KiB", engine="kernel", prelaunch=True, iterations=200, rounds=4 * bench.rounds)
    yield Finding("4 KiB to the host, prelaunched kernel (us)", bench.run(test)[0]["time_us"], 3.2, at_most=True)


def large_all_gather(bench: Bench) -> Iterator[Finding]:
    variants = {"dma": {"engine": "dma"}, "kernel": {"engine": "kernel", "executor": "broadcast"}}
    gather = {"pattern": "all-gather", "ranks": "8@gpu0", "size": "2GiB", "iterations": 5, "warmup": 2}
    dma, kernel = bench.run({**gather, "variants": variants, "rounds": bench.rounds})
    detail = f"{kernel['time_us']:.0f} and {dma['time_us']:.0f} us"
    yield Finding("2 GiB all-gather: broadcast kernel over parallel dma", kernel["speedup"], 1.5, detail=detail)


def small_all_gather(bench: Bench) -> Iterator[Finding]:
    gather = {"pattern": "all-gather", "ranks": "8@gpu0", "size": "8KiB", "iterations": 100, "rounds": bench.rounds}
    for case in bench.run(
        {**gather, "engine": "kernel", "prelaunch": True, "executor": ["parallel", "broadcast", "b2b"]}
    ):
        yield Finding(
            f"8 KiB all-gather, prelaunched kernel, {case['executor']} (us)", case["time_us"], 5, at_most=True
        )
    variants = {"parallel": {}, "armed": {"executor": "b2b", "prelaunch": True}}
    parallel, armed = bench.run({**gather, "engine": "dma", "variants": variants})
    detail = f"{armed['time_us']:.0f} and {parallel['time_us']:.0f} us"
    yield Finding("8 KiB all-gather, dma: prelaunched b2b over parallel", armed["speedup"], 4, detail=detail)


def reductions(bench: Bench) -> Iterator[Finding]:
    """The limits are an H100's."""
    common = {"ranks": "8@gpu0", "dtype": "bf16", "engine": "kernel", "rounds": bench.rounds}
    for pattern, limit in (("all-reduce", 1490), ("reduce-scatter", 805)):
        case = bench.run({**common, "pattern": pattern, "size": "256MiB"})[0]
        yield Finding(f"256 MiB {pattern} of bf16, kernel (us)", case["time_us"], limit, at_most=True)
    case = bench.run({**common, "pattern": "all-reduce", "size": "8KiB", "prelaunch": True, "iterations": 100})[0]
    yield Finding("8 KiB all-reduce of bf16, prelaunched kernel (us)", case["time_us"], 6, at_most=True)
