# Patterns expand to transfers. With fewer than two GPUs the ranks share one device.
defaults:
  ranks: all
  size: [64KiB, 4MiB]               # one rank's whole buffer
tests:
  - name: all-gather
    pattern: all-gather
    variants:                       # speed-ups are relative to the first
      direct: {}
      armed: {executor: b2b, prelaunch: true}
      ring: {executor: b2b, algorithm: ring}

  - name: rooted
    pattern: [broadcast, gather, scatter]   # a list sweeps
    root: 1
