summary: Each rank gets one chunk of the sum of every rank's buffer, by each algorithm
job: collectives
tests:
  - name: reduce-scatter
    pattern: reduce-scatter
    ranks: all
    dtype: bf16
    size: 1KiB..1GiB
    fit: {host: 512MiB}     # keeps a run on CPUs short
    algorithm: [direct, ring, hierarchical]
