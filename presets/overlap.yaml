summary: What copies and a busy GPU do to each other, by engine
job: workloads
defaults:
  size: 64MiB
  load: [compute, memory]
  iterations: 10
  warmup: 2
tests:
  - name: host-to-device
    variants: &ways
      copy-call: {engine: dma}
      kernel: {engine: kernel}
      few-blocks: {engine: kernel, workers: 8, threads: 256}
      tdm: {engine: tdm, workers: 4}
    transfers: [{from: host0, to: gpu0}]
  - name: device-to-host
    variants: *ways
    transfers: [{from: gpu0, to: host0}]
  - name: within-device
    variants: *ways
    transfers: [{from: gpu0, to: gpu0}]
