"""What scripts/package made, in a root that has glibc 2.28 and no other library. That script runs this."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
from check_packages import unpack  # noqa: E402

PACKAGES = Path(os.environ["XFERLAB_PACKAGES"])
TOOLS = Path(os.environ["XFERLAB_TOOLS"])
OLD_TOOLS = TOOLS / "old"  # GCC 8 and glibc 2.28, as RHEL 8 has them
OLD_COMPILER = OLD_TOOLS / "bin/x86_64-conda-linux-gnu-g++"
UNSHARE = ("unshare", "--map-root-user", "--mount")
COPY = """
import numpy as np, xferlab
source = np.arange(1 << 20).reshape(1024, 1024)
target = np.zeros((1024, 512), source.dtype)
xferlab.copy(target, source[:, ::2])
assert (target == source[:, ::2]).all()
try:
    xferlab.copy(target, source)
except ValueError:
    print("xferlab", xferlab.__version__)
"""


def call(*command, code=0):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == code, f"{command} exited {done.returncode}:\n{done.stdout}"
    return done.stdout


def package(suffix):
    (path,) = PACKAGES.glob("*" + suffix)
    return path


@unittest.skipIf(subprocess.run([*UNSHARE, "true"]).returncode, "this user may not make a mount namespace")
class OnOldGlibc(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root, self.outside = Path(scratch.name, "root"), Path(scratch.name, "outside")
        self.outside.mkdir()
        for folder in ("lib64", "tmp", "opt", "dev"):
            (self.root / folder).mkdir(parents=True)
        glibc = OLD_TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64"
        for name in "ld-linux-x86-64 libc libm libdl librt libpthread libutil".split():
            for library in glibc.glob(name + ".so.?"):
                shutil.copy(library, self.root / "lib64")
        self.assertIn("version 2.28", self.inside("/lib64/libc.so.6"))

    def inside(self, *command, seeing=(), code=0):
        mounts = [["mount", "--mkdir", "--rbind", f"{one}", f"{self.root}{one}"] for one in ("/proc", "/sys", *seeing)]
        enter = ["env", "-i", "unshare", "--root", str(self.root), *map(str, command)]
        return call(*UNSHARE, "sh", "-ec", "\n".join(map(shlex.join, [*mounts, enter])), code=code)

    def runs_the_presets(self, program, **how):
        quick = ("--set=size=8K", "--set=rounds=1", "--set=iterations=2", "--format=csv")
        for preset in ("ag", "aa", "p2p"):
            self.assertIn(",ok,,true,", self.inside(program, "run", preset, *quick, **how))

    def has_every_part(self, prefix):
        for module in ("cuda", "hip", "hsakmt", "verbs"):
            self.assertTrue((prefix / f"lib/xferlab/libxferlab-{module}.so").exists(), module)
        licences = " ".join(path.parent.name for path in prefix.glob("share/doc/xferlab/licences/*/*"))
        for name in "libstdc++ fmt yaml-cpp hwloc expat zlib sqlite json cli11 boost rocr pybind11 cuda".split():
            self.assertIn(name, licences)

    def tarball(self):
        call("tar", "-xf", package(".tar.gz"), "--strip-components=1", "-C", self.root / "opt")
        return self.root / "opt"

    def test_the_tarball(self):
        self.has_every_part(self.tarball())
        self.runs_the_presets("/opt/bin/xferlab")

    def test_modules_load_and_give_their_own_reasons(self):
        self.tarball()
        for device in ("nvidiactl", "kfd"):  # plain files, which only make the program look
            (self.root / "dev" / device).touch()
        for name in ("libdrm.so.2", "libdrm_amdgpu.so.1", "libnuma.so.1"):
            shutil.copy(TOOLS / "libraries/lib" / name, self.root / "lib64")
        reasons = self.inside("/opt/bin/xferlab", "topology")
        for reason in ("cudaGetDeviceCount failed", "hsaKmtOpenKFD failed", "libamdhip64.so"):
            self.assertIn(reason, reasons)

    def test_the_rpm_and_the_deb(self):
        for suffix in (".rpm", ".deb"):
            with self.subTest(suffix):
                unpack(package(suffix), self.root)
                self.has_every_part(self.root / "usr")
                self.runs_the_presets("/usr/bin/xferlab")
                shutil.rmtree(self.root / "usr")
        required = call("rpm", "-qp", "--requires", package(".rpm")).splitlines()
        self.assertEqual({line for line in required if not line.startswith("rpmlib")}, {"/bin/sh", "glibc >= 2.28"})

    def test_programs_with_an_older_libstdcxx(self):
        prefix = self.tarball()
        for name in ("libstdc++.so.6", "libgcc_s.so.1"):
            shutil.copy(call(OLD_COMPILER, f"-print-file-name={name}").strip(), self.root / "lib64")
        self.assertNotIn(b"GLIBCXX_3.4.26", (self.root / "lib64/libstdc++.so.6").read_bytes())
        flags = ("-std=c++17", f"-I{prefix}/include", f"-L{prefix}/lib", "-lxferlab", "-pthread", "-Wl,-rpath,/opt/lib")
        for source in (
            Path(__file__).with_name("guest.cpp"),
            prefix / "share/doc/xferlab/examples/fastest/fastest.cpp",
        ):
            call(OLD_COMPILER, source, "-o", self.root / source.stem, *flags)
        self.assertRegex(self.inside("/guest"), r"\Aall-gather/size=1MiB\S+\ncaught 2\nin flight 0\n\Z")
        self.assertIn(" us (simulated)", self.inside("/fastest", "mi300x"))
        self.assertIn("there is no machine", self.inside("/fastest", "mi999", code=2))

    def test_the_wheel(self):
        # The environment takes only NumPy from this Python.
        call(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", self.outside)
        python, program = self.outside / "bin/python", self.outside / "bin/xferlab"
        call(python, "-m", "pip", "install", "--no-index", package(".whl"))
        (installed,) = self.outside.glob("lib/python3.*/site-packages/xferlab")
        self.has_every_part(installed)
        self.assertTrue((installed / "_core.pyi").exists() and (installed / "py.typed").exists())
        seeing = (sys.prefix, self.outside)
        self.assertEqual(
            self.inside(python, "-c", COPY, seeing=seeing), self.inside(program, "--version", seeing=seeing)
        )
        self.runs_the_presets(program, seeing=seeing)


if __name__ == "__main__":
    unittest.main(verbosity=2)
