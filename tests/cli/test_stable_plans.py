"""Plans and seeded simulated results stay as they were. XFERLAB_RECORD=1 records them anew."""

import hashlib
import json
import os
import unittest

from program import QUICK, ROOT, ProgramTest

RECORD = ROOT / "tests/cli/stable_plans.txt"
PLAN = ("case_id", "status", "baseline", "moved_bytes", "buffers", "transfers", "signals", "queues")
SHORTER = {"kv-cache": ("--set", "blocks={count: 24, from: shuffled}")}
SHORTER["kv-model"] = ("--set", "kv_cache={config: {n_layer: 3, n_head: 2, n_embd: 128}, tokens: 64}")


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


class StablePlans(ProgramTest):
    def digests(self, path):
        what = (path, *SHORTER.get(path.stem, ()))
        for machine in ("mi300x", "mi355x", "mi210"):
            cases = self.document("plan", *what, "--machine", machine, "--packets", code=None)["cases"]
            yield digest([[case.get(key) for key in PLAN] for case in cases])
        size = () if path.stem == "uneven-all-to-all" else ("--set", "size=64K")  # its matrix gives the sizes
        cases = self.document("run", *what, "--machine", self.machine(), *size, *QUICK, code=None)["cases"]
        yield digest([[case["case_id"], [one["samples_us"] for one in case.get("rounds", [])]] for case in cases])

    def test_every_preset_and_config(self):
        paths = sorted([*ROOT.glob("presets/*"), *ROOT.glob("configs/*")])
        lines = [" ".join([str(path.relative_to(ROOT)), *self.digests(path)]) for path in paths]
        if os.environ.get("XFERLAB_RECORD"):
            RECORD.write_text("\n".join(lines) + "\n")
        self.assertEqual(lines, RECORD.read_text().splitlines())


if __name__ == "__main__":
    unittest.main()
