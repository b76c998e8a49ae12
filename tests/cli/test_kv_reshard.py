"""KV caches that move between two degrees of tensor parallelism."""

import random
import unittest
from itertools import product

from program import QUICK, ProgramTest

GQA = {"num_hidden_layers": 2, "num_key_value_heads": 4, "head_dim": 8}


def draw_test(draw):
    heads = draw.choice((1, 2, 4, 6, 12))
    degrees = [n for n in range(1, 25) if heads % n == 0 or (n % heads == 0 and n <= 3 * heads)]
    config = {"num_hidden_layers": draw.randint(1, 3), "num_key_value_heads": heads, "head_dim": draw.choice((2, 3))}
    config |= draw.choice(({}, {}, {"v_head_dim": 4}, {"kv_lora_rank": 5, "qk_rope_head_dim": 2}))
    if draw.random() < 0.3:
        config |= {"sliding_window": 3, "layer_types": ["sliding_attention", "full_attention"], "num_hidden_layers": 2}
    cache = {"config": config, "tp": draw.choice(degrees), "to_tp": draw.choice(degrees), "page": draw.randint(1, 3)}
    cache |= {"tokens": draw.randint(1, 7), "dtype": draw.choice(("fp8", "bf16"))}
    return {"kv_cache": cache, "transfers": [{"from": "host0", "to": "host0"}]}


def image(cache, tp, rank):
    """What each byte of a rank's packed pages is, from the layout as the manual gives it."""
    config, page, width = cache["config"], cache["page"], {"fp8": 1, "bf16": 2}[cache["dtype"]]
    heads = config["num_key_value_heads"]
    held = [head for head in range(heads) if head * tp // heads == rank] if tp < heads else [rank * heads // tp]
    parts = {"K": config["head_dim"], "V": config.get("v_head_dim", config["head_dim"])}
    if "kv_lora_rank" in config:
        held, parts = [0], {"latent": config["kv_lora_rank"] + config["qk_rope_head_dim"]}
    labels = []
    for layer in range(config["num_hidden_layers"]):
        tokens = min(cache["tokens"], config["sliding_window"]) if "sliding_window" in config and layer == 0 else None
        for first, (part, length) in product(range(0, tokens or cache["tokens"], page), parts.items()):
            labels += product([layer], [part], range(first, first + page), held, range(length * width))
    return labels


def byte_moves(case):
    """Each byte of a plan, as the rank and offset of its source and of its destination."""
    ranks = [int(buffer["name"].split("_")[1].lstrip("fromt")) for buffer in case["buffers"]]
    for command in (one for queue in case["queues"] for one in queue["commands"] if one["op"] == "copy"):
        shape = command.get("shape", {"row_bytes": command["bytes"], "rows": {"count": 1}})
        (source,) = command["from"]
        for to, row, i in product(command["to"], range(shape["rows"]["count"]), range(shape["row_bytes"])):
            yield tuple(
                (ranks[end["buffer"]], end["offset"] + row * shape["rows"].get(pitch, 0) + i)
                for end, pitch in ((source, "from_pitch"), (to, "to_pitch"))
            )


class KvReshard(ProgramTest):
    def describe(self, *tests):
        return self.write("d.json", {"tests": tests})

    def one(self, config=GQA, transfer=None, test=None, **cache):
        cache = {"config": config, "tokens": 32, "tp": 2, "to_tp": 4, **cache}
        return self.describe(
            {"kv_cache": cache, "transfers": [transfer or {"from": "host0", "to": "host0"}]} | (test or {})
        )

    def test_every_receiver_ends_with_exactly_its_heads(self):
        draw = random.Random(1)
        tests = [draw_test(draw) | {"blocks": {"merge": draw.random() < 0.5}} for _ in range(120)]
        for test, case in zip(tests, self.document("plan", self.describe(*tests))["cases"], strict=True):
            cache = test["kv_cache"]
            senders = [image(cache, cache["tp"], rank) for rank in range(cache["tp"])]
            found = sorted((to, senders[rank][at]) for (rank, at), to in byte_moves(case))
            wanted = [
                ((rank, at), label)
                for rank in range(cache["to_tp"])
                for at, label in enumerate(image(cache, cache["to_tp"], rank))
            ]
            self.assertTrue(found == wanted, test)

    def test_scattered_pages_validate_and_hold_the_same_as_packed_ones(self):
        draw = random.Random(2)
        layouts = ("packed", "strided", "shuffled")
        tests = [draw_test(draw) for _ in range(20)]
        for test in tests:
            scattered = {"blocks": {"from": draw.choice(layouts), "to": draw.choice(layouts)}, "to_offset": 5}
            test["variants"] = {"packed": {}, "scattered": scattered}
        cases = self.document("run", self.describe(*tests), *QUICK)["cases"]
        for packed, scattered in zip(cases[::2], cases[1::2], strict=True):
            self.assertTrue(packed["validated"] and scattered["validated"], scattered["reason"])
            self.assertEqual(packed["moved_bytes"], scattered["moved_bytes"])
            self.assertNotIn("overwritten", scattered["note"])

    def test_a_shuffled_page_keeps_its_slices_together(self):
        path = self.one(tp=4, to_tp=1, test={"blocks": {"from": "shuffled", "to": "shuffled"}})
        sent, received = 2 * 16 * 8 * 2, 4 * 2 * 16 * 8 * 2
        slots = {
            (at // sent, to // received) for (_, at), (_, to) in byte_moves(self.document("plan", path)["cases"][0])
        }
        self.assertEqual([len(slots), len(dict(slots)), len({to for _, to in slots})], [4, 4, 4])

    def test_ranks_have_their_places_and_replicas_share_the_work(self):
        ends = {"from": ["gpu0", "gpu1", "gpu2", "gpu3"], "to": ["gpu4", "gpu5"]}
        latent = {"num_hidden_layers": 2, "kv_lora_rank": 8, "qk_rope_head_dim": 8}
        for config, pairs in ((GQA, ["04", "14", "25", "35"]), (latent, ["04", "25"])):
            path = self.one(config, ends, {"blocks": {"merge": True}}, tp=4, to_tp=2)
            (case,) = self.document("plan", path, "--machine=h100")["cases"]
            self.assertEqual([one["from"][0][-1] + one["to"][0][-1] for one in case["transfers"]], pairs)

    def test_it_converts_and_tunes(self):
        path = self.one(test={"blocks": {"to": "shuffled"}}, to_tp=[1, 8])
        self.xferlab("convert", path, "-o", "plain.yaml")
        self.xferlab("tune", path, "--machine=h100", *QUICK, "-o", "tuned.yaml")
        for name in (path, "plain.yaml", "tuned.yaml"):
            self.assertEqual([row["moved_bytes"] for row in self.rows("run", name, *QUICK)], ["8192", "16384"])

    def test_what_cannot_be_sliced_is_refused_with_its_place(self):
        by_hand = {"cache_layers": [{"count": 1, "token_bytes": 64}]}
        named = {"buffers": {"pool": {"at": "host0", "chunks": 9}}}
        for arguments, reason in (
            ({"to_tp": 3}, "3 ranks cannot share the model's 4 KV heads"),
            ({"dtype": "nvfp4"}, "scales"),
            ({"dtype": "fp4", "config": GQA | {"head_dim": 3}}, "a head of 12 bits is not whole bytes"),
            ({"config": by_hand, "tp": 1}, "'to_tp' does not apply"),
            ({"transfer": {"from": "host0", "to": ["host0"] * 3}}, "'to_tp' is 4, so 'to' has a place for each rank"),
            ({"transfer": {"from": "host0"}}, "both 'from' and 'to'"),
            ({"transfer": {"from": "host0", "to": "pool"}, "test": named}, "not named buffers"),
            ({"tokens": 200_000, "page": 1}, "over the limit of 1100000"),
        ):
            with self.subTest(reason):
                self.assertRegex(
                    self.xferlab("plan", self.one(**arguments), code=2).stderr, rf"d.json:1:\d+: .*{reason}"
                )
        self.assertIn("in whole pages", self.rows("run", self.one(dtype="nvfp4", tp=4, to_tp=8), *QUICK)[0]["note"])


if __name__ == "__main__":
    unittest.main()
