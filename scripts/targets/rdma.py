"""Engine nic beside perftest's ib_write_bw, both from the first NIC to itself."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Iterator

from .bench import Bench, Finding, copy, output_of


def write_bandwidth(bench: Bench) -> Iterator[Finding]:
    nics = json.loads(output_of([bench.xferlab, "topology", "--format", "json"])).get("nics")
    if not nics or nics[0]["problem"] or not shutil.which("ib_write_bw"):
        print("skipped: rdma needs an active NIC and ib_write_bw; scripts/guest has both")
        return
    gid = ["-x", nics[0]["gid"].split()[0]] if nics[0]["gid"] else []

    def ratio(size: int, count: int) -> Finding:
        peer = ["ib_write_bw", "-d", nics[0]["device"], *gid, "-s", str(size), "-n", str(count), "-F"]

        def theirs() -> float:
            with subprocess.Popen(peer, stdout=subprocess.DEVNULL) as server:
                try:
                    time.sleep(2)  # until it listens
                    text = output_of([*peer, "127.0.0.1"])
                finally:
                    server.kill()
            # Its rate has too few digits for a slow NIC, so this takes its millions of messages a second.
            return float(re.findall(rf"^ *{size}\s+{count}\s+\S+\s+\S+\s+(\S+)", text, re.MULTILINE)[0]) * size

        test = copy("nic0", "nic0", size=size, blocks=count, iterations=3, warmup=1, rounds=1, timeout="60s")
        ours, other = bench.in_turns(lambda: 1e3 * float(bench.run(test)[0]["gb_per_s"]), theirs)
        return Finding(
            f"nic / ib_write_bw, {count} x {size} bytes", ours / other, 0.9, detail=f"{ours:.1f} and {other:.1f} MB/s"
        )

    yield ratio(4096, 2000)
    yield ratio(65536, 500)
