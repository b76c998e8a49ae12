summary: Reads, writes and copies by a kernel on gpu0, local and remote, over the number of blocks
job: transferbench
defaults: {size: 256MiB, iterations: 5, warmup: 2, rounds: 1, engine: kernel, by: gpu0, workers: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32]}
tests:
  - name: local
    variants:
      read: {transfers: [{from: gpu0}]}
      write: {transfers: [{to: gpu0}]}
      copy: {transfers: [{from: gpu0, to: gpu0}]}
  - name: remote
    requires: {gpus: 2}
    variants:
      read: {transfers: [{from: gpu1}]}
      write: {transfers: [{to: gpu1}]}
      copy: {transfers: [{from: gpu0, to: gpu1}]}
