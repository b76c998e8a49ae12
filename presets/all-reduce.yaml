summary: Every rank gets the sum of every rank's buffer, by each algorithm
job: collectives
tests:
  - name: all-reduce
    pattern: all-reduce
    ranks: all
    dtype: bf16
    size: 1KiB..1GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    algorithm: [direct, one-shot, ring, hierarchical]
