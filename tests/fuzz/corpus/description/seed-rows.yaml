tests:
- size: 256
  rows: {count: [3, 16], from_pitch: 1KiB}
  planes: {count: 2, to_pitch: 16KiB}
  buffers: {m: {at: gpu0, size: 1MiB}}
  transfers:
  - {name: a, from: gpu1, to: m}
  - {from: m+128, to: host0, rows: {count: 4, from_pitch: 512}, planes: none, after: a}
- {pattern: all-gather, ranks: 2, size: 512, rows: {count: 4, from_pitch: 1KiB, to_pitch: 2KiB}, engine: kernel}
