"""The fabric against outside data, which is not part of the project."""

import csv
import sys
import tarfile
import unittest

from program import ROOT, ProgramTest

DATA = ROOT.parent / "shared" / "data"
ONCE = {"rounds": 1, "iterations": 1, "warmup": 0}


def table(name):
    return list(csv.DictReader((DATA / "nodes" / name).read_text().splitlines()))


class PublishedMachines(ProgramTest):
    def bounds(self, machine, **test):
        self.write("t.json", {"tests": [{"size": "1GiB", "engine": "kernel", **ONCE, **test}]})
        return self.rows("run", "t.json", "--machine", machine)

    def assert_within(self, published, row, column="gb_per_s"):
        self.assertLessEqual(published, 1.03 * float(row[column]) / float(row["of_bound"]), row["case_id"])

    def test_no_published_collective_beats_its_bound(self):
        for machine in ("a100", "h100", "b200"):
            for pattern, name in (("ag", "all_gather"), ("aa", "alltoall")):
                for row in self.bounds(machine, pattern=pattern, ranks=[2, 4, 8]):
                    own = [
                        one
                        for one in table(f"nccl-{machine}.csv")
                        if (one["collective"], one["ranks"]) == (name, row["ranks"])
                    ]
                    self.assert_within(max(float(one["busbw_gb_per_s"]) for one in own), row, "busbw_gb_per_s")
        self.assert_within(361.41, self.bounds("mi355x", pattern="aa")[0], "busbw_gb_per_s")
        cells = [
            float(cell) for line in table("transferbench-mi300x-a2a.csv") for cell in list(line.values())[1:] if cell
        ]
        self.assert_within(56 * max(cells), self.bounds("mi300x", pattern="aa")[0])

    def test_no_published_copy_beats_its_bound(self):
        for machine, name in (("mi300x", "mi300x"), ("mi355x", "mi350x")):
            lines = {line.pop("from"): line for line in table(f"transferbench-{name}-p2p.csv")}
            each = {"a": list(lines), "b": list(lines["gpu0"])}
            for row in self.bounds(machine, each=each, transfers=[{"from": "$a", "to": "$b"}]):
                self.assert_within(float(lines[row["from"]][row["to"]]), row)
        ways = {
            "peer": ["gpu0>gpu1"],
            "both ways": ["gpu0>gpu1", "gpu1>gpu0"],
            "host to": ["host0>gpu0"],
            "to host": ["gpu0>host0"],
        }
        chips = {"H100": "h100", "H200": "h100", "A100": "a100", "Blackwell": "b200"}
        for point in (one for one in table("points.csv") if one["unit"] == "GB/s" and "floor" not in one["what"]):
            machine = [base for word, base in chips.items() if word in point["machine"]]
            pairs = [own for word, own in ways.items() if word in point["what"]]
            if machine and pairs:
                transfers = [dict(zip(("from", "to"), pair.split(">"), strict=True)) for pair in pairs[-1]]
                self.assert_within(float(point["value"]), self.bounds(machine[0], transfers=transfers)[0])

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
    if not DATA.exists():
        print("SKIPPED: ../shared/data is not there")
        sys.exit()
    unittest.main()
