"""MSCCL XML as a description."""

import re
import unittest
from xml.etree import ElementTree

from program import QUICK, ROOT, ProgramTest

PUBLISHED = ROOT.parent / "shared/data/msccl"
PAIR = (ROOT / "tests/fuzz/corpus/description/msccl.xml").read_text()
MISS = r"out\d+\.\d+ would hold .*, and should hold in\d+\.\d+"


def step(kind, source="i0", destination="o0", count=1):
    ends = {"srcbuf": source[0], "srcoff": source[1:], "dstbuf": destination[0], "dstoff": destination[1:]}
    return {"type": kind, **ends, "cnt": count, "depid": -1, "deps": -1, "hasdep": 0}


def ring(coll, gpus, chunks, steps_of, inplace=0):
    """A block for each GPU, which sends to the next."""

    def add(parent, tag, **attributes):
        return ElementTree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})

    algo = add(ElementTree.Element("_"), "algo", coll=coll, ngpus=gpus, nchunksperloop=chunks, inplace=inplace)
    for rank in range(gpus):
        gpu = add(algo, "gpu", id=rank, s_chunks=chunks)
        block = add(gpu, "tb", id=0, send=(rank + 1) % gpus, recv=(rank - 1) % gpus, chan=0)
        for number, attributes in enumerate(steps_of(rank)):
            add(block, "step", s=number, **attributes)
    return ElementTree.tostring(algo, encoding="unicode").replace("><", ">\n<")


def gather(rank, inplace=0):
    own = [] if inplace else [step("cpy", "i0", f"o{2 * rank}", 2)]
    passed = [step(kind, "i0", f"o{(rank - hop) % 3 * 2}", 2) for hop, kind in ((1, "rcs"), (2, "r"))]
    return [*own, step("s", count=2), *passed]


def scatter(rank):
    return [step(kind, f"i{(rank - hop) % 3}") for hop, kind in ((1, "s"), (2, "rrs"), (3, "rrc"))]


def trade(rank):
    """In place: what it sends is overwritten by what it receives."""
    return [step("s", f"i{1 - rank}"), step("r", "i0", f"o{1 - rank}")]


class Msccl(ProgramTest):
    def valid_row(self, path, ranks, *more):
        [row] = self.document("run", path, "--set", f"ranks={ranks}", *QUICK, *more)["cases"]
        self.assertEqual((row["status"], row["validated"]), ("ok", True), row["reason"])
        self.assertNotIn("not validated", row["note"])
        self.assertIsNotNone(row["busbw_gb_per_s"])
        return row

    def refusal(self, text, *more):
        return self.xferlab("plan", self.write("wrong.xml", text), *more, code=2).stderr

    def published(self):
        if not PUBLISHED.is_dir():
            self.skipTest("../shared/data/msccl was not found")
        paths = sorted(PUBLISHED.glob("*.xml"))
        self.assertEqual(len(paths), 14)
        return paths

    def test_each_collective_in_place_and_out_of_place(self):
        for text, gpus, goal in (
            (PAIR, 2, "all-reduce"),
            (ring("allgather", 3, 6, gather), 3, "all-gather"),
            (ring("allgather", 3, 6, lambda rank: gather(rank, 1), 1), 3, "all-gather"),
            (ring("reducescatter", 3, 3, scatter), 3, "reduce-scatter"),
            (ring("reduce_scatter", 3, 3, scatter, 1), 3, "reduce-scatter"),
            (ring("alltoall", 2, 2, trade, 1), 2, "all-to-all"),
        ):
            with self.subTest(text[:100]):
                row = self.valid_row(self.write("s.xml", text), f"{gpus}@host0", "--set", "size=100001")
                self.assertEqual(row["goal"], goal)

    def test_it_is_an_ordinary_description(self):
        self.write("pair", "\ufeff" + PAIR.replace("\n", "\r\n"))
        self.write("more.yaml", "extends: pair\ntests: [{name: pair, size: 8K}]")
        self.assertEqual(self.valid_row("more.yaml", "2@host0", "--set", "engine=cpu")["size_bytes"], 8192)
        self.xferlab("convert", "pair", "--set", "ranks=2@host0", "-o", "pair.yaml")
        self.assertEqual(self.valid_row("pair.yaml", "2@host0", "--set", "size=64K")["moved_bytes"], 3 * 65536)
        self.assertIn("is for 2 ranks, and 'ranks' gives 3", self.refusal(PAIR, "--set", "ranks=3"))

    def test_a_copy_element_stands_for_the_own_chunk(self):
        text = ring("allgather", 3, 6, lambda rank: gather(rank, 1))
        self.assertIn("out0.0 would hold bytes that no step has written", self.refusal(text))
        copies = '<copy i_off="0" o_off="{}"/><copy i_off="1" o_off="{}"/>'
        text = re.sub(
            r'<gpu id="(\d)".*', lambda gpu: gpu[0] + copies.format(2 * int(gpu[1]), 2 * int(gpu[1]) + 1), text
        )
        self.valid_row(self.write("s.xml", text), "3@host0")

    def test_mistakes_name_their_step(self):
        for old, new, message in (
            ('type="re"', 'type="cpy"', "out0.0 would hold in1.0, and should hold in0.0 + in1.0; gpu 0 tb 1 step 0"),
            ('depid="1" deps="0"', 'depid="-1" deps="-1"', "race on out0.0"),
            ('depid="0" deps="1"', 'depid="-1" deps="-1"', "gpu 0 tb 1 step 0 reads tmp0.0 before any step has"),
            ('depid="0" deps="1"', 'depid="0" deps="3"', "deadlock"),
            ('depid="0" deps="1"', 'depid="0" deps="4"', "waits for tb 0 step 4, which its GPU does not have"),
            ('type="rrcs"', 'type="rrc"', "gpu 0 tb 0 step 3 waits for a message that gpu 1 never sends"),
            ('s="3" type="r"', 's="3" type="nop"', "gpu 1 tb 0 step 1 sends a message that gpu 0 never receives"),
            ('type="rrcs"', 'type="ra"', "not 'ra'"),
            ('cnt="2"', 'cnt="1"', "gpu 1 tb 0 step 1 receives 2 chunks, and gpu 0 tb 0 step 0 sends it 1"),
            ('srcoff="2"', 'srcoff="3"', "reaches in0.4, past the end of buffer 'i'"),
            ('srcoff="2"', 'srcoff="-1"', "'srcoff' must be from 0"),
            ('srcbuf="i"', 'srcbuf="x"', "not i, o or s"),
            ('send="1"', 'send="-1"', "no other GPU as 'send'"),
            ('s="3"', 's="2"', "step 2 is repeated or follows a gap"),
            ('ngpus="2"', 'ngpus="3"', "ngpus is 3, and the file has 2"),
            ('coll="allreduce"', 'coll="custom"', "coll 'custom' cannot be checked"),
            ('nchunksperloop="4"', 'nchunksperloop="2000001"', "over the limit of 4000000"),
            ("</algo>", "", "wrong.xml:"),
            (PAIR, "<system/>", "starts with <algo>, not <system>"),
        ):
            with self.subTest(message):
                self.assertIn(message, self.refusal(PAIR.replace(old, new, 1)))

    def test_the_chunks_of_all_steps_are_limited(self):
        text = ring("allreduce", 2, 1_000_000, lambda rank: [step("cpy", count=1_000_000)] * 3)
        self.assertIn("gpu 1 tb 0 step 1 takes the steps over the limit of 4000000 chunks", self.refusal(text))

    def test_a_wait_that_would_hang_msccl_is_warned_of(self):
        done = self.xferlab("plan", self.write("s.xml", PAIR.replace('hasdep="1"', 'hasdep="0"')))
        self.assertIn("lacks 'hasdep'", done.stderr)

    def test_published_files_validate_and_send_what_they_should(self):
        for path in self.published():
            algo = ElementTree.parse(path).getroot()
            gpus, chunks = int(algo.attrib["ngpus"]), int(algo.attrib["nchunksperloop"])
            with self.subTest(path.name):
                self.valid_row(path, f"{gpus}@host0", "--set", "size=100000")
                machine = self.write("m.yaml", f"base: mi300x\nnodes: {-(-gpus // 8)}")
                size = ("--set", f"size={chunks * gpus * 64}")
                [case] = self.document("plan", path, "--machine", machine, *size, code=None)["cases"]
                sent = [one["bytes"] for one in case["transfers"] if one["from"][0] != one["to"][0]]
                sends = [int(one.attrib["cnt"]) for one in algo.iter("step") if one.attrib["type"].endswith("s")]
                self.assertEqual(sorted(sent), sorted(count * gpus * 64 for count in sends))

    def test_published_files_with_a_wrong_step_are_refused(self):
        for path in self.published():
            for pick in (0, -1):
                algo = ElementTree.parse(path).getroot()
                wrong = [one for one in algo.iter("step") if one.attrib["type"] in ("r", "rcs", "cpy")][pick]
                wrong.set("dstoff", "1" if wrong.get("dstoff") == "0" else "0")
                with self.subTest(path.name, pick=pick):
                    self.assertRegex(self.refusal(ElementTree.tostring(algo, encoding="unicode")), MISS)


if __name__ == "__main__":
    unittest.main()
