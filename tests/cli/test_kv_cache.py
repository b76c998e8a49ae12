"""The key kv_cache and the preset kv-model."""

import json
import re
import unittest

from program import QUICK, ROOT, ProgramTest

MODELS = ROOT.parent / "shared/data/models"
# 4 KV heads of 32 elements, so that a token has 512 bytes in a layer.
SMALL = {"num_hidden_layers": 6, "num_attention_heads": 8, "num_key_value_heads": 4, "hidden_size": 256}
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
                self.assertNotIn("not understood", one["note"])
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

    def test_it_says_what_it_does_not_understand(self):
        self.shape(SMALL | {"index_head_dim": 128, "is_encoder_decoder": False, "layer_types": ["new"] * 6})
        self.assertEqual(re.findall(r"'(\w+)' (?:is|are) not understood", self.note), ["new", "index_head_dim"])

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
