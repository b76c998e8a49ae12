"""Makes each Python test a test of CTest: without arguments it lists them, and with a name it runs one."""

import importlib
import sys
import unittest
from pathlib import Path

SKIPPED = 77  # SKIP_RETURN_CODE in cli_tests.cmake


def names_in(module):
    try:
        classes = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module))
    except Exception:
        return [module]  # running it shows why it cannot be imported
    tests = [test for suite in classes for test in suite]
    # A class whose tests share costly work, and skip only all together, can ask to be one test.
    return [test.id().rpartition(".")[0] if getattr(test, "runs_as_one", False) else test.id() for test in tests]


def run(name):
    result = unittest.TextTestRunner(verbosity=2).run(unittest.defaultTestLoader.loadTestsFromName(name))
    if not result.wasSuccessful():
        return 1
    if result.skipped:
        return SKIPPED
    return 0 if result.testsRun else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(run(sys.argv[1]))
    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        print(*dict.fromkeys(names_in(path.stem) or [path.stem]), sep="\n")
