"""Each text file in golden/ is a command and what it prints. XFERLAB_RECORD=1 records the output anew."""

import difflib
import os
import shlex
import shutil
import unittest

from program import ROOT, ProgramTest

GOLDEN = ROOT / "tests/cli/golden"


class Golden(ProgramTest):
    def test_each_command_prints_what_was_recorded(self):
        shutil.copy(GOLDEN / "tests.yaml", self.folder)
        self.machine(seed=7, name="noisy.json")
        self.write("two-nodes.json", {"base": "mi300x", "nodes": 2})
        self.kfd_folder("gfx1250", [{"gfx_target_version": 120500, "num_sdma_xgmi_engines": 6, "hive_id": 1}] * 2)
        paths = sorted(GOLDEN.glob("*.txt"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                recorded = path.read_text(encoding="utf-8").splitlines()
                command = recorded[0]
                printed = [command, *self.xferlab(*shlex.split(command.removeprefix("$ xferlab"))).stdout.splitlines()]
                if os.environ.get("XFERLAB_RECORD"):
                    path.write_text("\n".join(printed) + "\n", encoding="utf-8")
                elif printed != recorded:
                    diff = "\n".join(difflib.unified_diff(recorded, printed, str(path), "printed now", lineterm=""))
                    self.fail(f"if this change is meant, record it with XFERLAB_RECORD=1\n{diff}")


if __name__ == "__main__":
    unittest.main()
