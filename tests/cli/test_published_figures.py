"""Figures that others have published of hardware on which xferlab has never run. Each has its source beside it."""

import re
import sys
import unittest

from program import PROGRAM, ROOT, ProgramTest

# The SDMA engine that Linux recommends to each MI300X for each of the others, in the order of their xGMI ids.
# From kfd_topology.c at KFD interface 1.17; ROCm/mori's table agrees.
MI300X_ENGINES = [
    [14, 12, 2, 4, 8, 10, 6],
    [14, 2, 10, 8, 4, 6, 12],
    [10, 2, 12, 14, 6, 4, 8],
    [2, 12, 10, 6, 14, 8, 4],
    [4, 8, 14, 6, 10, 12, 2],
    [8, 4, 6, 14, 12, 2, 10],
    [10, 6, 4, 8, 12, 2, 14],
    [6, 12, 8, 4, 2, 10, 14],
]

# NCCL's best bus bandwidth in GB/s at any size, among 2, 4 and 8 GPUs. From nccl_perf.parquet of
# ai-dynamo/aiconfigurator at commit 095f58a5: NCCL 2.27.3 on A100, and 2.29.2 on the others.
NCCL = {
    ("a100", "all-gather"): (150.0, 191.61, 205.32),
    ("a100", "all-to-all"): (164.15, 195.51, 203.05),
    ("h100", "all-gather"): (258.47, 317.69, 335.87),
    ("h100", "all-to-all"): (279.95, 288.93, 315.19),
    ("b200", "all-gather"): (438.52, 566.61, 617.43),
    ("b200", "all-to-all"): (332.38, 488.32, 563.15),
}

# TransferBench's best GB/s from a GPU to a host, to a peer and to itself. From docs/reference/presets.rst of
# ROCm/TransferBench, where the second machine is an MI350X.
TRANSFERBENCH = {"mi300x": (55.38, 49.17, 1877.42), "mi355x": (53.19, 57.64, 2305.57)}

# nvbandwidth's GB/s, summed over the copies that run at once.
NVBANDWIDTH = [
    # 8 x H200, whose links are the H100's: network/README.md of stas00/ml-engineering at commit 744d01e1.
    ("h100", [("gpu0", "gpu1")], 396.4),
    ("h100", [("gpu0", "gpu1"), ("gpu1", "gpu0")], 783.73),
    ("h100", [("host0", "gpu0")], 55.43),
    ("h100", [("gpu0", "host0")], 55.06),
    # Azure/azurehpc-health-checks, pull request 164. That its GPUs are A100s is inferred.
    ("a100", [("gpu0", "gpu1")], 276.1),
    # A public log whose address is lost. That its GPUs are Blackwells is inferred from these rates.
    ("b200", [("gpu0", "gpu1")], 774.32),
    ("b200", [("gpu0", "gpu1"), ("gpu1", "gpu0")], 1539.76),
]


def kfd_gpu(gfx_target_version, device_id, xgmi_engines, **more):
    return dict(gfx_target_version=gfx_target_version, device_id=device_id, num_sdma_xgmi_engines=xgmi_engines, **more)


class Bounds(ProgramTest):
    def rows_of(self, machine, **test):
        once = {"size": "1GiB", "engine": "kernel", "rounds": 1, "iterations": 1, "warmup": 0}
        return self.rows("run", self.write("t.json", {"tests": [once | test]}), "--machine", machine)

    def assert_within(self, published, row, column="gb_per_s"):
        self.assertLessEqual(published, 1.03 * float(row[column]) / float(row["of_bound"]), row["case_id"])

    def test_no_published_collective_beats_its_bound(self):
        for (machine, pattern), rates in NCCL.items():
            for rate, row in zip(rates, self.rows_of(machine, pattern=pattern, ranks=[2, 4, 8]), strict=True):
                self.assert_within(rate, row, "busbw_gb_per_s")
        # rccl-tests, in README-MI355X.md of oracle-quickstart/oci-gpu-quickstarts at commit 6a0abdc7.
        self.assert_within(361.41, self.rows_of("mi355x", pattern="all-to-all")[0], "busbw_gb_per_s")
        # The fastest of TransferBench's 56 copies at once, in mi300x-rccl-xgmi of ROCm/rocm-blogs at commit c2631766.
        self.assert_within(56 * 47.182, self.rows_of("mi300x", pattern="all-to-all")[0])

    def test_no_published_copy_beats_its_bound(self):
        places = ["host0", "host1", *(f"gpu{index}" for index in range(8))]
        for machine, (to_host, to_peer, to_itself) in TRANSFERBENCH.items():
            rows = self.rows_of(machine, each={"a": places[2:], "b": places}, transfers=[{"from": "$a", "to": "$b"}])
            self.assertEqual(len(rows), 80)
            for row in rows:
                to_gpu = to_itself if row["from"] == row["to"] else to_peer
                self.assert_within(to_host if row["to"].startswith("host") else to_gpu, row)
        for machine, copies, rate in NVBANDWIDTH:
            transfers = [{"from": source, "to": destination} for source, destination in copies]
            self.assert_within(rate, self.rows_of(machine, transfers=transfers)[0])


class Mi300x(ProgramTest):
    def test_the_engine_table_is_the_drivers(self):
        gpus = self.document("topology", "--machine", "mi300x")["gpus"]
        found = [[link["recommended_engines"] for link in gpu["links"] if link["kind"] == "xgmi"] for gpu in gpus]
        self.assertEqual(found, [[[engine] for engine in row] for row in MI300X_ENGINES])

    def test_the_model_is_within_its_stated_error(self):
        text = self.call(sys.executable, ROOT / "scripts/fit_model.py", "--check", "--xferlab", PROGRAM).stdout
        pattern = r"error (\S+)%, 90th percentile (\S+)%\n.*: (\d+) of 22.*\n.*percentile (\S+) points\n.*: (\S+) us"
        median, tail, winners, shares, small = map(float, re.search(pattern, text).groups())
        self.assertTrue(median <= 7 and tail <= 20 and winners >= 20 and shares <= 3 and 5 <= small <= 8, text)


class Kfd(ProgramTest):
    """What the driver says of real machines, in the test data of ROCm/k8s-device-plugin and of rocprofiler-sdk."""

    def gpus(self, gpus, peer_mask=0):
        return self.document("topology", "--machine", self.kfd_folder("kfd", gpus, peer_mask))["gpus"]

    def engines(self, gpu):
        return [link["recommended_engines"] for link in gpu["links"] if link["kind"] == "xgmi"]

    def test_each_chip_has_its_name_and_its_engines(self):
        chips = {
            "gfx90a": (90010, 0x740F, 3),
            "gfx942": (90402, 0x74A1, 14),
            "gfx950": (90500, 0x75A0, 14),
            "gfx906": (90006, 0x66AF, 0),
            "gfx1102": (110002, 0x7489, 0),
        }
        gpus = self.gpus([kfd_gpu(*facts) for facts in chips.values()])
        found = [(gpu["arch"], gpu["sdma_engines"], gpu["sdma_xgmi_engines"]) for gpu in gpus]
        self.assertEqual(found, [(arch, 2, engines) for arch, (_, _, engines) in chips.items()])

    def test_mi210_has_two_hives_and_a_mask_of_three_engines(self):
        hives = [2**63 + 1] * 4 + [2**63 + 2] * 4  # a hive's id needs all 64 bits
        gpus = self.gpus([kfd_gpu(90010, 0x740F, 3, hive_id=hive) for hive in hives], peer_mask=28)
        self.assertEqual([gpu["hive_id"] for gpu in gpus], list(map(str, hives)))
        self.assertEqual(list(map(self.engines, gpus)), [[[2, 3, 4]] * 3] * 8)
        plan = self.document("plan", "aa", "--machine", "kfd", "--set", "ranks=4", "--set", "size=1M")
        self.assertEqual({queue["engine_id"] for queue in plan["cases"][0]["queues"]}, {2, 3, 4})

    def test_a_partition_of_mi300x_has_no_xgmi_engine(self):
        gpus = self.gpus([kfd_gpu(90402, 0x74A1, 0, hive_id=1, location_id=0x500 + part) for part in range(8)], 3)
        self.assertEqual(len({gpu["pci_address"][:-2] for gpu in gpus}), 1)
        self.assertEqual(list(map(self.engines, gpus)), [[[0, 1]] * 7] * 8)
        plan = self.document("plan", "aa", "--machine", "kfd", "--set", "size=1M")
        self.assertEqual({queue["engine_id"] for queue in plan["cases"][0]["queues"]}, {0, 1})


if __name__ == "__main__":
    unittest.main()
