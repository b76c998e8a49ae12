"""Seeded tests at sizes, offsets, rank counts and types that nobody has tuned for, each with an aligned twin."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .bench import KIB, MIB, Case, between, copy

ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2}
SUMS = ("reduce", "reduce-scatter", "all-reduce")
CHUNKED = ("all-gather", "all-to-all", "gather", "scatter", "reduce-scatter", "all-reduce")
RINGS = ("all-gather", "all-to-all", "broadcast", *SUMS)
PAIRWISE = ("p2p", "ping-pong", "latency")
PATTERNS = (*CHUNKED, "broadcast", "reduce", "ring", "random", *PAIRWISE)
GPU_WAYS = [("host0", "gpu0"), ("gpu0", "host0"), ("gpu0", "gpu0"), ("gpu0", "gpu0")]
STAGED_WAYS = [ends for kind in ("host0:pageable", "host0:mapped") for ends in ((kind, "gpu0"), ("gpu0", kind))]


@dataclass
class Reach:
    """What an engine is given on one machine with at most one GPU."""

    ways: list[tuple[str, str]]
    largest: int  # bytes in all of a case's sources
    most_blocks: int
    ranks_on: str = ""  # none: it runs no patterns
    most_ranks: int = 16
    rows: bool = True
    sums: bool = False
    chases: bool = False


REACH = {
    "kernel": Reach(GPU_WAYS, 512 * MIB, 20_000, "gpu0", sums=True, chases=True),
    "tdm": Reach(GPU_WAYS, 512 * MIB, 20_000, "gpu0", rows=False),
    "dma": Reach(GPU_WAYS, 256 * MIB, 1000, "gpu0", most_ranks=7),
    "sdma": Reach(GPU_WAYS, 256 * MIB, 1000, "gpu0", most_ranks=4),
    "staged": Reach(STAGED_WAYS, 32 * MIB, 2000),
    "cpu": Reach([("host0", "host0")], 32 * MIB, 5000, "host0", most_ranks=7, sums=True, chases=True),
    "file": Reach([("host0", "disk0"), ("disk0", "host0")], 8 * MIB, 100, rows=False),
}


@dataclass
class Pair:
    kind: str
    common: Case
    odd: Case
    twin: Case

    @property
    def test(self) -> Case:
        return {**self.common, "variants": {"twin": self.twin, "odd": self.odd}}


def aligned(size: int) -> int:
    """Down to a multiple of 4 KiB, or of a smaller power of two. A larger twin would be faster by its size alone."""
    unit = min(4 * KIB, max(16, 1 << max(0, size.bit_length() - 3)))
    return max(unit, size // unit * unit)


def offsets(draw: random.Random, element: int = 1) -> Case:
    return {key: element * draw.choice((0, draw.randrange(1, 64))) for key in ("from_offset", "to_offset")}


def total_bytes(draw: random.Random, reach: Reach, ends: tuple[str, ...] = ()) -> int:
    """Two in three are large enough to show a rate. Pinning host memory is slow, so the link gets less."""
    largest = min(reach.largest, 32 * MIB) if "host0" in ends else reach.largest
    return between(draw, largest // 8, largest) if draw.random() < 2 / 3 else between(draw, 16 * KIB, largest // 8)


def plain(draw: random.Random, reach: Reach) -> Pair:
    ends = draw.choice(reach.ways)
    size = total_bytes(draw, reach, ends)
    return Pair("copy", copy(*ends), {"size": size, **offsets(draw)}, {"size": aligned(size)})


def scattered_side(draw: random.Random, ends: tuple[str, str]) -> str:
    """Pageable memory is packed on its way, so its end is the one with gaps."""
    pageable = [side for side, end in zip(("from", "to"), ends, strict=True) if ":" in end]
    return draw.choice(pageable or ["from", "to"])


def blocks(draw: random.Random, reach: Reach) -> Pair:
    ends = draw.choice(reach.ways)
    size = between(draw, 512, 64 * KIB)
    count = min(reach.most_blocks, max(2, total_bytes(draw, reach, ends) // size))
    layout = {"count": count, scattered_side(draw, ends): draw.choice(("strided", "shuffled"))}
    return Pair("blocks", copy(*ends, blocks=layout), {"size": size, **offsets(draw)}, {"size": aligned(size)})


def rows(draw: random.Random, reach: Reach) -> Pair:
    ends = draw.choice(reach.ways)
    element = draw.choice((1, 2, 4))
    width, gap = (between(draw, 16, 16 * KIB) // element * element for _ in range(2))
    gap = min(gap, 3 * width)
    count = max(2, total_bytes(draw, reach, ends) // (width + gap))
    pitch = scattered_side(draw, ends) + "_pitch"
    odd = {"size": width, "rows": {"count": count, pitch: width + gap}, **offsets(draw, element)}
    twin = {"size": aligned(width), "rows": {"count": count, pitch: aligned(width) + aligned(gap)}}
    return Pair("rows", copy(*ends), odd, twin)


def sums(draw: random.Random, reach: Reach) -> Pair:
    sources, destinations = draw.randint(1, 8), draw.randint(1, 8)
    dtype, element = draw.choice(list(ELEMENT_BYTES.items()))
    size = total_bytes(draw, reach) // max(sources, destinations) // element * element
    transfer = {"from": [reach.ranks_on] * sources, "to": [reach.ranks_on] * destinations}
    odd = {"size": size, "dtype": dtype, **offsets(draw, element)}
    return Pair("sum", {"transfers": [transfer]}, odd, {"size": aligned(size)})


def collective(pattern: str, draw: random.Random, reach: Reach) -> Pair:
    ranks = 2 if pattern in PAIRWISE else draw.randint(2, reach.most_ranks)
    common: Case = {"pattern": pattern, "ranks": f"{ranks}@{reach.ranks_on}"}
    odd: Case = {}
    element = 1
    if pattern in SUMS:
        odd["dtype"], element = draw.choice(list(ELEMENT_BYTES.items()))
    if pattern in RINGS and draw.random() < 1 / 3:
        common["algorithm"] = draw.choice(("ring", "one-shot", "hierarchical")) if pattern == "all-reduce" else "ring"
    chunks = ranks if pattern in CHUNKED else 1
    chunk = max(64, total_bytes(draw, reach) // (24 if pattern == "random" else ranks) // chunks) // element * element
    if pattern == "random":
        common["seed"] = draw.randrange(1000)
    elif pattern == "ping-pong":
        chunk, common["laps"] = between(draw, 16, 64 * KIB), 10
    elif pattern == "latency":
        chunk, common["loads"] = between(draw, 64 * KIB, 4 * MIB), 2000
    if pattern != "latency":
        odd |= offsets(draw, element)
    twin_chunk = chunk if pattern == "random" else aligned(chunk)  # whose lengths would all change with the size
    return Pair(pattern, common, {"size": chunks * chunk, **odd}, {"size": chunks * twin_chunk})


def makers(reach: Reach) -> list[Callable[[random.Random, Reach], Pair]]:
    listed = [plain, blocks, *[rows] * reach.rows, *[sums] * reach.sums]
    patterns = [pattern for pattern in PATTERNS if reach.ranks_on and (pattern != "latency" or reach.chases)]
    return [*listed, *listed, *(partial(collective, pattern) for pattern in patterns)]


def odd_pairs(seed: int, engines: list[str]) -> Iterator[Pair]:
    """Without end. Every kind comes on every engine before any comes again."""
    draw = random.Random(seed)
    deck = [(engine, make) for engine in engines for make in makers(REACH[engine])]
    while True:
        for engine, make in draw.sample(deck, len(deck)):
            pair = make(draw, REACH[engine])
            pair.kind = f"{engine} {pair.kind}"
            pair.common["engine"] = engine
            if engine == "file":
                pair.common["disks"] = ["."]
            yield pair
