summary: A kernel on gpu0 writing to each device, over the number of blocks
job: transferbench
defaults: {size: 256MiB, iterations: 5, warmup: 2, rounds: 1, engine: kernel, workers: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32]}
tests:
  - name: to-hosts
    each: {h: hosts}
    transfers: [{from: gpu0, to: $h}]
  - name: to-gpus
    each: {g: gpus}
    transfers: [{from: gpu0, to: $g}]
