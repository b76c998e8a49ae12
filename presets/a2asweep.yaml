summary: Every ordered pair of GPUs at once, over the number of blocks for each
job: transferbench
tests:
  - name: a2asweep
    size: 256MiB
    fit: true
    engine: kernel
    workers: [4, 8, 12, 16, 24, 32]
    transfers: [{each: {a: gpus, b: gpus}, distinct: true, from: $a, to: $b}]
