summary: Scattered KV-cache blocks between the host and a GPU, beside one call for each and one contiguous copy
job: workloads
defaults:
  size: [4KiB, 32KiB, 256KiB]     # of one block
  iterations: 10
  warmup: 2
  fit: {host: 1GiB}
tests:
  - name: host-to-device
    each: &counts {n: [1024, 4096]}
    blocks: {count: $n, from: shuffled, to: packed}
    variants: &ways
      call-per-block: {executor: parallel}
      batch: {executor: b2b}
      batch-prelaunched: {executor: b2b, prelaunch: true}
      kernel: {engine: kernel}
      tdm: {engine: tdm}
      contiguous: {blocks: {count: $n, merge: true}}
    transfers: [{from: host0, to: gpu0}]
  - name: device-to-host
    each: *counts
    blocks: {count: $n, from: packed, to: shuffled}
    variants: *ways
    transfers: [{from: gpu0, to: host0}]
