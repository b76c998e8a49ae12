"""Who is in a fleet, by which file and of which kind; and the list of those to drain."""

import copy
import json
import os
import random
import re
import unittest
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

from program import LINKS, QUICK, ProgramTest, slow

TRIALS = int(os.environ.get("XFERLAB_TRIALS", "3"))


class Fleets(ProgramTest):
    def setUp(self):
        super().setUp()
        self.models = {kind: self.document("run", *LINKS, "--machine", kind) for kind in ("mi300x", "h100")}
        self.draw = random.Random(1)

    def node(self, name, host, kind="mi300x", days=0.1, factor=1, gpus=range(8), nics=range(4), cores=64):
        """Saves results with 1% of noise, in which one link takes `factor` times as long."""
        saved = copy.deepcopy(self.models[kind])
        saved["started"] = (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="milliseconds")
        machine = saved["machine"]
        machine["environment"] = {"hostname": host} if host else {}
        machine["hosts"] = [{"name": "host0", "cores": cores}]
        model = machine["gpus"][0]
        machine["gpus"] = [model | {"name": f"gpu{i}", "pci_address": f"0000:{at}a:00.0"} for i, at in enumerate(gpus)]
        machine["nics"] = [
            {"name": f"nic{i}", "device": f"mlx5_{i}", "pci_address": f"0000:{at}c:00.0"} for i, at in enumerate(nics)
        ]
        for case in saved["cases"]:
            level = case["time_us"] * self.draw.gauss(1, 0.01) * (factor if case["pair"] == "2-0" else 1)
            case["rounds"] = [{"samples_us": [level * self.draw.gauss(1, 0.003)]} for _ in range(3)]
        return self.write(name, saved)

    def healthy(self, count):
        for node in range(count):
            self.node(f"nodes/n{node}.json", f"n{node}")

    def drained(self, *more, folder="nodes", code=1):
        done = self.xferlab("report", folder, "--fleet", "--format", "drain", *more, code=code)
        self.errors = done.stderr
        lines = [line.split("\t") for line in done.stdout.splitlines()]
        self.assertEqual(len(dict(lines)), len(lines))
        return dict(lines)

    def members(self, *more, code=0):
        return {one["node"]: one for one in self.document("report", "nodes", "--fleet", *more, code=code)["fleet"]}


class Roster(Fleets):
    def test_exactly_the_missing_the_stale_and_the_slow_of_two_kinds(self):
        for trial in range(TRIALS):
            draw = self.draw = random.Random(trial)
            hosts = [f"gpu{number:03}" for number in range(1, draw.randint(12, 24))]
            missing, stale, repaired, slow = draw.sample(hosts, 4)
            few = draw.sample(hosts, draw.randint(6, len(hosts) // 2 + 1))
            for host in set(hosts) - {missing}:
                kind = "h100" if host in few else "mi300x"
                nights = [(5, 1)] if host == stale else [(0.5, 1.5 if host == slow else 1)]
                nights += [(draw.choice((1.5, 9)) + 5 * (host == stale), 2 if host == repaired else 1)]
                for days, factor in draw.sample(nights, 2):
                    recorded = draw.choice((host, host.upper(), f"{host}.example.org"))
                    self.node(f"{trial}/{host}-{days * 7919 % 10}.json", recorded, kind, days, factor)
            roster = self.write("hosts", f"gpu[001-{len(hosts):03}]\n")
            reasons = self.drained("--hosts", roster, "--max-age", "2d", folder=trial)
            self.assertEqual(reasons.keys(), {missing, stale, slow}, trial)
            self.assertIn("missing", reasons[missing])
            self.assertIn("5 days old, over the limit of 2 days", reasons[stale])
            self.assertIn("gpu2 -> gpu0", reasons[slow])

    def test_lists_of_hosts_as_people_have_them(self):
        self.healthy(3)
        for text in (
            "n0\nn1\nn2\nn3",
            "\ufeff# rack 1\r\n\r\nN0\r\n n1  # new\r\nn2.example.org.\r\nn3\r\n",
            "n0 slots=8\nn1 slots=8 max_slots=8\nroot@n2:8\nn3\tslots=8\nn3\n",
            "n[0-1,3],n2\n",
            "n0 n1 n2 n3\n",
            'hostname,\n"n0",\n"n1",\nn[2-3],\n',
            "NodeName=DEFAULT CPUs=8\nNodeName=n[0-3] Gres=gpu:8 Features=a,b\n",
        ):
            with self.subTest(text):
                self.assertEqual(self.drained("--hosts", self.write("hosts", text)).keys(), {"n3"})
        wide = self.drained("--hosts", self.write("hosts", "r[1-2]x[08-10]"))
        self.assertEqual(wide.keys(), {"r1x08", "r1x09", "r1x10", "r2x08", "r2x09", "r2x10"})
        self.assertIn("Not on the list of hosts, and judged all the same: n0, n1, n2", self.errors)

    def test_a_list_that_could_be_misread_is_refused(self):
        self.healthy(2)
        for text, cause in (
            ("# nobody\n", "names no host"),
            ("n0 idle\nn1 drain\n", "hosts:1:4: .*column of a table"),
            ("Our nodes\nn0\n", "hosts:1:5: .*comment"),
            ("10.0.0.1 n0\n", "is an address"),
            ("[gpus]\nn0\n", "numbers in brackets"),
            ("n[3-1]\n", "rising"),
            ("n[1-3\n", "not closed"),
            ("n0\nn*\n", "hosts:2:1: .*not a host's name"),
            ("n[0-18446744073709551615]", "limit"),
            ("n[1-999][1-999][1-999]", "limit"),
            (json.dumps(self.read("nodes/n0.json")), "saved results"),
        ):
            with self.subTest(text[:30]):
                self.drained("--hosts", self.write("hosts", text).name, code=2)
                self.assertRegex(self.errors, cause)
        for empty in ("--hosts", "--max-age"):
            self.drained(empty, "", code=2)
        self.xferlab("report", "nodes/n0.json", "--max-age", "2d", code=2)

    def test_hosts_of_two_domains_are_not_one(self):
        self.node("nodes/a.json", "n1.east.org", factor=2, days=1)
        for name in ("n1.west.org", "n2.west.org", "n3.west.org"):
            self.node(f"nodes/{name}.json", name)
        self.assertEqual(self.drained().keys(), {"n1.east.org"})
        self.assertEqual(
            self.drained("--hosts", self.write("hosts", "n2.east.org")).keys(), {"n1.east.org", "n2.east.org"}
        )

    def test_results_of_unknown_or_future_age_are_not_fresh(self):
        self.healthy(3)
        self.node("nodes/n1.json", "n1", days=-400)
        self.write("nodes/n2.json", self.read("nodes/n2.json") | {"started": None})
        self.assertEqual(self.drained().keys(), {"n1"})
        self.assertEqual(self.drained("--max-age", "12h").keys(), {"n1", "n2"})

    def test_a_host_that_has_stopped_reporting_fails_by_default(self):
        for ages, stale in (
            ((0, 0.1, 0.2, 6), set()),
            ((0, 0.1, 0.2, 9), {"n3"}),
            ((0, 500), {"n1"}),
            ((1, 6, 12, 20), set()),  # rack by rack
            ((0, 20, 40, 500), {"n3"}),
            ((0, 90, 90, 90), set()),  # one was checked again
        ):
            with self.subTest(ages):
                for node, days in enumerate(ages):
                    self.node(f"{ages}/n{node}.json", f"n{node}", days=days)
                reasons = self.drained(folder=str(ages), code=1 if stale else 0)
                self.assertEqual({host for host, reason in reasons.items() if "older than most" in reason}, stale)
                self.assertEqual("90 days old" in self.errors, 90 in ages)
        longer = "(0, 0.1, 0.2, 9)"
        self.drained("--max-age", "10d", folder=longer, code=0)
        self.drained("--hosts", self.write("hosts", "n[0-2]"), folder=longer, code=0)
        self.xferlab("compare", longer, longer)

    def test_a_retired_host_is_passed_over(self):
        self.healthy(3)
        self.node("nodes/old.json", "old", days=20)
        self.drained("--hosts", self.write("hosts", "n[0-2]"), "--max-age", "2d", code=0)
        self.assertIn("nodes/old.json", self.errors)

    def test_a_fleet_that_is_all_stale_replaces_its_last_pass(self):
        self.healthy(2)
        self.xferlab("report", "nodes", "--fleet", "-o", "fleet.json")
        self.assertEqual(self.drained("--max-age", "1h", "-o", "fleet.json", code=4).keys(), {"n0", "n1"})
        self.assertEqual(self.drained(folder="fleet.json", code=4).keys(), {"n0", "n1"})

    def test_a_fleet_that_is_already_ranked(self):
        self.healthy(3)
        self.xferlab("report", "nodes", "--fleet", "-o", "fleet.json")
        self.assertEqual(self.drained("--hosts", self.write("hosts", "N[0-3]"), folder="fleet.json").keys(), {"N3"})
        self.drained("--max-age", "1h", folder="fleet.json")
        self.assertIn("stale", self.errors)


class Files(Fleets):
    def test_a_copy_is_no_node(self):
        for host in ("n0", None):
            first = self.node("nodes/n0.json", host)
            self.node("nodes/n1.json", None)
            self.write("nodes/n2.json", json.dumps(self.read(first), indent=1))
            (self.folder / "nodes/latest.json").unlink(missing_ok=True)
            (self.folder / "nodes/latest.json").symlink_to("n1.json")
            self.assertEqual(self.members().keys(), {"n0", "n1"})
            self.assertEqual(self.drained("--hosts", self.write("hosts", "n[0-2]")).keys(), {"n2"})

    def test_other_files_are_passed_over_by_name(self):
        self.healthy(3)
        self.xferlab("report", "nodes", "--fleet", "-o", "nodes/earlier.json", "-o", "nodes/page.html")
        self.xferlab("doctor", "--machine", "h100", "-o", "nodes/doctor.json")
        self.xferlab("compare", "nodes/n0.json", "nodes/n1.json", "-o", "nodes/compare.json")
        others = {"list.json": [1], "tool.json": {"format": "csv"}, "README": "Tuesday: [", "n0.json.log": "ok"}
        for name, content in others.items():
            self.write(f"nodes/{name}", content)
        report = self.document("report", "nodes/*", "--fleet")
        self.assertEqual(len(report["fleet"]), 3)
        for name in ("earlier.json", "page.html", "doctor.json", "compare.json", *others):
            self.assertIn(f"nodes/{name}", " ".join(report["remarks"]))
        self.drained(folder="nodes/doctor.json", code=2)

    def test_a_damaged_file_fails_its_host_unless_a_newer_one_is_whole(self):
        self.healthy(3)
        whole = self.node("nodes/tonight.json", "n1", days=0).read_text()
        for text in (whole[:-2], whole[: whole.index('"cases"') + 99], whole.replace('"ok"', '"\0k"')):
            self.write("nodes/tonight.json", text)
            self.assertRegex(self.drained().pop("n1"), "cannot be read.*tonight.json")
        self.write("nodes/tonight.json", self.node("nodes/tonight.json", "n1", days=3).read_text()[:-2])
        self.drained(code=0)
        self.assertIn("tonight.json", self.errors)
        for text in ("", "\0" * 99, whole[:5], whole[:300], "no space left", whole.replace('"format"', '"fXrmat"')):
            self.write("nodes/check-n2-tonight.json", text)
            self.assertEqual(self.drained().keys(), {"n2"})
        (self.folder / "nodes/check-n2-tonight.json").rename(self.folder / "nodes/whose.json")
        self.assertEqual(self.drained("--hosts", self.write("hosts", "n[0-2]")), {})
        self.assertIn("whose.json", self.errors)


class Requests(Fleets):
    """A folder that holds other runs than the fleet's check."""

    def setUp(self):
        super().setUp()
        tests = [
            {"name": name, "transfers": [{"from": "gpu0", "to": to}], "expect": {"min_gb_per_s": 30}}
            for name, to in (("near", "gpu1"), ("far", "gpu2"))
        ]
        self.write("check.json", {"defaults": {"size": "64M"}, "tests": tests})
        self.sick = self.machine(faults=[slow(0.5, from_="gpu0", to="gpu2")], noise={})
        self.clock = datetime.now(UTC) - timedelta(days=1)
        self.save("check", "ab", "check.json")
        self.save("check", "c", "check.json", machine=self.sick)

    def save(self, name, hosts, *what, machine="mi300x", simulated=True):
        saved = self.document("run", *what, *QUICK, "--machine", machine, code=None)
        for case in saved["cases"]:
            case["simulated"] = simulated
        for host in hosts:
            self.clock += timedelta(minutes=1)
            saved["started"] = self.clock.isoformat(timespec="milliseconds")
            saved["machine"] |= {"environment": {"hostname": host}, "simulated": simulated}
            self.write(f"nodes/{host}/{name}.json", saved)

    def test_another_run_neither_hides_a_failure_nor_fails_a_healthy_host(self):
        for other in (LINKS, ("check.json", "--only", "near"), ("check.json", "--set", "expect=none")):
            for hosts in ("a", "abc"):
                with self.subTest(other=other, hosts=hosts):
                    self.save("other", hosts, *other)
                    self.assertEqual(self.drained().keys(), {"c"})
            for path in self.folder.glob("nodes/*/other.json"):
                path.unlink()

    def test_a_host_passes_once_the_same_is_run_again(self):
        self.save("part", "c", "check.json", "--only", "far", machine=self.sick)
        self.save("search", "c", *LINKS, machine=self.sick)
        self.save("search", "a", *LINKS)
        self.save("more", "def", "check.json")
        self.write("edited/check.json", self.read("check.json") | {"summary": "Two links"})
        self.save("again", "c", "edited/check.json")
        self.drained(code=0)

    def test_each_description_is_judged_until_it_is_stale(self):
        self.save("check", "c", "check.json")
        self.save("links", "ac", *LINKS)
        self.save("links", "b", *LINKS, machine=self.sick)
        self.assertRegex(self.drained()["b"], "links.json.*gpu0 -> gpu2")
        self.clock += timedelta(hours=23)
        self.save("check", "abc", "check.json")
        self.assertEqual(self.drained().keys(), {"b"})
        self.drained("--max-age", "12h", code=0)

    def test_another_run_does_not_stand_in_for_a_stale_check(self):
        self.save("links", "c", *LINKS)
        self.clock -= timedelta(days=50)
        self.save("check", "c", "check.json")
        self.assertIn("stale", self.drained()["c"])

    def test_a_simulation_replaces_no_measurement(self):
        self.save("check", "ab", "check.json", simulated=False)
        self.save("check", "c", "check.json", machine=self.sick, simulated=False)
        self.save("what-if", "cd", "check.json")
        reasons = self.drained("--hosts", self.write("hosts", "a,b,c,d"))
        self.assertEqual(reasons.keys(), {"c", "d"})
        self.assertNotIn("SIMULATED", reasons["c"])


class Kinds(Fleets):
    def test_a_lost_device_is_named_by_its_address(self):
        self.healthy(8)
        gpu, nic = self.draw.randrange(3, 8), self.draw.randrange(4)
        self.node("nodes/n1.json", "n1", gpus=[at for at in range(8) if at != gpu])
        self.node("nodes/n2.json", "n2", nics=[at for at in range(4) if at != nic])
        self.node("nodes/n3.json", "n3", gpus=range(4))
        self.node("nodes/n4.json", "n4", gpus=())
        self.node("nodes/n5.json", "n5", gpus=range(10, 17))
        self.node("nodes/n6.json", "n6", gpus=range(10, 18), nics=range(5))
        named = {host: re.findall(r"0000:(\w+):", reason) for host, reason in self.drained().items()}
        every = [f"{at}a" for at in range(8)]
        self.assertEqual(named, {"n1": [f"{gpu}a"], "n2": [f"{nic}c"], "n3": every[4:], "n4": every, "n5": []})

    def test_smaller_nodes_are_a_kind_of_their_own(self):
        self.healthy(5)
        for node in range(3):
            self.node(f"nodes/half{node}.json", f"half{node}", gpus=range(4), nics=range(1), factor=3)
        self.node("nodes/guest.json", "guest", gpus=range(1), cores=8, factor=9)
        members = self.members()
        self.assertEqual([members[node]["kind"][:3] for node in ("n0", "half0", "guest")], ["8 x", "4 x", "1 x"])
        self.assertRegex(self.xferlab("report", "nodes", "--fleet").stdout, r"guest .* not ranked")
        self.assertIn("guest is not ranked", self.xferlab("report", "nodes", "--fleet", "--strict", code=1).stderr)


class Outputs(Fleets):
    def test_no_text_forges_a_line_or_names_another_host(self):
        self.healthy(9)
        names = ("a\nn1\tforged", "b\u2028n2", "n3,n4", "n[5-6]", "n7 x", "-h", "ALL", "c\r\x1b\x85")
        for number, name in enumerate(names):
            saved = self.read(self.node(f"nodes/odd{number}.json", name))
            self.write(f"nodes/odd{number}.json", saved | {"findings": [{"culprit": name, "reason": name}]})
        hosts = self.drained()
        self.assertEqual(len(hosts), len(names))
        for host in hosts:
            self.assertRegex(host, r"\A[\w\\]*\\x[\w\\-]*\Z")

    def test_one_machine_is_its_own_list(self):
        run = ("run", *LINKS, *QUICK, "--machine", "h100", "--format", "drain", "-o", "list.drain")
        self.assertRegex(self.xferlab(*run, "--set", "expect={min_gb_per_s: 999}", code=1).stdout, r"\Aunnamed\t.*\n\Z")
        self.assertEqual(self.xferlab(*run).stdout + (self.folder / "list.drain").read_text(), "")

    def test_the_ranking_is_first_and_metrics_do_not_grow_with_cases(self):
        self.healthy(20)
        self.node("nodes/n7.json", "n7", factor=2)
        report = ("report", "nodes", "--fleet", "--hosts", self.write("hosts", "n[0-20]"), "-o", "f.prom")
        page = self.xferlab(*report, "-o", "f.html", code=1).stdout.splitlines()
        self.assertEqual([line.split()[0] for line in page[3:7]], ["Nodes:", "node", "n20", "n7"])
        self.assertIn("lists 3 more", "".join(page))
        self.assertEqual(re.findall("<h2>(.*?)<", (self.folder / "f.html").read_text()), ["Nodes", "Findings", "Cases"])
        text = (self.folder / "f.prom").read_text()
        self.assertNotIn("case_id", text)
        self.assertEqual(set(re.findall(r'xferlab_node_ok.*hostname="(\w+)"} 0', text)), {"n7", "n20"})
        self.node("nodes/repaired.json", "n7", days=0)
        self.node("nodes/n20.json", "n20")
        self.xferlab(*report)
        self.assertIn(re.search('request="\\w+"', text)[0], (self.folder / "f.prom").read_text())

    def test_the_doctor_writes_junit_and_prometheus(self):
        for machine, code in (
            ("mi300x", 0),
            (self.write("m.json", {"base": "mi300x", "parts": {"gpu0 <-> gpu1": "none"}}), 1),
        ):
            self.xferlab("doctor", "--machine", machine, "-o", "d.xml", "-o", "d.prom", code=code)
            suites = ElementTree.parse(self.folder / "d.xml").getroot()
            self.assertEqual((int(suites.get("failures")) > 0, int(suites.get("skipped")) > 0), (bool(code), True))
            text = (self.folder / "d.prom").read_text()
            self.assertRegex(text, rf'\nxferlab_exit_code{{command="doctor".* {code}\n')
            self.assertEqual('check="missing-link"' in text, bool(code))


if __name__ == "__main__":
    unittest.main()
