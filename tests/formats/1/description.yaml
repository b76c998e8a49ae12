# Frozen: every later release must open the files of this folder. Add a folder for a new version; change none.
version: 1
defaults: {iterations: 3, warmup: 1, rounds: 2, timeout: 5s}
tests:
  - name: gather
    pattern: all-gather
    ranks: [gpu0, gpu1, gpu4]
    size: 3KiB..6KiB
    by_size: [{up_to: 3KiB, executor: b2b}, {executor: broadcast}]
    prelaunch: [false, true]
    expect: {min_gb_per_s: 1.2}
  - name: staged
    size: 1MiB
    per_transfer: true
    buffers: {bounce: {at: host0, chunks: 2}}
    transfers:
      - {name: out, from: gpu0, to: bounce.1}
      - {from: bounce.1, to: gpu2, after: out, engine_id: 1}
      - {exchange: [gpu6, gpu7]}
  - name: upload
    each: {g: [gpu3]}
    size: 4KiB
    variants: {blocks: {blocks: {count: 4, from: shuffled}}, split: {phases: true}, kernel: {engine: kernel}}
    transfers: [{from: host0, to: $g}]
  - {name: uneven, pattern: all-to-all, matrix: [[0, 1KiB], [100, 0]]}
  - {name: put, issuer: gpu, depth: 2, size: 4KiB, transfers: [{from: gpu0, to: gpu1}]}
  - name: faulty
    size: 4KiB
    variants: {good: {transfers: [{from: gpu5, to: gpu2}]}, bad: {transfers: [{from: gpu2, to: gpu5}]}}
  - {name: cluster, requires: {nodes: 2}, pattern: ring, ranks: nics, stride: node}
