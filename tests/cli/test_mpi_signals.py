"""A signal to any process of a job, under real Open MPI."""

import itertools
import os
import subprocess
import time
import unittest
from signal import SIGCONT, SIGHUP, SIGINT, SIGSTOP, SIGTERM

from program import MPIRUN, PROGRAM, QUICK, ProgramTest, needs_mpi, wait_for

ACROSS = {"name": "first", "size": 64, "transfers": [{"from": "node1/host0", "to": "node0/host0"}]}
WITHIN = ACROSS | {"transfers": [{"from": "host0", "to": "host0"}]}
ENDLESS = {"name": "endless", "warmup": 10**8, "rounds": 10**8}
SOAK = ("run", "short.json", *QUICK, "--duration", "1h", "-o", "r.json", "-o", "r.prom")


@needs_mpi
class Signals(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("short.json", {"tests": [ACROSS]})
        self.write("long.json", {"tests": [ACROSS, ACROSS | ENDLESS]})
        self.write("fleet.json", {"tests": [WITHIN]})

    def start(self, *arguments):
        """Returns the launcher and each rank's process id, once a row has been measured."""
        for old in self.folder.glob("r.*"):
            old.unlink()
        noting = ("sh", "-c", 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"', "sh")
        words = [*MPIRUN, "-np", "2", *noting, PROGRAM, *arguments]
        job = subprocess.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(job.wait)
        self.addCleanup(job.terminate)
        wait_for(lambda: list(self.folder.glob("*.partial")) or job.poll() is not None)
        return job, [int((self.folder / f"pid{rank}").read_text()) for rank in range(2)]

    def interrupt_each_rank(self, *arguments):
        """Yields after each job has ended."""
        for rank, how in ((1, SIGINT), (1, SIGTERM), (1, SIGHUP), (0, SIGTERM)):
            job, ranks = self.start(*arguments)
            os.kill(ranks[rank], how)
            self.assertEqual(job.wait(timeout=100), 130, (rank, how))
            self.assertEqual(list(self.folder.glob("*.partial")), [])
            yield

    def assert_interrupted(self):
        saved = self.read("r.json")
        self.assertEqual((saved["verdict"], saved["exit_code"], saved["interrupted"]), ("interrupted", 130, True))

    def test_a_run_a_soak_and_a_fleet(self):
        fleet = ("run", "fleet.json", "--fleet", *SOAK[2:])
        commands = (SOAK, ("run", "long.json", *SOAK[-4:]), fleet)
        for _ in itertools.chain.from_iterable(self.interrupt_each_rank(*command) for command in commands):
            self.assert_interrupted()
            self.assertRegex((self.folder / "r.prom").read_text(), r"\nxferlab_passed.* 0\n")
            self.xferlab("report", "r.json", code=130)

    def test_a_comparison(self):
        for _ in self.interrupt_each_rank("compare", "short.json", "short.json", "--rounds=100000", "-o", "r.json"):
            self.assert_interrupted()

    def test_a_comparison_with_saved_results(self):
        self.xferlab("run", "short.json", *QUICK, "-o", "before.json", nodes=2)
        for _ in self.interrupt_each_rank("compare", "before.json", "long.json", "-o", "r.json"):
            self.assert_interrupted()

    def test_a_tuning(self):
        old = self.write("old.yaml", "old")
        for _ in self.interrupt_each_rank("tune", "long.json", "-o", "old.yaml", "-o", "r.yaml"):
            self.assertEqual(old.read_text(), "old")
            self.assertIn("# Interrupted", (self.folder / "r.yaml").read_text())

    def test_a_rank_that_is_too_busy_to_answer(self):
        for busy in range(2):
            job, ranks = self.start(*SOAK, "--set", "timeout=1min")
            os.kill(ranks[busy], SIGSTOP)
            os.kill(ranks[1 - busy], SIGTERM)
            if busy == 0:
                time.sleep(4)
                os.kill(ranks[busy], SIGCONT)
            self.assertEqual(job.wait(timeout=100), 130)
            self.assert_interrupted()

    def test_a_deadline_is_no_interrupt(self):
        self.xferlab(*SOAK, "--deadline", "3s", nodes=2, code=4)
        self.xferlab("report", "r.json", code=4)


if __name__ == "__main__":
    unittest.main()
