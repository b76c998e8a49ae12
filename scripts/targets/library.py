"""The Python module beside PyTorch's own ways, with the whole call counted, to the end of a synchronise."""

import importlib
import math
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from targets.bench import KIB, MIB, Bench, Finding, between

Action = Callable[[], object]
Tensor = Any


class Lab:
    def __init__(self, bench: Bench) -> None:
        sys.path.insert(0, str(Path(bench.xferlab).parent / "python"))
        self.xferlab = importlib.import_module("xferlab")
        self.torch = importlib.import_module("torch")
        self.turns = 2 * bench.rounds + 1

    def tensor(self, memory: str, *shape: int, dtype: Any = None) -> Tensor:
        """Of random bytes. `memory` is gpu, pinned or pageable."""
        dtype = dtype or self.torch.bfloat16
        own = self.torch.randint(256, (math.prod(shape) * dtype.itemsize,), dtype=self.torch.uint8, device="cuda")
        if memory != "gpu":
            own = self.torch.empty(own.shape, dtype=own.dtype, pin_memory=memory == "pinned").copy_(own)
        return own.view(dtype).view(shape)

    def times(self, *actions: Action, to_the_end: bool = True, turns: int | None = None) -> list[float]:
        """Medians in microseconds. The actions take turns, and each is first run untimed."""
        samples: list[list[float]] = [[] for _ in actions]
        for turn in range(turns or self.turns):
            for action, own in list(zip(actions, samples, strict=True))[:: 1 if turn % 2 else -1]:
                for _ in range(2):
                    self.torch.cuda.synchronize()
                    start = time.perf_counter()
                    action()
                    if to_the_end:
                        self.torch.cuda.synchronize()
                    took = time.perf_counter() - start
                own.append(took * 1e6)
        self.torch.cuda.synchronize()
        return [statistics.median(own) for own in samples]

    def require_equal(self, ours: Action, theirs: Action, results: list[Tensor]) -> None:
        outcomes = []
        for action in (ours, theirs):
            for result in results:
                result.zero_()
            action()
            self.torch.cuda.synchronize()
            outcomes.append(
                [
                    result.reshape(-1).clone(memory_format=self.torch.contiguous_format).view(self.torch.uint8)
                    for result in results
                ]
            )
        if not all(map(self.torch.equal, *outcomes)):
            raise RuntimeError("the result differs from PyTorch's")

    def contiguous(self, to: str, source: str, size: int) -> Action:
        ends = self.tensor(to, size // 2), self.tensor(source, size // 2)
        return lambda: ends[0].copy_(ends[1], non_blocking=True)


WAYS = (("up", "gpu", "pinned"), ("down", "pinned", "gpu"))


def ratio(name: str, times: list[float], target: float) -> Finding:
    ours, theirs = times
    return Finding(name, theirs / ours, target, detail=f"{ours:.1f} and {theirs:.1f} us")


def pageable(lab: Lab, up: bool) -> Iterator[Finding]:
    gpu, host, kept = (lab.tensor(memory, 64 * MIB) for memory in ("gpu", "pageable", "pinned"))
    to, source = (gpu, host) if up else (host, gpu)
    actions = (lambda: lab.xferlab.copy(to, source), lambda: to.copy_(source), lambda: to.copy_(kept.copy_(source)))
    lab.require_equal(actions[0], actions[1], [to])
    ours, plain, bounced = lab.times(*actions, turns=7)
    way = "up" if up else "down"
    yield ratio(f"128 MiB pageable {way}, over copy_", [ours, plain], 3 if up else 2.5)
    yield ratio(f"128 MiB pageable {way}, over a pinned buffer that is kept", [ours, bounced], 1)


def columns(lab: Lab, way: str, to_memory: str, from_memory: str) -> Iterator[Finding]:
    ends = {"pinned": lab.tensor("pinned", 8192, 8192)[:, 1024:2048], "gpu": lab.tensor("gpu", 8192, 1024)}
    to, source = ends[to_memory], ends[from_memory]
    actions = (lambda: lab.xferlab.copy(to, source), lambda: to.copy_(source, non_blocking=True))
    lab.require_equal(*actions, [to])
    in_turns = lab.times(*actions)
    # Apart, since PyTorch's threads spin for a while after their work, and leave the columns in their caches.
    ours, whole = lab.times(actions[0], lab.contiguous(to_memory, from_memory, to.nbytes))
    yield ratio(f"an eighth of the columns {way}, over copy_", in_turns, 5)
    yield ratio(f"an eighth of the columns {way}, over a contiguous copy", [ours, whole], 0.9)


def many_tensors(lab: Lab, way: str, to_memory: str, from_memory: str) -> Iterator[Finding]:
    to, source = ([lab.tensor(memory, 512 << i % 7) for i in range(1000)] for memory in (to_memory, from_memory))
    actions = (
        lab.xferlab.CopyList(to, source).copy,
        lambda: lab.xferlab.copy_many(to, source),
        lambda: lab.torch._foreach_copy_(to, source, non_blocking=True),
    )
    lab.require_equal(actions[0], actions[2], to)
    bound, unbound, theirs = lab.times(*actions)
    yield ratio(f"1000 tensors {way}, bound, over _foreach_copy_", [bound, theirs], 5)
    yield ratio(f"1000 tensors {way}, not bound, over _foreach_copy_", [unbound, theirs], 2)


def layered_pages(lab: Lab, way: str, to_memory: str, from_memory: str) -> Iterator[Finding]:
    torch, count = lab.torch, 64
    to, source = (lab.tensor(memory, 80, 256, 4 * KIB) for memory in (to_memory, from_memory))
    bounce, pages = lab.tensor("pinned", 80, count, 4 * KIB), lab.xferlab.Pages(to, source)
    indices = [(torch.randperm(256)[:count], torch.randperm(256)[:count]) for _ in range(4 * lab.turns + 2)]
    ours_next, theirs_next = iter(indices).__next__, iter(indices).__next__

    def theirs() -> None:
        there, here = theirs_next()
        if way == "up":
            to.index_copy_(1, there.cuda(), torch.index_select(source, 1, here, out=bounce).cuda(non_blocking=True))
        else:
            to.index_copy_(1, there, bounce.copy_(source[:, here.cuda()]))

    def ours() -> None:
        pages.copy(*ours_next())

    lab.require_equal(ours, theirs, [to])
    yield ratio(f"80 layers x 64 pages {way}, over gather, copy and scatter", lab.times(ours, theirs), 2)
    whole = lab.contiguous(to_memory, from_memory, bounce.nbytes)
    yield ratio(f"80 layers x 64 pages {way}, over a contiguous copy", lab.times(ours, whole), 0.85)


# For one case only: a block for each page, whose two addresses are in a pinned table.
PAGE_KERNEL = """
extern "C" __global__ void pages(const unsigned long long* to, const unsigned long long* from, int words) {
  uint4* there = (uint4*)to[blockIdx.x];
  const uint4* here = (const uint4*)from[blockIdx.x];
  for (int i = threadIdx.x; i < words; i += blockDim.x) there[i] = here[i];
}"""


def small_pages(lab: Lab, way: str, to_memory: str, from_memory: str, size: int) -> Iterator[Finding]:
    cupy, np, count = importlib.import_module("cupy"), importlib.import_module("numpy"), 4096
    driver = importlib.import_module("ctypes").CDLL("libcuda.so.1")
    pointer = importlib.import_module("ctypes").c_void_p
    to, source = (lab.tensor(memory, 2 * count, size // 2) for memory in (to_memory, from_memory))
    pages, kernel, stream = (
        lab.xferlab.Pages([to], [source]),
        cupy.RawKernel(PAGE_KERNEL, "pages"),
        lab.torch.cuda.Stream(),
    )
    table, sizes = lab.tensor("pinned", 2, count, dtype=lab.torch.int64).numpy(), np.full(count, size)
    in_stream_order, first = np.array([1, 0, 0, 0, 0, 0], "int32"), np.zeros(1, "int64")
    draw = np.random.default_rng(size)
    indices = [[draw.permutation(2 * count)[:count] for _ in range(2)] for _ in range(2 * lab.turns + 2)]
    nexts = [iter(indices + indices).__next__ for _ in range(3)]
    rows = [np.uint64(row.ctypes.data) for row in table]
    arrays = [pointer(one.ctypes.data) for one in (*table, sizes, in_stream_order, first)]

    def fill_table(there: Any, here: Any) -> None:
        table[0], table[1] = to.data_ptr() + there * size, source.data_ptr() + here * size

    def own_kernel() -> None:
        fill_table(*nexts[1]())
        kernel((count,), (256,), (*rows, np.int32(size // 16)))

    def batch() -> None:
        fill_table(*nexts[2]())
        if driver.cuMemcpyBatchAsync_v2(
            *arrays[:3], pointer(count), *arrays[3:], pointer(1), pointer(stream.cuda_stream)
        ):
            raise RuntimeError("the batch call failed")

    def ours() -> None:
        pages.copy(*nexts[0]())

    lab.require_equal(ours, batch, [to])
    own, special, batched = lab.times(ours, own_kernel, batch)
    yield ratio(f"4096 pages of {size // KIB} KiB {way}, over the batch call", [own, batched], 2)
    yield ratio(f"4096 pages of {size // KIB} KiB {way}, over a kernel for that case", [own, special], 0.95)


def calling_thread(lab: Lab, way: str, to_memory: str, from_memory: str) -> Iterator[Finding]:
    to, source = lab.tensor(to_memory, 2 * KIB), lab.tensor(from_memory, 2 * KIB)
    actions = (lambda: lab.xferlab.copy(to, source), lambda: to.copy_(source, non_blocking=True))
    yield ratio(f"the caller's time for 4 KiB {way}, over copy_'s", lab.times(*actions, to_the_end=False, turns=201), 1)
    pages = lab.xferlab.Pages(*(lab.tensor(memory, 32, 512, 256) for memory in (to_memory, from_memory)))
    indices = iter([(lab.torch.randperm(512)[:256], lab.torch.randperm(512)[:256]) for _ in range(202)])
    (own,) = lab.times(lambda: pages.copy(*next(indices)), to_the_end=False, turns=101)
    yield Finding(f"the caller's time for 256 pages of 32 layers {way}, us", own, 15, at_most=True)


def beside_a_product(lab: Lab, way: str, to_memory: str, from_memory: str) -> Iterator[Finding]:
    torch, copying, computing = lab.torch, lab.torch.cuda.Stream(priority=-1), lab.torch.cuda.Stream()
    pages = lab.xferlab.Pages(*(lab.tensor(memory, 80, 128, 16 * KIB) for memory in (to_memory, from_memory)))
    matrix = torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda")

    def span(stream: Any, action: Action) -> tuple[Any, Any]:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        with torch.cuda.stream(stream):
            start.record()
            action()
            end.record()
        return start, end

    def milliseconds(*work: tuple[Any, Action]) -> list[float]:
        samples = []
        for _ in range(7):
            spans = [span(*one) for one in work]
            torch.cuda.synchronize()
            samples.append([start.elapsed_time(end) for start, end in spans])
        return [statistics.median(own) for own in zip(*samples, strict=True)]

    product = computing, lambda: [matrix @ matrix for _ in range(6)]
    for cap in (0, 8, None):

        def copy(cap: int | None = cap) -> None:
            pages.copy(torch.randperm(128)[:64], torch.randperm(128)[:64], max_blocks=cap)

        (product_alone,), (copy_alone,) = milliseconds(product), milliseconds((copying, copy))
        with_copy, with_product = milliseconds(product, (copying, copy))
        name = f"160 MiB of pages {way} beside a product, max_blocks {cap}"
        for part, alone, beside in (("copy", copy_alone, with_product), ("product", product_alone, with_copy)):
            yield Finding(
                f"{name}: {part}", beside / alone, math.inf, True, f"{alone:.2f} ms alone, {beside:.2f} beside"
            )


def bound_plan(lab: Lab, engine: str) -> Iterator[Finding]:
    """A reshard within the GPU: 8 shards of rows, each cut into 4 shards of columns."""
    rows, columns = ([lab.tensor("gpu", *shape) for _ in range(n)] for n, shape in ((8, (64, 1024)), (4, (512, 256))))
    arrays = {f"r{i}": one for i, one in enumerate(rows)} | {f"c{j}": one for j, one in enumerate(columns)}
    pairs = [(i, j) for i in range(8) for j in range(4)]
    test = {
        "name": "reshard",
        "size": 512,
        "rows": {"count": 64, "from_pitch": 2048},
        "engine": engine,
        "executor": "b2b",
        "buffers": {name: {"at": "gpu0", "size": one.nbytes} for name, one in arrays.items()},
        "transfers": [{"from": f"r{i}+{512 * j}", "to": f"c{j}+{32 * KIB * i}"} for i, j in pairs],
    }
    to = [columns[j][64 * i : 64 * (i + 1)] for i, j in pairs]
    source = [rows[i][:, 256 * j : 256 * (j + 1)] for i, j in pairs]
    actions = (lab.xferlab.bind({"tests": [test]}, arrays).launch, lambda: lab.torch._foreach_copy_(to, source))
    lab.require_equal(*actions, columns)
    name = f"a bound reshard of 32 slices on {engine}"
    yield ratio(f"{name}, over _foreach_copy_", lab.times(*actions, turns=51), 1)
    yield ratio(f"{name}: the caller's time", lab.times(*actions, to_the_end=False, turns=51), 1)


def targets(bench: Bench) -> Iterator[Finding]:
    lab = Lab(bench)
    for way in WAYS:
        yield from calling_thread(lab, *way)
        yield from many_tensors(lab, *way)
        for size in (2 * KIB, 6 * KIB, 16 * KIB):
            yield from small_pages(lab, *way, size)
        yield from beside_a_product(lab, *way)
    for way in WAYS:
        yield from layered_pages(lab, *way)
        yield from columns(lab, *way)
        yield from pageable(lab, way[0] == "up")
    for engine in ("kernel", "dma"):
        yield from bound_plan(lab, engine)


def seeded_view(lab: Lab, draw: random.Random, memory: str, shape: list[int], dtype: Any) -> tuple[Tensor, str]:
    """Packed, a slice of a larger array, with a step, or with its axes in another order."""
    kind = draw.choice(("packed", "packed", "slice", "slice", "step", "permuted"))
    if kind == "permuted":
        order = draw.sample(range(len(shape)), len(shape))
        whole = lab.tensor(memory, *(shape[axis] for axis in order), dtype=dtype)
        return whole.permute([order.index(axis) for axis in range(len(shape))]), f"{memory} in order {order}"
    parts, axis = [slice(None)] * len(shape), draw.choice((draw.randrange(len(shape)), len(shape) - 1))
    whole_shape, start = list(shape), draw.randrange(shape[axis] + 1)
    if kind != "packed":
        whole_shape[axis] *= 2
        parts[axis] = slice(start, start + shape[axis]) if kind == "slice" else slice(None, None, 2)
    view = lab.tensor(memory, *whole_shape, dtype=dtype)[tuple(parts)]
    return view, f"{memory} {kind}" + ("" if kind == "packed" else f" of axis {axis}")


def seeded_copy(lab: Lab, draw: random.Random) -> tuple[float, bool, str]:
    """The ratio, whether a GPU has an end, and what was copied."""
    dtype = draw.choice((lab.torch.uint8, lab.torch.int16, lab.torch.int16, lab.torch.int32, lab.torch.int64))
    elements, shape = between(draw, KIB, 64 * MIB) // dtype.itemsize, []
    for _ in range(draw.randrange(4)):
        shape.append(between(draw, 2, max(2, math.isqrt(elements))))
        elements //= shape[-1]
    shape.append(max(1, elements))
    draw.shuffle(shape)
    shape = [1 << length.bit_length() - 1 for length in shape] if draw.random() < 0.5 else shape
    memories = ["gpu", draw.choice(("gpu", "pinned", "pageable"))] if draw.random() < 0.9 else ["pageable"] * 2
    draw.shuffle(memories)
    (to, to_text), (source, from_text) = (seeded_view(lab, draw, memory, shape, dtype) for memory in memories)
    # From a GPU, PyTorch's copy into a strided or pageable array is only right if it blocks.
    at_once = "pageable" not in memories and (to.is_cuda or to.is_contiguous())
    actions = (lambda: lab.xferlab.copy(to, source), lambda: to.copy_(source, non_blocking=at_once))
    lab.require_equal(*actions, [to])
    turns = 5 if to.nbytes > 4 * MIB else 21
    if to.nbytes < 64 * KIB or (to.is_cuda and source.is_cuda):
        ours, theirs = lab.times(*actions, turns=turns)
    else:  # PyTorch's threads go on spinning after a copy, and would take the processors from the other side
        time.sleep(0.04)
        (ours,), (theirs,) = (lab.times(action, turns=turns) for action in actions)
    way = lab.xferlab.explain(to, source).split(":")[0]
    return (
        theirs / ours,
        "gpu" in memories,
        f"{dtype} {shape}, {from_text} to {to_text}: {way} {ours:.1f} and {theirs:.1f} us",
    )


def seeded_shapes(bench: Bench) -> Iterator[Finding]:
    lab, draw = Lab(bench), random.Random(bench.seed)
    everything = sorted(seeded_copy(lab, draw) for _ in range(200))
    yield Finding(
        "200 seeded copies over copy_: the geometric mean", statistics.geometric_mean(one[0] for one in everything), 1
    )
    for name, with_gpu in (("with a GPU", True), ("between host buffers", False)):
        own = [(value, text) for value, has_gpu, text in everything if has_gpu == with_gpu]
        yield Finding(f"the {len(own)} {name}: the geometric mean", statistics.geometric_mean(v for v, _ in own), 1)
        for place, (value, text) in enumerate(own):
            if place == 0 or value < 0.9:
                yield Finding(f"{name}: number {place + 1} from the worst", value, 0.9, detail=text)
