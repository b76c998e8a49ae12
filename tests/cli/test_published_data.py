"""Checks against outside data, which is not part of the project."""

import json
import re
import subprocess
import tarfile
import unittest

from program import PROGRAM, ROOT, ProgramTest

SIMULATED = ("--machine", "mi300x")
DATA = ROOT.parent / "shared" / "data"


@unittest.skipUnless(DATA.is_dir(), "../shared/data was not found")
class PublishedData(ProgramTest):
    def test_kfd_dumps_are_read_as_expected(self):
        for name, expected in json.loads((DATA / "kfd-topologies/expected.json").read_text()).items():
            with self.subTest(name), tarfile.open(DATA / f"kfd-topologies/{name}.tar.gz") as archive:
                archive.extractall(self.folder / name)
                gpus = self.document("topology", "--machine", name)["gpus"]
                self.assertEqual(len(gpus), expected["gpu_count"])
                self.assertEqual(len({gpu["pci_address"][:-2] for gpu in gpus}), expected["physical_gpu_count"])
                self.assertEqual(len({gpu["hive_id"] for gpu in gpus} - {"0"}), expected["hive_count"])
                self.assertEqual(sum(gpu["xgmi_links"] for gpu in gpus), expected["xgmi_link_count"])
                nodes = {gpu["name"]: str(gpu["node"]) for gpu in gpus}
                for gpu, facts in zip(gpus, expected["gpus"], strict=True):
                    self.assertEqual({key: gpu["arch" if key == "gfx" else key] for key in facts}, facts)
                    wanted = (expected["recommended_engines"] or {}).get(nodes[gpu["name"]], {})
                    found = {nodes[x["to"]]: x["recommended_engines"] for x in gpu["links"] if x["kind"] == "xgmi"}
                    self.assertEqual(found, {node: ids for node, ids in wanted.items() if node in nodes.values()})
        plan = self.document("plan", "aa", "--machine", "mi210-two-hives", "--set", "ranks=4", "--set", "size=1M")
        self.assertEqual({queue["engine_id"] for queue in plan["cases"][0]["queues"]}, {2, 3, 4})
        self.assertIn("nothing can run", self.xferlab("run", "aa", "--machine", "radeon-three-cards", code=4).stderr)

    def test_transferbench_lines_expand_as_expected(self):
        memories = {"C": "host{}", "G": "gpu{}", "F": "gpu{}:fine"}
        engines = {"C": "cpu", "G": "kernel", "D": "sdma", "T": "tdm", "I": "nic", "N": "nic"}
        for name, file in json.loads((DATA / "transferbench-configs/expected.json").read_text())["files"].items():
            options = ["--set", f"size={file['size_argument']}", *SIMULATED, "--format", "json"]
            expansions = []
            for test in file["tests"]:
                with self.subTest(f"{name}:{test['line']}"):
                    done = subprocess.run(
                        [PROGRAM, "plan", f"--line={test['text']}", *options], capture_output=True, text=True
                    )
                    if test["status"] in ("parse_error", "undefined") or "after_1_70" in test:
                        self.assertIn(
                            done.returncode, (2, 4) if re.search(r"F\d", test["text"]) else (2,)
                        )  # F is now a disk's
                        continue
                    cases = json.loads(done.stdout)["cases"]
                    if test["status"] == "rejected_at_run":
                        self.assertEqual(done.returncode, 4)
                        expansions += [case["transfers"] for case in cases]
                        continue
                    expansions.append(cases[0]["transfers"])
                    for ours, theirs in zip(cases[0]["transfers"], test["transfers"], strict=True):
                        for key, side in (("from", "src"), ("to", "dst")):
                            self.assertEqual(ours[key], [memories[term[0]].format(term[1:]) for term in theirs[side]])
                        letter, index = theirs["exe"][0], theirs["exe"][1:].split(".")[0]
                        self.assertEqual(
                            [ours["engine"], ours["workers"], ours["bytes"]],
                            [engines[letter], theirs["sub_executors"], theirs["bytes"]],
                        )
                        if letter != "I":
                            self.assertEqual(ours["by"], ("host" if letter == "C" else "gpu") + index)
            if all(test["status"] in ("ok", "rejected_at_run") and "after_1_70" not in test for test in file["tests"]):
                whole = DATA / "transferbench-configs" / name
                self.xferlab("convert", whole, *options[:-2], "-o", "c.yaml", "-o", "c.json")
                for arguments in ([whole, *options], ["c.yaml", *options[2:]], ["c.json", *options[2:]]):
                    plan = subprocess.run([PROGRAM, "plan", *arguments], cwd=self.folder, capture_output=True).stdout
                    self.assertEqual([case["transfers"] for case in json.loads(plan)["cases"]], expansions, name)


if __name__ == "__main__":
    unittest.main()
