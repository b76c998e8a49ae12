"""Runs the built program, as a user would."""

import csv
import io
import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = os.environ["XFERLAB"]
ROOT = Path(__file__).resolve().parents[2]
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none".split()
MPIRUN += "--mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader".split()
QUICK = ("--set", "rounds=1", "--set", "iterations=2", "--set", "warmup=1")
LINKS = ("p2p", "--set", "ranks=3", "--set", "size=256M")
NOISE = {"sample": 0.03, "round": 0.01}


def slow(factor, **ends):
    return {"kind": "slow", "factor": factor, **{key.rstrip("_"): value for key, value in ends.items()}}


def wait_for(condition):
    for _ in range(6000):
        if value := condition():
            return value
        time.sleep(0.02)
    raise AssertionError("it never happened")


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def machine(self, seed=1, faults=(), noise=NOISE, name="m.json"):
        return self.write(name, {"base": "mi300x", "seed": seed, "noise": noise, "faults": list(faults)})

    def call(self, *command, code=0, **options):
        environment = os.environ | {"TMPDIR": str(self.folder)}
        words = list(map(str, command))
        done = subprocess.run(words, cwd=self.folder, env=environment, capture_output=True, text=True, **options)
        if code is not None:
            self.assertEqual(done.returncode, code, done.stderr)
        return done

    def xferlab(self, *arguments, code=0, nodes=1):
        launcher = [*MPIRUN, "-np", nodes] if nodes > 1 else []
        return self.call(*launcher, PROGRAM, *arguments, code=code)

    def rows(self, *arguments, **how):
        text = self.xferlab(*arguments, "--format", "csv", **how).stdout
        return list(csv.DictReader(io.StringIO(text), strict=True))

    def document(self, *arguments, **how):
        return json.loads(self.xferlab(*arguments, "--format", "json", **how).stdout)
