# Tokens routed to experts: each rank sends each peer another amount. The matrix may also be a CSV file.
tests:
  - name: experts
    pattern: all-to-all
    matrix:                       # a row for each sender; the diagonal is not copied
      - [0,      4MiB,   64KiB, 0]
      - [1MiB,   0,      1MiB,  1MiB]
      - [16KiB,  12MiB,  0,     256KiB]
      - [0,      2MiB,   8KiB,  0]
    executor: [parallel, b2b]
    per_transfer: true            # names the last finisher
