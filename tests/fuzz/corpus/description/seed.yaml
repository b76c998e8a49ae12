x-a: &a {size: 1K..2K}
tests:
- {<<: *a, pattern: ag, ranks: [node0..1/gpu0..1], algorithm: ring, executor: b2b, ways: 2}
- name: t
  each: {g: [gpu1]}
  buffers: {b: {at: host0, chunks: 2}}
  variants: {v: {prelaunch: true}}
  transfers: [{name: o, from: $g, to: b.1}, {from: b.1, to: nic1, after: o}]
