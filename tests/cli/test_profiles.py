"""Replaying profilers' traces, and the advice on them."""

import collections
import contextlib
import gzip
import json
import re
import sqlite3
import unittest

from program import PROGRAM, QUICK, ROOT, ProgramTest

SHARED = ROOT.parent / "shared/data/traces"
H100 = ("--machine", "h100")
UP, PAGEABLE, DOWN = "HtoD (Pinned -> Device)", "HtoD (Pageable -> Device)", "DtoH (Device -> Pinned)"
MIB = 1 << 20


def event(category, name, at, **args):
    return {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": 7, "ts": 1e9 + at, "dur": 4, "args": args}


def copy(at, size, direction=UP, **args):
    sized = {"bytes": size} if size is not None else {}
    return event("gpu_memcpy", "Memcpy " + direction, at, **{"device": 0, "stream": 7, **sized, **args})


def kernel(at, name="gemm", **args):
    return event("kernel", name, at, **{"device": 0, "stream": 7, **args})


def collective(name, count, dtype="Float", out=None, ranks=4, **more):
    sizes = {"In msg nelems": count, "Out msg nelems": out or count}
    return {"Collective name": name, **sizes, "dtype": dtype, "Group size": ranks, **more}


class ProfileTest(ProgramTest):
    def trace(self, events, name="t.json"):
        return self.write(name, json.dumps({"schemaVersion": 1, "traceEvents": events}, indent=1))

    def copies(self, path, *settings):
        """The places, size, group and predecessor of each."""
        tests = self.document("convert", path, *H100, "--only=copies", *(f"--set={one}" for one in settings))["tests"]
        (body,) = tests[0]["variants"].values()
        return [
            (
                *(body["buffers"][one[end].split("+")[0]]["at"] for end in ("from", "to")),
                one.get("size", body["size"]),
                one.get("group", 0),
                one.get("after"),
            )
            for one in body["transfers"]
        ]

    def sizes(self, path, *settings):
        return [one[2] for one in self.copies(path, *settings)]

    def refusal(self, *arguments):
        return self.xferlab("plan", *arguments, *H100, code=2).stderr


class Replay(ProfileTest):
    def test_copies_keep_sizes_places_streams_and_order(self):
        peer = event("gpu_memcpy", "Memcpy PtoP (Device -> Device)", 40, fromDevice=9, toDevice=3, inDevice=3, bytes=5)
        events = [copy(30, 3, DOWN, device=3), copy(10, 1, PAGEABLE, device=3), copy(20, 2, stream=20, device=3), peer]
        path = self.trace([*events, copy(50, 6, "HtoH (Pageable -> Pinned)", device=3)])
        expected = [
            ("host0:pageable", "gpu0", "1B", 0, None),
            ("host0:pinned", "gpu0", "2B", 1, None),
            ("gpu0", "host0:pinned", "3B", 0, ["copy1"]),
            ("gpu1", "gpu0", "5B", 0, ["copy3"]),
            ("host0:pageable", "host0:pinned", "6B", 0, ["copy4"]),
        ]
        self.assertEqual(self.copies(path), expected)
        (row,) = self.rows("run", path, *H100, *QUICK)
        self.assertEqual((row["test"], row["moved_bytes"], row["validated"]), ("copies", "17", "true"))

    def test_every_way_of_saving_it_reads_alike(self):
        events = [copy(0, 100), copy(10, 200)]
        text = self.trace(events).read_text()
        old = [{**one, "cat": "Memcpy", "tid": "stream 7", "args": {"bytes": one["args"]["bytes"]}} for one in events]
        for name, data in {
            "gz": gzip.compress(text.encode()),
            "bom": text.replace("\n", "\r\n").encode("utf-8-sig"),
            "wide": text.encode("utf-16"),
            "list": json.dumps(old).encode(),
        }.items():
            with self.subTest(name):
                (self.folder / name).write_bytes(data)
                self.assertEqual(self.copies(name), self.copies("t.json"))
        piped = self.call(PROGRAM, "plan", "/dev/stdin", *H100, input=text)
        self.assertIn("2 copies, 300 bytes", piped.stdout)

    def test_a_missing_size_comes_from_the_call_or_is_counted(self):
        amd = "HtoD (Host -> Device)"
        events = [copy(at, None, amd, correlation=call) for at, call in enumerate((1, 2, 3, 4, 4))]
        for call, size in ((1, {"size": "11"}), (2, {"bytes": "22"}), (3, {}), (4, {"bytes": "44"})):
            events.append(event("cuda_runtime", "hipMemcpyAsync", 0, correlation=call, **size))
        events += [event("cuda_runtime", "hipMalloc", 0, correlation=3, size="33"), copy(9, 1, "Unknown")]
        self.assertEqual(self.sizes(self.trace(events)), ["11B", "22B"])
        done = self.xferlab("run", "t.json", "--machine", "mi300x", *QUICK)
        for text in (done.stdout, done.stderr):
            self.assertIn("3 copies with no size", text)
            self.assertIn("unknown direction, which are left out: 1", text)
        self.assertIn("does not say whether its host memory was pinned", done.stdout)
        self.assertIn("1 copy, but no sizes", self.refusal(self.trace([copy(0, None)])))

    def test_a_window_and_streams_can_be_chosen(self):
        events = [copy(1000, 1), copy(2000, 2, stream=20), copy(3000, 3), copy(4000, 4, device=1)]
        path = self.trace([kernel(0), *events])
        for setting, sizes in {
            "window=2ms..4ms": "2B 3B",
            "window=0..1.5ms": "1B",
            "window=3ms..": "3B 4B",
            "stream=7": "1B 3B 4B",
            "stream=gpu0/7+20": "1B 2B 3B",
            "stream=gpu1": "4B",
        }.items():
            self.assertEqual(self.sizes(path, setting), sizes.split(), setting)
        self.assertEqual(
            [row["moved_bytes"] for row in self.rows("run", path, *H100, "--set=stream=[7, 20]")], ["8", "2"]
        )
        self.assertEqual(self.sizes(self.write("d.yaml", "extends: t.json\ndefaults: {stream: 20}")), ["2B"])
        self.assertIn("1ms to 4ms, on the streams gpu0/7, gpu0/20, gpu1/7", self.refusal(path, "--set=stream=8"))
        self.assertIn("must end after", self.refusal(path, "--set=window=2s..1s"))
        self.assertIn("needs a unit", self.refusal(path, "--set=window=0oops..2s"))
        self.assertIn("comma", self.refusal(path, "--set=window='0,5s..2s'"))
        self.assertIn("'stream' names 99, which", self.xferlab("plan", path, *H100, "--set=stream=7+99").stderr)
        self.assertIn("this is not one", self.refusal("p2p", "--set=stream=7"))

    def test_pace(self):
        path = self.trace([copy(0, 64), copy(5000, 64), copy(9000, 64, stream=20)])
        (quick,) = self.rows("run", path, *H100, *QUICK)
        (paced,) = self.rows("run", path, *H100, *QUICK, "--set=pace=recorded")
        self.assertLess(float(quick["time_us"]), 100)
        self.assertAlmostEqual(float(paced["time_us"]), 9050, delta=50)
        for setting in ("graph=true", "prelaunch=true", "engine=kernel"):
            refused = self.xferlab("run", path, *H100, "--set=pace=recorded", "--set", setting, code=4)
            self.assertRegex(refused.stdout, "keeps? the recorded pace")

    def test_host_copies_really_run_at_the_recorded_pace(self):
        path = self.trace([copy(at, 4096, "HtoH (Pageable -> Pageable)") for at in (0, 20000)])
        (row,) = self.rows("run", path, *QUICK, "--set=pace=recorded")
        self.assertEqual(row["validated"], "true")
        self.assertGreater(float(row["time_us"]), 20000)

    def test_more_bytes_than_the_machine_has(self):
        path = self.trace([copy(at, 1024 * MIB) for at in range(300)])
        (case,) = self.document("run", path, *H100, *QUICK)["cases"]
        self.assertEqual((case["moved_bytes"], case["validated"]), (300 * 1024 * MIB, True))
        self.assertIn("only the last bytes to land", str(case))

    def test_wrong_data_is_found(self):
        machine = self.write("m.json", {"base": "h100", "faults": [{"kind": "corrupt"}]})
        path = self.trace([copy(at, 1024 * MIB) for at in range(9)])
        for command in ("run", "tune"):
            self.assertIn("invalid", self.xferlab(command, path, "--machine", machine, *QUICK, code=3).stdout)

    def test_collectives_become_patterns(self):
        described = [
            collective("allreduce", 1024, "BFloat16"),
            collective("allreduce", 4096, "BFloat16"),
            collective("_allgather_base", 256, "Long", out=1024),
            collective("_reduce_scatter_base", 1024, out=256),
            collective("broadcast", 64, ranks=64),
            collective("all_to_allv", 64, **{"In split size": "[1, 1, 2, 60]"}),
            collective("send", 64),
            collective("allreduce", 1),
            {},
            {"External id": 5},
        ]
        events = [kernel(100 * at, "ncclDevKernel_Generic", **one) for at, one in enumerate(described, 1)]
        events.append(event("cpu_op", "record_param_comms", 0, **collective("reduce", 64), **{"External id": 5}))
        path = self.trace([copy(0, 8), *events])
        rows = self.document("run", path, *H100, *QUICK)["cases"]
        expected = ["copies 8 f32", "all-gather 8192 f32", "reduce 256 f32", "reduce-scatter 4096 f32"]
        expected += ["all-reduce 2048 bf16", "all-reduce 8192 bf16"]
        self.assertEqual([f"{row['test']} {row['size_bytes']} {row['dtype']}" for row in rows], expected)
        done = self.xferlab("plan", path, *H100)
        self.assertEqual(done.stderr.count("1 collective kernel left out"), 4)
        self.assertIn("broadcast: skipped: it requires 64 GPUs", done.stdout)
        self.assertEqual(
            [row["size_bytes"] for row in self.rows("run", path, *H100, "--set=window=..150us")], ["8", "2048"]
        )
        self.xferlab("tune", path, *H100, *QUICK, "--only=reduce", "--set=stream=7", "-o", "tuned.yaml")
        self.xferlab("plan", "tuned.yaml", *H100)

    def test_results_are_small_and_every_command_takes_it(self):
        path = self.trace([copy(0, MIB), event("cpu_op", "x" * MIB, 0)])
        self.xferlab("run", path, *H100, *QUICK, "--processes", 2, "-o", "r.json")
        self.assertLess((self.folder / "r.json").stat().st_size, 50_000)
        self.assertIn("copies", self.xferlab("report", "r.json").stdout)
        self.assertIn("copies", self.xferlab("explain", path, *H100).stdout)
        self.assertEqual(len(self.rows("compare", "r.json", path, *H100, code=None)), 1)
        self.assertEqual(self.rows("compare", path, path, *H100)[0]["verdict"], "same")
        self.xferlab("convert", path, *H100, "-o", "plain.yaml")
        self.assertEqual(self.rows("run", "plain.yaml", *H100)[0]["moved_bytes"], str(MIB))
        self.xferlab("run", path, *H100, "-o", path, code=2)

    def test_results_from_before_these_keys_still_compare(self):
        saved = self.document("run", "--line=1 1 G0 D0 G1", *H100)
        self.write("new.json", saved)
        for key in ("window", "stream", "pace"):
            del saved["cases"][0][key]
        self.assertEqual(len(self.rows("compare", self.write("old.json", saved), "new.json", code=None)), 1)

    def test_damage_is_located(self):
        text = self.trace([copy(0, 100), copy(10, 200)]).read_text()
        line = text[: text.index("200")].count("\n") + 1
        self.assertRegex(self.refusal(self.write("a", text[: text.index("200")])), rf"a:{line}:\d+: error: .* cut off")
        self.assertRegex(self.refusal(self.write("a", text.replace("200", "?"))), rf"a:{line}:\d+: error: .* not valid")
        for bad in ("-1", "1.5", '"many"'):
            self.assertRegex(self.refusal(self.write("a", text.replace("200", bad))), rf"a:{line + 2}:.*'bytes'")
        packed = gzip.compress(text.encode())
        for data, cause in ((packed[:-20], "cut off"), (packed[:-8] + bytes(8), "corrupt")):
            (self.folder / "a").write_bytes(data)
            self.assertIn(cause + " near byte", self.refusal("a"))
        self.assertIn("nesting", self.refusal(self.write("a", '{"traceEvents": ' + "[" * 100)))
        self.assertIn("ProfilerActivity.CUDA", self.refusal(self.trace([kernel(0)])))

    def test_formats_without_sizes_say_what_to_record(self):
        for name, text, advice in (
            ("a.csv", '"Kind","Direction","Start_Timestamp","End_Timestamp"\n', "PyTorch"),
            ("a.csv", "Processing...\nStart (ns),Duration (ns),CorrId,Bytes (MB)\n", "nsys export"),
            ("a.nsys-rep", "\0\1", "nsys export"),
        ):
            self.assertIn(advice, self.refusal(self.write(name, text)))

    def test_nsight_export(self):
        columns = "start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind, srcKind, dstKind"
        with contextlib.closing(sqlite3.connect(self.folder / "n.sqlite")) as database, database:
            database.execute(f"CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({columns}, srcDeviceId, dstDeviceId)")
            for at, row in enumerate(
                ((1, 0, 2, None, None), (2, 2, 1, None, None), (10, 2, 2, 0, 1), (11, 4, 4, 0, 0))
            ):
                values = (1000 * at, 1000 * at + 500, 0, 7, at + 1, 1 << 24, at + 1, *row)
                database.execute(f"INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES ({', '.join('?' * 12)})", values)
        done = self.xferlab("plan", "n.sqlite", *H100, code=None)
        if "built without SQLite" in done.stderr:
            self.skipTest("built without SQLite")
        self.assertIn("managed memory, which are left out: 1", done.stderr)
        expected = [("host0:pageable", "gpu0", "1B"), ("gpu0", "host0:pinned", "2B"), ("gpu0", "gpu1", "3B")]
        data = (self.folder / "n.sqlite").read_bytes()
        (self.folder / "n.gz").write_bytes(gzip.compress(data))
        for name in ("n.sqlite", "n.gz"):
            self.assertEqual([one[:3] for one in self.copies(name)], expected)
        (self.folder / "n.sqlite").write_bytes(data[: len(data) // 2])
        self.assertIn("corrupt or cut off", self.refusal("n.sqlite"))


class Advice(ProfileTest):
    def groups(self, events, *more):
        return self.document("tune", self.trace(events), *H100, *QUICK, *more)["groups"]

    def test_it_leads_with_the_largest_saving(self):
        events = [copy(at, 4096, DOWN) for at in range(64)] + [copy(100, 512 * MIB, "DtoD (Device -> Device)")]
        for at in range(200, 240, 10):
            events += [copy(at, 32 * MIB, PAGEABLE), kernel(at + 5)]
        large, small, _ = self.groups(events)
        self.assertEqual((large["direction"], large["copies"], large["profile_us"]), (PAGEABLE, 4, 16))
        self.assertEqual((large["advice"], large["batched_us"], large["graph_us"]), ("pinned", None, None))
        self.assertAlmostEqual(large["copy_time_saved_us"], large["as_is_us"] - large["pinned_us"])
        self.assertIsNone(small["pinned_us"])
        for way in ("batched_us", "graph_us", "by_kernel_us"):
            self.assertLess(small[way], small["as_is_us"])
        page = self.xferlab("tune", "t.json", *H100, *QUICK).stdout
        self.assertRegex(page, r"1\. For 4 copies HtoD .* pin the host memory\. .* of all copy time")
        self.assertIn("SIMULATED", page.upper())

    def test_pageable_copies_are_also_tried_staged(self):
        ways = (PAGEABLE, "DtoH (Device -> Pageable)", UP)
        groups = {one["direction"]: one for one in self.groups([copy(i, 32 * MIB, way) for i, way in enumerate(ways)])}
        for way in ways[:2]:
            self.assertLess(groups[way]["staged_us"], groups[way]["as_is_us"])
        self.assertIsNone(groups[UP]["staged_us"])

    def test_a_sample_is_scaled_to_the_group(self):
        events = [copy(at, (64 + at % 5) * MIB) for at in range(100)]
        (group,) = self.groups(events)
        (row,) = self.rows("run", "t.json", *H100, *QUICK)
        self.assertAlmostEqual(group["as_is_us"] / float(row["time_us"]), 1, delta=0.02)
        self.assertEqual((group["advice"], group["copy_time_saved_us"]), ("as_is", 0))

    def test_only_neighbours_are_joined(self):
        copies = [copy(10 * at, 4096, correlation=2 * at + 1) for at in range(16)]

        def calls(name):
            return [event("cuda_runtime", name, 0, correlation=2 * at + 2) for at in range(16)]

        for between, runs, waits in (
            ([kernel(10 * at + 5, stream=20) for at in range(16)], 1, 0),
            ([kernel(75)], 2, 0),
            ([kernel(10 * at + 5) for at in range(16)], 16, 0),
            ([copy(10 * at + 5, None) for at in range(16)], 16, 0),
            (calls("cudaEventRecord"), 16, 0),
            (calls("cudaStreamSynchronize"), 16, 15),
        ):
            (group,) = self.groups(copies + between)
            self.assertEqual((group["runs"], group["host_waits"]), (runs, waits))
            self.assertEqual(group["batched_us"] is None, runs == 16)

    def test_a_call_of_another_process_says_nothing_of_a_copy(self):
        columns = "start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind, srcKind, dstKind"
        for process, is_advised in ((1, False), (2, True)):
            path = self.folder / f"{process}.sqlite"
            with contextlib.closing(sqlite3.connect(path)) as database:
                database.executescript(f"""
                    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({columns});
                    INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
                        (0, 500, 0, 7, 5, 1 << 24, 64, 1, 1, 2), (1000, 1500, 0, 7, 5, 1 << 24, 64, 1, 1, 2);
                    CREATE TABLE StringIds AS SELECT 1 AS id, 'cudaGraphLaunch' AS value;
                    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS
                        SELECT 1 AS nameId, 5 AS correlationId, {process} << 24 AS globalTid;""")
            if "built without SQLite" in self.xferlab("plan", path, *H100, code=None).stderr:
                self.skipTest("built without SQLite")
            [group] = self.document("tune", path, *H100, *QUICK)["groups"]
            self.assertEqual(group["graph_us"] is not None, is_advised)

    def test_a_batch_or_a_graph_is_not_advised_again(self):
        for name, column in (("cudaMemcpyBatchAsync", "batched_us"), ("cudaGraphLaunch", "graph_us")):
            events = [
                event("cuda_runtime", name, 0, correlation=1),
                *(copy(10 * i, 4096, correlation=1) for i in range(1, 33)),
            ]
            [group] = self.groups(events)
            self.assertFalse(group[column], name)
            self.assertLess(float(group["as_is_us"]), 50, name)

    def test_a_wait_for_a_value_ends_a_run(self):
        wait = event("cuda_driver", "cuStreamWaitValue32_v2", 5, correlation=2)
        [group] = self.groups([copy(0, 4096, correlation=1), wait, copy(10, 4096, correlation=3)])
        self.assertEqual(int(group["runs"]), 2)

    def test_a_replay_with_copies_missing_meets_no_bound(self):
        path = self.trace([copy(0, 4096), event("gpu_memcpy", f"Memcpy {UP}", 10)])
        done = self.xferlab("run", path, "--machine", "h100", "--set", "expect={max_time_us: 1000}", code=1)
        self.assertIn("only those copies", done.stderr)

    def test_what_it_cannot_do_is_refused(self):
        path = self.trace([copy(0, 64)])
        for setting in ("engine=kernel", "pace=recorded", "expect={max_time_us: 1}", "stream=[7, gpu0]"):
            self.xferlab("tune", path, *H100, "--set", setting, code=2)
        self.xferlab("tune", path, *H100, "-o", "tuned.yaml", code=2)


@unittest.skipUnless(SHARED.is_dir(), "needs ../shared/data/traces")
class RealTraces(ProfileTest):
    def test_counts_and_bytes_are_those_published(self):
        expected = collections.defaultdict(set)
        unsized = collections.Counter()
        row = r"^\| `(\S+)` \| (\wto\w \(.*\)) \| (\d+) \| (\d+) \| (\d+) \|"
        for name, direction, count, size, lost in re.findall(row, (SHARED / "SOURCES.md").read_text(), re.M):
            expected[name].add((direction, str(int(count) - int(lost)), size))
            unsized[name] += int(lost)
        self.assertEqual(len(expected), 8)
        for name, tallies in expected.items():
            with self.subTest(name):
                path = SHARED / (name.removesuffix(".gz") + ".gz")
                machine = "mi300x" if name.startswith("mi") else "h100"
                done = self.xferlab("run", path, "--machine", machine, "--only=copies", *QUICK, code=None)
                if "built without SQLite" in done.stderr:
                    self.skipTest("built without SQLite")
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(set(re.findall(r"(\wto\w \(.*?\)): (\d+) cop\w+, (\d+) bytes", done.stdout)), tallies)
                self.assertEqual(sum(map(int, re.findall(r"(\d+) copies with no size", done.stderr))), unsized[name])
        self.assertIn("no sizes", self.refusal(SHARED / "rocprofv3-memory-copy.csv"))


if __name__ == "__main__":
    unittest.main()
