# The runtime's copy call against a few blocks of a kernel, for each GPU, beside a plain host copy.
defaults: {size: 16MiB}
tests:
  - name: upload
    requires: {engine: kernel}
    each: {g: gpus}
    variants:
      runtime: {engine: dma}
      few-blocks: {engine: kernel, workers: 4}
    transfers: [{from: host0, to: $g}]

  - name: host-copy
    workers: [1, 2]
    transfers: [{from: host0, to: host0}]
