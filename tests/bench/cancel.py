#!/usr/bin/env python3
"""How soon large work stops when it is cancelled. cuboidfs-stretches (see stretches.c) must be on PATH.

Each piece of work gets a new mount, and three figures:
  own      the longest stretch of a thread's processor time between two checks of its task, outside the kernel
  whole    the same with the kernel's time, such as that of page faults
  stopped  the longest time from a `cancel` to the work's end, as its user sees it, cleaning up included. The work
           is started again and again, and cancelled later each time, until it is done first.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import duckdb
import operators
import wide

PROGRAM = shutil.which("cuboidfs-stretches")
LIMIT_MS = 50
FIRST_CANCEL_S = 0.02
KEYS = "select 'k' || md5(i::text)[:14] as id, 'label ' || hash(i) as label from range({rows}) rows(i)"
FORMATS = ["csv.gz", "csv.zst", "jsonl", "parquet"]
SMALL = "[source]\npath = rows.csv\n[time]\ncolumn = t\nzone = UTC\n[measures]\nn = count(*)\n"
CUBES = {
    "bench": wide.DEFINITION.format(path="rows.csv") + wide.TOTAL_ONLY,
    **{kind: wide.DEFINITION.format(path=f"some.{kind}") + wide.TOTAL_ONLY for kind in FORMATS},
    "lookup": f"{SMALL}[lookup keys]\npath = keys.csv\non = wide_key = id\n[cuboid c]\ndimensions = keys.label",
    "extended": f"{SMALL}[extended]\nwide_key = big_id, last\n[cuboid c]\ndimensions = big_id",
    "planned": f"{SMALL}ids = count(distinct big_id)\n[dimensions]\nshop\nskewed\nend = substring(wide_key, 9)",
    "spilling": f"{SMALL}ids = count(distinct big_id)\n[cuboid c]\ndimensions = minute_start",
}
PATHS = {
    "bench": [
        *(
            f"select/{name}/{end}"
            for name in [*wide.MEASURES, *wide.SKETCHES, "best"]
            for end in ("total.csv", "by/skewed.csv")
        ),
        *(f"select/total/by/{name}.csv" for name in wide.GROUPS),
        *(f"select/n/by/wide_key.{ending}" for ending in ("tsv", "jsonl", "txt")),
        "select/n/limit/1000000/by/big_id.xlsx",
        "select/total/sort/-total/by/wide_key,shop.csv",
        "select/n/by/hour_start.svg",
        "wide_key",
    ],
    "lookup": ["keys.label/label 1..label 2/total.csv", "by/keys.label,month_start.csv"],
    "extended": ["by/wide_key.csv"],
}
SELECTS = wide.SELECTS | operators.SELECTS
COMMANDS = [
    "merge spilling",
    "refresh spilling 2023-06",
    "optimize planned",
    "forget lookup rows.csv",
    "purge extended",
]


def lay_out(store, rows):
    facts = wide.ROWS.format(rows=rows)
    files = {"rows.csv": facts, "keys.csv": KEYS.format(rows=rows)}
    files |= {f"some.{kind}": f"{facts} limit {rows // 4}" for kind in FORMATS}
    for name, definition in CUBES.items():
        (store / "cubes" / name).mkdir(parents=True, exist_ok=True)
        (store / "cubes" / name / "cube.ini").write_text(definition)
    shutil.rmtree(store / "cubes/drafted", ignore_errors=True)
    (store / "cubes/spilling/override.ini").write_text("build.memory = 128M")
    (store / "config.ini").write_text("query.cache = 0")
    (store / "queries").mkdir(exist_ok=True)
    for name, sql in SELECTS.items():
        (store / f"queries/{name}.sql").write_text(sql)
    for name, query in files.items():
        if not (store / name).exists():
            duckdb.execute(f"set enable_progress_bar = false; copy ({query}) to '{store / name}'")


def works(mount):
    def command(line):
        return line, lambda: (mount / "control").write_text(line + "\n")

    yield from (command(f"build {name}") for name in CUBES)
    for cube, paths in PATHS.items():
        for path in paths:
            file = mount / "cubes" / cube / "query" / path
            yield f"{cube}/{path}", (lambda file=file: os.listdir(file)) if not file.suffix else file.stat
    yield from ((f"sql {name}", (mount / f"queries/{name}.csv").stat) for name in SELECTS)
    yield from map(command, [*COMMANDS, "create drafted rows.csv"])


def longest_stop_s(mount, work, growth):
    longest, moment_s = 0.0, FIRST_CANCEL_S if growth else None
    with ThreadPoolExecutor(1) as pool:
        while not wait([running := pool.submit(work)], moment_s).done:
            start = time.perf_counter()
            (mount / "control").write_text("cancel\n")
            failure = running.exception()
            longest = max(longest, time.perf_counter() - start)
            if not failure:
                break
            moment_s *= growth
    running.result()
    return longest


def report(name, complaints, stopped_s=None):
    whole, own = (line.split() for line in re.findall("^stretch (.*)", complaints, re.MULTILINE))
    stopped = f"{stopped_s * 1e3:10.0f}" if stopped_s else ""
    print(f"{name:56}{float(own[0]):10.0f}{float(whole[0]):10.0f}{stopped}", flush=True)
    for title, (milliseconds, *stack), shown_ms in ("own", own, LIMIT_MS / 2), ("whole", whole, LIMIT_MS):
        if float(milliseconds) > shown_ms and stack:
            lines = subprocess.check_output(["addr2line", "-fi", "-e", PROGRAM, *stack[2:]], text=True).split("\n")
            print(f"    {title}:", " < ".join([function for function in lines[::2] if function.strip("?")][:8]))


def main(folder, arguments):
    store, mount = folder / "store", folder / "mnt"
    lay_out(store, int(arguments.rows))
    print(f"{'ms':56}{'own':>10}{'whole':>10}{'stopped':>10}")
    for name, work in works(mount):
        if not re.search(arguments.only, name):
            continue
        if name.startswith(("build", "create")):
            shutil.rmtree(store / ".cuboidfs/cubes" / name.split()[1], ignore_errors=True)
        with subprocess.Popen([PROGRAM, store, mount, "-f"], stderr=subprocess.PIPE, text=True) as daemon:
            while daemon.poll() is None and not (mount / "control").exists():
                time.sleep(0.01)
            try:
                stopped_s = longest_stop_s(mount, work, arguments.growth)
            except OSError:
                sys.exit((mount / "errors.log").read_text())
            finally:
                daemon.terminate()
            report(name, daemon.communicate()[1], stopped_s)
    if re.search(arguments.only, "check"):
        report("check", subprocess.run([PROGRAM, "check", store], stderr=subprocess.PIPE, text=True, check=True).stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=float)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the names of the work")
    parser.add_argument("--growth", type=float, default=1.6, help="of the moment of cancelling; 0 cancels nothing")
    parser.add_argument("--keep", type=Path, help="a folder in which the files and built cubes stay for the next run")
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        main((given.keep or Path(scratch)).resolve(), given)
