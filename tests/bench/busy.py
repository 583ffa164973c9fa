#!/usr/bin/env python3
"""Builds and small queries side by side, with other programs spinning:  busy.py SSB_DIR SPINNERS...

The daemon, the reader and the spinners share one session, so that the kernel weighs their threads against each other
as it does in a container. cuboidfs must be on PATH.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mount import SMALL, read_times
from peer import HERE, timed
from race import Store

SAMPLES_MIN = 500
CANCEL_AFTER_S = 0.2


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()


def measure(mount):
    reads, builds = [], []
    while len(reads) < SAMPLES_MIN:
        start = time.perf_counter()
        with subprocess.Popen(["sh", "-c", "echo refresh bench > control"], cwd=mount) as build:
            while build.poll() is None:
                reads += read_times([f"{mount}/cubes/bench/query/{SMALL}"])
                time.sleep(0.002)
        builds.append(time.perf_counter() - start)
    (mount / "control").write_text("refresh bench nowait\n")
    time.sleep(CANCEL_AFTER_S)
    cancel_s = timed(lambda: (mount / "control").write_text("cancel\n"))
    return statistics.median(builds), statistics.quantiles(reads, n=100)[98] * 1e3, cancel_s * 1e3


def main(data, *spinner_counts):
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(scratch, (HERE / "ssb/cube.ini").read_text(), Path(data).resolve())
        store.build()
        mount = Path(scratch, "mnt")
        print(f"{'spinners':>10}{'build s':>10}{'p99 ms':>10}{'cancel ms':>10}")
        for count in map(int, spinner_counts):
            with contextlib.ExitStack() as stack:
                daemon = stack.enter_context(running("cuboidfs", store.path, mount, "-f"))
                while daemon.poll() is None and not (mount / "control").exists():
                    time.sleep(0.01)
                for _ in range(count):
                    stack.enter_context(running("sh", "-c", "while :; do :; done"))
                print(f"{count:10}", *(f"{figure:9.1f}" for figure in measure(mount)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
