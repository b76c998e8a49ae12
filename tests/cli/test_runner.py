"""What CTest is told of tests that pass, skip and fail."""

import shutil
import sys
import unittest
import xml.etree.ElementTree as ET

from program import PROGRAM, ROOT, ProgramTest

SAMPLE = """
import unittest

class Some(unittest.TestCase):
    def test_passes(self):
        print("SKIPPED: only a word")

    def test_skips(self):
        self.skipTest("no GPU")

    def test_skips_a_part(self):
        with self.subTest():
            self.skipTest("no GPU")

    def test_skips_a_part_and_fails(self):
        self.test_skips_a_part()
        self.fail()

@unittest.skip("no browser")
class Whole(unittest.TestCase):
    runs_as_one = True

    def test_a(self): pass
    def test_b(self): pass
"""


class Runner(ProgramTest):
    def test_ctest_reports_each_test_as_it_ended(self):
        for name in ("runner.py", "cli_tests.cmake"):
            shutil.copy(ROOT / "tests/cli" / name, self.folder)
        self.write("test_sample.py", SAMPLE)
        self.write("test_broken.py", "import no_such_module")
        self.write("test_empty.py", "")
        settings = f"set(python [[{sys.executable}]])\nset(program [[{PROGRAM}]])\n"
        self.write("CTestTestfile.cmake", settings + f"include([[{self.folder}/cli_tests.cmake]])")
        self.call("ctest", "--output-junit", "r.xml", code=8)
        self.assertEqual(
            {case.get("name"): case.get("status") for case in ET.parse(self.folder / "r.xml").iter("testcase")},
            {
                "cli.test_broken": "fail",
                "cli.test_empty": "fail",
                "cli.test_sample.Some.test_passes": "run",
                "cli.test_sample.Some.test_skips": "notrun",
                "cli.test_sample.Some.test_skips_a_part": "notrun",
                "cli.test_sample.Some.test_skips_a_part_and_fails": "fail",
                "cli.test_sample.Whole": "notrun",
            },
        )


if __name__ == "__main__":
    unittest.main()
