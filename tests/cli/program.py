"""Runs the built program, as a user would."""

import csv
import io
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAM = os.environ["XFERLAB"]
ROOT = Path(__file__).resolve().parents[2]
QUICK = ("--set", "rounds=1", "--set", "iterations=2", "--set", "warmup=1")


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def xferlab(self, *arguments, code=0):
        done = subprocess.run([PROGRAM, *map(str, arguments)], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done

    def rows(self, *arguments, code=0):
        text = self.xferlab(*arguments, "--format", "csv", code=code).stdout
        return list(csv.DictReader(io.StringIO(text), strict=True))

    def document(self, *arguments, code=0):
        return json.loads(self.xferlab(*arguments, "--format", "json", code=code).stdout)
