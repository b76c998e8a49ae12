summary: gpu0 to every subset of the other GPUs
job: transferbench
tests:
  - name: one2all
    each: {peers: peer_sets}
    size: 256MiB
    rounds: 1
    variants:
      kernel: {engine: kernel, workers: 4}
      copy-engine: {}
    transfers: [{from: gpu0, to: $peers}]
