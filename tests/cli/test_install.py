"""The installed program and library, away from the checkout and the build."""

import os
import shutil
import sys
import unittest
from pathlib import Path

from arrays import needs_module, np, xferlab
from program import PROGRAM, QUICK, ROOT, ProgramTest

BUILD = Path(PROGRAM).parent


@unittest.skipIf(os.environ.get("XFERLAB_SANITIZED"), "a build with a sanitizer is not for installing")
class Installed(ProgramTest):
    def runs_the_presets(self, program):
        for preset in ("ag", "aa", "p2p"):
            self.assertIn(
                ",ok,,true,", self.call(program, "run", preset, "--set=size=8K", *QUICK, "--format=csv").stdout
            )

    def test_a_moved_installation_and_the_example(self):
        self.call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        prefix = (self.folder / "first").rename(self.folder / "moved")
        self.runs_the_presets(prefix / "bin/xferlab")
        self.assertIn("\\-\\-fleet", (prefix / "share/man/man1/xferlab.1").read_text())
        self.assertEqual(*(sorted(os.listdir(one / "include/xferlab")) for one in (prefix, ROOT)))

        generator = "Ninja" if shutil.which("ninja") else "Unix Makefiles"
        example = prefix / "share/doc/xferlab/examples/fastest"
        self.call("cmake", "-G", generator, "-S", example, "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.call("cmake", "--build", "b")
        self.assertRegex(self.call("b/fastest", "mi300x").stdout, r"^all-gather/size=1MiB/\S+: [\d.]+ us \(simulated\)")
        self.assertIn("there is no machine", self.call("b/fastest", "mi999", code=2).stderr)

    def copies_with_the_package_in(self, prefix, folder):
        packages = prefix / "lib/python{}.{}".format(*sys.version_info) / folder
        self.assertTrue((packages / "xferlab/_core.pyi").exists())
        program = "import numpy as n, xferlab as x; a = n.zeros(3); x.copy(a, n.ones(3)); print(a.sum(), x.__version__)"
        program += "; print(open('/proc/self/maps').read())"
        output = self.call("env", f"PYTHONPATH={packages}", sys.executable, "-c", program).stdout
        self.assertEqual(output.split()[:2], ["3.0", self.xferlab("--version").stdout.split()[1]])
        self.assertNotIn(str(BUILD), output)

    @needs_module
    def test_the_python_package_of_a_moved_installation(self):
        self.call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.copies_with_the_package_in((self.folder / "first").rename(self.folder / "moved"), "site-packages")

    @unittest.skipUnless(shutil.which("readelf"), "readelf was not found")
    def test_the_program_links_no_vendors_library(self):
        self.assertNotRegex(self.call("readelf", "-d", PROGRAM).stdout, "libmpi|ibverbs|hsakmt|amdhip|libcuda")

    def test_the_tarball(self):
        self.call("cpack", "-G", "TGZ", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        (tarball,) = self.folder.glob("*.tar.gz")
        self.call("tar", "-xf", tarball, "--strip-components=1")
        self.runs_the_presets(self.folder / "bin/xferlab")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "the .deb needs dpkg-dev")
    def test_the_deb(self):
        self.call("cpack", "-G", "DEB", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        (deb,) = self.folder.glob("*.deb")
        depends = self.call("dpkg-deb", "--field", deb, "Depends").stdout
        self.assertIn("libhwloc", depends)
        self.assertNotRegex(depends, "mpi|verbs|hsa|hip")
        self.call("dpkg-deb", "--extract", deb, "deb")
        self.runs_the_presets(self.folder / "deb/usr/bin/xferlab")
        if np and xferlab:
            self.copies_with_the_package_in(self.folder / "deb/usr", "dist-packages")

    def test_completion(self):
        script = self.write("c.bash", self.xferlab("completion", "bash").stdout)
        self.write("all-mine.yaml", "")

        def complete(line):
            words = f"COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}"
            return self.call(
                "bash", "-c", f'source {script}; {words}; _xferlab; echo "${{COMPREPLY[@]}}"'
            ).stdout.split()

        self.assertEqual(complete("xferlab tu"), ["tune"])
        self.assertEqual(complete("xferlab run all-"), ["all-gather", "all-reduce", "all-to-all", "all-mine.yaml"])
        self.assertEqual(complete("xferlab run ag --fl"), ["--fleet"])
        self.assertEqual(complete("xferlab run ag --set prel"), ["prelaunch="])
        self.assertEqual(complete("xferlab plan ag --machine mi3"), ["mi300x", "mi355x"])
        self.assertEqual(complete("xferlab explain ag --format h"), ["html"])
        self.assertEqual(complete("xferlab plan ag --format h"), [])


if __name__ == "__main__":
    unittest.main()
