#!/usr/bin/env python3
"""cuboidfs (from PATH) against DuckDB on the same files, in one run.

After the build and a remount, each query is opened and read five times, with new constants each time and
the result cache off, and must give DuckDB's bytes. A ratio is DuckDB's time over our median, taking
DuckDB's fastest way: warm, and on its rollup where it has one.
"""

import argparse
import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from peer import HERE, Peer, queries, timed

TURNS = 5
CYCLES = [
    ["AMERICA", "ASIA", "EUROPE", "AFRICA", "MIDDLE EAST"],
    ["UNITED STATES", "CANADA", "JAPAN", "KENYA", "FRANCE"],
    ["UNITED KI", "ARGENTINA", "INDONESIA", "MOZAMBIQU", "SAUDI ARA"],
    ["MFGR#1", "MFGR#2", "MFGR#3", "MFGR#4", "MFGR#5"],
    ["1993", "1994", "1995", "1996"],
    ["ios", "android", "desktop", "tablet"],
    ["New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo"],
]


def varied(query, turn):
    """The query with each constant moved along its cycle."""
    moved = {word: cycle[(i + turn) % len(cycle)] for cycle in CYCLES for i, word in enumerate(cycle)}
    return {key: re.sub("|".join(moved), lambda found: moved[found[0]], text) for key, text in query.items()}


def comparable(text):
    return text.replace(b" 00:00:00,", b",").replace(b'"', b"")  # DuckDB prints days as times and quotes '#'


def own_memory(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


class Store:
    def __init__(self, folder, definition, data, settings=()):
        self.path = Path(folder, "store")
        (self.path / "cubes/bench").mkdir(parents=True)
        (self.path / "cubes/bench/cube.ini").write_text(definition)
        (self.path / "config.ini").write_text("\n".join(["query.cache = 0", "query.timezone = UTC", *settings, ""]))
        for source in data.glob("*.csv"):
            (self.path / source.name).symlink_to(source)
            subprocess.run(["cat", source], stdout=subprocess.DEVNULL, check=True)

    @contextlib.contextmanager
    def mounted(self):
        mount = self.path.parent / "mnt"
        with subprocess.Popen(["cuboidfs", self.path, mount, "-f"], start_new_session=True) as daemon:
            try:
                while daemon.poll() is None and not (mount / "cubes").exists():
                    time.sleep(0.01)
                self.pid = daemon.pid
                yield mount / "cubes/bench"
            finally:
                subprocess.run(["cuboidfs", "unmount", mount], check=False)

    def build(self):
        """Seconds, and the most memory of its own that the daemon had."""
        samples, done = [], threading.Event()

        def sample():
            while not done.wait(0.02):
                samples.append(own_memory(self.pid))

        with self.mounted() as cube:
            sampler = threading.Thread(target=sample)
            sampler.start()
            try:
                seconds = timed(lambda: (cube / "control").write_text("build\n"))
            except OSError:
                sys.exit((cube / "../../errors.log").read_text())
            finally:
                done.set()
                sampler.join()
        return seconds, max(samples, default=0)

    def size(self):
        return sum(file.stat().st_size for file in (self.path / ".cuboidfs").rglob("*") if file.is_file())


class Race:
    def __init__(self, workload, data, scratch):
        self.workload, self.data, self.scratch = workload, data, scratch
        self.definition = (HERE / workload / "cube.ini").read_text()
        self.peer = Peer(workload, data, scratch)
        self.expected = {}

    def store(self, definition, settings=()):
        return Store(tempfile.mkdtemp(dir=self.scratch), definition, self.data, settings)

    def reads(self, cube, query, turns=range(TURNS)):
        """Our time for each variant of the query. Exits if a result differs from DuckDB's on the raw tables."""
        variants = [varied(query, turn) for turn in turns]
        for variant in variants:
            if variant["path"] not in self.expected:
                self.expected[variant["path"]] = comparable(self.peer.csv(variant))
        seconds = []
        for variant in variants:
            file = cube / "query" / variant["path"]
            start = time.perf_counter()
            result = file.read_bytes()
            seconds.append(time.perf_counter() - start)
            if comparable(result) != self.expected[variant["path"]]:
                sys.exit(f"{variant['path']}: the result differs from DuckDB's")
        return seconds

    def medians(self, cube, turns=range(TURNS)):
        chosen = [q for q in queries(self.workload) if q["name"] != "export" and not q["name"].startswith("miss")]
        return {query["name"]: statistics.median(self.reads(cube, query, turns)) for query in chosen}


def heading(left, right):
    print(f"\n{'':16}{left:>12}{right:>12}")


def report(name, theirs, ours, unit, note=""):
    print(f"{name:16}{theirs:12.2f}{ours:12.2f} {unit:3}{theirs / ours:9.1f}x  {note}", flush=True)


def compare(titles, theirs, ours):
    heading(*titles)
    for name in ours:
        report(name, theirs[name] * 1e3, ours[name] * 1e3, "ms")
    report("geometric mean", *(statistics.geometric_mean(times.values()) * 1e3 for times in (theirs, ours)), "ms")


def main_race(race, store):
    heading("DuckDB", "cuboidfs")
    seconds, memory = store.build()
    report("build", timed(race.peer.build), seconds, "s", f"with {memory / 2**20:.0f} MiB")
    their_size, star_ratios = race.peer.file.stat().st_size, []
    with store.mounted() as cube:
        for query in queries(race.workload):
            ours = race.reads(cube, query)
            theirs = race.peer.rollup_seconds(query) if query["cuboid"] else race.peer.seconds(query, runs=1)
            report(query["name"], theirs * 1e3, statistics.median(ours) * 1e3, "ms", f"first {ours[0] * 1e3:.2f}")
            if query["name"].startswith("q"):
                star_ratios.append(theirs / statistics.median(ours))
    report("size", their_size / 1e6, store.size() / 1e6, "MB")
    if star_ratios:
        print(f"q1-q4, geometric mean {statistics.geometric_mean(star_ratios):.1f}x")


def planned(race, tuned):
    """With no [cuboid] sections: against DuckDB's raw tables, then after `optimize` against the tuned cube."""
    store = race.store(race.definition.split("[cuboid ")[0])
    print(f"\nplanned cuboids: built in {store.build()[0]:.2f} s, {store.size() / 1e6:.0f} MB")
    with store.mounted() as cube:
        ours = race.medians(cube, [0])
        raw = {query["name"]: race.peer.seconds(query) for query in queries(race.workload) if query["name"] in ours}
        compare(["DuckDB raw", "planned"], raw, ours)
        (cube / "control").write_text("optimize\n")
        optimized = race.medians(cube, range(1, TURNS))
    with tuned.mounted() as cube:
        compare(["tuned", "optimized"], race.medians(cube, range(1, TURNS)), optimized)


def bucketed(race, tuned):
    """The first cuboid in buckets by a column that is not in its key, as Doris buckets a base table."""
    column = {"ssb": "lo_custkey", "events": "user_id"}[race.workload]
    store = race.store(
        re.sub(r"\[cuboid .*\n", rf"\g<0>bucket_key = {column}\nbuckets = 8\n", race.definition, count=1)
    )
    print(f"\n8 buckets by {column}: built in {store.build()[0]:.2f} s, {store.size() / 1e6:.0f} MB")
    with store.mounted() as by_column, tuned.mounted() as by_own_key:
        compare(["by column", "own key"], race.medians(by_column), race.medians(by_own_key))


def capped(race, _):
    store = race.store(race.definition, ["build.memory = 512M"])
    seconds, memory = store.build()
    print(f"\nbuild.memory = 512M: built in {seconds:.2f} s with {memory / 2**20:.0f} MiB")
    with store.mounted() as cube:
        race.medians(cube)


EXTRAS = {"planned": planned, "bucketed": bucketed, "capped": capped}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["ssb", "events"])
    parser.add_argument("data", type=Path, help="the folder that generate.c filled")
    parser.add_argument("--also", nargs="*", default=[], choices=EXTRAS, help="other ways to build the same cube")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        race = Race(arguments.workload, arguments.data.resolve(), scratch)
        store = race.store(race.definition)
        main_race(race, store)
        for extra in arguments.also:
            EXTRAS[extra](race, store)


if __name__ == "__main__":
    main()
