"""Times in milliseconds an item, and memory in megabytes."""

import os
import subprocess
import sys
import time
from pathlib import Path

PEERS = Path(__file__).with_name("peers.py")


def milliseconds_each(work):
    """`work` gives the number of items that it did."""
    start = time.perf_counter()
    count = work()
    return 1000 * (time.perf_counter() - start) / count


def printed_by(script, *arguments):
    return float(
        subprocess.check_output([sys.executable, script, *map(str, arguments)]).split()[-1]
    )


def megabytes_while(command):
    megabytes = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
            time.sleep(0.02)
    assert process.returncode == 0
    return megabytes
