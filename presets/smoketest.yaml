summary: Checks that each kind of transfer gives the right bytes, by copy engine and by kernel
job: acceptance
defaults: {size: [1KiB, 16MiB, 256MiB], fit: {host: 1GiB}, iterations: 2, warmup: 0, rounds: 1, engine: [auto, kernel]}
tests:
  - name: host-device
    requires: {gpus: 1}
    each: {g: gpus}
    variants:
      upload: {transfers: [{from: host0, to: $g}]}
      download: {transfers: [{from: $g, to: host0}]}
  - name: between-ranks
    pattern: [p2p, broadcast, gather, all-to-all]
    by: [source, destination]
