"""Graphs, the batch call's options, the GPU's clock, and the first table that a user sees."""

import unittest

from program import QUICK, ProgramTest


class Launching(ProgramTest):
    def run_test(self, test, machine="h100"):
        return self.rows("run", self.write("d.yaml", f"tests: [{{{test}}}]"), "--machine", machine, *QUICK, code=None)

    def test_a_graph_spares_the_calls(self):
        calls, graph = self.run_test("pattern: ag, ranks: 8@gpu0, size: 8K, executor: b2b, graph: [false, true]")
        self.assertGreater(float(graph["speedup"]), 5)
        self.assertEqual(calls["moved_bytes"], graph["moved_bytes"])

    def test_a_graph_means_the_runtime_even_where_sdma_is_the_default(self):
        [row] = self.run_test("graph: true, size: 4K, transfers: [{from: gpu0, to: gpu1}]", "mi300x")
        self.assertEqual((row["engine"], row["status"]), ("dma", "ok"))

    def test_the_gpus_clock_leaves_the_launch_out(self):
        for engine in ("dma", "kernel"):
            host, gpu = self.run_test(
                f"engine: {engine}, size: 4K, clock: [host, gpu], transfers: [{{from: gpu0, to: gpu1}}]"
            )
            self.assertEqual((host["clock"], gpu["clock"], gpu["asked_clock"]), ("host", "gpu", "gpu"))
            self.assertLess(float(gpu["time_us"]), float(host["time_us"]) - 3)
            self.assertEqual(gpu["speedup"], "")

    def test_what_would_be_mislabelled_is_refused(self):
        copy = "size: 4K, transfers: [{from: host0, to: gpu0}, {from: gpu0, to: host0}]"
        for test, machine, reason in (
            (f"clock: gpu, {copy}", "mi300x", "cannot be timed by a GPU's clock"),
            (f"clock: gpu, engine: kernel, per_transfer: true, {copy}", "h100", "no time for each"),
            ("clock: gpu, transfers: [{from: 'host0:pageable', to: gpu0}]", "h100", "pageable"),
            (f"graph: true, engine: sdma, {copy}", "mi300x", "has no graphs"),
            (f"graph: true, per_transfer: true, {copy}", "h100", "ends as a whole"),
            ("graph: true, pattern: ag, algorithm: ring, size: 8K", "h100", "waits across its edge"),
            (f"graph: true, prelaunch: true, blocks: 501, {copy}", "h100", "at most 1000 copies"),
            (f"batch_overlap: true, {copy}", "mi300x", "no batch call that takes"),
            (f"batch_order: any, prelaunch: true, {copy}", "h100", "before the gate opens"),
        ):
            [row] = self.run_test(test, machine)
            self.assertEqual(row["status"], "unsupported", test)
            self.assertIn(reason, row["reason"])

    def test_tune_finds_the_graph(self):
        test = "tests: [{pattern: ag, ranks: 8@gpu0, size: 8K, engine: dma, executor: b2b}]"
        pinned = ("--set", "engine=dma", "--set", "prelaunch=false")
        [case] = self.document("tune", self.write("d.yaml", test), "--machine", "h100", *pinned, *QUICK)["cases"]
        self.assertIn("graph=true", case["settings"])

    def test_the_first_table_has_the_best_of_each_size(self):
        arguments = ("run", "all-gather", "--machine", "h100", "--set", "size=8K..64K", *QUICK)
        first, rest = self.xferlab(*arguments).stdout.split("\n\nall-gather", 1)
        self.assertIn("Fastest all-gather at each size", first)
        rows = [row for row in self.rows(*arguments) if row["status"] == "ok"]
        best = min((row for row in rows if row["size_bytes"] == "8192"), key=lambda row: float(row["time_us"]))
        self.assertEqual(best["engine"], "kernel")
        self.assertRegex(first, rf"8KiB .* {float(best['time_us']):.2f} ")
        self.assertIn("all-gather/size=8KiB/executor=b2b/prelaunch=true", [row["case_id"] for row in rows])
        self.assertIn("all-gather-fused", rest)


if __name__ == "__main__":
    unittest.main()
