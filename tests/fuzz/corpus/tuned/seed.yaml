version: 1
tests: [{name: up, size: 64KiB, engine: dma, transfers: [{from: host0, to: gpu0}]}]
x-tuned:
  simulated: false
  gpus: "0x10de:0x2330"
  processor: AMD EPYC 9654 96-Core Processor
  copies:
    - {from: host0, to: gpu0, layout: whole, run_bytes: 65536, runs: 1, times_us: {dma: 9.25, kernel: 11.5}}
    - {from: gpu0, to: "host0:pageable", layout: host_rows, run_bytes: 512, runs: 4096, times_us: {dma: 2100.5, staged: 180}}
