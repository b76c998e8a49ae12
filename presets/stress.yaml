summary: Seeded random sets of transfers that run at once; convert shows any of them
job: acceptance
tests:
  - name: stress
    pattern: random
    seed: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]
    size: 16MiB             # the most that one transfer moves
    engine: [auto, kernel]
    executor: [parallel, b2b]
    iterations: 3
    warmup: 0
    rounds: 1
