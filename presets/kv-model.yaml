summary: A model's KV cache, offloaded to a peer, the host, another node and a disk, and loaded back
job: workloads
# For your own model and disk:  --set 'kv_cache={config: config.json, tp: 8}' --set disks=/mnt/nvme
defaults:
  kv_cache:
    config: {num_hidden_layers: 80, num_key_value_heads: 8, head_dim: 128, dtype: bf16}   # as Llama 3.1 70B has them
    tp: 8
  disks: [.]
  iterations: 5
  warmup: 1
  timeout: 60s
tests:
  - name: offload
    requires: {gpus: 1}
    each: {tier: tiers}
    variants:
      pages: {blocks: {from: shuffled}}
      contiguous: {blocks: {merge: true}}
    transfers: [{from: gpu0, to: $tier}]
  - name: reload
    requires: {gpus: 1}
    each: {tier: tiers}
    variants:
      pages: {blocks: {to: shuffled}}
      contiguous: {blocks: {merge: true}}
    transfers: [{from: $tier, to: gpu0}]
  - name: host-and-disk
    requires: {engine: file}
    each: {from: [host0, disk0], to: [host0, disk0]}
    distinct: true
    variants:
      pages: {}
      contiguous: {blocks: {merge: true}}
    transfers: [{from: $from, to: $to}]
