summary: One rank gets the sum of every rank's buffer, by each algorithm
job: collectives
tests:
  - name: reduce
    pattern: reduce
    ranks: all
    dtype: bf16
    size: 1KiB..1GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    algorithm: [direct, ring, hierarchical]
