import os
import unittest
from unittest import mock

from program import QUICK, ProgramTest

SIMULATED = ("--machine", "mi300x")


class TransferBench(ProgramTest):
    def transfers(self, line, *options, code=0):
        (case,) = self.document("plan", f"--line={line}", *SIMULATED, *options, code=code)["cases"]
        return case["transfers"]

    def test_wildcards_expand_in_its_order(self):
        found = [(t["from"], t["by"], t["to"]) for t in self.transfers("1 1 G[0,1] D[2..3] G[5,4]")]
        self.assertEqual(
            found[:3], [(["gpu0"], "gpu2", ["gpu4"]), (["gpu0"], "gpu3", ["gpu4"]), (["gpu0"], "gpu2", ["gpu5"])]
        )
        self.assertEqual(len(self.transfers("1 1 R*G* R0G* G*")), 512)
        self.assertEqual(
            [t["to"] for t in self.transfers("1 1 g0:d0:G[1..2]G3N0G4")], [["gpu1", "gpu3"], ["gpu2", "gpu3"]]
        )

    def test_letters(self):
        (transfer,) = self.transfers("1 3 C0P7B0D1K0H1F2U3M4 G5 N", code=4)
        hosts = ["host0", "host1", "host0:coherent", "host1:noncoherent", "host0:uncached", "host1:pageable"]
        self.assertEqual(transfer["from"], [*hosts, "gpu2:fine", "gpu3:uncached", "gpu4:managed"])
        found = self.transfers("5 1 (G0 D0.6 G1) (G0 B0 G1) (G0 T0 G1) (G0 N1A.6A G1) (G0 N G1)", code=4)
        self.assertEqual([t["engine"] for t in found], ["sdma", "dma", "tdm", "nic", "nic"])
        self.assertEqual(found[0]["engine_id"], [6])

    def test_ranks_and_nic_executors(self):
        cluster = ("--machine", self.write("two.yaml", "base: mi300x\nnodes: 2\n"))

        def queues(line):
            (case,) = self.document("plan", f"--line={line}", *cluster)["cases"]
            return [(q["device"], q["engine_id"], q.get("peer_engine_id"), q.get("operation")) for q in case["queues"]]

        self.assertEqual(queues("1 2 R0G1 R0I3.4 R1G2"), [("node0/gpu1", 3, 4, "write")])
        self.assertEqual(queues("1 2 R0G1 R1I3.4 R1G2"), [("node1/gpu2", 3, 4, "read")])
        self.assertEqual(queues("1 1 R0C0 R0N5.6 R1C0"), [("node0/host0", 5, 6, "write")])
        self.assertEqual(queues("1 1 R0G1 R0N R1G2"), [("node0/gpu1", 1, 2, "write")])
        self.assertEqual([queue[0] for queue in queues("1 1 G0 D0 G1")], ["node0/gpu0", "node1/gpu0"])
        for line, cause in (("1 1 R0G0 R1I0.0 R0G1", "on the rank of its source"), ("1 1 G0 N0B.1 G1", "only 1 NIC")):
            self.assertIn(cause, self.xferlab("plan", f"--line={line}", *cluster, code=2).stderr)

    def test_a_size_in_the_line_stays(self):
        self.assertEqual(
            [t["bytes"] for t in self.transfers("-2 (G0 D0 G1 1 2M) (G1 D1 G0 1 0)", "--set", "size=4K")], [2**21, 4096]
        )

    def test_a_file_runs_with_its_variables_and_warnings(self):
        lines = [
            "# comment",
            "## echo",
            "oops",
            "1 2 (C0C0->C0->C0C0) (C0->C0->C0)",
            "2 1 (N->C0->H0) (C0->C0->N) # fill, read",
        ]
        path = self.write("no-extension", "\r\n".join(lines))
        with mock.patch.dict(os.environ, NUM_ITERATIONS="4", GFX_UNROLL="8", CU_MASK="1"):
            done = self.xferlab("run", path, "--set", "size=64K", "--set", "rounds=1", "-o", "r.json")
        self.assertEqual([(r["samples"], r["validated"]) for r in self.rows("report", "r.json")], [("4", "true")] * 2)
        for text in ("CU_MASK is set, and has no effect", ":3:1: warning", "follows the last announced"):
            self.assertIn(text, done.stderr)
        self.assertIn("NUM_ITERATIONS=4 was applied", done.stdout)
        self.assertIn("## echo", done.stdout)
        done = self.xferlab("compare", path, path, "--set", "size=1K", "--rounds", "2", *QUICK, code=None)
        self.assertIn(done.returncode, (0, 1), done.stderr)  # the verdict is the machine's noise
        self.assertIn("uncached GPU memory", self.xferlab("plan", "--line", "1 1 U0 D0 G1", *SIMULATED).stderr)

    def test_no_variable_stops_a_run_or_is_passed_over(self):
        line = ("run", "--line", "1 1 G0 D0 G1", *SIMULATED, "--set", "size=4K", *QUICK)
        for asked, used in (("32", 8), ("6", 4), ("3", 2)):
            with mock.patch.dict(os.environ, GFX_UNROLL=asked):
                saved = self.document(*line)
            self.assertEqual(
                (saved["cases"][0]["unroll"], saved["remarks"]),
                (used, [f"GFX_UNROLL={asked} was applied as unroll {used}"]),
            )
        with mock.patch.dict(os.environ, BYTE_OFFSET="-4", GFX_BLOCK_SIZE="100", P2P_MODE="2", NUM_WARMUPS="1"):
            warnings = self.xferlab(*line).stderr
            self.assertRegex(warnings, r"(?s)BYTE_OFFSET=-4 is beyond.*GFX_BLOCK_SIZE=100 is beyond.*P2P_MODE is set")
            self.assertRegex(self.xferlab("plan", "p2p", *SIMULATED).stderr, r"(?s)NUM_WARMUPS is set.*P2P_MODE is set")

    def test_echoed_lines_keep_their_place_and_signs_are_not_dropped(self):
        path = self.write("a.cfg", "## up\n1 1 (C0 D0 G0)\n## peer\n1 1 (G0 D0 G1)\n## end\n")
        text = self.xferlab("run", path, *SIMULATED, *QUICK, "--format", "transferbench").stdout
        self.assertEqual(
            [line for line in text.splitlines() if line.startswith(("##", "Test "))],
            ["## up", "Test 1:", "## peer", "Test 2:", "## end"],
        )
        path = self.write("b.cfg", "## first\n1 1 (C0 D0 G0)\n1 1 (G0 D0 G1)\n## third\n" + "1 1 (G0 D0 G2)\n" * 2)
        for only, lines in (
            ("test2", ["## first", "Test 1:", "## third"]),
            ("test4", ["## first", "## third", "Test 1:"]),
        ):
            text = self.xferlab("run", path, *SIMULATED, *QUICK, "--only", only, "--format", "transferbench").stdout
            self.assertEqual([line for line in text.splitlines() if line.startswith(("##", "Test "))], lines)
        for line in ("1 -4 (G0 D0 G1)", "-1 (G0 D0 G1 1 -4M)"):
            self.assertIn("cannot be negative", self.xferlab("plan", f"--line={line}", *SIMULATED, code=2).stderr)

    def test_its_layout_counts_a_transfer_once_and_times_each(self):
        arguments = (
            "run",
            "--line=-2 (G0 D0 G1G2 1 100000000) (C0 D3 G3 2 1M)",
            *SIMULATED,
            "--format",
            "transferbench",
        )
        text = self.xferlab(*arguments).stdout
        self.assertIn("SIMULATED", text)
        self.assertIn(
            "Test 1:\n-------------------┬--------------┬------------┬-------------------┬--------------------\n", text
        )
        self.assertRegex(
            text, r"\n     Transfer 0    │  24\.2\d\d GB/s │   4\.1\d\d ms │   100000000 bytes │ G0 -> D0:1 -> G1G2\n"
        )
        self.assertRegex(
            text, r"\n  Executor: DMA 03 │  3\d\.\d{3} GB/s │   0\.02\d ms │     1048576 bytes │ +\S+ GB/s \(sum\)\n"
        )
        self.assertRegex(text, r"\n   Aggregate \(CPU\) │.*│   101048576 bytes │ Overhead 0\.000 ms\n")
        with mock.patch.dict(os.environ, OUTPUT_TO_CSV="1"):
            self.assertIn("     1048576 bytes , C0 -> D3:2 -> G3,\n", self.xferlab(*arguments, "-o", "r.json").stdout)
        self.assertIn(text.split("Test 1:")[1], self.xferlab("report", "r.json", "--format", "transferbench").stdout)

    def test_its_jobs(self):
        self.assertEqual(len({row["to"] for row in self.rows("run", "one2all", *SIMULATED, *QUICK)}), 127)
        row = self.rows("run", "ping-pong", "--set", "ranks=2@host0", "--set", "laps=7", *QUICK)[0]
        self.assertEqual((row["validated"], row["moved_bytes"]), ("true", "112"))
        self.assertAlmostEqual(7 * float(row["round_trip_us"]), float(row["time_us"]), delta=1e-3)
        stress = self.rows("run", "stress", "--set", "ranks=3@host0", "--set", "size=64K", "--set", "engine=cpu")
        self.assertEqual(
            ({row["validated"] for row in stress}, len({row["moved_bytes"] for row in stress})), ({"true"}, 16)
        )
        (case, *_) = self.document("plan", "rings", *SIMULATED, "--set", "stride=3")["cases"]
        self.assertEqual(case["transfers"][6]["to"], ["gpu1"])

    def test_bad_lines_are_located(self):
        for line, cause in (
            ("2 1 G0 G0 G1", "1:13: error: the line announces 2 transfers, but transfer 2 is missing"),
            ("1 1 G0 X0 G1", "1:8: error: unknown executor letter"),
            ("1 1 G[0-3] G0 G1", "a range is written [0..3]"),
            ("1 1 G[2..2] G0 G1", "must ascend"),
            ("-1 G0 G0 G1 4 64MB", "would not read '64MB'"),
            ("1 1 N G0 N", "needs a source or a destination"),
            ("1 0 G0 D0 G1", "count of 0"),
            ("1 1 G*G*G*G*G* G* G*G*G*", "wildcard expansion is over the limit"),
        ):
            self.assertIn(cause, self.xferlab("plan", f"--line={line}", *SIMULATED, code=2).stderr)


if __name__ == "__main__":
    unittest.main()
