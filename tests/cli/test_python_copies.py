"""The Python module's copies. Those of the class Generated run on the host here, and in all memory on a GPU."""

import gc
import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

from arrays import (
    ANYWHERE,
    ON_HOST,
    PACKAGES,
    TYPES,
    Memory,
    between,
    cupy,
    draws,
    needs_gpu,
    needs_module,
    np,
    random_pair,
    random_shape,
    torch,
    xferlab,
)
from program import ROOT, wait_for

SHARE = float(os.environ.get("XFERLAB_SHARE", 1))  # of the generated calls, for a run under a slow checker


class Generated:
    kinds = ON_HOST

    def two_kinds(self, draw):
        return draw.choice(self.kinds), draw.choice(self.kinds)

    def cap(self, draw, size):
        return draw.choice((None, None, None, 1, 8, 0 if size < 4096 else None))

    def assert_right(self, *memories):
        for memory in memories:
            self.assertTrue(memory.is_right(), memories[:2])

    def test_copy_equals_numpy_and_leaves_the_bytes_around(self):
        for trial, draw in enumerate(draws(int(4000 * SHARE))):
            to, source = random_pair(draw, self.two_kinds(draw), 24 << 20 if trial % 50 == 0 else 256 << 10)
            xferlab.copy(to.view, source.view, max_blocks=self.cap(draw, to.expected.size))
            to.expected[...] = source.expected
            self.assert_right(to, source)

    def test_lists_equal_numpy_whether_bound_or_not(self):
        for trial, draw in enumerate(draws(int(400 * SHARE))):
            kinds, mixed = self.two_kinds(draw), draw.random() < 0.2
            count, most = (2500, 64) if trial % 100 == 1 else (draw.randrange(12), 64 << 10)
            pairs = [random_pair(draw, self.two_kinds(draw) if mixed else kinds, most) for _ in range(count)]
            ends = [to.view for to, _ in pairs], [source.view for _, source in pairs]
            cap = self.cap(draw, sum(to.expected.size for to, _ in pairs))
            xferlab.CopyList(*ends).copy(max_blocks=cap) if trial % 2 else xferlab.copy_many(*ends, max_blocks=cap)
            for to, source in pairs:
                to.expected[...] = source.expected
                self.assert_right(to, source)

    def indices(self, draw, numbers, may_be_on_gpu):
        own = np.array(
            numbers, draw.choice(("int32", "int64", "uint16" if max(numbers, default=0) < 1 << 16 else "uint32"))
        )
        if may_be_on_gpu and own.itemsize > 2 and draw.random() < 0.5:
            return draw.choice((cupy.asarray, lambda a: torch.from_numpy(np.repeat(a, 2)).cuda()[::2]))(own)
        return draw.choice((list, tuple, lambda _: own, lambda _: own[::-1].copy()[::-1]))(numbers)

    def test_pages_equal_numpy_in_any_layout_and_range_of_layers(self):
        for trial, draw in enumerate(draws(int(600 * SHARE))):
            layers, pool, most = draw.choice(
                ((3, 40, 20_000), (90, 9, 600), (1, 70_000, 8), (1100, 2, 8))[: 1 + trial % 4]
            )
            dtype, kinds = draw.choice(TYPES), self.two_kinds(draw)
            page = random_shape(draw, between(draw, 1, most) // np.dtype(dtype).itemsize)
            page_first = draw.random() < 0.5, draw.random() < 0.5
            to, source = (
                Memory(draw, kind, (pool, layers, *page) if first else (layers, pool, *page), dtype)
                for kind, first in zip(kinds, page_first, strict=True)
            )

            def by_layer(array, first):
                return array.swapaxes(0, 1) if first else array

            pages = xferlab.Pages(list(by_layer(to.view, page_first[0])), by_layer(source.view, page_first[1]))
            for _ in range(2):
                count = draw.choice((pool, draw.randrange(pool + 1)))
                written, read = draw.sample(range(pool), count), draw.choices(range(pool), k=count)
                if draw.random() < 0.3:
                    written = read = sorted(written)
                begin = draw.choice((0, draw.randrange(layers)))
                some = draw.choice((None, range(begin, draw.randint(begin, layers))))
                cap = self.cap(draw, to.expected.size)
                on_gpu = cap != 0 and any(kind in ("gpu torch", "cupy") for kind in kinds)
                pages.copy(
                    self.indices(draw, written, on_gpu), self.indices(draw, read, on_gpu), layers=some, max_blocks=cap
                )
                part = slice(None) if some is None else slice(some.start, some.stop)
                theirs = by_layer(source.expected, page_first[1])[part, read]
                by_layer(to.expected, page_first[0])[part, written] = theirs
                self.assert_right(to, source)
            pages.check()

    def test_several_threads_copy_at_once(self):
        def work(draw):
            to, source = random_pair(draw, self.two_kinds(draw), 8 << 20)
            stream = None if self.kinds == ON_HOST else torch.cuda.Stream()
            self.assert_right(to, source)  # which also waits for them to be filled
            xferlab.copy(to.view, source.view, stream=stream)
            to.expected[...] = source.expected
            self.assert_right(to, source)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(work, draws(int(120 * SHARE))))


@needs_module
class OnTheHost(Generated, unittest.TestCase):
    def test_overlap_is_refused_exactly_when_numpy_finds_it(self):
        outcomes = set()
        for draw in draws(3000):
            memory = np.arange(400, dtype="int16")
            shape = tuple(draw.randint(1, 4) for _ in range(draw.randint(1, 3)))
            to, source = (
                np.ndarray(shape, "int16", memory, draw.randint(300, 400), [draw.randint(-30, 30) for _ in shape])
                for _ in range(2)
            )
            starts = sorted(np.dot(at, to.strides) for at in itertools.product(*map(range, shape)))
            is_bad = np.shares_memory(to, source) or any(b - a < 2 for a, b in itertools.pairwise(starts))
            outcomes.add(is_bad)
            if is_bad:
                self.assertRaisesRegex(ValueError, "overlaps", xferlab.copy, to, source)
                self.assertRaisesRegex(ValueError, "overlaps", xferlab.copy_many, [to], [source])
                np.testing.assert_array_equal(memory, np.arange(400))
            else:
                xferlab.copy(to, source)
                np.testing.assert_array_equal(to, source)
        self.assertEqual(outcomes, {False, True})

    def test_a_bad_pair_is_named_and_nothing_of_its_list_moves(self):
        first, ones, frozen = np.zeros(4), np.ones(4), np.zeros(4)
        frozen.flags.writeable = False
        for to, source, cause in (
            (np.zeros(3), ones, r"in pair 1, the destination has shape \(3\), and the source \(4\)"),
            (np.zeros((4, 1)), ones, "has shape"),
            (np.zeros(4, "int64"), ones, "different types"),
            (np.zeros(4, ">f8"), ones, "different types"),
            (frozen, ones, "read-only"),
            (np.zeros(4), first, "destination 0 overlaps source 1"),
            (first[::-1], ones, "destination . overlaps destination ."),
            (np.zeros(4, object), np.zeros(4, object), "Python objects"),
            ([0, 0, 0, 0], ones, "expected an array .* got list"),
        ):
            self.assertRaisesRegex(ValueError, cause, xferlab.copy_many, [first, to], [ones, source])
            self.assertFalse(first.any())
        self.assertRaisesRegex(ValueError, "1 destination and 0 sources", xferlab.copy_many, [first], [])
        self.assertRaisesRegex(ValueError, "max_blocks", xferlab.copy, first, ones, max_blocks=-1)
        self.assertRaisesRegex(ValueError, "stream", xferlab.copy, first, ones, stream="default")

    def test_bad_indices_are_refused_before_a_page_moves(self):
        to, source = np.zeros((2, 5, 3)), np.ones((2, 7, 3))
        pages = xferlab.Pages(to, source)
        for error, cause, arguments, options in (
            (IndexError, "destination index 1 is 5, and the pool has 5 pages", ([0, 5], [0, 1]), {}),
            (IndexError, "source index 1 is -1", ([0, 1], [0, -1]), {}),
            (IndexError, "source index 0", ([0], [1 << 70]), {}),
            (IndexError, "source index 0", ([0], np.array([1 << 32])), {}),
            (ValueError, "destination page 2 is named twice", ([2, 1, 2], [0, 1, 2]), {}),
            (ValueError, "1 destination and 2 sources", ([0], [0, 1]), {}),
            (ValueError, "whole numbers", ([0.0], [0]), {}),
            (ValueError, "whole numbers", (np.array([True]), [0]), {}),
            (IndexError, "layers from 1 up to 3", ([0], [0]), {"layers": range(1, 3)}),
            (ValueError, "step of 1", ([0], [0]), {"layers": range(0, 2, 2)}),
        ):
            self.assertRaisesRegex(error, cause, pages.copy, *arguments, **options)
            self.assertFalse(to.any())
        pages.copy([2], [6], layers=1)
        self.assertEqual(np.argwhere(to[..., 0]).tolist(), [[1, 2]])

    def test_pools_must_fit_one_another_and_overlap_only_by_being_one(self):
        pool = np.arange(48.0).reshape(2, 6, 4)
        for to, source, cause in (
            (pool[0], pool[1], r"write \[pool\]"),
            ([pool[0]], pool.copy(), "has 1 layer, and the source 2"),
            (pool[..., :3], pool.copy(), "in a page of layer 0"),
            ([pool[0], pool[1, :5]], pool.copy(), "destination layer 1 has 5 pages"),
            ([pool[0], pool[0]], pool.copy(), "destination layers . and . overlap"),
            (pool[:, 1:], pool[:, :5], "destination layer 0 overlaps source layer 0"),
        ):
            self.assertRaisesRegex(ValueError, cause, xferlab.Pages, to, source)
        within = xferlab.Pages(pool, pool)
        self.assertRaisesRegex(ValueError, "page 1 is both", within.copy, [0, 1], [1, 2])
        within.copy([0, 1], [5, 5])
        np.testing.assert_array_equal(pool[:, 0], pool[:, 5])

    def test_explain_shows_that_neighbours_are_merged(self):
        to, source = np.zeros((3, 64, 128)), np.ones((3, 64, 128))
        pages = xferlab.Pages(to, source)
        self.assertRegex(pages.explain([4, 5, 6, 9], [0, 1, 2, 3]), "^cpu: 12KiB in 6 runs, pageable memory to")
        self.assertRegex(xferlab.CopyList(to, source).explain(), "^cpu: 192KiB in 1 run,")
        self.assertRegex(xferlab.explain(to.T, source.T), " in 1 run,")
        self.assertRegex(xferlab.explain(to[:0], source[:0]), "^nothing")
        self.assertFalse(to.any())

    def test_an_array_may_come_by_dlpack_alone_or_be_any_buffer(self):
        class Foreign:
            def __init__(self, array):
                self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

        to = np.zeros((3, 4), "float32")
        xferlab.copy(Foreign(to[:, ::2]), np.ones((3, 2), "float32"))
        self.assertEqual(to[0].tolist(), [1, 0, 1, 0])
        text = bytearray(3)
        xferlab.copy(text, b"abc")
        self.assertEqual(text, b"abc")

    def test_no_thread_runs_between_calls_and_a_forked_child_still_copies(self):
        to, source = np.zeros(32 << 20, "uint8"), np.ones(32 << 20, "uint8")
        xferlab.copy(to, source)
        wait_for(lambda: (before := time.process_time(), time.sleep(0.1)) and time.process_time() - before < 0.01)

        def child():
            xferlab.copy(to, source + 1)
            os._exit(0 if (to == 2).all() else 1)

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(60)
        self.assertEqual(process.exitcode, 0)

    def test_it_sets_no_variable_or_handler_and_starts_no_gpu(self):
        program = """
import ctypes, os, re, numpy
def state():
    variables = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    count = next(i for i in range(10000) if variables[i] is None)
    caught = int(re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1], 16)
    return variables[:count], caught & 0x7FFFFFFF  # the C library has signals of its own for threads
before = state()
import xferlab
xferlab.copy(numpy.zeros(1 << 22), numpy.ones(1 << 22))
assert state() == before
assert not re.search("libcuda|libamdhip|libxferlab-", open("/proc/self/maps").read())
"""
        subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONPATH": str(PACKAGES)})


def hold(stream=None):
    """Keeps a stream busy for a few tenths of a second."""
    with torch.cuda.stream(stream):
        torch.cuda._sleep(600_000_000)


@needs_gpu
class OnAGpu(Generated, unittest.TestCase):
    kinds = ANYWHERE

    def setUp(self):
        self.pinned = torch.arange(1 << 20, dtype=torch.float32).reshape(1024, -1).pin_memory()
        self.gpu = torch.zeros(1024, 1024, device="cuda")
        xferlab.copy(self.gpu[:, :100], self.pinned[:, :100])  # the first launch loads its kernel
        self.gpu.zero_()
        torch.cuda.synchronize()

    def test_a_call_goes_on_the_frameworks_current_stream_and_does_not_block(self):
        ours, theirs = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
        for stream, current, to in (
            (ours, torch.cuda.stream(ours), self.gpu),
            (torch.cuda.ExternalStream(theirs.ptr), theirs, cupy.from_dlpack(self.gpu)),
        ):
            self.assertFalse(self.gpu.zero_().any().item())  # which loads that kernel, and waits
            hold(stream)
            with current:
                xferlab.copy(to[:, :100], self.pinned.numpy()[:, :100])
            self.assertFalse(self.gpu.any().item())
            self.assertFalse(stream.query())
            stream.synchronize()
            self.assertTrue(torch.equal(self.gpu[:, :100].cpu(), self.pinned[:, :100]))

    def test_a_copy_between_host_buffers_follows_a_download_into_one(self):
        last = np.ones((1024, 1024), "float32")
        hold()
        xferlab.copy(self.pinned, self.gpu)
        xferlab.copy(last, self.pinned)
        self.assertFalse(last.any())

    def test_arrays_live_while_in_flight_and_no_longer(self):
        source = self.pinned.clone().pin_memory()
        alive = weakref.ref(source)
        hold()
        xferlab.copy(self.gpu, source)
        del source
        gc.collect()
        time.sleep(0.05)
        self.assertIsNotNone(alive())
        torch.cuda.synchronize()
        wait_for(lambda: alive() is None)

    def test_other_threads_run_while_a_call_waits(self):
        ticks = []
        timer = threading.Timer(0.05, lambda: ticks.append(torch.cuda.default_stream().query()))
        hold()
        timer.start()
        xferlab.copy(np.empty((1024, 1024), "float32"), self.gpu)
        self.assertEqual(ticks, [False])

    def test_a_graph_repeats_its_calls_with_the_data_and_gpu_indices_of_the_time(self):
        back, pool = torch.zeros_like(self.pinned).pin_memory(), torch.zeros_like(self.gpu)
        pages, slots = xferlab.Pages([pool], [self.gpu]), torch.zeros(1, dtype=torch.int64, device="cuda")
        graph = torch.cuda.CUDAGraph()
        xferlab.copy(pool, self.gpu)  # so that the releasing thread looks at an event during the capture
        with torch.cuda.graph(graph):
            xferlab.copy(self.gpu[:, :7], self.pinned[:, :7])
            xferlab.copy_many(
                [self.gpu[0, 7:], self.gpu[1:, 7:]], [self.pinned[0, 7:], self.pinned[1:, 7:]], max_blocks=0
            )
            pages.copy(slots, [5])
            xferlab.copy(back, pool)
            time.sleep(0.02)
            self.assertRaisesRegex(ValueError, "pageable .* graph", xferlab.copy, self.gpu, self.pinned.clone())
        for slot in (3, 9):
            self.pinned += 1
            slots.fill_(slot)
            graph.replay()
            torch.cuda.synchronize()
            self.assertTrue(torch.equal(back[slot], self.pinned[5]))

    def test_a_bad_index_on_the_gpu_writes_nothing_outside_and_is_reported_once(self):
        pages = xferlab.Pages([self.gpu[8:16]], [self.pinned[1:9]])
        for to, source in (([1, 8], [0, 0]), ([1, -1], [0, 0]), ([1, 2], [0, 8]), ([1, 1 << 32], [0, 0])):
            pages.copy(torch.tensor(to).cuda(), torch.tensor(source).cuda())
            self.assertRaisesRegex(IndexError, "out of range", pages.check)
            pages.check()
            self.assertEqual(self.gpu.any(dim=1).nonzero().tolist(), [[9]])
        pages.copy(torch.tensor([3, 3]).cuda(), [0, 1])
        torch.cuda.synchronize()
        self.assertRaisesRegex(ValueError, "twice", pages.copy, [0], [0])
        within = xferlab.Pages([self.gpu], [self.gpu])
        within.copy(torch.tensor([1, 2]).cuda(), torch.tensor([2, 3]).cuda())
        self.assertRaisesRegex(ValueError, "both", within.check)

    def test_the_cap_holds_for_every_kernel(self):
        def grids(cap):
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
                xferlab.copy(self.gpu[:, :100], self.pinned[:, :100], max_blocks=cap)
                xferlab.copy(self.gpu[:, :100], self.pinned[:, :100].clone(), max_blocks=cap)
                xferlab.Pages([self.gpu], [self.pinned]).copy(range(0, 900, 2), range(450), max_blocks=cap)
                torch.cuda.synchronize()
            with tempfile.NamedTemporaryFile("r", suffix=".json") as file:
                profile.export_chrome_trace(file.name)
                with open(file.name) as trace:
                    return [e["args"]["grid"][0] for e in json.load(trace)["traceEvents"] if e.get("cat") == "kernel"]

        self.assertEqual(max(grids(3)), 3)
        self.assertEqual(grids(0), [])

    def test_the_example_of_a_kv_cache(self):
        command = [sys.executable, ROOT / "examples/offload/offload.py"]
        shown = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(PACKAGES)}, text=True)
        self.assertIn("came back whole", shown)

    def test_copies_of_several_gib_are_cut_into_launches(self):
        source = torch.randint(256, (3, (1 << 30) + 5), dtype=torch.uint8, device="cuda")
        to = torch.zeros_like(source)
        for call in (
            lambda: xferlab.copy(to[:, 1:], source[:, :-1]),
            lambda: xferlab.copy_many(to[:, 1:], source[:, :-1]),
            lambda: xferlab.Pages([to[:, 1:]], [source[:, :-1]]).copy([2, 0, 1], [2, 0, 1]),
            lambda: [xferlab.copy(to[:, 1 + odd :: 2], source[:, odd:-1:2]) for odd in (0, 1)],
        ):
            to.zero_()
            call()
            self.assertTrue(torch.equal(to[:, 1:], source[:, :-1]) and not to[:, 0].any())

    def test_tensors_whose_memory_is_not_their_value_are_refused(self):
        numbers = torch.ones(4, dtype=torch.complex64, device="cuda")
        for source in (numbers.conj(), numbers.conj().imag, numbers.to_sparse(), numbers.to("meta")):
            self.assertRaises(ValueError, xferlab.copy, torch.zeros(4, dtype=source.dtype, device="cuda"), source)
        weights = torch.nn.Parameter(torch.zeros(4, dtype=torch.bfloat16, device="cuda"))
        self.assertRaisesRegex(ValueError, "types", xferlab.copy, weights, torch.ones(4, dtype=torch.float16))
        xferlab.copy(weights, torch.ones(4, dtype=torch.bfloat16))
        self.assertEqual(weights.tolist(), [1] * 4)


if __name__ == "__main__":
    unittest.main()
