"""The files of examples/operations, on what the program really writes."""

import fcntl
import os
import shutil
import subprocess
import unittest

from program import LINKS, PROGRAM, ROOT, ProgramTest, slow

EXAMPLES = ROOT / "examples/operations"
BOUNDED = (*LINKS, "--set", "expect={min_gb_per_s: 40}")
BAD_LINK = slow(0.5, from_="gpu2", to="gpu0")


class Epilog(ProgramTest):
    def epilog(self, faults=(), jobs="77", xferlab=None, resources="gpu:h100:8"):
        """The arguments of each call to a stand-in for scontrol. Job 77 has ended."""
        simulated = f'exec "{PROGRAM}" "$@" --machine {self.machine(faults=faults)}'
        stand_ins = {
            "xferlab": xferlab or f'test -z "$CUDA_VISIBLE_DEVICES$SLURM_JOB_ID" && {simulated}',
            "sinfo": f"echo '{resources}'",
            "squeue": f"printf '%s\\n' {jobs}",
            "scontrol": "printf '%s\\n' \"$@\" >>calls",
        }
        for name, text in stand_ins.items():
            self.write(f"bin/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)
        calls = self.write("calls", "")
        environment = {"SLURMD_NODENAME": "gpu07", "SLURM_JOB_ID": "77", "CUDA_VISIBLE_DEVICES": "0"}
        environment |= {
            "XFERLAB_PATH": f"{self.folder}/bin:{os.defpath}",
            "XFERLAB_LOCK": "lock",
            "XFERLAB_RESULTS": ".",
            "XFERLAB_METRICS": ".",
        }
        script = ("bash", EXAMPLES / "slurm-epilog.sh")
        subprocess.run(script, cwd=self.folder, env=environment, check=True, capture_output=True)
        return calls.read_text().splitlines()

    def test_a_bad_node_is_drained_with_its_reason(self):
        *command, reason = self.epilog([BAD_LINK])
        self.assertEqual(command, ["update", "NodeName=gpu07", "State=DRAIN"])
        self.assertRegex(reason, "^Reason=xferlab: SIMULATED: .*gpu2 -> gpu0")
        self.assertEqual(self.read("gpu07.json")["verdict"], "fail")

    def test_a_healthy_node_is_not(self):
        self.assertEqual(self.epilog(jobs=""), [])
        self.assertRegex((self.folder / "xferlab.prom").read_text(), r"\nxferlab_passed.* 1\n")

    def test_nor_one_that_is_busy_or_was_not_judged(self):
        self.assertEqual(self.epilog([BAD_LINK], jobs="77 78"), [])
        self.assertFalse((self.folder / "gpu07.json").exists())
        self.assertEqual(self.epilog(xferlab="exit 2"), [])

    def test_nor_one_without_gpus(self):
        self.assertEqual(self.epilog([BAD_LINK], resources="(null)"), [])

    def test_nor_one_that_another_epilog_is_checking(self):
        with self.write("lock", "").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.assertEqual(self.epilog([BAD_LINK]), [])


@unittest.skipUnless(shutil.which("promtool"), "promtool was not found")
class Alerts(ProgramTest):
    def assert_fires(self, command, expected, hours=0, simulated="false"):
        """Feeds the command's metrics to the rules, as if they had been written so many hours ago."""
        text = self.xferlab(*command, "--format", "prometheus", code=None).stdout
        self.call("promtool", "check", "metrics", input=text)
        series = []
        for line in text.replace('simulated="true"', f'simulated="{simulated}",instance="here"').splitlines():
            if not line.startswith("#"):
                name, value = line.rsplit(" ", 1)
                value = -3600 * hours if name.startswith("xferlab_start_time") else value
                series.append({"series": name, "values": f"{value}+0x20"})
        firing = {
            "expr": 'count by (alertname, hostname) (ALERTS{alertstate="firing"})',
            "eval_time": "15m",
            "exp_samples": [{"labels": labels, "value": 1} for labels in expected],
        }
        test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
        plan = self.write("test.json", {"rule_files": [str(EXAMPLES / "alerts.yml")], "tests": [test]})
        self.call("promtool", "test", "rules", plan)

    def test_a_node_by_itself(self):
        good = ("run", *BOUNDED, "--machine", self.machine(name="good.json"))
        bad = ("run", *BOUNDED, "--machine", self.machine(faults=[BAD_LINK]))
        self.assert_fires(good, [], hours=47)
        self.assert_fires(good, ['{alertname="XferlabStale"}'], hours=49)
        self.assert_fires(bad, ['{alertname="XferlabFailed"}'])
        self.assert_fires(bad, [], simulated="true")

    def test_a_fleet(self):
        for node in range(3):
            self.xferlab("run", *LINKS, "--machine", self.machine(node), "-o", self.write(f"nodes/n{node}.json", ""))
        self.assert_fires(("report", "nodes", "--fleet"), [])
        hosts = self.write("hosts", "n[0-3]")
        self.assert_fires(
            ("report", "nodes", "--fleet", "--hosts", hosts), ['{alertname="XferlabNodeFailed",hostname="n3"}']
        )

    def test_the_doctor(self):
        machine = self.write("m.json", {"base": "mi300x", "parts": {"gpu0 <-> gpu1": "none"}})
        self.assert_fires(("doctor", "--machine", "mi300x"), [])
        self.assert_fires(("doctor", "--machine", machine), ['{alertname="XferlabFailed"}'])


if __name__ == "__main__":
    unittest.main()
