"""The hardware's bounds, and the culprits that healthcheck names with no baseline."""

import itertools
import unittest

from program import ProgramTest, slow

NOISE = {"sample": 0.03, "round": 0.01, "process": 0.005}


def both_ways(factor, device):
    return [slow(factor, from_=device), slow(factor, to=device)]


class Health(ProgramTest):
    def culprits(self, *faults, base="mi300x", code=1, **keys):
        machine = self.write("m.json", {"base": base, "seed": 3, "noise": NOISE, "faults": list(faults), **keys})
        self.findings = self.document("run", "healthcheck", "--machine", machine, "--set", "rounds=2", code=code)[
            "findings"
        ]
        return [finding["culprit"] for finding in self.findings]

    def test_healthy_machines_pass(self):
        for base in ("mi300x", "mi355x", "mi210", "mi250", "a100", "h100", "b200"):
            self.assertEqual(self.culprits(base=base, code=0), [], base)

    def test_late_gpus_do_not_set_the_standard_for_their_peers(self):
        for gpus, late in ((8, ["gpu0", "gpu1", "gpu2"]), (4, ["gpu1", "gpu3"])):
            faults = [{"kind": "delay", "time": "50us", "part": f"{gpu} <-> nvswitch"} for gpu in late]
            self.assertEqual(sorted(self.culprits(*faults, base="h100", gpus=gpus)), late)

    def test_one_gpu_is_judged_by_its_bounds(self):
        alone = {"base": "h100", "gpus": 1, "hosts": 1}
        self.assertEqual(self.culprits(code=0, **alone), [])
        self.assertEqual(self.culprits(slow(0.5), **alone), ["gpu0's host link"])
        self.assertEqual(self.culprits(slow(0.5, part="gpu0 memory"), **alone), ["gpu0 memory"])

    def test_the_fewest_parts_are_named(self):
        three = [fault for gpu in (1, 4, 6) for fault in both_ways(0.6, f"gpu{gpu}")]
        for base, faults, wanted in (
            ("mi300x", [slow(0.5)], ["every link"]),
            ("mi300x", both_ways(0.5, "host1"), ["host1"]),
            ("mi300x", three, ["gpu1", "gpu4", "gpu6"]),
            ("mi300x", [slow(0.5, part="gpu3 <-> switch3")], ["gpu3's host link"]),
            ("mi300x", [slow(0.5, part="gpu2 <-> gpu5")], ["gpu2 <-> gpu5"]),
            ("mi300x", [slow(0.3, part="host0 <-> host1")], ["host0 <-> host1"]),
            ("mi250", [slow(0.5, from_="gpu0", to="gpu1")], ["gpu0 -> gpu1"]),
            ("h100", [slow(0.7, part="gpu6 <-> nvswitch")], ["gpu6"]),
            ("a100", [slow(0.5, part="switch1 <-> host0")], ["switch1"]),
            ("mi250", [slow(0.7, part="gpu0 <-> gpu1")], ["gpu0 <-> gpu1"]),
            ("mi300x", [slow(0.3, part="gpu0 engine 0")], ["gpu0 engine 0"]),
        ):
            with self.subTest(wanted):
                self.assertEqual(sorted(self.culprits(*faults, base=base)), wanted)

    def test_a_gpu_is_not_taken_for_the_switch_in_a_cluster(self):
        fault = slow(0.5, part="node1/gpu2 <-> nvswitch")
        self.assertEqual(self.culprits(fault, base="h100", nodes=2, gpus=4), ["node1/gpu2"])

    def test_a_die_that_has_lost_its_links_is_named(self):
        parts = {f"gpu0 <-> gpu{peer}": "none" for peer in (1, 2, 6)}
        self.assertEqual(self.culprits(base="mi250", parts=parts), ["gpu0"])
        self.assertEqual(self.culprits(base="mi250", parts={"gpu0 <-> gpu1": "none"}), ["gpu0 <-> gpu1"])

    def test_a_dump_shows_lost_nvlinks_and_needs_a_base_of_its_vendor(self):
        rows = ["\tGPU0\tGPU1\tGPU2\tGPU3"]
        for a in range(4):
            rows.append(f"GPU{a}\t" + "\t".join("X" if a == b else "NV12" if 3 in (a, b) else "NV18" for b in range(4)))
        self.write("topo.txt", "\n".join(rows) + "\n")
        self.assertEqual(self.culprits(base="h100", topology="topo.txt"), ["gpu3"])
        self.assertIn("only 12 of its 18 NVLinks", self.findings[0]["reason"])
        self.write("m.json", {"base": "mi300x", "topology": "topo.txt"})
        self.assertIn("joined by nvlink", self.xferlab("topology", "--machine", "m.json", code=2).stderr)

    def mesh(self, base, count, width):
        """The keys of a machine from a dump with so many NVLinks between each pair."""
        cell = lambda a, b: "X" if a == b else f"NV{width(a, b)}" if width(a, b) else "SYS"  # noqa: E731
        rows = ["".join(f"\tGPU{b}" for b in range(count))]
        rows += [f"GPU{a}\t" + "\t".join(cell(a, b) for b in range(count)) for a in range(count)]
        self.write("topo.txt", "\n".join(rows) + "\n")
        return {"base": base, "topology": "topo.txt"}

    def test_a_mesh_that_has_lost_nvlinks_names_the_gpus(self):
        for base, whole in (("h100", 6), ("a100", 4)):
            for lost, ends in itertools.product((1, whole - 2), ({2, 3}, {0, 2}, {0}, {3})):
                with self.subTest(base=base, lost=lost, ends=ends):
                    keys = self.mesh(base, 4, lambda a, b, n=whole, k=lost, e=ends: n - k * (e <= {a, b}))
                    names = [f"gpu{end}" for end in sorted(ends)]
                    self.assertEqual(self.culprits(**keys), [" <-> ".join(names)])
                    has, needs = (whole - lost, whole) if len(ends) == 2 else (3 * (whole - lost), 3 * whole)
                    finding = f"{names[0]} has only {has} of its {needs} NVLinks"
                    self.assertIn(finding, self.findings[0]["reason"])
                    self.assertIn(finding, self.xferlab("doctor", "--machine", "m.json", code=1).stdout)

    def test_healthy_meshes_pass_however_uneven(self):
        cube = lambda a, b: {1: 1, 2: 1, 3: 2, 4: 2}.get(a ^ b, 0)  # noqa: E731
        for count, width in ((4, lambda a, b: 4), (8, cube), (4, cube), (4, lambda a, b: 12 * (a ^ b == 1))):
            self.assertEqual(self.culprits(code=0, **self.mesh("a100", count, width)), [])
            self.xferlab("doctor", "--machine", "m.json")

    def test_a_mesh_is_not_taken_for_a_sparse_board(self):
        self.assertEqual(self.culprits(**self.mesh("a100", 4, lambda a, b: 4 * (a + b != 5))), ["gpu2 <-> gpu3"])
        self.assertEqual(self.culprits(gpus=3, **self.mesh("a100", 3, lambda a, b: 4 * (a + b == 1))), ["gpu2"])
        self.assertEqual(self.culprits(**self.mesh("a100", 4, lambda a, b: 2 * (3 not in (a, b)))), ["gpu3"])

    def test_a_gpu_that_corrupts_all_it_sends_is_one_finding(self):
        self.assertEqual(self.culprits({"kind": "corrupt", "from": "gpu2"}, code=3), ["gpu2"])

    def test_a_finding_quotes_its_worst_miss(self):
        self.culprits(slow(0.02, part="gpu3 memory"))
        self.assertRegex(self.findings[0]["reason"], r"at 1GiB, [\d.]+ GB/s is [12]\.\d%")

    def test_wrong_data_come_first(self):
        corrupt = {"kind": "corrupt", "from": "gpu3", "to": "gpu5"}
        self.assertEqual(self.culprits(slow(0.7, from_="gpu3"), corrupt, code=3), ["gpu3 -> gpu5", "gpu3"])

    def test_a_gpu_on_pcie_fails_although_it_is_no_slower(self):
        cut_off = {f"gpu5 <-> gpu{peer}": "none" for peer in range(8) if peer != 5}
        self.assertEqual(self.culprits(parts=cut_off), ["gpu5"])
        self.assertIn(
            "gpu5 has no xGMI link. The doctor says", self.findings[0]["reason"].replace(" (PCI 0000:60:00.0)", "")
        )
        self.assertIn("gpu5 has no xGMI link", self.xferlab("doctor", "--machine", "m.json", code=1).stdout)
        self.assertEqual(self.culprits(base="h100", parts={"gpu2 <-> nvswitch": "none"}), ["gpu2"])

    def test_a_slow_nic_is_named(self):
        machine = self.write("m.json", {"base": "h100", "nodes": 2, "faults": [slow(0.5, part="node1/nic3")]})
        check = (
            "--set",
            "expect={min_of_bound: 0.8}",
            "--set",
            "ranks=nics",
            "--set",
            "rounds=1",
            "--set",
            "iterations=1",
        )
        found = self.document("run", "p2p", "--machine", machine, "--set", "size=64M", *check, code=1)["findings"]
        self.assertEqual([finding["culprit"] for finding in found], ["node1/nic3"])

    def test_a_bound_is_that_of_healthy_hardware_and_is_saved(self):
        machine = self.machine(faults=[slow(0.5)], noise={})
        self.xferlab("run", "p2p", "--set", "ranks=2", "--set", "size=1G", "--machine", machine, "-o", "r.json")
        row = self.rows("report", "r.json")[0]
        self.assertEqual(row["bottleneck"], "gpu0 -> gpu1")
        self.assertAlmostEqual(float(row["bound_us"]), 2**30 / 48.65e3, delta=0.01)
        self.assertAlmostEqual(float(row["of_bound"]), 0.5, delta=0.001)
        self.assertIn("<title>bound: 48.65", self.xferlab("report", "r.json", "--format", "html").stdout)

    def test_an_unknown_rate_gives_no_bound_and_no_pass(self):
        self.write("a.yaml", "tests: [{size: 1K, transfers: [{from: host0, to: host0}], expect: {min_of_bound: 0.1}}]")
        self.assertEqual(self.rows("run", "a.yaml", code=1)[0]["bound_us"], "")
        lenient = self.xferlab("run", "a.yaml", "--set", "expect={where_known: true}", code=1)
        self.assertIn("judged none", lenient.stdout)


class WholeNode(ProgramTest):
    """What a job will use, beside single copies."""

    def check(self, *arguments, what="healthcheck", code=1, **machine):
        self.saved = self.document("run", what, "--machine", self.write("m.json", machine), *arguments, code=code)
        return [finding["culprit"] for finding in self.saved["findings"]]

    def reason(self):
        return self.saved["findings"][0]["reason"]

    def test_a_socket_that_cannot_feed_its_gpus_at_once(self):
        self.assertEqual(self.check(base="h100", faults=[slow(0.6, part="host0 memory")]), ["host0 memory"])
        missed = {case["test"] for case in self.saved["cases"] if case.get("misses")}
        self.assertEqual(missed, {"sockets"})

    def test_a_link_that_stalls_in_some_of_its_runs(self):
        for how in ({"after": 10}, {"share": 0.2}):
            fault = slow(0.01, from_="gpu4", to="gpu2", **how)
            self.assertEqual(self.check(base="mi300x", seed=1, faults=[fault]), ["gpu4 -> gpu2"])
            self.assertIn("it stalls in", self.reason())

    def test_a_soak_finds_rare_stalls(self):
        fault = slow(0.1, part="gpu1 <-> gpu2", share=0.05)
        soak = ("--duration", "300ms", "--only", "gpu-links", "--set", "rounds=30")
        self.assertEqual(self.check(*soak, base="mi300x", gpus=4, seed=1, faults=[fault]), ["gpu1 <-> gpu2"])

    def test_a_late_link_is_told_in_microseconds(self):
        fault = {"kind": "delay", "time": "40us", "from": "gpu6", "to": "gpu0"}
        self.assertEqual(self.check(base="h100", faults=[fault]), ["gpu6 -> gpu0"])
        self.assertRegex(self.reason(), r"at 4KiB, [\d.]+ us is [\d.]+ times its peers' median")

    def test_an_engine_is_named_whether_or_not_a_link_uses_it(self):
        for engine, factor in (("gpu6 engine 5", 0.2), ("gpu6 engine 1", 0.4), ("gpu0 engine 14", 0.6)):
            self.assertEqual(self.check(base="mi300x", faults=[slow(factor, part=engine)]), [engine])
        self.assertEqual(self.check(base="mi300x", faults=[slow(0.5, part="gpu2 engines")]), ["gpu2"])

    def test_a_machine_that_is_a_little_slow_all_over(self):
        each = lambda factor, part: [slow(factor, part=part.format(n)) for n in range(8)]  # noqa: E731
        for faults, wanted in (
            (each(0.7, "gpu{0} <-> switch{0}"), ["every host link"]),
            (each(0.65, "gpu{} memory"), [f"gpu{n} memory" for n in range(8)]),
            ([slow(0.83, part="nvswitch")], ["nvswitch"]),
        ):
            self.assertEqual(self.check(base="h100", seed=2, noise=NOISE, faults=faults), wanted)

    def test_floors_are_loose_where_rates_are_not_known_to_be_reached(self):
        shared = [slow(35 / 55.5, part=f"gpu{n} <-> switch{n}") for n in (0, 3)]
        self.check(base="h100", guest=True, faults=shared, code=0)
        self.assertEqual(len(self.check(base="h100", faults=shared)), 2)
        self.assertEqual(
            self.check(base="h100", guest=True, faults=[slow(0.45, part="gpu3 <-> switch3")]), ["gpu3's host link"]
        )
        self.check(base="mi300x", faults=[slow(0.75, part=f"gpu{n} memory") for n in range(8)], code=0)

    def test_published_figures_of_healthy_machines_pass(self):
        self.check(base="mi300x", faults=[slow(48.35 / 48.65)], code=0)
        self.check(base="mi355x", faults=[slow(60.97 / 61)], code=0)
        self.check(base="h100", model={"host_memory_gb_per_s": 4 * 45}, code=0)
        for rate in (35, 55):
            self.check(base="h100", gpus=1, guest=True, seed=1, noise=NOISE, faults=[slow(rate / 55.5)], code=0)

    def test_neighbours_on_pcie_may_be_slower_than_other_pairs(self):
        rows = ["".join(f"\tGPU{b}" for b in range(4))]
        rows += [f"GPU{a}\t" + "\t".join("X" if a == b else "NODE" for b in range(4)) for a in range(4)]
        self.write("topo.txt", "\n".join(rows) + "\n")
        faults = [slow(9.9 / 11.4, from_=f"gpu{n}", to=f"gpu{n ^ 1}") for n in range(4)]
        self.check(base="a100", topology="topo.txt", faults=faults, code=0)

    def test_what_was_seen_and_what_was_not_judged_is_said_and_saved(self):
        self.check("-o", "r.json", base="h100", faults=[slow(0.4, part="host0 <-> host1")], code=0)
        self.assertIn("it saw 8 GPUs and 8 NICs, and did not judge 9 parts", self.saved["summary"])
        self.assertIn(
            "host0 <-> host1: not judged, since it has no known rate and no twin",
            self.xferlab("report", "r.json").stdout,
        )
        self.assertIn("host0 &lt;-&gt; host1", self.xferlab("report", "r.json", "--format", "junit").stdout)
        self.check("--only", "gpu-links", base="h100", gpus=2, nics=1, faults=[slow(0.5)])
        self.assertIn("it saw 2 GPUs and 1 NIC", self.saved["summary"])
        self.assertIn({"part": "gpu1 <-> host0", "reason": "no case uses it"}, self.saved["not_judged"])

    def test_a_gpu_that_is_gone_fails_any_copy_or_part_of_the_check(self):
        gone = {"base": "mi300x", "parts": {"gpu3": "none"}}
        preset = self.xferlab("presets", "healthcheck").stdout
        self.write("copy.yaml", "".join(line for line in preset.splitlines(True) if not line.startswith("job:")))
        memory = {"each": {"g": "gpus"}, "size": "256M", "transfers": [{"from": "$g", "to": "$g"}]}
        bounds = {"min_of_peers": 0.9, "min_of_bound": 0.01}
        self.write("own.json", {"tests": [memory | {"expect": bounds | {"where_known": True}}]})
        for what, *more in (("copy.yaml", "--only", "gpu-memory-latency"), ("own.json",)):
            self.assertEqual(self.check(*more, what=what, **gone), ["gpu3"])
            self.assertIn("it saw 7 GPUs", self.saved["summary"])
        self.write("gate.json", {"job": "acceptance", "tests": [memory | {"expect": bounds}]})
        self.check(what="gate.json", code=0, **gone)

    def test_a_pass_that_rests_only_on_peers_says_so(self):
        self.check("--only", "gpu-memory-by-kernel", base="h100", model={"hbm_gb_per_s": 3090}, code=0)
        self.assertNotIn("only to their peers", self.saved["summary"])
        self.check(
            "--only", "gpu-memory-by-kernel", base="h100", parts={f"gpu{n} memory": "none" for n in range(8)}, code=0
        )
        self.assertIn("8 have no known rate and were held only to their peers", self.saved["summary"])

    def test_a_narrow_miss_is_measured_again_however_the_run_is_made(self):
        noisy = {"base": "mi300x", "gpus": 2, "noise": {"round": 0.1}}
        for how in ((), ("--deadline", "5min")):
            cleared = 0
            for seed in range(8):
                culprits = self.check("--only", "gpu-links", *how, seed=seed, code=None, **noisy)
                again = [case for case in self.saved["cases"] if "measured again" in "".join(case["notes"])]
                self.assertEqual(again, [case for case in self.saved["cases"] if len(case["rounds"]) > 3])
                cleared += bool(again and not culprits)
            self.assertGreater(cleared, 0)
        for factor, rounds in ((0.88, 18), (0.3, 3)):
            self.check("--only", "gpu-links", base="mi300x", faults=[slow(factor, from_="gpu0", to="gpu1")])
            self.assertEqual(len(self.saved["cases"][0]["rounds"]), rounds)

    def test_peers_that_scatter_do_not_fail_a_healthy_machine(self):
        noise = {"sample": 0.03, "round": 0.01, "process": 0.02}
        for seed in range(60, 72):
            self.check("--only", "gpu-links", base="mi300x", seed=seed, noise=noise, code=0)

    def test_it_takes_under_a_minute_by_the_simulated_clock(self):
        for base in ("mi300x", "mi250", "h100"):
            self.check(base=base, code=0)
            runs = lambda case: len(case["rounds"]) * (case["iterations"] + case["warmup"])  # noqa: E731
            self.assertLess(sum(case["time_us"] * runs(case) for case in self.saved["cases"]), 50e6)

    def test_a_cluster_grows_with_its_nodes_and_its_network_is_judged(self):
        counts = []
        for nodes in (2, 4):
            self.check(base="h100", nodes=nodes, code=0)
            counts.append(len(self.saved["cases"]))
            self.assertEqual(self.saved["not_judged"], [])
        self.assertEqual(counts[1], 2 * counts[0])
        for part, culprit in (
            ("node1/nic6 <-> network", "node1/nic6"),
            ("node2/switch3 <-> node2/host0", "node2/switch3"),
        ):
            self.assertEqual(self.check(base="h100", nodes=3, faults=[slow(0.5, part=part)]), [culprit])

    def test_the_presets_for_the_network_name_a_slow_nic(self):
        cluster = {"base": "h100", "nodes": 3, "seed": 1, "noise": NOISE}
        for preset, factor in (("nic-rings", 0.1), ("nic-rings", 0.5), ("nic-p2p", 0.5), ("nic-a2a", 0.1)):
            with self.subTest(preset, factor=factor):
                self.check(what=preset, code=0, **cluster)
                fault = slow(factor, part="node1/nic5 <-> network")
                self.assertEqual(self.check(what=preset, faults=[fault], **cluster), ["node1/nic5"])

    def test_floors_that_a_user_adds_leave_short_copies_and_absent_hardware_alone(self):
        self.check("--set", "expect={min_gpus: 8, min_gb_per_s: 20}", base="h100", code=0)

    def test_an_unknown_relation_is_refused_with_a_suggestion(self):
        self.write(
            "d.json",
            {"tests": [{"each": {"g": "gpus", "e": "${g.engins}"}, "transfers": [{"from": "$g", "to": "$g"}]}]},
        )
        self.assertRegex(self.xferlab("plan", "d.json", "--machine", "mi300x", code=2).stderr, "no 'engins'.*engines")


if __name__ == "__main__":
    unittest.main()
