summary: The copies whose way the library chooses; tune it, and give the file to use_tuning
job: engines
# A tuned way stands for work within a factor of four, so sizes and counts are 16 apart.
defaults:
  iterations: 10
  warmup: 2
  executor: b2b
  engine: [dma, kernel]

tests:
  - name: whole
    requires: {gpus: 1}
    size: &sizes 4KiB..256MiB x16
    variants: &routes
      up: {transfers: &up [{from: host0, to: gpu0}]}
      down: {transfers: &down [{from: gpu0, to: host0}]}
      within: {transfers: &within [{from: gpu0, to: gpu0}]}
  - name: pageable
    requires: {engine: staged}
    size: 64KiB..16MiB x4
    engine: [dma, staged]
    variants:
      up: {transfers: [{from: 'host0:pageable', to: gpu0}]}
      down: {transfers: [{from: gpu0, to: 'host0:pageable'}]}
  - name: peer
    requires: {gpus: 2}
    size: *sizes
    transfers: [{from: gpu0, to: gpu1}]

  - name: rows-512KiB
    requires: {gpus: 1}
    each: &widths {width: [16, 256, 4096, 65536]}
    size: $width
    variants:
      pack-up: {rows: &pack-512KiB {count: "${524288/width}", from_pitch: "${4*width}"}, transfers: *up}
      pack-down: {rows: *pack-512KiB, transfers: *down}
      spread-up: {rows: &spread-512KiB {count: "${524288/width}", to_pitch: "${4*width}"}, transfers: *up}
      spread-down: {rows: *spread-512KiB, transfers: *down}
      within: {rows: *pack-512KiB, transfers: *within}
  - name: rows-8MiB
    requires: {gpus: 1}
    each: *widths
    size: $width
    variants:
      pack-up: {rows: &pack-8MiB {count: "${8388608/width}", from_pitch: "${4*width}"}, transfers: *up}
      pack-down: {rows: *pack-8MiB, transfers: *down}
      spread-up: {rows: &spread-8MiB {count: "${8388608/width}", to_pitch: "${4*width}"}, transfers: *up}
      spread-down: {rows: *spread-8MiB, transfers: *down}
      within: {rows: *pack-8MiB, transfers: *within}

  - name: list-4
    requires: {gpus: 1}
    size: [16KiB, 256KiB, 4MiB]
    blocks: {count: 4, from: shuffled, to: shuffled}
    variants: *routes
  - name: list-64
    requires: {gpus: 1}
    size: [4KiB, 64KiB, 1MiB]
    blocks: {count: 64, from: shuffled, to: shuffled}
    variants: *routes
  - name: list-1024
    requires: {gpus: 1}
    size: [4KiB, 64KiB]
    blocks: {count: 1024, from: shuffled, to: shuffled}
    variants: *routes
