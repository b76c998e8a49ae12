"""The fabric against outside data, which is not part of the project."""

import tarfile
import unittest

from program import ROOT, ProgramTest

DATA = ROOT.parent / "shared" / "data"


@unittest.skipUnless(DATA.is_dir(), "../shared/data was not found")
class PublishedMachines(ProgramTest):
    def test_healthcheck_names_each_cases_culprits(self):
        for name, code, wanted in (
            ("unsteady-link.machine.yaml", 1, ["gpu2 -> gpu5"]),
            ("all-slow.machine.yaml", 1, ["every link"]),
            ("slow-socket.machine.yaml", 1, ["host1"]),
            ("slow-and-corrupt.machine.yaml", 3, ["gpu3 -> gpu5", "gpu3"]),
            ("gpu-off-the-fabric.tar.gz", 1, ["gpu5"]),
            ("link-widths.tar.gz", 0, []),
            ("two-hop-links.tar.gz", 0, []),
            ("empty-numa-node.tar.gz", 0, []),
        ):
            with self.subTest(name):
                machine = DATA / "cases" / name
                if name.endswith(".gz"):
                    with tarfile.open(machine) as archive:
                        archive.extractall(machine := self.folder / name[:-7])
                results = self.document("run", "healthcheck", "--machine", machine, code=code)
                self.assertEqual([finding["culprit"] for finding in results["findings"]], wanted)

    def test_every_dump_runs(self):
        for path in sorted((DATA / "nodes").glob("*topo*")):
            with self.subTest(path.name):
                base = next(
                    (
                        base
                        for word, base in (
                            ("940", "mi300x"),
                            ("16p", "mi250"),
                            ("rccl", "mi210"),
                            ("h100", "h100"),
                            ("v5", "h100"),
                        )
                        if word in path.name
                    ),
                    "a100",
                )
                machine = self.write("m.json", {"base": base, "topology": str(path)})
                self.xferlab("run", "healthcheck", "--machine", machine, "--set", "rounds=1", "--set", "iterations=1")


if __name__ == "__main__":
    unittest.main()
