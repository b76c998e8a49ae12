"""Descriptions on Python's arrays. Those of the class Generated run on the host here, and on each engine of a GPU."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from arrays import PACKAGES, between, draws, needs_gpu, needs_module, np, torch, xferlab
from program import wait_for

WORDS = 1 << 14  # of a generated buffer
MARGIN = 16


def one_test(**keys):
    return {"tests": [{"name": "t", "timeout": "60s", **keys}]}


def random_transfer(draw, names, kinds):
    """A transfer, and the same as a function of NumPy's arrays of f32."""
    kind = draw.choice(kinds)
    sources = draw.choice((2, 3)) if kind == "sum" else 1
    ends = draw.sample(names, sources + (2 if kind == "fan" else 1))
    rows = between(draw, 2, 40) if kind == "rows" else 1
    width = between(draw, 1, WORDS // 2 // rows)
    pitches = [width + draw.randrange(width + 1) for _ in ends]
    starts = [draw.randrange(WORDS - pitch * rows + 1) for pitch in pitches]
    texts = [f"{end}+{4 * start}" for end, start in zip(ends, starts, strict=True)]
    transfer = {"exchange": texts} if kind == "exchange" else {"from": texts[:sources], "to": texts[sources:]}
    if kind == "rows":
        transfer["rows"] = {"count": rows, "from_pitch": 4 * pitches[0], "to_pitch": 4 * pitches[1]}

    def effect(arrays):
        views = [
            arrays[end][start : start + pitch * rows].reshape(rows, pitch)[:, :width]
            for end, start, pitch in zip(ends, starts, pitches, strict=True)
        ]
        result = sum(views[:sources])
        if kind == "exchange":
            views[0][...] = views[1]
        for view in views[sources:]:
            view[...] = result

    return transfer | {"size": 4 * width}, set(ends), effect


def random_list(draw, places, engines):
    """A description, and what each of its transfers does. Those that share a buffer are ordered."""
    buffers = {f"b{i}": {"at": places[min(i, 1)], "size": 4 * WORDS} for i in range(draw.randint(4, 9))}
    transfers, effects, last_use = [], [], {}
    for number in range(draw.randint(1, 8)):
        engine = draw.choice(engines)
        kinds = ("copy", "fan", "rows") + (() if engine == "dma" else ("sum", "exchange"))
        transfer, ends, effect = random_transfer(draw, list(buffers), kinds)
        transfer |= {"name": f"t{number}", "engine": engine}
        if after := sorted({last_use[end] for end in ends if end in last_use}):
            transfer["after"] = after
        if "exchange" not in transfer:
            transfer["executor"] = draw.choice(("auto", "parallel", "b2b"))
        last_use |= dict.fromkeys(ends, transfer["name"])
        transfers.append(transfer)
        effects.append(effect)
    return one_test(buffers=buffers, transfers=transfers, prelaunch=draw.random() < 0.5), effects


def collective(pattern, ins, outs):
    """Changes the outputs as the pattern does."""
    ranks = len(ins)
    for rank, out in enumerate(outs):
        if pattern == "all-reduce":
            out[:] = sum(ins)
        elif pattern == "reduce-scatter":
            out[:] = sum(ins).reshape(ranks, -1)[rank]
        for peer in range(ranks) if pattern in ("all-gather", "all-to-all") else ():
            out.reshape(ranks, -1)[peer] = ins[peer] if pattern == "all-gather" else ins[peer].reshape(ranks, -1)[rank]


METHODS = (
    ("all-gather", {"executor": "parallel"}),
    ("all-gather", {"executor": "b2b", "algorithm": "ring"}),
    ("all-gather", {"algorithm": "hierarchical"}),
    ("all-gather", {"executor": "auto"}),
    ("all-to-all", {"algorithm": "ring"}),
    ("all-to-all", {"executor": "b2b"}),
    ("all-to-all", {"algorithm": "hierarchical"}),
    ("reduce-scatter", {"algorithm": "ring"}),
    ("all-reduce", {"algorithm": "direct"}),
    ("all-reduce", {"algorithm": "ring", "chunk_size": "4KiB"}),
)


class Generated:
    def check(self, description, places, words, effect, seed):
        """Launches twice on fresh numbers, and compares every word, with those around the arrays."""
        numbers = np.random.default_rng(seed)
        whole = {name: self.zeros(places[name], count + 2 * MARGIN) for name, count in words.items()}
        plan = xferlab.bind(description, {name: array[MARGIN:-MARGIN] for name, array in whole.items()})
        for _ in range(2):
            twins = {name: numbers.integers(-8, 9, len(array)).astype("float32") for name, array in whole.items()}
            for name, array in whole.items():
                self.store(array, twins[name])
            plan.launch()
            effect({name: twin[MARGIN:-MARGIN] for name, twin in twins.items()})
            for name, array in whole.items():
                self.assertTrue(np.array_equal(self.load(array), twins[name]), f"{name} of {json.dumps(description)}")

    def test_lists_of_transfers_do_what_numpy_does(self):
        for draw in draws(60):
            description, effects = random_list(draw, self.places, draw.choice(self.engines))
            places = {name: buffer["at"] for name, buffer in description["tests"][0]["buffers"].items()}

            def effect(arrays, effects=effects):
                for one in effects:
                    one(arrays)

            self.check(description, places, dict.fromkeys(places, WORDS), effect, draw.getrandbits(32))

    def test_collectives_do_what_numpy_does(self):
        place, chunk = self.places[1], 3 * 1024
        engines = [choice[0] for choice in self.engines if len(choice) == 1]
        for (pattern, method), engine, prelaunch in itertools.product(METHODS, engines, (False, True)):
            keys = method | {"pattern": pattern, "engine": engine, "prelaunch": prelaunch}
            words = {f"in{rank}": chunk * (1 if pattern == "all-gather" else 4) for rank in range(4)}
            words |= {f"out{rank}": chunk * (1 if pattern == "reduce-scatter" else 4) for rank in range(4)}

            def effect(arrays, pattern=pattern):
                collective(pattern, *([arrays[f"{side}{rank}"] for rank in range(4)] for side in ("in", "out")))

            with self.subTest(**keys):
                description = one_test(ranks=f"4@{place}", size=16 * chunk, **keys)
                self.check(description, dict.fromkeys(words, place), words, effect, 1)


COPY = one_test(size=4096, buffers={"a": "host0", "b": "host0"}, transfers=[{"from": "a", "to": "b"}])


def pair():
    return {"a": np.arange(1024, dtype="float32"), "b": np.zeros(1024, "float32")}


def run_alone(program):
    """In a process that has started no GPU."""
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONPATH": str(PACKAGES)})


def threads():
    return set(Path("/proc/self/task").iterdir())


def activity(tasks):
    """Their context switches and their processor time."""
    switches = [line for task in tasks for line in (task / "status").read_text().splitlines() if "ctxt" in line]
    return switches, [(task / "stat").read_text().rsplit(")")[-1].split()[11:13] for task in tasks]


@needs_module
class OnTheHost(Generated, unittest.TestCase):
    places = ("host0", "host0")
    engines = (("cpu",),)

    def zeros(self, _place, words):
        return np.zeros(words, "float32")

    def store(self, array, numbers):
        array[:] = numbers

    def load(self, array):
        return array

    def test_arrays_that_do_not_fit_are_refused(self):
        frozen, long = np.zeros(1024, "float32"), np.zeros(1500, "float32")
        frozen.flags.writeable = False
        for arrays, cause in (
            ({"a": frozen}, r"no array for 'b' \(4096 bytes on host0\)"),
            (pair() | {"c": frozen}, "no buffer 'c'; it has a, b"),
            (pair() | {"b": long}, "'b' has 4096 bytes, but its array has 6000"),
            (pair() | {"b": frozen}, "writes to 'b', but its array is read-only"),
            (pair() | {"b": np.zeros((32, 32), "float32").T}, "'b' is not contiguous"),
            (pair() | {"a": np.zeros(2048, "float32")[::2]}, "'a' is not contiguous"),
            ({"a": long[:1024], "b": long[-1024:]}, "'a' and 'b' overlap"),
            (pair() | {"b": "words"}, "expected an array"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                xferlab.bind(COPY, arrays)
        xferlab.bind(COPY, pair() | {"a": frozen}).launch()

    def test_a_sum_takes_only_its_own_type_or_bytes(self):
        sums = one_test(size=4096, buffers=dict.fromkeys("abc", "host0"), transfers=[{"from": ["a", "b"], "to": "c"}])
        for array, cause in (
            (np.zeros(1024, "int32"), "another type"),
            (np.zeros(2048, "float16"), "another type, of 2 bytes"),
            (np.zeros(1024, "f2,f2"), "another type"),
            (np.zeros(4096, "uint8"), "holds the bits"),
            (np.zeros(1024, "uint32"), "holds the bits"),
            (np.zeros(4097, "uint8")[1:].view("float32"), "multiple of 4 bytes"),
        ):
            with self.assertRaisesRegex(ValueError, cause):
                xferlab.bind(sums, pair() | {"c": array})
        halves = {name: np.full(2048, 1.5, "float16") for name in "abc"}
        with self.assertRaisesRegex(ValueError, "as bf16"):
            xferlab.bind(sums, halves, set={"dtype": "bf16"})
        xferlab.bind(sums, halves | {"a": halves["a"].view("uint8")}, set={"dtype": "f16"}).launch()
        self.assertTrue((halves["c"] == 3).all())

    def test_one_case_must_be_chosen(self):
        both = {"tests": [COPY["tests"][0] | {"workers": [1, 2]}, COPY["tests"][0] | {"name": "other"}]}
        with self.assertRaisesRegex(ValueError, "has 3: t/.*'only'.*'set'.*'case_id'") as refusal:
            xferlab.bind(both, pair())
        self.assertIn(xferlab.bind(both, pair(), only="other").case_id, str(refusal.exception))
        chosen = xferlab.bind(both, pair(), only=["t"], set={"workers": np.int64(2)})
        self.assertRegex(chosen.case_id, "^t")
        self.assertRegex(xferlab.bind(both, pair(), case_id="t/size=4KiB/workers=2").case_id, "workers=2")
        with self.assertRaisesRegex(ValueError, "no case to bind.*requires 99 NUMA nodes"):
            xferlab.bind({"tests": [COPY["tests"][0] | {"requires": {"hosts": 99}}]}, pair())
        with self.assertRaisesRegex(ValueError, "no gpu0.*'gpus' names: none"):
            xferlab.bind(one_test(size=4096, transfers=[{"from": "host0", "to": "gpu0"}]), pair())

    def test_a_file_with_bare_places_and_a_buffer_of_the_plans_own(self):
        arrays = pair()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "relay.yaml")
            path.write_text(
                "tests: [{name: t, size: 4K, buffers: {bounce: host0}, transfers: "
                "[{name: out, from: host0, to: bounce}, {name: back, from: bounce, to: host0, after: out}]}]"
            )
            xferlab.bind(path, {"out.from": arrays["a"], "bounce": None, "back.to": arrays["b"]}).launch()
        self.assertTrue(np.array_equal(arrays["b"], np.arange(1024)))

    def test_an_all_gather_works_in_place(self):
        outs = [np.full((3, 256), rank, "int32") for rank in range(3)]
        arrays = {f"out{rank}": out for rank, out in enumerate(outs)} | {f"in{r}": outs[r][r] for r in range(3)}
        xferlab.bind(one_test(pattern="all-gather", ranks=3, size=3072), arrays).launch()
        self.assertTrue(all((out == np.arange(3)[:, None]).all() for out in outs))

    def test_an_all_gather_that_is_only_partly_in_place_is_refused(self):
        outs = [np.zeros((2, 256), "int32") for _ in range(2)]
        arrays = {"out0": outs[0], "out1": outs[1], "in0": outs[0][0], "in1": np.ones(256, "int32")}
        with self.assertRaisesRegex(ValueError, "overlap"):
            xferlab.bind(one_test(pattern="all-gather", ranks=2, size=2048), arrays)

    def test_own_chunks_arrive_in_a_gather_a_matrix_and_a_step_unless_they_are_turned_off(self):
        ins = [np.arange(48, dtype="int32") + 100 * rank for rank in range(2)]
        halves = [np.concatenate([ins[0][part], ins[1][part]]) for part in (slice(24), slice(24, 48))]
        step = {"name": "s", "pattern": "all-to-all"}
        for keys, prefix, wanted in (
            ({"pattern": "gather", "size": 384}, "", [np.concatenate(ins)]),
            ({"pattern": "gather", "size": 384, "own_chunk": False}, "", [np.concatenate([0 * ins[0], ins[1]])]),
            ({"transfers": [step], "size": 192}, "step1_", halves),
            (
                {"pattern": "all-to-all", "matrix": [[64, 128], [64, 128]]},
                "",
                [np.concatenate([one[part] for one in ins]) for part in (slice(16), slice(16, 48))],
            ),
        ):
            with self.subTest(str(keys)):
                outs = [np.zeros_like(one) for one in wanted]
                arrays = {
                    f"{prefix}{side}{r}": one for side, own in (("in", ins), ("out", outs)) for r, one in enumerate(own)
                }
                if "own_chunk" in keys:
                    del arrays["in0"]
                xferlab.bind(one_test(ranks=2, **keys), arrays).launch()
                self.assertEqual([one.tolist() for one in outs], [one.tolist() for one in wanted])

    def test_threads_share_a_plan_and_it_keeps_its_arrays(self):
        adds = one_test(size=4096, buffers=dict.fromkeys("ab", "host0"), transfers=[{"from": ["a", "b"], "to": "b"}])
        arrays = pair()
        source = weakref.ref(arrays["a"])
        plan = xferlab.bind(adds, arrays)
        del arrays["a"]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(xferlab.BoundPlan.launch, [plan] * 30))
        self.assertTrue(plan.blocks and np.array_equal(arrays["b"], 30 * np.arange(1024)))
        del plan
        self.assertIsNone(source())

    def test_the_interpreter_is_released_during_a_launch(self):
        plan = xferlab.bind(one_test(transfers=[{"compute": "300ms", "on": "host0"}]), {})
        with ThreadPoolExecutor(1) as pool:
            launch, looks = pool.submit(plan.launch), 0
            while not launch.done():
                time.sleep(0.001)
                looks += 1
        self.assertGreater(looks, 5)

    def test_no_thread_wakes_between_launches(self):
        others = threads()
        plan = xferlab.bind(COPY, pair(), set={"prelaunch": True})
        plan.launch()

        def is_still():
            before = activity(threads() - others)
            time.sleep(0.25)
            return activity(threads() - others) == before

        self.assertTrue(threads() - others and any(is_still() for _ in range(20)))

    def test_a_forked_child_is_told_to_bind_again(self):
        run_alone(f"""
import os, signal, numpy, xferlab
def bound():
    return xferlab.bind({COPY}, dict(a=numpy.ones(512), b=numpy.zeros(512)))
plan = bound()
if os.fork() == 0:
    signal.alarm(60)
    try:
        plan.launch()
    except ValueError as error:
        del plan
        bound().launch()
        os._exit("bind it again" not in str(error))
    os._exit(1)
assert os.wait()[1] == 0
""")

    def test_it_sets_no_variable_handler_or_affinity_and_starts_no_gpu(self):
        run_alone(f"""
import ctypes, os, re, numpy
def state():
    variables = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    count = next(i for i in range(10000) if variables[i] is None)
    caught = int(re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1], 16)
    return variables[:count], caught & 0x7FFFFFFF, os.sched_getaffinity(0)
before = state()
import xferlab
plan = xferlab.bind({COPY}, dict(a=numpy.ones(512), b=numpy.zeros(512)))
plan.launch()
assert state() == before
assert not re.search("libcuda|libamdhip|libnccl|libxferlab-", open("/proc/self/maps").read())
""")


def hold():
    """Keeps the current stream busy for a few tenths of a second."""
    torch.cuda._sleep(600_000_000)


def relay(engine, prelaunch, words):
    """Carries a to c, through a buffer of the plan's own."""
    transfers = [{"name": "first", "from": "a", "to": "b"}, {"from": "b", "to": "c", "after": "first"}]
    buffers = dict.fromkeys("abc", "gpu0")
    return one_test(size=4 * words, buffers=buffers, transfers=transfers, engine=engine, prelaunch=prelaunch)


WAYS = tuple(itertools.product(("dma", "kernel"), (False, True)))


@needs_gpu
class OnAGpu(Generated, unittest.TestCase):
    places = ("host0", "gpu0")
    engines = (("dma",), ("kernel",), ("dma", "kernel"))

    def zeros(self, place, words):
        return torch.zeros(words, device="cuda") if place == "gpu0" else torch.zeros(words).pin_memory()

    def store(self, array, numbers):
        array.copy_(torch.from_numpy(numbers))

    def load(self, array):
        torch.cuda.current_stream().synchronize()
        return array.cpu().numpy()

    def bound_relay(self, engine, prelaunch, words=1 << 18):
        first, last = torch.ones(words, device="cuda"), torch.zeros(words, device="cuda")
        plan = xferlab.bind(relay(engine, prelaunch, words), {"a": first, "b": None, "c": last})
        plan.launch()
        # A kernel's first launch loads it, which waits for the GPU.
        self.assertEqual((last.clone().add_(first) != first.fill_(2)).sum().item(), 0)
        last.zero_()
        torch.cuda._sleep(1)
        torch.cuda.synchronize()
        return plan, first, last

    def test_a_launch_follows_a_busy_stream_and_does_not_block(self):
        for way, stream in itertools.product(WAYS, (torch.cuda.Stream(), torch.cuda.default_stream())):
            with self.subTest(way=way, stream=stream):
                plan, first, last = self.bound_relay(*way)
                self.assertFalse(plan.blocks)
                with torch.cuda.stream(stream):
                    hold()
                    first.fill_(7)
                    plan.launch()
                    self.assertFalse(stream.query())
                    self.assertEqual((last != 7).sum().item(), 0)

    def test_many_launches_on_two_streams_keep_their_order(self):
        streams = (torch.cuda.Stream(), torch.cuda.Stream())
        for way in WAYS:
            with self.subTest(way=way):
                plan, first, last = self.bound_relay(*way, words=1 << 14)
                total = torch.zeros_like(last)
                torch.cuda.synchronize()
                with torch.cuda.stream(streams[0]):
                    hold()  # so that more is submitted than a stream holds
                for turn in range(1500):
                    stream = streams[turn // 100 % 2]
                    if turn % 100 == 0:
                        stream.wait_stream(streams[1 - turn // 100 % 2])
                    with torch.cuda.stream(stream):
                        first.fill_(turn)
                        plan.launch(stream)
                        total.add_(last)
                torch.cuda.synchronize()
                self.assertEqual((total != sum(range(1500))).sum().item(), 0)

    def test_launches_on_unrelated_streams_do_not_overlap(self):
        adds = one_test(size="4MiB", buffers=dict.fromkeys("ab", "gpu0"), transfers=[{"from": ["a", "b"], "to": "b"}])
        arrays = {"a": torch.ones(1 << 20, device="cuda"), "b": torch.zeros(1 << 20, device="cuda")}
        plan = xferlab.bind(adds, arrays, set={"engine": "kernel"})
        torch.cuda.synchronize()
        streams = [torch.cuda.Stream() for _ in range(12)]
        for turn in range(240):
            plan.launch(streams[turn % 12], max_blocks=(None, 1, 8)[turn % 3])
        torch.cuda.synchronize()
        self.assertEqual((arrays["b"] != 240).sum().item(), 0)

    def test_plans_whose_kernels_fill_the_gpu_take_turns(self):
        bound = [(*self.bound_relay("kernel", False, words=1 << 24), torch.cuda.Stream()) for _ in range(3)]
        for _, (plan, _, _, stream) in itertools.product(range(50), bound):
            plan.launch(stream)
        torch.cuda.synchronize()
        self.assertEqual([(last != 2).sum().item() for _, _, last, _ in bound], [0, 0, 0])

    def test_a_plan_and_its_arrays_may_be_dropped_in_flight(self):
        for engine in ("dma", "kernel"):
            plan, first, last = self.bound_relay(engine, True)
            alive = weakref.ref(first)
            hold()
            plan.launch()
            del plan, first
            self.assertIsNotNone(alive())
            self.assertEqual((last != 2).sum().item(), 0)
            wait_for(lambda alive=alive: alive() is None)

    def test_pageable_memory_blocks_after_the_stream(self):
        source, result = torch.zeros(1 << 20, device="cuda"), np.zeros(1 << 20, "float32")
        down = one_test(size="4MiB", buffers={"a": "gpu0", "b": "host0:pageable"}, transfers=[{"from": "a", "to": "b"}])
        for value, engine in enumerate(("dma", "staged"), 1):
            plan = xferlab.bind(down, {"a": source, "b": result}, set={"engine": engine})
            hold()
            source.fill_(value)
            plan.launch()
            self.assertTrue(plan.blocks and (result == value).all())

    def test_wrong_memory_and_a_capture_are_refused(self):
        plan, first, last = self.bound_relay("kernel", False)
        with self.assertRaisesRegex(ValueError, "'c' is on gpu0, but its array is on the host"):
            xferlab.bind(relay("dma", False, len(first)), {"a": first, "b": None, "c": last.cpu()})
        up = one_test(size=4 * len(first), buffers={"a": "host0", "b": "gpu0"}, transfers=[{"from": "a", "to": "b"}])
        with self.assertRaisesRegex(ValueError, "its array is pageable"):
            xferlab.bind(up, {"a": first.cpu(), "b": last})
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            last.zero_()
            with self.assertRaisesRegex(ValueError, "cannot be captured"):
                plan.launch()
        plan.launch()
        self.assertEqual((last != 2).sum().item(), 0)


if __name__ == "__main__":
    unittest.main()
