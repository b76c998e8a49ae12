"""Machine files, the engines of simulated machines, explain and calibrate."""

import json
import os
import unittest

from program import ProgramTest

ONCE = ("--set", "rounds=1", "--set", "iterations=1", "--set", "warmup=0")


class Machines(ProgramTest):
    def row(self, machine, code=0, **test):
        self.write("m.json", machine)
        self.write("t.json", {"tests": [{"size": "1GiB", **test}]})
        return self.rows("run", "t.json", "--machine", "m.json", *ONCE, code=code)[0]

    def rate(self, machine, *pairs, **keys):
        transfers = [dict(zip(("from", "to"), pair.split(">"), strict=True)) for pair in pairs]
        return float(self.row(machine, transfers=transfers, **keys)["gb_per_s"])

    def test_a_switch_is_not_a_mesh(self):
        to_all = [f"gpu0>gpu{peer}" for peer in range(1, 8)]
        self.assertAlmostEqual(self.rate({"base": "h100"}, *to_all), 397.5, delta=2)
        self.assertAlmostEqual(self.rate({"base": "mi300x"}, *to_all), 7 * 48.65, delta=2)

    def test_sockets_their_memory_and_engines_are_shared(self):
        self.assertAlmostEqual(self.rate({"base": "h100"}, *(f"gpu{i}>host0" for i in range(4))), 180, delta=1)
        self.assertAlmostEqual(self.rate({"base": "h100"}, *(f"gpu{i}>host1" for i in range(4))), 90, delta=1)
        self.assertAlmostEqual(self.rate({"base": "mi300x"}, "gpu0>gpu1", "gpu0>gpu2", engine_id=4), 61, delta=1)

    def test_a_wide_link_gets_several_engines(self):
        self.assertAlmostEqual(self.rate({"base": "mi250"}, "gpu0>gpu1"), 32, delta=0.2)
        self.assertAlmostEqual(self.rate({"base": "mi250"}, "gpu0>gpu1", gang=True), 128, delta=0.5)

    def test_more_devices_than_the_base_has_are_not_ignored_in_silence(self):
        for count, warns in ((8, False), (16, True)):
            done = self.xferlab("plan", "p2p", "--machine", self.write("m.json", {"base": "h100", "gpus": count}))
            self.assertEqual("GPUs, and gets the 8" in done.stderr, warns)

    def test_parts_can_be_changed_or_removed(self):
        self.assertAlmostEqual(self.rate({"base": "mi300x", "parts": {"GPU1<->gpu0": 20}}, "gpu0>gpu1"), 20, delta=0.1)
        self.assertAlmostEqual(self.rate({"base": "h100", "parts": {"nvswitch": "none"}}, "gpu0>gpu1"), 55.5, delta=0.3)
        self.write("m.json", {"base": "h100", "parts": {"gpu3": "none", "nic0": "none"}})
        machine = self.document("topology", "--machine", "m.json")
        self.assertEqual((len(machine["gpus"]), len(machine["nics"])), (7, 7))
        self.write("m.json", {"base": "h100", "parts": {"gpu0 memroy": 5}})
        self.assertIn("did you mean 'gpu0 memory'", self.xferlab("topology", "--machine", "m.json", code=2).stderr)

    def test_a_dump_gives_the_shape(self):
        self.write("topo.txt", "\tGPU0\tGPU1\tGPU2\nGPU0\t X \tNV4\tPIX\nGPU1\tNV4\t X \tPIX\nGPU2\tPIX\tPIX\t X \n")
        machine = {"base": "h100", "topology": "topo.txt"}
        self.assertAlmostEqual(self.rate(machine, "gpu0>gpu1"), 397.5 * 4 / 18, delta=0.3)
        self.assertAlmostEqual(self.rate(machine, "gpu0>gpu2"), 55.5, delta=0.3)

    def test_faults_are_caught_on_every_modelled_engine(self):
        for engine, ends in (
            ("dma", {}),
            ("tdm", {}),
            ("nic", {}),
            ("kernel", {"from": ["gpu2", "gpu0"]}),
            ("kernel", {"to": [], "by": "gpu1"}),
        ):
            for size in ("4KiB", "16MiB"):
                test = {"engine": engine, "size": size, "transfers": [{"from": "gpu0", "to": "gpu1", **ends}]}
                with self.subTest(test):
                    self.assertEqual(self.row({"base": "h100"}, **test)["validated"], "true")
                    for kind in ("drop", "corrupt"):
                        self.row({"base": "h100", "faults": [{"kind": kind, "from": "gpu0"}]}, code=3, **test)

    def test_a_cluster_runs_at_its_nics_rate(self):
        row = self.row({"base": "mi300x", "nodes": 2}, pattern="all-to-all")
        self.assertEqual(row["validated"], "true")
        self.assertGreater(float(row["of_bound"]), 0.97)
        self.assertGreaterEqual(float(row["time_us"]), 2**29 / 50e3)

    def test_a_load_slows_a_kernel_and_not_a_copy_engine(self):
        test = {"size": "64MiB", "load": "memory", "transfers": [{"from": "gpu0", "to": "gpu0"}]}
        self.assertGreater(float(self.row({"base": "mi300x"}, engine="kernel", **test)["transfer_slowdown"]), 1.3)
        self.assertLess(float(self.row({"base": "mi300x"}, engine="sdma", **test)["transfer_slowdown"]), 1.01)

    def test_a_row_says_which_assumed_figures_it_rests_on(self):
        test = {"transfers": [{"from": "gpu0", "to": "gpu0"}]}
        self.assertIn("assumed, not fitted: hbm_gb_per_s", self.row({"base": "a100"}, **test)["note"])
        self.assertEqual(self.row({"base": "a100", "model": {"hbm_gb_per_s": 1700}}, **test)["note"], "")

    def test_explain_follows_a_ring_and_finds_its_busiest_link(self):
        ring = ("ag", "--machine", "mi300x", "--set", "algorithm=ring", "--set", "ranks=4", "--set", "size=1G")
        ring += ("--set", "executor=parallel", "--set", "prelaunch=false", *ONCE)
        [case] = self.document("explain", *ring)["cases"]
        self.assertEqual([step["activity"] for step in case["critical_path"]].count("moving"), 3)
        self.assertAlmostEqual(case["moving_us"] + case["waiting_us"] + case["submitting_us"], case["time_us"], delta=1)
        self.assertEqual((case["parts"][0]["part"], case["parts"][0]["bytes"]), ("gpu0 -> gpu1", 3 * 2**28))
        self.assertIn("<title>gpu0 &#60;-&#62; gpu1: 0.99", self.xferlab("explain", *ring, "--format", "html").stdout)
        self.xferlab("run", *ring, "--trace", "trace.json")
        self.assertEqual([event["ph"] for event in self.read("trace.json")["traceEvents"]].count("f"), 8)

    def test_explain_blames_the_host_for_many_small_calls(self):
        small = ("--set", "size=8K", "--set", "executor=parallel", "--set", "prelaunch=false")
        self.assertIn("the host's submitting", self.xferlab("explain", "ag", "--machine", "h100", *small, *ONCE).stdout)

    @unittest.skipIf(os.environ.get("XFERLAB_SANITIZED"), "the fit takes minutes under a sanitizer")
    def test_calibrate_recovers_a_machine(self):
        real = {"pcie_gb_per_s": 40, "hbm_gb_per_s": 2400, "local_call_us": 7, "launch_us": 6}
        self.write("m.json", {"base": "h100", "gpus": 1, "hosts": 1, "nics": 0, "model": real, "real_bytes": 0})
        done = self.xferlab("calibrate", "--machine", "m.json", "--format", "json", "-o", "fit.yaml")
        self.assertIn("Its error on those is", done.stderr)
        fitted = json.loads(done.stdout)
        for name in ("pcie_gb_per_s", "hbm_gb_per_s", "local_call_us"):
            self.assertAlmostEqual(fitted["model"][name] / real[name], 1, delta=0.05, msg=name)
        self.assertIn("SIMULATED", (self.folder / "fit.yaml").read_text())
        self.assertEqual(len(self.document("topology", "--machine", "fit.yaml")["gpus"]), 1)


if __name__ == "__main__":
    unittest.main()
