#!/usr/bin/env python3
"""What it costs to keep a cube current (cuboidfs must be on PATH).

After a full build, the last hundredth of the fact file comes again: as one file, as many small ones, or as a stream.
The parts `formats` and `messy` time first builds from files that they make themselves.
"""

import argparse
import itertools
import statistics
import tempfile
import threading
import time
from pathlib import Path

import duckdb
from peer import HERE, queries, timed
from race import TURNS, Store, compare, varied

FACTS = {"ssb": "lineorder.csv", "events": "events.csv"}
QUIET_S_MAX = 60
STREAMED_ROWS = 1_000_000
MADE_ROWS = 2_000_000
SALES = f"""(select i as id, timestamp '2024-01-01' + to_minutes(i // 4) as placed, 'shop ' || hash(i) % 500 as shop,
    (hash(i + 1) % 500000 / 100)::decimal(9, 2) as price, 1 + hash(i + 2) % 9 as quantity
    from range({MADE_ROWS}) t(i))"""
SALES_CUBE = """[source]
path = {}
[time]
column = placed
[dimensions]
shop
[measures]
revenue = sum(price * quantity)
[cuboid days]
dimensions = day_start, shop
"""
SALES_ROLLUP = "select date_trunc('day', placed), shop, sum(price * quantity) from sales group by all order by all"


def cpu_seconds(pid):
    """Of all its threads, by the clock that clock_getcpuclockid(3) would give."""
    return time.clock_gettime(~pid << 3 | 2)


def cost(store, cube, verb="build"):
    """Seconds, and seconds of CPU."""
    before = cpu_seconds(store.pid)
    return timed(lambda: (cube / "control").write_text(verb)), cpu_seconds(store.pid) - before


class Bench:
    def __init__(self, workload, data, builds, scratch):
        self.workload, self.data, self.builds, self.scratch = workload, data, builds, scratch
        self.facts = data / FACTS[workload]
        self.definition = (HERE / workload / "cube.ini").read_text().replace(self.facts.name, "facts/*.csv")
        with self.facts.open("rb") as file:
            self.header = file.readline()
            file.seek(self.facts.stat().st_size * 99 // 100)
            file.readline()
            self.more_lines = file.readlines()

    def store(self, definition):
        store = Store(tempfile.mkdtemp(dir=self.scratch), definition, self.data)
        (store.path / "facts").mkdir()
        (store.path / "facts/all.csv").symlink_to(self.facts)
        return store

    def add_file(self, store, name, lines):
        (store.path / f"facts/{name}.csv").write_bytes(self.header + b"".join(lines))

    def query_seconds(self, cube):
        """The least of a few tries for each variant, and the median of the variants."""

        def least(query):
            return min(timed((cube / "query" / query["path"]).read_bytes) for _ in range(3))

        chosen = [query for query in queries(self.workload) if query["cuboid"] and query["name"] != "export"]
        return {q["name"]: statistics.median(least(varied(q, turn)) for turn in range(TURNS)) for q in chosen}


def one_more_file(bench, title, definition):
    store = bench.store(definition)
    with store.mounted() as cube:
        costs = {"full build": cost(store, cube)}
        bench.add_file(store, "more", bench.more_lines)
        costs["1% more rows"] = cost(store, cube)
        costs["nothing to do"] = cost(store, cube)
    print(f"\n{title:16}{'ms':>12}{'CPU ms':>12}")
    for name, (seconds, cpu) in costs.items():
        print(f"{name:16}{seconds * 1e3:12.1f}{cpu * 1e3:12.1f}{cpu / costs['full build'][1]:9.1%}", flush=True)


def tuned(bench):
    one_more_file(bench, "declared cuboids", bench.definition)


def planned(bench):
    one_more_file(bench, "planned cuboids", bench.definition.split("[cuboid ")[0])


def grown(bench):
    """A log that is always caught in the middle of a line."""
    store = bench.store(bench.definition)
    text = bench.header + b"".join(bench.more_lines[:1000])
    with store.mounted() as cube, (store.path / "facts/log.csv").open("ab", buffering=0) as log:
        full, seconds = cost(store, cube)[0], []
        ends = [text.index(b"\n", len(text) * step // 12) - 1 for step in range(1, 12)]
        for start, end in itertools.pairwise([0, *ends]):
            log.write(text[start:end])
            seconds.append(cost(store, cube)[0])
    median = statistics.median(seconds)
    print(f"\na half-written last line grows: median {median * 1e3:.1f} ms, {median / full:.1%} of a full build")


def cuboid_rows(cube):
    """Counts a group once for each run that has it."""
    return [line.split(",")[4] for line in (cube / "cuboids.csv").read_text().splitlines()]


def piled(bench):
    store, seconds = bench.store(bench.definition), []
    with store.mounted() as cube:
        cost(store, cube)
        for number in range(bench.builds):
            bench.add_file(store, number, bench.more_lines[number :: bench.builds])
            seconds.append(cost(store, cube)[0])
        rows, unmerged = cuboid_rows(cube), bench.query_seconds(cube)
        deadline = time.monotonic() + QUIET_S_MAX
        while cuboid_rows(cube) == rows and time.monotonic() < deadline:
            time.sleep(0.1)
        after = bench.query_seconds(cube)
        cost(store, cube, "refresh")
        fresh = bench.query_seconds(cube)
    print(f"\nafter {bench.builds} small builds")
    compare(["at once", "fresh"], unmerged, fresh)
    compare(["once quiet", "fresh"], after, fresh)
    print(f"a small build: median {statistics.median(seconds) * 1e3:.1f} ms, longest {max(seconds) * 1e3:.1f} ms")


def streamed(bench):
    """A build returns once it has absorbed all that was written."""
    store = bench.store(bench.definition)
    text = b"".join(itertools.islice(itertools.cycle(bench.more_lines), STREAMED_ROWS))
    with store.mounted() as cube:
        cost(store, cube)
        before = cpu_seconds(store.pid)
        durable = timed(lambda: (cube / "ingest").write_bytes(text))
        answering = durable + cost(store, cube)[0]
        cpu = cpu_seconds(store.pid) - before
    print()
    for name, seconds in ("until durable", durable), ("until they answer", answering), ("of CPU", cpu):
        print(f"ingest: {STREAMED_ROWS / seconds:9.0f} rows a second {name}")


def delays(cube, lines, goes_on):
    """For each line, the seconds until `sources.csv` counts it."""
    seconds = []
    while goes_on(seconds):
        before, start = (cube / "sources.csv").read_text(), time.perf_counter()
        (cube / "ingest").write_bytes(next(lines))
        while (cube / "sources.csv").read_text() == before:
            time.sleep(0.005)
        seconds.append(time.perf_counter() - start)
    return seconds


def delayed(bench):
    store, lines = bench.store(bench.definition), itertools.cycle(bench.more_lines)
    with store.mounted() as cube:
        cost(store, cube)
        results = {"otherwise": delays(cube, lines, lambda seconds: len(seconds) < 10)}
        job = threading.Thread(target=lambda: [cost(store, cube, "refresh") for _ in range(2)])
        job.start()
        results["during a refresh"] = delays(cube, lines, lambda _: job.is_alive())
    print()
    for name, seconds in reversed(results.items()):
        print(f"a streamed row answers within {max(seconds) * 1e3:.0f} ms {name} ({len(seconds)} rows)")


def first_build_seconds(bench, file):
    """The least of five."""
    store = Store(tempfile.mkdtemp(dir=bench.scratch), SALES_CUBE.format(file), Path(bench.scratch, "none"))
    with store.mounted() as cube:
        return min((cost(store, cube, "purge"), cost(store, cube))[1][0] for _ in range(5))


def duckdb_build_seconds(bench, file):
    with duckdb.connect(f"{tempfile.mkdtemp(dir=bench.scratch)}/peer.duckdb") as peer:
        load = f"create or replace table sales as select * exclude (id) from '{file}'"
        script = f"set enable_progress_bar = false; {load}; create or replace table days as {SALES_ROLLUP}; checkpoint"
        return min(timed(lambda: peer.execute(script)) for _ in range(3))


def formats(bench):
    files = {"gzip": Path(bench.scratch, "sales.csv.gz"), "JSON Lines": Path(bench.scratch, "sales.jsonl")}
    for file in files.values():
        duckdb.execute(f"set enable_progress_bar = false; copy {SALES} to '{file}'")
    theirs = {name: duckdb_build_seconds(bench, file) for name, file in files.items()}
    compare(["DuckDB", "cuboidfs"], theirs, {name: first_build_seconds(bench, file) for name, file in files.items()})


def messy(bench):
    spellings = {
        "clean": ("placed::date as placed, (price * 100)::int as price", ""),
        "quotes, 1,234.50, 31 Jan 2024": (
            "strftime(placed, '%d %b %Y') as placed, format('{:,.2f}', price) as price",
            "(force_quote *)",
        ),
        "quotes, 1234,50, 1/31/2024 1:05 PM": (
            "strftime(placed, '%-m/%-d/%Y %-I:%M %p') as placed, replace(price::text, '.', ',') as price",
            "(force_quote (shop, price))",
        ),
    }
    print()
    file, rates = Path(bench.scratch, "sales.csv"), []
    for name, (columns, options) in spellings.items():
        duckdb.execute(f"copy (select * replace ({columns}) from {SALES}) to '{file}' {options}")
        rates.append(file.stat().st_size / first_build_seconds(bench, file))
        print(f"{name:36}{rates[-1] / 1e6:8.0f} MB/s{rates[-1] / rates[0]:8.0%}", flush=True)


PARTS = {part.__name__: part for part in (tuned, planned, grown, piled, streamed, delayed, formats, messy)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=FACTS)
    parser.add_argument("data", type=Path, help="the folder that generate.c filled")
    parser.add_argument("--only", nargs="*", default=PARTS, choices=PARTS)
    parser.add_argument("--builds", type=int, default=1000, help="how many small builds pile up")
    arguments = parser.parse_args()
    for part in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Bench(arguments.workload, arguments.data.resolve(), arguments.builds, scratch))


if __name__ == "__main__":
    main()
