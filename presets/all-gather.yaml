summary: Every rank sends its chunk to all the others, in DMA-Latte's six ways
tests:
  - name: all-gather
    pattern: all-gather
    ranks: all
    size: 1KiB..2GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    executor: [parallel, broadcast, b2b]
    prelaunch: [false, true]
