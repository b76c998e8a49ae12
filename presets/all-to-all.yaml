summary: Every rank sends a different chunk to each of the others, in DMA-Latte's six ways
job: collectives
tests:
  - name: all-to-all
    pattern: all-to-all
    ranks: all
    size: 1KiB..2GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    executor: [parallel, swap, b2b]
    prelaunch: [false, true]

  # Where copy engines cannot be fed directly, the six pay for every call. These launch once for each GPU.
  - name: all-to-all-fused
    requires: {engine: kernel, without: sdma}
    pattern: all-to-all
    ranks: all
    size: 1KiB..2GiB
    fit: true
    variants:
      graph: {engine: dma, executor: b2b, graph: true}
      kernel: {engine: kernel, executor: parallel, prelaunch: [false, true]}
