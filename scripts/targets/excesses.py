"""Input past each limit, for the tests and the benchmark alike."""

from dataclasses import dataclass
from pathlib import Path

COPY = "transfers: [{from: gpu0, to: gpu1}]"
THOUSAND = str(list(range(1, 1001)))


@dataclass
class Excess:
    name: str
    text: str
    limit: str  # as the message gives it
    padded_to: int = 0

    def write(self, folder: Path) -> Path:
        with (folder / self.name).open("w") as file:
            file.write(self.text)
            file.truncate(max(self.padded_to, len(self.text)))
        return folder / self.name


def alias_explosion() -> str:
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["x-0: &a0 [1]", *levels, "tests: *a11"])


EXCESSES = [
    Excess("large.yaml", "tests:", "limit of 256MiB", padded_to=1 << 30),
    Excess("deep.json", '{"tests": ' + "[" * 1_000_000, "limit of 64 levels"),
    Excess("deep.yaml", "tests: " + "[" * 1_000_000, "limit of 64 levels"),
    Excess("aliases.yaml", alias_explosion(), "limit of 1000000"),
    Excess("ranks.yaml", "tests: [{pattern: ag, ranks: 900000}]", "limit of 16384"),
    Excess("range.yaml", "tests: [{pattern: ag, ranks: node0..99999/gpu0..99999}]", "limit of 16384"),
    Excess("size.yaml", "tests: [{size: 99999999999999999999GiB, " + COPY + "}]", "limit of 1024TiB"),
    Excess("pairs.yaml", "tests: [{pattern: aa, ranks: 16000@gpu0}]", "limit of 1100000"),
    Excess("blocks.yaml", "tests: [{pattern: aa, size: 1K, blocks: 1000000}]", "limit of 1100000"),
    Excess("p2p.yaml", "tests: [{pattern: p2p, ranks: 300@gpu0, size: 1..1G}]", "limit of 100000 cases"),
    Excess("sweep.yaml", f"tests: [{{size: {THOUSAND}, workers: {THOUSAND}, {COPY}}}]", "limit of 100000 cases"),
    Excess("cases.yaml", "tests: [{pattern: aa, ranks: 1000@gpu0, size: 1M..1T}]", "limit of 10000000 transfers"),
    Excess(
        "each.yaml",
        f"tests: [{{transfers: [{{each: {{a: {THOUSAND}, b: {THOUSAND}, c: gpus}}, from: $c, to: $c}}]}}]",
        "limit of 1100000",
    ),
    Excess("wildcards.cfg", "1 1 G*G*G*G*G* G* G*G*G*", "limit of 100000 transfers"),
    Excess("lines.cfg", "1 1 G*G* G* G*G*\n" * 1000, "limit of 100000 transfers"),
]
