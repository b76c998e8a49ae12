"""Pageable, strided and scattered memory. Each target also takes sizes from the seed, which nobody has tuned for."""

import math
import random
from collections.abc import Iterator
from itertools import product

from .batch import Target, judge
from .bench import KIB, MIB, Bench, Case, Finding, between, copy

DIRECTIONS = {"up": ("host0", "gpu0"), "down": ("gpu0", "host0"), "within": ("gpu0", "gpu0")}


def over_first(theirs: Case, ours: Case) -> tuple[float, str]:
    return ours["gb_per_s"] / theirs["gb_per_s"], f"{ours['gb_per_s']:.1f} and {theirs['gb_per_s']:.1f} GB/s"


def pageable(bench: Bench) -> Iterator[Finding]:
    draw = random.Random(bench.seed)
    sizes = [4 * KIB, 70 * KIB, 900 * KIB, 4 * MIB, 27 * MIB, 256 * MIB]
    sizes += [between(draw, KIB, 4 * MIB), between(draw, 4 * MIB, 128 * MIB)]
    memory = "host0:pageable"
    targets = []
    for (way, ends, most), size in product((("up", (memory, "gpu0"), 4), ("down", ("gpu0", memory), 3)), sorted(sizes)):
        test = copy(*ends, size=size, engine=["dma", "staged"], iterations=10)
        least = most if size >= 256 * MIB else 2 if size >= 4 * MIB else 0.9
        targets.append(Target(f"staged / runtime's copy, {size} B, {way}", test, over_first, least))
    return judge(bench, targets)


def rows(bench: Bench) -> Iterator[Finding]:
    """Rows that are an eighth of their source's pitch are packed."""
    draw = random.Random(bench.seed)
    widths = [16, 64, 256, 2 * KIB, 64 * KIB, between(draw, 16, 256), between(draw, 256, 64 * KIB)]
    targets = []
    for (way, ends), width in product(DIRECTIONS.items(), sorted(widths)):
        shape = {"count": 32 * MIB // width, "from_pitch": 8 * width}
        test = copy(*ends, size=width, rows=shape, engine=["dma", "kernel"], iterations=10, warmup=2)
        least = 2 if way == "within" and width <= 64 else 3 if way == "down" and width == 16 else 0.95
        targets.append(Target(f"kernel / 2D call, rows of {width} B, {way}", test, over_first, least))
    return judge(bench, targets)


def blocks(bench: Bench) -> Iterator[Finding]:
    draw = random.Random(bench.seed)
    kinds = [(512, 0, 0), (1001, 0, 0)]
    for low, high in ((512, 2 * KIB), (2 * KIB, 64 * KIB)):
        kinds.append((between(draw, low, high), draw.randrange(16), draw.randrange(16)))
    targets = []
    for (way, ends), (size, from_offset, to_offset) in product(DIRECTIONS.items(), kinds):
        count = min(100_000, math.ceil((128 if way == "within" else 16) * MIB / size))
        scattered = {"count": count, "to" if way == "down" else "from": "strided"}
        variants = {
            "contiguous": {"engine": "dma", "blocks": {"count": count, "merge": True}},
            "kernel": {"engine": "kernel", "blocks": scattered, "from_offset": from_offset, "to_offset": to_offset},
        }
        test = copy(*ends, size=size, variants=variants, iterations=10, warmup=2)
        name = f"{count} blocks of {size} B at +{from_offset}, +{to_offset} / contiguous, {way}"
        targets.append(Target(name, test, over_first, 0.7 if way == "within" else 0.8))
    return judge(bench, targets)
