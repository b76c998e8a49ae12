"""Dependent loads, and transfers that are timed beside others."""

import unittest

from program import QUICK, ProgramTest, slow

UPLOAD = {"from": "host0", "to": "gpu0"}
DOWNLOAD = {"from": "gpu0", "to": "host0"}


class OneTest(ProgramTest):
    def described(self, **test):
        return self.write("d.json", {"tests": [{"rounds": 1, "iterations": 3, "warmup": 0, **test}]})

    def measured(self, machine="h100", code=0, **test):
        return self.rows("run", self.described(**test), "--machine", machine, code=code)


class Latency(OneTest):
    def test_a_processor_follows_chains_of_any_length(self):
        rows = self.measured("local", pattern="latency", ranks="2@host0", size=[256, 1000, "300K"], loads=[7, 5000])
        self.assertEqual([row["validated"] for row in rows], ["true"] * 6)
        for row in rows:
            self.assertAlmostEqual(
                float(row["latency_ns"]) * int(row["loads"]) / 1e3, float(row["time_us"]), delta=1e-2
            )
            self.assertEqual((row["gb_per_s"], row["bound_us"], row["engine"]), ("", "", "cpu"))
            self.assertEqual("the loads reach only" in row["note"], int(row["loads"]) < int(row["size_bytes"]) // 128)

    def test_each_way_has_its_own_cost_and_says_that_it_is_assumed(self):
        costs = {"gpu_load_us": 0.2, "peer_load_us": 0.7, "link_load_us": 1.5, "thread_load_us": 0.09}
        machine = self.write("m.json", {"base": "h100", "model": costs | {"socket_load_us": 0.05}})
        rows = self.measured(machine, pattern="latency", ranks=["gpu0", "gpu0", "gpu1", "host0", "host1"], size="1M")
        found = {(row["from"], row["to"]): round(float(row["latency_ns"])) for row in rows}
        wanted = {("gpu0", "gpu0"): 200, ("gpu0", "gpu1"): 700, ("gpu1", "gpu0"): 700}
        wanted |= {(gpu, host): ns for gpu in ("gpu0", "gpu1") for host, ns in (("host0", 1500), ("host1", 1550))}
        self.assertEqual(found, wanted | {("host0", "host1"): 140, ("host1", "host0"): 140})
        (row,) = self.measured(pattern="latency", ranks=["gpu0", "host0"], size="1M")
        self.assertIn("assumed, not fitted: link_load_us", row["note"])
        self.assertEqual((row["clock"], row["engine"]), ("gpu", "kernel"))

    def test_a_load_that_goes_astray_leaves_no_figure(self):
        machine = self.machine(faults=[{"from": "gpu1", "to": "gpu0", "kind": "corrupt"}])
        bad, good = self.measured(machine, code=None, pattern="latency", ranks=2, size="1M")
        self.assertEqual((bad["from"], bad["status"], bad["latency_ns"]), ("gpu0", "invalid", ""))
        self.assertEqual(good["status"], "ok")

    def test_what_is_no_chase_is_refused(self):
        for key, value in {"engine": "dma", "workers": 2, "size": 128, "repeat": 2, "graph": True}.items():
            with self.subTest(key):
                (row,) = self.measured(code=None, pattern="latency", ranks=["gpu0", "host0"], **{key: value})
                self.assertEqual(row["status"], "unsupported")

    def test_a_ceiling_is_judged_and_the_figure_is_saved(self):
        test = {"pattern": "latency", "ranks": ["gpu0", "host0"], "size": "1M"}
        self.measured(code=1, expect={"max_latency_ns": 1000}, **test)
        path = self.described(expect={"max_latency_ns": 1300}, **test)
        (row,) = self.rows("run", path, "--machine", "h100", "--output", "saved.json")
        self.assertEqual(self.rows("report", "saved.json")[0]["latency_ns"], row["latency_ns"])


class Background(OneTest):
    def beside(self, times, **test):
        return self.measured(size="64M", transfers=[UPLOAD, DOWNLOAD | {"background": True, "times": times}], **test)

    def test_the_figures_are_the_foregrounds(self):
        for how in ({"prelaunch": True}, {"clock": "gpu"}, {}, {"engine": "kernel"}, {"per_transfer": True}):
            with self.subTest(how):
                (alone,) = self.measured(size="64M", transfers=[UPLOAD], **how)
                (brief,), (long,) = self.beside(2, **how), self.beside(4, **how)
                for column in ("from", "to", "moved_bytes", "bound_us"):
                    self.assertEqual(long[column], alone[column])
                self.assertGreater(float(long["time_us"]), 1.03 * float(alone["time_us"]))
                self.assertAlmostEqual(float(long["time_us"]) / float(brief["time_us"]), 1, delta=0.02)
                self.assertNotIn("ended first", long["note"])

    def test_one_that_ends_first_is_told_and_meets_no_bound(self):
        transfers = [UPLOAD, DOWNLOAD | {"background": True, "size": "1M"}]
        (row,) = self.measured(code=1, size="64M", transfers=transfers, expect={"min_gb_per_s": 1})
        self.assertIn("the background ended first in 3 of 3 timed runs", row["note"])

    def test_it_is_validated(self):
        machine = self.machine(faults=[DOWNLOAD | {"kind": "drop"}])
        self.assertEqual(self.beside(2, machine=machine, code=None)[0]["status"], "invalid")

    def test_on_this_machine(self):
        copy = {"from": "host0", "to": "host0"}
        (row,) = self.measured("local", size="64K", transfers=[copy | {"times": 3}, copy | {"background": True}])
        self.assertEqual((row["validated"], int(row["moved_bytes"])), ("true", 3 * 65536))

    def test_one_kernel_has_one_time_on_the_gpus_clock(self):
        self.assertEqual(self.beside(2, engine="kernel", clock="gpu", code=None)[0]["status"], "unsupported")

    def test_bad_input(self):
        behind = DOWNLOAD | {"background": True, "name": "b"}
        for transfers, words in (([behind], "nothing to time"), ([behind, UPLOAD | {"after": "b"}], "cannot order")):
            self.assertIn(words, self.xferlab("plan", self.described(transfers=transfers), code=2).stderr)

    def test_conversion_keeps_it(self):
        (before,) = self.beside(3)
        self.write("c.yaml", self.xferlab("convert", "d.json", "--machine", "h100").stdout)
        (after,) = self.rows("run", "c.yaml", "--machine", "h100")
        self.assertEqual((after["time_us"], after["moved_bytes"]), (before["time_us"], before["moved_bytes"]))


class AllGpusAtOnce(ProgramTest):
    def test_each_uses_its_nearest_host(self):
        """A slow way to the far host's memory would otherwise show."""
        faults = [slow(0.1, from_="host0", to="gpu7"), slow(0.1, from_="host1", to="gpu0")]
        arguments = ("run", "host-device", "--only", "host-to-all", "--set", "size=16M", *QUICK, "--machine")
        (healthy,) = self.rows(*arguments, "mi300x")
        (row,) = self.rows(*arguments, self.machine(faults=faults, noise={}))
        self.assertEqual((row["from"], int(row["moved_bytes"])), ("host0+host1", 8 * 2**24))
        self.assertEqual(row["time_us"], healthy["time_us"])


if __name__ == "__main__":
    unittest.main()
