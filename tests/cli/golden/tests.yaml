# The tests whose plans are in the text files beside this one. Each is as small as will show its point.
defaults: {size: 12KiB}
tests:
  - {name: parallel, pattern: all-gather, ranks: 3, executor: parallel}
  - {name: broadcast, pattern: all-gather, ranks: 3, executor: broadcast}
  - {name: swap, pattern: all-to-all, ranks: 3, executor: swap}
  - {name: b2b, pattern: all-to-all, ranks: 3, executor: b2b}

  - {name: prelaunch, pattern: scatter, ranks: 3, prelaunch: true, multi_signal: [false, true]}
  - name: staged
    buffers: {bounce: {at: host0}}
    transfers:
      - {name: down, from: gpu0, to: bounce}
      - {from: bounce, to: gpu1, after: down}

  - {name: kernel-sum, pattern: all-reduce, ranks: 2, engine: kernel}
  - {name: staged-sum, pattern: reduce-scatter, ranks: 3, algorithm: ring, engine: sdma, executor: b2b}

  - name: blocks
    size: 4KiB
    blocks: {count: 4, from: shuffled, to: packed}
    engine: [sdma, dma, kernel]
    transfers: [{from: host0, to: gpu0}]

  - name: packets
    engine: sdma
    prelaunch: true
    transfers:
      - {from: gpu0, to: [gpu1, gpu1], executor: broadcast}
      - {exchange: [gpu0, gpu1], sync: fence}
      - {from: host0, to: gpu0}

  - {name: cluster, pattern: all-gather, ranks: [node0/gpu0, node0/gpu1, node1/gpu0]}

  - name: seeded
    pattern: all-gather
    ranks: all
    size: [64KiB, 64MiB]
    executor: [parallel, broadcast, b2b]
    prelaunch: [false, true]
    iterations: 4
    warmup: 1
