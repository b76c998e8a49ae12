summary: SDMA puts that a kernel issues, beside those that the host issues
job: engines
# Rivals take their rounds in alternating order, and an even number of rounds balances it.
defaults: {engine: sdma, rounds: 4, iterations: 10, warmup: 2, fit: true}
tests:
  - name: latency
    size: [8, 256, 4KiB, 64KiB]
    variants:
      host: {}
      host-prelaunched: {prelaunch: true}
      gpu: {issuer: gpu, scope: [thread, warp, block]}
      read-pointer: {issuer: gpu, completion: read-pointer}
    transfers: &one-link [{from: gpu0, to: gpu1}]
  - name: bandwidth
    size: 64KiB..8MiB
    blocks: 64
    variants:
      host: {}
      gpu: {issuer: gpu, depth: [1, 8, 64], channels: [1, 2]}
      eight-issuers: {issuer: gpu, depth: 8, workers: 8, scope: [thread, warp, block]}
    transfers: *one-link
