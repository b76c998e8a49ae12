import json
import re
import unittest

from program import QUICK, ROOT, ProgramTest

SIMULATED = ("--machine", "mi300x")


class Sdma(ProgramTest):
    def test_every_preset_runs_on_every_simulated_machine(self):
        for preset in (path for path in (ROOT / "presets").iterdir() if path.stem != "kv-model"):  # it sets the size
            for machine in ("mi300x", "mi355x", "mi210"):
                with self.subTest(f"{preset.stem} on {machine}"):
                    small = preset.stem in ("kv-cache", "put", "calibration", "strided", "library")
                    size = "size=16K" if small else "size=64M"
                    rows = self.rows("run", preset.stem, "--machine", machine, "--set", size, *QUICK)
                    self.assertEqual({row["simulated"] for row in rows}, {"true"})
                    self.assertIn("true", [row["validated"] for row in rows])

    def test_every_output_says_that_it_is_simulated(self):
        for command, formats in (("run", ["table", "csv", "json", "md", "dma-latte"]), ("plan", ["table", "json"])):
            for name in formats:
                text = self.xferlab(command, "ag", *SIMULATED, "--set", "size=1K", "--format", name).stdout
                self.assertRegex(text, r'SIMULATED|"simulated":true|false,false,true,ok')

    def test_dma_latte_format_has_its_names_and_its_meanings(self):
        self.xferlab("run", "aa", *SIMULATED, "--set", "size=8M", "--output", "r.json")
        text = self.xferlab("report", "r.json", "--format", "dma-latte").stdout
        tables = re.findall(r"Collective: (\w+)\n\nsize\(B\),time\(us\),algbw\(GB/s\),busbw\(GB/s\)\n(.*)", text)
        self.assertEqual([name for name, _ in tables[::2]], ["AlltoallPcpy", "AlltoallSwap", "AlltoallNwayB2b"])
        size, time, algbw, busbw = map(float, tables[0][1].split(","))
        self.assertAlmostEqual(busbw, size / 8 / time / 1e3, delta=0.02)
        self.assertAlmostEqual(algbw, 7 * busbw, delta=0.05)

    def test_phases_add_up_and_survive_saving(self):
        rows = self.rows("run", "phases", *SIMULATED, *QUICK, "--output", "r.json")
        self.assertEqual(self.rows("report", "r.json"), rows)
        for row in rows:
            phases = sum(float(row[f"{name}_us"]) for name in ("control", "schedule", "copy", "sync"))
            self.assertAlmostEqual(phases, float(row["time_us"]), delta=0.3)
        text = self.xferlab("report", "r.json", "--format", "dma-latte", "--verbose").stdout
        self.assertIn("Collective: P2pCopyLatencyMap\n\nsize,create,enqueue_doorbell,schedule,copy,sync\n1024,", text)

    def test_planned_packets_decode(self):
        plan = self.document("plan", "p2p", *SIMULATED, "--packets", "--set", "size=1.5G", "--set", "prelaunch=true")
        dump = self.write("ring.txt", " ".join(plan["cases"][0]["queues"][0]["dwords"]))
        lines = self.xferlab("decode", dump, "--dialect", "gfx9").stdout.splitlines()
        self.assertEqual([line.split()[1] for line in lines], ["poll", "copy", "copy", "atomic"])
        self.assertRegex(lines[2], r"src=0x\w+ dst=0x\w+ bytes=536870912$")

    def test_a_bad_dump_is_located_and_what_came_before_is_kept(self):
        done = self.xferlab("decode", self.write("ring.txt", "0 0 0\n1 ff 0"), code=2)
        self.assertIn("nop words=3", done.stdout)
        self.assertIn("ring.txt:2:1: error: at word 3: the packet is truncated", done.stderr)
        self.assertIn("1:3: error: 'xyz'", self.xferlab("decode", self.write("ring.txt", "0 xyz"), code=2).stderr)

    def test_faults_set_the_exit_code(self):
        for kinds, code in ((["hang"], 4), (["hang", "corrupt"], 3)):
            faults = [{"from": "gpu0", "to": f"gpu{i + 1}", "kind": kind} for i, kind in enumerate(kinds)]
            machine = self.write("m.json", {"base": "mi300x", "faults": faults})
            done = self.xferlab("run", "p2p", "--machine", machine, "--set", "size=1K", "-o", "r.json", code=code)
            self.assertIn("gpu0 -> gpu1", done.stderr)
            self.assertIn("faults", json.loads((self.folder / "r.json").read_text())["sources"][1]["text"])


if __name__ == "__main__":
    unittest.main()
