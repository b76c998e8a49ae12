import re
import unittest

from program import ROOT

LAYERS = re.findall(r"^\| `(\w+)` \| [a-zA-Z]", (ROOT / "docs/architecture.md").read_text().split("\n## ")[0], re.M)


class Layers(unittest.TestCase):
    def test_a_folder_includes_only_those_above_it_and_only_engines_see_vendors(self):
        for path in (ROOT / "src").rglob("*.*"):
            layer = path.relative_to(ROOT / "src").parts[0]
            text = path.read_text()
            for other in re.findall(r'#include "(?!xferlab/)(\w+)/', text):
                self.assertLessEqual(LAYERS.index(other), LAYERS.index(layer), f"{path} includes {other}")
            if layer != "engine":
                self.assertNotRegex(text, r"#include <(cuda|hip/|hsakmt|infiniband/|mpi.h)", path)


if __name__ == "__main__":
    unittest.main()
