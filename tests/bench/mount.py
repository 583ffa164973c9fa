#!/usr/bin/env python3
"""What the mount itself costs, on the star schema:  mount.py DATA_DIR   (cuboidfs and nothing must be on PATH)"""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from peer import HERE, timed
from race import Store, own_memory

SMALL = "d_year/1993/lo_discount/1..3/lo_quantity/..24/select/discounted/total.csv"
LARGE = "select/revenue/by/c_city,s_city,d_yearmonth.csv"
READS = 2000
READERS = 3
NEW_PATHS = int(os.environ.get("NEW_PATHS", 200_000))


def read(path):
    fd = os.open(path, os.O_RDONLY)
    while os.read(fd, 1 << 16):
        pass
    os.close(fd)


def read_times(paths):
    return [timed(lambda path=path: read(path)) for path in paths]


def median_us(paths):
    return statistics.median(read_times(paths)) * 1e6


def report(name, value, unit):
    print(f"{name:52}{value:10.1f} {unit}", flush=True)


def new_last_names(cube, reader):
    """Small queries that differ only in how they spell a column, so that nothing but the last name is new."""
    letters = [{letter, letter.upper()} for letter in "d_yearmonthnum"]
    names = itertools.islice(itertools.product(*letters), reader * READS, (reader + 1) * READS)
    return [f"{cube}/query/d_yearmonthnum/199401/select/discounted/by/{''.join(name)}.csv" for name in names]


def reads_of_nothing(folder):
    folder.mkdir()
    processors = os.sched_getaffinity(0)
    with subprocess.Popen(["nothing", folder]) as daemon:
        try:
            while daemon.poll() is None and not (folder / "file").exists():
                time.sleep(0.01)
            report("a daemon that does nothing", median_us([f"{folder}/file"] * READS), "us")
            for process in 0, daemon.pid:
                os.sched_setaffinity(process, {min(processors)})
            report("the same, tied to its reader's processor", median_us([f"{folder}/file"] * READS), "us")
        finally:
            os.sched_setaffinity(0, processors)
            subprocess.run(["fusermount3", "-u", folder], check=False)


def first_query(store, folder):
    def mount_and_read():
        subprocess.run(["cuboidfs", store.path, folder], check=True)
        read(folder / "cubes/bench/query" / SMALL)

    try:
        report("from the mount command to its first answer", timed(mount_and_read) * 1e3, "ms")
    finally:
        subprocess.run(["cuboidfs", "unmount", folder], check=False)


def small_reads(cube):
    report("a small query", median_us([f"{cube}/query/{SMALL}"] * READS), "us")
    paths = [f"{cube}/query/{SMALL.replace('1993', f'1993,{-i}')}" for i in range(READS)]
    report("the same, below seven new folders", median_us(paths), "us")
    report("only the last name new, one reader", READS / sum(read_times(new_last_names(cube, READERS))), "queries/s")
    with ProcessPoolExecutor(READERS) as pool:
        seconds = max(map(sum, pool.map(read_times, [new_last_names(cube, reader) for reader in range(READERS)])))
    report(f"only the last name new, {READERS} readers", READERS * READS / seconds, "queries/s")


def cached_reads(cube):
    (cube / "../../config.ini").write_text("query.cache = 1G\n")
    report("a cached result", median_us([f"{cube}/query/{SMALL}"] * READS), "us")
    large = cube / "query" / LARGE
    megabytes = large.stat().st_size / 1e6
    seconds = timed(lambda: subprocess.run(["cat", large], stdout=subprocess.DEVNULL, check=True))
    report(f"cat of a cached result of {megabytes:.0f} MB", megabytes / seconds, "MB/s")
    (cube / "../../config.ini").write_text("query.cache = 0\n")


def reads_during_a_build(cube):
    other = cube.parent / "other"
    other.mkdir()
    shutil.copyfile(HERE / "ssb/cube.ini", other / "cube.ini")
    seconds = []
    with subprocess.Popen(["sh", "-c", "echo build > control"], cwd=other) as build:
        while build.poll() is None:
            seconds += read_times([f"{cube}/query/{SMALL}"])
            time.sleep(0.002)
    report("a small query during a build, 99th percentile", statistics.quantiles(seconds, n=100)[98] * 1e3, "ms")


def memory_over_new_paths(cube, pid):
    for count in range(1, NEW_PATHS + 1):
        read(f"{cube}/query/d_year/1993/lo_discount/1/select/discounted/limit/{count}/total.csv")
        if count % (NEW_PATHS // 4) == 0:
            report(f"the daemon's memory after {count} new paths", own_memory(pid) / 1e6, "MB")


def main(data):
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(scratch, (HERE / "ssb/cube.ini").read_text(), Path(data).resolve())
        store.build()
        first_query(store, Path(scratch, "first"))
        reads_of_nothing(Path(scratch, "nothing"))
        with store.mounted() as cube:
            small_reads(cube)
            cached_reads(cube)
            memory_over_new_paths(cube, store.pid)
            reads_during_a_build(cube)


if __name__ == "__main__":
    main(*sys.argv[1:])
