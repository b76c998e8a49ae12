"""One GPU against its own limits."""

from collections.abc import Iterator

from .bench import Bench, Finding, copy


def within_gpu(bench: Bench) -> Iterator[Finding]:
    large = copy("gpu0", "gpu0", size="1GiB", rounds=bench.rounds)
    dma, kernel = bench.run({**large, "engine": ["dma", "kernel"]})
    detail = f"{kernel['gb_per_s']:.0f} and {dma['gb_per_s']:.0f} GB/s"
    yield Finding("kernel / runtime's copy, 1 GiB within the GPU", kernel["speedup"], 0.98, detail=detail)
    for case in bench.run({**large, "engine": ["kernel", "tdm"] if bench.has_tdm else "kernel", "workers": 16}):
        yield Finding(f"the same from 16 blocks, {case['engine']} (GB/s)", case["gb_per_s"], 750)
    rates = [bench.run({**large, "engine": "kernel", "rounds": 3})[0]["gb_per_s"] for _ in range(5)]
    yield Finding("spread of five runs of that copy (%)", 100 * (max(rates) / min(rates) - 1), 0.5, at_most=True)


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
