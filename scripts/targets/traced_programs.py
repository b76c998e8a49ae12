"""Three PyTorch programs that copy much, each also in the versions that `tune` may advise.

Run as a script, it writes a trace of each to a folder, with `times.json`: the microseconds that every version spends
on its copies alone, and on its whole steps, without the profiler. Only this process loads PyTorch.
"""

import ctypes
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
xferlab: Any = importlib.import_module("xferlab")
Action = Callable[[], object]


@dataclass
class Program:
    steps: int
    compute: Action
    versions: dict[str, Action]  # of one step's copies, by the word in tune's `advice`


def mapped(pinned: Any) -> Any:
    """The same host memory, as a tensor that kernels may read."""

    class View:
        def __init__(self) -> None:
            shape, data = tuple(pinned.shape), (pinned.data_ptr(), False)
            self.__cuda_array_interface__ = {"shape": shape, "typestr": "<f4", "data": data, "version": 2}

    return torch.as_tensor(View(), device="cuda")


def batch_call(pairs: list[tuple[Any, Any]]) -> Action:
    """PyTorch has no wrapper for cudaMemcpyBatchAsync, whose arguments here are those of CUDA 13."""
    count = len(pairs)
    to, source = ((ctypes.c_void_p * count)(*(pair[side].data_ptr() for pair in pairs)) for side in (0, 1))
    sizes = (ctypes.c_size_t * count)(*(pair[0].nbytes for pair in pairs))
    in_stream_order, first = (ctypes.c_int * 6)(1), (ctypes.c_size_t * 1)(0)
    runtime = ctypes.CDLL("libcudart.so.13")

    def call() -> None:
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        rest = (ctypes.c_size_t(count), in_stream_order, first, ctypes.c_size_t(1), stream)
        if status := runtime.cudaMemcpyBatchAsync(to, source, sizes, *rest):
            raise RuntimeError(f"cudaMemcpyBatchAsync gave {status}")

    return call


def as_graph(action: Action) -> Action:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        action()
    replay: Action = graph.replay
    return replay


def lazily(make: Callable[[], Action]) -> Action:
    """So that a version which this machine lacks fails by itself."""
    made: list[Action] = []

    def call() -> None:
        if not made:
            made.append(make())
        made[0]()

    return call


def kernel_gather(pinned: Any, rows: Any, out: Any) -> Action:
    source, index = mapped(pinned), rows.cuda()
    return lambda: torch.index_select(source, 0, index, out=out)


def pageable_batches() -> Program:
    batch = torch.randn(64, 3 * 224 * 224)
    pinned, on_gpu = batch.pin_memory(), batch.cuda()
    weights = torch.randn(batch.shape[1], 1024, device="cuda")
    versions: dict[str, Action] = {
        "as_is": lambda: on_gpu.copy_(batch),
        "pinned": lambda: on_gpu.copy_(pinned, non_blocking=True),
        "by_kernel": lazily(lambda: kernel_gather(pinned, torch.arange(64), on_gpu)),
        "staged": lambda: xferlab.copy(on_gpu, batch),
    }
    return Program(20, lambda: on_gpu @ weights, versions)


def kv_blocks() -> Program:
    pool = torch.randn(4096, 4096).pin_memory()  # blocks of 16 KiB
    rows = torch.randperm(4096)[:1024]
    cache = torch.empty(1024, 4096, device="cuda")
    pairs = [(cache[i], pool[row]) for i, row in enumerate(rows.tolist())]

    def one_by_one() -> None:
        for to, source in pairs:
            to.copy_(source, non_blocking=True)

    versions: dict[str, Action] = {
        "as_is": one_by_one,
        "batched": lazily(lambda: batch_call(pairs)),
        "graph": lazily(lambda: as_graph(one_by_one)),
        "by_kernel": lazily(lambda: kernel_gather(pool, rows, cache)),
    }
    return Program(8, lambda: cache @ cache.T, versions)


def streamed_weights() -> Program:
    layers = [torch.ones(4096, 4096).pin_memory() for _ in range(8)]
    slots = [layer.cuda() for layer in layers]
    inputs = torch.randn(256, 4096, device="cuda")

    def upload() -> None:
        for slot, layer in zip(slots, layers, strict=True):
            slot.copy_(layer, non_blocking=True)

    return Program(4, lambda: [inputs @ slot for slot in slots], {"as_is": upload})


def run_steps(program: Program, copies: Action, computes: bool) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(program.steps):
        copies()
        if computes:
            program.compute()
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def main(folder: Path) -> None:
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream takes no batch
    programs = {make.__name__: make() for make in (pageable_batches, kv_blocks, streamed_weights)}
    times: dict[str, dict[str, dict[str, float]]] = {name: {} for name in programs}
    for name, program in programs.items():
        for version, copies in program.versions.items():
            try:
                times[name][version] = {
                    part: statistics.median(run_steps(program, copies, part == "steps") for _ in range(7))
                    for part in ("copies", "steps")
                }
            except (OSError, RuntimeError, ValueError) as error:
                print(f"{name} cannot run {version}: {error}", file=sys.stderr)
    # Last, since calls stay slower once the profiler has run.
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    for name, program in programs.items():
        with torch.profiler.profile(activities=activities) as profiler:
            run_steps(program, program.versions["as_is"], True)
        profiler.export_chrome_trace(str(folder / f"{name}.json.gz"))
    (folder / "times.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
