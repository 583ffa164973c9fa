#!/usr/bin/env python3
"""DuckDB's side of the benchmark, set up as an expert would: typed input, enums, in process, every core.

    peer.py ssb|events DATA_DIR

Prints the time to load and build the same rollups as cube.ini, then each query's median time on the
loaded tables ("raw") and, where one fits, on the sorted rollup. Needs the duckdb Python module.
"""

import configparser
import csv
import statistics
import sys
import tempfile
import time
from pathlib import Path

import duckdb

HERE = Path(__file__).resolve().parent
INTS = "lo_custkey lo_partkey lo_suppkey lo_orderdate lo_quantity lo_extendedprice lo_discount lo_revenue lo_supplycost"
ENUMS = {
    "dates": "d_yearmonth",
    "customer": "c_city c_nation c_region",
    "supplier": "s_city s_nation s_region",
    "part": "p_mfgr p_category p_brand1",
}
LOAD = {
    "ssb": [
        *(f"create table {t} as from '{{data}}/{t}.csv'" for t in ENUMS),
        *(
            f"create type {c}_t as enum (select distinct {c} from {t} order by 1); alter table {t} alter {c} type {c}_t"
            for t, columns in ENUMS.items()
            for c in columns.split()
        ),
        "create table lineorder as select "
        + ", ".join(INTS.split())
        + " from read_csv('{data}/lineorder.csv', types = {{"
        + ", ".join(f"{c}: int" for c in INTS.split())
        + "}})",
        "create view star as select * replace (lo_extendedprice::bigint as lo_extendedprice) from lineorder"
        " join dates on lo_orderdate = d_datekey join customer on lo_custkey = c_custkey"
        " join supplier on lo_suppkey = s_suppkey join part on lo_partkey = p_partkey",
    ],
    "events": [
        "create table clicks as select * exclude (latency_ms)"
        " from read_csv('{data}/events.csv', types = {{price: 'decimal(12, 2)'}})",
        "create view star as select *, date_trunc('hour', event_time) as hour_start from clicks",
    ],
}
PARENT = {"brands": "city_brands", "nations": "categories"}  # rollups that a larger one can feed


def queries(workload):
    with open(HERE / workload / "queries.tsv", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def names(text):
    return [name.strip() for name in text.split(",")]


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Peer:
    def __init__(self, workload, data, scratch):
        self.workload, self.data, self.out = workload, data, Path(scratch, "result.csv")
        self.cube = configparser.ConfigParser(allow_no_value=True)
        self.cube.read(HERE / workload / "cube.ini")
        self.db = duckdb.connect(f"{scratch}/peer.duckdb")
        self.db.execute("set enable_progress_bar = false")
        self.file = Path(scratch, "peer.duckdb")

    def aggregates(self, measures, table):
        formula = self.cube["measures"]
        return ", ".join(f"{formula[m] if table == 'star' else f'sum({m})'} as {m}" for m in names(measures))

    def build(self):
        for statement in LOAD[self.workload]:
            self.db.execute(statement.format(data=self.data))
        extended = dict(self.cube["extended"]) if "extended" in self.cube else {}
        for section in (s for s in self.cube.sections() if s.startswith("cuboid ")):
            name, cuboid = section.split()[1], self.cube[section]
            keys = names(cuboid["dimensions"])
            keys += [column for column, host in extended.items() if host in keys]
            table = PARENT.get(name, "star")
            measures = cuboid.get("measures", ",".join(self.cube["measures"]))
            self.db.execute(
                f"create table {name} as select {', '.join(keys)}, {self.aggregates(measures, table)}"
                f" from {table} group by all order by {', '.join(keys)}"
            )
        self.db.execute("checkpoint")

    def sql(self, query, table="star"):
        if table != "star" and {*names(query["by"])} >= {*names(self.cube[f"cuboid {query['cuboid']}"]["dimensions"])}:
            columns = f"{query['by']}, {query['measures']}"
            return f"select {columns} from {table} where {query['where'] or 'true'} {query['tail']}"
        columns = ", ".join(filter(None, [query["by"], self.aggregates(query["measures"], table)]))
        return f"select {columns} from {table} where {query['where'] or 'true'} group by all {query['tail']}"

    def csv(self, query, table="star"):
        self.db.execute(f"copy ({self.sql(query, table)}) to '{self.out}'")
        return self.out.read_bytes()

    def seconds(self, query, table="star", runs=3):
        """The better of fetching the rows and writing them as CSV."""
        sql = self.sql(query, table)
        ways = [lambda: self.csv(query, table)]
        if query["name"] != "export":
            ways.append(lambda: self.db.execute(sql).fetchall())
        return min(statistics.median(timed(way) for _ in range(runs)) for way in ways)

    def rollup_seconds(self, query):
        """Enums build and group faster but filter slower, so the rollup is also tried as text."""
        name = query["cuboid"]
        described = self.db.execute(f"describe {name}").fetchall()
        columns = ", ".join(f"{c}::text as {c}" if kind.startswith("ENUM") else c for c, kind, *_ in described)
        self.db.execute(f"create table if not exists {name}_text as select {columns} from {name}; checkpoint")
        return min(self.seconds(query, table, runs=5) for table in (name, f"{name}_text"))


def main(workload, data):
    with tempfile.TemporaryDirectory() as scratch:
        peer = Peer(workload, data, scratch)
        print(f"build {timed(peer.build):.2f} s, {peer.file.stat().st_size / 1e6:.0f} MB", flush=True)
        print(f"{'query':16}{'raw ms':>10}{'rollup ms':>11}")
        for query in queries(workload):
            rollup = f"{peer.rollup_seconds(query) * 1e3:.2f}" if query["cuboid"] else "-"
            print(f"{query['name']:16}{peer.seconds(query) * 1e3:10.1f}{rollup:>11}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
