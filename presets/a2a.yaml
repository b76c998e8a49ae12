summary: Every ordered pair of GPUs at once, with a time for each; the size is for one pair
job: transferbench
tests:
  - name: a2a
    size: 256MiB
    fit: true
    per_transfer: true
    variants:
      kernel: {engine: kernel, workers: 8}
      copy-engine: {}
    transfers: [{each: {a: gpus, b: gpus}, distinct: true, from: $a, to: $b}]
