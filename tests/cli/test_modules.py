"""A module that was built from other headers than the program is refused."""

import os
import re
import shutil
import unittest
from pathlib import Path

from program import MPIRUN, PROGRAM, ROOT, ProgramTest, needs_mpi

VERSION = re.compile(rb"xferlab module [0-9a-f]{64}")
MODULES = sorted(Path(PROGRAM).parent.glob("libxferlab-*.so"))


class Version(ProgramTest):
    def version(self):
        script = ROOT / "cmake/module_version.cmake"
        self.call("cmake", f"-DROOT={self.folder}", "-DFOLDERS=vendor", f"-DOUTPUT={self.folder}/v.cpp", "-P", script)
        return VERSION.search((self.folder / "v.cpp").read_bytes())[0]

    def test_it_follows_the_shared_headers_and_nothing_else(self):
        self.write("vendor/driver.cpp", '#include "vendor/own.hpp"\n')
        self.write("vendor/own.hpp", '#include <vector>\n#include "api/driver.hpp"  // the interface\n')
        self.write("api/driver.hpp", '#include "api/types.hpp"\n')
        self.write("api/types.hpp", '#include "api/driver.hpp"\n')
        first = self.version()
        os.utime(self.folder / "v.cpp", (1, 1))
        for name in ("vendor/driver.cpp", "vendor/own.hpp", "api/unused.hpp", "api/driver.hpp", "api/types.hpp"):
            with (self.folder / name).open("a") as file:
                file.write("struct Added {};\n")
            if name in ("api/driver.hpp", "api/types.hpp"):
                before, first = first, self.version()
                self.assertNotEqual(first, before, name)
                self.assertIn(name, (self.folder / "v.cpp.d").read_text())
            else:
                self.assertEqual(self.version(), first, name)
                self.assertEqual((self.folder / "v.cpp").stat().st_mtime, 1, "everything would be linked again")

    @unittest.skipUnless(MODULES, "this build has no module")
    def test_every_module_has_the_programs(self):
        (own,) = set(VERSION.findall(Path(PROGRAM).read_bytes()))
        for module in MODULES:
            self.assertEqual(set(VERSION.findall(module.read_bytes())), {own}, module)


@needs_mpi
class Stale(ProgramTest):
    def launch(self, module, code):
        """Starts two processes of a copy of the program, with `module` as its MPI module."""
        program = shutil.copy(PROGRAM, self.folder)
        (self.folder / "libxferlab-mpi.so").write_bytes(module)
        variables = ("-x", "LD_DEBUG=files", "-x", "ASAN_OPTIONS=detect_leaks=0")  # MPI's own leaks
        errors = self.call(*MPIRUN, *variables, "-np", 2, program, "topology", code=code).stderr
        return errors, bool(re.search(r"calling init: \S*libxferlab-mpi.so", errors))

    def test_it_is_refused_by_name_and_none_of_it_runs(self):
        module = Path(PROGRAM).with_name("libxferlab-mpi.so").read_bytes()
        self.assertTrue(self.launch(module, 0)[1])
        other = VERSION.sub(b"xferlab module " + b"0" * 64, module)
        unversioned = VERSION.sub(lambda found: bytes(len(found[0])), module)
        for stale in (other, unversioned, b""):
            errors, was_loaded = self.launch(stale, 4)
            self.assertIn(f"{self.folder.resolve()}/libxferlab-mpi.so was built for another version of xferlab", errors)
            self.assertIn("build and install the program and its modules together", errors)
            self.assertFalse(was_loaded)


if __name__ == "__main__":
    unittest.main()
