#!/usr/bin/env python3
"""Measures xferlab against its speed targets, beside whichever peers are installed.

Every figure is a ratio or a median over rounds in which the two sides take turns, since the host link is noisy.
"""

import argparse
import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from targets import (
    collectives,
    gates,
    gpu,
    host,
    launching,
    library,
    machines,
    nvbandwidth,
    peers,
    profiles,
    rdma,
    real_buffers,
    scale,
    simulator,
    storage,
    tuning,
    verdicts,
    wall_time,
    wide,
)
from targets.bench import Bench, Finding, output_of
from targets.odd_cases import REACH

Benchmark = Callable[[Bench], Iterator[Finding]]
ON_GPU: dict[str, Benchmark] = {
    "within-gpu": gpu.within_gpu,
    "gpu-clock": gpu.by_gpu_clock,
    "misaligned": gpu.misaligned,
    "all-to-all": gpu.all_to_all,
    "kv-cache": gpu.kv_cache,
    "pageable": real_buffers.pageable,
    "rows": real_buffers.rows,
    "blocks": real_buffers.blocks,
    "steps": collectives.steps,
    "many-ranks": collectives.many_ranks,
    "blocks-wall-time": wall_time.many_blocks,
    "latency": gpu.small_download,
    "all-gather": gpu.small_all_gather,
    "large-all-gather": gpu.large_all_gather,
    "reductions": gpu.reductions,
    "graph": launching.graph_all_gather,
    "host-link": peers.host_link,
    "nvbandwidth": nvbandwidth.every_testcase,
    "tuned-peer": peers.tuned_transferbench,
    "wall-time": peers.sweep_wall_time,
    "lines": peers.transferbench_lines,
    "gpu-noise": verdicts.gpu_noise,
    "gate": gates.live_gate,
    "calibration": machines.calibration,
    "gpu-tuning": tuning.gpu_time,
    "traced-programs": profiles.traced_programs,
    "library": library.targets,
    "library-shapes": library.seeded_shapes,
}
BENCHMARKS: dict[str, Benchmark] = {
    **ON_GPU,
    "wide": wide.wide_pass,
    "presets": wall_time.presets,
    "host": host.host_copies,
    "host-sums": host.host_sums,
    "storage": storage.beside_fio,
    "rdma": rdma.write_bandwidth,
    "limits": scale.limits,
    "growth": scale.growth,
    "large-trace": profiles.large_trace,
    "cluster-plan": scale.cluster_plan,
    "simulator": simulator.large_cases,
    "simulator-growth": simulator.growth,
    "healthy": machines.healthy_machines,
    "simulation": verdicts.simulated_sweep,
    "tuning-space": tuning.whole_space,
    "tuning-time": tuning.simulated_time,
    "verdicts": verdicts.seeded_verdicts,
    "cpu-noise": verdicts.cpu_noise,
    "reruns": gates.saved_reruns,
    "fleet": gates.simulated_fleet,
    "trend": gates.simulated_trend,
}
# The others involve peers, or choose their own machines.
ON_ANY_MACHINE = ("pageable", "rows", "blocks", "steps", "many-ranks", "blocks-wall-time", "wide", "presets")


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", action="extend", nargs="+", choices=list(BENCHMARKS), metavar="NAME", help="of: %(choices)s"
    )
    parser.add_argument("--xferlab", default=str(Path(__file__).resolve().parents[1] / "build" / "xferlab"))
    parser.add_argument("--nvbandwidth", default=shutil.which("nvbandwidth"))
    parser.add_argument("--transferbench", default=shutil.which("TransferBenchCuda") or shutil.which("TransferBench"))
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--reruns", type=Path, help="a folder of results from consecutive processes of one machine")
    parser.add_argument("--machine", default="local", help="a simulated one, for " + ", ".join(ON_ANY_MACHINE))
    parser.add_argument("--seed", type=int, default=1, help="chooses the odd sizes")
    parser.add_argument("--seconds", type=float, default=40, help="for the wide pass, and for each timed command")
    parser.add_argument("--engine", action="extend", nargs="+", choices=list(REACH), help="for the wide pass")
    parser.add_argument("--preset", action="extend", nargs="+", default=[], help="time only these presets")
    arguments = parser.parse_args()
    if arguments.machine != "local":
        arguments.only = arguments.only or ON_ANY_MACHINE
        if others := [name for name in arguments.only if name not in ON_ANY_MACHINE]:
            parser.error(f"{others[0]} does not take --machine")
    return arguments


def report(findings: Iterator[Finding], label: str) -> bool:
    all_met = True
    for finding in findings:
        bound = f"{'<=' if finding.at_most else '>='} {round(finding.target, 3):g}"
        verdict = "met" if finding.met else "FAILED" if math.isnan(finding.value) else "MISSED"
        print(f"{label}{finding.name:<66}{finding.value:8.3f}  {bound:<10}{verdict:<8}{finding.detail}", flush=True)
        all_met = all_met and finding.met
    return all_met


def main() -> int:
    arguments = read_arguments()
    program = Path(shutil.which(arguments.xferlab) or arguments.xferlab).absolute()
    memcpy_peer = shutil.which(str(program.with_name("memcpy_peer")))
    bench = Bench(str(program), arguments.nvbandwidth, arguments.transferbench, memcpy_peer, arguments.rounds)
    bench.reruns, bench.presets = arguments.reruns, arguments.preset
    bench.seed, bench.seconds = arguments.seed, arguments.seconds
    bench.machine = os.path.abspath(arguments.machine) if os.path.exists(arguments.machine) else arguments.machine
    topology = json.loads(output_of([bench.xferlab, "topology", "--machine", bench.machine, "--format", "json"]))
    gpus = topology["gpus"]
    bench.engines = {engine for device in gpus[:1] + topology["hosts"][:1] for engine in device["engines"]}
    if arguments.engine:
        bench.engines &= set(arguments.engine)
    if gpus:
        bench.compute_units = gpus[0]["compute_units"]
    label = "SIMULATED " if topology["simulated"] else ""
    print(f"{label}GPU: {gpus[0]['model'] if gpus else 'none'}")

    all_met = True
    for name in arguments.only or BENCHMARKS:
        if name in ON_GPU and not gpus:
            print(f"skipped: {name} needs a GPU")
            continue
        try:
            all_met &= report(BENCHMARKS[name](bench), label)
        except Exception as error:  # the other benchmarks are still worth their time
            print(f"{label}{name} FAILED: {error!r}", flush=True)
            all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
