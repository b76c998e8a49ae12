"""Disks and engine file, in scratch folders."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from program import PROGRAM, QUICK, ROOT, ProgramTest, needs_mpi

WRITE = [{"from": "host0", "to": "disk0"}]
READ = [{"from": "disk0", "to": "host0"}]


class DiskTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.disk = self.write("disk/mine.txt", "mine").parent

    def tearDown(self):
        self.assertEqual({path.name: path.read_text() for path in self.disk.iterdir()}, {"mine.txt": "mine"})

    def describe(self, transfers=WRITE, **settings):
        quick = {"rounds": 1, "iterations": 2, "warmup": 0, "size": "64K", "disks": ["disk"]}
        return self.write("d.json", {"tests": [{**quick, "transfers": transfers, **settings}]})

    def cases(self, *words, before=(), code=0):
        self.done = self.call(*before, PROGRAM, "run", *words, "--format=json", code=code)
        return json.loads(self.done.stdout)["cases"]

    def need_direct_io(self):
        if self.cases(self.describe())[0]["page_cache"] != "bypassed":
            self.skipTest("the temporary folder has no direct I/O")


class Transfers(DiskTest):
    def test_every_shape_is_validated_and_labelled(self):
        self.need_direct_io()
        shapes = {
            "whole": {"size": "1M", "workers": [1, 3], "request_size": ["auto", "12K"]},
            "blocks": {"blocks": {"count": 9, "from": "shuffled", "to": "strided"}, "executor": ["b2b", "parallel"]},
            "queues": {"blocks": 9, "queues": 2, "cache": "cold", "per_transfer": True},
            "odd": {"size": 10001, "from_offset": 3, "to_offset": 5},
        }
        for transfers, flush, flushed in ((WRITE, True, "yes"), (WRITE, False, "no"), (READ, False, None)):
            for case in self.cases(self.describe(transfers, variants=shapes, flush=flush)):
                with self.subTest(case["case_id"]):
                    odd = case["variant"] == "odd"
                    self.assertTrue(case["validated"])
                    self.assertEqual((case["engine"], case["link"], case.get("bound_us")), ("file", "disk", None))
                    self.assertEqual(
                        (case["page_cache"], case.get("flushed")), ("used" if odd else "bypassed", flushed)
                    )
                    self.assertEqual("stand_in" in case, odd)

    def test_a_chain_through_two_disks_and_another_engine(self):
        chain = [
            {"name": "w", "from": "host0", "to": "a"},
            {"name": "r", "from": "a", "to": "b", "after": "w"},
            {"name": "c", "from": "b", "to": "c", "after": "r"},
            {"from": "c", "to": ["disk0", "disk1"], "after": "c"},
        ]
        buffers = {"a": "disk1", "b": "host0", "c": "host0"}
        path = self.describe(chain, buffers=buffers, disks=["disk", "."], flush=True, executor=["parallel", "b2b"])
        self.assertEqual([(one["validated"], one["engine"]) for one in self.cases(path)], [(True, "mixed")] * 2)

    def test_labels_survive_saving_and_a_conversion_runs_from_elsewhere(self):
        self.xferlab("run", self.describe(flush=True), "-o", "saved.json")
        (row,) = self.rows("report", "saved.json")
        self.assertEqual(row["flushed"], "yes")
        self.assertIn(row["page_cache"], ("bypassed", "used"))
        elsewhere = self.write("elsewhere/c.yaml", self.xferlab("convert", "d.json").stdout)
        self.assertEqual(self.cases(elsewhere)[0]["flushed"], "yes")

    def test_the_page_cache_cannot_meet_a_bound(self):
        path = self.describe(size=1001, expect={"min_gb_per_s": 1e-9})
        self.assertIn("since it ran with", self.xferlab("run", path, code=1).stdout)

    def test_the_page_cache_wins_neither_a_comparison_nor_a_tuning(self):
        self.need_direct_io()
        [row] = self.rows("compare", self.describe(READ), "--set-b", "request_size=10001", code=None)
        self.assertIn(row["verdict"], ("inconclusive", "worse"))
        [row] = self.rows("tune", self.describe(READ, request_size=[10001, "16K"]))
        self.assertIn("request_size=16KiB", row["settings"])

    def test_what_it_cannot_do_is_unsupported(self):
        for transfers, settings, reason in (
            ([{"from": "disk0", "to": "disk0"}], {}, "only between a disk and memory"),
            ([{"from": "host0", "to": "host0"}], {"engine": "file"}, "only between a disk and memory"),
            ([{"to": "disk0"}], {}, "cannot fill"),
            ([{"from": ["disk0", "disk0"], "to": "host0"}], {}, "cannot sum"),
            ([{"exchange": ["disk0", "host0"]}], {}, "cannot swap"),
            ([{"from": "node1/disk0", "to": "node1/host0"}], {}, "this job has 1 node"),
            (WRITE, {"engine": "cpu"}, "cannot reach a disk"),
            (WRITE, {"prelaunch": True}, "no gates"),
            (WRITE, {"size": "1T", "request_size": 512}, "raise 'request_size'"),
        ):
            (case,) = self.cases(self.describe(transfers, **settings), code=None)
            self.assertEqual(case["status"], "unsupported")
            self.assertIn(reason, case["reason"])

    def test_a_simulated_machine_gives_no_figure(self):
        for transfers in (WRITE, [{"from": "disk0", "to": "gpu0"}]):
            (case,) = self.cases(self.describe(transfers), "--machine=h100", code=None)
            self.assertEqual((case["status"], case.get("time_us")), ("unsupported", None))
            self.assertIn("nothing is known of the disks", case["reason"])

    def test_bad_input(self):
        for transfers, settings, cause in (
            (WRITE, {"disks": "none"}, "there is no disk0: give it a folder"),
            ([{"from": "disk1", "to": "host0"}], {}, "there is no disk1: 'disks' names 1 folder"),
            ([{"from": "disk0:pinned", "to": "host0"}], {}, "pinned memory does not exist on a disk"),
            (WRITE, {"by": "disk0"}, "a disk only holds data"),
            (WRITE, {"disks": [""]}, "the name of a folder"),
            (WRITE, {"disks": [["a"], ["b"]]}, "expected a folder"),
        ):
            stderr = self.xferlab("run", self.describe(transfers, **settings), code=2).stderr
            self.assertRegex(stderr, rf"d\.json:1:\d+: error: .*{cause}")

    def test_transferbench_lines_use_only_the_folders_of_their_paths(self):
        lines = ("--line=2 4 (S0->F0->G0) (G1->F1->S1)", "--machine=mi300x")
        with mock.patch.dict(os.environ, TB_STORAGE_PATHS=f"{self.disk}/mine.txt,{self.folder},"):
            (test,) = self.document("convert", *lines)["tests"]
        (case,) = test["variants"].values()
        self.assertEqual(case["disks"], [str(self.disk.resolve()), str(self.folder.resolve())])
        read, write = case["transfers"]
        self.assertEqual([read[key] for key in ("from", "to", "engine", "workers")], ["disk0", "gpu0", "file", 4])
        self.assertEqual([write[key] for key in ("from", "to", "by")], ["gpu1", "disk1", "gpu1"])
        with mock.patch.dict(os.environ, TB_STORAGE_PATHS=",a"):
            self.assertIn("would renumber", self.xferlab("plan", *lines, code=2).stderr)


class Troubles(DiskTest):
    def failure(self, path, **how):
        (case,) = self.cases(path, code=None, **how)
        self.assertEqual(case["status"], "error")
        self.assertNotEqual(self.done.returncode, 0)
        return case["reason"]

    def mounted(self, *how):
        """Runs a command with a file system on `mount` that only it sees."""
        (self.folder / "mount").mkdir(exist_ok=True)
        before = ["unshare", "-rm", "sh", "-c", f'mount {" ".join(how)} none mount && exec "$@"', "sh"]
        if not shutil.which("unshare") or self.call(*before, "true", code=None).returncode != 0:
            self.skipTest("this user cannot have a mount of its own")
        return before

    def test_what_is_no_folder(self):
        self.assertIn("it is not a folder", self.failure(self.describe(disks=["disk/mine.txt"])))
        self.assertIn("No such file or directory", self.failure(self.describe(disks=["missing"])))
        self.assertFalse((self.folder / "missing").exists())

    def test_a_full_disk(self):
        path = self.describe(WRITE * 2, disks=["mount"], size="600K")
        reason = self.failure(path, before=self.mounted("-t tmpfs -o size=1m"))
        self.assertRegex(reason, r"disk0 \(.*mount\): the buffers need 1.2 MiB .* \(1048576 bytes\) is free")

    def test_a_limit_on_the_size_of_files(self):
        before = ["sh", "-c", 'ulimit -f 1024 && exec "$@"', "sh"]
        self.assertIn("ulimit -f", self.failure(self.describe(), before=before))

    def test_a_read_only_folder(self):
        reason = self.failure(self.describe(disks=["mount"]), before=self.mounted("-t tmpfs -o ro"))
        self.assertIn("cannot make a file: Read-only file system", reason)

    def test_memory_is_not_called_a_disk(self):
        for system in ("tmpfs", "ramfs"):
            (case,) = self.cases(self.describe(disks=["mount"]), before=self.mounted("-t", system))
            self.assertEqual((case["page_cache"], case["stand_in"]), ("used", "memory in place of a disk"))

    def test_a_kill_leaves_nothing(self):
        def open_files():
            for link in Path("/proc").glob("[0-9]*/fd/*"):
                with contextlib.suppress(OSError):
                    if os.getpgid(int(link.parts[2])) == child.pid and str(self.disk.resolve()) in os.readlink(link):
                        yield link

        command = [PROGRAM, "run", self.describe(iterations=10_000_000)]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, start_new_session=True) as child:
            try:
                deadline = time.monotonic() + 60
                while not any(open_files()):
                    self.assertLess(time.monotonic(), deadline)
                self.assertEqual(os.listdir(self.disk), ["mine.txt"])
            finally:
                os.killpg(child.pid, signal.SIGKILL)


@unittest.skipIf(os.environ.get("XFERLAB_SANITIZED") or not shutil.which("cc"), "no library can be preloaded")
class Faults(DiskTest):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.library = Path(scratch.name) / "faults.so"
        subprocess.run(["cc", "-shared", "-fPIC", ROOT / "tests/cli/file_faults.c", "-o", cls.library], check=True)

    def setUp(self):
        super().setUp()
        self.need_direct_io()

    def case(self, fault, transfers=WRITE, **settings):
        before = ["env", f"LD_PRELOAD={self.library}", f"FAULT={fault}"]
        return self.cases(self.describe(transfers, **settings), before=before, code=None)[0]

    def test_no_direct_io(self):
        case = self.case("no-direct")
        self.assertEqual((case["validated"], case["page_cache"]), (True, "used"))
        self.assertIn("disk0 has no direct I/O", case["note"])

    def test_no_unnamed_files_and_short_calls(self):
        for fault in ("no-unnamed", "short"):
            case = self.case(fault, workers=2)
            self.assertEqual((case["validated"], case["page_cache"]), (True, "bypassed"))

    def test_lost_and_stray_requests_are_caught(self):
        for fault, transfers, reason in (
            ("drops", WRITE, "wrong in buffer '#1.to' on disk0"),
            ("drops", READ, "wrong in buffer '#1.to' on host0"),
            ("strays", WRITE, "guard bytes were overwritten"),
        ):
            case = self.case(fault, transfers, workers=4 if fault == "drops" else 1)
            self.assertEqual(case["status"], "invalid")
            self.assertIn(reason, case["reason"])

    def test_a_failing_disk_and_a_slow_one(self):
        self.assertEqual(self.case("fails", READ)["reason"], "cannot read a scratch file: Input/output error")
        self.assertEqual(self.case("slow", timeout="20ms")["status"], "timeout")

    def test_workers_are_in_flight_at_once_and_a_flush_follows_them(self):
        case = self.case("slow", workers=3, blocks=6, flush=True, iterations=1)
        self.assertIn("6 requests, 3 at once, 1 flushes, 0 early", self.done.stderr)
        self.assertGreater(case["time_us"], 200_000)
        self.case("slow", workers=4, iterations=1)
        self.assertIn("4 requests, 4 at once, 0 flushes", self.done.stderr)


class Cluster(DiskTest):
    @needs_mpi
    def test_a_disk_of_another_node_is_labelled(self):
        hops = [{"name": "n", "from": "host0", "to": "b"}, {"from": "b", "to": "node1/disk0", "after": "n"}]
        path = self.describe(hops, buffers={"b": "node1/host0"}, flush=True)
        (row,) = self.rows("run", path, *QUICK, nodes=2)
        self.assertEqual((row["validated"], row["flushed"]), ("true", "yes"))


class MappedFiles(DiskTest):
    ENDS = [{"from": "host0:mapped", "to": "host0"}, {"from": "host0", "to": "host0:mapped"}]

    def test_it_is_moved_either_way_and_keeps_its_name(self):
        both = [*self.ENDS, {"from": "host0:mapped", "to": "disk0"}, {"from": "disk0", "to": "host0:mapped"}]
        path = self.describe(both, size=[4097, "1M"], from_offset=3, cache=["hot", "cold"])
        for case in self.cases(path):
            self.assertTrue(case["validated"])
            self.assertIn("mapped on host0", case["pages"])
        self.assertIn("host0:mapped", self.xferlab("convert", path).stdout)

    def test_cold_runs_read_the_disk(self):
        self.need_direct_io()

        def blocks_read(cache):
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
            self.cases(self.describe(self.ENDS[:1], size="1M", iterations=4, cache=cache))
            return resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock - before

        self.assertGreaterEqual(blocks_read("cold") * 512, 4 << 20)

    def test_a_file_of_the_user_is_never_mapped(self):
        (case,) = self.cases(self.describe(self.ENDS, disks=["disk/mine.txt"]), code=4)
        self.assertRegex(case["reason"], "cannot use host0:mapped .*mine.txt.*: it is not a folder")

    def test_without_disks_it_takes_the_temporary_folder(self):
        path = self.describe(self.ENDS, disks="none")
        self.assertTrue(self.cases(path, before=("env", f"TMPDIR={self.disk}"))[0]["validated"])
        self.assertIn("/missing)", self.cases(path, before=("env", f"TMPDIR={self.disk}/missing"), code=4)[0]["reason"])

    def test_it_is_pageable_memory_of_a_host(self):
        path = self.describe([{"from": "host0:mapped", "to": "gpu0"}], engine=["staged", "kernel"])
        staged, kernel = self.cases(path, "--machine=h100")
        self.assertTrue(staged["validated"])
        self.assertIn("cannot reach pageable memory", kernel["reason"])
        refusal = self.xferlab("plan", self.describe([{"from": "gpu0:mapped", "to": "host0"}]), code=2).stderr
        self.assertIn("mapped memory does not exist on a GPU", refusal)


if __name__ == "__main__":
    unittest.main()
