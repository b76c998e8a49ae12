summary: Every GPU sends to the next at once, with a time for each edge
job: transferbench
tests:
  - name: rings
    pattern: ring
    stride: 1               # rank i sends to rank i + stride
    size: [16MiB, 256MiB]
    fit: {host: 512MiB}
    per_transfer: true
    variants:
      kernel: {engine: kernel, workers: 8}
      copy-engine: {}
