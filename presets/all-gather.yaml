summary: Every rank sends its chunk to all the others, in DMA-Latte's six ways
job: collectives
tests:
  - name: all-gather
    pattern: all-gather
    ranks: all
    size: 1KiB..2GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    executor: [parallel, broadcast, b2b]
    prelaunch: [false, true]

  # Where copy engines cannot be fed directly, the six pay for every call. These launch once for each GPU.
  - name: all-gather-fused
    requires: {engine: kernel, without: sdma}
    pattern: all-gather
    ranks: all
    size: 1KiB..2GiB
    fit: true
    variants:
      graph: {engine: dma, executor: b2b, graph: true}
      kernel: {engine: kernel, executor: broadcast, prelaunch: [false, true]}
