"""Times in milliseconds an item, and memory in megabytes."""

import os
import subprocess
import sys
import time
from pathlib import Path

PEERS = Path(__file__).with_name("peers.py")
# The peak of a child's memory starts from its parent's, so this small parent stands between.
SMALL_PARENT = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
while child.stdout.read1(1 << 20):
    pass
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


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


def processor_cost(command, **options):
    """Give a command's seconds of processor time, its peak megabytes and its standard error."""
    parent = [sys.executable, "-c", SMALL_PARENT, *command]
    done = subprocess.run(parent, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return *map(float, done.stdout.split()), done.stderr
