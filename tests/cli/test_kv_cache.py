"""The key kv_cache and the preset kv-model."""

import json
import math
import random
import re
import unittest

from program import QUICK, ROOT, ProgramTest

MODELS = ROOT.parent / "shared/data/models"
# 4 KV heads of 32 elements, so that a token has 512 bytes in a layer.
SMALL = {"num_hidden_layers": 6, "num_attention_heads": 8, "num_key_value_heads": 4, "hidden_size": 256}
LATENT = {"kv_lora_rank": 96, "qk_rope_head_dim": 4}
LLAMA = {"model_type": "llama"}
TWO_SIZES = {"cache_layers": [{"count": 1, "token_bytes": 100}, {"count": 2, "token_bytes": 512}]}
COPY = [{"from": "host0", "to": "host0"}]


class KvCache(ProgramTest):
    def describe(self, config=SMALL, test=None, **keys):
        self.write("model/config.json", config)
        cache = {"config": "config.json", "tokens": 64, **keys}
        return self.write("model/d.json", {"tests": [{"kv_cache": cache, "transfers": COPY, **(test or {})}]})

    def cases(self, *arguments, **keys):
        return self.document("run", self.describe(*arguments, **keys), *QUICK)["cases"]

    def shape(self, config, **keys):
        (case,) = self.cases(config, **keys)
        self.note = case["note"]
        self.assertEqual(case["moved_bytes"], case["size_bytes"] * case["block_count"])
        return case["token_bytes"], case["size_bytes"], case["block_count"]

    def test_published_models(self):
        if not MODELS.exists():
            self.skipTest("../shared/data/models was not found")
        rows = re.findall(
            r"^\| `(\S+)` \|.*\|.*" + r"\| (\d+) " * 4 + r"\|$", (MODELS / "SOURCES.md").read_text(), re.M
        )
        self.assertEqual(sorted(row[0] for row in rows), sorted(path.name for path in MODELS.glob("*.json")))
        for name, *figures in rows:
            with self.subTest(name):
                one, eight = self.cases((MODELS / name).read_text(), tp=[1, 8], tokens=16)
                found = [one["token_bytes"], eight["token_bytes"], one["size_bytes"], eight["size_bytes"]]
                self.assertEqual(found, list(map(int, figures)))
                self.assertEqual([one["moved_bytes"], eight["moved_bytes"]], [16 * found[0], 16 * found[1]])
        (case,) = self.cases((MODELS / "gpt-oss-120b.json").read_text(), tokens=160)
        self.assertEqual(case["moved_bytes"], 36864 * (160 + 128))

    def test_heads_and_ranks(self):
        self.assertEqual(self.shape(SMALL), (3072, 8192, 24))
        self.assertIn("so an element has 16 bits", self.note)
        self.assertEqual([case["token_bytes"] for case in self.cases(tp=[2, 4, 8])], [1536, 768, 768])
        self.assertEqual(self.shape(SMALL | {"head_dim": 64, "v_head_dim": 16})[0], 6 * 4 * 80 * 2)
        self.assertEqual(self.shape(SMALL | {"num_key_value_heads": None, "head_dim": None})[0], 6144)
        self.assertEqual(self.shape({"n_layer": 2, "n_head": 4, "n_embd": 64, "multi_query": True})[0], 128)
        self.assertEqual(self.shape(SMALL | {"kv_lora_rank": 96, "qk_rope_head_dim": 4}, tp=8)[0], 1200)
        self.assertEqual(self.shape(SMALL, page=24), (3072, 12288, 18))

    def test_heads_in_a_nested_map(self):
        config = {"n_layers": 2, "n_heads": 48, "d_model": 6144}
        self.assertEqual(
            self.shape(config | {"attn_config": {"kv_n_heads": 8}}), self.shape(config | {"num_key_value_heads": 8})
        )

    def test_types(self):
        nested = {"torch_dtype": "float32", "text_config": SMALL, "vision_config": {"num_hidden_layers": 99}}
        self.assertEqual(self.shape(nested)[0], 6144)
        self.assertNotIn("gives a dtype", self.note)
        self.assertEqual(self.shape(nested | {"text_config": SMALL | {"dtype": "bfloat16"}})[0], 3072)
        cases = self.cases(nested, dtype=["F16", "fp8", "float8_e5m2", "int4", "6bit"])
        self.assertEqual([case["token_bytes"] for case in cases], [3072, 1536, 1536, 768, 1152])

    def test_layers(self):
        types = ["full_attention", "sliding_attention", "linear_attention"] * 2
        for keys, pages in (
            ({"layer_types": types, "sliding_window": 17}, 2 * 4 + 2 * 2),
            ({"layer_types": types, "sliding_window": 4096}, 16),
            ({"sliding_window": 16}, 6),
            ({"sliding_window": 16, "use_sliding_window": False}, 24),
            ({"sliding_window": 16, "use_sliding_window": True, "max_window_layers": 4}, 4 * 4 + 2),
            ({"sliding_window": 16, "sliding_window_pattern": 3}, 2 * 4 + 4),
            ({"sliding_window": 16, "model_type": "gemma2", "head_dim": 32}, 3 * 4 + 3),
            ({"full_attention_interval": 3}, 8),
        ):
            self.assertEqual(self.shape(SMALL | keys)[2], pages, keys)
        self.assertIn("the fixed state of 4 linear layers is left out", self.note)

    def test_families(self):
        """Each figure is worked by hand, for 64 tokens. A usual layer has 512 bytes a token."""
        mixed = ["sliding_attention", "sliding_attention", "full_attention"] * 2
        gemma4 = {"layer_types": mixed, "sliding_window": 16, "global_head_dim": 64, "num_global_key_value_heads": 1}
        own_shapes = {"layer_types": mixed, "sliding_window": 16, "per_layer_config": {"02": {"head_dim": 64}}}
        mimo = {"sliding_window": 32, "hybrid_layer_pattern": [0, 1, 1, 1, 1, 0], "swa_num_key_value_heads": 8}
        kimi = {"linear_attn_config": {"full_attn_layers": [3, 6], "kda_layers": [1, 2, 4, 5]}}
        blocks = [{"attention": {"n_heads_in_group": group, "no_op": not group}} for group in (8, 2, None) * 2]
        sparse = {"sparse_attention_freq": [0, 0, 1, 1, 1, 1], "sparse_index_dim": 16}
        indexed = LATENT | {"index_head_dim": 128}
        for family, keys, token_bytes, moved in (
            ("nemotron_h", {"hybrid_override_pattern": "M*E-*M", "num_hidden_layers": None}, 1024, 64 * 1024),
            ("nemotron_h", {"layers_block_type": ["moe", "attention", "mamba"], "num_hidden_layers": None}, 512, 32768),
            ("jamba", {"attn_layer_period": 4, "attn_layer_offset": 1}, 1024, 64 * 1024),
            ("bamba", {"attn_layer_indices": [0, 2, 5], "mamba_d_state": 16}, 1536, 64 * 1536),
            ("lfm2", {"full_attn_idxs": [4]}, 512, 64 * 512),
            ("falcon_h1", {"mamba_n_heads": 4}, 3072, 64 * 3072),
            ("minimax_m1", {"attn_type_list": [0, 0, 1, 0, 0, 0]}, 512, 64 * 512),
            ("qwen3_next", {}, 512, 64 * 512),
            ("kimi_linear", LATENT | kimi, 400, 64 * 400),
            ("llama4_text", {"attention_chunk_size": 16}, 3072, 512 * (64 + 5 * 16)),
            ("llama4", {"attention_chunk_size": 16, "no_rope_layers": [1, 0] * 3}, 3072, 512 * 3 * (64 + 16)),
            ("cohere2", {"sliding_window": 16}, 3072, 512 * (64 + 5 * 16)),
            ("qwen2", {"sliding_window": 16, "max_window_layers": 2}, 3072, 64 * 3072),
            ("gemma3n_text", {"sliding_window": 16, "num_kv_shared_layers": 1}, 2560, 512 * (64 + 4 * 16)),
            ("gemma4_text", gemma4 | {"attention_k_eq_v": True}, 4 * 512 + 2 * 256, 4 * 16 * 512 + 2 * 64 * 256),
            ("gemma4_text", gemma4 | {"num_kv_shared_layers": 3}, 2 * 512 + 1024, 2 * 16 * 512 + 64 * 1024),
            ("gemma4_text", own_shapes, 5 * 512 + 1024, 4 * 16 * 512 + 64 * (1024 + 512)),
            ("mimo_v2_flash", mimo | {"v_head_dim": 16}, 2 * 384 + 4 * 768, 2 * 64 * 384 + 4 * 32 * 768),
            ("nemotron-nas", {"block_configs": blocks}, 2 * (128 + 512), 64 * 1280),
            ("deepseek_v32", indexed, 6 * 332, 64 * 6 * 332),
            ("glm_moe_dsa", indexed | {"indexer_types": ["full", "shared"] * 3}, 1200 + 3 * 132, 64 * 1596),
            ("glm_moe_dsa", indexed | {"index_topk_freq": 4}, 1200 + 3 * 132, 64 * 1596),
            ("minimax_m3", {"sparse_attention_config": sparse}, 3072 + 4 * 32, 64 * 3200),
        ):
            with self.subTest(family=family, keys=keys):
                (case,) = self.cases(SMALL | {"model_type": family, "head_dim": 32} | keys)
                self.assertEqual(
                    (case["token_bytes"], case["moved_bytes"], case["validated"]), (token_bytes, moved, True)
                )

    def test_generated_caches_move_each_page_at_its_size(self):
        rng = random.Random(7)
        for _ in range(12):
            layers = [
                {"count": rng.randint(1, 3), "token_bytes": rng.randint(1, 700), "window": rng.randint(1, 99)}
                for _ in range(rng.randint(1, 4))
            ]
            pages = [
                16 * one["token_bytes"]
                for one in layers
                for _ in range(0, min(64, one["window"]), 16)
                for _ in range(one["count"])
            ]
            blocks = {end: rng.choice(["packed", "shuffled", "strided"]) for end in ("from", "to")}
            with self.subTest(layers=layers, blocks=blocks):
                (case,) = self.cases({"cache_layers": layers}, {"blocks": blocks})
                found = [case[key] for key in ("size_bytes", "block_count", "moved_bytes", "validated")]
                self.assertEqual(found, [max(pages), len(pages), sum(pages), True])
                self.xferlab("convert", "model/d.json", "-o", "plain.json")
                (plain,) = self.read("plain.json")["tests"][0]["variants"].values()
                self.assertEqual(len(plain["transfers"]), len(pages))
                (again,) = self.document("run", "plain.json", *QUICK)["cases"]
                self.assertEqual((again["moved_bytes"], again["validated"]), (sum(pages), True))

    def test_pages_of_two_sizes_merge_into_one_copy(self):
        (case,) = self.cases(TWO_SIZES, {"blocks": {"merge": True}})
        self.assertEqual((case["moved_bytes"], case["validated"]), (64 * (2 * 512 + 100), True))
        self.assertRegex(case["note"], "8 pages of 8KiB and 4 pages of 1600.*one contiguous copy")

    def test_pages_of_two_sizes_take_no_pattern(self):
        path = self.write("d.json", {"tests": [{"pattern": "p2p", "kv_cache": {"config": TWO_SIZES}}]})
        self.assertIn("several sizes", self.xferlab("plan", path, code=2).stderr)

    def test_a_cache_that_cannot_be_sized_is_refused(self):
        indexed = LATENT | {"model_type": "deepseek_v32", "index_head_dim": 128}
        unread = "index_head_dim num_kv_shared_layers cross_attention_layers compress_ratios hybrid_override_pattern "
        unread += "attention_chunk_size swa_head_dim use_cla num_loops num_kv_head sliding_windw attn_layer_period"
        for keys, serving, cause in (
            ({"model_type": "next_year"}, {}, "model_type 'next_year' is not known"),
            ({"layer_types": ["new"] * 6}, {}, "a layer of type 'new'"),
            ({"is_encoder_decoder": True}, {}, "cross attention"),
            ({"model_type": "llama", "sliding_window": 16}, {}, "'sliding_window' may change"),
            ({"model_type": "llama"} | LATENT, {}, "'kv_lora_rank' may change"),
            ({"model_type": "nemotron_h", "hybrid_override_pattern": "M*X-*M"}, {}, "one of M"),
            (indexed, {"dtype": "fp8"}, "quantised cache with an indexer"),
            *(({key: 2} | kind, {}, f"'{key}' may change") for key in unread.split() for kind in ({}, LLAMA)),
        ):
            with self.subTest(keys):
                error = self.xferlab("plan", self.describe(SMALL | keys, **serving), code=2).stderr
                self.assertRegex(error, rf"json:1:\d+: .*{cause}.*by hand.*cache_layers")

    def test_keys_that_leave_the_cache_alone(self):
        idle = {"attention_bias": True, "num_kv_shared_layers": 0, "use_cache": True, "moe_layer_freq": 2}
        limits = {"time_step_limit": [-math.inf, math.inf], "threshold": math.nan, "name": "NaN"}
        self.assertEqual(self.shape(SMALL | LLAMA | idle | limits)[0], 3072)

    def test_a_quantised_checkpoint_needs_the_type_of_its_cache(self):
        config = SMALL | {"dtype": "bf16", "quantization_config": {"kv_cache_scheme": {"num_bits": 8}}}
        self.assertIn("your server's 'dtype'", self.xferlab("plan", self.describe(config), code=2).stderr)
        cases = self.cases(config, dtype=["fp8", "bf16", "nvfp4", "mxfp4"])
        self.assertEqual([case["token_bytes"] for case in cases], [1536, 3072, 768 + 96, 768 + 48])

    def test_bad_input(self):
        own_size = {"transfers": [COPY[0] | {"size": 1}]}
        for config, test, keys, cause in (
            ({"num_attention_heads": 8}, {}, {}, "config.json:1:1: .*no 'num_hidden_layers'"),
            (SMALL | {"hidden_size": "wide"}, {}, {}, r"config.json:1:\d+: .*a whole number"),
            (SMALL | {"model_type": "gemma3_text"}, {}, {}, "no 'head_dim'"),
            (SMALL | {"kv_lora_rank": 8}, {}, {}, "no 'qk_rope_head_dim'"),
            (SMALL | {"layer_types": ["full_attention"]}, {}, {}, "each of the 6 layers"),
            (SMALL | {"layer_types": ["mamba"] * 6}, {}, {}, "no layer of this model keeps a cache"),
            (SMALL | {"dtype": "auto"}, {}, {}, "unknown type 'auto'"),
            (json.dumps(SMALL)[:-9], {}, {}, "config.json:1:.*invalid JSON"),
            (" " * (17 << 20), {}, {}, "over the limit of 16MiB"),
            (SMALL, {}, {"dtype": "fp88"}, "unknown type"),
            (SMALL, {}, {"tp": 3}, "d.json:.*3 ranks cannot share the model's 4 KV heads"),
            (SMALL, {}, {"token": 3}, "did you mean 'tokens'"),
            (SMALL, {}, {"tokens": 10_000_000}, "over the limit of 1100000"),
            (SMALL | {"head_dim": math.inf}, {}, {}, "not 'Infinity'"),
            ({"model_type": "mistral", **SMALL}, {}, {}, "no 'sliding_window'"),
            (TWO_SIZES, {}, {"tp": 2}, "'tp' and 'dtype' do not apply"),
            (SMALL, own_size, {}, "no 'size' of its own"),
            (SMALL, {"goal": "all-gather", "ranks": 2}, {}, "goes with plain transfers"),
        ):
            self.assertRegex(self.xferlab("plan", self.describe(config, test, **keys), code=2).stderr, cause)

    def test_it_wins_over_size_and_count_and_keeps_the_layout(self):
        rules = [{"up_to": "8K", "workers": 2}, {"workers": 1}]
        (case,) = self.cases(test={"size": [1, "1G"], "blocks": {"count": 3, "to": "strided"}, "by_size": rules})
        self.assertEqual((case["size_bytes"], case["blocks"], case["workers"]), (8192, "{count: 24, to: strided}", 2))
        self.assertRegex(case["note"], "size does nothing.*count of blocks does nothing")

    def test_results_and_conversions_stand_without_the_config(self):
        path = self.describe(test={"blocks": {"from": "shuffled"}})
        self.xferlab("run", path, *QUICK, "-o", "saved.json")
        self.xferlab("convert", path, "-o", "plain.yaml")
        self.xferlab("tune", path, *QUICK, "-o", "tuned.yaml")
        self.assertEqual(self.rows("run", "tuned.yaml", *QUICK)[0]["moved_bytes"], "196608")
        (self.folder / "model/config.json").unlink()
        (row,) = self.rows("report", "saved.json")
        self.assertAlmostEqual(float(row["tokens_per_s"]) * float(row["time_us"]) / 64e6, 1, 3)
        self.assertAlmostEqual(float(row["ms_per_request"]) / float(row["time_us"]) * 1e3, 1, 3)
        self.assertIn("num_hidden_layers", (self.folder / "saved.json").read_text())
        self.assertEqual(self.rows("run", "plain.yaml", *QUICK)[0]["moved_bytes"], row["moved_bytes"])

    def test_the_preset_has_the_tiers_of_the_machine(self):
        self.write("model/config.json", SMALL)
        small = ("--set", "kv_cache={config: model, tokens: 32}", *QUICK)
        for machine, tiers in (
            ("h100", ["gpu1", "host0"]),
            (self.write("two.yaml", "base: h100\nnodes: 2"), ["node0/gpu1", "node0/host0", "node1/gpu0"]),
        ):
            rows = self.rows("run", "kv-model", "--machine", machine, *small)
            self.assertEqual([row["to"] for row in rows if row["test"] == "offload"][::2], tiers)
            self.assertEqual({(row["validated"], row["moved_bytes"]) for row in rows}, {("true", str(32 * 3072))})
        rows = self.rows("run", "kv-model", "--only", "host-and-disk", *small)
        self.assertEqual([row["to"] for row in rows if float(row["tokens_per_s"]) > 0], ["disk0"] * 2 + ["host0"] * 2)

    def test_the_preset_needs_no_file(self):
        rows = self.document("plan", "kv-model", "--machine=h100", "--only=offload", "--set=blocks={merge: true}")
        self.assertEqual({case["moved_bytes"] for case in rows["cases"]}, {4096 * 40960})


if __name__ == "__main__":
    unittest.main()
