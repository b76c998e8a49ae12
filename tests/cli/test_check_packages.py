"""The check that scripts/package ends with, on small libraries that each ask too much in one way."""

import shutil
import sys
import unittest

from program import ROOT, ProgramTest


@unittest.skipUnless(shutil.which("cc") and shutil.which("readelf"), "it needs a C compiler and readelf")
class CheckPackages(ProgramTest):
    def library(self, name, source, *flags):
        self.call("cc", "-shared", "-fPIC", "-nostdlib", "-o", name, self.write("s.c", source), *flags)
        return name

    def faults(self, needed="libc.so.6", version="GLIBC_2.28", name="libxferlab.so.1", flags=()):
        versions = self.write("v.map", f"{version} {{ global: f; }};")
        other = self.library("other.so", "void f() {}", f"-Wl,-soname,{needed},--version-script,{versions}")
        self.call("tar", "-czf", "p.tar.gz", self.library(name, "void f(); void g() { f(); }", other, *flags))
        done = self.call(sys.executable, ROOT / "scripts/check_packages.py", "p.tar.gz", code=None)
        self.assertEqual(done.returncode, bool(done.stderr))
        return done.stderr.removeprefix(f"p.tar.gz: {name} ").strip()

    def test_versions_of_glibc(self):
        for version in ("GLIBC_2.3.4", "GLIBC_2.28"):
            self.assertEqual(self.faults(version=version), "")
        for version in ("GLIBC_2.29", "GLIBC_ABI_DT_RELR", "GCC_12.0.0"):
            self.assertEqual(self.faults(version=version), f"needs {version}")

    def test_only_its_module_may_need_a_vendors_library(self):
        self.assertEqual(self.faults("libamdhip64.so.6", "hip_4.2", "libxferlab-hip.so"), "")
        self.assertEqual(self.faults("libamdhip64.so.6", "hip_4.2"), "needs libamdhip64.so.6")
        self.assertEqual(self.faults("libstdc++.so.6", "CXXABI_1.3", "libxferlab-hip.so"), "needs libstdc++.so.6")

    def test_a_folder_of_the_build_is_not_searched(self):
        self.assertEqual(self.faults(flags=["-Wl,-rpath,$ORIGIN/xferlab:/home/me/lib"]), "searches '/home/me/lib'")


if __name__ == "__main__":
    unittest.main()
