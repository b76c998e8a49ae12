"""Copies that are launched as one graph."""

from collections.abc import Iterator

from .bench import Bench, Finding


def graph_all_gather(bench: Bench) -> Iterator[Finding]:
    test = {"pattern": "all-gather", "ranks": "8@gpu0", "size": "8KiB", "engine": "dma", "executor": "b2b"}
    calls, graph = bench.run({**test, "graph": [False, True], "iterations": 100, "rounds": bench.rounds})
    detail = f"{calls['time_us']:.0f} by calls"
    yield Finding("8 KiB all-gather, 8@gpu0, dma, b2b, as a graph (us)", graph["time_us"], 23, True, detail)
