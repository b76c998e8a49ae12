summary: The brief measurements to which 'xferlab calibrate' fits a simulated machine
job: engines
defaults: {iterations: 12, warmup: 3, rounds: 5}
tests:
  - name: host-link
    requires: {gpus: 1}
    size: [2KiB, 192KiB, 6MiB, 96MiB]
    variants:
      up: {transfers: [{from: host0, to: gpu0}]}
      down: {transfers: [{from: gpu0, to: host0}]}
      both: {transfers: [{from: host0, to: gpu0}, {from: gpu0, to: host0}]}

  - name: calls
    requires: {gpus: 1, engine: dma}
    engine: dma
    size: [2KiB, 48KiB]
    blocks: {count: 700, from: strided, to: strided}
    variants: &directions
      up: {transfers: [{from: host0, to: gpu0}]}
      down: {transfers: [{from: gpu0, to: host0}]}
    executor: [parallel, b2b]

  - name: gated-batch
    requires: {gpus: 1, engine: dma}
    engine: dma
    size: 2KiB
    blocks: {count: 700, from: strided, to: strided}
    variants: *directions
    prelaunch: true

  - name: pageable
    requires: {gpus: 1, engine: dma}
    size: 24MiB
    transfers: [{from: 'host0:pageable', to: gpu0}]

  - name: queues
    requires: {gpus: 1}
    pattern: all-to-all
    ranks: [3@gpu0, 4@gpu0]
    size: [12KiB, 384MiB]
    executor: [parallel, b2b]
    prelaunch: [false, true]

  - name: many-streams
    requires: {gpus: 1, engine: dma}
    engine: dma
    pattern: all-to-all
    ranks: 7@gpu0
    size: 14KiB
    executor: [parallel, b2b]
    prelaunch: [false, true]

  - name: graphs
    requires: {gpus: 1, engine: dma}
    engine: dma
    graph: true
    pattern: all-to-all
    ranks: [2@gpu0, 4@gpu0, 7@gpu0]
    size: 28KiB
    executor: [parallel, b2b]

  - name: kernels
    requires: {gpus: 1, engine: kernel}
    engine: kernel
    transfers: [{from: gpu0, to: gpu0}]
    variants:
      small: {size: 2KiB, prelaunch: [false, true]}
      large: {size: 768MiB}
      narrow: {size: 24MiB, workers: 4}
      up: {size: 48MiB, transfers: [{from: host0, to: gpu0}]}
      down: {size: 48MiB, transfers: [{from: gpu0, to: host0}]}

  - name: peers
    requires: {gpus: 2}
    size: [2KiB, 192MiB]
    variants:
      one-way: {transfers: [{from: gpu0, to: gpu1}]}
      both: {transfers: [{from: gpu0, to: gpu1}, {from: gpu1, to: gpu0}]}

  - name: wide-link                 # one copy engine may not fill it
    requires: {gpus: 2, engine: kernel}
    engine: kernel
    size: 192MiB
    transfers: [{from: gpu0, to: gpu1}]

  - name: threads
    size: [2KiB, 96MiB]
    iterations: 4
    rounds: 3
    transfers: [{from: host0, to: host0}]
