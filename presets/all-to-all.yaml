summary: Every rank sends a different chunk to each of the others, in DMA-Latte's six ways
tests:
  - name: all-to-all
    pattern: all-to-all
    ranks: all
    size: 1KiB..2GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    executor: [parallel, swap, b2b]
    prelaunch: [false, true]
