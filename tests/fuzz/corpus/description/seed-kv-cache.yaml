x-model: &m {num_hidden_layers: 2, num_attention_heads: 8, num_key_value_heads: 4, head_dim: 8, dtype: bf16}
tests:
- {kv_cache: {config: *m, tp: 2, page: 4, tokens: [8, 9]}, blocks: {from: shuffled}, transfers: [{from: gpu0, to: host0}]}
- {kv_cache: {config: *m, tp: 1, to_tp: 2, page: 2, tokens: 4, dtype: fp8}, transfers: [{from: gpu0, to: gpu4}]}
