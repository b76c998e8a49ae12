summary: Each ordered pair of GPUs alone, for latency and for bandwidth
job: links
tests:
  - name: p2p
    pattern: p2p
    ranks: all
    size: [4KiB, 256MiB]
    fit: true
    # bidirectional: true   # both directions of a pair at once
