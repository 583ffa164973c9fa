#!/usr/bin/env python3
"""How CPU time and memory grow when there is ten times as much of one thing (cuboidfs must be on PATH)."""

import argparse
import tempfile
import threading
from datetime import datetime, timedelta
from pathlib import Path

from increments import cpu_seconds
from race import Store, own_memory

DEFINITION = """[source]
path = facts/*.csv
[time]
column = t
zone = UTC
[dimensions]
shop
user
[measures]
total = sum(price)
users = count(distinct user)
[cuboid days]
dimensions = day_start, shop
"""
BLOCK_ROWS = 100_000


class Meter:
    """Notes for each step the daemon's CPU seconds, and the most memory of its own that it had."""

    def __init__(self, store):
        self.store, self.costs, self.title = store, {}, ""

    def step(self, name, work):
        samples, done = [], threading.Event()

        def sample():
            while not done.wait(0.01):
                samples.append(own_memory(self.store.pid))

        sampler = threading.Thread(target=sample)
        before = cpu_seconds(self.store.pid)
        sampler.start()
        try:
            work()
        finally:
            done.set()
            sampler.join()
        self.costs[name] = cpu_seconds(self.store.pid) - before, max([*samples, own_memory(self.store.pid)])

    def build(self, name, cube):
        self.step(name, lambda: (cube / "control").write_text("build"))

    def read(self, name, file):
        self.step(name, file.read_bytes)

    def add_file(self, name, blocks):
        with (self.store.path / f"facts/{name}.csv").open("w") as file:
            file.write(f"{self.title}t,shop,user,price\n")
            file.writelines(blocks)

    def add_hour(self, hour):
        start = datetime(2020, 1, 1) + timedelta(hours=hour)
        self.add_file(hour, (f"{start + timedelta(minutes=row)},{row % 7},u{row},1.50\n" for row in range(20)))


def block(first_user, users):
    return "".join(
        f"2024-01-{row % 28 + 1:02} 10:00:00,{row % 50},user-{first_user + row % users},{row % 999}.50\n"
        for row in range(BLOCK_ROWS)
    )


def build_and_ask(meter):
    with meter.store.mounted() as cube:
        meter.build("build", cube)
    with meter.store.mounted() as cube:
        meter.read("a cuboid's query", cube / "query/by/shop.csv")
        meter.read("the flat table's", cube / "query/user/user-7/by/hour_of_day.csv")


def rows(meter, count):
    meter.add_file("all", [block(0, 5000)] * (count // BLOCK_ROWS))
    build_and_ask(meter)


def values(meter, count):
    meter.add_file("all", (block(first, BLOCK_ROWS) for first in range(0, count, BLOCK_ROWS)))
    build_and_ask(meter)


def files(meter, count):
    facts = meter.store.path / "facts"
    for hour in range(count):
        meter.add_hour(hour)
    with meter.store.mounted() as cube:
        meter.build("build", cube)
        meter.build("nothing to do", cube)
        meter.read("sources.csv", cube / "sources.csv")
        for file in list(facts.iterdir()):
            file.rename(file.with_stem(f"old-{file.stem}"))
        meter.build("all renamed", cube)
        for hour in range(count // 2):
            (facts / f"old-{hour}.csv").unlink()
            meter.add_hour(count + hour)
        meter.build("half replaced", cube)


def titled(meter, count):
    meter.title = "Hourly report\n"
    files(meter, count)


def builds(meter, count):
    def add_and_build(cube, hours):
        for hour in hours:
            meter.add_hour(hour)
            (cube / "control").write_text("build")

    with meter.store.mounted() as cube:
        meter.step("a file and a build each", lambda: add_and_build(cube, range(count)))
        meter.step("ten more", lambda: add_and_build(cube, range(count, count + 10)))
        meter.read("jobs.csv", cube / "../../jobs.csv")


def cubes(meter, count):
    meter.add_hour(0)
    names = [f"c{number}" for number in range(count)]

    def make(folder):
        folder.mkdir()
        (folder / "cube.ini").write_text(DEFINITION)
        (folder / "control").write_text("build")

    with meter.store.mounted() as cube:
        meter.step("make and build each", lambda: [make(cube.parent / name) for name in names])
    with meter.store.mounted() as cube:
        meter.step("a query of each", lambda: [(cube.parent / name / "query/total.csv").read_text() for name in names])
        meter.step("each status", lambda: [(cube.parent / name / "status").read_text() for name in names])
        meter.read("metrics.txt", cube / "../../metrics.txt")


USUAL_COUNTS = {rows: 2_000_000, values: 500_000, files: 5000, titled: 5000, builds: 100, cubes: 100}
KINDS = {kind.__name__: kind for kind in USUAL_COUNTS}


def costs_of(kind, count):
    with tempfile.TemporaryDirectory() as scratch:
        meter = Meter(Store(scratch, DEFINITION, Path(scratch)))
        (meter.store.path / "facts").mkdir()
        kind(meter, count)
        return meter.costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", default=KINDS, choices=KINDS)
    for name in parser.parse_args().only:
        count = USUAL_COUNTS[KINDS[name]]
        usual, tenfold = costs_of(KINDS[name], count), costs_of(KINDS[name], 10 * count)
        print(f"\n{f'{count:,} {name}':22}{'CPU ms':>10}{'tenfold':>10}{'':8}{'MB':>8}{'tenfold':>10}")
        for step, (seconds, memory) in usual.items():
            more_seconds, more_memory = tenfold[step]
            print(
                f"{step:22}{seconds * 1e3:10.1f}{more_seconds * 1e3:10.1f}{more_seconds / seconds:7.1f}x"
                f"{memory / 1e6:8.1f}{more_memory / 1e6:10.1f}{more_memory / memory:7.1f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
