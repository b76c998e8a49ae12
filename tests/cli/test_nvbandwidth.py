"""`xferlab as nvbandwidth`: what its testcases mean, and what the programs that read it rely on."""

import csv
import json
import re
import unittest

from program import PROGRAM, ProgramTest, slow

UPLOAD = "host_to_device_memcpy_ce"


def matrices(text):
    """By the key of their sums. Nothing else may stand between a title and its sum."""
    found = {}
    for title, head, body, key, total in re.findall(r"^(.*\))\n( +0.*)\n((?: ?\d.*\n)+)\nSUM (\w+) (\S+)$", text, re.M):
        rows = [[None if cell == "N/A" else float(cell) for cell in line.split()[1:]] for line in body.splitlines()]
        assert all(len(row) == len(head.split()) for row in rows)
        found[key] = {"title": title, "rows": rows, "sum": float(total)}
    return found


class Nvbandwidth(ProgramTest):
    def run_as(self, *arguments, code=0, **machine):
        path = self.write("m.json", {"base": "h100", "gpus": 3, **machine})
        return self.xferlab("as", "nvbandwidth", "--machine", path, *arguments, code=code)

    def saved_rows(self):
        with (self.folder / "rows.csv").open() as file:
            return list(csv.DictReader(file))

    def test_the_list_has_its_indices_and_needs_no_gpu(self):
        done = self.xferlab("as", "nvbandwidth", "--list")
        names = dict(re.findall(r"(\d+),\s+(\w+):", done.stdout))
        self.assertEqual((list(names), done.stderr), ([str(index) for index in range(45)], ""))
        wanted = {"0": UPLOAD, "9": "all_to_host_bidirectional_memcpy_ce", "20": "device_to_device_memcpy_read_sm"}
        wanted |= {"32": "host_device_latency_sm", "35": "device_to_device_memcpy_write_tma", "38": "device_local_copy"}
        self.assertEqual({index: names[index] for index in wanted}, wanted)

    def test_every_cell_is_a_saved_row(self):
        text = self.run_as("-b", 16, "--loopCount", 2, "--output", "rows.csv").stdout
        found, rows = matrices(text), self.saved_rows()
        self.assertEqual(len(found), 43 + 2 * 6)
        self.assertEqual(re.findall(r"^Waived (\w+): \w", text, re.M)[0], "device_to_device_latency_tma")
        for row in rows:
            name = row["test"]
            self.assertEqual(row["validated"], "true")
            self.assertNotIn("ended first", row["note"])
            figure = float(row["latency_ns"] or row["gb_per_s"])
            ends = [row["each_g"], row["each_p"]] if row["each_g"] else [row["from"], row["to"]]
            down, across = (int(end[3:]) for end in ends) if ends[1] else (0, int(ends[0][3:]))
            if name not in found:
                name += "_read1" if "read" in name else "_write2"
            elif name.endswith("bidirectional_memcpy_sm"):
                figure /= 2
            self.assertAlmostEqual(found[name]["rows"][down][across], figure, delta=0.0051, msg=row["case_id"])
        for matrix in found.values():
            self.assertAlmostEqual(sum(cell or 0 for row in matrix["rows"] for cell in row), matrix["sum"], delta=0.05)

    def test_a_slow_link_shows_where_it_does_there(self):
        prefixes = ("device_to_device_memcpy", "device_to_device_bi", "all_to_one", "one_to_all")
        text = self.run_as(
            "-b", 64, "--loopCount", 2, "-p", *prefixes, faults=[slow(0.2, from_="gpu0", to="gpu2")]
        ).stdout
        slowest = {}
        for key, matrix in matrices(text).items():
            cells = [(cell, i, j) for i, row in enumerate(matrix["rows"]) for j, cell in enumerate(row) if cell]
            slowest[key] = min(cells)[1:]
        both = "device_to_device_bidirectional_memcpy"
        wanted = {"device_to_device_memcpy_read_ce": (2, 0), "device_to_device_memcpy_write_sm": (0, 2)}
        wanted |= {f"{both}_read_ce_read1": (2, 0), f"{both}_read_ce_read2": (0, 2)}
        wanted |= {f"{both}_write_ce_write1": (2, 0), f"{both}_write_ce_write2": (0, 2)}
        wanted |= {"all_to_one_write_ce": (0, 2), "all_to_one_read_ce": (0, 0)}
        wanted |= {"one_to_all_write_ce": (0, 0), "one_to_all_read_ce": (0, 2)}
        self.assertEqual({key: slowest[key] for key in wanted}, wanted)

    def test_after_the_first_testcase_every_line_is_a_row_or_names_a_memcpy(self):
        head, rest = self.run_as("-t", 0, 1, 4, "-i", 10, "-s", "-b", 8).stdout.split(f"Running {UPLOAD}.\n")
        for word in ("nvbandwidth Version: v0.", "xferlab", "SIMULATED", "--skipVerification has no effect"):
            self.assertIn(word, head)
        self.assertTrue(rest.startswith("memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)\n" + " " * 11 + "0"))
        for line in rest.splitlines():
            self.assertRegex(line, r"^$|memcpy|^(  | \d)([ \d./NA]{10}){3}$")

    def test_a_flag_that_cannot_apply_says_so(self):
        peers, local = "device_to_device_memcpy_write_tma", "device_local_copy_tma"
        text = self.run_as("-b", 8, "--force-le-variant", "-t", peers, local).stdout
        self.assertIn(f"Waived {peers}: --force-le-variant", text)
        self.assertEqual(list(matrices(text)), [local])
        for testcase, is_idle in ((local, True), (peers, False)):
            text = self.run_as("-b", 8, "--pair", "gpu0", "gpu1", "-t", testcase).stdout
            self.assertEqual("NOTE: --pair has no effect" in text, is_idle)
        self.assertIn("excludes", self.run_as("--force-le-variant", "--force-raw-pointer", code=1).stderr)
        self.assertIn("--targetNumPairs", self.run_as("-P", -2, code=1).stderr)
        self.run_as("-P", -1, "-b", 8, "-t", local)

    def test_json(self):
        text = self.run_as("-j", "-v", "-b", 8, "-t", 6, 44, "multinode_multicast_reduce", "nonesuch", 45).stdout
        body = json.loads(text)["nvbandwidth"]
        types = {"CUDA Runtime Version": int, "Driver Version": str, "git_version": str, "simulated": bool}
        self.assertEqual({key: type(body[key]) for key in types}, types)
        self.assertRegex(body["GPU Device list"][2], r"^2: .*\([^)]+\)$")
        self.assertEqual([case["status"] for case in body["testcases"]], ["Passed", *["Waived"] * 2, *["ERROR"] * 2])
        case = body["testcases"][0]
        self.assertEqual((len(case["bandwidth_matrix"]), case["bandwidth_matrix"][0][0]), (9, "N/A"))
        totals = [float(cell) for row in case["bandwidth_matrix"][6:] for cell in row if cell != "N/A"]
        self.assertAlmostEqual(case["sum"], sum(totals), delta=0.01)
        self.assertAlmostEqual(case["min"], min(totals), delta=0.01)

    def test_perf(self):
        lines = self.run_as("-F", "perf", "-b", 8, "-t", 0, 32).stdout.splitlines()
        self.assertRegex(lines[-5], rf"^&&&& PERF nvbandwidth/{UPLOAD}/GPU0/GPU2 [\d.]+ \+GB/s$")
        self.assertRegex(lines[-2], r"^&&&& PERF nvbandwidth/host_device_latency_sm/GPU0/GPU2 [\d.]+ -ns$")
        self.assertEqual(lines[-1], "&&&& nvbandwidth test PASSED")

    def test_wrong_data_fail_and_leave_no_matrix(self):
        faults = [{"from": "host0", "to": "gpu1", "kind": "corrupt"}]
        text = self.run_as("-b", 1, "-s", "-t", 0, 1, faults=faults, code=1).stdout
        self.assertRegex(text, f"Error {UPLOAD}: .*gpu1.*wrong")
        self.assertEqual(list(matrices(text)), ["device_to_host_memcpy_ce"])
        self.assertIn("test FAILED", self.run_as("-b", 1, "-t", 0, "-F", "perf", faults=faults, code=1).stdout)

    def test_what_is_waived(self):
        text = self.run_as("-t", 4, 12, 33, gpus=1).stdout
        self.assertEqual(len(re.findall(r"^Waived \w+: no two GPUs have peer access$", text, re.M)), 3)
        self.assertIn("Waived device_local_copy_tma", self.run_as("-t", 43, base="mi300x").stdout)
        self.assertIn("ERROR: Testcase nonesuch not found!\n", self.run_as("-t", "nonesuch").stdout)

    def test_bad_arguments_exit_1(self):
        bad = ("-b 0", "-b 1.5", "-i -1", "-t 0 -p host", "-p nonesuch", "--what", "-F xml", "--pair gpu0 gpu9", "-t")
        for words in bad:
            with self.subTest(words):
                self.assertIn("ERROR", self.run_as(*words.split(), code=1).stderr)
        self.assertIn("error", json.loads(self.run_as("-j", "-p", "nonesuch", code=1).stdout)["nvbandwidth"])

    def test_a_pair_and_affinity(self):
        text = self.run_as("-b", 8, "-t", 5, 33, "--pair", "gpu2", "gpu0").stdout
        by_address = self.run_as("-b", 8, "-t", 5, 33, "--pair", "00000000:30:00", "0000:10:00.0").stdout
        self.assertEqual(matrices(by_address), matrices(text))
        for matrix in matrices(text).values():
            known = [[cell is not None for cell in row] for row in matrix["rows"]]
            self.assertEqual(known, [[False, False, True], [False] * 3, [True, False, False]])
        for flags, hosts in (([], {"host0", "host1"}), (["-d"], {"host0"})):
            self.run_as("-b", 1, "-t", 0, "--output", "rows.csv", *flags, gpus=8)
            self.assertEqual({row["from"] for row in self.saved_rows()}, hosts)

    def test_a_bare_number_is_not_taken_for_an_address(self):
        gpus = "".join(f'<pci busid="0000:00:0{slot}.0"><gpu sm="90"/></pci>' for slot in (1, 2, 3))
        self.write("t.xml", f'<system><cpu numaid="0">{gpus}</cpu></system>')
        self.run_as("-b", 1, "-t", 0, "--pair", "00:01", "00:02.0", topology="t.xml")
        done = self.run_as("-b", 1, "-t", 0, "--pair", 1, 2, topology="t.xml", code=1)
        self.assertIn("PCI address or name '1'", done.stdout + done.stderr)

    def test_the_mean_is_of_the_samples_rates(self):
        text = self.run_as("-b", 8, "-t", 0, "-m", "-i", 5, "--output", "r.json", noise={"sample": 0.2}, seed=1).stdout
        case = self.read("r.json")["cases"][0]
        rates = [case["moved_bytes"] / us / 1e3 for us in case["rounds"][0]["samples_us"]]
        self.assertAlmostEqual(matrices(text)[UPLOAD]["rows"][0][0], sum(rates) / 5, delta=0.0051)

    def test_only_the_two_way_host_kernels_of_nvidia_recopy(self):
        for testcase, base, recopies in (
            (18, "h100", True),
            (2, "h100", False),
            (22, "h100", False),
            (18, "mi300x", False),
        ):
            self.run_as("-b", 8, "-t", testcase, "--output", "r.json", base=base)
            rows = self.read("r.json")["cases"]
            self.assertEqual({(row["recopy"], "recopy" in row["note"]) for row in rows}, {(recopies, False)})

    def test_its_description_runs_alike_and_a_link_acts_as_it(self):
        self.write("d.yaml", self.run_as("-b", 8, "-t", 9, "--describe").stdout)
        (self.folder / "nvbandwidth").symlink_to(PROGRAM)
        self.call("./nvbandwidth", "--machine", "m.json", "-b", 8, "-t", 9, "--output", "rows.csv")
        rates = [row["gb_per_s"] for row in self.rows("run", "d.yaml", "--machine", "m.json")]
        self.assertEqual([row["gb_per_s"] for row in self.saved_rows()], rates)


if __name__ == "__main__":
    unittest.main()
