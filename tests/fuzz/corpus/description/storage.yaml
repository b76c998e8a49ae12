tests:
  - kv_cache: {config: {n_layer: 2, n_head: 4, n_embd: 256}, tp: [1, 2], tokens: 32, dtype: fp8}
    disks: [a, b]
    each: {t: tiers}
    blocks: {from: shuffled}
    transfers: [{from: gpu0, to: $t}, {from: disk1, to: host0}]
