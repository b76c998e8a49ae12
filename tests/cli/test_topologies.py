"""Topology dumps as their tools write them and as people paste them, and what the machines that they describe do."""

import itertools
import json
import random
import re
import unittest

from program import ProgramTest

ONCE = ("--set", "rounds=1", "--set", "iterations=1", "--set", "warmup=0")
UNDERLINES = ("\x1b", "", "^[", "\ufffd", "\u241b", "\\x1b", "\\033")


def symmetric(count, own, cell):
    cells = {pair: cell(*pair) for pair in itertools.combinations(range(count), 2)}
    return [[own if a == b else cells[min(a, b), max(a, b)] for b in range(count)] for a in range(count)]


def smi_rows(draw):
    """The cells of nvidia-smi topo -m for a random machine."""
    gpus, nics = draw.randint(1, 11), draw.randint(0, 12)
    nic = draw.choice(("NIC", "mlx5_"))
    names = [f"GPU{i}" for i in range(gpus)] + [f"{nic}{i}" for i in range(nics)]
    nodes = [draw.randrange(2) for _ in names]

    def cell(a, b):
        if b < gpus and draw.random() < 0.5:
            return draw.choice(("NV1", "NV4", "NV12"))
        return draw.choice(("PIX", "PXB", "PHB", "NODE")) if nodes[a] == nodes[b] else "SYS"

    rows = [[name, *cells] for name, cells in zip(names, symmetric(len(names), " X ", cell), strict=True)]
    for row, node in zip(rows[:gpus], nodes, strict=False):
        row += [f"{16 * node}-{16 * node + 15}", str(node), "N/A"]
    return [["", *names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"], *rows]


def grace_matrix(*affinities):
    names = [f"GPU{i}" for i in range(len(affinities))]
    rows = zip(names, symmetric(len(names), " X ", lambda *_: "NV18"), affinities, strict=True)
    lines = ["\t".join([name, *cells, rest]) for name, cells, rest in rows]
    return "\n".join(["\t".join(["", *names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"]), *lines])


def trays(count, gpus, lone=None, sm=100):
    """NCCL's XML for an NVLink domain."""
    text = ""
    for tray, dev in itertools.product(range(count), range(gpus)):
        link = "" if tray * gpus + dev == lone else '<nvlink target="fffffff:ff:ff.0" count="18" tclass="0x068000"/>'
        text += f'<cpu host_hash="{hex(99 - tray)}" numaid="{dev}">'
        text += f'<pci busid="000{dev}:06:00.0" link_speed="16.0 GT/s PCIe" link_width="1">'
        text += f'<gpu dev="{dev}" sm="{sm}">{link}<c2c bw="44712" count="5"/></gpu></pci></cpu>\n'
    return f"<system>{text}</system>"


class AmdNode:
    """Each form of AMD's tools for one machine. `lanes` gives the xGMI links of a pair: 0 if relayed, None for PCIe."""

    def __init__(self, nodes, lanes):
        self.nodes = nodes
        self.gpus = range(len(nodes))
        self.addresses = [f"0000:{16 * i + 12:02x}:00.0" for i in self.gpus]

        def facts(a, b):
            count, far = lanes(a, b), nodes[a] != nodes[b]
            if count is None:
                return {"link_type": "PCIE", "weight": 72 if far else 40, "num_hops": 2 + far, "bandwidth": "N/A"}
            rates = f"50000-{50000 * count}" if count else "0-0"
            return {"link_type": "XGMI", "weight": 15 if count else 30, "num_hops": 1, "bandwidth": rates}

        own = {"link_type": "SELF", "weight": 0, "num_hops": 0, "bandwidth": "N/A"}
        self.cells = symmetric(len(nodes), own, facts)

    def tables(self, names, titles):
        text = ""
        for key, title in titles.items():
            rows = [["", *names]] + [[names[a], *(cell[key] for cell in self.cells[a])] for a in self.gpus]
            text += "\n".join([title, *(" ".join(f"{cell:<12}" for cell in row) for row in rows)]) + "\n\n"
        return text

    def rocm_smi(self, widths=True):
        words = {"weight": "Weight", "num_hops": "Hops", "link_type": "Link Type"}
        titles = {key: f"=== {word} between two GPUs ===" for key, word in words.items()}
        titles |= {"bandwidth": "=== Bandwidth ==="} if widths else {}
        text = self.tables([f"GPU{i}" for i in self.gpus], titles).replace("SELF", "0") + "=== Numa Nodes ===\n"
        for i, node in enumerate(self.nodes):
            text += f"GPU[{i}]\t\t: (Topology) Numa Node: {node}\nGPU[{i}]\t\t: (Topology) Numa Affinity: -1\n"
        return text

    def amd_smi(self):
        words = {"weight": "WEIGHT", "num_hops": "HOPS", "link_type": "LINK TYPE", "bandwidth": "NUMA BW"}
        return self.tables(self.addresses, {key: f"{word} TABLE:" for key, word in words.items()})

    def amd_smi_numa(self):
        return "".join(f"GPU: {i}\n    NUMA:\n        NODE: {node}\n" for i, node in enumerate(self.nodes))

    def amd_smi_json(self):
        named = [{"gpu": i, "bdf": address} for i, address in enumerate(self.addresses)]
        return json.dumps([named[a] | {"links": [named[b] | self.cells[a][b] for b in self.gpus]} for a in self.gpus])

    def rocm_smi_json(self):
        system = {
            f"(Topology) {word} between DRM devices {a} and {b}": str(self.cells[a][b][key])
            for key, word in (("weight", "Weight"), ("link_type", "Link type"))
            for a, b in itertools.combinations(self.gpus, 2)
        }
        cards = {f"card{i}": {"(Topology) Numa Node": str(node)} for i, node in enumerate(self.nodes)}
        return json.dumps(cards | {"system": dict(reversed(system.items()))}, indent=1)


class DumpTest(ProgramTest):
    def dumped(self, base, text, **keys):
        self.write("dump", text)
        return ("--machine", self.write("m.json", {"base": base, "topology": "dump", "seed": 1, **keys}))

    def shape(self, base, text):
        machine = self.document("topology", *self.dumped(base, text))
        return {key: machine.get(key, []) for key in ("hosts", "gpus", "nics")}

    def refusal(self, base, text):
        return self.xferlab("topology", *self.dumped(base, text), code=2).stderr

    def rates(self, machine, *pairs):
        ends = [dict(zip(("from", "to"), pair.split(">"), strict=True)) for pair in pairs]
        tests = [
            {"name": f"t{i}", "size": "1GiB", "engine": "kernel", "transfers": [one]} for i, one in enumerate(ends)
        ]
        rows = self.rows("run", self.write("t.json", {"tests": tests}), *machine, *ONCE)
        return [round(float(row["gb_per_s"])) for row in rows]


class NvidiaSmi(DumpTest):
    def test_lost_tabs_spaces_and_underlines_change_nothing(self):
        for seed in range(25):
            draw = random.Random(seed)
            rows = smi_rows(draw)
            clean = self.shape("h100", "\n".join("\t".join(row) for row in rows))
            self.assertEqual(len(clean["gpus"]) + len(clean["nics"]), len(rows) - 1)
            lines = []
            for row in rows:
                line = row[0]
                for cell in row[1:]:
                    is_ambiguous = line[-1:].isdigit() and cell[0].isdigit()
                    line += draw.choice(("\t", " ", "    ", "\u00a0", "\t" if is_ambiguous else "")) + cell
                lines.append(line)
            escape = draw.choice(UNDERLINES)
            lines[0] = f"{escape}[4m{lines[0]}{escape}[0m"
            with self.subTest(seed):
                self.assertEqual(self.shape("h100", "$ nvidia-smi topo -m\r\n" + "\r\n".join(lines)), clean)

    def test_a_markdown_table_is_read(self):
        rows = smi_rows(random.Random(1))
        table = ["|".join(["", *row, ""]) for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])]
        self.assertEqual(self.shape("h100", "\n".join(table)), self.shape("h100", "\n".join(map("\t".join, rows))))

    def test_numbers_that_ran_together_are_refused(self):
        clean = grace_matrix("0-15\t0\tN/A", "0-15\t0\tN/A")
        for old, new in (("NV18\t0-15", "NV180-15"), ("0-15\t0\tN/A", "0-150N/A"), ("0-15\t0", "0-150")):
            self.assertRegex(self.refusal("h100", clean.replace(old, new, 1)), "dump:2:1: .*was a tab lost")


class Grace(DumpTest):
    TRAY = grace_matrix("0-71\t0,3-9\t\t2", "0-71\t0,3-9\t\t10", "\t1,19-25\t\t18", "\t1,19-25\t\t26")

    def test_its_host_link_is_no_pcie(self):
        for text in (self.TRAY, trays(1, 4)):
            near = [info["nearest_host"] for info in self.shape("b200", text)["gpus"]]
            pairs = (f"{near[0]}>gpu0", f"gpu3>{near[3]}")
            self.assertEqual(self.rates(self.dumped("b200", text), *pairs), [201, 201])
        self.assertEqual(len(self.shape("b200", self.TRAY)["hosts"]), 2)
        self.assertEqual(self.rates(self.dumped("b300", self.TRAY), "host0>gpu0"), [211])
        self.assertAlmostEqual(
            self.rates(self.dumped("h100", grace_matrix("0-71\t0-8\t\t1")), "host0>gpu0")[0], 346, delta=1
        )

    def test_other_machines_and_given_rates_stay(self):
        self.assertEqual(self.rates(self.dumped("b200", self.TRAY, model={"pcie_gb_per_s": 150}), "host0>gpu0"), [150])
        for rest in ("0-71\t0,2\t\tN/A", "0-71\t0\t\t0", "0-71\t1"):
            self.assertEqual(self.rates(self.dumped("b200", grace_matrix(rest, rest)), "host0>gpu0"), [55], rest)
        self.assertIn("joined to Grace", self.refusal("a100", self.TRAY))

    def test_doctor_names_the_gpu_of_a_domain_that_has_no_nvlink(self):
        draw = random.Random(1)
        for base, sm in (("b200", 100), ("h100", 90)) * 4:
            count, gpus = draw.randint(2, 18), draw.choice((2, 4))
            lone = draw.randrange(count * gpus)
            with self.subTest(base=base, count=count, gpus=gpus, lone=lone):
                found = self.document("doctor", *self.dumped(base, trays(count, gpus, lone, sm)), code=1)["diagnoses"]
                self.assertEqual([one["finding"] for one in found], [f"gpu{lone} has no NVLink"])
                self.assertEqual(
                    self.document("doctor", *self.dumped(base, trays(count, gpus, sm=sm)))["diagnoses"], []
                )

    def test_only_the_network_reaches_the_host_of_another_tray(self):
        text = re.sub("</cpu>", lambda end: f'<nic><net name="mlx5_{end.start()}"/></nic></cpu>', trays(2, 2))
        transfers = {
            "own": ({"from": "gpu2", "to": "host3"}, "ok"),
            "network": ({"from": "gpu0", "to": "host2", "engine": "nic"}, "ok"),
            "down": ({"from": "gpu0", "to": "host2"}, "unsupported"),
            "up": ({"from": "host0", "to": "gpu3"}, "unsupported"),
            "hosts": ({"from": "host1", "to": "host2"}, "unsupported"),
            "near-nic": ({"from": "gpu0", "to": "gpu2", "engine": "nic", "engine_id": 3}, "unsupported"),
            "far-nic": ({"from": "gpu0", "to": "gpu2", "engine": "nic", "peer_engine_id": 1}, "unsupported"),
        }
        variants = {name: {"transfers": [transfer]} for name, (transfer, _) in transfers.items()}
        path = self.write("t.json", {"tests": [{"name": "t", "size": "4K", "variants": variants}]})
        for row in self.rows("run", path, *self.dumped("b200", text)):
            self.assertEqual(row["status"], transfers[row["variant"]][1], row["variant"] + row["reason"])
            self.assertEqual("another tray" in row["reason"], row["status"] != "ok", row["reason"])

    def test_a_sound_domain_passes_the_check_of_its_host_links(self):
        machine = self.dumped("b200", trays(2, 2))
        document = self.document("run", "healthcheck", "--only=host-links", *machine)
        self.assertEqual([case["status"] for case in document["cases"]], ["ok"] * 16)
        self.assertIn("left out 16 cases", document["skipped"][0]["reason"])

    def test_the_gpus_of_a_domain_are_peers(self):
        machine = self.dumped("b200", trays(3, 2))
        self.assertIn("start at gpu0, gpu2, gpu4", self.xferlab("topology", *machine).stderr)
        self.assertAlmostEqual(self.rates(machine, "gpu0>gpu5")[0], 785, delta=10)
        self.assertIn("no NVSwitch joins these 2", self.refusal("b200", trays(2, 2).replace("0x068000", "0x030200")))

    def test_a_host_without_a_hash_or_a_number_is_no_other_machine(self):
        text = trays(1, 2).replace("</system>", '<cpu numaid="-1"><nic><net name="mlx5_0"/></nic></cpu></system>')
        machine = self.shape("b200", text)
        self.assertEqual((len(machine["hosts"]), machine["nics"][0]["nearest_host"]), (2, "host0"))

    def test_a_file_for_nccl_to_complete_lacks_no_link(self):
        gpus = "".join(f'<pci busid="{i}"><gpu><c2c bw="44712" count="5"/></gpu></pci>' for i in range(4))
        machine = self.dumped("b200", f"<system><cpu>{gpus}</cpu></system>")
        self.assertEqual(self.document("doctor", *machine, code=None)["diagnoses"], [])


class RcclXml(DumpTest):
    @staticmethod
    def switch(address, dev, speed=200000):
        gpu = f'<pci busid="0000:1{dev}:00.0"><gpu dev="{dev}" gcn="908"/></pci>'
        nic = f'<pci busid="0000:2{dev}:00.0"><nic><net name="n{dev}" dev="{dev}" speed="{speed}"/></nic></pci>'
        return f'<pci busid="{address}">{gpu}{nic}</pci>'

    def test_a_switch_that_is_listed_again_is_one_switch(self):
        first, second = self.switch("a", 0), self.switch("a", 1)
        once = f"<system><cpu>{first.removesuffix('</pci>')}{second.split('>', 1)[1]}</cpu></system>"
        self.assertEqual(self.shape("mi210", f"<system><cpu>{first}{second}</cpu></system>"), self.shape("mi210", once))
        elsewhere = f'<system><cpu>{first}<pci busid="b">{second}</pci></cpu></system>'
        self.assertIn("the address a is given twice", self.refusal("mi210", elsewhere))

    def test_a_speed_in_another_unit_is_unknown(self):
        machine = self.dumped("mi300x", f"<system><cpu>{self.switch('a', 0, 200000000)}</cpu></system>")
        self.assertIn("cannot be in Mb/s", self.xferlab("topology", *machine).stderr)
        self.assertEqual(self.document("topology", *machine)["nics"][0]["rate"], "400 Gb/sec")


class AmdSmi(DumpTest):
    def test_every_form_gives_the_machine(self):
        for seed in range(6):
            draw = random.Random(seed)
            nodes = sorted(draw.randrange(3) for _ in range(draw.randint(1, 12)))
            node = AmdNode(nodes, lambda *_, draw=draw: draw.choice((None, 1)))
            links = [[cell["link_type"].lower() for cell in row if cell["link_type"] != "SELF"] for row in node.cells]
            near = [f"host{sorted(set(nodes)).index(one)}" for one in nodes]
            with_nodes = (node.rocm_smi(), node.rocm_smi_json(), node.amd_smi() + node.amd_smi_numa())
            for text in (*with_nodes, node.amd_smi(), node.amd_smi_json()):
                with self.subTest(text):
                    gpus = self.shape("mi300x", text)["gpus"]
                    self.assertEqual([[link["kind"] for link in info["links"]] for info in gpus], links)
                    if text in with_nodes:
                        self.assertEqual([info["nearest_host"] for info in gpus], near)

    def test_widths_and_relays_set_the_rates(self):
        node = AmdNode([0] * 4, lambda a, b: {(0, 1): 4, (2, 3): 4, (1, 2): 2}.get((a, b), 0))
        for text in (node.rocm_smi(), node.amd_smi(), node.amd_smi_json()):
            self.assertEqual(
                self.rates(self.dumped("mi250", text), "gpu0>gpu1", "gpu1>gpu2", "gpu0>gpu3"), [152, 76, 76]
            )
        done = self.xferlab("topology", *self.dumped("mi250", node.rocm_smi(widths=False)))
        self.assertIn("--shownodesbw", done.stderr)

    def test_cards_on_pcie_get_no_xgmi_and_hops_tell_their_sockets(self):
        machine = self.dumped("mi300x", AmdNode([0] * 4 + [1] * 4, lambda *_: None).amd_smi())
        self.assertEqual(self.rates(machine, "gpu0>gpu1"), [55])
        self.assertEqual(len(self.document("topology", *machine)["hosts"]), 2)

    def test_doctor_names_a_gpu_that_is_off_the_fabric(self):
        machine = self.dumped("mi300x", AmdNode([0] * 8, lambda *pair: None if 5 in pair else 1).rocm_smi())
        self.assertIn("gpu5 has no xGMI link", self.xferlab("doctor", *machine, code=1).stdout)

    def test_damage_is_refused_with_its_cause(self):
        text = AmdNode([0, 0, 1], lambda *_: 1).rocm_smi()
        for damaged, cause in (
            (text + text, "given twice"),
            (text[: text.rindex("GPU2")], "expected the row of GPU2"),
            (text[: text.index("=== Link Type")], "the link type is missing"),
            (text.replace("XGMI", "PCIE", 1), "differs from the cell for the other direction"),
            (text.replace("XGMI", "XXXX"), "expected XGMI or PCIE"),
            (text.replace("XGMI", "", 1), "has 2 cells"),
            (text.replace(" 15 ", " many "), "expected a number"),
            (
                AmdNode([0] * 257, lambda *_: 1).tables([f"GPU{i}" for i in range(257)], {"weight": "WEIGHT TABLE:"}),
                "at most 256",
            ),
        ):
            self.assertIn(cause, self.refusal("mi300x", damaged))
        self.assertIn("choose a base of their vendor", self.refusal("h100", text))


class Mi308x(ProgramTest):
    def engine(self, device_id, mask, ends=("gpu0", "gpu1"), **keys):
        """That a copy is planned on, where the driver recommends `mask` for the peer."""
        self.write("kfd/nodes/0/properties", "simd_count 0\ncpu_cores_count 8\n")
        for node in (1, 2):
            own = f"simd_count 320\nsimd_per_cu 4\ngfx_target_version 90402\ndevice_id {device_id}\n"
            self.write(f"kfd/nodes/{node}/properties", own + "num_sdma_engines 2\nnum_sdma_xgmi_engines 6\n")
            for link, (kind, to, engines) in enumerate(((2, 0, 3), (11, 3 - node, mask))):
                facts = f"type {kind}\nnode_to {to}\nrecommended_sdma_engine_id_mask {engines}\n"
                self.write(f"kfd/nodes/{node}/io_links/{link}/properties", facts)
        test = {"size": "1MiB", "engine": "sdma", "transfers": [{"from": ends[0], "to": ends[1]}], **keys}
        plan = self.document("plan", self.write("t.json", {"tests": [test]}), "--machine", "kfd")
        return plan["cases"][0]["queues"][0]["engine_id"]

    def test_peers_get_even_engines(self):
        for device_id in (0x74A2, 0x74B6):
            self.assertEqual([self.engine(device_id, 1 << one) for one in range(2, 8)], [2, 2, 4, 4, 6, 6])
        self.assertEqual(self.engine(0x74A2, 0b1011000), 4)

    def test_other_chips_the_host_link_and_named_engines_keep_odd_ones(self):
        self.assertEqual(self.engine(0x74A0, 8), 3)
        self.assertEqual(self.engine(0x74A2, 8, ("host0", "gpu0")), 1)
        self.assertEqual(self.engine(0x74A2, 8, engine_id=3), 3)
        self.assertEqual(self.engine(0x74A2, 8, engine_map={"gpu0": {"gpu1": 5}}), 5)


class HipBatches(ProgramTest):
    def times(self, machine, size):
        test = {
            "size": size,
            "blocks": {"count": 4096, "from": "shuffled"},
            "engine": "dma",
            "executor": ["parallel", "b2b"],
        }
        test["transfers"] = [{"from": "host0", "to": "gpu0"}]
        rows = self.rows("run", self.write("t.json", {"tests": [test]}), "--machine", machine, *ONCE)
        return [float(row["time_us"]) / 1000 for row in rows], rows[1]["note"]

    def test_the_published_times_of_a_loop_and_a_batch(self):
        """Milliseconds on an MI300X, from vllm-project/vllm#40549."""
        table = {"4KiB": (22.4, 10.5), "8KiB": (22.4, 10.6), "32KiB": (40.7, 40.9), "128KiB": (50.5, 50.5)}
        for size, published in table.items():
            for own, theirs in zip(self.times("mi300x", size)[0], published, strict=True):
                self.assertAlmostEqual(own / theirs, 1, delta=0.05, msg=size)

    def test_other_chips_only_assume_them(self):
        self.assertIn("batch_entry_us", self.times("mi355x", "4KiB")[1])
        self.assertNotIn("batch_entry_us", self.times("mi300x", "4KiB")[1])


if __name__ == "__main__":
    unittest.main()
