summary: How fast each GPU reads its own memory, over the number of blocks
job: links
tests:
  - name: hbm
    each: {g: gpus}
    size: 1GiB
    engine: kernel
    workers: [auto, 256, 1024, 4096]
    transfers: [{from: $g}]
