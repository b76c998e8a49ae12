"""`doctor`, on this machine and on a simulated one."""

import unittest

from program import ProgramTest


class Doctor(ProgramTest):
    def test_the_exit_code_follows_the_faults(self):
        done = self.xferlab("doctor", "-o", "d.json", "-o", "d.md", code=None)
        report = self.read("d.json")
        self.assertEqual(done.returncode, int(any(one["fault"] for one in report["diagnoses"])))
        self.assertFalse(report["simulated"])
        lines = report["checked"] + report["unchecked"]
        self.assertEqual(any("NUMA balancing" in line for line in lines), bool(report["machine"]["gpus"]))
        self.assertEqual(report["verdict"] == "inconclusive", not report["checked"] and not report["diagnoses"])
        for line in lines:
            self.assertIn(line, done.stdout)
        self.assertIn(report["summary"], (self.folder / "d.md").read_text())

    def test_a_simulated_machine_is_marked(self):
        self.assertIn("SIMULATED", self.xferlab("doctor", "--machine", "mi300x").stdout.splitlines()[0])
        self.assertTrue(self.document("doctor", "--machine", "mi300x")["simulated"])

    def test_it_does_not_write_over_its_machine_file(self):
        machine = self.machine()
        self.xferlab("doctor", "--machine", machine, "-o", machine, code=2)


if __name__ == "__main__":
    unittest.main()
